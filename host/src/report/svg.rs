//! Draws a chart: plotters makes the axes and lines, and the marks are added with their hover text.

use super::charts::{Chart, Evidence, Line, METRICS, Metric, THROUGHPUT};
use super::{compact, duration, frontend_rank, label, throughput};
use crate::run::Row;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::fmt::Write;

/// Okabe and Ito's colours for colour-blind readers, in the order of the front ends.
const COLOURS: [(u8, u8, u8); 7] =
    [(213, 94, 0), (0, 114, 178), (204, 121, 167), (0, 158, 115), (230, 159, 0), (86, 180, 233), (0, 0, 0)];
const DASHES: [&str; 4] = ["none", "7 3", "2 3", "8 3 2 3"];
/// Marks centred on the origin: a circle, a square, a triangle, a diamond and an inverted triangle.
const MARKS: [&str; 5] = [
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-3-3h6v6h-6z",
    "m0-4l4 7h-8z",
    "m0-4l4 4l-4 4l-4-4z",
    "m0 4l4-7h-8z",
];
const PANEL: (u32, u32) = (400, 270);
const LEGEND_ROW: u32 = 18;
/// An axis whose ends are this many times apart, and whose points are all powers of two, is logarithmic.
const LOG_SPAN: f64 = 16.0;

type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

fn escape(text: &str) -> String {
    minijinja::HtmlEscape(&crate::base::text::printable(text)).to_string()
}

struct Style {
    colour: String,
    dash: &'static str,
    mark: &'static str,
}

impl Style {
    fn of(chart: &Chart<'_>, index: usize) -> Self {
        let frontend = chart.lines[index].frontend;
        let (red, green, blue) = COLOURS[frontend_rank(frontend) % COLOURS.len()];
        let nth = chart.lines[..index].iter().filter(|line| line.frontend == frontend).count();
        Self {
            colour: format!("#{red:02x}{green:02x}{blue:02x}"),
            dash: DASHES[nth % DASHES.len()],
            mark: MARKS[index % MARKS.len()],
        }
    }

    fn stroke(&self, points: &[(i32, i32)]) -> String {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
        format!(
            r#"<polyline points="{}" stroke="{}" stroke-dasharray="{}" fill="none"/>"#,
            points.join(" "),
            self.colour,
            self.dash
        )
    }

    fn mark(&self, (x, y): (i32, i32), filled: bool, hover: &str) -> String {
        let fill = if filled { &self.colour } else { "#fff" };
        format!(
            r#"<path d="M{x} {y}{}" stroke="{}" fill="{fill}"><title>{}</title></path>"#,
            self.mark,
            self.colour,
            escape(hover)
        )
    }
}

pub fn draw(chart: &Chart<'_>) -> String {
    try_draw(chart).expect("drawing into a string has no way to fail")
}

