//! What is said of a run once a stage has ended.

use super::outcome::Outcome;
use super::terminal::{Terminal, print};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;
use tilespill_core::{events::Listener, text::count};
use tilespill_report::TableLength;
use tilespill_store::{Row, Run, Status};

/// How many distinct reasons are shown for each status.
const REASONS_SHOWN: usize = 4;

pub fn write_report(runs: &[Run], out: &Path, length: TableLength) -> Result<()> {
    let written = tilespill_report::write_showing(runs, out, length)?;
    for note in &written.notes {
        Terminal.note(note);
    }
    print(&written.terminal)?;
    for warning in &written.warnings {
        Terminal.warn(warning);
    }
    Ok(())
}

/// Reports on a run, and accounts for every row that is not `ok`.
pub fn conclude(run: &Run, length: TableLength) -> Result<Outcome> {
    write_report(std::slice::from_ref(run), &run.root, length)?;
    account_for_stopped_rows(&run.rows);
    let warned = run.rows.iter().filter(|row| !row.warnings.is_empty()).count();
    if warned > 0 {
        Terminal.warn(&format!("{} with warnings, which the report lists", count(warned, "point")));
    }
    Ok(Outcome::failed_if(run.rows.iter().any(|row| row.status.is_failure())))
}

pub fn account_for_stopped_rows(rows: &[Row]) {
    let mut by_status = BTreeMap::<Status, BTreeMap<&str, Vec<&Row>>>::new();
    for row in rows.iter().filter(|row| !row.is_ok()) {
        let by_message = by_status.entry(row.status).or_default();
        by_message.entry(row.message.as_deref().unwrap_or_default()).or_default().push(row);
    }
    for (status, by_message) in &by_status {
        let total = by_message.values().map(Vec::len).sum();
        Terminal.warn(&format!("{} {status}", count(total, "point")));
        for (message, rows) in by_message.iter().take(REASONS_SHOWN) {
            let point = &rows[0].point;
            let example =
                format!("{} {} {} size {}", point.motif, point.frontend, point.arch, rows[0].size());
            Terminal.note(&format!("  {} like {example}: {message}", rows.len()));
        }
    }
}
