//! Builds one entry again for one GPU: as Triton does, through PTX and ptxas, or through Tile IR.

use std::collections::BTreeSet;
use tilespill_core::build::flags::{Flag, REG_ALLOC};
use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::triton_cache::rebuilder::{CompileRequest, Rebuilder, lower};
use tilespill_core::triton_cache::{options::CompileOptions, release::TritonOutput};
use tilespill_core::{Failure, Kernel, Stated, pattern, triton, triton_cache::entry::Entry};
use tilespill_ptx::Arch;

const LOWERING: &str = "TileSpill's lowering into NVIDIA's";

const CAVEAT: &str = "tileiras chooses the warps and registers itself, so `num_warps`, `maxnreg` and `ptx_options` \
    do not apply, and NVIDIA's own Tile IR back end for Triton may give other figures";

const OTHER_THREADS: &str = "where tileiras gave a block other threads, spills are shown for each thread and compared for the whole block";

#[derive(Clone, Copy)]
pub struct RebuildJob<'a> {
    pub entry: &'a Entry,
    pub sm: u32,
    /// What the user says of its launch.
    pub stated: Stated,
    pub rebuilder: &'a Rebuilder<'a>,
}

pub struct Rebuild {
    pub kernel: Kernel,
    pub cubin: Vec<u8>,
    pub recipe: Recipe,
    /// The compilers, with their releases.
    pub by: String,
}

