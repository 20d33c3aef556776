//! The gate's rules on what a kernel keeps in memory: spills, arrays and its stack.

use super::identity::stacks;
use super::judgement::{Judgement, Thresholds};
use tilespill_core::kernel::{Callee, Form};
use tilespill_core::{Figure, Figures, Kernel};
use tilespill_cubin::Traffic;

/// Loops are compared to this depth, which is as deep as the reader counts them.
const DEEPEST_LOOP: u32 = 16;
const NONE: Figure<u32> = Figure::Known(0);

/// Stores, or loads.
struct Direction {
    name: &'static str,
    local: fn(&Figures) -> &Figure<u32>,
    shared: fn(&Figures) -> &Figure<u32>,
    of_callees: fn(Traffic) -> u32,
}

const DIRECTIONS: [Direction; 2] = [
    Direction {
        name: "spill stores",
        local: |figures| &figures.spill_store_bytes,
        shared: |figures| &figures.shared_spill_store_bytes,
        of_callees: |traffic| traffic.store_bytes,
    },
    Direction {
        name: "spill loads",
        local: |figures| &figures.spill_load_bytes,
        shared: |figures| &figures.shared_spill_load_bytes,
        of_callees: |traffic| traffic.load_bytes,
    },
];

pub fn judge(old: Option<&Kernel>, new: &Kernel, allowed: Thresholds, judgement: &mut Judgement) {
    let is_export = |kernel: &Kernel| kernel.profile.is_some() && kernel.form != Some(Form::Row);
    if is_export(new) {
        judge_executed(old, new, judgement);
        judgement.spills_unknown = !judgement.doubts.is_empty();
        return;
    }
    for direction in &DIRECTIONS {
        judge_bytes(old, new, direction, allowed, judgement);
    }
    judgement.spills_unknown = !judgement.doubts.is_empty();
    // What is allowed for stores, and again for loads, is allowed for both together.
    let both_ways = allowed.spill_bytes.saturating_mul(2);
    judge_arrays(old, new, both_ways, judgement);
    if let Some(old) = old {
        judge_loops(old, new, both_ways, allowed.shared_per_local, judgement);
        judge_stack(old, new, allowed, judgement);
    }
}

/// The kernel's spills to local memory, with its callees'.
fn local_spills(kernel: &Kernel, direction: &Direction, both_are_cubins: bool) -> Figure<u32> {
    let marked = (direction.of_callees)(Callee::total(&kernel.callees));
    let unmarked = (direction.of_callees)(Callee::total(&kernel.callees_using_local_memory));
    // Saved registers and arrays cost the same. Where both sides count them together, that count is exact.
    let unmarked = if both_are_cubins {
        Figure::Known(unmarked)
    } else {
        Figure::at_most(unmarked, "a cubin does not tell a callee's saved registers from its arrays")
    };
    (direction.local)(&kernel.figures).plus(&Figure::Known(marked)).plus(&unmarked)
}

fn judge_bytes(
    old: Option<&Kernel>,
    new: &Kernel,
    direction: &Direction,
    thresholds: Thresholds,
    judgement: &mut Judgement,
) {
    let allowed = thresholds.spill_bytes;
    let counts_them_together = |kernel: &Kernel| !kernel.callees_using_local_memory.is_empty();
    let both_are_cubins = old.is_some_and(counts_them_together) && counts_them_together(new);
    let old_local = old.map_or(NONE, |old| local_spills(old, direction, both_are_cubins));
    let new_local = local_spills(new, direction, both_are_cubins);
    judgement.limit_growth(direction.name, &old_local, &new_local, allowed);

    let old_shared = old.map_or(NONE, |old| (direction.shared)(&old.figures).clone());
    let new_shared = (direction.shared)(&new.figures);
    let local_fall = new_local.most().map_or(0, |most| old_local.least().saturating_sub(most));
    if let Some(old) = old.filter(|_| !old_shared.is_known() || !new_shared.is_known()) {
        // A log does not show these. They need shared memory of their own, and they replace local ones.
        let has_no_more_room = new.static_shared_bytes() <= old.static_shared_bytes();
        let is_a_log = |kernel: &Kernel| matches!(kernel.form, Some(Form::Log) | None);
        if (is_a_log(old) || is_a_log(new)) && (has_no_more_room || local_fall > 0) {
            return;
        }
    }
    // Spills may move to shared memory, where they cost less, as long as the cost does not rise.
    let local_rise = new_local.least().saturating_sub(old_local.most().unwrap_or(u32::MAX));
    let left_over = allowed.saturating_sub(local_rise).saturating_add(local_fall);
    let allowed_shared = left_over.max((f64::from(local_fall) * thresholds.shared_per_local) as u32);
    judgement.limit_growth(
        &format!("{} to shared memory", direction.name),
        &old_shared,
        new_shared,
        allowed_shared,
    );
}

