//! The copies of each block that unrolling some loops makes, with what is known where each starts.
//!
//! A copy has the instructions of its block, and a branch is left out only where no thread can take it.
//! So the result is right whichever loops are chosen; the choice decides only how much becomes constant.

use super::body::{Body, Loop};
use super::state::State;
use std::collections::{BTreeMap, BTreeSet};

/// More would take ptxas minutes.
const MOST_LINES: usize = 50_000;

/// One copy of a block.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: usize,
    /// For each unrolled loop, the trips made so far; 0 outside it.
    trips: Vec<u32>,
}

/// Where a thread may go from a copy. With neither, it has ended.
pub struct Exits {
    /// By the block's own branch.
    pub taken: Option<Place>,
    /// By running past its end.
    pub onward: Option<Place>,
}

pub struct Copies<'b, 'a> {
    pub body: &'b Body<'a>,
    unrolled: Vec<Loop>,
    pub states: BTreeMap<Place, State<'a>>,
}

impl<'b, 'a> Copies<'b, 'a> {
    /// `None` if the trips of one of the loops are not constant, or are too many.
    pub fn of(body: &'b Body<'a>, unrolled: Vec<Loop>) -> Option<Self> {
        let start = Place { block: 0, trips: vec![0; unrolled.len()] };
        let states = [(start.clone(), State::at_entry(&body.local_arrays()))].into();
        let mut copies = Self { body, unrolled, states };
        let mut waiting = BTreeSet::from([start]);
        let mut lines = 0;
        while let Some(place) = waiting.pop_first() {
            let mut state = copies.states[&place].clone();
            for line in &body.blocks[place.block].lines {
                state.execute(line);
            }
            let exits = copies.exits(&place, &state);
            if copies.may_or_may_not_leave(&exits) || lines > MOST_LINES {
                return None;
            }
            for next in [exits.taken, exits.onward].into_iter().flatten() {
                if !copies.states.contains_key(&next) {
                    lines += 1 + body.blocks[next.block].lines.len();
                }
                if copies.arrive(&next, &state) {
                    waiting.insert(next);
                }
            }
        }
        Some(copies)
    }

    pub fn unrolled(&self) -> &[Loop] {
        &self.unrolled
    }

    /// Where paths meet, only what they agree on stays known. Says whether that is news.
    fn arrive(&mut self, place: &Place, state: &State<'a>) -> bool {
        let mut common = state.clone();
        if let Some(earlier) = self.states.get(place) {
            common.keep_common(earlier);
            if common == *earlier {
                return false;
            }
        }
        self.states.insert(place.clone(), common);
        true
    }

    /// `state` is that at the end of the copy.
    pub fn exits(&self, from: &Place, state: &State<'a>) -> Exits {
        let block = &self.body.blocks[from.block];
        let ends_here = block.last.as_ref().map_or(Some(false), |last| state.numbers.runs(&last.statement));
        let taken = self.body.target_of(block).filter(|_| ends_here != Some(false));
        let onward =
            Some(from.block + 1).filter(|&next| next < self.body.blocks.len() && ends_here != Some(true));
        Exits { taken: taken.map(|to| self.step(from, to)), onward: onward.map(|to| self.step(from, to)) }
    }

    fn step(&self, from: &Place, to: usize) -> Place {
        let mut trips = from.trips.clone();
        for (made, blocks) in trips.iter_mut().zip(&self.unrolled) {
            if !blocks.contains(&to) {
                *made = 0;
            } else if to == *blocks.start() && blocks.contains(&from.block) {
                *made += 1;
            }
        }
        Place { block: to, trips }
    }

    /// Whether something that is not constant decides between staying in an unrolled loop and leaving it.
    fn may_or_may_not_leave(&self, exits: &Exits) -> bool {
        let (Some(one), Some(other)) = (&exits.taken, &exits.onward) else { return false };
        let is_inside = |blocks: &Loop, place: &Place| blocks.contains(&place.block);
        let from = other.block - 1;
        let mut round_it = self.unrolled.iter().filter(|blocks| blocks.contains(&from));
        round_it.any(|blocks| is_inside(blocks, one) != is_inside(blocks, other))
    }
}
