//! The builder: from a recipe to a cubin and its kernels, for sweeps, caches, advice and tuning alike.

mod assembler;
mod assembly;
pub mod compiler;
mod failure;
pub mod flags;
pub mod ptxas;
pub mod source;
pub mod tile_ir;

pub use assembler::Assembler;
pub use assembly::{Assembled, Assembly};
pub use failure::Failure;

use crate::{Error, Kernel, Stated, Toolchain, kernel};
use tilespill_ptx::Arch;

/// All that goes into one build of a module.
#[derive(Clone)]
pub enum Recipe {
    Ptx(Assembly),
    TileIr { bytecode: Vec<u8>, sm: u32 },
}

pub struct Built {
    pub cubin: Vec<u8>,
    pub kernels: Vec<Kernel>,
}

impl Recipe {
    /// A user's bytecode from `source`.
    pub fn of_tile_ir(bytecode: &[u8], source: &str, gpu: Option<Arch>) -> crate::Result<Self> {
        let fix = "give one with --arch, such as sm_100";
        let gpu = gpu.ok_or_else(|| Error::input(source, "Tile IR names no architecture", fix))?;
        Ok(Self::TileIr { bytecode: bytecode.into(), sm: gpu.sm })
    }

    pub fn assembly(&self) -> Option<&Assembly> {
        match self {
            Self::Ptx(assembly) => Some(assembly),
            Self::TileIr { .. } => None,
        }
    }

    /// The assembler with its release, such as "ptxas 13.4.92".
    pub fn assembler(&self, tools: &Toolchain) -> crate::Result<String> {
        Ok(match self {
            Self::Ptx(assembly) => format!("ptxas {}", assembly.ptxas.version),
            Self::TileIr { .. } => format!("tileiras {}", tools.tileiras()?.version),
        })
    }

    /// As [`Self::build`], where a failure is an error of the user's input.
    pub fn build_input(&self, source: &str, tools: &Toolchain) -> crate::Result<Built> {
        self.build_input_entries(&[], source, tools)
    }

    /// If `entries` names any, only those are built.
    pub fn build_input_entries(
        &self,
        entries: &[&str],
        source: &str,
        tools: &Toolchain,
    ) -> crate::Result<Built> {
        let fix =
            self.assembly().map_or("check --arch, or name your own tileiras with --tileiras", |_| ptxas::FIX);
        self.build_entries(entries, source, tools).map_err(|failure| failure.into_error(source, fix))
    }

    /// The whole module. `source` names its input.
    pub fn build(&self, source: &str, tools: &Toolchain) -> Result<Built, Failure> {
        self.build_entries(&[], source, tools)
    }

    /// One kernel without its neighbours, and its cubin.
    pub fn build_kernel(
        &self,
        symbol: &str,
        source: &str,
        tools: &Toolchain,
    ) -> Result<(Kernel, Vec<u8>), Failure> {
        self.build_entries(&[symbol], source, tools)?.take(symbol)
    }

    fn build_entries(&self, entries: &[&str], source: &str, tools: &Toolchain) -> Result<Built, Failure> {
        match self {
            Self::Ptx(assembly) => {
                let Assembled { ptx, cubin, log, notes, .. } = assembly.assemble(entries, tools)?;
                let mut kernels = kernel::read::of_assembly(&ptx, &cubin, &log, source, assembly.stated)?;
                kernels.iter_mut().for_each(|kernel| kernel.notes.extend_from_slice(&notes));
                Ok(Built { cubin, kernels })
            }
            Self::TileIr { bytecode, sm } => {
                let cubin = tile_ir::assemble(tools, bytecode, *sm)?;
                // Its cubin states its block size, and all its shared memory is static.
                let stated = Stated { dynamic_shared_bytes: Some(0), ..Stated::default() };
                let kernels =
                    kernel::read::of_cubin(&kernel::read::parse(&cubin, source)?, source, |_| stated);
                Ok(Built { cubin, kernels })
            }
        }
    }
}

impl Built {
    /// One of its kernels, and the cubin.
    pub fn take(self, symbol: &str) -> Result<(Kernel, Vec<u8>), Failure> {
        let kernel = self.kernels.into_iter().find(|kernel| kernel.name == symbol);
        Ok((kernel.ok_or_else(|| Failure::Build(format!("its build has no kernel {symbol}")))?, self.cubin))
    }
}
