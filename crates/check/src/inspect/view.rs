//! Kernels as the terminal shows them.

use super::record::{Inspected, Spilled};
use super::{baseline::Totals, reading::Skipped};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use tilespill_core::text::{count, one_line, or_dash, percent};
use tilespill_core::{Figure, figures::Figures, occupancy::TENSOR_MEMORY_COLUMNS, table::Table};

const LINES_SHOWN: usize = 15;
const SKIPPED_SHOWN: usize = 20;
const HEADER: [&str; 10] = [
    "#",
    "arch",
    "regs",
    "spill st/ld",
    "to shared",
    "frame",
    "occupancy",
    "next cliff",
    "max block",
    "kernel",
];

/// "stores/loads", an upper bound, or a word for neither.
fn stores_and_loads(stores: &Figure<u32>, loads: &Figure<u32>) -> String {
    match (stores.most(), loads.most()) {
        _ if stores.is_known() && loads.is_known() => format!("{stores}/{loads}"),
        (Some(stores), Some(loads)) => format!("unknown, ≤ {stores}/{loads}"),
        _ => "unknown".into(),
    }
}

fn local_spills(kernel: &Inspected) -> String {
    let figures = &kernel.figures;
    match kernel.executed_spills() {
        Some((_, count)) if figures.spill_store_bytes.most().is_none() => format!("{count} executed"),
        _ => stores_and_loads(&figures.spill_store_bytes, &figures.spill_load_bytes),
    }
}

/// "25% (registers)", "at most 25%", or a dash.
pub fn occupancy(figures: &Figures) -> String {
    let limit = figures.occupancy_limit.value().or(figures.limit_at_best);
    let limit = limit.map_or(String::new(), |limit| format!(" ({})", limit.name()));
    match figures.occupancy {
        _ if figures.launches.is_false() => "cannot launch".into(),
        Figure::Known(fraction) => percent(fraction) + &limit,
        Figure::Bounded { most: Some(fraction), .. } => format!("at most {}{limit}", percent(fraction)),
        _ => "-".into(),
    }
}

/// What a reader must know besides the numbers.
pub(super) fn remarks(kernel: &Inspected) -> Vec<String> {
    let figures = &kernel.figures;
    let mut remarks = Vec::new();
    if let Some(problem) = &figures.launch_problem {
        remarks.push(format!("it will not launch: {problem}"));
    }
    if figures.has_array_in_loop().is_true() {
        let bytes = &figures.loop_array_bytes;
        remarks.push(format!(
            "an array lives in local memory inside a loop ({bytes} bytes a pass), which is as bad as a spill"
        ));
    } else if let Some(why) = kernel.array_doubt() {
        remarks.push(format!("an array may live in local memory inside a loop, as {why}"));
    } else if kernel.local_array_or_call.is_true() && figures.spills().is_false() {
        remarks.push(format!(
            "its {}-byte frame is a local array or a call frame; nothing spilled",
            figures.stack_bytes
        ));
    } else if kernel.local_array_or_call.is_true() {
        remarks.push("its frame also holds a local array or a call frame".into());
    }
    if figures.call_stack_bytes.least() > figures.stack_bytes.least() {
        remarks.push(format!("with its callees, its stack is {} bytes", figures.call_stack_bytes));
    }
    if kernel.has_collapsed() {
        let is_tritons = kernel.ptx_digest.is_some();
        let by_hand = if is_tritons { "" } else { ", or a minimum of 1 block in its launch bounds" };
        remarks.push(format!("heavy spills with few registers: try `tilespill advise`{by_hand}"));
    }
    if kernel.recursive {
        remarks.push("it recurses, so its stack has no static bound".into());
    }
    if figures.warp_specialised.is_true() {
        remarks.push("warp-specialised: its warps trade registers, so the count misleads".into());
    }
    if figures.tensor_memory_columns.least() > 0 {
        let columns = &figures.tensor_memory_columns;
        remarks
            .push(format!("it takes {columns} of an SM's {TENSOR_MEMORY_COLUMNS} columns of tensor memory"));
    }
    if figures.virtual_resources.least() > 0 {
        let cure = "`tcgen05.relinquish_alloc_permit` before its products would let others in";
        remarks.push(format!("a block keeps its SM to itself; {cure}"));
    }
    if !kernel.spills().is_known() && kernel.executed_local_traffic().values().any(|&count| count > 0.0) {
        remarks.push(
            "it moved data through local memory, and the export does not say how much of that was spills"
                .into(),
        );
    }
    for callee in &kernel.callees {
        remarks.push(format!(
            "callee {} spills {}/{} bytes",
            callee.name, callee.spill_store_bytes, callee.spill_load_bytes
        ));
    }
    for callee in &kernel.callees_using_local_memory {
        remarks.push(format!(
            "callee {} spills at most {}/{} bytes: a cubin does not tell saved registers from arrays",
            callee.name, callee.spill_store_bytes, callee.spill_load_bytes
        ));
    }
    for notice in &kernel.notices {
        remarks.push(format!("ptxas {}: {}", notice.code.as_deref().unwrap_or("warning"), notice.text));
    }
    remarks
}

