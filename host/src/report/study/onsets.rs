//! Whether the onset depends on the front end.

use crate::base::table::{Table, markdown_text};
use crate::base::text::or_dash;
use crate::report::names::FrontendColumn;
use crate::report::tables::onsets::{bracket_in_live_values, of_attempted_series};
use crate::run::Run;
use crate::run::onset::{Onset, State};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

#[derive(Serialize)]
pub struct OnsetVerdicts {
    table: String,
    by_motif: BTreeMap<String, ArchsOfMotif>,
}

/// The architectures on which a motif's front ends differ, and those on which that is not known.
#[derive(Default, Serialize)]
struct ArchsOfMotif {
    differing: Vec<Arch>,
    unknown: Vec<Arch>,
}

type OnsetsByFrontend = BTreeMap<FrontendColumn, Onset>;

impl OnsetVerdicts {
    pub fn of(runs: &[&Run]) -> Self {
        let lines = by_motif_and_arch(runs);
        let columns: BTreeSet<&FrontendColumn> = lines.values().flat_map(BTreeMap::keys).collect();
        let mut header = vec!["motif", "arch"];
        header.extend(columns.iter().map(|column| column.heading.as_str()));
        header.push("differ");

        let mut table = Table::new(header);
        let mut by_motif = BTreeMap::<String, ArchsOfMotif>::new();
        for ((motif, arch), onsets) in &lines {
            let archs = by_motif.entry(markdown_text(motif)).or_default();
            let answer = if frontends_differ(onsets) {
                archs.differing.push(*arch);
                "yes"
            } else if onsets.values().any(is_in_doubt) {
                archs.unknown.push(*arch);
                "unknown"
            } else {
                "no"
            };
            let mut cells = vec![motif.clone(), arch.to_string()];
            for column in &columns {
                cells.push(or_dash(onsets.get(column).map(bracket_in_live_values)));
            }
            cells.push(answer.into());
            table.add(cells);
        }
        Self { table: table.markdown(), by_motif }
    }
}

fn by_motif_and_arch(runs: &[&Run]) -> BTreeMap<(String, Arch), OnsetsByFrontend> {
    let mut lines = BTreeMap::<_, OnsetsByFrontend>::new();
    for onset in runs.iter().flat_map(|run| of_attempted_series(&run.rows)) {
        let series = &onset.series;
        let column = FrontendColumn::new(&series.frontend, "");
        lines.entry((series.motif.clone(), series.arch)).or_default().insert(column, onset);
    }
    lines
}

/// Whether one front end is clean at a number of live values at which another spills.
fn frontends_differ(onsets: &OnsetsByFrontend) -> bool {
    let least_spilling = onsets.values().filter_map(|onset| onset.onset_live_values).min();
    let most_clean = onsets.values().filter_map(|onset| onset.last_clean_live_values).max();
    let (Some(spilling), Some(clean)) = (least_spilling, most_clean) else { return false };
    clean >= spilling
}

fn is_in_doubt(onset: &Onset) -> bool {
    let has_live_values = onset.onset_live_values.is_some() || onset.last_clean_live_values.is_some();
    onset.state == State::Unknown || !has_live_values
}
