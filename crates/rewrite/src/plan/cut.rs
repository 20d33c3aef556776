//! Chooses which values to hold across one point, and which to compute after it. That is a minimum cut.

use super::network::{Network, SINK, SOURCE};
use super::values::{Source, Value, Values};
use crate::function::liveness::WORD;
use crate::terms::{Gap, Spread, Term};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// What an issue slot costs. It leaves room to break ties towards the original's order.
const SLOT: u64 = 1 << 12;
const NEVER: u64 = 1 << 48;

pub type TermSet = IndexSet<Term, FxBuildHasher>;

pub struct Cut<'a> {
    pub values: &'a Values,
    pub at: Gap,
    pub kind: CutKind,
    /// The issue slots that it is worth to hold one word less. At 0, all stays on the side where the original has it.
    pub price: u32,
    /// What a warp shares has a price too.
    pub counts_uniform: bool,
    /// These are held in any case.
    pub free: &'a [Term],
}

#[derive(Clone, Copy, PartialEq)]
pub enum CutKind {
    Plain,
    /// What it holds is held all round a loop, and the rest is computed in each trip.
    BeforeALoop,
}

impl Cut<'_> {
    /// The values to hold, such that all `demands` can be met after it. They start with the free ones.
    pub fn held(&self, demands: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut reached = TermSet::from_iter(self.free.iter().copied());
        let free = reached.len();
        reached.extend(demands);
        let demanded = reached.len();
        let mut next = free;
        while let Some(&term) = reached.get_index(next) {
            if self.may_compute(&self.values[term]) {
                reached.extend(self.values[term].operands.iter().copied());
            }
            next += 1;
        }
        let is_held = if self.price == 0 {
            Vec::from_iter(
                reached
                    .iter()
                    .map(|&term| self.may_hold(&self.values[term]) && !self.may_compute(&self.values[term])),
            )
        } else {
            self.minimum_cut(&reached, free, demanded)
        };
        reached
            .iter()
            .enumerate()
            .filter(|&(index, _)| index < free || is_held[index])
            .map(|(_, &term)| term)
            .collect()
    }

    fn may_hold(&self, value: &Value) -> bool {
        // Work moves up only within its block, or out of a loop.
        let may_move_up =
            self.kind == CutKind::BeforeALoop || (value.home.rank == self.at.rank && self.at.effect > 0);
        value.ready < self.at
            && value.bits > 0
            && !value.is_at_hand()
            && (value.home < self.at || may_move_up)
    }

    fn may_compute(&self, value: &Value) -> bool {
        let is_possible = match value.source {
            Source::Part(_) => self.values[value.operands[0]].can_be_computed_from(self.at),
            _ => value.can_be_computed_from(self.at),
        };
        let is_done = self.may_hold(value) && (value.home < self.at || self.kind == CutKind::BeforeALoop);
        is_possible && !(self.price == 0 && is_done)
    }

    fn cost_of_holding(&self, value: &Value) -> u64 {
        let is_counted =
            value.spread > Spread::Uniform || (self.counts_uniform && value.spread == Spread::Uniform);
        let words =
            if is_counted { u64::from(self.price * value.weight()) * SLOT / u64::from(WORD) } else { 0 };
        if self.may_hold(value) { words + u64::from(value.home >= self.at) } else { NEVER }
    }

    fn cost_of_computing(&self, value: &Value) -> u64 {
        if value.ready >= self.at {
            return 0;
        }
        let is_done_twice = value.first_need < self.at || self.kind == CutKind::BeforeALoop;
        let slots = if is_done_twice { u64::from(value.cost()) * SLOT } else { 0 };
        if self.may_compute(value) { slots + u64::from(value.home < self.at) } else { NEVER }
    }

    /// Each value has two nodes, which lie on the source's side if it is needed, and if it is computed.
    fn minimum_cut(&self, reached: &TermSet, free: usize, demanded: usize) -> Vec<bool> {
        let [needed, computed] = [2, 3].map(|first| move |index: usize| first + 2 * index);
        let mut network = Network::new(needed(reached.len()));
        (free..demanded).for_each(|index| network.add(SOURCE, needed(index), NEVER));
        for (index, &term) in reached.iter().enumerate().skip(free) {
            let value = &self.values[term];
            network.add(needed(index), computed(index), self.cost_of_holding(value));
            network.add(computed(index), SINK, self.cost_of_computing(value));
            let operands = value.operands.iter().filter_map(|operand| reached.get_index_of(operand));
            operands
                .filter(|&it| it >= free)
                .for_each(|operand| network.add(computed(index), needed(operand), NEVER));
        }
        let sides = network.cut();
        (0..reached.len()).map(|index| sides[needed(index)] && !sides[computed(index)]).collect()
    }
}
