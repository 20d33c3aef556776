//! From PTX to a cubin.

use crate::base::text::{self, pattern};
use crate::base::{error::Error, files, process};
use crate::toolchain::{Toolchain, ptxas::Ptxas};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, fmt, process::Command, str::FromStr};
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
            _ => match pattern!(r"^ptxas@([0-9]{2}\.[0-9]+\.[0-9]+)$").captures(name) {
                Some(found) => Ok(Self::Ptxas(Some(found[1].into()))),
                None => Err(text::suggest(name, ["ptxas", "jit", "ptxas@13.0.88"])
                    + " (or any full published version)"),
            },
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
    pub fn of(tool: &str, fault: &process::Fault) -> Self {
        let fix = if matches!(fault, process::Fault::Overran(_)) {
            "; raise it with --compile-timeout"
        } else {
            ""
        };
        Self::Build(format!("{tool}: {fault}{fix}"))
    }

    /// For commands that build one file and have no row to put a failure in.
    pub fn into_error(self, place: impl ToString) -> Error {
        match self {
            Self::Unavailable(error) | Self::Fatal(error) => error,
            Self::Unsupported(problem) | Self::Build(problem) => Error::input(
                place,
                problem,
                "run `tilespill explain` on the file, or try another ptxas with --ptxas",
            ),
        }
    }
}

/// What ptxas made of some PTX. A refusal is a result too, and is cached like one.
pub struct Assembled {
    pub cubin: Option<Vec<u8>>,
    pub log: String,
}

impl Assembled {
    /// The cubin and the log, or ptxas's complaint as a failure.
    pub fn accepted(self) -> Result<(Vec<u8>, String), Failure> {
        let complaints = self.log.lines().filter(|line| !line.contains("ptxas info"));
        let complaint = || text::last_lines(&complaints.take(4).collect::<Vec<_>>().join("\n"), 4);
        match self.cubin {
            Some(cubin) => Ok((cubin, self.log)),
            None => Err(Failure::Build(complaint())),
        }
    }
}

/// The name under which ptxas sees its input, so that its messages carry no folder.
pub const INPUT_NAME: &str = "input.ptx";

/// Assembles exactly these bytes.
pub fn assemble(
    tools: &Toolchain,
    ptxas: &Ptxas,
    ptx: &[u8],
    target: Arch,
    flags: &[String],
) -> Result<Assembled, Failure> {
    let arguments = [&["-v".into(), format!("-arch={target}")], flags].concat();
    let key = [
        b"ptxas",
        ptxas.path.as_os_str().as_encoded_bytes(),
        ptxas.version.as_bytes(),
        &arguments.join("\0").into_bytes(),
        ptx,
    ];
    let (log, cubin): (String, _) = tools.store().get_or(&key, || {
        let scratch = files::scratch()?;
        files::write(&scratch.path().join(INPUT_NAME), ptx)?;
        let mut command = Command::new(&ptxas.path);
        command.current_dir(scratch.path()).args(&arguments).args([INPUT_NAME, "-o", "output.cubin"]);
        let output = process::run(&mut command, tools.compile_limit())
            .map_err(|fault| Failure::of("ptxas", &fault))?;
        let (log, cubin) =
            (output.all(), std::fs::read(scratch.path().join("output.cubin")).unwrap_or_default());
        // Only a verdict on the PTX may be cached, never a fault of the machine.
        let verdict = pattern!(r"ptxas.*(?:error|fatal)").is_match(&log)
            && !pattern!("could not be opened|Memory alloc").is_match(&log);
        match output.success {
            true if crate::cubin::Cubin::parse(&cubin).is_ok() => Ok((log, cubin)),
            false if verdict => Ok((log, Vec::new())),
            _ => Err(Failure::Build(format!("ptxas wrote no readable cubin: {}", text::last_lines(&log, 3)))),
        }
    })?;
    Ok(Assembled { cubin: (!cubin.is_empty()).then_some(cubin), log })
}

/// `ptx` with a `.version` no newer than `newest`. Generators state the latest version that they
/// know; an assembler that really lacks an instruction still says so.
pub fn within_version(ptx: &str, newest: Option<PtxVersion>) -> Cow<'_, str> {
    let header = &ptx[..ptx.floor_char_boundary(4096)];
    match Module::new(header).version().zip(newest) {
        Some((version, newest)) if version > newest => edit::with_version(ptx, newest).into(),
        _ => ptx.into(),
    }
}
