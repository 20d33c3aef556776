//! The values that point into a frame, and what a function does with them.

use super::cause::Index;
use crate::code::values::{Id, Origin, Values, reach};
use crate::code::{Function, step::Step};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use tilespill_cubin::sass::Work;
use tilespill_cubin::{Space, trips::constant_trips_up_to};

/// A longer loop is not worth unrolling.
const MAX_UNROLLED: u32 = 256;

/// One step's use of the frame.
pub struct Use {
    pub step: usize,
    /// The constant part of its address.
    pub offset: i64,
    pub how: How,
    /// It stores something other than what integer arithmetic has made.
    pub stores_other_data: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Access(Index),
    /// It stores what it has read at this offset of constant bank 0.
    Copy(u32),
    Call,
    Escape,
}

pub struct Pointers<'a> {
    function: &'a Function<'a>,
    values: &'a Values,
    /// Where the kernel's parameters start in constant bank 0. The driver's own constants lie before them.
    first_parameter: u32,
    /// The least constant offset of each value that is computed from the stack pointer.
    offsets: HashMap<Id, i64>,
    trips: OnceCell<Vec<Option<u32>>>,
}

impl<'a> Pointers<'a> {
    pub fn of(function: &'a Function<'a>, values: &'a Values, first_parameter: u32) -> Self {
        let computes = |step: &Step| matches!(step.work, Work::Integer | Work::Select) && !step.is_spill;
        let mut offsets = HashMap::new();
        let start = (0..function.steps.len()).filter(|&at| function.steps[at].reads_the_stack_pointer);
        let mut waiting = std::collections::VecDeque::from_iter(start.map(|at| (at, 0)));
        while let Some((at, offset)) = waiting.pop_front() {
            let step = &function.steps[at];
            let offset = offset + step.instruction.added_number().map_or(0, i64::from);
            let results = values.results[at].clone().filter(|id| computes(step) && !offsets.contains_key(id));
            for id in reach(Vec::from_iter(results), |id| values.all[id].merged_into.to_vec()) {
                if *offsets.entry(id).or_insert(offset) == offset {
                    waiting.extend(values.all[id].readers.iter().map(|&reader| (reader, offset)));
                }
            }
        }
        Self { function, values, first_parameter, offsets, trips: OnceCell::new() }
    }

    /// The offsets between which a pointer is chosen, other than round a loop. All that lies between is one object.
    pub fn choices(&self) -> Vec<RangeInclusive<i64>> {
        let choice = |&id: &Id| {
            let value = &self.values.all[id];
            let parts = self.values.parts(id).iter().filter(|_| !value.heads_a_loop);
            let offsets = Vec::from_iter(parts.filter_map(|part| self.offsets.get(part).copied()));
            Some(*offsets.iter().min()?..=*offsets.iter().max()?)
        };
        self.offsets.keys().filter_map(choice).collect()
    }

    /// In the order of the code. Spills and saved registers are none.
    pub fn uses(&self) -> Vec<Use> {
        let steps = self.function.steps.iter().enumerate();
        steps
            .filter(|(_, step)| !step.is_spill && !step.keeps_a_callers)
            .filter_map(|(at, _)| self.use_by(at))
            .collect()
    }

    fn use_by(&self, at: usize) -> Option<Use> {
        let step = &self.function.steps[at];
        let (data, address) = self.values.data_and_address(self.function, at);
        let offset_in =
            |ids: &[Option<Id>]| ids.iter().flatten().find_map(|id| self.offsets.get(id).copied());
        let (offset, how) = match step.work {
            Work::Load(Some(space @ (Space::Local | Space::Generic)))
            | Work::Store(Some(space @ (Space::Local | Space::Generic)))
                if step.reads_the_stack_pointer || offset_in(address).is_some() || space == Space::Local =>
            {
                let displacement = i64::from((step.instruction.displacement() << 8).cast_signed() >> 8);
                let base = offset_in(address).or(step.reads_the_stack_pointer.then_some(0))?;
                let how = match (self.index(address), self.parameter_in(data)) {
                    (Index::Constant, Some(parameter)) => How::Copy(parameter),
                    (index, _) => How::Access(index),
                };
                (base + displacement, how)
            }
            Work::Integer | Work::Select | Work::Move => return None,
            Work::Call => (offset_in(data)?, How::Call),
            _ => (offset_in(data)?, How::Escape),
        };
        let mut sources = data.iter().flatten().flat_map(|&id| self.values.sources(id));
        let is_an_integer =
            |id| self.values.maker(id).is_some_and(|it| self.function.steps[it].work == Work::Integer);
        let stores_other_data =
            matches!(step.work, Work::Store(_)) && (data.is_empty() || !sources.all(is_an_integer));
        Some(Use { step: at, offset, how, stores_other_data })
    }

    fn parameter_in(&self, data: &[Option<Id>]) -> Option<u32> {
        let maker = self.values.maker((*data.first()?)?)?;
        let instruction = self.function.steps[maker].instruction;
        let is_plain = self.values.inputs(maker).next().is_none();
        instruction.parameter_offset().filter(|&offset| is_plain && offset >= self.first_parameter)
    }

    /// The hardest of all that goes into an address.
    fn index(&self, address: &[Option<Id>]) -> Index {
        let mut hardest = Index::Constant;
        reach(address.iter().flatten().copied(), |id| {
            let (index, inputs) = self.contribution(id);
            hardest = hardest.max(index);
            if hardest == Index::Data { Vec::new() } else { inputs }
        });
        hardest
    }

    /// What a value itself brings into an index, and what it is computed from.
    fn contribution(&self, id: Id) -> (Index, Vec<Id>) {
        let value = &self.values.all[id];
        let step = match &value.origin {
            Origin::Argument => return (Index::Parameter, Vec::new()),
            Origin::Merged(of) if value.heads_a_loop => {
                let index = self.counter(value.block);
                // The loop for the last few trips starts at 0, or where the unrolled one has ended.
                let is_such_a_start = |&start: &Id| {
                    let start = &self.values.all[start];
                    let is_a_choice = matches!(start.origin, Origin::Merged(_)) && !start.heads_a_loop;
                    index == Index::OpenCounter && is_a_choice && start.block < value.block
                };
                return (index, of.iter().copied().filter(|it| !is_such_a_start(it)).collect());
            }
            // A loop's counter may reach the code for its last few trips on two paths.
            Origin::Merged(of) if of.iter().any(|&it| self.is_counted(it)) => {
                return (Index::OpenCounter, of.clone());
            }
            Origin::Merged(of) => return (Index::Data, of.clone()),
            Origin::Made(step) => *step,
        };
        let found = &self.function.steps[step];
        let index = match (found.work, found.instruction.parameter_offset()) {
            (_, Some(offset)) if offset >= self.first_parameter => Index::Parameter,
            (Work::Load(_), Some(_)) | (Work::Integer | Work::Float | Work::WidenBf16, _) => Index::Constant,
            (Work::Special, _) => Index::Thread,
            _ => Index::Data,
        };
        (index, self.values.inputs(step).collect())
    }

    fn is_counted(&self, id: Id) -> bool {
        self.values.all[id].merged_into.iter().chain([&id]).any(|&it| self.values.all[it].heads_a_loop)
    }

    fn counter(&self, block: usize) -> Index {
        let Function { body, flow, .. } = self.function;
        let trips = self.trips.get_or_init(|| constant_trips_up_to(MAX_UNROLLED, body, flow));
        if flow.blocks[block].in_loop.is_some_and(|it| trips[it].is_some()) {
            Index::Counter
        } else {
            Index::OpenCounter
        }
    }
}
