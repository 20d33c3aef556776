//! From PTX to a cubin.

pub mod tile_ir;

use crate::process::{self, ChildError};
use crate::{Error, pattern, scratch::Scratch, text, toolchain::Toolchain, toolchain::ptxas::Ptxas};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::process::Command;
use std::str::FromStr;
use tilespill_cubin::Cubin;
use tilespill_ptx::{Arch, PtxVersion, edit, scan::Module};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Assembler {
    /// A published release, or for `None` the pinned one or the user's own.
    Ptxas(Option<String>),
    Jit,
    TileIrAs,
    /// Whatever the user's command ran.
    Command,
}

impl FromStr for Assembler {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "ptxas" => Ok(Self::Ptxas(None)),
            "jit" => Ok(Self::Jit),
            "tileiras" => Ok(Self::TileIrAs),
            "command" => Ok(Self::Command),
            _ => {
                match pattern!(r"^ptxas@([0-9]{2}\.[0-9]+(?:\.[0-9]+)?)$").captures(name) {
                    Some(found) => Ok(Self::Ptxas(Some(found[1].into()))),
                    None => Err(text::suggest(name, ["ptxas", "jit", "ptxas@13.0.88"])
                        + " (or any published version)"),
                }
            }
        }
    }
}

impl fmt::Display for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptxas(None) => f.write_str("ptxas"),
            Self::Ptxas(Some(version)) => write!(f, "ptxas@{version}"),
            Self::Jit => f.write_str("jit"),
            Self::TileIrAs => f.write_str("tileiras"),
            Self::Command => f.write_str("command"),
        }
    }
}
tilespill_ptx::stored_as_text!(Assembler);

/// Why a build gave no code.
#[derive(Debug)]
pub enum Failure {
    /// The combination cannot exist.
    Unsupported(String),
    /// It builds, and no GPU of its architecture could launch it.
    CannotLaunch(String),
    /// A tool is missing.
    Unavailable(Error),
    /// A compiler refused, crashed or hung.
    Build(String),
    /// Nothing more can be built, as on a full disk.
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Tool { .. }) { Self::Unavailable(error) } else { Self::Fatal(error) }
    }
}

impl Failure {
    pub fn of(tool: &str, error: &ChildError) -> Self {
        let fix =
            if matches!(error, ChildError::Overran(_)) { "; raise it with --compile-timeout" } else { "" };
        Self::Build(format!("{tool}: {error}{fix}"))
    }

    /// For commands that build one file and have no row to put a failure in.
    pub fn into_error(self, place: impl ToString) -> Error {
        match self {
            Self::Unavailable(error) | Self::Fatal(error) => error,
            Self::Unsupported(problem) | Self::CannotLaunch(problem) | Self::Build(problem) => Error::input(
                place,
                problem,
                "run `tilespill explain` on the file, or try another ptxas with --ptxas",
            ),
        }
    }
}

/// What ptxas made of some PTX. A refusal is a result too.
pub struct Assembled {
    pub cubin: Option<Vec<u8>>,
    pub log: String,
}

impl Assembled {
    /// The cubin and the log, or ptxas's first complaints as a failure.
    pub fn accepted(self) -> Result<(Vec<u8>, String), Failure> {
        let Some(cubin) = self.cubin else {
            let complaints = self.log.lines().map(str::trim).filter(|line| !line.contains("ptxas info"));
            return Err(Failure::Build(complaints.take(4).collect::<Vec<_>>().join(" | ")));
        };
        Ok((cubin, self.log))
    }
}

/// The name under which ptxas sees its input, so that its messages carry no folder.
const INPUT_NAME: &str = "input.ptx";
const OUTPUT_NAME: &str = "output.cubin";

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
) -> Result<Assembled, Failure> {
    let arguments = [&["-v".into(), format!("-arch={target}")], flags].concat();
    let joined = arguments.join("\0");
    let program = ptxas.path.as_os_str().as_encoded_bytes();
    let key = [b"ptxas, verdicts only", program, ptxas.version.as_bytes(), joined.as_bytes(), ptx];
    match tools.store().get_or(&key, || run_ptxas(tools, ptxas, ptx, &arguments)) {
        Ok((log, cubin)) if cubin.is_empty() => Ok(Assembled { cubin: None, log }),
        Ok((log, cubin)) => Ok(Assembled { cubin: Some(cubin), log }),
        Err(Uncached::Refused { log }) => Ok(Assembled { cubin: None, log }),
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
    let scratch = Scratch::new()?;
    scratch.write(INPUT_NAME, ptx)?;
    let mut command = Command::new(&ptxas.path);
    command.current_dir(scratch.path()).args(arguments).args([INPUT_NAME, "-o", OUTPUT_NAME]);
    let output = process::run(&mut command, tools.compile_limit())
        .map_err(|error| Uncached::Failed(Failure::of("ptxas", &error)))?;
    let log = output.all();
    if !output.success && blames_the_input(&log) {
        return Ok((log, Vec::new()));
    }
    if !output.success && pattern!(r"ptxas.*(?:error|fatal)").is_match(&log) {
        return Err(Uncached::Refused { log });
    }
    let cubin = std::fs::read(scratch.join(OUTPUT_NAME)).unwrap_or_default();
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

/// PTX with a `.version` no newer than `newest`, and a note if it had to be lowered. Generators state
/// the latest version that they know; an assembler that really lacks an instruction still says so.
pub fn within_version(ptx: &str, newest: Option<PtxVersion>) -> (String, Option<String>) {
    let header = &ptx[..ptx.floor_char_boundary(4096)];
    match (Module::new(header).version(), newest) {
        (Some(stated), Some(newest)) if stated > newest => {
            let note = format!(
                "its `.version {stated}` was lowered to {newest}, the newest that this assembler reads"
            );
            (edit::with_version(ptx, newest), Some(note))
        }
        _ => (ptx.into(), None),
    }
}