/// A spill costs as often as it runs, so at no depth may more of them lie that deep or deeper.
fn judge_loops(old: &Kernel, new: &Kernel, allowed: u32, shared_per_local: f64, judgement: &mut Judgement) {
    for depth in 1..=DEEPEST_LOOP {
        let (Some(before), Some(after)) = (old.spills_from_depth(depth), new.spills_from_depth(depth)) else {
            judgement.loops_unseen = new.figures.spills().is_true();
            return;
        };
        let [before, after] = [before, after].map(|spilled| spilled.weighted_bytes(shared_per_local));
        if after > before + f64::from(allowed) {
            let place = if depth == 1 { "inside a loop".into() } else { format!("{depth} loops deep") };
            return judgement.regressions.push(format!("spills {place} +{:.0}", after - before));
        }
    }
}

fn judge_arrays(old: Option<&Kernel>, new: &Kernel, allowed: u32, judgement: &mut Judgement) {
    const WHAT: &str = "local array traffic inside a loop";
    let after = &new.figures.loop_array_bytes;
    let frame_holds_only_spills =
        new.local_array_or_call.is_false() && after.least() == 0 && after.most().is_none();
    if new.figures.has_array_in_loop().is_false() || frame_holds_only_spills {
        return;
    }
    let Some(old) = old else { return judgement.limit_growth(WHAT, &NONE, after, allowed) };
    let before =
        if old.figures.has_array_in_loop().is_false() { &NONE } else { &old.figures.loop_array_bytes };
    // Where a side shows no loops, a new array still shows as a larger stack.
    let (Some(most_before), Some(most_after)) = (before.most(), after.most()) else { return };
    if before.is_known() || most_after > most_before.saturating_add(allowed) {
        judgement.limit_growth(WHAT, before, after, allowed);
    }
}

fn judge_stack(old: &Kernel, new: &Kernel, allowed: Thresholds, judgement: &mut Judgement) {
    // Spills live in the frame, so what is allowed for them is allowed for it.
    let spills_grew = new.all_spill_bytes().least() > old.all_spill_bytes().least();
    let for_spills =
        if spills_grew { allowed.spill_bytes.checked_next_multiple_of(8).unwrap_or(u32::MAX) } else { 0 };
    let [before, after] = stacks(old, new);
    let is_its_own_frame = *after == new.figures.stack_bytes;
    let what = if is_its_own_frame { "frame" } else { "stack with its callees" };
    judgement.limit_growth(what, before, after, allowed.stack_bytes.saturating_add(for_spills));
}

/// A profiler counts what one launch executed, which bytes cannot be weighed against. Any rise is one.
fn judge_executed(old: Option<&Kernel>, new: &Kernel, judgement: &mut Judgement) {
    if new.spills().is_false() {
        return;
    }
    let old_is_clean = old.is_none_or(|old| old.spills().is_false());
    if let Some((metric, after)) = new.executed_spills() {
        let counted = old.and_then(|old| old.profile.as_ref()?.get(metric)?.value());
        match counted.or(old_is_clean.then_some(0.0)) {
            Some(before) if after > before => {
                judgement.regressions.push(format!("executed spills +{}", after - before))
            }
            Some(_) => {}
            None => judgement.doubt("spills", "only the new side counts those that were executed"),
        }
        return;
    }
    // Without a count of spills, all traffic to local memory stands for them.
    let before = old.map(Kernel::executed_local_traffic).unwrap_or_default();
    let mut compared = false;
    for (metric, after) in new.executed_local_traffic() {
        let Some(&before) = before.get(metric) else { continue };
        compared = true;
        if after > before {
            judgement.regressions.push(format!("{metric} +{}", after - before));
        }
    }
    if !compared {
        judgement.doubt(
            "spills",
            "the export does not count them; collect the sections that docs/method.md names",
        );
    }
}