/// What was done to read the kernels, and why figures are missing. Each is said once.
fn notes(kernels: &[Inspected]) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    for kernel in kernels {
        let figures = &kernel.figures;
        notes.extend(kernel.notes.iter().cloned());
        if let Some(why) = figures.registers.why() {
            notes.insert(format!("registers unknown: {why}"));
            continue;
        }
        if let Some(why) = figures.spill_store_bytes.why() {
            notes.insert(format!("spill_store_bytes unknown: {why}"));
        } else if let Some(why) = figures.shared_spill_store_bytes.why() {
            notes.insert(format!("shared_spill_store_bytes unknown: {why}"));
        }
        match &figures.occupancy {
            Figure::Known(_) => {}
            Figure::Bounded { why, .. } => _ = notes.insert(format!("occupancy is an upper bound: {why}")),
            Figure::Unknown(why) => _ = notes.insert(format!("occupancy unknown: {why}")),
        }
    }
    notes
}

fn row(number: usize, kernel: &Inspected, with_source: bool) -> Vec<String> {
    let figures = &kernel.figures;
    let cliff = kernel.next_cliff.map(|cliff| {
        let bound = if figures.shared_bytes.is_known() { "" } else { "≤ " };
        format!("{bound}{} at {} regs", percent(cliff.occupancy), cliff.registers)
    });
    vec![
        number.to_string(),
        or_dash(kernel.target),
        figures.registers.to_string(),
        local_spills(kernel),
        stores_and_loads(&figures.shared_spill_store_bytes, &figures.shared_spill_load_bytes),
        figures.stack_bytes.to_string(),
        occupancy(figures),
        or_dash(cliff),
        or_dash(kernel.largest_block),
        if with_source {
            format!("{}  [{}]", kernel.demangled, kernel.source)
        } else {
            kernel.demangled.clone()
        },
    ]
}

/// For each, whether it has a config that no other of its name and GPU has. Then its file need not be named,
/// which in a cache is a hash.
pub(super) fn told_apart<'a>(kernels: impl IntoIterator<Item = &'a Inspected>) -> Vec<bool> {
    let labels: Vec<_> =
        kernels.into_iter().map(|kernel| (&kernel.name, kernel.arch, &kernel.short_config)).collect();
    let mut uses = HashMap::<_, usize>::new();
    for label in &labels {
        *uses.entry(label).or_default() += 1;
    }
    labels.iter().map(|label @ (_, _, config)| config.is_some() && uses[label] == 1).collect()
}

/// `kernels` are those to show, and `totals` are of the whole input.
pub fn render(kernels: &[Inspected], totals: Totals, skipped: &[Skipped]) -> String {
    let several_sources = kernels.iter().any(|kernel| kernel.source != kernels[0].source);
    let has_configs = kernels.iter().any(|kernel| kernel.short_config.is_some());
    let told_apart = told_apart(kernels);
    let mut table = Table::new(HEADER.into_iter().chain(has_configs.then_some("config")));
    let mut below = Vec::new();
    for (number, (kernel, is_told_apart)) in (1..).zip(kernels.iter().zip(told_apart)) {
        let mut cells = row(number, kernel, several_sources && !is_told_apart);
        if has_configs {
            cells.push(or_dash(kernel.short_config.as_ref()));
        }
        table.add(cells);
        below.extend(remarks(kernel).into_iter().map(|remark| format!("#{number}: {remark}")));
    }
    below.extend(notes(kernels).into_iter().map(|note| format!("note: {note}")));

    let mut shown = table.terminal();
    for line in below {
        shown += &(one_line(&line) + "\n");
    }
    if let [kernel] = kernels {
        shown += &where_it_spills(kernel);
    }
    shown += &list_skipped(skipped);
    shown + &summary(kernels.len(), totals, skipped.len())
}

/// A line for each of the first few.
pub fn list_skipped(skipped: &[Skipped]) -> String {
    let mut lines = String::new();
    for Skipped { source, why, fix, .. } in skipped.iter().take(SKIPPED_SHOWN) {
        lines += &(one_line(&format!("skipped: {source}: {why}; fix: {fix}")) + "\n");
    }
    if skipped.len() > SKIPPED_SHOWN {
        lines += &format!("skipped: {} more, which --json lists\n", skipped.len() - SKIPPED_SHOWN);
    }
    lines
}

fn summary(shown: usize, totals: Totals, skipped: usize) -> String {
    let mut summary = format!("{}, {} that spill or may", count(totals.kernels, "kernel"), totals.may_spill);
    if totals.cannot_launch > 0 {
        summary += &format!(", {} that cannot launch", totals.cannot_launch);
    }
    if shown < totals.kernels {
        summary += &format!("; {shown} shown");
    }
    if skipped > 0 {
        summary += &format!("; {} of the input skipped", count(skipped, "part"));
    }
    summary + ". Sizes are in bytes.\n"
}

fn where_it_spills(kernel: &Inspected) -> String {
    let by_depth: Vec<_> = kernel.spills_by_loop_depth.iter().collect();
    let mut by_line: Vec<_> = kernel.spills_by_line.iter().collect();
    by_line.sort_by_key(|(_, spilled)| Reverse(spilled.instructions));
    let mut shown = places("loop depth", &by_depth) + &places("source line", &by_line);
    if by_line.is_empty() && !by_depth.is_empty() {
        shown += "Build with -lineinfo to see the source lines.\n";
    }
    shown
}

fn places(title: &str, places: &[(&String, &Spilled)]) -> String {
    if places.is_empty() {
        return String::new();
    }
    let mut table = Table::new([title, "instructions", "stores", "loads"]);
    for (place, Spilled { instructions, traffic, .. }) in places.iter().take(LINES_SHOWN) {
        table.add([
            place.to_string(),
            instructions.to_string(),
            traffic.store_bytes.to_string(),
            traffic.load_bytes.to_string(),
        ]);
    }
    format!("\n{}", table.terminal())
}
