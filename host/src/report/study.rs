//! The study: a verdict on each hypothesis, made from the rows of the built-in sweeps.

use super::findings::{self, numbers, vary};
use super::pairs::{self, Pair, Tally};
use super::{compact, frontend_rank, label, tables::bracket, throughput, variant};
use crate::assemble::Assembler;
use crate::base::error::{At, Error, Result};
use crate::base::{files, text::Table, text::or_dash};
use crate::diagnose::ncu;
use crate::motif::params::{self as axis, Value};
use crate::run::onset::{self, Onset, State};
use crate::run::{Point, Row, Run, folder::MANIFEST};
use minijinja::{Environment, context, value::Serde};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The first line of a study, by which it is told from a README that someone wrote.
const MARK: &str = "<!-- Written by `tilespill study` from the rows beside it. -->";
const FAMILIES: [&str; 3] = ["unroll", "tile", "reduction"];

/// Writes `README.md` into a folder of runs.
pub fn write(folder: &Path) -> Result<PathBuf> {
    let mut roots: Vec<_> = std::fs::read_dir(folder)
        .at("read", folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|root| root.join(MANIFEST).exists())
        .collect();
    roots.sort();
    let (runs, path) =
        (roots.iter().map(|root| Run::read(root)).collect::<Result<Vec<_>>>()?, folder.join("README.md"));
    if runs.is_empty() {
        return Err(Error::input(
            folder.display(),
            "it holds no run folders",
            "name the folder above the runs, such as results",
        ));
    }
    if path.exists() && !files::read_text(&path)?.starts_with(MARK) {
        return Err(Error::input(path.display(), "it is not a study", "move it away; nothing was changed"));
    }
    files::write(&path, format!("{MARK}\n{}\n", render(&runs.iter().collect::<Vec<_>>())))?;
    Ok(path)
}

fn render(runs: &[&Run]) -> String {
    let named = |name: &str| runs.iter().copied().filter(|run| run.manifest.name == name).collect::<Vec<_>>();
    let rows = || runs.iter().flat_map(|run| &run.rows);
    let unhinted = |row: &Row| row.point.params.get(axis::OCCUPANCY_HINT).is_none();
    let uncapped = |row: &Row| row.point.params.get(axis::MAX_REGS).is_none();
    let default_warps = |row: &Row| {
        row.point.params.nominal_threads() == 128 && row.point.params.get(axis::NUM_WORKER_WARPS).is_none()
    };
    let when = |wanted: bool, points: Vec<Point>| if wanted { points } else { Vec::new() };
    let values = context! {
        runs => inventory(runs).markdown(),
        findings => Serde(findings::all(runs)),
        rule => pairs::RULE,
        backend => Serde(effect(&between_frontends(&named("backend"), "triton", "tileir"))),
        same_source => Serde(effect(&between_frontends(runs, "triton", "triton-tileir"))),
        hint => Serde(effect(&pairs::find(&named("occupancy"), |row| when(unhinted(row), vary(row, axis::OCCUPANCY_HINT, numbers(1..=32)))))),
        cap => Serde(effect(&pairs::find(&named("occupancy"), |row| when(uncapped(row), vary(row, axis::MAX_REGS, numbers(16..=255)))))),
        warps => Serde(effect(&pairs::find(&named("occupancy"), |row| {
            when(default_warps(row), [axis::NUM_WARPS, axis::NUM_WORKER_WARPS].into_iter().flat_map(|axis| vary(row, axis, numbers([8, 16, 32]))).collect())
        }))),
        onset => Serde(onsets(&named("onset"))),
        access => Serde(effect(&pairs::find(&named("access"), |row| vary(row, axis::ACCESS, [Value::Word("descriptor".into())])))),
        num_ctas => Serde(effect(&pairs::find(&named("num-ctas"), |row| vary(row, axis::NUM_CTAS, numbers([2]))))),
        approx => Serde(effect(&pairs::find(&named("math-mode"), |row| vary(row, axis::APPROX, [Value::Flag(true)])))),
        ftz => Serde(effect(&pairs::find(&named("math-mode"), |row| vary(row, axis::FTZ, [Value::Flag(true)])))),
        releases => Serde(effect(&pairs::find(runs, |row| when(matches!(row.point.assembler, Assembler::Ptxas(Some(_))), vec![row.point.through(Assembler::Ptxas(None))])))),
        jit => Serde(effect(&against_the_jit(runs))),
        fewer_but_slower => Serde(fewer_but_slower(runs)),
        prediction => Serde(prediction(rows())),
        speed => speed(&named("speed")).markdown(),
    };
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment.render_str(include_str!("study.md"), values).expect("the template is tested")
}

