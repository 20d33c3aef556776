//! Spilling to shared memory. ptxas refuses it beside dynamic shared memory, so that is made static.

use super::{bounds, releases};
use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Reach, Stage, Subject, Variant};
use crate::assemble::Failure;
use tilespill_ptx::edit::{self, Tuning};

const FIRST_MAJOR_RELEASE: u32 = 13;
/// A block has no more static shared memory than this, its spills included.
const MOST_STATIC_BYTES: u32 = 48 * 1024;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    let mut variants = Vec::new();
    if !subject.kernel.spills().is_false() {
        variants.extend(with_its_own_bounds(subject));
    }
    // Cheap spills may be a fair price for another block, but only a timer can tell.
    if subject.reach != Reach::Readable {
        variants.extend(with_one_block_more(subject));
    }
    variants.into_iter().filter_map(|it| releases::from_major(FIRST_MAJOR_RELEASE, it, subject)).collect()
}

fn with_its_own_bounds(subject: &Subject<'_>) -> Option<Variant> {
    // ptxas needs the block size to give each thread its share.
    match subject.tuning.bounds.threads() {
        Some(_) => alone(subject),
        None => Some(bounds::as_it_is(subject)?.and(&alone(subject)?)),
    }
}

fn with_one_block_more(subject: &Subject<'_>) -> Option<Variant> {
    Some(bounds::one_block_more(subject)?.and(&alone(subject)?))
}

fn alone(subject: &Subject<'_>) -> Option<Variant> {
    let figures = &subject.kernel.figures;
    let dynamic_bytes = figures.dynamic_shared_bytes.value()?;
    let has_room = figures.shared_bytes.least() < MOST_STATIC_BYTES;
    let change = SharedSpilling { has_dynamic_shared: dynamic_bytes > 0 };
    (has_room && !subject.tuning.smem_spilling).then(|| Variant::of(change))
}

struct SharedSpilling {
    has_dynamic_shared: bool,
}

impl Change for SharedSpilling {
    fn setting(&self) -> &'static str {
        "shared spilling"
    }

    fn stage(&self) -> Stage {
        if self.has_dynamic_shared { Stage::PtxAndLaunch } else { Stage::Ptx }
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let assembly = recipe.assembly_mut()?;
        if self.has_dynamic_shared {
            // An earlier change may have altered the amount.
            let bytes = assembly.stated.dynamic_shared_bytes.replace(0).unwrap_or_default();
            assembly.ptx = edit::with_static_shared(&assembly.ptx, bytes)
                .ok_or(Failure::Unsupported("its dynamic shared memory is not one array of bytes".into()))?;
        }
        assembly.ptx = edit::tune(&assembly.ptx, |entry, current| {
            (entry.name == subject.kernel.name).then_some(Tuning { smem_spilling: true, ..current })
        });
        Ok(())
    }

    fn steps(&self, _: &Subject<'_>, language: Language) -> Vec<Step> {
        let pragma = r#".pragma "enable_smem_spilling";"#;
        let mut steps = vec![match language {
            Language::Ptx => format!("start its body with `{pragma}`"),
            Language::Cuda => format!("start its body with `asm volatile({pragma:?});`"),
            Language::Triton | Language::TileIr => format!("start the body of its PTX with `{pragma}`"),
        }];
        if self.has_dynamic_shared {
            let array = if language == Language::Cuda { "extern __shared__" } else { ".extern .shared" };
            steps.push(format!(
                "make its `{array}` array static, in place of the launch's dynamic shared memory"
            ));
        }
        let can_be_written = matches!(language, Language::Ptx | Language::Cuda);
        steps.into_iter().map(if can_be_written { Step::Write } else { Step::OutOfReach }).collect()
    }
}
