//! Decides what is drawn: which rows make a line, and which lines share a chart.

use super::{Named, compact, frontend_rank, label, throughput, variant};
use crate::base::{files, text::pattern};
use crate::diagnose::ncu;
use crate::motif::params::SIZE;
use crate::run::onset::{self, Onset, State};
use crate::run::{Point, Row};
use std::collections::BTreeMap;
use tilespill_ptx::Arch;

/// More lines than this in one chart are split by variant.
const MAX_LINES: usize = 8;

/// Where a figure comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    Compiled,
    Predicted,
    Measured,
}

pub struct Metric {
    pub title: &'static str,
    pub evidence: Evidence,
    pub value: fn(&Row) -> Option<f64>,
}

pub const THROUGHPUT: &str = "Throughput";
pub const METRICS: [Metric; 9] = [
    Metric {
        title: "Registers",
        evidence: Evidence::Compiled,
        value: |row| row.figures.registers.map(f64::from),
    },
    Metric {
        title: "Spill stores, bytes",
        evidence: Evidence::Compiled,
        value: |row| row.figures.spill_stores().map(f64::from),
    },
    Metric {
        title: "Theoretical occupancy, %",
        evidence: Evidence::Compiled,
        value: |row| Some(100.0 * row.figures.occupancy?),
    },
    Metric {
        title: "Spill instructions",
        evidence: Evidence::Predicted,
        value: |row| Some(row.predicted_spill_instructions? as f64),
    },
    Metric {
        title: "Peak live registers",
        evidence: Evidence::Compiled,
        value: |row| row.peak_live_registers.map(f64::from),
    },
    Metric { title: THROUGHPUT, evidence: Evidence::Measured, value: |row| Some(throughput(row)?.0) },
    Metric {
        title: "Executed spill instructions",
        evidence: Evidence::Measured,
        value: |row| row.metric(ncu::SPILLS),
    },
    Metric {
        title: "Spill requests",
        evidence: Evidence::Measured,
        value: |row| row.metric(ncu::SPILL_REQUESTS),
    },
    Metric {
        title: "Achieved occupancy, %",
        evidence: Evidence::Measured,
        value: |row| row.metric(ncu::ACHIEVED_OCCUPANCY),
    },
];

pub struct Line<'a> {
    pub frontend: &'a str,
    /// What sets it apart from other lines of its front end.
    pub variant: String,
    pub points: Vec<(f64, &'a Row)>,
    pub onset: Option<&'a Row>,
}

pub struct Chart<'a> {
    pub motif: String,
    pub arch: Arch,
    pub title: String,
    pub file_name: String,
    pub x_label: String,
    pub lines: Vec<Line<'a>>,
}

pub fn all<'a>(runs: &[Named<'a>]) -> Vec<Chart<'a>> {
    let mut by_axis = BTreeMap::<(String, Arch, String), Vec<Line<'a>>>::new();
    for named in runs {
        for (axis, line) in lines(named) {
            let point = &line.points[0].1.point;
            by_axis.entry((point.motif.clone(), point.arch, axis)).or_default().push(line);
        }
    }
    let mut charts = Vec::new();
    for ((motif, arch, axis), mut lines) in by_axis {
        lines.sort_by_key(|line| (frontend_rank(line.frontend), line.variant.clone()));
        let split = lines.len() > MAX_LINES;
        let mut facets = BTreeMap::<String, Vec<Line<'a>>>::new();
        for line in lines {
            facets.entry(if split { line.variant.clone() } else { String::new() }).or_default().push(line);
        }
        for (facet, mut lines) in facets {
            let x_label = if axis == SIZE.name { choose_pressure_axis(&mut lines) } else { axis.clone() };
            let name =
                label(&[&motif, &arch.to_string(), if axis == SIZE.name { "" } else { &axis }, &facet]);
            let plain = pattern!(r"[^A-Za-z0-9_.]+").replace_all(&name, "-");
            // Two names may differ only in what a file name cannot hold.
            let tail = if facet.is_empty() {
                String::new()
            } else {
                format!("-{}", &files::digest(&[name.as_bytes()])[..4])
            };
            let file_name = format!("{}{tail}", &plain[..plain.len().min(100)]);
            charts.push(Chart {
                title: label(&[&format!("{motif} on {arch}"), &facet]),
                motif: motif.clone(),
                arch,
                file_name,
                x_label,
                lines,
            });
        }
    }
    charts
}

/// Lines along `size`. Rows that are alone in their series are joined along the axis that most of them vary.
fn lines<'a>(named: &Named<'a>) -> Vec<(String, Line<'a>)> {
    let line = |series: &Point, suffix: &str, points: Vec<(f64, &'a Row)>, onset| Line {
        frontend: &points[0].1.point.frontend,
        variant: label(&[suffix, &variant(series), &named.name]),
        points,
        onset,
    };
    let along_size = |series: Point, rows: Vec<&'a Row>| {
        let found = Onset::of(series, &rows);
        let onset =
            rows.iter().copied().find(|row| found.state == State::Found && Some(row.size()) == found.onset);
        (
            SIZE.name.to_owned(),
            line(&found.series, "", rows.iter().map(|row| (row.size().into(), *row)).collect(), onset),
        )
    };
    let (swept, alone): (Vec<_>, Vec<_>) = onset::by_series(named.run.rows.iter().filter(|row| row.is_ok()))
        .into_iter()
        .partition(|(_, rows)| rows.len() > 1);
    let mut lines: Vec<_> = swept.into_iter().map(|(series, rows)| along_size(series, rows)).collect();

    let mut candidates = BTreeMap::<(String, Point), Vec<(f64, &Row)>>::new();
    for row in alone.iter().map(|(_, rows)| rows[0]) {
        for (axis, value) in
            row.point.params.0.iter().filter_map(|(axis, value)| Some((axis, value.number()?)))
        {
            let rest = Point { params: row.point.params.clone().without(axis), ..row.point.clone() };
            candidates.entry((axis.clone(), rest)).or_default().push((value.into(), row));
        }
    }
    let mut drawn = std::collections::HashSet::new();
    for ((axis, rest), mut points) in candidates.into_iter().filter(|(_, points)| points.len() > 1) {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        drawn.extend(points.iter().map(|(_, row)| &row.id));
        lines.push((axis, line(&rest, &format!("size={}", rest.params.size()), points, None)));
    }
    lines.extend(
        alone
            .into_iter()
            .filter(|(_, rows)| !drawn.contains(&rows[0].id))
            .map(|(series, rows)| along_size(series, rows)),
    );
    lines
}

/// Size, where it means the same pressure in every line; otherwise live values. Returns the axis's label.
fn choose_pressure_axis(lines: &mut [Line<'_>]) -> String {
    let ratios: Option<Vec<f64>> = lines
        .iter()
        .flat_map(|line| &line.points)
        .map(|(size, row)| Some(size / f64::from(row.live_values?)))
        .collect();
    match ratios {
        None => SIZE.name.into(),
        Some(ratios) if ratios.iter().all(|&ratio| ratio == 1.0) => "size = live values a thread".into(),
        Some(ratios) if ratios.iter().all(|&ratio| ratio == ratios[0]) => {
            format!("size = {} × live values a thread", compact(ratios[0]))
        }
        Some(_) => {
            for (x, row) in lines.iter_mut().flat_map(|line| &mut line.points) {
                *x = row.live_values.map_or(*x, f64::from);
            }
            "live values a thread".into()
        }
    }
}