fn inventory(runs: &[&Run]) -> Table {
    let mut table = Table::new(["run", "points", "compiled", "timed", "profiled", "failed", "GPU"]);
    for run in runs {
        let count = |wanted: fn(&Row) -> bool| run.rows.iter().filter(|row| wanted(row)).count().to_string();
        let counts = [
            count(|_| true),
            count(Row::is_ok),
            count(|row| row.timing.is_some()),
            count(|row| row.profile.is_some()),
            count(|row| row.status.is_failure()),
        ];
        let name = run.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        table.add(
            [name].into_iter().chain(counts).chain([or_dash(run.manifest.gpu().map(|gpu| gpu.model()))]),
        );
    }
    table
}

/// Rows of two front ends at the same size, both at their defaults.
fn between_frontends<'a>(runs: &[&'a Run], from: &str, to: &str) -> Vec<Pair<'a>> {
    let key = |row: &Row| (row.point.motif.clone(), row.point.arch, row.size(), variant(&row.point));
    let twins: BTreeMap<_, _> = runs
        .iter()
        .flat_map(|run| &run.rows)
        .filter(|row| row.point.frontend == to)
        .map(|row| (key(row), &row.point))
        .collect();
    pairs::find(runs, |row| {
        twins
            .get(&key(row))
            .filter(|_| row.point.frontend == from)
            .map(|&point| point.clone())
            .into_iter()
            .collect()
    })
}

/// The ptxas of the driver's own release, and the driver.
fn against_the_jit<'a>(runs: &[&'a Run]) -> Vec<Pair<'a>> {
    let release = |row: &Row| {
        row.assembler_version.as_ref().and_then(|version| Some(version.rsplit_once('.')?.0.to_owned()))
    };
    let mut pairs = pairs::find(runs, |row| vec![row.point.through(Assembler::Jit)]);
    pairs.retain(|pair| release(pair.before) == release(pair.after) && pair.before.flags == pair.after.flags);
    pairs
}

