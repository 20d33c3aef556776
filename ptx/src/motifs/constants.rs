//! What a motif is built from.

use std::collections::BTreeMap;

/// A motif's compile-time constants by name.
pub type Constants = BTreeMap<&'static str, u32>;
