//! One metric of a chart. plotters draws the axes; the curves are written here, to give marks hover text.

use super::metric::{Evidence, Height, Metric, Precision};
use super::style::{MarkFill, Pixel, Style};
use super::{chart::Chart, curve::Curve};
use crate::names::label;
use crate::quantities::{Throughput, compact, duration};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;
use tilespill_core::text::{count, one_line};
use tilespill_store::Row;

pub const WIDTH: u32 = 400;
pub const HEIGHT: u32 = 270;
/// An axis is logarithmic if a curve on it has this many points at powers of two, and most of its points are.
const LEAST_DOUBLINGS: usize = 3;

pub type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

/// Draws the axes into `area`, and returns the rest as SVG elements.
pub fn draw(area: &DrawingArea<SVGBackend<'_>, Shift>, chart: &Chart<'_>, metric: Metric) -> Drawn<String> {
    let scale = Scale::of(chart);
    let mut axes = ChartBuilder::on(area)
        .margin(12)
        .margin_top(44)
        .x_label_area_size(36)
        .y_label_area_size(44)
        .build_cartesian_2d(scale.range(), 0.0..top_of_axis(chart, metric))?;
    axes.configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .x_labels(7)
        .y_labels(6)
        .x_desc(one_line(&chart.x_label))
        .label_style(("sans-serif", 14))
        .x_label_formatter(&|position| scale.tick(*position))
        .y_label_formatter(&|value| compact(*value))
        .draw()?;

    let panel = Panel { metric, scale, axes: axes.as_coord_spec() };
    let mut elements = heading(area.get_base_pixel(), chart, metric);
    elements += &doubts(area.get_base_pixel(), chart, metric);
    for (index, curve) in chart.curves.iter().enumerate() {
        elements += &panel.curve(curve, &Style::of(&chart.curves, index));
    }
    Ok(elements)
}

/// The horizontal axis.
#[derive(Clone, Copy)]
struct Scale {
    least: f64,
    most: f64,
    is_logarithmic: bool,
}

impl Scale {
    fn of(chart: &Chart<'_>) -> Self {
        let least = chart.points().map(|placed| placed.x).fold(f64::MAX, f64::min);
        let most = chart.points().map(|placed| placed.x).fold(0.0, f64::max);
        let doubles = |curve: &Curve<'_>| {
            let powers = curve.points.iter().filter(|placed| (placed.x as u32).is_power_of_two()).count();
            powers >= LEAST_DOUBLINGS && 4 * powers > 3 * curve.points.len()
        };
        Self { least, most, is_logarithmic: least >= 1.0 && chart.curves.iter().any(doubles) }
    }

    fn position(self, x: f64) -> f64 {
        if self.is_logarithmic { x.log2() } else { x }
    }

    /// With a margin, so that no mark sits on the edge.
    fn range(self) -> Range<f64> {
        let left = self.position(self.least);
        let right = self.position(self.most);
        let margin = 0.04 * (right - left).max(1.0);
        left - margin..right + margin
    }

    /// Axes hold whole numbers, so a tick between two has no label.
    fn tick(self, position: f64) -> String {
        if position.fract() != 0.0 {
            return String::new();
        }
        let x = if self.is_logarithmic { position.exp2() } else { position };
        x.to_string()
    }
}

/// A little above the highest mark.
fn top_of_axis(chart: &Chart<'_>, metric: Metric) -> f64 {
    let values = chart.rows().filter_map(|row| metric.height(row)).map(|height| height.value);
    let highest = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
    1.08 * if highest > 0.0 { highest } else { 1.0 }
}