impl RebuildJob<'_> {
    /// Only [`Failure::Refused`] is a verdict on the kernel.
    pub fn build(&self, wanted: &RebuildOptions) -> Result<Rebuild, Failure> {
        if wanted.back_end == BackEnd::TileIr {
            return self.through_tile_ir(|_| Ok(()));
        }
        let order =
            CompileRequest { sm: self.sm, release: wanted.triton.clone(), ..CompileRequest::of(self.entry) };
        let outcome = self.through_ptx(&order, wanted);
        // A refusal is the kernel's fault only if these compilers can build anything for the GPU.
        if let Err(Failure::Refused(_)) = outcome
            && let Err(Failure::Refused(why)) = self.build_an_empty_kernel(&order, wanted)
        {
            return Err(Failure::Build(format!("these compilers build nothing for sm_{}: {why}", self.sm)));
        }
        outcome
    }

    /// `change` gets the lowered kernel. Whatever fails here may be the lowering's fault, and so is no refusal.
    pub fn through_tile_ir(
        &self,
        change: impl FnOnce(&mut Recipe) -> Result<(), Failure>,
    ) -> Result<Rebuild, Failure> {
        let build = || -> Result<Rebuild, Failure> {
            let lowered = lower(self.entry, self.sm, false)?;
            let mut recipe = Recipe::TileIr { bytecode: lowered.bytecode, sm: self.sm };
            change(&mut recipe)?;
            let mut rebuild = self.finish(recipe, "TTIR", LOWERING)?;
            let Kernel { figures, notes, .. } = &mut rebuild.kernel;
            notes.push(CAVEAT.into());
            notes.extend(lowered.warnings);
            if figures.threads.value() != self.entry.stated.threads && figures.warp_specialised.is_false() {
                notes.push(OTHER_THREADS.into());
            }
            Ok(rebuild)
        };
        build().or_else(|failure| {
            Err(Failure::Build(format!("{LOWERING} tileiras: {}", failure.reason().map_err(Failure::Fatal)?)))
        })
    }

    fn through_ptx(&self, order: &CompileRequest, wanted: &RebuildOptions) -> Result<Rebuild, Failure> {
        let entry = self.entry;
        let changes_only_ptxas =
            wanted.back_end != BackEnd::Triton && wanted.triton.is_none() && entry.sm == self.sm;
        let (input, TritonOutput { assembly, release }) = if changes_only_ptxas && entry.has("ptx") {
            ("PTX", self.rebuilder.as_cached(entry)?)
        } else {
            ("TTIR", self.compile(order)?)
        };
        let mut assembly = self.with_wanted_ptxas(assembly, wanted)?;
        assembly.stated = triton::overridden(assembly.stated, self.stated);
        if order.changes_the_release_of(entry) {
            assembly.notes.push(format!(
                "Triton {release} started from an earlier build's TTIR, so what its own front end and `triton.language` \
                 would make of the source is not shown"
            ));
        }
        let (ptx_digest, version) = (triton::digest_of_ptx(&assembly.ptx), assembly.ptxas.version.clone());
        let rebuild = self.finish(Recipe::Ptx(assembly), input, &format!("Triton {release} and"));
        let mut rebuild = rebuild.map_err(|failure| in_brief(failure, &version))?;
        rebuild.kernel.ptx_digest = ptx_digest;
        Ok(rebuild)
    }

    /// Another release may refuse TTIR that its own front end would never have written.
    fn compile(&self, order: &CompileRequest) -> Result<TritonOutput, Failure> {
        match self.rebuilder.compile(self.entry, order) {
            Err(Failure::Refused(why)) if order.changes_the_release_of(self.entry) => {
                Err(Failure::Build(format!("another release's TTIR was refused by {why}")))
            }
            outcome => outcome,
        }
    }

    fn with_wanted_ptxas(
        &self,
        mut assembly: Assembly,
        wanted: &RebuildOptions,
    ) -> Result<Assembly, Failure> {
        let BackEnd::Ptxas(release) = &wanted.back_end else { return Ok(assembly) };
        assembly.ptxas = self.rebuilder.tools.ptxas(release.as_deref())?;
        // They are about the ptxas that it had.
        assembly.notes.clear();
        if assembly.flags.has(REG_ALLOC) && !assembly.ptxas.heeds_the_allocators_flag() {
            assembly.flags.remove(REG_ALLOC);
            let (flag, version) = (Flag::of_the_allocator(), &assembly.ptxas.version);
            assembly
                .notes
                .push(format!("Triton's flag {flag} is meant for ptxas 13, and was not given to {version}"));
        }
        Ok(assembly)
    }

    /// `input` is what it starts from, and `compiler` the words before the assembler's name.
    fn finish(&self, recipe: Recipe, input: &str, compiler: &str) -> Result<Rebuild, Failure> {
        let tools = self.rebuilder.tools;
        let (mut kernel, cubin) = recipe.build(&self.entry.source(), tools)?.take(&self.entry.name)?;
        let by = format!("{compiler} {}", recipe.assembler(tools)?);
        kernel.notes.insert(0, format!("built again for sm_{} from the cache's {input}, by {by}", self.sm));
        Ok(Rebuild { kernel, cubin, recipe, by })
    }

    fn build_an_empty_kernel(&self, order: &CompileRequest, wanted: &RebuildOptions) -> Result<(), Failure> {
        let order = CompileRequest { options: CompileOptions::default(), ..order.clone() };
        let assembly =
            self.with_wanted_ptxas(self.rebuilder.empty_kernel(self.entry, &order)?.assembly, wanted)?;
        let outcome = assembly.assemble(&[], self.rebuilder.tools);
        outcome.map(drop).map_err(|failure| in_brief(failure, &assembly.ptxas.version))
    }
}

/// The line numbers in a refusal are those of PTX that the user never sees.
fn in_brief(failure: Failure, ptxas_version: &str) -> Failure {
    let Failure::Refused(complaints) = &failure else { return failure };
    let first = pattern!(r"(?:error|fatal) *: (.*?)(?: \| |$)").captures(complaints);
    Failure::Refused(format!(
        "ptxas {ptxas_version}: {}",
        first.as_ref().map_or(complaints.as_str(), |found| &found[1])
    ))
}

#[derive(Clone, Debug, Default)]
pub struct RebuildOptions {
    /// Empty for the GPU that each kernel was built for.
    pub gpus: BTreeSet<Arch>,
    /// A release in place of the one that wrote each entry.
    pub triton: Option<String>,
    pub back_end: BackEnd,
}

/// What makes the cubin.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum BackEnd {
    /// Triton's own passes, and the ptxas that it brings.
    #[default]
    Triton,
    /// Triton's passes, and a published ptxas, or for `None` the pinned one or the user's own.
    Ptxas(Option<String>),
    /// TileSpill's lowering into NVIDIA's tileiras.
    TileIr,
}

impl RebuildOptions {
    /// Then no cubin serves, whatever its GPU.
    pub fn changes_a_compiler(&self) -> bool {
        self.triton.is_some() || self.back_end != BackEnd::Triton
    }
}
