//! One case through ptxas.

use super::results::Observation;
use tilespill_core::build::ptxas::{PtxasOutput, assemble};
use tilespill_core::{Failure, Result, Toolchain};
use tilespill_ptx::cases::{Case, Input};

pub struct PtxasTrial {
    pub observation: Observation,
    /// For the cases that give the driver a cubin.
    pub cubin: Option<Vec<u8>>,
}

impl PtxasTrial {
    pub fn skipped(why: impl ToString) -> Self {
        Self { observation: Observation::skipped(why), cubin: None }
    }
}

/// What ptxas must do, in words.
pub fn expected(case: &Case) -> String {
    let verb = verb(case.ptxas_refuses.is_some());
    match expected_words(case) {
        Some(words) => format!("{verb}: {words}"),
        None => verb.into(),
    }
}

/// It fails only if no case at all can be run, as on a full disk.
pub fn run(case: &Case, input: &Input, tools: &Toolchain) -> Result<PtxasTrial> {
    let PtxasOutput { cubin, log } = match assemble_case(case, input, tools) {
        Ok(assembled) => assembled,
        Err(Failure::Unavailable(error)) => return Ok(PtxasTrial::skipped(error.one_line())),
        Err(failure) => PtxasOutput { cubin: None, log: failure.reason()? },
    };
    let refused = cubin.is_none();
    let decided_as_expected = refused == case.ptxas_refuses.is_some();
    let spoke_as_expected = expected_words(case).is_none_or(|words| log.contains(words));
    let observation = Observation::new(decided_as_expected && spoke_as_expected, verb(refused).into(), log);
    Ok(PtxasTrial { observation, cubin })
}

fn assemble_case(case: &Case, input: &Input, tools: &Toolchain) -> Result<PtxasOutput, Failure> {
    let ptxas = tools.ptxas(case.release.as_deref())?;
    assemble(tools, &ptxas, input.ptx.as_bytes(), input.assemble_for, &[])
}

fn expected_words(case: &Case) -> Option<&str> {
    case.ptxas_refuses.as_deref().or(case.ptxas_remarks.as_deref())
}

fn verb(refuses: bool) -> &'static str {
    if refuses { "refuses" } else { "accepts" }
}
