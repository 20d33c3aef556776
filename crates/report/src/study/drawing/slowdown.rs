//! One kernel as it grows: a bar for each architecture that shows where it spills, above a curve of its time.

use super::elements::{line, width_of};
use crate::canvas::{self, Axes, Canvas, Layout, PlotAxis, Scale};
use crate::{limits::NOT_RUN, names::arch_name, study::section::Drawing};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

/// About the width of a README, so that its text is shown at full size.
const WIDTH: u32 = 820;
const HEADER_HEIGHT: u32 = 96;
const BAR_SPACING: u32 = 26;
const BAR_HEIGHT: i32 = 22;
const CURVE_HEIGHT: u32 = 310;
const CLEAN_GROUND: &str = "#e9eef2";
const SPILLING_GROUND: &str = "#f8d3b8";
const BOLD: &str = r#"font-weight="bold""#;

pub struct SlowdownCurve {
    /// The live values at which each architecture first spills.
    pub onsets: BTreeMap<Arch, u32>,
    pub untimed: BTreeSet<Arch>,
    /// The architecture and the GPU that the points were timed on.
    pub arch: Arch,
    pub card: String,
    /// Live values and slowdown, from left to right.
    pub points: Vec<[f64; 2]>,
}

/// The title takes two lines. `None` if there is no point.
pub fn slowdown(
    file_stem: &'static str,
    title: &[String; 2],
    subtitle: &str,
    curve: &SlowdownCurve,
) -> Option<Drawing> {
    let (&[least, _], &[most, _]) = (curve.points.first()?, curve.points.last()?);
    let most = curve.onsets.values().map(|&onset| f64::from(onset)).fold(most, f64::max);
    let top = HEADER_HEIGHT + BAR_SPACING * curve.onsets.len() as u32 + 8;
    let size = (WIDTH, top + CURVE_HEIGHT);
    let mut canvas = Canvas::new(size);
    let axes = canvas.axes(
        &Layout { corner: (0, 0), size, top, left: 56, right: 0, font_size: 18 },
        PlotAxis::spanning("live values a thread", Scale::WholeNumbers, [least, most]),
        PlotAxis::of_amounts(curve.points.iter().map(|point| point[1])).titled("time per operation, ×"),
    );
    canvas.add(canvas::text((14, 28), 19, BOLD, &title[0]));
    canvas.add(canvas::text((14, 53), 19, BOLD, &title[1]));
    canvas.add(canvas::text((14, 77), 14, r##"fill="#555""##, subtitle));
    for (place, (&arch, &onset)) in (0..).zip(&curve.onsets) {
        let state = if curve.untimed.contains(&arch) { NOT_RUN } else { "measured" };
        let name = format!("{}: {state}", arch_name(arch));
        canvas.add(bar(&axes, (HEADER_HEIGHT + BAR_SPACING * place) as i32, &name, onset));
    }
    canvas.add(timed_curve(&axes, curve));
    Some(Drawing { file_stem, description: title.join(" "), svg: canvas.svg() })
}

/// It changes colour at the onset.
fn bar(axes: &Axes, top: i32, name: &str, onset: u32) -> String {
    let [left, right] = axes.x.ends().map(|end| axes.pixel(end, 0.0).0);
    let (middle, _) = axes.pixel(onset.into(), 0.0);
    let part = |from: i32, to: i32, fill: &str| {
        format!(r#"<rect x="{from}" y="{top}" width="{}" height="{BAR_HEIGHT}" fill="{fill}"/>"#, to - from)
    };
    let baseline = top + 16;
    let onset_label = format!("spills from {onset}");
    let onset_label_left = (middle + 8).min(right - width_of(&onset_label) as i32);
    [
        part(left, middle, CLEAN_GROUND),
        part(middle, right, SPILLING_GROUND),
        canvas::text((left + 8, baseline), 14, "", name),
        canvas::text((onset_label_left, baseline), 14, "", &onset_label),
    ]
    .concat()
}

fn timed_curve(axes: &Axes, curve: &SlowdownCurve) -> String {
    let colour = canvas::arch_colour(curve.arch);
    let mut elements = String::new();
    if let Some(&onset) = curve.onsets.get(&curve.arch) {
        let ends = axes.y.ends().map(|end| axes.pixel(onset.into(), end));
        elements += &canvas::polyline(&ends, "#777", r#"stroke-dasharray="4 3""#);
    }
    let pixels = Vec::from_iter(curve.points.iter().map(|&[x, y]| axes.pixel(x, y)));
    elements += &line(&pixels, colour, 3.0);
    for (x, y) in pixels {
        elements += &format!(r#"<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>"#);
    }
    let (left, top) = axes.pixel(axes.x.ends()[0], axes.y.ends()[1]);
    let name = format!("timed on the {}", curve.card);
    elements + &canvas::text((left + 8, top + 24), 14, &format!(r#"fill="{colour}" {BOLD}"#), &name)
}
