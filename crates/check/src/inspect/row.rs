//! Run folders. Each point is a kernel, named by its parameters.

use super::reading::Reading;
use crate::walk::{part::name_of, selection::Selection};
use crate::why::analysis::Build;
use tilespill_core::cost::assumed::Assumed;
use tilespill_core::{Kernel, Skipped, figures::launchable::split_of, files, kernel::Form};
use tilespill_cubin::{Cubin, lines::Lines};
use tilespill_motifs::params::MAX_REGS;
use tilespill_store::{Row, Run, Status};

pub fn read(run: &Run, row: &Row, source: &str, selection: &Selection) -> Reading {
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
    let why_unknown = if has_figures { "a row does not hold it" } else { "the point failed" };
    let mut kernel = Kernel::named(&name, row.target.or(Some(point.arch)), source, Form::Row, why_unknown);
    kernel.arch = Some(point.arch);
    kernel.digest = digest;
    kernel.choice = point.as_a_choice();
    kernel.max_regs = point.params.get(MAX_REGS);
    kernel.notices.clone_from(&row.notices);
    kernel.profile = row.profile.known().cloned();
    if !row.is_ok() {
        kernel.notes.push(format!("{}: {message}", row.status));
    }
    if has_figures {
        kernel.figures = row.figures.clone();
        add_what_its_cubin_shows(&mut kernel, run, row, selection);
    }
    kernel.find_limits(0);
    vec![kernel].into()
}

/// A row does not say where it spills, what it holds or how it trades registers, but its cubin does, if the folder has it.
fn add_what_its_cubin_shows(kernel: &mut Kernel, run: &Run, row: &Row, selection: &Selection) {
    let intact = |stored: &Option<String>| run.artifacts().intact(stored.as_ref()?);
    let uses_memory = row.figures.spills().is_true() || row.figures.whole_stack().least() > 0;
    if (uses_memory
        || row.figures.warp_specialised.is_true()
        || (selection.depth.is_for_peaks() && selection.wants(kernel)))
        && let (Some(bytes), Some(stored)) = (intact(&row.cubin), &row.cubin)
        && let Ok(cubin) = Cubin::parse(&bytes)
        && let Some(code) = row.symbol.as_ref().and_then(|symbol| cubin.kernel(symbol))
    {
        if row.figures.spills().is_true() {
            kernel.add_places(code, &Lines::of(&bytes));
        }
        let workload =
            row.workload.as_ref().filter(|_| uses_memory).and_then(|it| run.artifacts().workload(it));
        let fitting = workload.filter(|workload| workload.fits(&code.parameter_bytes).is_ok());
        kernel.assumed_traffic = Assumed::of(code, fitting.as_ref());
        kernel.outline_its_frame(code);
        kernel.split = split_of(code, row.figures.threads.value());
        let path = |stored: &str| run.root.join(stored).display().to_string();
        let ptx = || Some((files::decode(&intact(&row.ptx)?).into(), path(row.ptx.as_ref()?)));
        let source = path(stored);
        Build { symbol: Some(code.name), ..Build::of(&cubin, &source) }.analyse(
            std::slice::from_mut(kernel),
            selection,
            ptx,
        );
    }
}
