//! One module that can be built again, whatever file it came from.

use crate::inspect::reading::Skipped;
use crate::{advise::bytecode::Bytecode, advise::language::Language, inspect::input::Options};
use tilespill_core::{figures::launchable::Stated, triton_cache::entry::Entry};
use tilespill_ptx::scan::Module;

pub enum Code {
    Ptx(String),
    TileIr(Bytecode),
    /// That of its entry. The cache has no PTX for the GPU that was asked for.
    Ttir,
}

pub struct Input {
    pub source: String,
    pub code: Code,
    pub language: Language,
    /// The build that the user runs, if it is at hand.
    pub cubin: Option<Vec<u8>>,
    pub entry: Option<Entry>,
    pub stated: Stated,
}

impl Input {
    /// False only if its PTX shows no kernel that `options` want.
    pub fn may_have_a_kernel_for(&self, options: &Options) -> bool {
        let Code::Ptx(ptx) = &self.code else { return true };
        Module::new(ptx).entries().iter().any(|entry| options.wants_symbol(&entry.name))
    }
}

/// A module, or a part of a file that has none to offer.
pub type Part = Result<Input, Skipped>;
