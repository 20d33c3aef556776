//! A recipe: all that goes into one build of a module.

use super::bytecode::Bytecode;
use super::flags::{self, Flag, Flags};
use crate::inspect::{cubin, ptx::kernels_of_assembly, record::Inspected};
use std::sync::Arc;
use tilespill_core::assemble::{Failure, assemble, tile_ir, within_version};
use tilespill_core::{figures::launchable::Stated, toolchain::Toolchain, toolchain::ptxas::Ptxas};
use tilespill_cubin::Cubin;
use tilespill_ptx::Arch;

#[derive(Clone)]
pub enum Recipe {
    Ptx(Assembly),
    TileIr { bytecode: Bytecode, sm: u32 },
}

/// One call of ptxas, and how its kernels are launched.
#[derive(Clone)]
pub struct Assembly {
    pub ptx: String,
    pub target: Arch,
    pub ptxas: Arc<Ptxas>,
    pub flags: Flags,
    pub stated: Stated,
}

pub struct Built {
    pub cubin: Vec<u8>,
    pub kernels: Vec<Inspected>,
}

impl Recipe {
    pub fn assembly(&self) -> Option<&Assembly> {
        match self {
            Self::Ptx(assembly) => Some(assembly),
            Self::TileIr { .. } => None,
        }
    }

    /// For changes that only PTX can take.
    pub fn assembly_mut(&mut self) -> Result<&mut Assembly, Failure> {
        match self {
            Self::Ptx(assembly) => Ok(assembly),
            Self::TileIr { .. } => Err(Failure::Unsupported("Tile IR has no PTX to change".into())),
        }
    }

    /// If `entries` names any, ptxas assembles only those.
    pub fn build(&self, entries: &[&str], source: &str, tools: &Toolchain) -> Result<Built, Failure> {
        match self {
            Self::Ptx(assembly) => assembly.build(entries, source, tools),
            Self::TileIr { bytecode, sm } => {
                let cubin = tile_ir::assemble(tools, &bytecode.to_bytes(), *sm)?;
                let parsed = Cubin::parse(&cubin).map_err(|problem| cubin::damaged(source, problem))?;
                // Tile IR has all its shared memory in the cubin.
                let stated = Stated { dynamic_shared_bytes: Some(0), ..Stated::default() };
                let kernels = cubin::kernels(&parsed, source, |_| stated);
                Ok(Built { cubin, kernels })
            }
        }
    }

    /// One kernel without its neighbours, and its cubin.
    pub fn build_kernel(
        &self,
        kernel: &Inspected,
        tools: &Toolchain,
    ) -> Result<(Inspected, Vec<u8>), Failure> {
        let Inspected { name, source, .. } = kernel;
        let Built { cubin, kernels } = self.build(&[name], source, tools)?;
        let built = kernels.into_iter().find(|built| built.name == *name);
        Ok((built.ok_or_else(|| Failure::Build(format!("its build has no kernel {name}")))?, cubin))
    }
}

impl Assembly {
    fn build(&self, entries: &[&str], source: &str, tools: &Toolchain) -> Result<Built, Failure> {
        let (ptx, _) = within_version(&self.ptx, self.ptxas.abilities().max_ptx);
        let run = |flags: &Flags| {
            let mut words = flags.words();
            if !entries.is_empty() {
                words.push(format!("--entry={}", entries.join(",")));
            }
            assemble(tools, &self.ptxas, ptx.as_bytes(), self.target, &words)
        };
        let mut assembled = run(&self.flags)?;
        let needs_linking = assembled.cubin.is_none() && assembled.log.contains("Unresolved extern");
        if needs_linking {
            assembled = run(&self.flags.clone().with(Flag::switch(flags::COMPILE_ONLY)))?;
        }
        let (cubin, log) = assembled.accepted()?;
        let mut kernels = kernels_of_assembly(&ptx, &cubin, &log, source, self.stated)?;
        if needs_linking {
            for kernel in &mut kernels {
                let note = "it was compiled for linking (-c), as it calls functions defined elsewhere";
                kernel.notes.push(note.into());
            }
        }
        Ok(Built { cubin, kernels })
    }
}