/// What one change did: a table by motif, front end and architecture, and the totals for a verdict.
fn effect(pairs: &[Pair<'_>]) -> serde_json::Value {
    let mut groups = BTreeMap::<_, Vec<Pair<'_>>>::new();
    for pair in pairs {
        let point = &pair.before.point;
        groups
            .entry((&point.motif, frontend_rank(&point.frontend), &point.frontend, point.arch))
            .or_default()
            .push(*pair);
    }
    let changed = |pairs: &[Pair<'_>], figure: fn(&Row) -> Option<f64>| {
        let count = |wanted| {
            pairs
                .iter()
                .filter(|pair| figure(pair.after).partial_cmp(&figure(pair.before)) == Some(wanted))
                .count()
        };
        (count(std::cmp::Ordering::Less), count(std::cmp::Ordering::Greater))
    };
    let figures: [fn(&Row) -> Option<f64>; 3] = [
        |row| row.figures.registers.map(f64::from),
        |row| row.figures.spill_stores().map(f64::from),
        |row| row.figures.occupancy,
    ];
    let mut table = Table::new([
        "motif",
        "from",
        "arch",
        "pairs",
        "registers ↓/↑",
        "spills ↓/↑",
        "occupancy ↓/↑",
        "time",
    ]);
    for ((motif, _, frontend, arch), group) in &groups {
        let moves = figures.map(|figure| changed(group, figure)).map(|(fell, rose)| format!("{fell}/{rose}"));
        let tally = Tally::of(group);
        let time = if tally.timed() > 0 { tally.to_string() } else { "compiled, not run".into() };
        table.add(
            [motif.to_string(), frontend.to_string(), arch.to_string(), group.len().to_string()]
                .into_iter()
                .chain(moves)
                .chain([time]),
        );
    }
    let ([registers, spills, occupancy], tally) =
        (figures.map(|figure| changed(pairs, figure)), Tally::of(pairs));
    let real = || pairs.iter().filter_map(|pair| Some((pair.real_gain()?, pair)));
    let best = real().filter(|(gain, _)| *gain > 1.0).max_by(|a, b| a.0.total_cmp(&b.0));
    let worst = real().filter(|(gain, _)| *gain < 1.0).min_by(|a, b| a.0.total_cmp(&b.0));
    json!({
        "pairs": pairs.len(), "table": table.markdown(), "registers": registers, "spills": spills, "occupancy": occupancy,
        "timed": tally.timed(), "faster": tally.faster, "slower": tally.slower, "tally": tally.to_string(),
        "best": best.map(|(_, pair)| pair.describe()), "worst": worst.map(|(_, pair)| pair.describe()),
    })
}

/// The onsets in live values, and where two front ends' brackets do not overlap.
fn onsets(runs: &[&Run]) -> serde_json::Value {
    let mut cells = BTreeMap::<_, BTreeMap<_, Onset>>::new();
    for found in
        runs.iter().flat_map(|run| onset::all(&run.rows)).filter(|found| found.state != State::Unknown)
    {
        let series = &found.series;
        cells
            .entry((series.motif.clone(), series.arch))
            .or_default()
            .insert((frontend_rank(&series.frontend), series.frontend.clone()), found);
    }
    let columns: BTreeSet<_> = cells.values().flat_map(BTreeMap::keys).cloned().collect();
    let mut table = Table::new(
        ["motif", "arch"].into_iter().chain(columns.iter().map(|(_, name)| name.as_str())).chain(["differ"]),
    );
    let mut differing = BTreeMap::<_, Vec<&tilespill_ptx::Arch>>::new();
    for ((motif, arch), found) in &cells {
        let first_spill = found.values().filter_map(|found| found.onset_live_values).min();
        let differ = first_spill
            .is_some_and(|spill| found.values().any(|found| found.last_clean_live_values >= Some(spill)));
        differing.entry(motif).or_default().extend(differ.then_some(arch));
        let cell = |column| {
            found.get(column).map_or("-".into(), |found| {
                bracket(found.state, found.last_clean_live_values, found.onset_live_values)
            })
        };
        table.add(
            [motif.clone(), arch.to_string()]
                .into_iter()
                .chain(columns.iter().map(cell))
                .chain([if differ { "yes" } else { "no" }.into()]),
        );
    }
    json!({"table": table.markdown(), "differing": differing})
}

/// Among all builds of one motif, front end and size: pairs in which the one that spills less is really slower.
fn fewer_but_slower(runs: &[&Run]) -> serde_json::Value {
    let knobs = [
        axis::MAX_REGS,
        axis::MIN_BLOCKS,
        axis::OCCUPANCY_HINT,
        axis::SMEM_SPILLING,
        axis::NUM_CTAS,
        axis::ACCESS,
    ];
    let values = || {
        numbers(1..=255).chain([
            Value::Unset,
            Value::Flag(false),
            Value::Flag(true),
            Value::Word("pointer".into()),
            Value::Word("descriptor".into()),
        ])
    };
    let mut pairs =
        pairs::find(runs, |row| match row.timing.is_some() && row.figures.spills() == Some(true) {
            true => knobs
                .into_iter()
                .flat_map(|knob| vary(row, knob, values().filter(|value| knob.allows(value))))
                .collect(),
            false => Vec::new(),
        });
    pairs.retain(Pair::spills_fall);
    let mut slower: Vec<_> =
        pairs.iter().filter_map(|pair| Some((pair.real_gain().filter(|gain| *gain < 1.0)?, pair))).collect();
    slower.sort_by(|a, b| a.0.total_cmp(&b.0));
    json!({"tally": Tally::of(&pairs).to_string(), "examples": slower.iter().take(3).map(|(_, pair)| pair.describe()).collect::<Vec<_>>()})
}

/// Predicted against executed spill instructions, on each distinct spilling point that was profiled.
fn prediction<'a>(rows: impl Iterator<Item = &'a Row>) -> serde_json::Value {
    let spilling = rows
        .filter(|row| row.is_ok() && row.figures.spills() == Some(true) && row.metric(ncu::SPILLS).is_some());
    let distinct: BTreeMap<_, _> = spilling.map(|row| (row.order(), row)).collect();
    let close = |row: &Row| {
        let both = row.predicted_spill_instructions.zip(row.metric(ncu::SPILLS));
        both.is_some_and(|(predicted, executed)| (predicted as f64 - executed).abs() <= 0.01 * executed)
    };
    let (mut counts, mut misses) =
        (BTreeMap::<_, (usize, usize)>::new(), Table::new(["point", "predicted", "executed"]));
    for row in distinct.values() {
        let count = counts.entry((&row.point.motif, &row.point.frontend)).or_default();
        *count = (count.0 + usize::from(close(row)), count.1 + 1);
        if !close(row) {
            let predicted = row
                .predicted_spill_instructions
                .map(|count| compact(count as f64))
                .or(row.unknown.get("predicted_spill_instructions").cloned());
            let name = label(&[
                &row.point.motif,
                &row.point.frontend,
                &row.size().to_string(),
                &variant(&row.point),
            ]);
            misses.add([name, or_dash(predicted), or_dash(row.metric(ncu::SPILLS).map(compact))]);
        }
    }
    let mut table = Table::new(["motif", "front end", "within 1%", "spilling points"]);
    counts.iter().for_each(|((motif, frontend), (close, all))| {
        table.add([motif.to_string(), frontend.to_string(), close.to_string(), all.to_string()])
    });
    let in_families = counts.iter().filter(|((motif, _), _)| FAMILIES.contains(&motif.as_str()));
    let (close, all) = in_families.fold((0, 0), |sum, (_, count)| (sum.0 + count.0, sum.1 + count.1));
    json!({"close": close, "all": all, "table": table.markdown(), "misses": (!misses.rows.is_empty()).then(|| misses.markdown())})
}

