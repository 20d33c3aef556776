//! Decides which rows are joined into a curve.

use crate::named_run::NamedRun;
use crate::names::{label, variant};
use std::collections::{BTreeMap, HashSet};
use tilespill_motifs::params::SIZE;
use tilespill_ptx::Arch;
use tilespill_store::onset::{self, Onset, State};
use tilespill_store::{Point, Row};

/// A row at its place on the horizontal axis.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub x: f64,
    pub row: &'a Row,
}

#[derive(Clone)]
pub struct Curve<'a> {
    /// The name of the axis that it runs along.
    pub axis: &'a str,
    /// What sets it apart from other curves of its front end and run.
    pub variant: String,
    /// The name of its run, which is empty if the report has only one.
    pub run: String,
    /// From left to right. There is at least one.
    pub points: Vec<Placed<'a>>,
    /// The size at which it starts to spill, if that was found.
    pub onset: Option<u32>,
}

impl<'a> Curve<'a> {
    /// One of its points, for the motif, front end and architecture that they all share.
    pub fn first_point(&self) -> &'a Point {
        &self.points[0].row.point
    }

    pub fn frontend(&self) -> &'a str {
        &self.first_point().frontend
    }

    pub fn arch(&self) -> Arch {
        self.first_point().arch
    }

    pub fn variant_and_run(&self) -> String {
        label(&[&self.variant, &self.run])
    }
}

/// A curve along `size` for each series. Rows that are alone in their series are joined along any other
/// axis on which they differ.
pub fn all<'a>(named: &NamedRun<'a>) -> Vec<Curve<'a>> {
    let mut curves = Vec::new();
    let mut lone_rows = Vec::new();
    for (series, rows) in onset::by_series(&named.run.rows) {
        let built: Vec<&Row> = rows.iter().copied().filter(|row| row.is_ok()).collect();
        match built[..] {
            [] => {}
            [only] => lone_rows.push(only),
            // The onset is that of all the rows, since one that failed may hide it.
            _ => curves.push(along_size(&built, found_onset(series, &rows), named)),
        }
    }

    let joined = along_other_axes(&lone_rows, named);
    let joined_ids: HashSet<&str> =
        joined.iter().flat_map(|curve| &curve.points).map(|placed| placed.row.id.as_str()).collect();
    curves.extend(joined);
    for row in lone_rows {
        if !joined_ids.contains(row.id.as_str()) {
            curves.push(along_size(&[row], None, named));
        }
    }
    curves
}

fn found_onset(series: Point, rows: &[&Row]) -> Option<u32> {
    let found = Onset::of(series, rows);
    if found.state == State::Found { found.onset } else { None }
}

fn along_size<'a>(rows: &[&'a Row], onset: Option<u32>, named: &NamedRun<'_>) -> Curve<'a> {
    Curve {
        axis: SIZE.name,
        variant: variant(&rows[0].point),
        run: named.name.clone(),
        points: rows.iter().map(|&row| Placed { x: row.size().into(), row }).collect(),
        onset,
    }
}

/// An axis, and all else that the rows of a curve along it have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CurveKey<'a> {
    axis: &'a str,
    rest: Point,
}

fn along_other_axes<'a>(rows: &[&'a Row], named: &NamedRun<'_>) -> Vec<Curve<'a>> {
    let mut candidates = BTreeMap::<CurveKey<'a>, Vec<Placed<'a>>>::new();
    for &row in rows {
        for (axis, value) in &row.point.params.0 {
            let Some(number) = value.number() else { continue };
            let rest = Point { params: row.point.params.clone().without(axis), ..row.point.clone() };
            candidates.entry(CurveKey { axis, rest }).or_default().push(Placed { x: number.into(), row });
        }
    }
    let mut curves = Vec::new();
    for (CurveKey { axis, rest }, mut points) in candidates {
        if points.len() > 1 {
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            let size = format!("size={}", rest.params.size());
            let variant = label(&[&size, &variant(&rest)]);
            curves.push(Curve { axis, variant, run: named.name.clone(), points, onset: None });
        }
    }
    curves
}
