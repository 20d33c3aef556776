//! What one change did: the totals for a verdict, and a table by motif, front end and architecture.

use crate::base::table::Table;
use crate::report::findings::{pairs::RowPair, tally::Tally};
use crate::report::names::FrontendColumn;
use serde::Serialize;
use std::{cmp::Ordering, collections::BTreeMap, fmt};
use tilespill_ptx::Arch;

const HEADER: [&str; 8] =
    ["motif", "from", "arch", "pairs", "registers ↓/↑", "spills ↓/↑", "occupancy ↓/↑", "time"];

#[derive(Serialize)]
pub struct Effect {
    pairs: usize,
    registers: Moves,
    spills: Moves,
    occupancy: Moves,
    timed: usize,
    faster: usize,
    slower: usize,
    tally: String,
    /// The largest real gain and the largest real loss, described.
    best: Option<String>,
    worst: Option<String>,
    table: String,
}

impl Effect {
    pub fn of(pairs: &[RowPair<'_>]) -> Self {
        let tally = Tally::of(pairs);
        Self {
            pairs: pairs.len(),
            registers: Moves::of(pairs, RowPair::registers_move),
            spills: Moves::of(pairs, RowPair::spills_move),
            occupancy: Moves::of(pairs, RowPair::occupancy_moves),
            timed: tally.timed.len(),
            faster: tally.faster().count(),
            slower: tally.slower().count(),
            tally: tally.to_string(),
            best: tally.faster().next().map(|pair| pair.describe()),
            worst: tally.slower().next().map(|pair| pair.describe()),
            table: table(pairs).markdown(),
        }
    }
}

/// In how many pairs a figure moved each way.
#[derive(Default, Serialize)]
struct Moves {
    fell: usize,
    rose: usize,
    unknown: usize,
}

impl Moves {
    fn of<'a>(pairs: &[RowPair<'a>], movement: fn(&RowPair<'a>) -> Option<Ordering>) -> Self {
        let mut moves = Self::default();
        for pair in pairs {
            match movement(pair) {
                Some(Ordering::Less) => moves.fell += 1,
                Some(Ordering::Greater) => moves.rose += 1,
                Some(Ordering::Equal) => {}
                None => moves.unknown += 1,
            }
        }
        moves
    }
}

impl fmt::Display for Moves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.fell, self.rose)?;
        if self.unknown > 0 {
            write!(f, ", {} unknown", self.unknown)?;
        }
        Ok(())
    }
}

/// Where the pairs of one line of the table start from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StartingPoint<'a> {
    motif: &'a str,
    frontend: FrontendColumn,
    arch: Arch,
}

fn table(pairs: &[RowPair<'_>]) -> Table {
    let mut groups = BTreeMap::<StartingPoint<'_>, Vec<RowPair<'_>>>::new();
    for &pair in pairs {
        let point = &pair.before.point;
        let frontend = FrontendColumn::new(&point.frontend, "");
        groups
            .entry(StartingPoint { motif: &point.motif, frontend, arch: point.arch })
            .or_default()
            .push(pair);
    }
    let mut table = Table::new(HEADER);
    for (start, group) in groups {
        let tally = Tally::of(&group);
        table.add([
            start.motif.into(),
            start.frontend.heading,
            start.arch.to_string(),
            group.len().to_string(),
            Moves::of(&group, RowPair::registers_move).to_string(),
            Moves::of(&group, RowPair::spills_move).to_string(),
            Moves::of(&group, RowPair::occupancy_moves).to_string(),
            if tally.timed.is_empty() { "compiled, not run".into() } else { tally.to_string() },
        ]);
    }
    table
}
