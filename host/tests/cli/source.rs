//! Sweeps of the user's own source.
