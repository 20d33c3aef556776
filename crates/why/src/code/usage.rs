//! What each value is for, and how long it lives.

use super::values::{Id, Values, reach};
use super::{Function, step::is_general};
use crate::counting::only;
use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;
use tilespill_cubin::{flow::Loop, sass::Work};

/// An accumulator may be updated this often in one trip of an unrolled loop.
const LONGEST_RECURRENCE: usize = 1024;
/// A loop that polls an mbarrier has at most this many instructions, even with a time limit.
const LONGEST_WAIT: usize = 24;
/// A value that so many steps read is applied to every element of something.
const READERS_OF_A_SCALAR: usize = 8;
/// A value is still the one that was loaded after this many conversions.
const MOST_CONVERSIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Life {
    /// Each trip of a loop hands it to the next.
    Carried,
    /// It lasts through a loop or a barrier that does not change it.
    Held,
    Temporary,
}

impl std::fmt::Display for Life {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub struct Usage<'a> {
    pub function: &'a Function<'a>,
    pub values: Values,
    /// The values that are stored or go into floating-point arithmetic, as themselves or through integer arithmetic.
    data: FixedBitSet,
    /// For each value that a loop carries, its merge at the head of the outermost such loop.
    carriers: Vec<Option<Id>>,
    /// For each loop, whether it repeats work. One that only waits for a barrier or for registers does not.
    does_work: Vec<bool>,
    /// Their steps.
    barriers: BTreeSet<usize>,
}

impl<'a> Usage<'a> {
    pub fn of(function: &'a Function<'a>, values: Values) -> Self {
        let barriers =
            (0..function.steps.len()).filter(|&at| function.steps[at].work == Work::Barrier).collect();
        let (data, carriers) = (data(function, &values), carriers(function, &values));
        Self { function, data, carriers, does_work: loops_that_work(function, &values), values, barriers }
    }

    /// The loops round a step that repeat work, from the innermost outwards.
    pub fn loops_round(&self, step: usize) -> impl Iterator<Item = usize> {
        self.function.flow.loops_round(self.function.block_of(step)).filter(|&it| self.does_work[it])
    }

    pub fn working_loops(&self) -> impl Iterator<Item = (usize, &Loop)> {
        self.function.flow.loops.iter().enumerate().filter(|&(index, _)| self.does_work[index])
    }

    pub fn carrier(&self, id: Id) -> Option<Id> {
        self.carriers[id]
    }

    pub fn is_data(&self, id: Id) -> bool {
        self.data[id]
    }

    /// The steps that may have made it, but for those that only set a constant.
    pub fn makers(&self, id: Id) -> Vec<usize> {
        let makers = self.values.sources(id).into_iter().filter_map(|source| self.values.maker(source));
        makers.filter(|&step| !self.sets_a_constant(step)).collect()
    }

    fn sets_a_constant(&self, step: usize) -> bool {
        matches!(self.function.steps[step].work, Work::Integer | Work::Float | Work::Select)
            && self.values.inputs(step).next().is_none()
    }

    /// Whether it only says where, or whether. An index that was loaded is a variable like any other.
    pub fn is_address_or_mask(&self, id: Id) -> bool {
        !self.data[id] && !self.makers(id).into_iter().any(|step| self.function.steps[step].loads_data())
    }

    /// What a step computes with, but for constants and what the whole warp shares.
    fn own_inputs(&self, step: usize) -> Vec<Id> {
        let (data, _) = self.values.data_and_address(self.function, step);
        let of_the_thread =
            self.function.steps[step].reads.iter().zip(data).filter(|(place, _)| is_general(**place));
        let mut inputs = Vec::from_iter(
            of_the_thread.filter_map(|(_, id)| *id).filter(|&id| self.is_more_than_a_constant(id)),
        );
        inputs.dedup();
        inputs
    }

    /// The one value that a step computes with, if it has no other. An f64 or a pair counts as one.
    pub fn only_input(&self, step: usize) -> Option<Id> {
        let found = &self.function.steps[step];
        match self.own_inputs(step)[..] {
            _ if found.writes.is_empty() || found.work == Work::Call => None,
            [only] => Some(only),
            [low, _] if found.work == Work::Float && found.writes.len() == 2 => Some(low),
            [low, high] => Some(low)
                .filter(|_| self.values.maker(low).is_some_and(|it| Some(it) == self.values.maker(high))),
            _ => None,
        }
    }

    /// The one value that a step uses up, if all that it computes with besides are scalars.
    pub fn main_input(&self, step: usize) -> Option<Id> {
        let is_a_scalar = |id: &Id| self.values.all[*id].readers.len() >= READERS_OF_A_SCALAR;
        self.only_input(step)
            .or_else(|| only(self.own_inputs(step).into_iter().filter(|id| !is_a_scalar(id))))
    }

    fn is_more_than_a_constant(&self, id: Id) -> bool {
        self.values.maker(id).is_none_or(|step| !self.sets_a_constant(step))
    }

    /// The steps by which it comes from memory with no other value's help, if it does. The load is last.
    pub fn way_from_memory(&self, mut id: Id) -> Option<Vec<usize>> {
        let mut way = Vec::new();
        while way.len() <= MOST_CONVERSIONS {
            let step = *self.makers(id).first().filter(|_| self.carriers[id].is_none())?;
            way.push(step);
            if self.function.steps[step].loads_data() {
                return Some(way);
            }
            id = self.only_input(step)?;
        }
        None
    }

