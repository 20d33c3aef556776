//! Orders the work of one region so that few values are alive at once.
//!
//! Effects keep their order, and each value is computed when one first needs it. Whenever a value has been made or used, its
//! other users are tried too, and they stay if that leaves no more alive than before.
//!
//! That finishes one sum after the other, which is the worst order for a tile of sums that share their operands. So the original's
//! order is kept where it holds clearly less.

use super::regions::Region;
use super::values::{Source, Value, Values};
use crate::function::liveness::WORD;

use crate::terms::{Gap, Spread, Term};
use crate::{Job, Strategy};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::VecDeque;

/// A value with more users serves a whole tile, and finishing it would start all of that.
const MOST_USERS: usize = 6;
/// The instructions that may be brought forward to finish one value.
const MOST_BROUGHT_FORWARD: usize = 48;
/// How many of the latest values are tried after each instruction.
const MOST_OPEN: usize = 6;
/// The original's order must save one in so many of the registers.
const LEAST_SAVING_ONE_IN: u32 = 8;

#[derive(Clone, Copy)]
pub enum Step {
    Compute(Term),
    /// An index among the block's effects.
    Effect(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    OnDemand,
    /// Addresses are still computed on demand.
    AsWritten,
}

pub fn of(region: &Region, job: &Job<'_>) -> Vec<Step> {
    let on_demand = in_order(Order::OnDemand, region, job);
    if job.strategy.always_reorders {
        return on_demand;
    }
    let as_written = in_order(Order::AsWritten, region, job);

    let margin = job.room.registers / LEAST_SAVING_ONE_IN * WORD;
    if peak(&as_written, region, job) + margin < peak(&on_demand, region, job) {
        as_written
    } else {
        on_demand
    }
}

/// The greatest weight that is alive at once, of the values that the region makes or uses.
fn peak(steps: &[Step], region: &Region, job: &Job<'_>) -> u32 {
    let values = &job.original.values;
    let mut alive = FxHashSet::from_iter(region.held_after.iter().copied());
    let mut weight: u32 = alive.iter().map(|&term| values[term].weight()).sum();
    let mut peak = weight;
    for &step in steps.iter().rev() {
        let (made, used) = match step {
            Step::Compute(term) => (
                Vec::from_iter(values[term].parts.iter().copied().chain([term])),
                values[term].operands.to_vec(),
            ),
            Step::Effect(index) => {
                let (effect, _) = &values.effects[region.block][index];
                (effect.results.to_vec(), values.among(effect.operation.operands()).collect())
            }
        };
        weight -= made.into_iter().filter(|it| alive.remove(it)).map(|it| values[it].weight()).sum::<u32>();
        weight += used.into_iter().filter(|&it| alive.insert(it)).map(|it| values[it].weight()).sum::<u32>();
        peak = peak.max(weight);
    }
    peak
}

fn in_order(order: Order, region: &Region, job: &Job<'_>) -> Vec<Step> {
    let values = &job.original.values;
    let mut scheduler = Scheduler::new(region, job, order);
    let mut written = scheduler.as_written().into_iter().peekable();
    let mut loads = scheduler.loads(job.strategy).into_iter().peekable();
    for effect in region.effects.clone() {
        scheduler.now.effect = effect;
        let due = Vec::from_iter(std::iter::from_fn(|| loads.next_if(|load| load.deadline.effect <= effect)));
        while let Some(term) = written.next_if(|&term| values[term].home.effect <= effect) {
            scheduler.demand(term);
        }
        due.iter().filter(|load| load.stays).for_each(|load| scheduler.demand(load.term));
        if effect + 1 == region.effects.end {
            let mut held = region.held_after.clone();
            held.sort_by_key(|&term| values[term].step);
            held.into_iter().for_each(|term| scheduler.demand(term));
        }
        let operands =
            Vec::from_iter(values.among(values.effects[region.block][effect].0.operation.operands()));
        operands.iter().chain(due.iter().map(|load| &load.term)).for_each(|&term| scheduler.demand(term));
        operands.iter().for_each(|operand| scheduler.states.get_mut(operand).expect("a demand").waiting -= 1);
        scheduler.steps.push(Step::Effect(effect));
        if effect + 1 < region.effects.end {
            scheduler.now.effect += 1;
            scheduler.finish_open_values(operands);
        }
    }
    scheduler.steps
}

struct Load {
    term: Term,
    /// The last gap at which it may be issued.
    deadline: Gap,
    /// It is slow, and so is issued as early as in the original.
    stays: bool,
}

#[derive(Default)]
struct State {
    is_done: bool,
    /// The values of the region that are computed from it.
    users: SmallVec<[Term; 4]>,
    /// How many users, effects and later regions have yet to take it.
    waiting: usize,
}

struct Scheduler<'a> {
    order: Order,
    values: &'a Values,
    states: FxHashMap<Term, State>,
    steps: Vec<Step>,
    now: Gap,
    /// The weight of what is alive, from an arbitrary zero.
    pressure: i64,
    open: VecDeque<Term>,
}

