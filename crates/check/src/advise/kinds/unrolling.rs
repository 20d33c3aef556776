//! Unrolling the loops that index a local array, so that it can live in registers.

use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Stage, Subject, Variant};
use tilespill_core::assemble::Failure;
use tilespill_ptx::unroll;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let may_have_an_array = !subject.kernel.figures.has_array_in_loop().is_false();
    if may_have_an_array && subject.recipe.assembly().is_some() {
        vec![Variant::of(Unrolling)]
    } else {
        Vec::new()
    }
}

struct Unrolling;

impl Change for Unrolling {
    fn setting(&self) -> &'static str {
        "unrolling"
    }

    fn stage(&self) -> Stage {
        Stage::Ptx
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let assembly = recipe.assembly_mut()?;
        assembly.ptx = unroll::with_constant_indices(&assembly.ptx, &subject.kernel.name)
            .ok_or(Failure::Unsupported("no unrolling makes every index a constant".into()))?;
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let words = "unroll the loops that index its local array".into();
        vec![match language {
            Language::Ptx => Step::Write(words),
            Language::Cuda => {
                Step::Write("put `#pragma unroll` before the loops that index its local array".into())
            }
            Language::Triton | Language::TileIr => Step::OutOfReach(words),
        }]
    }
}
