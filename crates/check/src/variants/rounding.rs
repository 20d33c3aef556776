//! Whether a kernel's variants can be made to round as it does.

use super::repeats::repeated_builds;
use tilespill_core::{Kernel, Toolchain, build::Recipe, pattern};
use tilespill_cubin::{Body, Cubin};
use tilespill_ptx::rounding::{self, Fusion};
use tilespill_ptx::scan::Module;
use tilespill_rewrite::Rewriter;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// Its code leaves ptxas no choice.
    Stated,
    /// Its PTX, pinned by this guess, gives the same instructions.
    Pinned(Fusion),
    /// No guess does, or ptxas may work out an approximate instruction by itself. So any other build may round differently.
    Unknown,
}

impl Rounding {
    /// Unless it `is_their_build`, nothing says what the user's ptxas has fused.
    pub fn of(kernel: &Kernel, recipe: &Recipe, is_their_build: bool, tools: &Toolchain) -> Self {
        let Some(assembly) = recipe.assembly() else { return Self::Stated };
        let module = Module::new(&assembly.ptx);
        let may_fold = |rewriter: Rewriter| rewriter.approximation_that_may_be_folded().is_some();
        if pattern!(r"\.(?:approx|full)\b").is_match(&module.code)
            && Rewriter::new(&assembly.ptx, &kernel.name).is_ok_and(may_fold)
        {
            return Self::Unknown;
        }
        let is_loose =
            module.entry(&kernel.name).is_none_or(|entry| rounding::is_left_to_ptxas(&module, &entry));
        if !is_loose || assembly.flags.forbid_fusing() {
            return Self::Stated;
        }
        if !is_their_build {
            return Self::Unknown;
        }
        let builds_of = |recipe: &Recipe| {
            let build = |recipe: Recipe| recipe.build_kernel(&kernel.name, &kernel.source, tools).ok();
            repeated_builds(recipe, build, |(built, _)| built.digest.clone())
        };
        let unchanged = builds_of(recipe).find(|(built, _)| built.digest == kernel.digest);
        let Some(unchanged) = unchanged.and_then(|(_, cubin)| instructions_in(&cubin, kernel)) else {
            return Self::Unknown;
        };
        let gives_its_code = |guess: &Self| {
            builds_of(&guess.applied_to(recipe.clone(), kernel))
                .any(|(_, cubin)| instructions_in(&cubin, kernel).as_ref() == Some(&unchanged))
        };
        Fusion::GUESSES.map(Self::Pinned).into_iter().find(gives_its_code).unwrap_or(Self::Unknown)
    }

    pub fn applied_to(self, mut recipe: Recipe, kernel: &Kernel) -> Recipe {
        if let (Self::Pinned(fusion), Recipe::Ptx(assembly)) = (self, &mut recipe) {
            assembly.ptx = rounding::pinned(&assembly.ptx, &kernel.name, fusion);
        }
        recipe
    }
}

/// The instructions that a recipe gives the kernel, such that equal ones round alike.
pub fn code_of(recipe: &Recipe, kernel: &Kernel, tools: &Toolchain) -> Option<Vec<u128>> {
    let (_, cubin) = recipe.build_kernel(&kernel.name, &kernel.source, tools).ok()?;
    instructions_in(&cubin, kernel)
}

fn instructions_in(cubin: &[u8], kernel: &Kernel) -> Option<Vec<u128>> {
    let cubin = Cubin::parse(cubin).ok()?;
    let built = cubin.kernel(&kernel.name).filter(|built| built.body.code.readable())?;
    Some(
        built
            .bodies()
            .flat_map(Body::instructions)
            .map(|(_, instruction)| instruction.in_normal_form())
            .collect(),
    )
}
