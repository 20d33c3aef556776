//! The trip counts that are constants of the machine code, found by running it with all its inputs unknown.

use crate::Body;
use crate::flow::Flow;
use crate::sass::{Constants, INSTRUCTION_BYTES, Transfer};
use std::collections::BTreeMap;

/// Past so many instructions the search gives up, and knows no count.
const MAX_STEPS: u32 = 4_000_000;
/// In place of a block, for a thread that leaves the function.
const OUTSIDE: usize = usize::MAX;

/// For each of [`Flow::loops`], how often its body runs each time that it is entered, and 0 if it never is. `None` if that may vary.
pub fn constant_trips(body: &Body<'_>, flow: &Flow) -> Vec<Option<u32>> {
    constant_trips_up_to(u32::MAX, body, flow)
}

/// The same, where a loop with more trips than `most_trips` has `None` too. That is much quicker to find.
pub fn constant_trips_up_to(most_trips: u32, body: &Body<'_>, flow: &Flow) -> Vec<Option<u32>> {
    let mut walk = Walk { body, flow, most_trips, trips: BTreeMap::new(), steps_left: MAX_STEPS };
    let is_followed = !body.instructions().any(|(_, instruction)| instruction.branches_indirectly());
    if flow.loops.is_empty() || !is_followed || walk.pass(None, 0, Constants::default()).is_none() {
        return vec![None; flow.loops.len()];
    }
    (0..flow.loops.len()).map(|index| walk.trips.get(&index).copied().unwrap_or(Some(0))).collect()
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
    body: &'a Body<'a>,
    flow: &'a Flow,
    most_trips: u32,
    /// For each loop that was reached.
    trips: BTreeMap<usize, Option<u32>>,
    steps_left: u32,
}

impl Walk<'_> {
    /// Goes once through a loop, or through the function, and gives the ways out and back to its head.
    fn pass(&mut self, region: Option<usize>, entry: usize, known: Constants) -> Option<Arrivals> {
        let head = region.map(|region| self.flow.loops[region].head);
        let (mut waiting, mut leaving) = (Arrivals::default(), Arrivals::default());
        waiting.add(entry, known);
        while let Some((block, known)) = waiting.0.pop_first() {
            let inner = self.flow.loops_round(block).take_while(|&it| Some(it) != region).last();
            let next = match inner {
                Some(inner) => self.run_loop(inner, block, known)?,
                None => self.run_block(block, known)?,
            };
            for (to, known) in next.0 {
                let stays = to != OUTSIDE
                    && Some(to) != head
                    && region.is_none_or(|region| self.flow.loops_round(to).any(|it| it == region));
                if stays { &mut waiting } else { &mut leaving }.add(to, known);
            }
        }
        Some(leaving)
    }

    fn run_loop(&mut self, index: usize, mut entry: usize, mut known: Constants) -> Option<Arrivals> {
        let head = self.flow.loops[index].head;
        let mut exits = Arrivals::default();
        let mut trips = Some(0);
        loop {
            let mut leaving = self.pass(Some(index), entry, known.clone())?;
            let again = leaving.0.remove(&head);
            let is_decided = again.is_none() || leaving.0.is_empty();
            trips = trips.filter(|&trips| is_decided && trips < self.most_trips).map(|trips| trips + 1);
            for (to, known) in leaving.0 {
                exits.add(to, known);
            }
            let Some(mut next) = again else { break };
            // With no count to find, it is enough to learn what no trip changes.
            if trips.is_none() {
                next.meet(&known);
            }
            if entry == head && next == known {
                trips = None;
                break;
            }
            (entry, known) = (head, next);
        }
        self.trips
            .entry(index)
            .and_modify(|before| *before = before.filter(|_| *before == trips))
            .or_insert(trips);
        Some(exits)
    }

    fn run_block(&mut self, index: usize, mut known: Constants) -> Option<Arrivals> {
        let block = &self.flow.blocks[index];
        self.steps_left = self.steps_left.checked_sub(block.range.len() as u32 / INSTRUCTION_BYTES + 1)?;
        let mut ending = None;
        for (offset, instruction) in self.body.code.instructions(block.range.clone()) {
            ending = instruction
                .transfer(offset)
                .map(|(transfer, _)| (transfer, known.takes(instruction, offset)));
            known.execute(instruction);
        }
        let (target, is_taken) = match ending {
            Some((Transfer::Leave, is_taken)) => (Some(OUTSIDE), is_taken),
            Some((_, is_taken)) if !block.calls => (block.successors.last().copied(), is_taken),
            _ => (None, Some(false)),
        };
        if block.calls {
            known = Constants::default();
        }
        let mut next = Arrivals::default();
        if is_taken != Some(true) && block.successors.first() == Some(&(index + 1)) {
            next.add(index + 1, known.clone());
        }
        if let Some(target) = target.filter(|_| is_taken != Some(false)) {
            next.add(target, known);
        }
        Some(next)
    }
}
