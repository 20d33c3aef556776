//! The kinds of variant. Each proposes; what is safe and what helps is decided once they are built.

mod bounds;
mod releases;
mod shared_spilling;
mod splits;

use super::variant::{Subject, Variant};

const KINDS: [fn(&Subject<'_>) -> Vec<Variant>; 4] =
    [shared_spilling::variants, bounds::variants, splits::variants, releases::variants];

pub fn all_for(subject: &Subject<'_>) -> Vec<Variant> {
    KINDS.into_iter().flat_map(|kind| kind(subject)).collect()
}
