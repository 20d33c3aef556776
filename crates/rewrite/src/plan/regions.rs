//! Parts a function where its threads wait or branch, and chooses what each part takes over from the one before.

use super::cut::{Cut, CutKind, TermSet};

use crate::function::BlockId;
use crate::strategy::Parting;
use crate::terms::{Gap, Term};
use crate::{Job, Rewriter};
use std::ops::Range;

/// Some effects of one block, and the values that are computed among them.
#[derive(Clone)]
pub struct Region {
    pub block: BlockId,
    pub effects: Range<usize>,
    /// Of holding a word across its start.
    pub price: u32,
    /// The same for all of a loop, if it is the first region of one.
    pub price_in_its_loop: u32,
    pub held_before: Vec<Term>,
    pub held_after: Vec<Term>,
}

impl Region {
    pub fn start(&self, job: &Job<'_>) -> Gap {
        Gap { rank: job.original.flow.rank[self.block], effect: self.effects.start }
    }

    /// It keeps the effects before `effect`, and gives the rest.
    pub fn split_off(&mut self, effect: usize) -> Self {
        let rest = Self { effects: effect..self.effects.end, ..self.clone() };
        self.effects.end = effect;
        rest
    }

    /// The values that its effects take, once for each time.
    pub fn demands(&self, job: &Job<'_>) -> Vec<Term> {
        let values = &job.original.values;
        let effects = &values.effects[self.block][self.effects.clone()];
        values.among(effects.iter().flat_map(|(effect, _)| effect.operation.operands())).collect()
    }
}

/// In the flow's order.
pub fn of(job: &Job<'_>) -> Vec<Region> {
    let mut regions = Vec::new();
    for &block in &job.original.flow.order {
        let effects = &job.original.values.effects[block];
        let mut start = 0;
        for (index, (effect, _)) in effects.iter().enumerate() {
            let waits = job.strategy.parting >= Parting::Waits && effect.operation.form.waits();
            if waits || index + 1 == effects.len() {
                let (held_before, held_after) = Default::default();
                regions.push(Region {
                    block,
                    effects: start..index + 1,
                    price: 0,
                    price_in_its_loop: 0,
                    held_before,
                    held_after,
                });
                start = index + 1;
            }
        }
    }
    regions
}

/// Goes backwards, since each cut must serve all that follows it.
pub fn choose_held(regions: &mut [Region], job: &Job<'_>) {
    let Rewriter { function, flow, values, .. } = job.original;
    // For a loop's header, that is what the loop holds throughout.
    let mut at_entry = vec![Vec::new(); function.blocks.len()];
    let mut is_chosen = vec![false; function.blocks.len()];
    for index in (0..regions.len()).rev() {
        let block = regions[index].block;
        for &header in &flow.loops[block] {
            if !std::mem::replace(&mut is_chosen[header], true) {
                at_entry[header] = held_in_a_loop(header, regions, &at_entry, job);
            }
        }
        let held_after = match regions.get(index + 1).filter(|next| next.block == block) {
            Some(next) => next.held_before.clone(),
            None => values.needed_after(block, function, &at_entry),
        };
        let region = &mut regions[index];
        let free = flow.loops[block].last().map_or(&[][..], |&header| &at_entry[header]);
        let (at, price, counts_uniform) = (region.start(job), region.price, job.counts_uniform);
        region.held_before = if at.effect == 0 && flow.is_a_header(block) {
            free.to_vec()
        } else {
            let cut = Cut { values, at, kind: CutKind::Plain, price, counts_uniform, free };
            cut.held(region.demands(job).into_iter().chain(held_after.iter().copied()))
        };
        region.held_after = held_after;
        if at.effect == 0 {
            at_entry[block].clone_from(&region.held_before);
        }
    }
}

fn held_in_a_loop(header: BlockId, regions: &[Region], at_entry: &[Vec<Term>], job: &Job<'_>) -> Vec<Term> {
    let Rewriter { function, flow, values, .. } = job.original;
    let at = Gap { rank: flow.rank[header], effect: 0 };
    let inside = Vec::from_iter(regions.iter().filter(|region| flow.loops[region.block].contains(&header)));
    let mut demands = Vec::from_iter(inside.iter().flat_map(|region| region.demands(job)));
    let outer = flow.loops[header].iter().rev().nth(1);
    let mut free = TermSet::from_iter(outer.iter().flat_map(|&&outer| &at_entry[outer]).copied());
    for block in flow.blocks_of_loop(header) {
        demands.extend(values.needed_after(block, function, at_entry));
        let after = function.blocks[block].exit.targets().iter().flat_map(|&to| &at_entry[to]);
        free.extend(after.filter(|&&term| values[term].ready < at));
    }
    let (price, counts_uniform) = (inside[0].price_in_its_loop, job.counts_uniform);
    Cut { values, at, kind: CutKind::BeforeALoop, price, counts_uniform, free: &Vec::from_iter(free) }
        .held(demands)
}
