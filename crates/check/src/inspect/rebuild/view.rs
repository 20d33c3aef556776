//! One table for a cache that was built again: a row for each config, and a column for each GPU.

use crate::inspect::record::Inspected;
use crate::inspect::view::{remarks, told_apart};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tilespill_core::table::Table;
use tilespill_core::text::{count, one_line, or_dash, percent};
use tilespill_ptx::Arch;

/// What a launch can run out of, as `launch_problem` words it.
const RESOURCES: [&str; 3] = ["shared memory", "tensor memory", "registers"];

/// Whether a build counts, and the words for one and for several that do.
type Tally = (fn(&Inspected) -> bool, &'static str, &'static str);

const TALLIES: [Tally; 6] = [
    (|build| build.spills().is_true(), "spills", "spill"),
    (Inspected::has_collapsed, "collapses", "collapse"),
    (does_not_compile, "does not compile", "do not compile"),
    (|build| build.figures.launches.is_false(), "cannot launch", "cannot launch"),
    (|build| !build.spills().is_known() && !does_not_compile(build), "is unknown", "are unknown"),
    (is_worse, "is worse than cached", "are worse than cached"),
];

/// One config of one kernel.
pub struct Row<'a> {
    cached: &'a Inspected,
    /// All but the cached one, by GPU.
    builds: BTreeMap<Option<Arch>, &'a Inspected>,
    /// Its kernel for the earliest GPU, which has the config as tables show it.
    named: &'a Inspected,
}

fn does_not_compile(build: &Inspected) -> bool {
    build.rebuilt.as_ref().is_some_and(|rebuilt| rebuilt.compiles == Some(false))
}

fn is_worse(build: &Inspected) -> bool {
    build.against_cached.as_ref().is_some_and(|against| against.worse == Some(true))
}

impl Row<'_> {
    fn on(&self, gpu: Option<Arch>) -> Option<&Inspected> {
        self.builds.get(&gpu).copied().or((self.cached.arch == gpu).then_some(self.cached))
    }

    pub fn may_spill(&self) -> bool {
        self.cached.may_spill() || self.builds.values().any(|build| build.may_spill())
    }

    fn has(&self, test: fn(&Inspected) -> bool) -> bool {
        self.builds.values().any(|build| test(build))
    }
}

/// Configs that cannot run somewhere come first, then those that got worse. Otherwise the order is kept.
pub fn rows(kernels: &[Inspected]) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut places = BTreeMap::new();
    for kernel in kernels {
        let Some(cached) = &kernel.cached else { continue };
        let place = *places.entry(Arc::as_ptr(cached)).or_insert_with(|| {
            rows.push(Row { cached, builds: BTreeMap::new(), named: kernel });
            rows.len() - 1
        });
        if kernel.arch < rows[place].named.arch {
            rows[place].named = kernel;
        }
        if !kernel.is_the_cached_build() {
            rows[place].builds.insert(kernel.arch, kernel);
        }
    }
    let cannot_run = |build: &Inspected| does_not_compile(build) || build.figures.launches.is_false();
    rows.sort_by_key(|row| Reverse((row.has(cannot_run), row.has(is_worse))));
    rows
}

/// `shown` are some of `all`.
pub fn render(shown: &[&Row<'_>], all: &[Row<'_>]) -> String {
    let gpus: BTreeSet<Option<Arch>> = all.iter().flat_map(|row| row.builds.keys().copied()).collect();
    let mut text = table(shown, &gpus).terminal();
    let mut below = Vec::new();
    for (number, row) in (1..).zip(shown) {
        for (gpu, build) in &row.builds {
            below.extend(
                findings(build).iter().map(|finding| format!("#{number} {}: {finding}", or_dash(*gpu))),
            );
        }
    }
    let builds = all.iter().flat_map(|row| row.builds.values().copied());
    let notes: BTreeSet<&String> = builds.flat_map(|build| &build.notes).collect();
    below.extend(notes.iter().map(|note| format!("note: {note}")));

    below.push(summary("cached", all.iter().map(|row| row.cached).collect()));
    for gpu in gpus {
        below.push(summary(&or_dash(gpu), all.iter().filter_map(|row| row.on(gpu)).collect()));
    }
    let part = if shown.len() < all.len() { format!("{} shown. ", shown.len()) } else { String::new() };
    below.push(format!(
        "{part}Percentages are occupancy, and spills are bytes of stores/loads. Compiled, not run."
    ));
    for line in below {
        text += &(one_line(&line) + "\n");
    }
    text
}

