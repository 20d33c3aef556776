//! The other ways to build a user's kernel: what they are, how they are made and worded, and which are safe.
//! `advise` ranks them from their cubins, and `tune` and `backends` time them.

pub mod change;
pub mod kinds;
pub mod language;
pub mod original;
mod repeats;
pub mod rewrite;
pub mod rounding;
pub mod safety;
pub mod subject;
pub mod variant;
mod wording;
