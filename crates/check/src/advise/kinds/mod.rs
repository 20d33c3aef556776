//! The kinds of variant. Each proposes; what is safe and what helps is decided once they are built.

mod allocator;
mod bounds;
mod hints;
mod optimisation;
mod releases;
mod shared_spilling;
mod splits;
mod stages;
mod unrolling;
mod usage_level;
mod warps;

mod ptxas_flag;
mod triton_option;

use super::variant::{Subject, Variant};

// What the changes set that are told apart elsewhere. A flag's change sets that flag.
pub const RELEASE: &str = "release";
pub const SHARED_SPILLING: &str = "shared spilling";
pub const TRITON_OPTIONS: &str = "options of Triton";
pub const WORKER_WARPS: &str = "num_worker_warps_per_cta";

pub struct Kind {
    pub variants: fn(&Subject<'_>) -> Vec<Variant>,
    /// It aims at occupancy too, so a cubin can show its gain even in a kernel that has no fault.
    pub raises_occupancy: bool,
}

const fn against_faults(variants: fn(&Subject<'_>) -> Vec<Variant>) -> Kind {
    Kind { variants, raises_occupancy: false }
}

/// The slowest to build come first, so that no core waits for them at the end.
pub const KINDS: [Kind; 11] = [
    against_faults(warps::variants),
    against_faults(stages::variants),
    against_faults(hints::variants),
    against_faults(unrolling::variants),
    Kind { variants: bounds::variants, raises_occupancy: true },
    against_faults(shared_spilling::variants),
    against_faults(splits::variants),
    against_faults(optimisation::variants),
    against_faults(usage_level::variants),
    against_faults(allocator::variants),
    against_faults(releases::variants),
];
