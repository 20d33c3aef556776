//! Front ends: what turns a motif into PTX or a cubin, and says how to launch it.

pub mod command;
mod hand_built;
mod python;
mod rust;
mod tuning;

use crate::assemble::{Assembler, Failure};
use crate::base::{process, text::last_lines};
use crate::motif::params::{Axis, Params};
use crate::motif::{Shapes, Workload, launch::Launch};
use crate::toolchain::{Toolchain, python::Backend};
use tilespill_ptx::Arch;

/// The built-in front ends. `command` is made from the sweep file.
pub const ALL: &[&dyn Frontend] = &[
    &rust::Rust::Llvm,
    &hand_built::HandBuilt,
    &rust::Rust::Nvvm,
    &python::Python(Backend::Triton),
    &python::Python(Backend::CuTile),
    &python::Python(Backend::TritonTileIr),
];

pub fn find(name: &str) -> Option<&'static dyn Frontend> {
    ALL.iter().copied().find(|frontend| frontend.name() == name)
}

pub trait Frontend: Sync {
    fn name(&self) -> &'static str;

    /// The axes that it honours, besides the motif's.
    fn axes(&self) -> &'static [Axis];

    fn shapes(&self) -> Shapes {
        Shapes::PerThread
    }

    /// The assembler that it brings, if it does not end in PTX.
    fn own_assembler(&self) -> Option<Assembler> {
        None
    }

    /// Fetches its tools, so that they are there later with no network.
    fn set_up(&self, _tools: &Toolchain) -> crate::Result<()> {
        Ok(())
    }

    fn emit(&self, context: &Context<'_>, job: &Job<'_>) -> Result<Emitted, Failure>;
}

/// What the builds of one sweep share.
pub struct Context<'a> {
    pub tools: &'a Toolchain,
    workers: python::Workers,
}

impl<'a> Context<'a> {
    pub fn new(tools: &'a Toolchain) -> Self {
        Self { tools, workers: python::Workers::default() }
    }
}

pub struct Job<'a> {
    pub motif: &'a str,
    /// `None` for a kernel of the user's own.
    pub workload: Option<&'a Workload>,
    pub params: &'a Params,
    pub arch: Arch,
}

impl Job<'_> {
    fn lacking(&self, frontend: &dyn Frontend) -> Failure {
        Failure::Unsupported(format!("{} is not written for {}", self.motif, frontend.name()))
    }
}

pub enum Code {
    /// With the flags that the front end's compiler would give ptxas.
    Ptx {
        text: String,
        target: Arch,
        ptxas_flags: Vec<String>,
    },
    Cubin(Vec<u8>),
}

pub struct Emitted {
    pub code: Code,
    /// The kernel, where the code may hold several.
    pub symbol: Option<String>,
    pub launch: Option<Launch>,
    /// The compiler and its version.
    pub compiler: String,
    /// Flags that shape the code, other than `ptxas_flags`.
    pub flags: Vec<String>,
}

/// The standard output of a compiler that succeeded.
fn run_compiler(
    tool: &str,
    command: &mut std::process::Command,
    tools: &Toolchain,
) -> Result<String, Failure> {
    let output = process::run(command, tools.compile_limit()).map_err(|fault| Failure::of(tool, &fault))?;
    if output.success {
        Ok(output.stdout)
    } else {
        Err(Failure::Build(format!("{tool} failed: {}", last_lines(&output.all(), 8))))
    }
}
