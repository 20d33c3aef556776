//! Other releases of ptxas.

use crate::advise::flags::REG_ALLOC;
use crate::advise::language::{Language, Step};
use crate::advise::recipe::{Assembly, Recipe};
use crate::advise::variant::{Change, Stage, Subject, Variant};
use std::sync::Arc;
use tilespill_core::assemble::Failure;
use tilespill_core::toolchain::ptxas::{Ptxas, major_release};

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    subject.other_releases.iter().map(|ptxas| Variant::of(Release(Arc::clone(ptxas)))).collect()
}

/// For a variant that needs a ptxas of this major release or later: with the newest one added, if the kernel's
/// own is older. `None` if no such release may be tried.
pub fn from_major(major: u32, variant: Variant, subject: &Subject<'_>) -> Option<Variant> {
    let is_new_enough = |ptxas: &Ptxas| major_release(&ptxas.version) >= Some(major);
    if is_new_enough(&subject.recipe.assembly()?.ptxas) {
        return Some(variant);
    }
    let newest = subject.other_releases.last().filter(|ptxas| is_new_enough(ptxas))?;
    Some(variant.and(&Variant::of(Release(Arc::clone(newest)))))
}

struct Release(Arc<Ptxas>);

impl Change for Release {
    fn setting(&self) -> &'static str {
        crate::advise::kinds::RELEASE
    }

    fn stage(&self) -> Stage {
        Stage::Assembler
    }

    fn apply(&self, recipe: &mut Recipe, _: &Subject<'_>) -> Result<(), Failure> {
        recipe.assembly_mut()?.ptxas = Arc::clone(&self.0);
        Ok(())
    }

    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step> {
        let version = &self.0.version;
        let plainly = format!("assemble with ptxas {version}");
        vec![match (language, subject.recipe.assembly()) {
            (Language::Triton, Some(assembly)) => {
                Step::Write(format!("set `{}` to ptxas {version}", tritons_variable(assembly)))
            }
            (Language::TileIr, _) => Step::OutOfReach(plainly),
            _ => Step::Write(plainly),
        }]
    }
}

/// Triton has a second ptxas for Blackwell. Triton 3.9, which passes the allocator's flag, uses it for Hopper too.
fn tritons_variable(assembly: &Assembly) -> &'static str {
    let is_new_ptxas = major_release(&assembly.ptxas.version) >= Some(13);
    let first_sm = if is_new_ptxas && assembly.flags.has(REG_ALLOC) { 90 } else { 100 };
    if assembly.target.sm >= first_sm { "TRITON_PTXAS_BLACKWELL_PATH" } else { "TRITON_PTXAS_PATH" }
}
