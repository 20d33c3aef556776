//! Which builds can take a kernel's place without failing to launch or waiting for ever.

use super::{change::BuildStep, subject::Subject, variant::BuiltVariant};
use tilespill_core::Kernel;
use tilespill_core::kernel::substitution::{fewer_blocks_fit, takes_smaller_blocks};
use tilespill_ptx::setmaxnreg::{Fit, STEP};

/// Why a variant is neither shown nor launched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    DoesNotLaunch,
    /// A warpgroup would wait for ever for the registers of its `setmaxnreg`, and ptxas does not object.
    MayStarve,
    /// A block that waits for one which is no longer resident would wait for ever.
    FewerResidentBlocks,
    SmallerLargestBlock,
}

impl Hazard {
    pub fn of(subject: &Subject<'_>, trial: &BuiltVariant) -> Option<Self> {
        let (before, after) = (subject.kernel, &trial.kernel);
        // The compiler chooses the block, the split and the registers to go together.
        let is_the_compilers = trial.variant.is_all_in(BuildStep::Compiler);
        if after.figures.launches.is_false() {
            Some(Self::DoesNotLaunch)
        } else if !is_the_compilers && may_starve(before, after) {
            Some(Self::MayStarve)
        } else if subject.may_wait && fewer_blocks_fit(before, after, subject.block_is_known) {
            Some(Self::FewerResidentBlocks)
        } else {
            (!subject.block_is_known && takes_smaller_blocks(before, after))
                .then_some(Self::SmallerLargestBlock)
        }
    }

    /// For those that leave out changes which the user might expect to see.
    pub fn note(self) -> Option<&'static str> {
        match self {
            Self::DoesNotLaunch | Self::MayStarve => None,
            Self::FewerResidentBlocks => Some(
                "its blocks may wait for each other, so changes that fit fewer of them on an SM are left out",
            ),
            Self::SmallerLargestBlock => Some(
                "changes under which its largest block would no longer launch are left out; give its block size with --threads",
            ),
        }
    }
}

fn may_starve(before: &Kernel, after: &Kernel) -> bool {
    let was_specialised = before.figures.warp_specialised.is_true();
    if !after.figures.warp_specialised.is_true() {
        return was_specialised;
    }
    let Some(registers) = after.figures.registers.value() else { return true };
    if after.split.as_ref().is_some_and(|split| split.fit(registers) == Fit::Fits) {
        return false;
    }
    // Without a proof, the same split with the same registers is as safe as the user's own build.
    let allocated = |count: u32| count.next_multiple_of(STEP);
    let has_same_registers = before.figures.registers.value().map(allocated) == Some(allocated(registers));
    !(was_specialised && has_same_registers && after.split == before.split)
}
