//! Decides which curves share a chart, and what the chart is called.

use super::curve::{self, Curve, Placed};
use crate::names::{frontend_rank, in_numeric_order, label};
use crate::{named_run::NamedRun, quantities::compact};
use std::collections::BTreeMap;
use tilespill_core::{files, pattern};
use tilespill_motifs::params::SIZE;
use tilespill_ptx::Arch;
use tilespill_store::Row;

/// More curves than this in one chart are split by variant.
const MOST_CURVES: usize = 8;
const LONGEST_FILE_STEM: usize = 100;

pub struct Chart<'a> {
    pub motif: &'a str,
    /// `None` for an overlay, which shows one series on several architectures.
    pub arch: Option<Arch>,
    pub title: String,
    /// Fit for a file's name, but not always distinct from another chart's.
    pub file_stem: String,
    pub x_label: String,
    pub curves: Vec<Curve<'a>>,
}

/// What the curves of one chart must have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Topic<'a> {
    motif: &'a str,
    scope: Scope<'a>,
    axis: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope<'a> {
    /// One front end, on all architectures. The rank puts front ends in their usual order.
    Overlay { rank: usize, frontend: &'a str },
    /// One architecture, in all front ends.
    Arch(Arch),
}

/// The overlays, and then the charts of each architecture.
pub fn all<'a>(runs: &[NamedRun<'a>]) -> Vec<Chart<'a>> {
    let curves = Vec::from_iter(runs.iter().flat_map(curve::all));
    let mut charts = overlays(&curves);
    let mut by_topic = BTreeMap::<Topic<'a>, Vec<Curve<'a>>>::new();
    for curve in curves {
        by_topic.entry(Topic::of(&curve, Scope::Arch(curve.arch()))).or_default().push(curve);
    }
    for (topic, curves) in by_topic {
        for (facet, curves) in facets(curves) {
            charts.push(Chart::new(topic, &facet, curves));
        }
    }
    charts
}

/// A chart for each series that has more than one point on more than one architecture.
fn overlays<'a>(curves: &[Curve<'a>]) -> Vec<Chart<'a>> {
    let mut by_series = BTreeMap::<(Topic<'a>, String), Vec<&Curve<'a>>>::new();
    for curve in curves.iter().filter(|curve| curve.points.len() > 1) {
        let frontend = curve.frontend();
        let topic = Topic::of(curve, Scope::Overlay { rank: frontend_rank(frontend), frontend });
        by_series.entry((topic, in_numeric_order(&curve.variant))).or_default().push(curve);
    }
    let mut charts = Vec::new();
    for ((topic, _), mut curves) in by_series {
        if curves.iter().any(|curve| curve.arch() != curves[0].arch()) {
            curves.sort_by_key(|curve| curve.arch());
            charts.push(Chart::new(topic, &curves[0].variant, curves.iter().copied().cloned().collect()));
        }
    }
    charts
}

impl<'a> Topic<'a> {
    fn of(curve: &Curve<'a>, scope: Scope<'a>) -> Self {
        Self { motif: &curve.first_point().motif, scope, axis: curve.axis }
    }
}

/// The curves by variant if they are many, and else all under the empty name.
fn facets(mut curves: Vec<Curve<'_>>) -> Vec<(String, Vec<Curve<'_>>)> {
    curves.sort_by_cached_key(|curve| {
        (frontend_rank(curve.frontend()), in_numeric_order(&curve.variant_and_run()))
    });
    if curves.len() <= MOST_CURVES {
        return vec![(String::new(), curves)];
    }
    let mut by_variant = BTreeMap::<String, Vec<Curve<'_>>>::new();
    for curve in curves {
        by_variant.entry(curve.variant_and_run()).or_default().push(curve);
    }
    let mut facets = Vec::from_iter(by_variant);
    facets.sort_by_cached_key(|(variant, _)| in_numeric_order(variant));
    facets
}

impl<'a> Chart<'a> {
    fn new(topic: Topic<'a>, facet: &str, curves: Vec<Curve<'a>>) -> Self {
        let Topic { motif, scope, axis } = topic;
        let (arch, title) = match scope {
            Scope::Arch(arch) => (Some(arch), label(&[motif, "on", &arch.to_string(), facet])),
            Scope::Overlay { frontend, .. } => {
                (None, label(&[motif, "in", frontend, facet]) + ", by architecture")
            }
        };
        let mut chart =
            Self { motif, arch, title, file_stem: file_stem(topic, facet), x_label: axis.into(), curves };
        if axis == SIZE.name {
            chart.choose_pressure_axis();
        }
        chart
    }

    pub fn is_overlay(&self) -> bool {
        self.arch.is_none()
    }

    /// What sets a curve apart from the others in this chart.
    pub fn name_of(&self, curve: &Curve<'_>) -> String {
        if self.is_overlay() {
            label(&[&curve.arch().to_string(), &curve.run])
        } else {
            label(&[curve.frontend(), &curve.variant_and_run()])
        }
    }

    pub fn points(&self) -> impl Iterator<Item = &Placed<'a>> {
        self.curves.iter().flat_map(|curve| &curve.points)
    }

    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.points().map(|placed| placed.row)
    }

    /// Keeps size where it means the same pressure in every curve, and otherwise turns to live values.
    fn choose_pressure_axis(&mut self) {
        let mut sizes_per_value = Vec::new();
        for placed in self.points() {
            let Some(live_values) = placed.row.live_values.value() else { return };
            sizes_per_value.push(placed.x / f64::from(live_values));
        }
        let first = sizes_per_value[0];
        if sizes_per_value.iter().any(|&ratio| ratio != first) {
            self.x_label = "live values a thread".into();
            for placed in self.curves.iter_mut().flat_map(|curve| &mut curve.points) {
                placed.x = placed.row.live_values.value().map_or(placed.x, f64::from);
            }
        } else if first == 1.0 {
            self.x_label = "size = live values a thread".into();
        } else {
            self.x_label = format!("size = {} × live values a thread", compact(first));
        }
    }
}

fn file_stem(topic: Topic<'_>, facet: &str) -> String {
    let axis = if topic.axis == SIZE.name { "" } else { topic.axis };
    let scope = match topic.scope {
        Scope::Arch(arch) => arch.to_string(),
        Scope::Overlay { frontend, .. } => format!("archs {frontend}"),
    };
    let name = label(&[topic.motif, &scope, axis, facet]);
    let mut stem = pattern!(r"[^A-Za-z0-9_.]+").replace_all(&name, "-").into_owned();
    stem.truncate(LONGEST_FILE_STEM);
    if !facet.is_empty() {
        // Two facets may differ only in what a file's name cannot hold.
        stem += &format!("-{}", &files::digest(&[name.as_bytes()])[..4]);
    }
    stem
}