fn table(rows: &[&Row<'_>], gpus: &BTreeSet<Option<Arch>>) -> Table {
    let cached_gpus: BTreeSet<Option<Arch>> = rows.iter().map(|row| row.cached.arch).collect();
    let only_cached_gpu = cached_gpus.first().filter(|_| cached_gpus.len() == 1);
    let cached = only_cached_gpu.map_or("cached".into(), |&gpu| format!("cached {}", or_dash(gpu)));
    let mut header = vec!["#".into(), cached];
    for gpu in gpus {
        let is_rebuilt =
            rows.iter().filter_map(|row| row.builds.get(gpu)).all(|build| build.rebuilt.is_some());
        header.push(format!("{}{}", if is_rebuilt { "rebuilt " } else { "" }, or_dash(*gpu)));
    }
    header.extend(["kernel".into(), "config".into()]);

    let mut table = Table::new(header);
    let told_apart = told_apart(rows.iter().map(|row| row.named));
    for (number, (row, is_told_apart)) in (1..).zip(rows.iter().zip(told_apart)) {
        let mut cached = cell(row.cached);
        if only_cached_gpu.is_none() {
            cached = format!("{}: {cached}", or_dash(row.cached.arch));
        }
        let mut cells = vec![format!("{number}"), cached];
        for gpu in gpus {
            let without_build = if *gpu == row.cached.arch { "as cached" } else { "-" };
            cells.push(row.builds.get(gpu).map_or(without_build.into(), |build| cell(build)));
        }
        let mut config = or_dash(row.named.short_config.as_ref());
        if !is_told_apart {
            config += &format!("  [{}]", row.cached.source);
        }
        cells.extend([row.named.demangled.clone(), config]);
        table.add(cells);
    }
    table
}

/// Such as "255 regs, 12%, spills 736/800 (worse)".
fn cell(build: &Inspected) -> String {
    let mark = if is_worse(build) { " (worse)" } else { "" };
    format!("{}{mark}", state(build))
}

fn state(build: &Inspected) -> String {
    let figures = &build.figures;
    if does_not_compile(build) {
        return "does not compile".into();
    }
    if let Some(problem) = &figures.launch_problem {
        let resource = RESOURCES.into_iter().find(|resource| problem.contains(resource));
        return resource.map_or("cannot launch".into(), |resource| format!("cannot launch: {resource}"));
    }
    let Some(registers) = figures.registers.value() else { return "unknown".into() };
    let mut parts = vec![format!("{registers} regs")];
    if build.cached.as_ref().is_some_and(|cached| cached.figures.threads != figures.threads) {
        parts.insert(0, format!("{} threads", figures.threads));
    }
    parts.extend(figures.occupancy.value().map(percent));
    if build.spills().is_true() {
        let verb = if build.has_collapsed() { "collapses" } else { "spills" };
        parts.push(format!("{verb} {}/{}", figures.spill_stores(), figures.spill_loads()));
    } else if !build.spills().is_known() {
        parts.push("spills unknown".into());
    }
    parts.join(", ")
}

/// What a cell has no room for.
fn findings(build: &Inspected) -> Vec<String> {
    if !build.figures.registers.is_known() {
        return build.figures.registers.why().map(String::from).into_iter().collect();
    }
    let mut findings = remarks(build);
    if let Some(against) = build.against_cached.as_ref().filter(|_| !build.figures.launches.is_false()) {
        for (verdict, reasons) in [("worse", &against.regressions), ("may be worse", &against.doubts)] {
            if !reasons.is_empty() {
                findings.push(format!("{verdict}: {}", reasons.join("; ")));
            }
        }
    }
    findings
}

fn summary(column: &str, builds: Vec<&Inspected>) -> String {
    let mut parts = Vec::new();
    for (counts, one, several) in TALLIES {
        match builds.iter().filter(|build| counts(build)).count() {
            0 => {}
            1 => parts.push(format!("1 {one}")),
            number => parts.push(format!("{number} {several}")),
        }
    }
    let found = if parts.is_empty() { "none spills or fails".into() } else { parts.join(", ") };
    format!("{column}: of {}, {found}.", count(builds.len(), "config"))
}
