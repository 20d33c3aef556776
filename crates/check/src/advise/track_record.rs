//! The changes that have been timed to win, each on its kind of kernel. results/advice.md has the times.
//!
//! The cost model prices spills and nothing else, so a change that it likes may lose by what it does to the rest of the code.
//!
//! A change that lets a kernel launch is always recommended. Another is, if it leaves at most this share of
//! the cost:
//!
//! ```text
//! other warps                      60%  with a fifth more registers in a block, or more Tile IR workers;
//!                                       in a loop, only against heavy spill stores
//! a fifth more registers a block   85%
//! -O1                              85%  if the spills are in a loop
//! spilling to shared memory        85%  or any saving that is shown, in a loop; no warp may be lost
//! other flags, releases, rewrites  never by themselves
//! the rest, such as unrolling      25%
//! ```

use crate::variants::change::{Change, Hint};
use crate::variants::{subject::Subject, variant::BuiltVariant};
use tilespill_core::Kernel;
use tilespill_core::build::flags::{OPT_LEVEL, REG_ALLOC, USAGE_LEVEL};

/// The shares of the spills' cost that may be left.
const NEARLY_NONE: f64 = 0.25;
const ABOUT_HALF: f64 = 0.6;
const CLEARLY_LESS: f64 = 0.85;
/// A block has more registers if it has so many times as many.
const MORE: f64 = 1.2;
/// Spill stores are heavy from half of the bytes in 255 registers.
const HEAVY_BYTES: u32 = 510;

pub fn is_known_to_win(subject: &Subject<'_>, trial: &BuiltVariant) -> bool {
    let (before, after, variant) = (subject.kernel, &trial.kernel, &trial.variant);
    // Fewer spills do not tell which rewrite is fastest.
    if variant.is_a_rewrite() {
        return false;
    }
    if before.figures.launches.is_false() {
        return true;
    }
    // More blocks of a kernel that does not spill may be faster or slower.
    if subject.cost() == 0.0 {
        return false;
    }
    let left = trial.cost / subject.cost();
    let spills_in_loops = before.spills_from_depth(1).is_some_and(|deep| deep.instructions > 0);
    let has_more_registers = registers_of_a_block(after) >= MORE * registers_of_a_block(before);
    let keeps_its_warps = after.figures.threads_per_sm() >= before.figures.threads_per_sm();

    let sets = |option: &str| variant.has(|change| change.setting() == option);
    let sets_its_workers = variant.has(|change| matches!(change, Change::Hint(Hint::WorkerWarps, _)));

    if sets_its_workers || variant.has(|change| matches!(change, Change::TritonOption(..))) {
        // The same registers among other warps win as often as they lose. Light spills in a loop cost less than a tile that is split.
        let has_more_workers =
            sets_its_workers && after.figures.threads.least() >= before.figures.threads.least();
        let is_worth_it = !spills_in_loops || before.figures.spill_stores().least() >= HEAVY_BYTES;
        return (has_more_registers || has_more_workers) && is_worth_it && left <= ABOUT_HALF;
    }
    if has_more_registers && left <= CLEARLY_LESS {
        return true;
    }
    if [OPT_LEVEL, USAGE_LEVEL, REG_ALLOC].into_iter().any(sets) {
        // Outside loops, -O1 also starts fewer loads at once, and a kernel that streams its data loses more by that.
        return sets(OPT_LEVEL) && spills_in_loops && left <= CLEARLY_LESS;
    }
    if variant.has(|change| matches!(change, Change::SharedSpilling { .. })) {
        // Where most spills stay in local memory, they miss the L1 that the shared memory has taken.
        return keeps_its_warps && (spills_in_loops || left <= CLEARLY_LESS);
    }
    !variant.has(|change| matches!(change, Change::Release(_))) && left <= NEARLY_NONE
}

/// With no block size, those of a thread.
fn registers_of_a_block(kernel: &Kernel) -> f64 {
    f64::from(kernel.figures.registers.least()) * f64::from(kernel.figures.threads.value().unwrap_or(1))
}
