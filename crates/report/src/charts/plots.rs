//! Chooses the charts that are drawn, and gives each a file.

use super::chart::{self, Chart};
use super::svg;
use crate::named_run::NamedRun;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use tilespill_core::text::one_line;
use tilespill_ptx::Arch;

/// A wide sweep has a chart for each of thousands of variants, and nobody opens that many files.
pub const MOST_PLOTS: usize = 250;

/// A chart that has been drawn.
#[derive(Serialize)]
pub struct Plot {
    pub motif: String,
    /// `None` for an overlay of several.
    pub arch: Option<Arch>,
    pub file_name: String,
    pub svg: String,
    /// Its place in the order in which charts are read.
    pub position: usize,
}

pub struct Plots {
    /// The most wanted first: for each motif, an overlay and a chart of each architecture; then a second of each, and so on.
    pub drawn: Vec<Plot>,
    pub not_drawn: usize,
}

pub fn draw(runs: &[NamedRun<'_>]) -> Plots {
    let charts = chart::all(runs);
    let mut chosen = most_wanted_first(&charts);
    chosen.truncate(MOST_PLOTS);
    let pictures: Vec<String> = chosen.par_iter().map(|&position| svg::draw(&charts[position])).collect();

    let mut file_names = HashSet::new();
    let mut drawn = Vec::new();
    for (position, svg) in chosen.into_iter().zip(pictures) {
        let chart = &charts[position];
        let mut file_name = format!("{}.svg", chart.file_stem);
        if !file_names.insert(file_name.clone()) {
            // No stem has a `+`, so this name is free.
            file_name = format!("{}+{position}.svg", chart.file_stem);
        }
        drawn.push(Plot { motif: one_line(chart.motif), arch: chart.arch, file_name, svg, position });
    }
    Plots { not_drawn: charts.len() - drawn.len(), drawn }
}

/// The positions of the charts, so ordered that no motif or architecture crowds out another.
fn most_wanted_first(charts: &[Chart<'_>]) -> Vec<usize> {
    let mut seen = HashMap::<(&str, Option<Arch>), usize>::new();
    let mut turns = Vec::new();
    for chart in charts {
        let so_far = seen.entry((chart.motif, chart.arch)).or_default();
        turns.push(*so_far);
        *so_far += 1;
    }
    let mut positions: Vec<usize> = (0..charts.len()).collect();
    positions.sort_by_key(|&position| turns[position]);
    positions
}
