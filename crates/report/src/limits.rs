//! What the rows of a page cannot show, for the page itself to say.

use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{list, one_line};
use tilespill_ptx::Arch;
use tilespill_store::{Row, Run};

pub const NOT_RUN: &str = "compiled, not run";
pub const OUR_LOWERING: &str = "The way from Triton to Tile IR is TileSpill's lowering into NVIDIA's tileiras. \
    NVIDIA's own back end for Triton may give other code.";
pub const CUTILE: &str = "Against Triton, cuTile changes the language and the back end together, so it cannot say \
    which of them made a difference.";
const EQUAL_CONFIGS: &str =
    "Front ends are compared at equal parameters, which need not be the best of either.";
const WIDE_BRACKETS: &str =
    "Most shapes in Triton and cuTile are powers of two, so their onsets are wide brackets.";
const SEVERAL_RUNS: &str = "The runs were not sampled in turn with each other. A difference between them holds \
    whatever differed in their cards, drivers, compilers and days, and the intervals do not cover that.";

pub fn of(runs: &[&Run]) -> Vec<String> {
    let rows: Vec<&Row> = runs.iter().flat_map(|run| &run.rows).filter(|row| row.is_ok()).collect();
    let frontends: BTreeSet<&str> = rows.iter().map(|row| row.point.frontend.as_str()).collect();
    let has = |frontend| frontends.contains(frontend);
    let is_swept = runs.iter().any(|run| !run.manifest.is_of_a_program());

    let mut limits = Vec::from_iter(compiled_only(&rows));
    let fixed = [
        (runs.len() > 1, SEVERAL_RUNS),
        (is_swept && frontends.len() > 1, EQUAL_CONFIGS),
        (has("ttir-tileir"), OUR_LOWERING),
        (has("tileir") && has("triton"), CUTILE),
        (is_swept && (has("tileir") || has("triton") || has("ttir-tileir")), WIDE_BRACKETS),
    ];
    limits.extend(fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()));
    let cards: BTreeSet<&str> = rows.iter().filter_map(|row| row.priced_as.as_deref()).collect();
    for card in cards {
        limits.push(format!("Predicted slowdowns use the spill costs measured on the {}.", one_line(card)));
    }
    limits
}

/// The architectures of which no row was timed.
pub fn untimed_archs<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeSet<Arch> {
    let mut is_timed = BTreeMap::<Arch, bool>::new();
    for row in rows {
        *is_timed.entry(row.point.arch).or_default() |= row.timing.is_known();
    }
    is_timed.into_iter().filter(|(_, is_timed)| !is_timed).map(|(arch, _)| arch).collect()
}

/// A sentence that names those architectures, if there are any.
pub fn compiled_only(rows: &[&Row]) -> Option<String> {
    let untimed = Vec::from_iter(untimed_archs(rows.iter().copied()).iter().map(Arch::to_string));
    (!untimed.is_empty()).then(|| format!("The figures for {} are {NOT_RUN}.", list(&untimed)))
}
