//! Settings that are no cure for spills, and the controls.

use crate::findings::pairs::{self, RowPair};
use crate::findings::tally::{Conclusion, Tally};
use crate::study::drawing::{Strip, strips};
use crate::study::{changes, evidence::Evidence, section::StudySection};
use std::cmp::Ordering;
use tilespill_core::Table;
use tilespill_motifs::params as axis;

fn all<'a>(evidence: &Evidence<'a>) -> Vec<(&'static str, Vec<RowPair<'a>>)> {
    let occupancy = evidence.bearing_on(&["occupancy"]);
    let math_mode = evidence.bearing_on(&["math-mode"]);
    let mut settings = vec![
        ("an occupancy hint for Tile IR", changes::to_an_occupancy_hint(&occupancy)),
        ("a register cap", changes::to_a_register_cap(&occupancy)),
        ("more warps", changes::to_more_warps(&occupancy)),
        ("descriptors in place of pointers", changes::to_descriptors(&evidence.bearing_on(&["access"]))),
        ("a cluster of two", changes::to_a_cluster(&evidence.bearing_on(&["num-ctas"]))),
        ("approximate math", changes::switching_on(&math_mode, axis::APPROX)),
        ("flushing denormals", changes::switching_on(&math_mode, axis::FTZ)),
        ("the pinned ptxas in place of an older one", changes::to_the_pinned_ptxas(&evidence.sweeps)),
        ("the driver's JIT in place of its ptxas", changes::to_the_jit(&evidence.sweeps)),
        ("any one setting that spills less", changes::to_fewer_spills(&evidence.sweeps)),
    ];
    settings.retain(|(_, pairs)| !pairs.is_empty());
    settings
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let settings = all(evidence);
    if settings.is_empty() {
        return None;
    }
    let mut table = Table::new([
        "setting",
        "compiled",
        "spill less",
        "spill more",
        "not known",
        "timed",
        "faster",
        "slower",
        "gain",
        "range",
    ]);
    let mut tallies = Vec::new();
    for (name, pairs) in &settings {
        let compiled = pairs::distinct(pairs.iter().copied());
        let with = |movement| compiled.iter().filter(|pair| pair.spills_move() == movement).count();
        let tally = Tally::of(pairs);
        let [faster, slower] = tally.faster_and_slower();
        let counts = [
            compiled.len(),
            with(Some(Ordering::Less)),
            with(Some(Ordering::Greater)),
            with(None),
            tally.kernels(),
            faster,
            slower,
        ];
        table.add(
            [
                &[name.to_string()][..],
                &counts.map(|count| count.to_string()),
                &[tally.gain_in_words(), tally.range_in_words()],
            ]
            .concat(),
        );
        tallies.push((*name, tally));
    }

    let mut section = StudySection::new("What do the other settings do?", answer(&tallies), table);
    let lines = tallies.iter().map(|(name, tally)| Strip::of_gains(name, tally)).collect();
    section.figure = strips(
        "settings",
        "The gain of each setting, on kernels that spill and that do not",
        "gain",
        1.0,
        lines,
    );
    section.notes.push("\"Compiled\" counts the distinct kernels of all architectures, and spills are the bytes that a thread stores.".into());
    Some(section)
}

fn answer(tallies: &[(&str, Tally<'_>)]) -> String {
    let mut sentences = Vec::new();
    for (verdict, opening) in [
        (Conclusion::Faster, "Faster"),
        (Conclusion::Slower, "Slower"),
        (Conclusion::Same, "About the same"),
        (Conclusion::Mixed, "Too varied for a verdict"),
    ] {
        let with_verdict = tallies.iter().filter(|(_, tally)| tally.verdict() == verdict);
        let names =
            Vec::from_iter(with_verdict.map(|(name, tally)| format!("{name} ({})", tally.range_in_words())));
        if !names.is_empty() {
            sentences.push(format!("- {opening}: {}.", names.join("; ")));
        }
    }
    if sentences.is_empty() {
        "Too few kernels were timed for a verdict on any of them.".into()
    } else {
        format!("By their median gain, with the range over kernels in brackets:\n\n{}", sentences.join("\n"))
    }
}
