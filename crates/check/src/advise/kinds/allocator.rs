//! `--regAllocOptLevel`, on or off. ptxas does not document it, and its levels have given the same code.

use super::{ptxas_flag::SetFlag, releases};
use crate::advise::language::{Language, Step};
use crate::advise::variant::{Change, Stage, Subject, Variant};
use crate::advise::{flags::REG_ALLOC, recipe::Recipe};
use tilespill_core::assemble::Failure;

/// Earlier releases accept the flag, and ignore it.
const FIRST_MAJOR_RELEASE: u32 = 13;
/// The level that Triton passes.
const LEVEL: u32 = 2;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let Some(assembly) = subject.recipe.assembly() else { return Vec::new() };
    let toggled = if assembly.flags.has(REG_ALLOC) {
        Variant::of(Off)
    } else {
        Variant::of(SetFlag { option: REG_ALLOC, value: LEVEL, caveat: None })
    };
    releases::from_major(FIRST_MAJOR_RELEASE, toggled, subject).into_iter().collect()
}

struct Off;

impl Change for Off {
    fn setting(&self) -> &'static str {
        REG_ALLOC
    }

    fn stage(&self) -> Stage {
        Stage::Assembler
    }

    fn apply(&self, recipe: &mut Recipe, _: &Subject<'_>) -> Result<(), Failure> {
        recipe.assembly_mut()?.flags.remove(REG_ALLOC);
        Ok(())
    }

    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step> {
        let words = format!("assemble without `{REG_ALLOC}`");
        let is_the_compilers_own = match language {
            Language::Triton => !subject.ptx_options().has(REG_ALLOC),
            Language::TileIr => true,
            Language::Ptx | Language::Cuda => false,
        };
        vec![if is_the_compilers_own { Step::OutOfReach(words) } else { Step::Write(words) }]
    }
}