/// Each front end's best clean point against its limit: for each size where the motif is memory-bound.
fn speed(runs: &[&Run]) -> Table {
    let mut best = BTreeMap::<_, (&Row, f64)>::new();
    for row in runs.iter().flat_map(|run| &run.rows).filter(|row| row.figures.spills() == Some(false)) {
        let Some(fraction) = row.timing.as_ref().and_then(|timing| timing.limit_fraction) else { continue };
        let size = throughput(row).is_some_and(|(_, unit)| unit == "TB/s").then(|| row.size());
        let entry = best
            .entry((&row.point.motif, size, frontend_rank(&row.point.frontend)))
            .or_insert((row, fraction));
        *entry = if fraction > entry.1 { (row, fraction) } else { *entry };
    }
    let mut table = Table::new(["motif", "front end", "best point", "rate", "limit", "share of it"]);
    for (row, fraction) in best.into_values() {
        table.add([
            row.point.motif.clone(),
            row.point.frontend.clone(),
            label(&[&format!("size={}", row.size()), &variant(&row.point)]),
            or_dash(throughput(row).map(|(rate, unit)| format!("{} {unit}", compact(rate)))),
            or_dash(row.timing.as_ref().and_then(|timing| timing.limit.as_ref())),
            format!("{:.1}%", 100.0 * fraction),
        ]);
    }
    table
}
