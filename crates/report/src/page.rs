//! The HTML page. It needs no network and no other file, and its size is bounded.

use crate::charts::plots::{MOST_PLOTS, Plot, Plots};
use crate::destination::{PLOTS, TABLES};
use crate::findings::{self, Finding};
use crate::named_run::{self, NamedRun};
use crate::tables::side_by_side::{self, SideBySide};
use crate::tables::{circumstances, onsets};
use crate::{findings::tally::counting_rule, limits, quantities::RowCounts, tables::section::Section};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;
use std::collections::BTreeSet;
use tilespill_core::text::{count, one_line, percent};
use tilespill_core::{Table, statistics::significance_rule};
use tilespill_store::onset::SUFFERS;

/// The page embeds this much of charts for each of its runs, up to [`MOST_CHART_BYTES`].
const CHART_BYTES_FOR_A_RUN: usize = 2_000_000;
const MOST_CHART_BYTES: usize = 8_000_000;
/// Each table is cut at whichever of these two comes first.
const MOST_TABLE_ROWS: usize = 2_000;
const MOST_TABLE_TEXT_BYTES: usize = 300_000;

pub struct Contents<'a> {
    pub runs: &'a [NamedRun<'a>],
    pub programs: &'a [Section],
    /// False if all runs are of programs.
    pub has_sweeps: bool,
    pub findings: &'a [Finding<'a>],
    pub onsets: &'a Table,
    pub side_by_side: &'a SideBySide,
    pub plots: &'a Plots,
}

pub struct Page {
    pub html: String,
    /// What it leaves out, and where that is.
    pub omissions: Vec<String>,
}

pub fn render(contents: &Contents<'_>) -> Page {
    let Contents { runs, findings, plots, .. } = *contents;
    let gallery = Gallery::of(plots, runs.len());
    let onsets = Excerpt::of(
        &contents.onsets.clone().without_empty_columns(),
        "onsets",
        &table_file(onsets::FILE_STEM),
    );
    let side_by_side = Excerpt::of(
        &contents.side_by_side.table,
        "front ends side by side",
        &table_file(side_by_side::FILE_STEM),
    );
    let caveats =
        Excerpt::of(&circumstances::caveats(runs), "messages and warnings", "each run's points.jsonl");
    let environment = Excerpt::of(&circumstances::environment(runs), "stages", "each run's run.json");
    let controls = Excerpt::of(&circumstances::controls(runs), "controls", "each run's points.jsonl");

    let mut programs = Vec::new();
    for Section { title, summary, table, file_stem, .. } in contents.programs {
        programs.push((title, summary, Excerpt::of(table, "kernels", &table_file(file_stem))));
    }

    let mut omissions = gallery.omissions.clone();
    for excerpt in [&onsets, &side_by_side, &caveats, &environment, &controls] {
        omissions.extend(excerpt.omission.clone());
    }
    let whole = |table| Excerpt { table, omission: None };
    let values = context! {
        title => title(runs),
        incomplete => Serde(incomplete_runs(runs)),
        counts => Serde(RowCounts::of(runs.iter().flat_map(|named| &named.run.rows))),
        motifs => Serde(plots.drawn.iter().map(|plot| &plot.motif).collect::<BTreeSet<_>>()),
        archs => Serde(plots.drawn.iter().filter_map(|plot| plot.arch).collect::<BTreeSet<_>>()),
        programs => Serde(programs),
        has_sweeps => contents.has_sweeps,
        limits => Serde(limits::of(&Vec::from_iter(runs.iter().map(|named| named.run)))),
        findings => Serde(whole(findings::tables::supported(findings))),
        examples => Serde(whole(findings::tables::examples(findings))),
        unsupported => Serde(whole(findings::tables::unsupported(findings))),
        counting_rule => counting_rule(),
        suffers => percent(SUFFERS - 1.0),
        onsets => Serde(onsets),
        gallery => Serde(gallery),
        side_by_side => Serde(side_by_side),
        side_by_side_key => contents.side_by_side.key.as_str(),
        caveats => Serde(caveats),
        environment => Serde(environment),
        controls => Serde(controls),
        rule => significance_rule(),
    };
    // The name's ending turns on HTML escaping.
    let html = Environment::new()
        .render_named_str("page.html", include_str!("page.html"), values)
        .expect("the template is tested");
    Page { html, omissions }
}

fn title(runs: &[NamedRun<'_>]) -> String {
    let sweeps: BTreeSet<&str> = runs.iter().map(|named| named.run.manifest.name.as_str()).collect();
    one_line(&Vec::from_iter(sweeps).join(", "))
}

fn incomplete_runs(runs: &[NamedRun<'_>]) -> Vec<String> {
    let mut lines = Vec::new();
    for named in runs {
        if let Some(why) = &named.why_incomplete {
            lines.push(format!("{}: {why}", named_run::folder_name(named.run)));
        }
    }
    lines
}

fn table_file(stem: &str) -> String {
    format!("{TABLES}/{stem}.csv")
}

/// As much of a table as the page has room for.
#[derive(Serialize)]
struct Excerpt {
    table: Table,
    omission: Option<String>,
}

impl Excerpt {
    fn of(whole: &Table, subject: &str, place_of_the_rest: &str) -> Self {
        let first_rows = whole.head(MOST_TABLE_ROWS);
        let (_, rows_too_long) = first_rows.markdown_within(MOST_TABLE_TEXT_BYTES);
        let shown = first_rows.len() - rows_too_long;
        let omission = format!(
            "the page shows the first {shown} of {} of the {subject}; all are in {place_of_the_rest}",
            count(whole.len(), "row")
        );
        Self { table: first_rows.head(shown), omission: (shown < whole.len()).then_some(omission) }
    }
}

/// The charts that the page has room for.
#[derive(Serialize)]
struct Gallery<'a> {
    overlays: Vec<&'a Plot>,
    of_one_arch: Vec<&'a Plot>,
    omissions: Vec<String>,
}

impl<'a> Gallery<'a> {
    fn of(plots: &'a Plots, runs: usize) -> Self {
        let mut room = (runs * CHART_BYTES_FOR_A_RUN).min(MOST_CHART_BYTES);
        let mut embedded = Vec::new();
        for plot in &plots.drawn {
            if plot.svg.len() <= room {
                room -= plot.svg.len();
                embedded.push(plot);
            }
        }
        embedded.sort_by_key(|plot| plot.position);

        let mut omissions = Vec::new();
        if embedded.len() < plots.drawn.len() {
            let drawn = count(plots.drawn.len(), "chart");
            omissions.push(format!("the page shows {} of the {drawn} in {PLOTS}/", embedded.len()));
        }
        if plots.not_drawn > 0 {
            omissions.push(format!(
                "a report draws at most {MOST_PLOTS} charts, which leaves out {}; \
                 their figures are in {} and each run's points.csv",
                plots.not_drawn,
                table_file(side_by_side::FILE_STEM)
            ));
        }
        let (of_one_arch, overlays) = embedded.into_iter().partition(|plot| plot.arch.is_some());
        Self { overlays, of_one_arch, omissions }
    }
}
