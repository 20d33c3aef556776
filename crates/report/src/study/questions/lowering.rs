//! The lowering from TTIR to Tile IR, with one of its rules left out at a time.

use crate::findings::pairs::{self, RowPair};
use crate::names::{label, variant};
use crate::quantities::{duration, range_of_gains};
use crate::study::{evidence::Evidence, section::StudySection};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{count, list, or_dash};
use tilespill_core::{Table, table::markdown_text};
use tilespill_motifs::params::Value;
use tilespill_store::{Point, Row, Run};

/// The axis that names the rule to leave out, and its value for none.
const LEAVE_OUT: &str = "leave_out";
const NOTHING: &str = "nothing";

/// For each rule, the pairs from a build with all rules to one without it.
type ByRule<'a> = BTreeMap<&'a str, Vec<RowPair<'a>>>;

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let by_rule = by_rule(&evidence.bearing_on(&["lowering"]));
    if by_rule.is_empty() {
        return None;
    }
    let lines =
        Vec::from_iter(by_rule.iter().map(|(rule, pairs)| format!("- {}", effect_in_words(rule, pairs))));
    let answer =
        format!("Each rule of TileSpill's lowering to Tile IR was left out in turn.\n\n{}", lines.join("\n"));
    let mut section = StudySection::new("What does each rule of the lowering do?", answer, table(&by_rule));
    section.notes.push(
        "A cell has the bytes of a thread's spill stores, and the time if the kernel ran. \"same\" means the same spills as with all \
         rules, and no real difference in time. The rules tell tileiras what Triton's own back end knows. They are there to make \
         the comparison fair, and need not make every kernel faster."
            .into(),
    );
    Some(section)
}

fn left_out(row: &Row) -> Option<&str> {
    match row.point.params.0.get(LEAVE_OUT)? {
        Value::Word(rule) => Some(rule),
        _ => None,
    }
}

fn by_rule<'a>(runs: &[&'a Run]) -> ByRule<'a> {
    let rules = BTreeSet::from_iter(runs.iter().flat_map(|run| &run.rows).filter_map(left_out));
    let mut by_rule = ByRule::new();
    for rule in rules {
        let without_it = |row: &Row| {
            let params = row.point.params.clone().with(LEAVE_OUT, Value::Word(rule.into()));
            vec![Point { params, ..row.point.clone() }]
        };
        by_rule.insert(rule, pairs::find(runs, |row| left_out(row) == Some(NOTHING), without_it));
    }
    by_rule.retain(|_, pairs| !pairs.is_empty());
    by_rule
}

/// The time without the rule over that with it, if the two really differ.
fn real_slowdown(pair: &RowPair<'_>) -> Option<f64> {
    pair.comparison().filter(|comparison| comparison.is_real).map(|comparison| 1.0 / comparison.gain)
}

fn effect_in_words(rule: &str, pairs: &[RowPair<'_>]) -> String {
    let timed = pairs.iter().filter(|pair| pair.comparison().is_some()).count();
    let slowdowns = Vec::from_iter(pairs.iter().filter_map(real_slowdown));
    let time = match (timed, slowdowns.len()) {
        (0, _) => "no kernel was timed".into(),
        (_, 0) => format!("none of {} changes speed", count(timed, "kernel")),
        (_, changed) => format!(
            "the time changes for {changed} of {} ({} as long)",
            count(timed, "kernel"),
            range_of_gains(slowdowns)
        ),
    };
    let movements =
        [(Some(Ordering::Greater), "grow"), (Some(Ordering::Less), "shrink"), (None, "are not known")];
    let mut changes = Vec::new();
    for (movement, words) in movements {
        match pairs.iter().filter(|pair| pair.spills_move() == movement).count() {
            0 => {}
            kernels => changes.push(format!("{words} in {kernels}")),
        }
    }
    let spills = if changes.is_empty() { "stay the same".into() } else { list(&changes) };
    format!("Without *{}*, {time}. Spills {spills}.", markdown_text(rule))
}

fn table(by_rule: &ByRule<'_>) -> Table {
    let mut header = Vec::from(["kernel", "arch", "all rules"].map(String::from));
    header.extend(by_rule.keys().map(|rule| format!("no {rule}")));
    let mut table = Table::new(header);

    let order = |row: &Row| (row.point.motif.clone(), row.size(), variant(&row.point), row.point.arch);
    let baselines =
        BTreeMap::from_iter(by_rule.values().flatten().map(|pair| (order(pair.before), pair.before)));
    for ((motif, size, variant, arch), baseline) in baselines {
        let mut cells = vec![label(&[&motif, &size.to_string(), &variant]), arch.to_string(), cell(baseline)];
        for pairs in by_rule.values() {
            let pair = pairs.iter().find(|pair| pair.before.id == baseline.id);
            cells.push(or_dash(
                pair.map(|pair| if is_the_same(pair) { "same".into() } else { cell(pair.after) }),
            ));
        }
        table.add(cells);
    }
    table
}

fn is_the_same(pair: &RowPair<'_>) -> bool {
    let is_untimed = !pair.before.timing.is_known() && !pair.after.timing.is_known();
    let is_as_fast = pair.comparison().is_some_and(|comparison| !comparison.is_real);
    pair.spills_move() == Some(Ordering::Equal) && (is_untimed || is_as_fast)
}

fn cell(row: &Row) -> String {
    let time =
        row.timing.known().map_or(String::new(), |timing| format!(" / {}", duration(timing.median_us)));
    format!("{}{time}", row.figures.spill_stores())
}
