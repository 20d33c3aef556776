//! How often warps run each basic block, with the trips of the loops that could not be counted left open.

use super::launch::{AXES, Inputs, KnownLaunch};
use super::walk::{Walked, Walker};
use crate::{Kernel, flow::Flow};
use std::collections::{BTreeMap, BTreeSet};

/// The steps that the walks of all of a launch's warps may take together, which is about a second.
const MAX_STEPS_OF_A_LAUNCH: u64 = 32_000_000;

/// A basic block, and the loops round it that have no count, from the innermost outwards.
type Nested = (usize, Vec<usize>);

/// How often each block runs in one trip of each of those loops.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<Nested, u64>);

impl Tally {
    pub fn once(block: usize) -> Self {
        Self(BTreeMap::from([((block, Vec::new()), 1)]))
    }

    /// For what runs after this.
    pub fn add(&mut self, other: Self) {
        self.join(other, u64::saturating_add);
    }

    /// For another way through the same trip. Code that lies out of line leads back into blocks that were already counted.
    pub fn add_alternative(&mut self, other: Self) {
        self.join(other, u64::max);
    }

    fn join(&mut self, other: Self, join: fn(u64, u64) -> u64) {
        for (nested, times) in other.0 {
            let total = self.0.entry(nested).or_default();
            *total = join(*total, times);
        }
    }

    pub fn in_each_trip_of(self, uncounted: usize) -> Self {
        let nest =
            |((block, loops), times): (Nested, u64)| ((block, [loops, vec![uncounted]].concat()), times);
        Self(self.0.into_iter().map(nest).collect())
    }

    fn of_blocks<'a>(&'a self, blocks: &'a BTreeSet<usize>) -> impl Iterator<Item = (&'a Nested, &'a u64)> {
        self.0.iter().filter(|((block, _), _)| blocks.contains(block))
    }
}

/// How often some warps together run each basic block of a kernel. Both sides of a branch on data count as run.
pub struct Runs {
    tally: Tally,
    blocks: usize,
    /// How many warps that is. Their mean is that of the whole launch.
    pub warps: u64,
}

impl Runs {
    /// With no loop counted, which takes no walk.
    pub fn uncounted(flow: &Flow) -> Self {
        let once_a_trip = |block| ((block, flow.loops_round(block).collect()), 1);
        Self::of_a_warp(Tally((0..flow.blocks.len()).map(once_a_trip).collect()), flow)
    }

    /// With the counts that are constants of the code.
    pub fn of(kernel: &Kernel<'_>, flow: &Flow) -> Self {
        let walked = walker(kernel, flow).and_then(|walker| walker.walk(&Inputs::UNKNOWN));
        walked.map_or_else(|| Self::uncounted(flow), |walked| Self::of_a_warp(walked.tally, flow))
    }

    /// With those that follow from a launch too. Where the runs of the `watched` blocks depend on a warp's place in the grid,
    /// every such place is walked, if that does not take too long.
    pub fn in_launch(
        kernel: &Kernel<'_>,
        flow: &Flow,
        launch: &KnownLaunch,
        watched: &BTreeSet<usize>,
    ) -> Self {
        let of_launch = walker(kernel, flow).and_then(|walker| {
            let grid = Grid { walker, launch, watched };
            grid.of_each_place().or_else(|| Some((grid.walk([None; AXES])?.tally, 1)))
        });
        match of_launch {
            Some((tally, warps)) => Self { tally, blocks: flow.blocks.len(), warps },
            None => Self::of(kernel, flow),
        }
    }

    fn of_a_warp(tally: Tally, flow: &Flow) -> Self {
        Self { tally, blocks: flow.blocks.len(), warps: 1 }
    }

    /// Each block that runs, with the loops round it that have no count, from the innermost outwards.
    pub fn uncounted_loops(&self) -> impl Iterator<Item = (usize, &[usize])> {
        self.tally.0.keys().map(|(block, loops)| (*block, &loops[..]))
    }

    /// For each of [`Flow::blocks`], where `trips` gives the count of each of [`Flow::loops`] that has none.
    pub fn at(&self, trips: impl Fn(usize) -> u64) -> Vec<u64> {
        let mut runs = vec![0_u64; self.blocks];
        for ((block, loops), &times) in &self.tally.0 {
            let times = loops.iter().map(|&index| trips(index)).fold(times, u64::saturating_mul);
            runs[*block] = runs[*block].saturating_add(times);
        }
        runs
    }
}

fn walker<'a>(kernel: &'a Kernel<'a>, flow: &'a Flow) -> Option<Walker<'a>> {
    let callees = Some(&kernel.callees[..]).filter(|_| kernel.externs.is_empty() && !kernel.recursive);
    Walker::new(&kernel.body, flow, callees, u32::MAX)
}

/// The warps of one launch.
struct Grid<'a> {
    walker: Walker<'a>,
    launch: &'a KnownLaunch,
    watched: &'a BTreeSet<usize>,
}

impl Grid<'_> {
    fn walk(&self, place: [Option<u32>; AXES]) -> Option<Walked> {
        self.walker.walk(&Inputs { launch: Some(self.launch), place })
    }

    /// The first warp and the last, of whose place only the `told` axes are given.
    fn corners(&self, told: [bool; AXES]) -> Option<[Walked; 2]> {
        let extents = self.launch.extents();
        let first = told.map(|is_told| is_told.then_some(0));
        let last = std::array::from_fn(|axis| told[axis].then(|| extents[axis].saturating_sub(1)));
        Some([self.walk(first)?, self.walk(last)?])
    }

    /// The tally of every place along the axes that matter, and their number. `None` if that takes too many steps.
    ///
    /// The corners only choose the axes. Along one that is left out the warp may be anywhere, so no count rests on them.
    fn of_each_place(&self) -> Option<(Tally, u64)> {
        let extents = self.launch.extents();
        let mut told = extents.map(|extent| extent > 1);
        let corners = self.corners(told)?;
        let is_the_same = |(one, other): (&Walked, &Walked)| {
            one.tally.of_blocks(self.watched).eq(other.tally.of_blocks(self.watched))
        };
        for axis in (0..AXES).filter(|&axis| extents[axis] > 1) {
            told[axis] = false;
            told[axis] =
                !self.corners(told).is_some_and(|without| without.iter().zip(&corners).all(is_the_same));
        }

        let along = |axis: usize| if told[axis] { u64::from(extents[axis]) } else { 1 };
        let places = (0..AXES).map(along).fold(1, u64::saturating_mul);
        let steps_of_each = u64::from(corners[0].steps).midpoint(corners[1].steps.into());
        if places.saturating_mul(steps_of_each) > MAX_STEPS_OF_A_LAUNCH {
            return None;
        }
        let (mut tally, mut steps_left) = (Tally::default(), 2 * MAX_STEPS_OF_A_LAUNCH);
        for mut number in 0..places {
            let walked = self.walk(std::array::from_fn(|axis| {
                let index = number % along(axis);
                number /= along(axis);
                told[axis].then_some(index as u32)
            }))?;
            steps_left = steps_left.checked_sub(walked.steps.into())?;
            tally.add(walked.tally);
        }
        Some((tally, places))
    }
}
