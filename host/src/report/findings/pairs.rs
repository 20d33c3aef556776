//! Pairs of rows that differ in one thing, which is all that any finding compares.

use crate::base::{figure::Figure, text::one_line};
use crate::report::names::{label, variant};
use crate::report::quantities::{Throughput, compact, duration};
use crate::run::{Comparison, Point, Row, Run};
use crate::tool_output::metrics;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy)]
pub struct RowPair<'a> {
    pub before: &'a Row,
    pub after: &'a Row,
}

/// What makes a pair the same as one in another run.
#[derive(PartialEq, Eq, Hash)]
struct PairIdentity<'a> {
    ids: [&'a str; 2],
    cubins: [Option<&'a str>; 2],
    gpu: Option<&'a str>,
}

/// Each `ok` row that `applies` to, with those of its own run that `changes` names for it.
pub fn find<'a>(
    runs: &[&'a Run],
    applies: impl Fn(&Row) -> bool,
    changes: impl Fn(&Row) -> Vec<Point>,
) -> Vec<RowPair<'a>> {
    // Several sweeps may hold the same pair, which counts once. A profiled run knows most, so it goes first.
    let mut runs = runs.to_vec();
    runs.sort_by_cached_key(|run| !run.rows.iter().any(|row| row.profile.is_known()));

    let mut pairs = Vec::new();
    let mut seen = HashSet::new();
    for run in runs {
        let built: Vec<&Row> = run.rows.iter().filter(|row| row.is_ok()).collect();
        let by_point: HashMap<&Point, &Row> = built.iter().map(|&row| (&row.point, row)).collect();
        for before in built.into_iter().filter(|row| applies(row)) {
            for point in changes(before) {
                let Some(&after) = by_point.get(&point) else { continue };
                let pair = RowPair { before, after };
                if after.id != before.id && seen.insert(pair.identity_in(run)) {
                    pairs.push(pair);
                }
            }
        }
    }
    pairs
}

/// How a figure moved: `Less` if it fell. `None` where what is known of the two does not settle it.
pub fn movement<T: Copy + Default + PartialOrd>(before: &Figure<T>, after: &Figure<T>) -> Option<Ordering> {
    if !before.may_equal(after) {
        return after.least().partial_cmp(&before.least());
    }
    if before.is_known() && after.is_known() { Some(Ordering::Equal) } else { None }
}

impl<'a> RowPair<'a> {
    fn identity_in(self, run: &'a Run) -> PairIdentity<'a> {
        PairIdentity {
            ids: [&self.before.id, &self.after.id],
            cubins: [self.before.cubin.as_deref(), self.after.cubin.as_deref()],
            gpu: run.manifest.gpu().map(|gpu| gpu.name.as_str()),
        }
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    /// `None` unless both were timed, in turn, on work that can be compared.
    pub fn comparison(&self) -> Option<Comparison> {
        let before = self.before.timing.known()?;
        let after = self.after.timing.known()?;
        // At two sizes the work differs, and only a count of operations says by how much.
        if !self.is_of_one_size() && !self.has_rates() {
            return None;
        }
        before.compared_with(after)
    }

    fn is_of_one_size(&self) -> bool {
        self.before.size() == self.after.size()
    }

    fn has_rates(&self) -> bool {
        Throughput::of(self.before).is_some() && Throughput::of(self.after).is_some()
    }

    pub fn is_profiled(&self) -> bool {
        self.before.profile.is_known() && self.after.profile.is_known()
    }

    pub fn registers_move(&self) -> Option<Ordering> {
        movement(&self.before.figures.registers, &self.after.figures.registers)
    }

    pub fn spills_move(&self) -> Option<Ordering> {
        movement(&self.before.figures.spill_stores(), &self.after.figures.spill_stores())
    }

    pub fn occupancy_moves(&self) -> Option<Ordering> {
        movement(&self.before.figures.occupancy, &self.after.figures.occupancy)
    }

    pub fn spills_fall(&self) -> bool {
        self.spills_move() == Some(Ordering::Less)
    }

    /// The point, and each figure before and after.
    pub fn describe(&self) -> String {
        let before = &self.before.figures;
        let after = &self.after.figures;
        let mut changes = vec![
            format!("{} → {} registers", before.registers, after.registers),
            format!("{} → {} bytes of spill stores", before.spill_stores(), after.spill_stores()),
        ];
        if before.has_array_in_loop().is_true() || after.has_array_in_loop().is_true() {
            changes.push(format!(
                "{} → {} bytes of arrays in loops",
                before.loop_array_bytes, after.loop_array_bytes
            ));
        }
        changes.extend(self.change_in_spill_instructions());
        changes.extend(self.change_in_speed());

        let point = &self.before.point;
        let place = match self.before.timing.known() {
            Some(timing) => timing.device.clone(),
            None => format!("{}, compiled, not run", point.arch),
        };
        let from = name_with_size(self.before);
        let to = name_with_size(self.after);
        one_line(&format!("{place}: {} {from} → {to}: {}.", point.motif, changes.join(", ")))
    }

    /// As executed if both were profiled, and else as predicted.
    fn change_in_spill_instructions(&self) -> Option<String> {
        if let Some(change) = self.change_in(|row| row.metric(metrics::SPILLS).map(compact)) {
            return Some(format!("{change} executed spills"));
        }
        let change = self.change_in(|row| Some(compact(row.predicted_spill_instructions.value()? as f64)))?;
        Some(format!("{change} predicted spills"))
    }

    /// As rates where the work differs and is counted, and else as times.
    fn change_in_speed(&self) -> Option<String> {
        if !self.is_of_one_size() && self.has_rates() {
            self.change_in(|row| Some(Throughput::of(row)?.to_string()))
        } else {
            self.change_in(|row| Some(duration(row.timing.known()?.median_us)))
        }
    }

    /// "before → after", if both rows have the figure.
    fn change_in(&self, figure: fn(&Row) -> Option<String>) -> Option<String> {
        let before = figure(self.before)?;
        let after = figure(self.after)?;
        Some(format!("{before} → {after}"))
    }
}

fn name_with_size(row: &Row) -> String {
    label(&[&row.point.frontend, &format!("size {}", row.size()), &variant(&row.point)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_moves_only_where_its_bounds_prove_it() {
        let unknown = Figure::unknown("why");
        let eight = Figure::Known(8_u32);
        assert_eq!(movement(&eight, &unknown), None);
        assert_eq!(movement(&unknown, &eight), None);
        assert_eq!(movement(&unknown, &unknown), None);
        assert_eq!(movement(&eight, &Figure::at_most(8, "why")), None);
        assert_eq!(movement(&eight, &Figure::at_most(4, "why")), Some(Ordering::Less));
        assert_eq!(movement(&Figure::Known(0), &eight), Some(Ordering::Greater));
        assert_eq!(movement(&eight, &eight), Some(Ordering::Equal));
    }
}
