//! Writes a report's files, and says what the terminal should show.

use crate::destination::{self, PAGE, PLOTS, TABLES};
use crate::named_run::{self, NamedRun};
use crate::page::{self, Contents};
use crate::tables::{onsets, programs, side_by_side};
use crate::{charts::plots, findings};
use std::path::Path;
use tilespill_core::kernel::choice::{self, Candidate};
use tilespill_core::{Result, Table, files, text::one_line};
use tilespill_store::Run;

/// How long a side-by-side table the terminal shows. A longer one is left to its file.
#[derive(Clone, Copy)]
pub enum TableLength {
    Short,
    Long,
    Any,
}

impl TableLength {
    fn most_rows(self) -> usize {
        match self {
            Self::Short => 20,
            Self::Long => 250,
            Self::Any => usize::MAX,
        }
    }
}

/// What there is to say of a report that has been written.
pub struct WrittenReport {
    /// For standard output.
    pub terminal: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// Writes the report of `runs` into `out`.
pub fn write(runs: &[Run], out: &Path) -> Result<WrittenReport> {
    write_showing(runs, out, TableLength::Short)
}

pub fn write_showing(runs: &[Run], out: &Path, length: TableLength) -> Result<WrittenReport> {
    write_named(&named_run::all(runs), out, length)
}

pub(super) fn write_named(named: &[NamedRun<'_>], out: &Path, length: TableLength) -> Result<WrittenReport> {
    destination::check(named, out)?;

    // A program's kernels have no size that was swept, and so no onsets and no curves.
    let mut swept = named.to_vec();
    swept.retain(|named| !named.run.manifest.is_of_a_program());
    let programs = programs::sections(named)?;
    for section in &programs {
        write_table(&section.table, &section.file_stem, out)?;
    }

    let plots = plots::draw(&swept);
    for plot in &plots.drawn {
        files::write(&out.join(PLOTS).join(&plot.file_name), &plot.svg)?;
    }
    let onsets = onsets::table(&swept);
    let side_by_side = side_by_side::of(&swept);
    if !swept.is_empty() {
        write_table(&onsets, onsets::FILE_STEM, out)?;
        write_table(&side_by_side.table, side_by_side::FILE_STEM, out)?;
    }

    let findings = findings::all(&swept.iter().map(|named| named.run).collect::<Vec<_>>());
    let contents = Contents {
        runs: named,
        programs: &programs,
        has_sweeps: !swept.is_empty(),
        findings: &findings,
        onsets: &onsets,
        side_by_side: &side_by_side,
        plots: &plots,
    };
    let page = page::render(&contents);
    files::write(&out.join(PAGE), page.html)?;

    let mut written = summary(&contents, out, length);
    written.notes.extend(page.omissions);
    Ok(written)
}

fn write_table(table: &Table, stem: &str, out: &Path) -> Result<()> {
    files::write(&out.join(TABLES).join(format!("{stem}.md")), table.markdown())?;
    files::write(&out.join(TABLES).join(format!("{stem}.csv")), table.csv())
}

fn summary(contents: &Contents<'_>, out: &Path, length: TableLength) -> WrittenReport {
    let Contents { runs, programs, has_sweeps, findings, onsets, side_by_side, .. } = *contents;
    let mut terminal = String::new();
    let mut notes = Vec::new();
    let mut warnings = Vec::new();
    for section in programs {
        terminal += &format!("{}\n", section.terminal());
    }
    if has_sweeps {
        if side_by_side.table.len() > length.most_rows() {
            let file = out.join(TABLES).join(format!("{}.md", side_by_side::FILE_STEM));
            notes.push(format!("the front ends side by side: {}", shown(&file)));
        } else if !side_by_side.table.is_empty() {
            terminal += &format!("{}\n{}\n", side_by_side.key, side_by_side.table.terminal());
        }
        if !onsets.is_empty() {
            terminal += &format!("Spill onsets\n{}\n", onsets.clone().without_empty_columns().terminal());
        }
        let built = runs.iter().flat_map(|named| &named.run.rows).filter(|row| row.cubin.is_some());
        let candidates = built.filter_map(|row| {
            Some(Candidate {
                choice: row.point.as_a_choice()?,
                arch: Some(row.point.arch),
                figures: &row.figures,
            })
        });
        let configs = choice::in_a_table(&choice::largest_clean(candidates));
        terminal += &if configs.is_empty() { configs } else { configs + "\n" };
        for finding in findings.iter().filter(|finding| finding.is_supported()) {
            terminal += &format!("{}\n\n", finding.in_a_sentence());
        }
    }
    for named in runs {
        if let Some(why) = &named.why_incomplete {
            let root = shown(&named.run.root);
            terminal += &format!("Incomplete run: {root}: {why}.\n");
            warnings.push(format!("{root} is incomplete: {why}; {}", named_run::HOW_TO_COMPLETE));
        }
    }
    terminal += &format!("Report: {}\n", shown(&out.join(PAGE)));
    WrittenReport { terminal, notes, warnings }
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy())
}
