//! What a front end is given, and what it gives back.

use super::{python_worker::Workers, settings::Tables};
use crate::assemble::{Assembler, Failure};
use crate::base::{process, text::last_lines};
use crate::motif::launch::Launch;
use crate::motif::params::{Axis, Params};
use crate::motif::problem::{Problem, Shapes};
use crate::toolchain::Toolchain;
use crate::workload::Workload;
use tilespill_ptx::Arch;

pub trait Frontend: Sync {
    fn name(&self) -> &'static str;

    /// The axes that it honours, besides the motif's.
    fn axes(&self) -> &'static [Axis];

    /// The axes that its table in the sweep file brings, which may have any name and any values.
    fn free_axes<'a>(&self, _tables: &'a Tables) -> Vec<&'a str> {
        Vec::new()
    }

    /// The name of a table that it needs, if `tables` lacks that.
    fn missing_table(&self, _tables: &Tables) -> Option<&'static str> {
        None
    }

    fn shapes(&self) -> Shapes {
        Shapes::PerThread
    }

    /// Whether it builds the user's own code. Then the motif may have any name, no math mode or limit
    /// is applied to the code or expected of it, and its flags are no controls of an experiment.
    fn builds_users_code(&self) -> bool {
        false
    }

    /// Whether most people lack its tools, so that a sweep is not held to have failed for lack of them.
    fn is_optional(&self) -> bool {
        false
    }

    /// The assembler that it brings, if it does not end in PTX.
    fn own_assembler(&self, _tables: &Tables) -> Option<Assembler> {
        None
    }

    /// Fetches its tools, so that they are there later with no network.
    fn set_up(&self, _tools: &Toolchain) -> crate::Result<()> {
        Ok(())
    }

    fn emit(&self, context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure>;
}

/// What the builds of one sweep share.
pub struct Context<'a> {
    pub tools: &'a Toolchain,
    pub(super) workers: Workers,
}

impl<'a> Context<'a> {
    pub fn new(tools: &'a Toolchain) -> Self {
        Self { tools, workers: Workers::default() }
    }
}

/// What is to be built.
pub struct Order<'a> {
    pub motif: &'a str,
    /// `None` for a kernel of the user's own.
    pub problem: Option<&'a Problem>,
    pub params: &'a Params,
    pub arch: Arch,
    pub tables: &'a Tables,
}

impl Order<'_> {
    pub(super) fn not_written_for(&self, frontend: &dyn Frontend) -> Failure {
        Failure::Unsupported(format!("{} is not written for {}", self.motif, frontend.name()))
    }
}

pub enum Compiled {
    /// With the flags that the front end's compiler would give ptxas.
    Ptx {
        text: String,
        target: Arch,
        ptxas_flags: Vec<String>,
    },
    Cubin(Vec<u8>),
}

/// How the kernel is launched.
pub enum Invocation {
    /// On its motif's problem.
    OnProblem(Launch),
    /// On a workload of its own. The paths of its files are those of this machine.
    Own(Box<Workload>),
    Unknown,
}

pub struct Emitted {
    pub compiled: Compiled,
    /// The kernel, where the code may hold several.
    pub symbol: Option<String>,
    pub invocation: Invocation,
    /// The dynamic shared memory that the user states for it.
    pub stated_dynamic_shared: Option<u32>,
    /// The compiler and its version.
    pub compiler: String,
    /// Flags that shape the code, other than `ptxas_flags`.
    pub flags: Vec<String>,
    /// The SHA-256 of the TTIR that it was made from.
    pub ttir_hash: Option<String>,
}

impl Emitted {
    /// A motif's kernel.
    pub(super) fn of_motif(compiled: Compiled, launch: Launch, compiler: String, flags: Vec<String>) -> Self {
        let symbol = Some(launch.symbol.clone());
        Self {
            compiled,
            symbol,
            invocation: Invocation::OnProblem(launch),
            stated_dynamic_shared: None,
            compiler,
            flags,
            ttir_hash: None,
        }
    }
}

/// The standard output of a compiler that succeeded.
pub(super) fn run_compiler(
    tool: &str,
    command: &mut std::process::Command,
    tools: &Toolchain,
) -> Result<String, Failure> {
    let output = process::run(command, tools.compile_limit()).map_err(|error| Failure::of(tool, &error))?;
    if !output.success {
        return Err(Failure::Build(format!("{tool} failed: {}", last_lines(&output.all(), 8))));
    }
    Ok(output.stdout)
}
