//! From rows to tables, figures, findings and one self-contained page.

mod charts;
mod findings;
mod page;
mod pairs;
pub mod study;
mod svg;
mod tables;

use crate::assemble::Assembler;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::motif::params::SIZE;
use crate::run::{Point, Row, Run, folder::MANIFEST};
use crate::{frontend, motif};
use rayon::prelude::*;
use std::path::Path;

const PAGE: &str = "report.html";
/// A longer cross-check is left to its file.
const TERMINAL_ROWS: usize = 250;

/// A run's rows under the name that sets it apart from the others; empty if it is alone.
struct Named<'a> {
    name: String,
    run: &'a Run,
}

/// Writes the report into `out`, and returns what the terminal should show.
pub fn write(runs: &[Run], out: &Path) -> Result<String> {
    check_destination(runs, out)?;
    let named = name_runs(runs);
    let charts: Vec<_> =
        charts::all(&named).into_par_iter().map(|chart| (svg::draw(&chart), chart)).collect();
    for (picture, chart) in &charts {
        files::write(&out.join("plots").join(format!("{}.svg", chart.file_name)), picture)?;
    }
    let (onsets, cross_check) = (tables::onsets(&named), tables::cross_check(&named));
    let findings = findings::all(&runs.iter().collect::<Vec<_>>());
    for (name, table) in [("onsets", &onsets), ("cross-check", &cross_check)] {
        files::write(&out.join(format!("tables/{name}.md")), table.markdown())?;
        files::write(&out.join(format!("tables/{name}.csv")), table.csv())?;
    }
    files::write(&out.join(PAGE), page::render(&named, &findings, &onsets, &cross_check, &charts))?;

    let mut shown = String::new();
    if cross_check.rows.len() <= TERMINAL_ROWS {
        shown += &format!("{}\n{}\n", tables::CROSS_CHECK_KEY, cross_check.terminal());
    } else {
        text::note(format_args!(
            "the front ends side by side: {}",
            out.join("tables/cross-check.md").display()
        ));
    }
    Ok(format!("{shown}Spill onsets\n{}\nReport: {}\n", onsets.terminal(), out.join(PAGE).display()))
}

/// A report goes into one of its own runs, an empty folder, or over an earlier report.
fn check_destination(runs: &[Run], out: &Path) -> Result<()> {
    let own = runs
        .iter()
        .any(|run| run.root.canonicalize().ok().is_some_and(|root| Some(root) == out.canonicalize().ok()));
    let ours =
        |entry: std::fs::DirEntry| [PAGE, "plots", "tables"].iter().any(|name| entry.file_name() == *name);
    let empty = std::fs::read_dir(out).map_or(true, |mut entries| entries.next().is_none());
    let earlier_report =
        out.join(PAGE).is_file() && std::fs::read_dir(out).is_ok_and(|entries| entries.flatten().all(ours));
    let problem = if ["plots", "tables"].iter().any(|name| out.join(name).is_symlink()) {
        "its plots or tables are a link to somewhere else"
    } else if own || empty || earlier_report {
        return Ok(());
    } else if out.join(MANIFEST).exists() {
        "it holds another run"
    } else {
        "it holds other files"
    };
    Err(Error::input(out.display(), problem, "choose another folder with --out; nothing was changed"))
}

fn name_runs(runs: &[Run]) -> Vec<Named<'_>> {
    let folder = |run: &Run| {
        run.root.file_name().map_or(run.manifest.name.clone(), |name| name.to_string_lossy().into_owned())
    };
    let name = |(index, run): (usize, &Run)| match runs
        .iter()
        .filter(|other| folder(other) == folder(run))
        .count()
    {
        _ if runs.len() == 1 => String::new(),
        1 => folder(run),
        _ => format!("{} {}", folder(run), index + 1),
    };
    runs.iter().enumerate().map(name).zip(runs).map(|(name, run)| Named { name, run }).collect()
}

/// How a point departs from the defaults, its size aside: "max_regs=128 jit".
fn variant(point: &Point) -> String {
    let of_frontend = frontend::find(&point.frontend).map_or(&[][..], |frontend| frontend.axes());
    let axes = || of_frontend.iter().chain(motif::find(&point.motif).map_or(&[][..], |motif| motif.axes()));
    let changed = point.params.0.iter().filter(|(name, value)| {
        *name != SIZE.name && !axes().any(|axis| axis.name == *name && axis.default() == **value)
    });
    let assembler = matches!(point.assembler, Assembler::Ptxas(Some(_)) | Assembler::Jit)
        .then(|| point.assembler.to_string());
    changed.map(|(name, value)| format!("{name}={value}")).chain(assembler).collect::<Vec<_>>().join(" ")
}

/// A series within its motif and architecture: "rust max_regs=128".
pub fn series_name(point: &Point) -> String {
    label(&[&point.frontend, &variant(point)])
}

/// The words that are there, with spaces between.
fn label(words: &[&str]) -> String {
    words.iter().copied().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Front ends in the order of their list, which also fixes their colours.
fn frontend_rank(name: &str) -> usize {
    frontend::ALL.iter().position(|frontend| frontend.name() == name).unwrap_or(frontend::ALL.len())
}

fn duration(us: f64) -> String {
    if us < 1000.0 { format!("{us:.1} µs") } else { format!("{:.2} ms", us / 1000.0) }
}

/// Three significant digits and a letter: 1.54M.
fn compact(value: f64) -> String {
    let (scale, letter) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(scale, _)| value >= *scale)
        .unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.2e}", value / scale).parse().unwrap_or(value);
    format!("{rounded}{letter}")
}

/// A row's rate in the unit that suits its motif, with that unit.
fn throughput(row: &Row) -> Option<(f64, &'static str)> {
    let timing = row.timing.as_ref()?;
    let memory_bound = matches!(row.point.workload()?.limit, Some(motif::Limit::Copy(_)));
    Some(if memory_bound { (timing.gbytes_per_s / 1e3, "TB/s") } else { (timing.gflops / 1e3, "TFLOP/s") })
}
