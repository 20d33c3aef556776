//! Kernels as the terminal shows them.

use super::{remarks::Remarks, short_configs::ShortConfigs};
use crate::diagnostics::remarks;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tilespill_core::cost::assumed::{MANY_TRIPS, TRIPS};
use tilespill_core::kernel::{Form, Spilled, brief_names};
use tilespill_core::text::{count, one_line, or_dash, percent};
use tilespill_core::{Figure, Figures, Kernel, Skipped, Table, pattern, table::Row, table::TERMINAL_WIDTH};
use tilespill_ptx::Arch;
use tilespill_store::formats::listing::{Listed, Totals};

const LINES_SHOWN: usize = 15;
const SKIPPED_SHOWN: usize = 20;
/// In a narrower terminal, a cost's range and the figures that follow from the registers are left to `why` and `--json`.
const WIDTH_FOR_ALL_COLUMNS: u16 = 140;
const HEADER: [&str; 13] = [
    "#",
    "arch",
    "regs",
    "spill st/ld",
    "to shared",
    "array",
    "frame",
    "cost",
    "occupancy",
    "next cliff",
    "max block",
    "kernel",
    "config",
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
    let (mut notes, mut reasons) = (BTreeSet::new(), BTreeSet::new());
    for kernel in kernels {
        let figures = &kernel.figures;
        notes.extend(kernel.notes.iter().cloned());
        if let Some(why) = figures.registers.why() {
            reasons.insert(("registers unknown", why));
            continue;
        }
        if let Some(why) = figures.spill_store_bytes.why() {
            reasons.insert(("spill_store_bytes unknown", why));
        } else if let Some(why) = figures.shared_spill_store_bytes.why() {
            reasons.insert(("shared_spill_store_bytes unknown", why));
        }
        match &figures.occupancy {
            Figure::Known(_) => {}
            Figure::Bounded { why, .. } => _ = reasons.insert(("occupancy is an upper bound", why)),
            Figure::Unknown(why) => _ = reasons.insert(("occupancy unknown", why)),
        }
    }
    notes.extend(reasons.into_iter().map(|(what, why)| format!("{what}: {why}")));
    notes
}

/// As "35", "3.5k" or "350M".
fn rounded(cycles: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) = units.into_iter().find(|&(unit, _)| cycles >= unit).unwrap_or((1.0, ""));
    let decimals = usize::from(unit > 1.0 && cycles < 10.0 * unit);
    format!("{:.decimals$}{suffix}", cycles / unit)
}

/// All but its number, its name and its config.
fn figures(Listed { kernel, cost, cost_range, .. }: &Listed) -> [String; 10] {
    let figures = &kernel.figures;
    let has_room = TERMINAL_WIDTH.get().is_none_or(|&width| width >= WIDTH_FOR_ALL_COLUMNS);
    let cliff = kernel.next_cliff.filter(|_| has_room).map(|cliff| {
        let bound = if figures.shared_bytes.is_known() { "" } else { "≤ " };
        format!("{bound}{} at {} regs", percent(cliff.occupancy), cliff.registers)
    });
    let to_shared = stores_and_loads(&figures.shared_spill_store_bytes, &figures.shared_spill_load_bytes);
    let bound = if figures.spill_store_bytes.is_known() { "" } else { "≤ " };
    let in_words =
        |ends: [f64; 2]| if has_room { format!(" ({})", ends.map(rounded).join("-")) } else { "?".into() };
    let range = cost_range.map_or(String::new(), in_words);
    [
        or_dash(kernel.target),
        figures.registers.to_string(),
        local_spills(kernel),
        or_dash(Some(to_shared).filter(|bytes| bytes != "0/0")),
        or_dash(Some(figures.loop_array_bytes.least()).filter(|&bytes| bytes > 0)),
        figures.stack_bytes.to_string(),
        or_dash(
            cost.filter(|&cycles| cycles > 0.0).map(|cycles| format!("{bound}{:.0}{range}", cycles.ceil())),
        ),
        occupancy(figures),
        or_dash(cliff),
        or_dash(kernel.largest_block.filter(|_| has_room)),
    ]
}

/// The folder that all their files lie in.
fn common_folder<'a>(kernels: &[&'a Kernel]) -> &'a Path {
    let files = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.source.as_str()));
    let mut folders = files.first().into_iter().flat_map(|&first| Path::new(first).ancestors().skip(1));
    folders
        .find(|folder| files.iter().all(|file| Path::new(file).starts_with(folder)))
        .unwrap_or(Path::new(""))
}

