//! One TTIR through Triton's PTX and through Tile IR, at equal configs.

use crate::limits::{CUTILE, OUR_LOWERING};
use crate::study::drawing::{Strip, strips};
use crate::study::section::StudySection;
use crate::study::twins::{access_of, between, shares_its_ttir, spilling_in_words};
use crate::{findings::pairs::RowPair, findings::tally::Tally, study::evidence::Evidence};
use std::collections::BTreeSet;
use tilespill_core::Table;
use tilespill_ptx::Arch;

const SWEEPS: [&str; 2] = ["backend", "access"];
/// The kinds of access, each with how a sentence about it begins.
const ACCESSES: [(&str, &str); 3] = [
    ("pointers", "Through pointers"),
    ("descriptors", "Through descriptors (TMA)"),
    ("as written", "On your own kernels"),
];

/// From Triton's PTX to Tile IR, where the two share their TTIR.
pub fn same_ttir<'a>(evidence: &Evidence<'a>, access: &str) -> Vec<RowPair<'a>> {
    let mut pairs = between(&evidence.bearing_on(&SWEEPS), "triton", "ttir-tileir");
    pairs.retain(|pair| shares_its_ttir(pair) && access_of(pair) == access);
    pairs
}

/// The pairs behind one line of the table.
struct MotifPairs<'a> {
    motif: String,
    access: &'static str,
    lowered: Vec<RowPair<'a>>,
    cutile: Vec<RowPair<'a>>,
}

impl<'a> MotifPairs<'a> {
    fn of_motif(&self, motif: &str) -> Self {
        let only = |pairs: &[RowPair<'a>]| {
            pairs.iter().copied().filter(|pair| pair.before.point.motif == motif).collect()
        };
        Self {
            motif: motif.into(),
            access: self.access,
            lowered: only(&self.lowered),
            cutile: only(&self.cutile),
        }
    }

    fn cells(&self, archs: &BTreeSet<Arch>) -> Vec<String> {
        let tally = Tally::of(&self.lowered);
        let mut cells = vec![self.access.into(), self.motif.clone(), tally.kernels().to_string()];
        cells.extend([
            tally.gain_in_words(),
            tally.range_in_words(),
            Tally::of(&self.cutile).gain_in_words(),
        ]);
        for &arch in archs {
            cells.push(spilling_in_words(
                self.lowered.iter().copied().filter(|pair| pair.before.point.arch == arch),
            ));
        }
        cells
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let to_cutile = between(&evidence.bearing_on(&SWEEPS), "triton", "tileir");
    let mut lines = Vec::new();
    let mut sentences = Vec::new();
    for (access, opening) in ACCESSES {
        let cutile = to_cutile.iter().copied().filter(|pair| access_of(pair) == access).collect();
        let all = MotifPairs { motif: "all".into(), access, lowered: same_ttir(evidence, access), cutile };
        if !all.lowered.is_empty() {
            sentences.push(format!("{opening}, Tile IR {}.", Tally::of(&all.lowered).outcome_in_words()));
        }
        let motifs: BTreeSet<&str> =
            all.lowered.iter().chain(&all.cutile).map(|pair| pair.before.point.motif.as_str()).collect();
        lines.extend(motifs.iter().map(|motif| all.of_motif(motif)));
        if motifs.len() > 1 {
            lines.push(all);
        }
    }
    if lines.is_empty() {
        return None;
    }
    if sentences.is_empty() {
        sentences.push("No two rows share their TTIR, so only cuTile can be compared.".into());
    }

    let archs: BTreeSet<Arch> =
        lines.iter().flat_map(|line| &line.lowered).map(|pair| pair.before.point.arch).collect();
    let mut header =
        Vec::from(["access", "motif", "kernels", "gain", "range", "gain of cuTile"].map(String::from));
    header.extend(archs.iter().map(|arch| format!("spill on {arch}")));
    let mut table = Table::new(header);
    for line in &lines {
        table.add(line.cells(&archs));
    }

    let question = "Is one Triton source faster through PTX or through Tile IR?";
    let mut section = StudySection::new(question, sentences.join("\n\n"), table);
    let gains = lines
        .iter()
        .map(|line| Strip::of_gains(&format!("{}: {}", line.access, line.motif), &Tally::of(&line.lowered)));
    let title = "Tile IR against Triton's PTX, on one TTIR and at equal configs";
    section.figure = strips("back-ends", title, "gain of Tile IR", 1.0, gains.collect());
    section.notes = notes(evidence, !to_cutile.is_empty());
    Some(section)
}

fn notes(evidence: &Evidence<'_>, has_cutile: bool) -> Vec<String> {
    let runs = evidence.bearing_on(&SWEEPS);
    let mut method = "The two builds of a kernel have the same `ttir_hash`, and the same release of ptxas. \
        \"2 / 5 of 7\" says that two of seven kernels spill through PTX, and five through Tile IR."
        .to_owned();
    let other_ttir =
        between(&runs, "triton", "ttir-tileir").iter().filter(|pair| !shares_its_ttir(pair)).count();
    if other_ttir > 0 {
        method += &format!(" Pairs that do not share their TTIR are left out: {other_ttir}.");
    }
    let nvidias_own = between(&runs, "triton", "triton-tileir");
    let its_outcome = if nvidias_own.is_empty() {
        "has not run".into()
    } else {
        Tally::of(&nvidias_own).outcome_in_words()
    };
    let mut notes = vec![method, format!("{OUR_LOWERING} It {its_outcome}.")];
    if has_cutile {
        let against_lowering = Tally::of(&between(&runs, "ttir-tileir", "tileir")).outcome_in_words();
        notes.push(format!(
            "{CUTILE} Against the lowering, which ends in the same tileiras, cuTile {against_lowering}."
        ));
    }
    notes
}
