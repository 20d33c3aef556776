//! Cubins.

use super::input::{Content, Request};
use super::record::{Callee, Form, Inspected};
use super::{reading::Reading, triton};
use tilespill_core::figures::launchable::{Stated, split_of};
use tilespill_core::figures::{Figures, digest, local_memory};
use tilespill_core::{Error, Result, cost::assumed::Assumed, occupancy::MAX_REGISTERS};
use tilespill_cubin::{Cubin, Kernel, Malformed, Traffic, flow::Flow, lines::Lines};

pub fn damaged(source: &str, problem: Malformed) -> Error {
    Error::input(source, problem, "copy or build it again")
}

pub fn recognises(content: &Content<'_>) -> bool {
    tilespill_cubin::is_cubin(content.bytes)
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    let cubin = Cubin::parse(content.bytes).map_err(|problem| damaged(request.source, problem))?;
    if request.options.arch.is_some_and(|gpu| !cubin.target.cubin_loads_on(gpu)) {
        return Ok(Reading { not_loadable: [cubin.target].into(), ..Reading::default() });
    }
    Ok(kernels(&cubin, request.source, |_| request.options.stated).into())
}

/// `stated_of` gives what is known of the launch of the kernel with that symbol.
pub fn kernels(cubin: &Cubin<'_>, source: &str, stated_of: impl Fn(&str) -> Stated) -> Vec<Inspected> {
    let any_spills =
        cubin.kernels.iter().any(|kernel| kernel.body.spills.as_ref().is_ok_and(|all| !all.is_empty()));
    let lines = if any_spills { Lines::of(cubin.bytes()) } else { Lines::default() };
    let mut found = Vec::new();
    for kernel in &cubin.kernels {
        let mut inspected = Inspected::named(kernel.name, Some(cubin.target), source, Form::Cubin, "");
        inspected.figures = Figures::of(kernel, cubin.target, stated_of(kernel.name));
        inspected.digest = Some(digest(kernel));
        inspected.ptx_digest = triton::digest_of_embedded_ptx(cubin);
        inspected.local_array_or_call = local_memory::holds_array_or_call(kernel);
        inspected.recursive = kernel.recursive;
        inspected.max_regs = kernel.max_regs.filter(|&cap| cap < MAX_REGISTERS);
        inspected.split = split_of(kernel, inspected.figures.threads.value());
        add_callees(&mut inspected, kernel);
        add_places(&mut inspected, kernel, &lines);
        inspected.find_limits(kernel.barriers);
        if let (Some(largest), Some(compiled_for)) = (&mut inspected.largest_block, kernel.threads()) {
            *largest = compiled_for.min(*largest);
        }
        found.push(inspected);
    }
    found
}

fn add_callees(inspected: &mut Inspected, kernel: &Kernel<'_>) {
    for callee in &kernel.callees {
        let [stores, loads] = local_memory::callee_spills(&callee.body);
        let marked = Traffic { store_bytes: stores.least(), load_bytes: loads.least() };
        let unmarked = Traffic {
            store_bytes: stores.most().map_or(0, |most| most - marked.store_bytes),
            load_bytes: loads.most().map_or(0, |most| most - marked.load_bytes),
        };
        inspected.callees.extend(Callee::of(callee.name, marked));
        inspected.callees_using_local_memory.extend(Callee::of(callee.name, unmarked));
    }
}

/// Where in its loops and in its source the kernel spills.
pub fn add_places(inspected: &mut Inspected, kernel: &Kernel<'_>, lines: &Lines) {
    inspected.assumed_traffic = Assumed::of(kernel);
    let body = &kernel.body;
    let spills = body.spills.as_deref().unwrap_or_default();
    let others = if kernel.frame_bytes > 0 { body.other_local_accesses() } else { Vec::new() };
    if spills.is_empty() && others.is_empty() {
        return;
    }
    let flow = Flow::of(body);
    for &spill in spills {
        let depth = flow.depth_at(spill.offset);
        inspected.spills_by_loop_depth.entry(depth.to_string()).or_default().add(spill);
        inspected.memory_by_depth.entry(depth).or_default().add(spill);
        if let Some(line) = lines.at(kernel.section, spill.offset) {
            inspected.spills_by_line.entry(line.label.clone()).or_default().add(spill);
            inspected.paths_of_lines.insert(line.label, line.path);
        }
    }
    for access in others {
        let depth = flow.depth_at(access.offset);
        let may_be_a_spill = body.spills.is_err();
        if depth > 0 || may_be_a_spill {
            inspected.memory_by_depth.entry(depth).or_default().add(access);
        }
    }
}
