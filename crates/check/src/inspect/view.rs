//! Kernels as the terminal shows them.

use super::short_configs::ShortConfigs;
use crate::diagnostics::remarks;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use tilespill_core::text::{count, one_line, or_dash, percent};
use tilespill_core::{Figure, Figures, Kernel, Skipped, Table, kernel::Spilled};
use tilespill_store::formats::listing::Totals;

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

fn local_spills(kernel: &Kernel) -> String {
    let figures = &kernel.figures;
    match kernel.executed_spills() {
        Some((_, count)) if figures.spill_store_bytes.most().is_none() => format!("{count} executed"),
        _ => stores_and_loads(&figures.spill_store_bytes, &figures.spill_load_bytes),
    }
}

/// With what limits it.
fn occupancy(figures: &Figures) -> String {
    if figures.launches.is_false() {
        return "cannot launch".into();
    }
    let limit = figures.occupancy_limit.value().or(figures.limit_at_best);
    let limit = limit.map_or(String::new(), |limit| format!(" ({})", limit.name()));
    or_dash(figures.occupancy_in_words().map(|share| share + &limit))
}

/// What was done to read the kernels, and why figures are missing. Each is said once.
fn notes(kernels: &[&Kernel]) -> BTreeSet<String> {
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

fn row(number: usize, kernel: &Kernel, with_source: bool) -> Vec<String> {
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

/// `kernels` are those to show, and `totals` are of the whole input.
pub fn render(kernels: &[&Kernel], configs: &ShortConfigs, totals: Totals, skipped: &[Skipped]) -> String {
    let several_sources = kernels.iter().any(|kernel| kernel.source != kernels[0].source);
    let has_configs = kernels.iter().any(|kernel| kernel.config.is_some());
    let told_apart = configs.tell_apart(kernels.iter().copied());
    let mut table = Table::new(HEADER.into_iter().chain(has_configs.then_some("config")));
    let mut below = Vec::new();
    for (number, (kernel, is_told_apart)) in (1..).zip(kernels.iter().zip(told_apart)) {
        let mut cells = row(number, kernel, several_sources && !is_told_apart);
        if has_configs {
            cells.push(or_dash(configs.of(kernel)));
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

fn where_it_spills(kernel: &Kernel) -> String {
    let by_depth: Vec<_> = kernel.spills_by_loop_depth.iter().collect();
    let mut by_line: Vec<_> = kernel.spills_by_line.iter().collect();
    by_line.sort_by_key(|(_, spilled)| Reverse(spilled.instructions));
    let mut shown = places("loop depth", &by_depth) + &places("source line", &by_line);
    if by_line.is_empty() && !by_depth.is_empty() {
        shown += "Build with -lineinfo to see the source lines.\n";
    } else if !by_line.is_empty() {
        shown +=
            "These are the lines of the spill code. `tilespill why` names the values that are spilled.\n";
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
