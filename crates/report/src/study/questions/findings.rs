//! The findings.

use crate::findings::{self, Finding, tables};
use crate::study::drawing::{Strip, strips};
use crate::{findings::tally::Conclusion, study::evidence::Evidence, study::section::StudySection};
use tilespill_core::{table::markdown_text, text::count};

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let findings = findings::all(&evidence.sweeps);
    if findings.is_empty() {
        return None;
    }
    let (supported, others): (Vec<&Finding<'_>>, Vec<&Finding<'_>>) =
        findings.iter().partition(|it| it.is_supported());
    let tested = findings.iter().filter(|finding| finding.tally.verdict() != Conclusion::TooFew).count();
    let mut answer = format!(
        "Of {}, {tested} had enough timed kernels for a test, and the rows support {}.",
        count(findings.len(), "rule"),
        supported.len(),
    );
    let gain = |finding: &Finding<'_>| finding.tally.median().map_or(0.0, |median| median.value);
    if let Some(best) = supported.iter().max_by(|one, other| gain(one).total_cmp(&gain(other))) {
        let Finding { rule, tally, .. } = best;
        answer += &format!(
            " The largest median gain, {}, comes from {}; its kernels gain {}.",
            tally.gain_in_words(),
            rule.change,
            tally.range_in_words()
        );
    }

    let mut section =
        StudySection::new("Which changes help a kernel that spills?", answer, tables::supported(&findings));
    let lines =
        supported.iter().map(|finding| Strip::of_gains(finding.rule.change, &finding.tally)).collect();
    section.figure = strips(
        "findings",
        "The gain of each change: a dot for each kernel, and the median with its interval",
        "gain",
        1.0,
        lines,
    );
    if !supported.is_empty() {
        section.notes.push(
            "The rules were written with earlier runs of these motifs in view, so their gains are in-sample."
                .into(),
        );
    }
    for finding in others {
        let why = markdown_text(&finding.why_unsupported());
        section.notes.push(format!("No finding on {}: {why}.", finding.rule.change));
    }
    Some(section)
}