fn try_draw(chart: &Chart<'_>) -> Drawn<String> {
    let rows = || chart.lines.iter().flat_map(|line| &line.points).map(|(_, row)| *row);
    let metrics: Vec<&Metric> =
        METRICS.iter().filter(|metric| rows().any(|row| (metric.value)(row).is_some())).collect();
    let columns = if metrics.len() == 4 { 2 } else { 3 };
    let (width, lines) = (columns * PANEL.0, metrics.len().div_ceil(columns as usize));
    let top = 54 + LEGEND_ROW * (chart.lines.len() as u32).div_ceil(columns);
    let (mut picture, mut overlay) = (String::new(), String::new());
    {
        let root =
            SVGBackend::with_string(&mut picture, (width, top + lines as u32 * PANEL.1)).into_drawing_area();
        root.fill(&WHITE)?;
        for (area, metric) in
            root.split_vertically(top).1.split_evenly((lines.max(1), columns as usize)).iter().zip(metrics)
        {
            overlay += &panel(area, chart, metric)?;
        }
        root.present()?;
    }
    let mut devices: Vec<_> = rows().filter_map(|row| Some(row.timing.as_ref()?.device.as_str())).collect();
    devices.sort_unstable();
    devices.dedup();
    let state = if devices.is_empty() {
        "compiled, not run".into()
    } else {
        format!("measured on {}", devices.join(" and "))
    };
    write!(
        overlay,
        r#"<text x="14" y="22" font-size="16" font-weight="bold">{}</text>"#,
        escape(&format!("{}: {state}", chart.title))
    )?;
    overlay += r##"<text x="14" y="39" font-size="11" fill="#555">Hollow marks are compiled or predicted, filled ones measured. An upright line is the onset; bars are 95% intervals.</text>"##;
    for (index, line) in (0..).zip(&chart.lines) {
        let (style, x, y) = (
            Style::of(chart, index as usize),
            (14 + index % columns * PANEL.0) as i32,
            (56 + index / columns * LEGEND_ROW) as i32,
        );
        let name = label(&[line.frontend, &line.variant]);
        overlay += &(style.stroke(&[(x, y), (x + 36, y)]) + &style.mark((x + 18, y), false, &name));
        write!(overlay, r#"<text x="{}" y="{}" font-size="12">{}</text>"#, x + 44, y + 4, escape(&name))?;
    }
    Ok(picture.replace(
        "</svg>",
        &format!("<g font-family=\"sans-serif\" stroke-width=\"1.5\">{overlay}</g></svg>"),
    ))
}

/// Draws one panel's axes, and returns its data as SVG elements.
fn panel(area: &DrawingArea<SVGBackend<'_>, Shift>, chart: &Chart<'_>, metric: &Metric) -> Drawn<String> {
    let points = || chart.lines.iter().flat_map(|line| &line.points);
    let (least, most) =
        points().fold((f64::MAX, 0.0_f64), |(least, most), (x, _)| (least.min(*x), most.max(*x)));
    let logarithmic =
        least >= 1.0 && most >= LOG_SPAN * least && points().all(|(x, _)| (*x as u32).is_power_of_two());
    let place = |x: f64| if logarithmic { x.log2() } else { x };
    let margin = 0.04 * (place(most) - place(least)).max(1.0);
    let highest = points()
        .filter_map(|(_, row)| (metric.value)(row))
        .filter(|value| value.is_finite())
        .fold(0.0, f64::max);
    let mut axes = ChartBuilder::on(area)
        .margin(12)
        .margin_top(30)
        .x_label_area_size(36)
        .y_label_area_size(44)
        .build_cartesian_2d(
            place(least) - margin..place(most) + margin,
            0.0..1.08 * if highest > 0.0 { highest } else { 1.0 },
        )?;
    let x_tick = |x: &f64| {
        if x.fract() == 0.0 { (if logarithmic { x.exp2() } else { *x }).to_string() } else { String::new() }
    };
    let mut mesh = axes.configure_mesh();
    mesh.max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .x_labels(7)
        .y_labels(6)
        .x_desc(&chart.x_label);
    mesh.label_style(("sans-serif", 14))
        .x_label_formatter(&x_tick)
        .y_label_formatter(&|y| compact(*y))
        .draw()?;

    let (left, top) = area.get_base_pixel();
    let unit = points()
        .find_map(|(_, row)| throughput(row))
        .filter(|_| metric.title == THROUGHPUT)
        .map_or(String::new(), |(_, unit)| format!(", {unit}"));
    let (word, ink, ground) = match metric.evidence {
        Evidence::Compiled => ("compiled", "#333", r##"fill="#fff" stroke="#777""##),
        Evidence::Predicted => ("predicted", "#333", r##"fill="#fff" stroke="#777" stroke-dasharray="3 2""##),
        Evidence::Measured => ("measured", "#fff", r##"fill="#333""##),
    };
    let (x, y, badge) = (left + 56, top + 22, left + PANEL.0 as i32 - 84);
    let mut elements = format!(
        r#"<text x="{x}" y="{y}" font-size="13" font-weight="bold">{}{unit}</text><rect x="{badge}" y="{}" width="72" height="17" rx="3" stroke-width="1" {ground}/><text x="{}" y="{y}" font-size="11" text-anchor="middle" fill="{ink}">{word}</text>"#,
        metric.title,
        y - 12,
        badge + 36,
    );
    for (index, line) in chart.lines.iter().enumerate() {
        let (style, pixel) = (Style::of(chart, index), |x, y| axes.backend_coord(&(place(x), y)));
        let known: Vec<(f64, f64, &Row)> =
            line.points.iter().filter_map(|&(x, row)| Some((x, (metric.value)(row)?, row))).collect();
        elements += &style.stroke(&known.iter().map(|&(x, y, _)| pixel(x, y)).collect::<Vec<_>>());
        for (x, y, row) in known {
            if line.onset.is_some_and(|onset| onset.id == row.id) {
                write!(
                    elements,
                    r#"<g opacity="0.5" stroke-width="1">{}</g>"#,
                    style.stroke(&[pixel(x, 0.0), pixel(x, axes.y_range().end)])
                )?;
            }
            if let Some(timing) = row.timing.as_ref().filter(|_| metric.title == THROUGHPUT) {
                let [(x, low), (_, high)] =
                    [timing.high_us, timing.low_us].map(|us| pixel(x, y * timing.median_us / us));
                write!(
                    elements,
                    r#"<path d="M{} {low}h10m-5 0V{high}m-5 0h10" stroke="{}" stroke-width="1"/>"#,
                    x - 5,
                    style.colour
                )?;
            }
            elements +=
                &style.mark(pixel(x, y), metric.evidence == Evidence::Measured, &hover(line, row, metric, y));
        }
        elements.push('\n');
    }
    Ok(elements)
}

fn hover(line: &Line<'_>, row: &Row, metric: &Metric, value: f64) -> String {
    let time = row.timing.as_ref().filter(|_| metric.title == THROUGHPUT);
    let time = time.map_or(String::new(), |timing| {
        format!(
            "({}, from {} to {})",
            duration(timing.median_us),
            duration(timing.low_us),
            duration(timing.high_us)
        )
    });
    let value = if value.fract() == 0.0 { value.to_string() } else { format!("{value:.2}") };
    label(&[line.frontend, &line.variant, &format!("size {}: {value}", row.size()), &time])
}
