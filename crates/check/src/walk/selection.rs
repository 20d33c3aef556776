//! Which kernels the user asks about.

use crate::why::analysis::Depth;
use std::collections::BTreeSet;
use tilespill_core::build::source::SourceOptions;
use tilespill_core::{Kernel, Stated, kernel::names::demangle};
use tilespill_ptx::Arch;

/// With what the user says of their builds and launches, and how much is wanted of each.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub arch: Option<Arch>,
    pub stated: Stated,
    /// Keeps the kernels whose name contains this.
    pub name: Option<String>,
    /// For a source file.
    pub source: SourceOptions,
    pub depth: Depth,
    /// Nothing will be stored or compared, so the kernels of a library need no digest.
    pub is_only_for_a_table: bool,
}

impl Selection {
    pub fn for_gpu(&self, arch: Option<Arch>) -> Self {
        Self { arch, ..self.clone() }
    }

    pub fn wants(&self, kernel: &Kernel) -> bool {
        self.name.as_ref().is_none_or(|part| kernel.name.contains(part) || kernel.demangled.contains(part))
    }

    pub fn wants_symbol(&self, symbol: &str) -> bool {
        self.name.as_ref().is_none_or(|part| symbol.contains(part) || demangle(symbol).contains(part))
    }

    /// For inputs that only report on a build, and cannot be built for another architecture.
    pub fn allows_report_for(&self, arch: Option<Arch>) -> bool {
        match (self.arch, arch) {
            (Some(wanted), Some(arch)) => wanted.sm == arch.sm,
            _ => true,
        }
    }
}

/// Each that the user named, once and in order, or only `None` if they named none.
pub fn each_gpu<'a>(named: impl IntoIterator<Item = &'a Arch>) -> impl Iterator<Item = Option<Arch>> {
    let gpus = BTreeSet::from_iter(named.into_iter().copied().map(Some));
    if gpus.is_empty() { BTreeSet::from([None]) } else { gpus }.into_iter()
}
