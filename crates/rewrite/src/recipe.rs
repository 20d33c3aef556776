//! The ways to rewrite a kernel. None wins on all, so several are built and timed.

/// How far a rewrite goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// Rows' ids are made from it, so it stays as it is.
    pub name: &'static str,
    /// The most issue slots that it spends to hold one word less.
    pub(crate) most_price: u32,
    pub(crate) parting: Parting,
    pub(crate) zero: Zero,
    /// It leaves one in so many registers to ptxas.
    pub(crate) spares_one_in: u32,
    pub(crate) parks: bool,
    /// Loads from global memory are issued where they are needed, and not where they were.
    pub(crate) loads_late: bool,
}

/// Where a value may be dropped, to be computed again.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Parting {
    Blocks,
    /// Also at barriers and other waits.
    Waits,
    /// Also at the effect next to each peak.
    Peaks,
}

/// What hides a value from ptxas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zero {
    /// Squared in each region. It costs nothing, but ptxas may move the region's work up.
    Squared,
    /// Masked with the clock, which ptxas reads no earlier than it is told to.
    Clocked,
}

const REORDER: Recipe = Recipe {
    name: "reorder",
    most_price: 0,
    parting: Parting::Blocks,
    zero: Zero::Squared,
    spares_one_in: 8,
    parks: false,
    loads_late: false,
};
const RECOMPUTE: Recipe = Recipe { name: "recompute", most_price: 16, parting: Parting::Waits, ..REORDER };
const RECOMPUTE_FIRMLY: Recipe =
    Recipe { name: "recompute_firmly", parting: Parting::Peaks, zero: Zero::Clocked, ..RECOMPUTE };
const PARK: Recipe = Recipe { name: "park", parks: true, spares_one_in: 6, ..RECOMPUTE };
const PARK_FIRMLY: Recipe = Recipe { name: "park_firmly", zero: Zero::Clocked, ..PARK };

impl Recipe {
    /// For a kernel that has registers enough.
    pub const LIGHT: [Self; 1] = [REORDER];

    /// For one that spills. The lightest come first.
    pub const ALL: [Self; 12] = [
        REORDER,
        Self { name: "recompute_in_loops", parting: Parting::Blocks, ..RECOMPUTE },
        RECOMPUTE,
        RECOMPUTE_FIRMLY,
        Self { name: "park_little", spares_one_in: 10, ..PARK_FIRMLY },
        PARK,
        PARK_FIRMLY,
        Self { name: "park_and_load_late", loads_late: true, ..PARK_FIRMLY },
        Self { name: "park_rather", most_price: 6, ..PARK_FIRMLY },
        Self { name: "park_first", most_price: 2, ..PARK },
        Self { name: "park_much", spares_one_in: 5, parting: Parting::Peaks, ..PARK_FIRMLY },
        Self { name: "park_most", spares_one_in: 3, ..PARK_FIRMLY },
    ];

    /// For fewer registers than it has now, so that one more block fits on an SM.
    pub const TIGHT: [Self; 2] = [RECOMPUTE, PARK_FIRMLY];

    /// For all the shared memory that one block fewer leaves.
    pub const ROOMY: [Self; 1] = [PARK_FIRMLY];
}
