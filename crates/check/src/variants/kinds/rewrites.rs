//! Rewrites of the PTX, for the blocks that an SM holds now, for one more and for one fewer.
//!
//! Parking must leave the launch valid. Static and dynamic shared memory must fit 48 KiB together unless the
//! program asks for more, but the driver grants the dynamic part unasked if the static part alone is larger.
//! So a rewrite may pad its array to 49 KiB.

use super::{assembler, bounds};
use crate::variants::rewrite::{Rewrite, words_of};
use crate::variants::subject::{Subject, VariantScope};
use crate::variants::{change::Change, rounding::Rounding, variant::Variant};
use rayon::prelude::*;
use std::collections::HashSet;
use std::sync::Arc;
use tilespill_core::build::flags::MAX_REGISTERS;
use tilespill_core::kernel::substitution::{DEFAULT_SHARED_BYTES, blocks_with};
use tilespill_core::occupancy::Sm;
use tilespill_core::{build::Assembly, toolchain::ptxas::Ptxas};
use tilespill_ptx::{Suffix, memory, scan::Bounds};
use tilespill_rewrite::{Rewriter, Room, Strategy};

/// With fewer, addresses and temporaries leave no room for data.
const LEAST_REGISTERS: u32 = 32;
/// The step in which free shared memory is sought.
const KIB: u32 = 1024;

#[derive(Default)]
pub struct Rewrites {
    /// The lightest come first.
    pub variants: Vec<Variant>,
    /// Why there are none, or fewer.
    pub refusals: Vec<String>,
}

/// A number of registers, and the strategies that are tried with it.
struct Target {
    room: Room,
    bounds: Option<Bounds>,
    strategies: &'static [Strategy],
}

pub fn of(subject: &Subject<'_>) -> Rewrites {
    for_targets(subject, usize::MAX)
}

pub fn for_its_own_blocks(subject: &Subject<'_>) -> Rewrites {
    for_targets(subject, 1)
}

/// For the first so many.
fn for_targets(subject: &Subject<'_>, count: usize) -> Rewrites {
    let refused = |why: String| Rewrites {
        variants: Vec::new(),
        refusals: vec![format!("its PTX was not rewritten, since {why}")],
    };
    if !subject.tries_rewrites || !subject.is_worth_any_change() {
        return Rewrites::default();
    }
    let pinned = subject.rounding().applied_to(subject.recipe.clone(), subject.kernel);
    let Some(assembly) = pinned.assembly() else {
        return if subject.has_a_fault() {
            refused("Tile IR's bytecode has none; give its cubin".into())
        } else {
            Rewrites::default()
        };
    };
    if subject.rounding() == Rounding::Unknown && subject.scope != VariantScope::AnyRounding {
        return refused("its rounding cannot be held".into());
    }
    let rewriter = match Rewriter::new(&assembly.ptx, &subject.kernel.name) {
        Ok(rewriter) => rewriter,
        Err(refusal) => return refused(refusal.to_string()),
    };
    let mut targets = targets(subject, assembly);
    targets.truncate(count);
    let jobs = Vec::from_iter(
        targets.iter().flat_map(|target| target.strategies.iter().map(move |strategy| (target, strategy))),
    );
    let outcomes: Vec<_> = jobs
        .par_iter()
        .with_max_len(1)
        .map(|(target, strategy)| rewriter.rewrite(strategy, &target.room))
        .collect();

    let replaces = words_of(&assembly.ptx, &subject.kernel.name).unwrap_or_default();
    let (mut rewrites, mut seen) = (Rewrites::default(), HashSet::new());
    for ((&Target { room, bounds, .. }, strategy), outcome) in jobs.into_iter().zip(outcomes) {
        match outcome {
            Err(refusal) => rewrites
                .refusals
                .push(format!("its rewrite by strategy {} was dropped, since {refusal}", strategy.number)),
            Ok(rewritten) if seen.insert((room.registers, rewritten.body.clone())) => {
                let is_large =
                    subject.kernel.static_shared_bytes() + rewritten.shared_bytes > DEFAULT_SHARED_BYTES;
                let rewrite = Rewrite {
                    strategy: strategy.number,
                    registers: room.registers,
                    bounds,
                    replaces: replaces.clone(),
                    rewritten,
                };
                let variant = Variant::of(Change::Rewrite(Arc::new(rewrite)));
                let is_able = if is_large { Ptxas::takes_large_static_shared } else { |_: &Ptxas| true };
                rewrites.variants.extend(assembler::with_a_release_that(is_able, variant, subject));
            }
            Ok(_) => {}
        }
    }
    rewrites
}

