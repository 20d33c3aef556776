//! The onset table, and the front ends side by side.

use super::{Named, duration, frontend_rank, label, variant};
use crate::base::text::{Table, or_dash};
use crate::run::onset::{self, Onset, State};
use crate::run::{Row, Status};
use std::collections::{BTreeMap, BTreeSet};

pub const CROSS_CHECK_KEY: &str = "Registers / bytes of spill stores / measured time, if run. * is warp-specialised: its register count misleads.";

/// The onsets of the series that have anything to say.
fn known_onsets(rows: &[Row]) -> Vec<Onset> {
    let built = |rows: &[&Row]| rows.iter().any(|row| row.is_ok() || row.status.is_failure());
    onset::by_series(rows)
        .into_iter()
        .filter(|(_, rows)| built(rows))
        .map(|(series, rows)| Onset::of(series, &rows))
        .collect()
}

/// Between the last clean value and the first that spills.
pub fn bracket(state: State, clean: Option<u32>, spilling: Option<u32>) -> String {
    match state {
        State::Found => format!("({}, {}]", or_dash(clean), or_dash(spilling)),
        State::None => format!("> {}", or_dash(clean)),
        State::BelowRange => format!("≤ {}", or_dash(spilling)),
        State::Unknown => "unknown".into(),
    }
}

pub fn onsets(runs: &[Named<'_>]) -> Table {
    let mut table = Table::new([
        "motif",
        "arch",
        "front end",
        "variant",
        "last clean",
        "onset",
        "in live values",
        "note",
    ]);
    let mut all: Vec<_> = runs
        .iter()
        .flat_map(|named| known_onsets(&named.run.rows).into_iter().map(move |onset| (named, onset)))
        .collect();
    all.sort_by_key(|(_, Onset { series, .. })| {
        (series.motif.clone(), series.arch, frontend_rank(&series.frontend))
    });
    for (named, found) in all {
        let note = match found.state {
            _ if !found.monotonic => "not monotonic: a larger size is clean",
            State::Found => "",
            State::None => "no size spills",
            State::BelowRange => "the least size spills",
            State::Unknown => "a size near it failed",
        };
        table.add([
            found.series.motif.clone(),
            found.series.arch.to_string(),
            found.series.frontend.clone(),
            label(&[&variant(&found.series), &named.name]),
            or_dash(found.last_clean),
            or_dash(found.onset),
            bracket(found.state, found.last_clean_live_values, found.onset_live_values),
            note.into(),
        ]);
    }
    table
}

fn cell(row: &Row) -> String {
    if !row.is_ok() {
        return row.status.to_string();
    }
    let mark = if row.figures.warp_specialised == Some(true) { "*" } else { "" };
    let time =
        row.timing.as_ref().map_or(String::new(), |timing| format!(" / {}", duration(timing.median_us)));
    format!("{}{mark} / {}{time}", or_dash(row.figures.registers), or_dash(row.figures.spill_stores()))
}

pub fn cross_check(runs: &[Named<'_>]) -> Table {
    // Sizes sort before the onset, which closes each block.
    let mut lines = BTreeMap::<_, BTreeMap<_, String>>::new();
    let mut columns = BTreeSet::new();
    for named in runs {
        let rows = named.run.rows.iter().filter(|row| row.status == Status::Ok || row.status.is_failure());
        let sized = rows.map(|row| (row.point.clone(), Ok(row.size()), cell(row)));
        let onsets = known_onsets(&named.run.rows)
            .into_iter()
            .map(|found| (found.series, Err(()), bracket(found.state, found.last_clean, found.onset)));
        for (point, size, text) in sized.chain(onsets) {
            let column = (frontend_rank(&point.frontend), label(&[&point.frontend, &named.name]));
            columns.insert(column.clone());
            lines
                .entry((point.motif.clone(), point.arch, variant(&point), size))
                .or_default()
                .insert(column, text);
        }
    }
    let mut table = Table::new(
        ["motif", "arch", "variant", "size"].into_iter().chain(columns.iter().map(|(_, name)| name.as_str())),
    );
    for ((motif, arch, variant, size), mut cells) in lines {
        let start = [motif, arch.to_string(), variant, size.map_or("onset".into(), |size| size.to_string())];
        table.add(
            start.into_iter().chain(columns.iter().map(|column| cells.remove(column).unwrap_or_default())),
        );
    }
    table
}

/// Each stage's machine and tools.
pub fn environment(runs: &[Named<'_>]) -> Table {
    let mut table = Table::new(["stage", "date", "machine", "GPU", "tools", "variables", "command"]);
    let list = |entries: &BTreeMap<String, String>| {
        entries.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join("; ")
    };
    for (named, stage) in
        runs.iter().flat_map(|named| named.run.manifest.stages.iter().map(move |stage| (named, stage)))
    {
        let memory = or_dash(stage.memory_bytes.map(|bytes| bytes >> 30));
        table.add([
            label(&[&stage.name, &named.name]),
            stage.date.clone(),
            format!(
                "{}, {} cores, {memory} GiB, {}",
                or_dash(stage.cpu.as_ref()),
                or_dash(stage.cores),
                stage.os
            ),
            or_dash(
                stage
                    .gpu
                    .as_ref()
                    .map(|gpu| format!("{}, CUDA {}, seed {}", gpu.model(), gpu.cuda, or_dash(stage.seed))),
            ),
            list(&stage.tools),
            list(&stage.variables),
            stage.command_line.join(" "),
        ]);
    }
    table
}

/// What was held fixed in each front end.
pub fn controls(runs: &[Named<'_>]) -> Table {
    let mut table = Table::new(["front end", "assembler", "compiler", "assembler version", "flags"]);
    let rows = runs
        .iter()
        .flat_map(|named| &named.run.rows)
        .filter(|row| row.is_ok() && row.point.frontend != crate::frontend::command::NAME);
    let line = |row: &Row| {
        let (compiler, version) = (or_dash(row.compiler.as_ref()), or_dash(row.assembler_version.as_ref()));
        [row.point.frontend.clone(), row.point.assembler.to_string(), compiler, version, row.flags.join(" ")]
    };
    rows.map(line).collect::<BTreeSet<_>>().into_iter().for_each(|line| table.add(line));
    table
}

/// Rows that are not `ok`, and warnings, each with how many points it concerns.
pub fn caveats(runs: &[Named<'_>]) -> Table {
    let mut counts = BTreeMap::<_, (usize, &Row)>::new();
    for row in runs.iter().flat_map(|named| &named.run.rows) {
        let message = row.message.iter().map(|message| (row.status.to_string(), message));
        for key in message.chain(row.warnings.iter().map(|warning| ("warning".into(), warning))) {
            counts.entry(key).or_insert((0, row)).0 += 1;
        }
    }
    let mut table = Table::new(["kind", "points", "what", "such as"]);
    for ((kind, what), (count, row)) in counts {
        let Row { point, .. } = row;
        table.add([
            kind,
            count.to_string(),
            what.clone(),
            label(&[
                &point.motif,
                &point.frontend,
                &point.arch.to_string(),
                &row.size().to_string(),
                &variant(point),
            ]),
        ]);
    }
    table
}
