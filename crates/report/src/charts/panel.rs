//! One metric of a chart.

use super::metric::{Basis, Height, Metric, Precision};
use super::style::{MarkFill, Style};
use super::{chart::Chart, curve::Curve};
use crate::canvas::{self, Axes, Canvas, Layout, Pixel, PlotAxis, Scale};
use crate::names::label;
use crate::quantities::{Throughput, duration};
use tilespill_core::text::count;
use tilespill_store::Row;

pub const WIDTH: u32 = 400;
pub const HEIGHT: u32 = 270;
/// An axis is logarithmic if a curve on it has this many points at powers of two, and most of its points are.
const LEAST_DOUBLINGS: usize = 3;

pub fn draw(canvas: &mut Canvas, corner: Pixel, chart: &Chart<'_>, metric: Metric) {
    let layout = Layout { corner, size: (WIDTH, HEIGHT), top: 44, left: 44, right: 0, font_size: 14 };
    let heights = chart.rows().filter_map(|row| metric.height(row)).map(|height| height.value);
    let panel =
        Panel { metric, axes: canvas.axes(&layout, horizontal_axis(chart), PlotAxis::of_amounts(heights)) };
    canvas.add(heading(corner, chart, metric));
    canvas.add(doubts(corner, chart, metric));
    for (index, curve) in chart.curves.iter().enumerate() {
        let style = Style::of(chart, index);
        let style = if metric.evidence() == Basis::Measured { style.narrow() } else { style };
        canvas.add(panel.curve(curve, &chart.name_of(curve), &style));
    }
}

fn horizontal_axis(chart: &Chart<'_>) -> PlotAxis {
    let least = chart.points().map(|placed| placed.x).fold(f64::MAX, f64::min);
    let most = chart.points().map(|placed| placed.x).fold(0.0, f64::max);
    let doubles = |curve: &Curve<'_>| {
        let powers = curve.points.iter().filter(|placed| (placed.x as u32).is_power_of_two()).count();
        powers >= LEAST_DOUBLINGS && 4 * powers > 3 * curve.points.len()
    };
    let scale = if least >= 1.0 && chart.curves.iter().any(doubles) {
        Scale::PowersOfTwo
    } else {
        Scale::WholeNumbers
    };
    PlotAxis::spanning(&chart.x_label, scale, [least, most])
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
        Basis::Compiled => ("compiled", "#333", r##"fill="#fff" stroke="#777""##),
        Basis::Predicted => ("predicted", "#333", r##"fill="#fff" stroke="#777" stroke-dasharray="3 2""##),
        Basis::Measured => ("measured", "#fff", r##"fill="#333""##),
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
    canvas::text((left + 56, top + 38), 11, r##"fill="#555""##, &remarks.join("; "))
}

struct Panel {
    metric: Metric,
    axes: Axes,
}

impl Panel {
    fn curve(&self, curve: &Curve<'_>, name: &str, style: &Style) -> String {
        let mut pixels = Vec::new();
        let mut marks = String::new();
        for placed in &curve.points {
            let Some(height) = self.metric.height(placed.row) else { continue };
            let pixel = self.axes.pixel(placed.x, height.value);
            pixels.push(pixel);
            if curve.onset == Some(placed.row.size()) {
                marks += &self.onset_line(placed.x, style);
            }
            if let Some([low, high]) = self.metric.interval(placed.row, height.value) {
                marks += &style.error_bar(self.axes.pixel(placed.x, low), self.axes.pixel(placed.x, high));
            }
            marks += &self.mark(pixel, height, &self.hover(name, placed.row, height), style);
            if self.metric.misleads_about(placed.row) {
                marks += &style.asterisk(pixel);
            }
        }
        format!("{}{marks}\n", style.stroke(&pixels))
    }

    fn onset_line(&self, x: f64, style: &Style) -> String {
        let ends = [self.axes.pixel(x, 0.0), self.axes.pixel(x, self.axes.y.ends()[1])];
        style.faint_stroke(&ends)
    }

    fn mark(&self, pixel: Pixel, height: Height, hover: &str, style: &Style) -> String {
        let fill = if self.metric.evidence() == Basis::Measured { MarkFill::Solid } else { MarkFill::Hollow };
        let mark = style.mark(pixel, fill, hover);
        if height.precision == Precision::Exact { mark } else { format!(r#"<g opacity="0.4">{mark}</g>"#) }
    }

    fn hover(&self, name: &str, row: &Row, height: Height) -> String {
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
        label(&[name, &reading])
    }
}
