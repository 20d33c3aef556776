//! One run of a function's machine code, on what is known of its inputs.

use super::{Inputs, indirect_branches, runs::Tally};
use crate::flow::Flow;
use crate::sass::{Clobbered, Constants, INSTRUCTION_BYTES, Instruction, Transfer};
use crate::{Body, Callee};
use std::collections::BTreeMap;

/// Past so many instructions the walk gives up, and knows no count.
const MAX_STEPS: u32 = 4_000_000;
/// In place of a block, for a thread that leaves the function.
const OUTSIDE: usize = usize::MAX;
/// The passes through a loop of unknown length in which a word may still lose single bits.
const PASSES_BY_BITS: u32 = 2;

/// A function whose control flow can be followed.
pub(super) struct Walker<'a> {
    body: &'a Body<'a>,
    flow: &'a Flow,
    /// A loop with more trips counts as one of unknown length.
    most_trips: u32,
    /// What a call may write. `None` if that is anything.
    clobbered: Option<Clobbered>,
}

/// What one walk has found.
pub(super) struct Walked {
    /// For each loop that was reached, the count that it has on every entry.
    pub trips: BTreeMap<usize, Option<u32>>,
    pub tally: Tally,
    pub steps: u32,
}

impl<'a> Walker<'a> {
    /// `callees` are all that it can reach, where those are known. `None` if `flow` leaves out an indirect branch.
    pub fn new(
        body: &'a Body<'a>,
        flow: &'a Flow,
        callees: Option<&[Callee<'_>]>,
        most_trips: u32,
    ) -> Option<Self> {
        let is_in_the_flow = |offset| {
            let block = &flow.blocks[flow.block_at(offset)];
            let starts_a_successor =
                |target: &u32| block.successors.iter().any(|&to| flow.blocks[to].range.start == *target);
            let mut tables = body.jump_tables.iter().filter(|(branch, _)| *branch == offset);
            block.range.end == offset + INSTRUCTION_BYTES
                && tables.next().is_some_and(|(_, targets)| targets.iter().all(starts_a_successor))
        };
        if flow.blocks.is_empty() || !indirect_branches(body).all(is_in_the_flow) {
            return None;
        }
        let clobbered = callees.filter(|callees| !callees.is_empty()).and_then(|callees| {
            Clobbered::by(callees.iter().flat_map(|callee| callee.body.instructions()).map(|(_, it)| it))
        });
        Some(Self { body, flow, most_trips, clobbered })
    }

    /// `None` if it takes too many steps.
    pub fn walk(&self, inputs: &Inputs<'_>) -> Option<Walked> {
        let mut walk = Walk { of: self, inputs, trips: BTreeMap::new(), steps_left: MAX_STEPS };
        let (_, tally) = walk.pass(None, 0, Constants::default())?;
        Some(Walked { trips: walk.trips, tally, steps: MAX_STEPS - walk.steps_left })
    }
}

/// The blocks at which a thread may go on, with what is known at each.
#[derive(Default)]
struct Arrivals(BTreeMap<usize, Constants>);

impl Arrivals {
    fn add(&mut self, block: usize, known: Constants) {
        self.0.entry(block).and_modify(|before| before.meet(&known)).or_insert(known);
    }
}

/// Its methods give `None` once the steps have run out.
struct Walk<'a> {
    of: &'a Walker<'a>,
    inputs: &'a Inputs<'a>,
    /// For each loop that was reached.
    trips: BTreeMap<usize, Option<u32>>,
    steps_left: u32,
}

