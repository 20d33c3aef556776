//! The tables at the foot of the page: how the rows were made, and what was amiss.

use crate::named_run::NamedRun;
use crate::names::{label, variant};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::{Table, text::or_dash};
use tilespill_store::{Row, environment::Stage};

/// Each stage's machine and tools.
pub fn environment(runs: &[NamedRun<'_>]) -> Table {
    let mut table = Table::new(["stage", "date", "machine", "GPU", "tools", "variables", "command"]);
    for named in runs {
        for stage in &named.run.manifest.stages {
            table.add([
                label(&[&stage.name, &named.name]),
                stage.date.clone(),
                machine_of(stage),
                or_dash(gpu_of(stage)),
                listed(&stage.tools),
                listed(&stage.variables),
                stage.command_line.join(" "),
            ]);
        }
    }
    table
}

fn machine_of(stage: &Stage) -> String {
    let cpu = or_dash(stage.cpu.as_ref());
    let cores = or_dash(stage.cores);
    let gibibytes = or_dash(stage.memory_bytes.map(|bytes| bytes >> 30));
    format!("{cpu}, {cores} cores, {gibibytes} GiB, {}", stage.os)
}

fn gpu_of(stage: &Stage) -> Option<String> {
    let gpu = stage.gpu.as_ref()?;
    Some(format!("{}, CUDA {}, seed {}", gpu.model(), gpu.cuda, or_dash(stage.seed)))
}

fn listed(entries: &BTreeMap<String, String>) -> String {
    let items: Vec<String> = entries.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    items.join("; ")
}

/// What was held fixed in each front end.
pub fn controls(runs: &[NamedRun<'_>]) -> Table {
    let mut distinct = BTreeSet::new();
    for row in runs.iter().flat_map(|named| &named.run.rows) {
        // The flags of a user's own build change from point to point, and control nothing.
        if row.is_ok() && !row.point.is_users_code() {
            distinct.insert([
                row.point.frontend.clone(),
                row.point.assembler.to_string(),
                or_dash(row.compiler.as_ref()),
                or_dash(row.assembler_version.as_ref()),
                row.flags.join(" "),
            ]);
        }
    }
    let mut table = Table::new(["front end", "assembler", "compiler", "assembler version", "flags"]);
    for line in distinct {
        table.add(line);
    }
    table
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Caveat<'a> {
    /// A status, or "warning".
    kind: String,
    text: &'a str,
}

/// Rows that are not `ok`, and warnings, each with how many points it concerns.
pub fn caveats(runs: &[NamedRun<'_>]) -> Table {
    let mut concerned = BTreeMap::<Caveat<'_>, Vec<&Row>>::new();
    for row in runs.iter().flat_map(|named| &named.run.rows) {
        if let Some(text) = &row.message {
            concerned.entry(Caveat { kind: row.status.to_string(), text }).or_default().push(row);
        }
        for text in &row.warnings {
            concerned.entry(Caveat { kind: "warning".into(), text }).or_default().push(row);
        }
    }
    let mut table = Table::new(["kind", "points", "what", "such as"]);
    for (caveat, rows) in concerned {
        table.add([caveat.kind, rows.len().to_string(), caveat.text.into(), full_name(rows[0])]);
    }
    table
}

fn full_name(row: &Row) -> String {
    let point = &row.point;
    label(&[&point.motif, &point.frontend, &point.arch.to_string(), &row.size().to_string(), &variant(point)])
}
