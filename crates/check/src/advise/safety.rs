//! Which builds can take a kernel's place without failing to launch or waiting for ever.

use super::variant::{Stage, Subject, Trial};
use crate::inspect::record::Inspected;
use tilespill_core::occupancy::{BlockNeeds, MAX_THREADS, Sm};
use tilespill_cubin::DynamicShared;
use tilespill_ptx::setmaxnreg::{Fit, STEP};

/// A block has no more shared memory than this, unless the program asks for more.
const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;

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
    pub fn of(subject: &Subject<'_>, trial: &Trial) -> Option<Self> {
        let (before, after) = (subject.kernel, &trial.kernel);
        // The compiler chooses the block, the split and the registers to go together.
        let is_the_compilers = trial.variant.is_all_in(Stage::Compiler);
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

fn may_starve(before: &Inspected, after: &Inspected) -> bool {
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

fn takes_smaller_blocks(before: &Inspected, after: &Inspected) -> bool {
    after.largest_block.unwrap_or(0) < before.largest_block.unwrap_or(MAX_THREADS)
}

/// At the block size that each has if that is known, and else at any that `before` takes. What is not known counts against `after`.
fn fewer_blocks_fit(before: &Inspected, after: &Inspected, block_is_known: bool) -> bool {
    let has_more_shared = after.static_shared_bytes() > before.static_shared_bytes();
    if has_more_shared && !after.figures.shared_bytes.is_known() {
        return true;
    }
    let has_fewer = |[old, new]: [u32; 2]| match (blocks_an_sm(before, old), blocks_an_sm(after, new)) {
        (Some(old), Some(new)) => new < old,
        _ => {
            has_more_shared
                || old != new
                || after.figures.registers.least() > before.figures.registers.least()
        }
    };
    match [before, after].map(|kernel| kernel.figures.threads.value()) {
        [Some(old), Some(new)] if block_is_known => has_fewer([old, new]),
        _ => (32..=before.largest_block.unwrap_or(MAX_THREADS).next_multiple_of(32))
            .step_by(32)
            .any(|threads| has_fewer([threads; 2])),
    }
}

/// With the least shared memory that it can have. Named barriers are left out, since no change alters them.
fn blocks_an_sm(kernel: &Inspected, threads: u32) -> Option<u32> {
    let figures = &kernel.figures;
    let block = BlockNeeds {
        threads,
        registers: figures.registers.value()?,
        shared_bytes: figures.shared_bytes.least(),
        barriers: 0,
        tensor_memory_columns: figures.tensor_memory_columns.least(),
        virtual_resources: figures.virtual_resources.least(),
    };
    Some(Sm::of(kernel.target?)?.occupancy(block).blocks)
}

/// What holds for every launch that a program makes of a kernel, whether it was seen or not.
#[derive(Clone, Copy, Default)]
pub struct Launches {
    /// Its compiler sets the block and the dynamic shared memory, as Triton does.
    pub are_all_alike: bool,
    pub may_wait: bool,
    /// The program asks how many blocks fit, so its grid, and with that the order of its sums, may follow from the answer.
    pub follow_its_occupancy: bool,
}

impl Launches {
    /// Why `after` cannot be loaded in the place of `before` without the program's knowing.
    pub fn why_not_served(self, before: &Inspected, after: &Inspected) -> Option<&'static str> {
        let [before, after] = [before, after].map(|kernel| self.at_their_most_resident(kernel));
        let [old, new] = [&before.figures, &after.figures];
        if old.dynamic_shared_bytes != new.dynamic_shared_bytes
            || (self.are_all_alike && old.threads != new.threads)
        {
            return Some("it needs another launch");
        }
        if takes_smaller_blocks(&before, &after) {
            return Some("the original takes larger blocks");
        }
        let has_room = self.are_all_alike && new.shared_bytes.least() <= DEFAULT_SHARED_BYTES;
        if after.static_shared_bytes() > before.static_shared_bytes() && !has_room {
            return Some("the original takes more dynamic shared memory");
        }
        let has_fewer = fewer_blocks_fit(&before, &after, self.are_all_alike);
        if self.may_wait && has_fewer {
            return Some("its blocks may wait for each other, and fewer of them would be resident");
        }
        let has_others = has_fewer || fewer_blocks_fit(&after, &before, self.are_all_alike);
        (self.follow_its_occupancy && has_others)
            .then_some("the program asks for its occupancy, which would change")
    }

    /// A launch that was not seen may pass no dynamic shared memory.
    fn at_their_most_resident(self, kernel: &Inspected) -> Inspected {
        let mut kernel = kernel.clone();
        if !self.are_all_alike {
            let static_bytes = kernel.static_shared_bytes();
            kernel.figures.set_shared(static_bytes, DynamicShared::Unused, None);
        }
        kernel
    }
}
