//! What the gate says of one kernel.

use tilespill_core::{Figure, Prices, cost::model::shared_bytes_per_local};

/// How much worse a kernel may get.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub spill_bytes: u32,
    pub stack_bytes: u32,
    /// `None` allows any growth that costs no occupancy.
    pub registers: Option<u32>,
    pub occupancy_points: u32,
    pub allow_notices: bool,
    /// How many bytes may go to shared memory for each that leaves local memory.
    pub shared_per_local: f64,
}

impl Thresholds {
    /// Nothing may get worse, but for registers that cost no occupancy.
    pub fn strict(prices: &Prices) -> Self {
        let shared_per_local = shared_bytes_per_local(&prices.constants);
        Self {
            spill_bytes: 0,
            stack_bytes: 0,
            registers: None,
            occupancy_points: 0,
            allow_notices: false,
            shared_per_local,
        }
    }
}

#[derive(Default)]
pub struct Judgement {
    /// Each threshold that was passed.
    pub regressions: Vec<String>,
    /// Each that may have been, with what is not known.
    pub doubts: Vec<String>,
    /// One of the doubts is about spills.
    pub spills_unknown: bool,
    /// It spills on both sides, and one of them does not show its loops.
    pub loops_unseen: bool,
}

impl Judgement {
    /// A regression if even the bounds most in the kernel's favour show more growth than is allowed,
    /// and a doubt if those least in its favour do.
    pub fn limit_growth(&mut self, what: &str, old: &Figure<u32>, new: &Figure<u32>, allowed: u32) {
        let least_growth = old.most().map_or(0, |most| new.least().saturating_sub(most));
        let most_growth = new.most().map(|most| most.saturating_sub(old.least()));
        if least_growth > allowed {
            self.regressions.push(format!("{what} +{least_growth}"));
        } else if most_growth.is_none_or(|growth| growth > allowed) {
            self.doubt(what, new.why().or(old.why()).unwrap_or_default());
        }
    }

    /// Doubts with the same reason are said once.
    pub fn doubt(&mut self, what: &str, why: &str) {
        if !self.doubts.iter().any(|earlier| earlier.ends_with(why)) {
            self.doubts.push(format!("{what} not known: {why}"));
        }
    }
}
