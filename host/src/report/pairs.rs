//! Pairs of rows that differ in one thing, which is all that any finding compares.

use super::{compact, duration, label, variant};
use crate::base::text::or_dash;
use crate::diagnose::ncu;
use crate::run::{Point, Row, Run};
use std::collections::HashMap;

pub const RULE: &str = "A difference in time is called real only if the two points were sampled in turn in one group, \
    their 95% intervals do not overlap, and their medians are at least 2% apart.";

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: &'a Row,
    pub after: &'a Row,
}

/// Each `ok` row with those of its own run that `changes` names for it.
pub fn find<'a>(runs: &[&'a Run], changes: impl Fn(&Row) -> Vec<Point>) -> Vec<Pair<'a>> {
    let (mut pairs, mut seen) = (Vec::new(), std::collections::HashSet::new());
    // Of several runs that hold the same pair, the one that knows most about it comes first.
    let mut runs = runs.to_vec();
    runs.sort_by_key(|run| !run.rows.iter().any(|row| row.profile.is_some()));
    for run in runs {
        let rows = || run.rows.iter().filter(|row| row.is_ok());
        let by_point: HashMap<&Point, &Row> = rows().map(|row| (&row.point, row)).collect();
        for before in rows() {
            let found = changes(before).into_iter().filter_map(|point| by_point.get(&point).copied());
            // Several sweeps may hold the same pair, which must count once.
            let fresh = |after: &&Row| {
                after.id != before.id
                    && seen.insert((
                        &before.cubin,
                        after.cubin.clone(),
                        &before.id,
                        after.id.clone(),
                        run.manifest.gpu().map(|gpu| &gpu.name),
                    ))
            };
            pairs.extend(found.filter(fresh).map(|after| Pair { before, after }));
        }
    }
    pairs
}

impl Pair<'_> {
    /// How many times the rate grew, if the two were sampled in turn.
    pub fn gain(&self) -> Option<f64> {
        let (before, after) = self.before.timing.as_ref().zip(self.after.timing.as_ref())?;
        before.differs_from(after).map(|_| after.gflops / before.gflops)
    }

    /// The gain, if the difference is real.
    pub fn real_gain(&self) -> Option<f64> {
        // At two sizes the work differs, so both times are scaled to the same number of operations.
        let [before, after] =
            [self.before, self.after].map(|row| row.timing.as_ref().map(crate::run::Timing::per_operation));
        before?.differs_from(&after?)?.then(|| self.gain())?
    }

    pub fn spills_fall(&self) -> bool {
        self.after.figures.spill_stores() < self.before.figures.spill_stores()
    }

    /// The point, and each figure before and after.
    pub fn describe(&self) -> String {
        let Self { before, after } = self;
        let both = |figure: &dyn Fn(&Row) -> Option<String>| {
            figure(before).zip(figure(after)).map(|(old, new)| format!("{old} → {new}"))
        };
        let name =
            |row: &Row| label(&[&row.point.frontend, &format!("size {}", row.size()), &variant(&row.point)]);
        let executed =
            both(&|row| row.metric(ncu::SPILLS).map(compact)).map(|text| text + " executed spills");
        let figures = [
            both(&|row| Some(or_dash(row.figures.registers))).map(|text| text + " registers"),
            both(&|row| Some(or_dash(row.figures.spill_stores())))
                .map(|text| text + " bytes of spill stores"),
            executed.or_else(|| {
                both(&|row| Some(compact(row.predicted_spill_instructions? as f64)))
                    .map(|text| text + " predicted spills")
            }),
            both(&|row| Some(duration(row.timing.as_ref()?.median_us)))
                .filter(|_| before.size() == after.size()),
            both(&|row| super::throughput(row).map(|(rate, unit)| format!("{} {unit}", compact(rate))))
                .filter(|_| before.size() != after.size()),
        ];
        let place = before
            .timing
            .as_ref()
            .map_or(format!("{}, compiled, not run", before.point.arch), |timing| timing.device.clone());
        format!(
            "{place}: {} {} → {}: {}.",
            before.point.motif,
            name(before),
            name(after),
            figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )
    }
}

/// How a set of pairs came out in time.
#[derive(Default)]
pub struct Tally {
    pub faster: usize,
    pub same: usize,
    pub slower: usize,
    /// The median gain, real or not.
    pub median: Option<f64>,
}

impl Tally {
    pub fn of(pairs: &[Pair<'_>]) -> Self {
        let mut gains: Vec<f64> = pairs.iter().filter_map(Pair::gain).collect();
        gains.sort_by(f64::total_cmp);
        let real = |wanted: fn(f64) -> bool| {
            pairs.iter().filter_map(Pair::real_gain).filter(|&gain| wanted(gain)).count()
        };
        let (faster, slower) = (real(|gain| gain > 1.0), real(|gain| gain < 1.0));
        let median =
            (!gains.is_empty()).then(|| (gains[(gains.len() - 1) / 2] + gains[gains.len() / 2]) / 2.0);
        Self { faster, slower, same: gains.len() - faster - slower, median }
    }

    pub fn timed(&self) -> usize {
        self.faster + self.same + self.slower
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.median {
            Some(median) => write!(
                f,
                "{} faster, {} the same, {} slower; median {median:.2}×",
                self.faster, self.same, self.slower
            ),
            None => f.write_str("not run"),
        }
    }
}