    /// The steps from its first maker to its last reader.
    fn span(&self, id: Id) -> Range<usize> {
        let made = self.makers(id).into_iter().min().unwrap_or_default();
        made..self.values.all_readers([id]).last().map_or(made, |&last| last.max(made))
    }

    /// Its step.
    pub fn last_barrier_crossed(&self, id: Id) -> Option<usize> {
        self.barriers.range(self.span(id)).next_back().copied()
    }

    /// As seen from just after a step.
    pub fn life(&self, id: Id, at: usize) -> Life {
        let Self { function, values, .. } = self;
        let block = function.block_of(at);
        let loop_of = |id: Id| function.flow.blocks[values.all[id].block].in_loop;
        if self.carriers[id].and_then(loop_of).is_some_and(|carrying| function.is_in_loop(block, carrying)) {
            return Life::Carried;
        }
        let is_held = match self.loops_round(at).next() {
            Some(innermost) => !function.is_in_loop(values.all[id].block, innermost),
            None => {
                let span = self.span(id);
                let starts_inside =
                    |(_, it): (usize, &Loop)| span.contains(&function.steps_of(it.head).start);
                self.carriers[id].is_some()
                    || self.last_barrier_crossed(id).is_some()
                    || self.working_loops().any(starts_inside)
            }
        };
        if is_held { Life::Held } else { Life::Temporary }
    }
}

fn loops_that_work(function: &Function<'_>, values: &Values) -> Vec<bool> {
    let flow = &function.flow;
    let mut carries = vec![false; flow.loops.len()];
    for head in values.all.iter().filter(|value| value.heads_a_loop) {
        flow.blocks[head.block].in_loop.into_iter().for_each(|it| carries[it] = true);
    }
    let (mut lengths, mut polls) = (vec![0; flow.loops.len()], vec![false; flow.loops.len()]);
    for block in 0..flow.blocks.len() {
        let steps = &function.steps[function.steps_of(block)];
        for it in flow.loops_round(block) {
            lengths[it] += steps.len();
            polls[it] |= steps.iter().any(|step| step.instruction.uses_mbarrier());
        }
    }
    (0..flow.loops.len()).map(|it| carries[it] && (!polls[it] || lengths[it] > LONGEST_WAIT)).collect()
}

fn data(function: &Function<'_>, values: &Values) -> FixedBitSet {
    let passes_on = |step: usize| {
        use Work::{Integer, Move, Other, PackPredicates, Select, WidenBf16};
        matches!(function.steps[step].work, Integer | Move | Other | PackPredicates | Select | WidenBf16)
    };
    let data_of = |step: usize| values.data_and_address(function, step).0.iter().flatten().copied();
    let mut data = FixedBitSet::with_capacity(values.all.len());
    let mut waiting =
        Vec::from_iter((0..function.steps.len()).filter(|&step| !passes_on(step)).flat_map(data_of));
    while let Some(id) = waiting.pop() {
        if !data.put(id) {
            waiting.extend(values.parts(id));
            waiting.extend(values.maker(id).filter(|&step| passes_on(step)).into_iter().flat_map(data_of));
        }
    }
    data
}

fn carriers(function: &Function<'_>, values: &Values) -> Vec<Option<Id>> {
    let mut carriers = vec![None; values.all.len()];
    // Outer loops come first, since values are numbered in the order of the blocks.
    for (head, value) in values.all.iter().enumerate().filter(|(_, value)| value.heads_a_loop) {
        let Some(carrying) = function.flow.blocks[value.block].in_loop else { continue };
        let is_inside = |id: &Id| function.is_in_loop(values.all[*id].block, carrying);
        let handed_on = reach([head], |id| values.parts(id).iter().copied().filter(is_inside).collect());
        let updates =
            updates_in_place(function, values, head, carrying, &BTreeSet::from_iter(handed_on.clone()));
        for id in handed_on.into_iter().chain(updates) {
            carriers[id].get_or_insert(head);
        }
    }
    carriers
}

/// The values that lie between a loop's head and what is `handed_on` to it, if each is used for nothing but the next.
fn updates_in_place(
    function: &Function<'_>,
    values: &Values,
    head: Id,
    carrying: usize,
    handed_on: &BTreeSet<Id>,
) -> Vec<Id> {
    let next = |id: Id| {
        let value = &values.all[id];
        let mut readers =
            value.readers.iter().filter(|&&step| function.is_in_loop(function.block_of(step), carrying));
        match (readers.next(), readers.next()) {
            (Some(&step), None) => {
                // The sums of a wide instruction are its last operand.
                let (data, results) =
                    (values.data_and_address(function, step).0, values.results[step].clone());
                let from_the_end = data.iter().rev().position(|&it| it == Some(id))?;
                results.clone().nth_back(from_the_end % results.len().max(1))
            }
            (None, _) => value.merged_into.first().copied(),
            _ => None,
        }
    };
    let mut updates = Vec::new();
    for id in std::iter::successors(next(head), |&id| next(id)).take(LONGEST_RECURRENCE) {
        if handed_on.contains(&id) {
            return updates;
        }
        updates.push(id);
    }
    Vec::new()
}