impl<'a> Scheduler<'a> {
    fn new(region: &Region, job: &'a Job<'_>, order: Order) -> Self {
        let values = &job.original.values;
        let held = region.held_before.iter().map(|&term| (term, State { is_done: true, ..State::default() }));
        let mut states = FxHashMap::from_iter(held);
        let demands = region.demands(job).into_iter().chain(region.held_after.iter().copied());
        let mut uses = Vec::from_iter(demands.map(|term| (term, None)));
        while let Some((term, user)) = uses.pop() {
            let state = states.entry(term).or_insert_with(|| {
                uses.extend(values[term].operands.iter().map(|&operand| (operand, Some(term))));
                State { is_done: matches!(values[term].source, Source::Given), ..State::default() }
            });
            state.waiting += 1;
            state.users.extend(user);
        }
        Self {
            order,
            values,
            states,
            steps: Vec::new(),
            now: region.start(job),
            pressure: 0,
            open: VecDeque::new(),
        }
    }

    /// Under [`Order::AsWritten`], the data that the original computes from here to the end of the block, in its order.
    fn as_written(&self) -> Vec<Term> {
        let is_written_here = |term: &Term| {
            let Value { home, spread, .. } = self.values[*term];
            self.order == Order::AsWritten
                && spread > Spread::Index
                && home >= self.now
                && home.rank == self.now.rank
        };
        let mut written = Vec::from_iter(self.states.keys().copied().filter(is_written_here));
        written.sort_by_key(|&term| (self.values[term].home, self.values[term].step, term));
        written
    }

    /// Those that the region needs, by their deadlines.
    fn loads(&self, strategy: &Strategy) -> Vec<Load> {
        let as_a_load = |&term: &Term| {
            let value = &self.values[term];
            let Source::Loaded(load, until) = &value.source else { return None };
            let stays = load.form.is_a_slow_load() && !strategy.loads_late && value.home >= self.now;
            Some(Load { term, deadline: if stays { value.home } else { *until }, stays })
        };
        let mut loads =
            Vec::from_iter(self.states.keys().filter(|&&term| !self.is_done(term)).filter_map(as_a_load));
        loads.sort_by_key(|load| (load.deadline, self.values[load.term].step, load.term));
        loads
    }

    fn is_done(&self, term: Term) -> bool {
        self.states[&term].is_done
    }

    /// What is not done yet of all that `goals` follow from, operands first and the longest chains before the others.
    /// `None` if that is more than `most`, or cannot be done yet.
    fn missing(&self, goals: &[Term], most: usize) -> Option<Vec<Term>> {
        let mut missing = super::cut::TermSet::default();
        let mut waiting = Vec::from_iter(goals.iter().rev().map(|&goal| (goal, false)));
        let mut entered = 0;
        while let Some((term, has_its_operands)) = waiting.pop() {
            if has_its_operands {
                missing.insert(term);
            } else if !self.is_done(term) && !missing.contains(&term) {
                entered += 1;
                if entered > most || self.values[term].ready > self.now {
                    return None;
                }
                waiting.push((term, true));
                let mut operands = self.values[term].operands.clone();
                operands.sort_by_key(|&operand| self.values[operand].height);
                waiting.extend(operands.into_iter().map(|operand| (operand, false)));
            }
        }
        Some(missing.into_iter().collect())
    }