/// `listed` are those to show, and `totals` are of the whole input. Stubs are only counted, unless there is nothing else.
pub fn render(listed: &[&Listed], configs: &ShortConfigs, totals: Totals, skipped: &[Skipped]) -> String {
    let (stubs, others): (Vec<&Listed>, Vec<&Listed>) = listed.iter().partition(|it| it.kernel.stub);
    let (listed, stubs) = if others.is_empty() { (stubs, 0) } else { (others, stubs.len()) };
    let kernels = Vec::from_iter(listed.iter().map(|it| &it.kernel));
    let several_sources = kernels.iter().any(|kernel| kernel.source != kernels[0].source);
    let (folder, told_apart) = (common_folder(&kernels), configs.tell_apart(kernels.iter().copied()));
    let names = brief_names::told_apart(kernels.iter().map(|kernel| kernel.demangled.as_str()));

    let row_and_remarks = |(index, (listed, is_told_apart)): (usize, (&&Listed, bool))| {
        let kernel = &listed.kernel;
        let mut name = names[kernel.demangled.as_str()].clone();
        if several_sources && !is_told_apart {
            let file = Path::new(&kernel.source);
            name += &format!("  [{}]", file.strip_prefix(folder).unwrap_or(file).display());
        }
        let cells = [(index + 1).to_string()].into_iter().chain(figures(listed));
        (Row::new(cells.chain([name, or_dash(configs.of(kernel))])), remarks(kernel))
    };
    let rows: Vec<_> = listed.par_iter().zip(told_apart).enumerate().map(row_and_remarks).collect();
    let mut table = Table::new(HEADER);
    let mut below = Remarks::default();
    for (number, (row, remarks)) in (1..).zip(rows) {
        table.push(row);
        remarks.into_iter().for_each(|remark| below.add(number, "", remark));
    }

    let mut shown = if kernels.is_empty() { String::new() } else { table.without_empty_columns().terminal() };
    let notes = notes(&kernels).into_iter().map(|note| format!("note: {note}"));
    shown.extend(below.lines().into_iter().chain(notes).map(|line| one_line(&line) + "\n"));
    if let [kernel] = kernels[..] {
        shown += &where_it_spills(kernel);
    }
    shown + &list_skipped(skipped) + &summary(listed.len(), stubs, totals, skipped.len()) + &legend(&listed)
}

/// Of the columns that appear.
fn legend(listed: &[&Listed]) -> String {
    let mut legend = " Sizes are in bytes".to_owned();
    if listed.iter().any(|it| it.cost > Some(0.0)) {
        legend += ", and cost is a warp's predicted cycles";
    }
    if listed.iter().any(|it| it.cost_range.is_some()) {
        legend += &format!(" at {TRIPS} trips (1-{MANY_TRIPS}) of a loop with no known count");
    }
    if listed.is_empty() { "\n".into() } else { legend + ".\n" }
}

/// What to run on the worst kernel, if it has a fault and its code is at hand.
pub fn next_command(worst: &Kernel, paths: &[PathBuf], gpus: &[Arch]) -> Option<String> {
    let has_code =
        !matches!(worst.form, Some(Form::Log | Form::Export)) && worst.figures.registers.is_known();
    let is_in = |path: &&PathBuf| {
        Path::new(&worst.source).starts_with(path) || worst.input.as_deref() == path.to_str()
    };
    let path = paths.iter().find(is_in).filter(|_| has_code && worst.may_spill())?;
    let gpu = worst.arch.filter(|_| !gpus.is_empty()).map_or(String::new(), |gpu| format!(" --arch {gpu}"));
    let (path, name) = (quoted(&path.to_string_lossy()), quoted(&brief_names::brief(&worst.demangled)));
    let kernel = if worst.demangled.contains(name.trim_matches('\'')) && name.len() <= 80 {
        format!(" --kernel {name}")
    } else {
        String::new()
    };
    Some(
        one_line(&format!(
            "Next: `tilespill why {path}{gpu}{kernel}` names what it holds, and `advise` tries changes."
        )) + "\n",
    )
}

/// As one word of a shell's.
fn quoted(text: &str) -> String {
    if pattern!(r"^[\w./][\w./:@+-]*$").is_match(text) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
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

fn summary(shown: usize, stubs: usize, totals: Totals, skipped: usize) -> String {
    let mut summary = format!("{}, {} that spill or may", count(totals.kernels, "kernel"), totals.may_spill);
    if totals.cannot_launch > 0 {
        summary += &format!(", {} that cannot launch", totals.cannot_launch);
    }
    if stubs > 0 {
        summary += &format!("; {} left out, which only print and trap", count(stubs, "stub"));
    }
    if shown + stubs < totals.kernels {
        summary += &format!("; {shown} shown");
    }
    if skipped > 0 {
        summary += &format!("; {} of the input skipped", count(skipped, "part"));
    }
    summary + "."
}

fn where_it_spills(kernel: &Kernel) -> String {
    let by_depth: Vec<_> = kernel.spills_by_loop_depth.iter().collect();
    let mut by_line: Vec<_> = kernel.spills_by_line.iter().collect();
    by_line.sort_by_key(|(_, spilled)| Reverse(spilled.instructions));
    let mut shown = places("loop depth", &by_depth) + &places("source line", &by_line);
    if by_line.is_empty() && !by_depth.is_empty() {
        shown += &format!("For the source lines, {}.\n", kernel.language().table().line_info);
    } else if !by_line.is_empty() {
        shown += "These are the lines of the spill code, and not of the values that are spilled.\n";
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
