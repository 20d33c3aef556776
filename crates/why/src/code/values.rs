//! The words that a function computes, in static single assignment. A value stays itself through moves and spills.

use super::Function;
use super::liveness::Liveness;
use super::step::{self, Place};
use smallvec::SmallVec;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use tilespill_cubin::sass::Work;

/// An index into [`Values::all`].
pub type Id = usize;
/// A place that is read though nothing has written it holds none.
type Held = SmallVec<[Option<Id>; 4]>;

pub enum Origin {
    /// A caller's.
    Argument,
    /// The result of this step.
    Made(usize),
    /// One of these, by the path that was taken or by a guard.
    Merged(Vec<Id>),
}

pub struct Value {
    pub origin: Origin,
    pub block: usize,
    /// It is merged where a loop starts again.
    pub heads_a_loop: bool,
    /// The steps that compute with it, in order. Moves do not.
    pub readers: SmallVec<[usize; 2]>,
    pub merged_into: SmallVec<[Id; 2]>,
}

pub struct Values {
    pub all: Vec<Value>,
    /// For each step, what its reads and then its address hold.
    inputs: Vec<Held>,
    /// For each step, the values that it makes.
    pub results: Vec<Range<Id>>,
    /// For each step, what its writes hold afterwards.
    written: Vec<Held>,
    /// For each block, its live places in order.
    at_start: Vec<Vec<(Place, Id)>>,
    liveness: Liveness,
}

/// One word that a thread holds.
#[derive(Clone, Copy)]
pub struct Word {
    pub value: Id,
    pub is_spilled: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub words: u32,
    /// Of those.
    pub spilled: u32,
}

impl Values {
    pub(super) fn of(function: &Function<'_>, liveness: Liveness) -> Self {
        let (steps, blocks) = (function.steps.len(), function.flow.blocks.len());
        let mut values = Self {
            all: Vec::new(),
            inputs: vec![Held::new(); steps],
            results: vec![0..0; steps],
            written: vec![Held::new(); steps],
            at_start: vec![Vec::new(); blocks],
            liveness,
        };
        let mut at_end: Vec<Option<Vec<Option<Id>>>> = vec![None; blocks];
        let mut loop_heads = Vec::new();
        for &block in &function.order {
            let mut held = values.enter(function, block, &at_end, &mut loop_heads);
            for at in function.steps_of(block) {
                values.execute(function, block, at, &mut held);
            }
            at_end[block] = Some(held);
        }
        for (id, place) in loop_heads {
            let arrivals =
                function.predecessors[values.all[id].block].iter().filter_map(|&it| at_end[it].as_ref());
            if let Origin::Merged(of) = &mut values.all[id].origin {
                of.extend(arrivals.filter_map(|held| held[place]));
            }
        }
        values.drop_needless_merges();
        values.link(function);
        values
    }

    fn add(&mut self, origin: Origin, block: usize) -> Id {
        self.all.push(Value {
            origin,
            block,
            heads_a_loop: false,
            readers: SmallVec::new(),
            merged_into: SmallVec::new(),
        });
        self.all.len() - 1
    }

    /// What each place holds as a block starts. The merges of a loop's head are left for later.
    fn enter(
        &mut self,
        function: &Function<'_>,
        block: usize,
        at_end: &[Option<Vec<Option<Id>>>],
        loop_heads: &mut Vec<(Id, Place)>,
    ) -> Vec<Option<Id>> {
        let arrivals =
            Vec::from_iter(function.predecessors[block].iter().filter_map(|&it| at_end[it].as_ref()));
        let heads_a_loop = arrivals.len() < function.predecessors[block].len();
        let mut held = vec![None; function.places];
        for place in Vec::from_iter(self.liveness.live_in[block].ones()) {
            let arriving = || arrivals.iter().filter_map(|held| held[place]);
            let is_an_argument = block == 0 && function.symbol.is_some() && !step::is_slot(place);
            let mut id = if is_an_argument { Some(self.add(Origin::Argument, 0)) } else { arriving().next() };
            if heads_a_loop {
                let head = self.add(Origin::Merged(Vec::from_iter(id.filter(|_| is_an_argument))), block);
                self.all[head].heads_a_loop = true;
                loop_heads.push((head, place));
                id = Some(head);
            } else if arriving().any(|other| Some(other) != id) {
                id = Some(self.add(Origin::Merged(arriving().collect()), block));
            }
            held[place] = id;
            self.at_start[block].extend(id.map(|id| (place, id)));
        }
        held
    }