impl Walk<'_> {
    /// Goes once through a loop, or through the function, and gives the ways out and back to its head, and what ran on the way.
    fn pass(&mut self, region: Option<usize>, entry: usize, known: Constants) -> Option<(Arrivals, Tally)> {
        let head = region.map(|region| self.of.flow.loops[region].head);
        let (mut waiting, mut leaving) = (Arrivals::default(), Arrivals::default());
        let mut tally = Tally::default();
        waiting.add(entry, known);
        while let Some((block, known)) = waiting.0.pop_first() {
            let inner = self.of.flow.loops_round(block).take_while(|&it| Some(it) != region).last();
            let (next, ran) = match inner {
                Some(inner) => self.run_loop(inner, block, known)?,
                None => (self.run_block(block, known)?, Tally::once(block)),
            };
            tally.add_alternative(ran);
            for (to, known) in next.0 {
                let stays = to != OUTSIDE
                    && Some(to) != head
                    && region.is_none_or(|region| self.of.flow.loops_round(to).any(|it| it == region));
                if stays { &mut waiting } else { &mut leaving }.add(to, known);
            }
        }
        Some((leaving, tally))
    }

    fn run_loop(
        &mut self,
        index: usize,
        mut entry: usize,
        mut known: Constants,
    ) -> Option<(Arrivals, Tally)> {
        let head = self.of.flow.loops[index].head;
        let mut exits = Arrivals::default();
        let mut trips = Some(0);
        let (mut tally, mut of_the_rest, mut uncounted_passes) = (Tally::default(), Tally::default(), 0);
        loop {
            let (mut leaving, ran) = self.pass(Some(index), entry, known.clone())?;
            let again = leaving.0.remove(&head);
            let is_decided = again.is_none() || leaving.0.is_empty();
            trips = trips.filter(|&trips| is_decided && trips < self.of.most_trips).map(|trips| trips + 1);
            for (to, known) in leaving.0 {
                exits.add(to, known);
            }
            let never_ends = entry == head && again.as_ref() == Some(&known);
            trips = trips.filter(|_| !never_ends);
            if trips.is_some() {
                tally.add(ran);
            } else {
                // Each such pass knows no more than the one before, and so stands for all.
                of_the_rest = ran.in_each_trip_of(index);
                uncounted_passes += 1;
            }
            let Some(mut next) = again else { break };
            // With no count to find, it is enough to learn what no trip changes.
            match uncounted_passes {
                0 => {}
                1..=PASSES_BY_BITS => next.meet(&known),
                _ => next.widen(&known),
            }
            if entry == head && next == known {
                break;
            }
            (entry, known) = (head, next);
        }
        self.trips
            .entry(index)
            .and_modify(|before| *before = before.filter(|_| *before == trips))
            .or_insert(trips);
        tally.add(of_the_rest);
        Some((exits, tally))
    }

    fn run_block(&mut self, index: usize, mut known: Constants) -> Option<Arrivals> {
        let block = &self.of.flow.blocks[index];
        self.steps_left = self.steps_left.checked_sub(block.range.len() as u32 / INSTRUCTION_BYTES + 1)?;
        let mut ending = None;
        for (offset, instruction) in self.of.body.code.instructions(block.range.clone()) {
            ending = instruction
                .transfer(offset)
                .map(|(transfer, _)| (transfer, known.takes(instruction, offset)));
            known.execute(instruction, self.inputs);
        }
        let last = self.of.body.code.at(block.range.end.saturating_sub(INSTRUCTION_BYTES));
        if last.is_some_and(Instruction::branches_indirectly) {
            return Some(Arrivals(block.successors.iter().map(|&to| (to, known.clone())).collect()));
        }
        let (target, is_taken) = match ending {
            Some((Transfer::Leave, is_taken)) => (Some(OUTSIDE), is_taken),
            Some((_, is_taken)) if !block.calls => (block.successors.last().copied(), is_taken),
            _ => (None, Some(false)),
        };
        match &self.of.clobbered {
            _ if !block.calls => {}
            Some(clobbered) => known.forget(clobbered),
            None => known = Constants::default(),
        }
        let mut next = Arrivals::default();
        let falls_through = is_taken != Some(true) && block.successors.first() == Some(&(index + 1));
        match (falls_through, target.filter(|_| is_taken != Some(false))) {
            (true, Some(target)) => {
                next.add(index + 1, known.clone());
                next.add(target, known);
            }
            (true, None) => next.add(index + 1, known),
            (false, Some(target)) => next.add(target, known),
            (false, None) => {}
        }
        Some(next)
    }
}
