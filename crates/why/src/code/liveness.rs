//! Which places hold a value that will still be read.
//!
//! A write under a guard may leave the old value in its place. Taken at its word, that keeps every such register alive
//! back to the kernel's start. So it ends the old value's life wherever the code shows that nothing relies on that.

use super::Function;
use super::step::{Place, Places, Step};
use fixedbitset::FixedBitSet;
use std::collections::HashMap;
use tilespill_cubin::sass::Guard;

pub struct Liveness {
    /// At the start of each block.
    pub live_in: Vec<FixedBitSet>,
    /// For each step.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Default)]
pub struct Effect {
    /// The places that it reads or writes, and that are dead after it.
    pub dead: Places,
    /// Those that it writes, and whose old value lives on if its guard fails.
    pub merged: Places,
}

impl Liveness {
    /// `results` are live where the function returns.
    pub fn of(function: &Function<'_>, results: &[Place]) -> Self {
        let starts = guarded_starts(function);
        let blocks = &function.flow.blocks;
        let mut live_in = vec![FixedBitSet::with_capacity(function.places); blocks.len()];
        let mut effects = vec![Effect::default(); function.steps.len()];
        let mut is_stale = vec![true; blocks.len()];
        while function.order.iter().any(|&block| is_stale[block]) {
            for &block in function.order.iter().rev() {
                if !std::mem::take(&mut is_stale[block]) {
                    continue;
                }
                let mut live = Backwards {
                    live: FixedBitSet::with_capacity(function.places),
                    only_under: HashMap::new(),
                };
                for &next in &blocks[block].successors {
                    live.live.union_with(&live_in[next]);
                }
                if blocks[block].successors.is_empty() {
                    live.live.extend(results.iter().copied());
                }
                for at in function.steps_of(block).rev() {
                    effects[at] = live.step_over(&function.steps[at], &starts[at]);
                }
                // Sets only grow, so that the search ends.
                if !live.live.is_subset(&live_in[block]) {
                    live_in[block].union_with(&live.live);
                    function.predecessors[block].iter().for_each(|&before| is_stale[before] = true);
                }
            }
        }
        Self { live_in, effects }
    }
}

struct Backwards {
    live: FixedBitSet,
    /// The live places that the rest of the block reads under one guard alone.
    only_under: HashMap<Place, Guard>,
}

impl Backwards {
    /// `starts` are the places in which the step begins a value, whatever its guard.
    fn step_over(&mut self, step: &Step, starts: &[Place]) -> Effect {
        let guard = step.instruction.guard();
        let touched = step.writes.iter().copied().chain(step.inputs());
        let mut effect =
            Effect { dead: touched.filter(|&place| !self.live[place]).collect(), merged: Places::new() };
        for &place in &step.writes {
            if guard.is_none() || starts.contains(&place) || self.only_under.get(&place) == guard.as_ref() {
                self.live.remove(place);
            } else if self.live[place] {
                effect.merged.push(place);
            }
        }
        for place in step.inputs() {
            match (self.live.put(place), guard) {
                (false, Some(guard)) => _ = self.only_under.insert(place, guard),
                _ if self.only_under.is_empty() || self.only_under.get(&place) == guard.as_ref() => {}
                _ => _ = self.only_under.remove(&place),
            }
        }
        effect
    }
}

/// For each step, the places that it writes under a guard and yet begins a value in: those that some path has not
/// written before, and those that the opposite guard writes next.
fn guarded_starts(function: &Function<'_>) -> Vec<Places> {
    let mut starts = vec![Places::new(); function.steps.len()];
    let mut written_after: Vec<Option<FixedBitSet>> = vec![None; function.flow.blocks.len()];
    for &block in &function.order {
        // A way round a loop only adds to what was written, so it need not be waited for.
        let mut arrivals =
            function.predecessors[block].iter().filter_map(|&before| written_after[before].as_ref());
        let mut written = arrivals.next().cloned().unwrap_or(FixedBitSet::with_capacity(function.places));
        arrivals.for_each(|other| written.intersect_with(other));

        let mut unread = HashMap::<Place, (usize, Guard)>::new();
        for at in function.steps_of(block) {
            let step = &function.steps[at];
            if !unread.is_empty() {
                step.inputs().for_each(|place| _ = unread.remove(&place));
            }
            let Some(guard) = step.instruction.guard() else {
                written.extend(step.writes.iter().copied());
                continue;
            };
            for &place in &step.writes {
                if !written.put(place) && function.symbol.is_none() {
                    starts[at].push(place);
                }
                let opposite = Guard { negated: !guard.negated, ..guard };
                if let Some((first, _)) = unread.insert(place, (at, guard)).filter(|&(_, it)| it == opposite)
                {
                    starts[first].push(place);
                }
            }
        }
        written_after[block] = Some(written);
    }
    starts
}
