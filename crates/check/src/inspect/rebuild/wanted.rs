//! The GPUs and compilers that the user asks about.

use std::collections::BTreeSet;
use tilespill_ptx::Arch;

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Empty for the GPU that each kernel was built for.
    pub gpus: BTreeSet<Arch>,
    /// A release in place of the one that wrote each entry.
    pub triton: Option<String>,
    pub back_end: BackEnd,
}

/// What makes the cubin.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum BackEnd {
    /// Triton's own passes, and the ptxas that it brings.
    #[default]
    Triton,
    /// Triton's passes, and a published ptxas, or for `None` the pinned one or the user's own.
    Ptxas(Option<String>),
    /// TileSpill's lowering into NVIDIA's tileiras.
    TileIr,
}

impl Wanted {
    /// Then no cubin serves, whatever its GPU.
    pub fn changes_a_compiler(&self) -> bool {
        self.triton.is_some() || self.back_end != BackEnd::Triton
    }
}