    fn execute(&mut self, function: &Function<'_>, block: usize, at: usize, held: &mut [Option<Id>]) {
        let step = &function.steps[at];
        self.inputs[at] = step.inputs().map(|place| held[place]).collect();
        let first = self.all.len();
        let mut written: Held = if step.work == Work::Move {
            self.inputs[at][..step.writes.len()].into()
        } else {
            step.writes.iter().map(|_| Some(self.add(Origin::Made(at), block))).collect()
        };
        self.results[at] = first..self.all.len();
        for (new, &place) in written.iter_mut().zip(&step.writes) {
            if let Some(old) = held[place].filter(|_| self.liveness.effects[at].merged.contains(&place)) {
                *new = Some(self.add(Origin::Merged(new.iter().copied().chain([old]).collect()), block));
            }
            held[place] = *new;
        }
        self.written[at] = written;
    }

    /// A merge of one value is that value. Two of the same values are one, as where a register mirrors its slot.
    fn drop_needless_merges(&mut self) {
        let mut same_as = Vec::from_iter(0..self.all.len());
        let find = |same_as: &[Id], mut id: Id| {
            while same_as[id] != id {
                id = same_as[id];
            }
            id
        };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let mut known = HashMap::new();
            for (id, Value { origin, block, .. }) in self.all.iter_mut().enumerate() {
                let (Origin::Merged(of), true) = (origin, same_as[id] == id) else { continue };
                of.iter_mut().for_each(|it| *it = find(&same_as, *it));
                of.retain(|&it| it != id);
                let same = match of.first() {
                    Some(&only) if of.iter().all(|&it| it == only) => only,
                    Some(_) => *known.entry((*block, of.clone())).or_insert(id),
                    None => id,
                };
                has_changed |= same != id;
                same_as[id] = same;
            }
        }
        let held = self.inputs.iter_mut().chain(&mut self.written).flatten().flatten();
        for id in held.chain(self.at_start.iter_mut().flatten().map(|(_, id)| id)) {
            *id = find(&same_as, *id);
        }
        for (_, value) in self.all.iter_mut().enumerate().filter(|&(id, _)| same_as[id] != id) {
            (value.origin, value.heads_a_loop) = (Origin::Merged(Vec::new()), false);
        }
    }

    fn link(&mut self, function: &Function<'_>) {
        for (at, step) in function.steps.iter().enumerate().filter(|(_, step)| step.work != Work::Move) {
            for &id in self.inputs[at].iter().flatten().filter(|_| !step.is_spill) {
                if self.all[id].readers.last() != Some(&at) {
                    self.all[id].readers.push(at);
                }
            }
        }
        for id in 0..self.all.len() {
            for part in BTreeSet::from_iter(self.parts(id).iter().copied()) {
                self.all[part].merged_into.push(id);
            }
        }
    }

    /// What is merged into it.
    pub fn parts(&self, id: Id) -> &[Id] {
        match &self.all[id].origin {
            Origin::Merged(of) => of,
            _ => &[],
        }
    }

    pub fn maker(&self, id: Id) -> Option<usize> {
        match self.all[id].origin {
            Origin::Made(step) => Some(step),
            _ => None,
        }
    }

    /// All that a step reads.
    pub fn inputs(&self, step: usize) -> impl Iterator<Item = Id> {
        self.inputs[step].iter().flatten().copied()
    }

    /// What a step reads as data, and what as an address.
    pub fn data_and_address(&self, function: &Function<'_>, step: usize) -> (&[Option<Id>], &[Option<Id>]) {
        let inputs = &self.inputs[step];
        inputs.split_at(function.steps[step].reads.len().min(inputs.len()))
    }

    /// It, and all that it may be through merges.
    pub fn sources(&self, id: Id) -> Vec<Id> {
        reach([id], |id| self.parts(id).to_vec())
    }

    /// The steps that read any of these, under any merge.
    pub fn all_readers(&self, ids: impl IntoIterator<Item = Id>) -> BTreeSet<usize> {
        let merges = reach(ids, |id| self.all[id].merged_into.to_vec());
        merges.into_iter().flat_map(|id| self.all[id].readers.iter().copied()).collect()
    }

    /// Goes through a block as far as `end`, and shows the census after each step.
    fn replay(
        &self,
        function: &Function<'_>,
        block: usize,
        end: usize,
        census: &mut Census,
        mut after: impl FnMut(usize, &Census),
    ) {
        census.clear();
        for &(place, id) in &self.at_start[block] {
            census.set(place, Some(id));
        }
        for at in function.steps_of(block).start..end {
            for (&place, &id) in function.steps[at].writes.iter().zip(&self.written[at]) {
                census.set(place, id);
            }
            for &place in &self.liveness.effects[at].dead {
                census.set(place, None);
            }
            after(at, census);
        }
    }

    /// What a thread holds after each step. That is nothing for one that is never reached.
    pub fn pressure(&self, function: &Function<'_>) -> Vec<Count> {
        let mut pressure = vec![Count::default(); function.steps.len()];
        let mut census = Census::new(function.places, self.all.len());
        for &block in &function.order {
            self.replay(function, block, function.steps_of(block).end, &mut census, |at, it| {
                pressure[at] = it.count
            });
        }
        pressure
    }

    /// Those that it holds after one step.
    pub fn words_after(&self, function: &Function<'_>, step: usize) -> Vec<Word> {
        let mut census = Census::new(function.places, self.all.len());
        self.replay(function, function.block_of(step), step + 1, &mut census, |_, _| {});
        let mut words = Vec::new();
        for value in BTreeSet::from_iter(census.held.iter().flatten().copied()) {
            let Copies { registers, slots } = census.copies[value];
            words.extend((0..registers.max(slots)).map(|copy| Word { value, is_spilled: copy < slots }));
        }
        words
    }

    /// The registers that a call writes, and that are read afterwards.
    pub fn results_of_call(&self, function: &Function<'_>, step: usize) -> Vec<Place> {
        let dead = &self.liveness.effects[step].dead;
        function.steps[step].writes.iter().copied().filter(|place| !dead.contains(place)).collect()
    }
}

