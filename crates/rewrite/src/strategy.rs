//! The ways to rewrite a kernel. None wins on all, so several are built and timed.
//!
//! ```text
//! strategy     computes again                                          parks
//! 1            nothing                                                 no
//! 2, 3, 4      in each basic block; also after waits; also at peaks    no
//! 5, 6, 7, 12  after waits                                             yes
//! 8            the same, and issues loads only where they are needed   yes
//! 9, 10        only the cheapest values                                yes
//! 11           also at peaks                                           yes
//! ```

/// How far a rewrite goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strategy {
    /// Rows' ids are made from it, so it stays as it is.
    pub number: u32,
    /// The most issue slots that it spends to hold one word less.
    pub(crate) most_price: u32,
    pub(crate) parting: Parting,
    pub(crate) zero: Zero,
    /// It leaves one in so many registers to ptxas.
    pub(crate) spares_one_in: u32,
    pub(crate) parks: bool,
    /// Loads from global memory are issued where they are needed, and not where they were.
    pub(crate) loads_late: bool,
    /// Even where the original's order holds less. ptxas sometimes makes faster code of it all the same.
    pub(crate) always_reorders: bool,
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

impl Strategy {
    /// Computes nothing twice.
    pub const REORDER: Self = Self {
        number: 1,
        most_price: 0,
        parting: Parting::Blocks,
        zero: Zero::Squared,
        spares_one_in: 8,
        parks: false,
        loads_late: false,
        always_reorders: true,
    };
    /// Computes cheap values again after each wait.
    pub const RECOMPUTE: Self =
        Self { number: 3, most_price: 16, parting: Parting::Waits, always_reorders: false, ..Self::REORDER };
    /// Also splits regions at their peaks, and holds ptxas to them.
    pub const RECOMPUTE_FIRMLY: Self =
        Self { number: 4, parting: Parting::Peaks, zero: Zero::Clocked, ..Self::RECOMPUTE };
    /// Parks what is still too much.
    pub const PARK: Self =
        Self { number: 7, parks: true, spares_one_in: 6, zero: Zero::Clocked, ..Self::RECOMPUTE };

    /// The lightest come first.
    pub const ALL: [Self; 12] = [
        Self::REORDER,
        Self { number: 2, parting: Parting::Blocks, ..Self::RECOMPUTE },
        Self::RECOMPUTE,
        Self::RECOMPUTE_FIRMLY,
        Self { number: 5, spares_one_in: 10, always_reorders: true, ..Self::PARK },
        Self { number: 6, zero: Zero::Squared, ..Self::PARK },
        Self::PARK,
        Self { number: 8, loads_late: true, ..Self::PARK },
        Self { number: 9, most_price: 6, ..Self::PARK },
        Self { number: 10, always_reorders: true, most_price: 2, zero: Zero::Squared, ..Self::PARK },
        Self { number: 11, spares_one_in: 5, parting: Parting::Peaks, ..Self::PARK },
        Self { number: 12, spares_one_in: 3, ..Self::PARK },
    ];
}
