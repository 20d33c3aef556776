//! The gate's rules on registers, and on how many warps fit on an SM.

use super::judgement::{Judgement, Thresholds};
use tilespill_core::occupancy::{BlockNeeds, Sm};
use tilespill_core::{Figure, Kernel};

/// With no block size on either side, shared memory is tried at these.
const USUAL_BLOCKS: [u32; 5] = [64, 128, 256, 512, 1024];
/// Occupancies that differ by less than this many points are the same.
const ROUNDING: f64 = 0.05;

pub fn judge(old: &Kernel, new: &Kernel, allowed: Thresholds, judgement: &mut Judgement) {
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
    let sms = old.target.and_then(Sm::of).zip(new.target.and_then(Sm::of));
    // A log, or a baseline of the first release, gives an occupancy that leaves tensor memory out.
    let counted_alike = shows_tensor_memory(old) == shows_tensor_memory(new)
        || [before, after].iter().all(|figures| figures.tensor_memory_columns.least() == 0);
    if counted_alike && let (Some(before), Some(after)) = (before.occupancy.value(), after.occupancy.value())
    {
        return limit_fall([before, after], sms, allowed, judgement);
    }
    let Some((old_sm, new_sm)) = sms else {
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
        return limit_fall(occupancies(old_threads, new_threads), sms, allowed, judgement);
    }

    // With no block size at all, fewer warps still fit once the registers cross a cliff.
    let warps_before = old_sm.warps_by_registers(before.registers.least());
    let warps_after = new_sm.warps_by_registers(after.registers.least());
    let shares =
        [f64::from(warps_before) / f64::from(old_sm.warps), f64::from(warps_after) / f64::from(new_sm.warps)];
    if allowed.registers.is_none() && is_too_far(fall(shares, sms), allowed) {
        judgement
            .regressions
            .push(format!("registers now allow {warps_after} warps an SM, not {warps_before}"));
    } else if new.static_shared_bytes() > old.static_shared_bytes() {
        let mut tried = USUAL_BLOCKS.into_iter().map(|threads| occupancies(threads, threads));
        if tried.any(|occupancies| is_too_far(fall(occupancies, sms), allowed)) {
            judgement.doubt(
                "occupancy",
                "its shared memory has grown, and its block size is not recorded; give --threads",
            );
        }
    }
}

fn shows_tensor_memory(kernel: &Kernel) -> bool {
    kernel.figures.tensor_memory_columns.most().is_some()
}

fn needs(kernel: &Kernel, other: &Kernel, threads: u32) -> BlockNeeds {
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

/// The warps that were lost, in points of what the new SM holds. SMs hold different numbers, so their shares do not compare, and a
/// kernel is not to blame for the warps that the new one has no room for.
fn fall([before, after]: [f64; 2], sms: Option<(Sm, Sm)>) -> f64 {
    let scale = sms.map_or(1.0, |(old, new)| f64::from(old.warps) / f64::from(new.warps));
    100.0 * ((scale * before).min(1.0) - after)
}

fn is_too_far(points: f64, allowed: Thresholds) -> bool {
    points > f64::from(allowed.occupancy_points) + ROUNDING
}

fn limit_fall(occupancies: [f64; 2], sms: Option<(Sm, Sm)>, allowed: Thresholds, judgement: &mut Judgement) {
    let points = fall(occupancies, sms);
    if !is_too_far(points, allowed) {
        return;
    }
    judgement.regressions.push(match sms.filter(|(old, new)| old.warps != new.warps) {
        Some((old, new)) => {
            let [before, after] =
                [occupancies[0] * f64::from(old.warps), occupancies[1] * f64::from(new.warps)];
            format!("fewer warps fit: {after:.0} an SM, not {before:.0}")
        }
        None => format!("occupancy fell by {} points, so fewer warps fit", (10.0 * points).round() / 10.0),
    });
}
