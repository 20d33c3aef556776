//! How a user's source in each language is read and compiled. The front ends of one language share this.

pub mod cuda;
pub mod per_thread;
pub mod python;
pub mod rust;

use super::source::table::SourceTable;
use super::{interface::Context, source::order::SourceOrder, source::outline::Outline};
use tilespill_core::{Failure, Toolchain};
use tilespill_motifs::Params;
use tilespill_ptx::Arch;

pub enum SourceLanguage {
    Rust,
    Cuda,
    /// With the front end's compiler, which reads the source too.
    Python(fn(&Toolchain) -> tilespill_core::Result<python::Importer>),
}

impl SourceLanguage {
    /// If the source is not in this language, what is.
    pub fn wants_instead(&self, table: &SourceTable) -> Option<&'static str> {
        match self {
            Self::Rust => rust::wants_instead(table),
            Self::Cuda => cuda::wants_instead(table),
            Self::Python(_) => python::wants_instead(table),
        }
    }

    /// Reads what the source declares, which may run the user's code. `first` has a value of each axis.
    pub fn outline(
        &self,
        context: &Context<'_>,
        table: &SourceTable,
        first: &Params,
        arch: Arch,
    ) -> Result<Outline, Failure> {
        match self {
            Self::Rust => rust::outline(context, table, first, arch),
            Self::Cuda => cuda::outline(context.tools, table, first, arch),
            Self::Python(importer) => importer(context.tools)?.outline(context, table, arch),
        }
    }

    /// Tries one point far enough to find the mistakes that would fail every point.
    pub fn rehearse(&self, context: &Context<'_>, order: &SourceOrder<'_>) -> Result<(), Failure> {
        let Self::Python(importer) = self else { return Ok(()) };
        importer(context.tools)?.rehearse(context, order)
    }
}
