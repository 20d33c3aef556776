//! A user's Triton or cuTile kernel, which only a worker imports.

use crate::frontend::source::table::{Location, SourceTable};
use crate::frontend::{interface::Context, source::order::SourceOrder, source::outline::Outline, tiled};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::sync::Arc;
use tilespill_core::toolchain::python_worker::{Task, WorkerOutput};
use tilespill_core::{Failure, toolchain::python::Python};
use tilespill_motifs::Axis;
use tilespill_ptx::Arch;

pub fn wants_instead(table: &SourceTable) -> Option<&'static str> {
    let is_python =
        table.path().is_none_or(|path| path.extension().is_some_and(|extension| extension == "py"));
    (!is_python).then_some("a .py file or a `module`")
}

/// One front end's compiler.
pub struct Importer {
    pub name: &'static str,
    pub python: Arc<Python>,
    /// Each of the compiler's options, with the axis that sets it.
    pub options: &'static [(&'static str, Axis)],
}

impl Importer {
    pub fn request(&self, order: &SourceOrder<'_>) -> Result<Value, Failure> {
        Ok(json!({
            "source": location(order.table, order.outline.imported_for),
            "sm": order.arch.sm,
            "types": order.types()?,
            "constants": order.constants(),
            "options": tiled::options(&order.knobs, self.options),
        }))
    }

    pub fn compile(&self, context: &Context<'_>, request: Value) -> Result<(WorkerOutput, Vec<u8>), Failure> {
        context.workers.compile_source(&self.task(request), context.tools)
    }

    pub fn outline(
        &self,
        context: &Context<'_>,
        table: &SourceTable,
        arch: Arch,
    ) -> Result<Outline, Failure> {
        let task = self.task(json!({"source": location(table, arch.sm)}));
        let outline = context.workers.ask_about_source(&task, "outline", context.tools)?;
        Ok(Outline { imported_for: arch.sm, ..outline })
    }

    pub fn rehearse(&self, context: &Context<'_>, order: &SourceOrder<'_>) -> Result<(), Failure> {
        let task = self.task(self.request(order)?);
        context.workers.ask_about_source(&task, "rehearse", context.tools).map(|_: IgnoredAny| ())
    }

    fn task(&self, request: Value) -> Task<'_> {
        Task { name: self.name, python: &self.python, variables: Vec::new(), request }
    }
}

fn location(table: &SourceTable, sm: u32) -> Value {
    let mut location = json!({"folder": table.folder.to_string_lossy(), "kernel": table.kernel, "sm": sm});
    match &table.location {
        Location::File(name) => location["file"] = json!(name),
        Location::Module(name) => location["module"] = json!(name),
    }
    location
}