    fn demand(&mut self, goal: Term) {
        for term in self.missing(&[goal], usize::MAX).expect("what an effect needs is ready by then") {
            if !self.is_done(term) {
                self.compute(term);
                let is_a_load = matches!(self.values[term].source, Source::Loaded(..));
                self.finish_open_values(self.touched_by(term).into_iter().filter(|_| !is_a_load));
            }
        }
    }

    /// Its parts come with it.
    fn compute(&mut self, term: Term) {
        if !self.is_done(term) {
            self.steps.push(Step::Compute(term));
            self.mark(term, true);
        }
    }

    fn mark(&mut self, term: Term, is_done: bool) {
        let values = self.values;
        let sign = if is_done { 1 } else { -1 };
        let parts = self.states[&term].users.clone().into_iter().filter(|_| values[term].bits == 0);
        for made in parts.chain([term]) {
            self.states.get_mut(&made).expect("a value of the region").is_done = is_done;
            self.pressure += sign * i64::from(values[made].weight());
        }
        for operand in &values[term].operands {
            let waiting = &mut self.states.get_mut(operand).expect("a value of the region").waiting;
            let before = std::mem::replace(waiting, waiting.wrapping_add_signed(-sign as isize));
            if before.min(*waiting) == 0 {
                self.pressure -= sign * i64::from(values[*operand].weight());
            }
        }
    }

    /// The users that it waits for, unless it must outlive them anyway.
    fn last_users(&self, term: Term) -> Option<SmallVec<[Term; 4]>> {
        let state = &self.states[&term];
        let users = SmallVec::from_iter(state.users.iter().copied().filter(|&user| !self.is_done(user)));
        (users.len() == state.waiting && (1..=MOST_USERS).contains(&users.len())).then_some(users)
    }

    /// What a step has made, and what it has used.
    fn touched_by(&self, term: Term) -> SmallVec<[Term; 8]> {
        let value = &self.values[term];
        let made = if value.bits == 0 { &self.states[&term].users[..] } else { std::slice::from_ref(&term) };
        value
            .operands
            .iter()
            .chain(made)
            .copied()
            .filter(|&it| self.values[it].spread > Spread::Index)
            .collect()
    }

    fn finish_open_values(&mut self, touched: impl IntoIterator<Item = Term>) {
        if self.order == Order::AsWritten {
            return;
        }
        self.open.extend(touched.into_iter().filter(|&it| self.values[it].spread > Spread::Index));
        self.open.drain(..self.open.len().saturating_sub(MOST_OPEN));
        let mut untried = std::mem::take(&mut self.open);
        while let Some(term) = untried.pop_front() {
            let Some(users) = self.last_users(term).filter(|_| !self.open.contains(&term)) else { continue };
            let first = self.steps.len();
            if !self.try_to_compute(&users) {
                self.open.push_back(term);
            }
            for &step in &self.steps[first..] {
                if let Step::Compute(done) = step {
                    untried.extend(self.touched_by(done));
                }
            }
        }
    }

    /// With all that then ends a value for free. If more is alive after that, it is all undone.
    fn try_to_compute(&mut self, goals: &[Term]) -> bool {
        let Some(missing) = self.missing(goals, MOST_BROUGHT_FORWARD) else { return false };
        let (first, before) = (self.steps.len(), self.pressure);
        missing.into_iter().for_each(|term| self.compute(term));
        let mut next = first;
        while let Some(&Step::Compute(done)) =
            self.steps.get(next).filter(|_| next < first + MOST_BROUGHT_FORWARD)
        {
            next += 1;
            for user in self
                .touched_by(done)
                .into_iter()
                .filter_map(|it| self.last_users(it))
                .flatten()
                .collect::<Vec<_>>()
            {
                if self.missing(&[user], 1).is_some_and(|missing| missing == [user]) {
                    let (steps, pressure) = (self.steps.len(), self.pressure);
                    self.compute(user);
                    if self.pressure > pressure {
                        self.undo_from(steps);
                    }
                }
            }
        }
        let stays = self.pressure <= before;
        if !stays {
            self.undo_from(first);
        }
        stays
    }

    fn undo_from(&mut self, first: usize) {
        for step in self.steps.split_off(first).into_iter().rev() {
            if let Step::Compute(term) = step {
                self.mark(term, false);
            }
        }
    }
}
