//! `advise` on Triton caches, cubins and binaries, and each kind of variant.
