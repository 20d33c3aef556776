//! The gate's rules on registers, and on how many warps fit on an SM.

use super::judgement::{Judgement, Thresholds};
use crate::base::figure::Figure;
use crate::inspect::record::Inspected;
use crate::occupancy::{BlockNeeds, Sm};

/// With no block size on either side, shared memory is tried at these.
const USUAL_BLOCKS: [u32; 5] = [64, 128, 256, 512, 1024];
/// Occupancies that differ by less than this many points are the same.
const ROUNDING: f64 = 0.05;

pub fn judge(old: &Inspected, new: &Inspected, allowed: Thresholds, judgement: &mut Judgement) {
    let [before, after] = [&old.figures, &new.figures];
    if let Some(why) = after.registers.why().or(before.registers.why()) {
        // A kernel that had no figures before cannot have lost anything.
        if !after.registers.is_known() || before.whole_stack().is_known() {
            judgement.doubt("registers", why);
        }
        return;
    }
    if let Some(limit) = allowed.registers {
        judgement.limit_growth("registers", &before.registers, &after.registers, limit);
    }
    // A log, or a baseline of the first release, gives an occupancy that leaves tensor memory out.
    let counted_alike = shows_tensor_memory(old) == shows_tensor_memory(new)
        || [before, after].iter().all(|figures| figures.tensor_memory_columns.least() == 0);
    if counted_alike && let (Some(before), Some(after)) = (before.occupancy.value(), after.occupancy.value())
    {
        return limit_fall(before, after, allowed, judgement);
    }
    let (Some(old_sm), Some(new_sm)) = (old.target.and_then(Sm::of), new.target.and_then(Sm::of)) else {
        let has_grown = after.registers.least() > before.registers.least() && allowed.registers.is_none();
        if has_grown || new.static_shared_bytes() > old.static_shared_bytes() {
            judgement.doubt(
                "occupancy",
                "it uses more, and the limits of its architecture are not known; give --arch",
            );
        }
        return;
    };
    let has_lost_its_size =
        matches!(after.dynamic_shared_bytes, Figure::Unknown(_)) && !after.dynamic_shared_not_shown;
    if let Some(why) =
        after.shared_bytes.why().filter(|_| has_lost_its_size && before.dynamic_shared_bytes.is_known())
    {
        judgement.doubt("occupancy", why);
    }

    // What one side does not state is taken to be as the other states it.
    let occupancies = |old_threads: u32, new_threads: u32| {
        [
            old_sm.occupancy(needs(old, new, old_threads)).fraction,
            new_sm.occupancy(needs(new, old, new_threads)).fraction,
        ]
    };
    let [old_threads, new_threads] = [before.threads.value(), after.threads.value()];
    if let (Some(old_threads), Some(new_threads)) = (old_threads.or(new_threads), new_threads.or(old_threads))
    {
        let [before, after] = occupancies(old_threads, new_threads);
        return limit_fall(before, after, allowed, judgement);
    }

    // With no block size at all, fewer warps still fit once the registers cross a cliff.
    let warps_before = old_sm.warps_by_registers(before.registers.least());
    let warps_after = new_sm.warps_by_registers(after.registers.least());
    let share = |warps: u32| f64::from(warps) / f64::from(old_sm.warps);
    if allowed.registers.is_none() && falls_too_far(share(warps_before), share(warps_after), allowed) {
        judgement
            .regressions
            .push(format!("registers now allow {warps_after} warps an SM, not {warps_before}"));
    } else if new.static_shared_bytes() > old.static_shared_bytes() {
        let mut tried = USUAL_BLOCKS.into_iter().map(|threads| occupancies(threads, threads));
        if tried.any(|[before, after]| falls_too_far(before, after, allowed)) {
            judgement.doubt(
                "occupancy",
                "its shared memory has grown, and its block size is not recorded; give --threads",
            );
        }
    }
}

fn shows_tensor_memory(kernel: &Inspected) -> bool {
    kernel.figures.tensor_memory_columns.most().is_some()
}

fn needs(kernel: &Inspected, other: &Inspected, threads: u32) -> BlockNeeds {
    let figures = &kernel.figures;
    let borrowed_dynamic =
        if figures.shared_bytes.is_known() { 0 } else { other.figures.dynamic_shared_bytes.least() };
    let shared_bytes = figures.shared_bytes.least().saturating_add(borrowed_dynamic);
    let showing = if shows_tensor_memory(kernel) { figures } else { &other.figures };
    BlockNeeds {
        threads,
        registers: figures.registers.least(),
        shared_bytes,
        barriers: 0,
        tensor_memory_columns: showing.tensor_memory_columns.least(),
        virtual_resources: showing.virtual_resources.least(),
    }
}

fn falls_too_far(before: f64, after: f64, allowed: Thresholds) -> bool {
    100.0 * (before - after) > f64::from(allowed.occupancy_points) + ROUNDING
}

fn limit_fall(before: f64, after: f64, allowed: Thresholds, judgement: &mut Judgement) {
    if falls_too_far(before, after, allowed) {
        let tenths = (1000.0 * (before - after)).round();
        judgement.regressions.push(format!("occupancy fell by {} points, so fewer warps fit", tenths / 10.0));
    }
}
