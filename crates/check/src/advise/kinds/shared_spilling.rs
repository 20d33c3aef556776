//! Spilling to shared memory. ptxas refuses it beside dynamic shared memory, so that is made static.

use super::{bounds, releases};
use crate::advise::language::{Language, Step};
use crate::advise::recipe::Recipe;
use crate::advise::variant::{Change, Reach, Stage, Subject, Variant};
use tilespill_core::assemble::Failure;
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::memory;

const FIRST_MAJOR_RELEASE: u32 = 13;
/// A block has no more static shared memory than this, its spills included.
const MOST_STATIC_BYTES: u32 = 48 * 1024;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    // It would be told another size.
    if subject.its_ptx(memory::reads_its_shared_size) {
        return Vec::new();
    }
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
    let has_dynamic_shared = subject.its_ptx(memory::uses_dynamic_shared);
    // A program may pass more in a launch that was not seen, unless Triton sets the amount.
    let is_amount_sure = subject.reach == Reach::Readable || subject.language == Language::Triton;
    let is_possible = has_room && !subject.tuning.smem_spilling && (is_amount_sure || !has_dynamic_shared);
    let has_dynamic_shared = has_dynamic_shared && dynamic_bytes > 0;
    is_possible.then(|| Variant::of(SharedSpilling { has_dynamic_shared }))
}

struct SharedSpilling {
    has_dynamic_shared: bool,
}

impl Change for SharedSpilling {
    fn setting(&self) -> &'static str {
        crate::advise::kinds::SHARED_SPILLING
    }

    fn stage(&self) -> Stage {
        if self.has_dynamic_shared { Stage::PtxAndLaunch } else { Stage::Ptx }
    }

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure> {
        let assembly = recipe.assembly_mut()?;
        if self.has_dynamic_shared {
            // An earlier change may have altered the amount.
            let bytes = assembly.stated.dynamic_shared_bytes.unwrap_or_default();
            // A program that is not changed goes on passing it.
            if subject.reach == Reach::Readable {
                assembly.stated.dynamic_shared_bytes = Some(0);
            }
            assembly.ptx = edit::with_static_shared(&assembly.ptx, bytes)
                .ok_or(Failure::Unsupported("its dynamic shared memory is not one array of bytes".into()))?;
        }
        assembly.ptx = edit::tune(&assembly.ptx, |entry, current| {
            (entry.name == subject.kernel.name).then_some(Tuning { smem_spilling: true, ..current })
        });
        Ok(())
    }

    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step> {
        let pragma = r#".pragma "enable_smem_spilling";"#;
        let mut steps = vec![match language {
            Language::Ptx => format!("start its body with `{pragma}`"),
            Language::Cuda => format!("start its body with `asm volatile({pragma:?});`"),
            Language::Triton | Language::TileIr => format!("start the body of its PTX with `{pragma}`"),
        }];
        if self.has_dynamic_shared {
            let array = if language == Language::Cuda { "extern __shared__" } else { ".extern .shared" };
            let is_launch_changed = subject.reach == Reach::Readable;
            let launch =
                if is_launch_changed { ", in place of the launch's dynamic shared memory" } else { "" };
            steps.push(format!("make its `{array}` array static{launch}"));
        }
        let can_be_written = matches!(language, Language::Ptx | Language::Cuda);
        steps.into_iter().map(if can_be_written { Step::Write } else { Step::OutOfReach }).collect()
    }
}
