//! Findings as tables. A rule's advice stands only in that of the supported ones.

use super::{finding::Finding, pairs::RowPair};
use crate::names::point_name;
use crate::quantities::{Throughput, duration};
use tilespill_core::{Table, text::or_dash};
use tilespill_store::Row;

pub const COMPILED_COLUMN: &str = "compiled, not run: fewer local spills in";

pub fn supported(findings: &[Finding<'_>]) -> Table {
    let mut table = Table::new(["if you see", "then", "kernels", "gain", "range", "slower", COMPILED_COLUMN]);
    for finding in findings.iter().filter(|finding| finding.is_supported()) {
        let Finding { rule, tally, .. } = finding;
        let [_, slower] = tally.faster_and_slower();
        table.add([
            rule.see.into(),
            rule.advice.into(),
            tally.kernels().to_string(),
            tally.gain_in_words(),
            tally.range_in_words(),
            slower.to_string(),
            finding.compiled_in_words(),
        ]);
    }
    table
}

pub fn unsupported(findings: &[Finding<'_>]) -> Table {
    let mut table = Table::new(["change", "why it is no finding", "gain", COMPILED_COLUMN]);
    for finding in findings.iter().filter(|finding| !finding.is_supported()) {
        let gain = finding.tally.gain_in_words();
        table.add([finding.rule.change.into(), finding.why_unsupported(), gain, finding.compiled_in_words()]);
    }
    table
}

/// For each finding, the pair with the median gain and that with the least, a line for each side.
pub fn examples(findings: &[Finding<'_>]) -> Table {
    let mut table =
        Table::new(["change", "case", "point", "registers", "spill stores, bytes", "time", "rate", "gain"]);
    for Finding { rule, tally, .. } in findings.iter().filter(|finding| finding.is_supported()) {
        for (case, timed) in [("median", tally.timed[tally.kernels() / 2]), ("least gain", tally.timed[0])] {
            let RowPair { before, after } = timed.pair;
            table.add(example_line([rule.change, case], before, ""));
            table.add(example_line(["", ""], after, &format!("{:.2}×", timed.comparison.gain)));
        }
    }
    table
}

fn example_line([change, case]: [&str; 2], row: &Row, gain: &str) -> [String; 8] {
    let mark = if row.figures.warp_specialised.is_true() { "*" } else { "" };
    [
        change.into(),
        case.into(),
        point_name(&row.point),
        format!("{}{mark}", row.figures.registers),
        row.figures.spill_stores().to_string(),
        or_dash(row.timing.known().map(|timing| duration(timing.median_us))),
        or_dash(Throughput::of(row)),
        gain.into(),
    ]
}
