//! Sweeps of the user's own source.

mod study;
