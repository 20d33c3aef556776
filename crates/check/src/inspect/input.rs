//! What every kind of input is given to read.

use super::{names::demangle, record::Inspected};
use std::cell::OnceCell;
use tilespill_core::{figures::launchable::Stated, files, toolchain::Toolchain};
use tilespill_ptx::Arch;

/// What the user says of kernels whose files do not.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub arch: Option<Arch>,
    pub stated: Stated,
    /// Keeps the kernels whose name contains this.
    pub name: Option<String>,
}

impl Options {
    pub fn wants(&self, kernel: &Inspected) -> bool {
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

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The input's name, for its kernels and for messages.
    pub source: &'a str,
    pub options: &'a Options,
    pub tools: &'a Toolchain,
}

/// An input's bytes, which are decoded as text only if no binary format claims them.
pub struct Content<'a> {
    pub bytes: &'a [u8],
    text: OnceCell<String>,
}

impl<'a> Content<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, text: OnceCell::new() }
    }

    pub fn text(&self) -> &str {
        self.text.get_or_init(|| files::decode(self.bytes))
    }
}