/// The title, and a badge that says where the figures come from.
fn heading((left, top): Pixel, chart: &Chart<'_>, metric: Metric) -> String {
    let mut title = metric.title().to_owned();
    if metric == Metric::Throughput
        && let Some(throughput) = chart.rows().find_map(Throughput::of)
    {
        title += &format!(", {}", throughput.unit);
    }
    let (word, ink, ground) = match metric.evidence() {
        Evidence::Compiled => ("compiled", "#333", r##"fill="#fff" stroke="#777""##),
        Evidence::Predicted => ("predicted", "#333", r##"fill="#fff" stroke="#777" stroke-dasharray="3 2""##),
        Evidence::Measured => ("measured", "#fff", r##"fill="#333""##),
    };
    let title_left = left + 56;
    let baseline = top + 22;
    let badge_left = left + WIDTH as i32 - 84;
    let badge_top = baseline - 12;
    let badge_middle = badge_left + 36;
    [
        format!(r#"<text x="{title_left}" y="{baseline}" font-size="13" font-weight="bold">{title}</text>"#),
        format!(r#"<rect x="{badge_left}" y="{badge_top}" width="72" height="17" rx="3" stroke-width="1" {ground}/>"#),
        format!(r#"<text x="{badge_middle}" y="{baseline}" font-size="11" text-anchor="middle" fill="{ink}">{word}</text>"#),
    ]
    .concat()
}

/// A line under the title, if some marks are only bounds or are missing.
fn doubts((left, top): Pixel, chart: &Chart<'_>, metric: Metric) -> String {
    let heights: Vec<Option<Height>> = chart.rows().map(|row| metric.height(row)).collect();
    let bounded = heights.iter().flatten().filter(|height| height.precision != Precision::Exact).count();
    let unknown = heights.iter().filter(|height| height.is_none()).count();
    let mut remarks = Vec::new();
    if bounded > 0 {
        remarks.push(format!("only a bound at {} (faint)", count(bounded, "point")));
    }
    if unknown > 0 && metric.counts_its_unknowns() {
        remarks.push(format!("unknown at {}", count(unknown, "point")));
    }
    if chart.rows().any(|row| metric.misleads_about(row)) {
        remarks.push("* warp-specialised: the count misleads".into());
    }
    if remarks.is_empty() {
        return String::new();
    }
    let x = left + 56;
    let y = top + 38;
    format!(r##"<text x="{x}" y="{y}" font-size="11" fill="#555">{}</text>"##, remarks.join("; "))
}

/// A panel whose axes have been drawn.
struct Panel<'a> {
    metric: Metric,
    scale: Scale,
    axes: &'a Cartesian2d<RangedCoordf64, RangedCoordf64>,
}

impl Panel<'_> {
    fn pixel(&self, x: f64, y: f64) -> Pixel {
        self.axes.translate(&(self.scale.position(x), y))
    }

    fn curve(&self, curve: &Curve<'_>, style: &Style) -> String {
        let mut pixels = Vec::new();
        let mut marks = String::new();
        for placed in &curve.points {
            let Some(height) = self.metric.height(placed.row) else { continue };
            let pixel = self.pixel(placed.x, height.value);
            pixels.push(pixel);
            if curve.onset == Some(placed.row.size()) {
                marks += &self.onset_line(placed.x, style);
            }
            if let Some([low, high]) = self.metric.interval(placed.row, height.value) {
                marks += &style.error_bar(self.pixel(placed.x, low), self.pixel(placed.x, high));
            }
            marks += &self.mark(pixel, height, &self.hover(curve, placed.row, height), style);
            if self.metric.misleads_about(placed.row) {
                marks += &style.asterisk(pixel);
            }
        }
        format!("{}{marks}\n", style.stroke(&pixels))
    }

    fn onset_line(&self, x: f64, style: &Style) -> String {
        let ends = [self.pixel(x, 0.0), self.pixel(x, self.axes.get_y_range().end)];
        format!(r#"<g opacity="0.5" stroke-width="1">{}</g>"#, style.stroke(&ends))
    }

    fn mark(&self, pixel: Pixel, height: Height, hover: &str, style: &Style) -> String {
        let fill =
            if self.metric.evidence() == Evidence::Measured { MarkFill::Solid } else { MarkFill::Hollow };
        let mark = style.mark(pixel, fill, hover);
        if height.precision == Precision::Exact { mark } else { format!(r#"<g opacity="0.4">{mark}</g>"#) }
    }

    fn hover(&self, curve: &Curve<'_>, row: &Row, height: Height) -> String {
        let sign = match height.precision {
            Precision::Exact => "",
            Precision::AtMost => "≤ ",
            Precision::AtLeast => "≥ ",
        };
        let decimals = if height.value.fract() == 0.0 { 0 } else { 2 };
        let mut reading = format!("size {}: {sign}{:.decimals$}", row.size(), height.value);
        if let Some(timing) = self.metric.timing(row) {
            let [median, low, high] = [timing.median_us, timing.low_us, timing.high_us].map(duration);
            reading += &format!(" ({median}, from {low} to {high})");
        }
        label(&[curve.frontend(), &curve.variant, &reading])
    }
}
