//! The lowering of TTIR builds every kernel of its conformance suite.