/// That for its own blocks comes first.
fn targets(subject: &Subject<'_>, assembly: &Assembly) -> Vec<Target> {
    let kernel = subject.kernel;
    let spills = kernel.may_spill();
    let own_strategies: &[Strategy] = if spills { &Strategy::ALL } else { &[Strategy::REORDER] };
    let resident = |registers: u32| blocks_with(kernel, registers, 0);
    let target = |registers: u32, bounds: Option<Bounds>, blocks: Option<u32>, strategies| Target {
        room: blocks.map_or(Room { registers, ..Room::default() }, |blocks| {
            room(subject, assembly, registers, blocks)
        }),
        bounds,
        strategies,
    };
    let for_blocks = |blocks: u32| bounds::holding(subject, blocks);
    // Its split fits only the registers that it has now.
    let is_specialised = !kernel.figures.warp_specialised.is_false();
    let stated = subject.tuning.bounds;
    let is_limited = stated.max_regs.or(stated.min_blocks).is_some() || assembly.flags.has(MAX_REGISTERS);
    let (registers, bounds) = if is_specialised || (is_limited && spills) {
        (kernel.figures.registers.least(), None)
    } else {
        let (registers, bounds) =
            for_blocks(if kernel.has_collapsed() { 1 } else { bounds::blocks_now(subject) });
        (registers, Some(bounds))
    };
    let mut targets = vec![target(registers, bounds, resident(registers), own_strategies)];
    let Some(now) = resident(registers).filter(|_| !is_specialised) else { return targets };
    let (fewer, bounds) = for_blocks(now + 1);
    if fewer >= LEAST_REGISTERS && resident(fewer) > Some(now) {
        targets.push(target(fewer, Some(bounds), Some(now + 1), &[Strategy::RECOMPUTE, Strategy::PARK]));
    }
    if spills && now > 1 {
        let (more, bounds) = for_blocks(now - 1);
        targets.push(target(more, Some(bounds), Some(now - 1), &[Strategy::PARK]));
    }
    targets
}

/// With all the shared memory under which an SM still holds so many `blocks`, and the launch stays as it is.
fn room(subject: &Subject<'_>, assembly: &Assembly, registers: u32, blocks: u32) -> Room {
    let kernel = subject.kernel;
    // A program may ask for all that the original leaves, unless its compiler sets the amount.
    let is_amount_sure = subject.scope == VariantScope::Readable || subject.compiler_sets_its_launch();
    let may_add =
        is_amount_sure && !subject.tuning.smem_spilling && !subject.its_ptx(memory::reads_its_shared_size);
    let (Some(all), Some(sm), true) = (kernel.figures.shared_bytes.value(), Sm::of(assembly.target), may_add)
    else {
        return Room { registers, ..Room::default() };
    };
    let own = kernel.static_shared_bytes();
    let mut assemblers = subject.other_releases.last().into_iter().chain([&assembly.ptxas]);
    let may_be_large =
        assembly.target.suffix == Suffix::Specific && assemblers.any(|it| it.takes_large_static_shared());
    let most = if may_be_large { sm.most_shared_bytes() } else { DEFAULT_SHARED_BYTES.saturating_sub(own) };
    // What it has may be rounded up to the alignment of what is added.
    let padding = own.next_multiple_of(KIB) - own;
    let fits = |more: &u32| {
        all + padding + more <= sm.most_shared_bytes()
            && blocks_with(kernel, registers, padding + more) >= Some(blocks)
    };
    let shared_bytes =
        (0..=most.saturating_sub(padding)).step_by(KIB as usize).take_while(fits).last().unwrap_or(0);
    // Dynamic shared memory that needed no leave so far may fill 48 KiB with the static, or all if the static alone is more.
    let unusable_shared_bytes = match all - own {
        1..=DEFAULT_SHARED_BYTES if own <= DEFAULT_SHARED_BYTES => {
            (DEFAULT_SHARED_BYTES.saturating_sub(all + padding) + 1, DEFAULT_SHARED_BYTES - own + 1)
        }
        _ => (0, 0),
    };
    Room { registers, shared_bytes, unusable_shared_bytes }
}
