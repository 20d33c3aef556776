//! The cost model against the timer, on the builds of real kernels.

use crate::study::drawing::{Series, scatter};
use crate::study::scores::{Prediction, Score};
use crate::tables::section::short_name;
use crate::{findings::pairs::RowPair, study::evidence::Evidence, study::section::StudySection};
use tilespill_core::cost::{assumed::TRIPS, spill_cost::SpillCost};
use tilespill_core::{Prices, Table, text::percent};
use tilespill_cubin::Origin;
use tilespill_motifs::params::Value;
use tilespill_store::captured::{CHANGE, NO_CHANGE};
use tilespill_store::{Row, Run};

/// A kernel that spills as its program launches it, and the builds through PTX that were timed in turn with it.
struct Family<'a> {
    original: &'a Row,
    variants: Vec<&'a Row>,
}

fn families<'a>(run: &'a Run) -> Vec<Family<'a>> {
    let is_original = |row: &Row| row.point.params.0.get(CHANGE) == Some(&Value::Word(NO_CHANGE.into()));
    let mut families = Vec::new();
    for original in run.rows.iter().filter(|row| is_original(row) && row.timing.is_known()) {
        let is_a_variant = |&after: &&Row| {
            let is_changed = after.point.params.0.contains_key(CHANGE) && !is_original(after);
            is_changed
                && after.figures.origin.value() == Some(Origin::Ptx)
                && RowPair { before: original, after }.comparison().is_some()
        };
        families.push(Family { original, variants: run.rows.iter().filter(is_a_variant).collect() });
    }
    families
}

/// What the model gives for the spills of a whole launch.
fn spill_us(row: &Row, prices: &Prices) -> f64 {
    let Some(traffic) = row.assumed_traffic else { return 0.0 };
    let cost = SpillCost { traffic, figures: &row.figures, arch: Some(row.point.arch), prices };
    let cycles = cost.cycles() * f64::from(row.size());
    cycles / f64::from(prices.measured_on.sms) / prices.measured_on.clock_mhz
}

fn measured_us(row: &Row) -> f64 {
    row.timing.known().map_or(f64::NAN, |timing| timing.median_us)
}

impl<'a> Family<'a> {
    fn builds(&self) -> Vec<&'a Row> {
        [&[self.original][..], &self.variants].concat()
    }

    fn has_loops(&self) -> bool {
        self.builds().iter().any(|row| row.assumed_traffic.is_some_and(|traffic| traffic.in_loops))
    }

    /// Each other build's time over that of the build which the model likes best. Nothing says how long such a kernel
    /// takes with no spills, so that build's time, less the price of its own spills, stands for it.
    fn predictions(&self, prices: &Prices) -> Vec<Prediction> {
        let mut builds = self.builds();
        builds.sort_by(|one, other| spill_us(one, prices).total_cmp(&spill_us(other, prices)));
        let anchor = builds.remove(0);
        let own_us = (measured_us(anchor) - spill_us(anchor, prices)).max(0.0);
        let predict = |row: &Row| Prediction {
            name: format!("{}, {} registers", short_name(&row.point.motif), row.figures.registers),
            predicted: (own_us + spill_us(row, prices)) / measured_us(anchor),
            measured: measured_us(row) / measured_us(anchor),
        };
        builds.into_iter().map(predict).collect()
    }

    /// For each two builds whose times really differ, whether the faster has the lower cost. A tie is a miss.
    fn orderings(&self, prices: &Prices) -> Vec<bool> {
        let builds = self.builds();
        let mut orderings = Vec::new();
        for &slower in &builds {
            for &faster in &builds {
                let comparison = RowPair { before: slower, after: faster }.comparison();
                if comparison.is_some_and(|it| it.is_real && it.gain > 1.0) {
                    orderings.push(spill_us(faster, prices) < spill_us(slower, prices));
                }
            }
        }
        orderings
    }
}

/// How many are right, and of how many.
fn order_of(families: &[&Family<'_>], prices: &Prices) -> [usize; 2] {
    let orderings: Vec<bool> = families.iter().flat_map(|family| family.orderings(prices)).collect();
    [orderings.iter().filter(|&&is_right| is_right).count(), orderings.len()]
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let prices = &evidence.prices;
    let families: Vec<Family<'_>> = evidence.programs.iter().flat_map(|run| families(run)).collect();
    let [right, pairs] = order_of(&Vec::from_iter(&families), prices);
    if pairs == 0 {
        return None;
    }

    let header = ["spills", "originals", "pairs in the right order", "builds"];
    let mut table = Table::new([&header[..], &Score::HEADER[1..]].concat());
    let mut series = Vec::new();
    for (has_loops, name) in [(false, "outside loops"), (true, "in loops")] {
        let chosen: Vec<&Family<'_>> =
            families.iter().filter(|family| family.has_loops() == has_loops).collect();
        let Some(score) = Score::of(chosen.iter().flat_map(|family| family.predictions(prices))) else {
            continue;
        };
        let [right, pairs] = order_of(&chosen, prices);
        let first = [name.into(), chosen.len().to_string(), format!("{right} of {pairs}")];
        table.add([&first[..], &score.cells()].concat());
        series.push(Series { name: format!("spills {name}"), points: score.points() });
    }

    let answer = format!(
        "Of two builds of one real kernel whose times differ, the model gives the faster one the lower cost in {} of {pairs} pairs.",
        percent(right as f64 / pairs as f64),
    );
    let mut section = StudySection::new("Does the model hold on real kernels?", answer, table);
    let axes = ["measured time", "predicted time"];
    section.figure =
        scatter("variants", "Each build, against the one with the cheapest spills", axes, &series);
    let traffic = families.iter().flat_map(Family::builds).filter_map(|row| row.assumed_traffic);
    let in_loops = Vec::from_iter(traffic.filter(|traffic| traffic.in_loops));
    let nominal = in_loops.iter().filter(|traffic| traffic.is_nominal()).count();
    let trips = match nominal {
        0 => "The captured launch gives the trips of every loop.".into(),
        _ => format!(
            "In {nominal} of the {} builds that spill in loops, the row holds no count for a loop, which is then taken to make {TRIPS} trips.",
            in_loops.len()
        ),
    };
    section.notes.push(format!(
        "The builds are variants of each captured kernel that spills. They are **held out** of the model's fit \
         and of its form. Times are predicted from that of the build with the cheapest spills. {trips}"
    ));
    Some(section)
}
