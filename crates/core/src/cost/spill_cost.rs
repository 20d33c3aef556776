//! The cycles of one block's spills: the nominal figure, its range, and how two builds compare.

use super::assumed::{Assumed, Uncounted};
use super::executed::Executed;
use super::model::{self, OwnWork, Residence};
use crate::occupancy::{HOPPER, Sm};
use crate::{Figures, Prices};
use tilespill_ptx::Arch;

/// The spills of one block of a build, with all that their cost depends on.
#[derive(Clone, Copy)]
pub struct SpillCost<'a> {
    pub traffic: Assumed,
    pub figures: &'a Figures,
    pub arch: Option<Arch>,
    pub prices: &'a Prices,
}

impl SpillCost<'_> {
    /// At the nominal trips of the loops that have no count.
    pub fn cycles(&self) -> f64 {
        self.cycles_of(self.traffic.executed)
    }

    /// The cycles that an SM would take for these moves of one block, with nothing else to do. A block does the same work
    /// however many threads it has, so builds of one kernel compare. With no block size, it is one warp.
    fn cycles_of(&self, executed: Executed) -> f64 {
        let sm = self.arch.and_then(Sm::of).unwrap_or(HOPPER);
        let own = OwnWork { is_a_stream: !self.traffic.in_loops, ..OwnWork::default() };
        let residence = Residence::of(self.figures, &executed, sm);
        model::cycles(&executed, residence, own, &self.prices.constants) * self.warps()
    }

    pub fn warps(&self) -> f64 {
        self.figures.threads.value().map_or(1, |threads| threads.div_ceil(32).max(1)).into()
    }

    /// The least and the most at any plausible length of those loops. `None` if an earlier release stored its traffic in loops.
    pub fn range(&self) -> Option<[f64; 2]> {
        if !self.traffic.is_nominal() {
            return Some([self.cycles(); 2]);
        }
        let Uncounted { least, most, .. } = self.traffic.loops?.uncounted?;
        Some([least, most].map(|end| self.cycles_of(end.executed)))
    }

    /// The cycles of two builds of one kernel, on the same terms.
    ///
    /// A loop may have its count in one build and not in the other, and be unrolled differently too, so the nominal trips would
    /// favour either side by chance. Both do the same work, though. So the build of which less is known is given the trips at which
    /// it executes as many other instructions as the other. `None` if only one of them was stored with its counts.
    pub fn beside(&self, other: &Self) -> Option<[f64; 2]> {
        let (own, others) = (self.traffic, other.traffic);
        if self.is_known_as_far_as(other) {
            Some([self.cycles(), other.cycles()])
        } else if own.loops?.uncounted_depth() < others.loops?.uncounted_depth() {
            Some([self.cycles(), other.cycles_at_the_work_of(self)?])
        } else {
            Some([self.cycles_at_the_work_of(other)?, other.cycles()])
        }
    }

    /// Whether the nominal trips weigh on two builds of one kernel alike.
    pub fn is_known_as_far_as(&self, other: &Self) -> bool {
        let (own, others) = (self.traffic, other.traffic);
        match (own.loops, others.loops) {
            _ if !own.in_loops || !others.in_loops => true,
            (Some(own), Some(others)) => own.uncounted_depth() == others.uncounted_depth(),
            (own, others) => own.or(others).is_none_or(|loops| !loops.any_counted),
        }
    }

    /// Where its block executes as many other instructions. Both grow in step with the trips, and no loop makes less than one.
    fn cycles_at_the_work_of(&self, other: &Self) -> Option<f64> {
        let loops = self.traffic.loops?;
        let Uncounted { least, most, .. } = loops.uncounted?;
        let work = (other.traffic.loops?.work as f64 * other.warps() / self.warps()).max(least.work as f64);
        let nominal_work = loops.work as f64;
        let end = if work < nominal_work { least } else { most };
        let span = end.work as f64 - nominal_work;
        let share = if span == 0.0 { 0.0 } else { (work - nominal_work) / span };
        Some(self.cycles() + share * (self.cycles_of(end.executed) - self.cycles()))
    }
}
