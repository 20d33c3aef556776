//! Run folders. Each point is a kernel, named by its parameters.

use super::reading::Reading;
use crate::walk::part::name_of;
use tilespill_core::{Kernel, Skipped, files, kernel::Form};
use tilespill_cubin::{Cubin, lines::Lines};
use tilespill_motifs::params::MAX_REGS;
use tilespill_store::{Row, Run, Status};

pub fn read(run: &Run, row: &Row, source: &str) -> Reading {
    let point = &row.point;
    // Artifacts are named by their content.
    let outcome = files::json_line(&(&row.id, row.status, &row.cubin, &row.ptx));
    let digest = Some(files::short_digest(&[outcome.as_bytes()]));
    let message = row.message.as_deref().unwrap_or_default();
    let has_figures = match row.status {
        Status::Ok => true,
        Status::Unsupported if row.figures.launches.is_false() => true,
        // No such kernel can exist.
        Status::Unsupported => return Reading::default(),
        Status::Pending | Status::Unavailable => {
            let why = format!("the point {point} is {}", row.status);
            return Skipped { source: source.into(), why, fix: message.into(), digest }.into();
        }
        _ => false,
    };

    let name = name_of(row);
    let mut kernel =
        Kernel::named(&name, row.target.or(Some(point.arch)), source, Form::Row, "the point failed");
    kernel.arch = Some(point.arch);
    kernel.digest = digest;
    kernel.max_regs = point.params.get(MAX_REGS);
    kernel.notices.clone_from(&row.notices);
    kernel.profile = row.profile.known().cloned();
    if !row.is_ok() {
        kernel.notes.push(format!("{}: {message}", row.status));
    }
    if has_figures {
        kernel.figures = row.figures.clone();
        add_loops(&mut kernel, run, row);
    }
    kernel.find_limits(0);
    vec![kernel].into()
}

/// A row does not say where it spills, but its cubin does, if the folder has it.
fn add_loops(kernel: &mut Kernel, run: &Run, row: &Row) {
    if row.figures.spills().is_true()
        && let Some(bytes) = row.cubin.as_ref().and_then(|stored| run.artifacts().intact(stored))
        && let Ok(parsed) = Cubin::parse(&bytes)
        && let Some(found) = row.symbol.as_ref().and_then(|symbol| parsed.kernel(symbol))
    {
        kernel.add_places(found, &Lines::of(&bytes));
    }
}