/// These, and all that `next` leads to from them, the nearest first.
pub fn reach(start: impl IntoIterator<Item = Id>, mut next: impl FnMut(Id) -> Vec<Id>) -> Vec<Id> {
    let mut seen = BTreeSet::new();
    let mut reached = Vec::from_iter(start.into_iter().filter(|&id| seen.insert(id)));
    let mut done = 0;
    while let Some(&id) = reached.get(done) {
        reached.extend(next(id).into_iter().filter(|&id| seen.insert(id)));
        done += 1;
    }
    reached
}

#[derive(Clone, Copy, Default)]
struct Copies {
    registers: u32,
    slots: u32,
}

/// What the live places hold. A register that only mirrors a spill slot adds no word, and nor does a uniform one.
struct Census {
    held: Vec<Option<Id>>,
    /// Of each value.
    copies: Vec<Copies>,
    count: Count,
}

impl Census {
    fn new(places: usize, values: usize) -> Self {
        Self { held: vec![None; places], copies: vec![Copies::default(); values], count: Count::default() }
    }

    fn clear(&mut self) {
        for id in self.held.iter_mut().filter_map(Option::take) {
            self.copies[id] = Copies::default();
        }
        self.count = Count::default();
    }

    fn set(&mut self, place: Place, id: Option<Id>) {
        if !step::is_general(place) && !step::is_slot(place) {
            return;
        }
        for (id, change) in [(std::mem::replace(&mut self.held[place], id), -1), (id, 1)] {
            let Some(copies) = id.map(|id| &mut self.copies[id]) else { continue };
            self.count.words -= copies.registers.max(copies.slots);
            self.count.spilled -= copies.slots;
            let count = if step::is_slot(place) { &mut copies.slots } else { &mut copies.registers };
            *count = count.saturating_add_signed(change);
            self.count.words += copies.registers.max(copies.slots);
            self.count.spilled += copies.slots;
        }
    }
}
