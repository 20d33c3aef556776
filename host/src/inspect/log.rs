//! Build logs.

use super::input::{Content, Options, Request};
use super::reading::Reading;
use super::record::{Callee, Form, Inspected};
use crate::base::{error::Result, figure::Figure, files};
use crate::figures::local_memory::{exactly, frame_exceeds_spills};
use crate::figures::plausible_registers;
use crate::tool_output::ptxas_log::{self, Reported, Usage};
use tilespill_cubin::{DynamicShared, Traffic};

const MIXED: &str =
    "its lines are mixed with another compiler's; log a build with one job, or with `make -O`";
const SHARED_SPILLS: &str =
    "a log does not show spills to shared memory, which this kernel has room for; inspect its cubin";
/// One spilled register of one warp takes this much shared memory.
const LEAST_SHARED_FOR_A_SPILL: u32 = 128;
/// CUDA 13, which brought spilling to shared memory, has no older target.
const OLDEST_SM_OF_CUDA_13: u32 = 75;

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
            add_frame(&mut kernel, &reported);
            add_usage(&mut kernel, reported.usage, options);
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

fn add_frame(kernel: &mut Inspected, reported: &Reported) {
    let figures = &mut kernel.figures;
    let call_stack = reported.usage.and_then(|usage| usage.call_stack_bytes);
    let Some(frame) = reported.frame else {
        if let Some(bytes) = call_stack {
            figures.call_stack_bytes = Figure::Known(bytes);
            figures.stack_bytes = Figure::at_most(bytes, "the log gives only its stack with its callees'");
        }
        if call_stack == Some(0) {
            figures.set_local_spills(Traffic::default());
        }
        return;
    };
    figures.stack_bytes = Figure::Known(frame.stack_bytes);
    figures.call_stack_bytes = match call_stack {
        Some(bytes) => Figure::Known(bytes.max(frame.stack_bytes)),
        None => {
            let callees = reported.callees.iter().map(|(_, frame)| frame.stack_bytes);
            let all_in_one_chain = callees.fold(frame.stack_bytes, u32::saturating_add);
            Figure::between(
                frame.stack_bytes,
                Some(all_in_one_chain),
                "the log does not say which functions it calls",
            )
        }
    };
    figures.loop_array_bytes = Figure::unknown("a log does not show loops");
    if let Some(spills) = frame.spills {
        figures.set_local_spills(spills);
        kernel.local_array_or_call =
            Figure::Known(frame_exceeds_spills(frame.stack_bytes, spills.store_bytes));
    }
}

fn add_usage(kernel: &mut Inspected, usage: Option<Usage>, options: &Options) {
    let Some(usage) = usage else { return };
    let figures = &mut kernel.figures;
    let barriers = usage.barriers.unwrap_or(0);
    figures.registers = plausible_registers(usage.registers);
    figures.set_shared(usage.shared_bytes, DynamicShared::NotShown, options.stated.dynamic_shared_bytes);
    figures.place(kernel.target, options.stated.threads, barriers);

    // A ptxas that does not count barriers is older than CUDA 13. Code for a linker never spills there.
    let is_old =
        usage.barriers.is_none() || kernel.target.is_some_and(|target| target.sm < OLDEST_SM_OF_CUDA_13);
    let may_spill_to_shared = usage.shared_bytes >= LEAST_SHARED_FOR_A_SPILL && !is_old && !usage.linked;
    [figures.shared_spill_store_bytes, figures.shared_spill_load_bytes] = if may_spill_to_shared {
        [Figure::unknown(SHARED_SPILLS), Figure::unknown(SHARED_SPILLS)]
    } else {
        exactly(Traffic::default())
    };
    kernel.find_limits(barriers);
}
