//! Takes each case through ptxas, and then through each library.

use super::results::{CaseResult, CheckedThrough, Observation, SuiteResults};
use super::through_driver::{Binding, TestedGpu};
use super::through_ptxas::{self, PtxasTrial};
use rayon::prelude::*;
use tilespill_check::explain;
use tilespill_core::{Result, Toolchain};
use tilespill_ptx::Arch;
use tilespill_ptx::cases::{self, Case};

/// Why a case has no input.
const NO_TARGET_ABOVE: &str = "no known target lies above this GPU";

/// With `without_gpu`, only ptxas is checked, as if for a GPU of that architecture.
pub fn run(
    device: u32,
    without_gpu: Option<Arch>,
    with_ptxas: bool,
    tools: &Toolchain,
) -> Result<SuiteResults> {
    let suite = match without_gpu {
        Some(arch) => Suite { tools, arch: Arch::plain(arch.sm), with_ptxas, gpu: None },
        None => {
            let gpu = TestedGpu::open(device)?;
            Suite { tools, arch: gpu.info.arch, with_ptxas, gpu: Some(gpu) }
        }
    };
    if with_ptxas {
        // A missing ptxas is one error here, and not a skip of every case.
        tools.ptxas(None)?;
    }
    let by_case: Result<Vec<Vec<CaseResult>>> =
        cases::all().par_iter().map(|case| suite.check(case)).collect();
    let checks = by_case?.into_iter().flatten().collect();
    let gpu = suite.gpu.map(|gpu| gpu.info);
    Ok(SuiteResults { arch: suite.arch, gpu, tools: tools.versions(), checks })
}

struct Suite<'a> {
    tools: &'a Toolchain,
    arch: Arch,
    with_ptxas: bool,
    gpu: Option<TestedGpu>,
}

impl Suite<'_> {
    fn check(&self, case: &Case) -> Result<Vec<CaseResult>> {
        let input = case.input(self.arch);
        let PtxasTrial { observation, cubin } = match &input {
            None => PtxasTrial::skipped(NO_TARGET_ABOVE),
            Some(_) if !self.with_ptxas => PtxasTrial::skipped("ptxas is left out"),
            Some(input) => through_ptxas::run(case, input, self.tools)?,
        };
        let mut results =
            vec![self.result(case, CheckedThrough::Ptxas, through_ptxas::expected(case), observation)];

        let Some(gpu) = &self.gpu else { return Ok(results) };
        for &library in Binding::BUILT_IN {
            let observation = match &input {
                None => Observation::skipped(NO_TARGET_ABOVE),
                Some(input) => gpu.load(case, input, cubin.as_deref(), library),
            };
            let route = match library {
                Binding::Cudarc => CheckedThrough::Cudarc,
                Binding::Cust => CheckedThrough::Cust,
            };
            results.push(self.result(case, route, library.expected_code(case).to_string(), observation));
        }
        Ok(results)
    }

    fn result(
        &self,
        case: &Case,
        through: CheckedThrough,
        expected: String,
        observation: Observation,
    ) -> CaseResult {
        let log = self.tools.scrub(&observation.log);
        CaseResult {
            case: case.name.clone(),
            through,
            verdict: observation.verdict,
            expected,
            got: self.tools.scrub(&observation.got),
            explanation: explain::of_output(&log, Some(self.arch)),
            log,
        }
    }
}
