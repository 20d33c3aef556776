//! What is recorded of a cache entry that was built again. The field names are a contract.

use serde::{Deserialize, Serialize};
use tilespill_ptx::Arch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuilt {
    /// The GPU that the entry was written for.
    pub cached_arch: Arch,
    /// What built it, such as "Triton 3.6.0 and ptxas 12.9.86". `None` if nothing did.
    pub by: Option<String>,
    /// False if a compiler found fault with the kernel, and `None` if it could not be tried to the end.
    pub compiles: Option<bool>,
    /// Why it was not built.
    pub message: Option<String>,
}

/// What the rules of `diff` say of a build, against the one that the cache was written with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgainstCached {
    /// `None` if that can be neither shown nor ruled out.
    pub worse: Option<bool>,
    pub regressions: Vec<String>,
    pub doubts: Vec<String>,
}
