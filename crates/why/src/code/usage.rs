//! What each value is for, and how long it lives.

use super::Function;
use super::values::{Id, Values, reach};
use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;
use tilespill_cubin::{flow::Loop, sass::Work};

/// An accumulator may be updated this often in one trip of an unrolled loop.
const LONGEST_RECURRENCE: usize = 1024;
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
    /// Their steps.
    barriers: BTreeSet<usize>,
}

impl<'a> Usage<'a> {
    pub fn of(function: &'a Function<'a>, values: Values) -> Self {
        let barriers =
            (0..function.steps.len()).filter(|&at| function.steps[at].work == Work::Barrier).collect();
        let (data, carriers) = (data(function, &values), carriers(function, &values));
        Self { function, values, data, carriers, barriers }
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

    /// The one value of a thread that a step computes with, if it has no other.
    pub fn only_input(&self, step: usize) -> Option<Id> {
        let found = &self.function.steps[step];
        let (data, _) = self.values.data_and_address(self.function, step);
        let of_the_thread =
            found.reads.iter().zip(data).filter(|(place, _)| super::step::is_general(**place));
        let mut inputs =
            of_the_thread.filter_map(|(_, id)| *id).filter(|&id| self.is_more_than_a_constant(id));
        let first = inputs.next().filter(|_| !found.writes.is_empty())?;
        // The two words of an f64 come from one step.
        let is_the_same =
            |id| id == first || self.values.maker(id).is_some_and(|it| Some(it) == self.values.maker(first));
        inputs.all(is_the_same).then_some(first)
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

    pub fn crosses_a_barrier(&self, id: Id) -> bool {
        self.barriers.range(self.span(id)).next().is_some()
    }

    /// As seen from just after a step.
    pub fn life(&self, id: Id, at: usize) -> Life {
        let Self { function, values, .. } = self;
        let block = function.block_of(at);
        let loop_of = |id: Id| function.flow.blocks[values.all[id].block].in_loop;
        if self.carriers[id].and_then(loop_of).is_some_and(|carrying| function.is_in_loop(block, carrying)) {
            return Life::Carried;
        }
        let is_held = match function.flow.blocks[block].in_loop {
            Some(innermost) => !function.is_in_loop(values.all[id].block, innermost),
            None => {
                let span = self.span(id);
                let starts_inside = |it: &Loop| span.contains(&function.steps_of(it.head).start);
                self.crosses_a_barrier(id) || function.flow.loops.iter().any(starts_inside)
            }
        };
        if is_held { Life::Held } else { Life::Temporary }
    }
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
