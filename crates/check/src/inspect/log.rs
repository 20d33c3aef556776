//! Build logs.

use super::input::{Content, Options, Request};
use super::reading::Reading;
use super::record::{Callee, Form, Inspected};
use tilespill_core::tool_output::ptxas_log::{self, Frame, Reported};
use tilespill_core::{Figure, Result, figures::local_memory::frame_exceeds_spills, files};

const MIXED: &str =
    "its lines are mixed with another compiler's; log a build with one job, or with `make -O`";

pub fn recognises(content: &Content<'_>) -> bool {
    !ptxas_log::parse(content.text()).is_empty()
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    let mut kernels = kernels(content.text(), request.source, request.options);
    kernels.retain(|kernel| request.options.allows_report_for(kernel.arch));
    Ok(kernels.into())
}

pub fn kernels(log: &str, source: &str, options: &Options) -> Vec<Inspected> {
    let digest = files::short_digest(&[log.as_bytes()]);
    let mut kernels = Vec::new();
    for reported in ptxas_log::parse(log) {
        let why_unknown = if reported.mixed { MIXED } else { "the log does not give it" };
        let target = reported.target.or(options.arch);
        let mut kernel = Inspected::named(&reported.name, target, source, Form::Log, why_unknown);
        kernel.digest = Some(digest.clone());
        if !reported.mixed {
            add_figures(&mut kernel, &reported, options);
        }
        kernel.callees = spilling_callees(&reported);
        kernel.notices = reported.notices;
        kernels.push(kernel);
    }
    kernels
}

pub fn spilling_callees(reported: &Reported) -> Vec<Callee> {
    reported.callees.iter().filter_map(|(name, frame)| Callee::of(name, frame.spills?)).collect()
}

fn add_figures(kernel: &mut Inspected, reported: &Reported, options: &Options) {
    kernel.figures.take_from_log(reported, kernel.target, options.stated);
    if let Some(Frame { stack_bytes, spills: Some(spills) }) = reported.frame {
        kernel.local_array_or_call = Figure::Known(frame_exceeds_spills(stack_bytes, spills.store_bytes));
    }
    if let Some(usage) = reported.usage {
        kernel.find_limits(usage.barriers.unwrap_or(0));
    }
}
