//! One call of ptxas.

use super::compiler;
use crate::{Error, Failure, Toolchain, pattern, text, toolchain::ptxas::Ptxas};
use std::process::Command;
use tilespill_cubin::Cubin;
use tilespill_ptx::Arch;

pub const FIX: &str = "run `tilespill explain` on the file, or try another ptxas with --ptxas";

const INPUT_NAME: &str = "input.ptx";

/// A refusal is a result too.
pub struct PtxasOutput {
    pub cubin: Option<Vec<u8>>,
    pub log: String,
}

impl PtxasOutput {
    /// The cubin and the log, or ptxas's first complaints as a failure.
    pub fn accepted(self) -> Result<(Vec<u8>, String), Failure> {
        let Some(cubin) = self.cubin else {
            let complaints = self.log.lines().map(str::trim).filter(|line| !line.contains("ptxas info"));
            return Err(Failure::Refused(complaints.take(4).collect::<Vec<_>>().join(" | ")));
        };
        Ok((cubin, self.log))
    }
}

/// An outcome that must not be cached, since the next try may give another.
enum Uncached {
    Refused { log: String },
    Failed(Failure),
}

impl From<Error> for Uncached {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Assembles exactly these bytes.
pub fn assemble(
    tools: &Toolchain,
    ptxas: &Ptxas,
    ptx: &[u8],
    target: Arch,
    flags: &[String],
) -> Result<PtxasOutput, Failure> {
    assemble_again(tools, ptxas, ptx, target, flags, 0)
}

/// Each `repeat` of a call is cached apart.
pub(super) fn assemble_again(
    tools: &Toolchain,
    ptxas: &Ptxas,
    ptx: &[u8],
    target: Arch,
    flags: &[String],
    repeat: u8,
) -> Result<PtxasOutput, Failure> {
    let arguments = [&["-v".into(), format!("-arch={target}")], flags].concat();
    let joined = arguments.join("\0");
    let program = ptxas.path.as_os_str().as_encoded_bytes();
    let key = [b"ptxas, verdicts only", program, ptxas.version.as_bytes(), joined.as_bytes(), ptx, &[repeat]];
    match tools.store().get_or(&key, || run_ptxas(tools, ptxas, ptx, &arguments)) {
        Ok((log, cubin)) if cubin.is_empty() => Ok(PtxasOutput { cubin: None, log }),
        Ok((log, cubin)) => Ok(PtxasOutput { cubin: Some(cubin), log }),
        Err(Uncached::Refused { log }) => Ok(PtxasOutput { cubin: None, log }),
        Err(Uncached::Failed(failure)) => Err(failure),
    }
}

/// The log and the cubin, which is empty if ptxas found fault with the PTX.
fn run_ptxas(
    tools: &Toolchain,
    ptxas: &Ptxas,
    ptx: &[u8],
    arguments: &[String],
) -> Result<(String, Vec<u8>), Uncached> {
    let mut command = Command::new(&ptxas.path);
    command.args(arguments).args([INPUT_NAME, "-o", compiler::OUTPUT]);
    let (output, cubin) =
        compiler::run("ptxas", &mut command, &[(INPUT_NAME, ptx)], tools).map_err(Uncached::Failed)?;
    let log = output.all();
    if !output.success && blames_the_input(&log) {
        return Ok((log, Vec::new()));
    }
    if !output.success && pattern!(r"ptxas.*(?:error|fatal)").is_match(&log) {
        return Err(Uncached::Refused { log });
    }

    if !output.success || Cubin::parse(&cubin).is_err() {
        let problem = format!("ptxas wrote no readable cubin: {}", text::last_lines(&log, 3));
        return Err(Uncached::Failed(Failure::Build(problem)));
    }
    Ok((log, cubin))
}

/// Whether the refusal names a line of the PTX, or a limit that a kernel in it passed.
/// Any other, such as one that a full disk causes, may be the machine's.
fn blames_the_input(log: &str) -> bool {
    pattern!(r"input\.ptx, line [0-9]+; (?:error|fatal)|\(C760[02]\)|uses too much|Unresolved extern")
        .is_match(log)
}
