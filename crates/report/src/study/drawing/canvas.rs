//! Empty axes, and the pixels of values on them. plotters draws the axes, and the callers what goes on top.

use crate::charts::style::{COLOURS, MARKS, Pixel, escape};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;

/// An axis has at most this many labels.
const MOST_TICKS: usize = 12;
const MARGIN: u32 = 14;
const CHARACTER_WIDTH: u32 = 7;

pub struct Axis {
    title: String,
    range: Range<f64>,
    is_logarithmic: bool,
}

impl Axis {
    /// From the power of two below the values to that above them.
    pub fn round(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let exponents: Vec<f64> = values.into_iter().map(f64::log2).filter(|it| it.is_finite()).collect();
        let least = exponents.iter().copied().reduce(f64::min).unwrap_or(0.0).floor();
        let most = exponents.iter().copied().fold(least + 1.0, f64::max).ceil();
        Self { title: title.into(), range: least - 0.1..most + 0.1, is_logarithmic: true }
    }

    /// For `count` lines with no scale, of which the first is at the top.
    pub fn of_lines(count: usize) -> Self {
        Self { title: String::new(), range: count as f64 - 0.5..-0.5, is_logarithmic: false }
    }

    fn position(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.log2().clamp(self.range.start, self.range.end) } else { value }
    }

    fn ticks(&self) -> usize {
        if self.is_logarithmic {
            MOST_TICKS.min((self.range.end - self.range.start).ceil() as usize + 1)
        } else {
            0
        }
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.range.start, self.range.end].map(|end| if self.is_logarithmic { end.exp2() } else { end })
    }
}

/// A tick between two powers has no label.
fn power_of_two(exponent: f64) -> String {
    match exponent {
        _ if exponent.fract() != 0.0 => String::new(),
        ..0.0 => format!("1/{}", (-exponent).exp2()),
        _ => exponent.exp2().to_string(),
    }
}

pub struct Canvas {
    pub x: Axis,
    pub y: Axis,
    axes: Cartesian2d<RangedCoordf64, RangedCoordf64>,
    picture: String,
    overlay: String,
}

/// The size of a figure, and the room to the left and to the right of its axes.
pub struct Layout {
    pub size: (u32, u32),
    pub left: u32,
    pub right: u32,
}

impl Canvas {
    pub fn new(title: &str, layout: Layout, x: Axis, y: Axis) -> Self {
        let mut picture = String::new();
        let axes =
            draw_axes(&mut picture, &layout, &x, &y).expect("drawing into a string has no way to fail");
        let overlay = format!(
            r#"<text x="{MARGIN}" y="24" font-size="15" font-weight="bold">{}</text>"#,
            escape(title)
        );
        Self { x, y, axes, picture, overlay }
    }

    pub fn width_of(text: &str) -> u32 {
        text.chars().count() as u32 * CHARACTER_WIDTH
    }

    pub fn pixel(&self, x: f64, y: f64) -> Pixel {
        self.axes.translate(&(self.x.position(x), self.y.position(y)))
    }

    pub fn line(&mut self, pixels: &[Pixel], colour: &str, width: f64) {
        let points = Vec::from_iter(pixels.iter().map(|(x, y)| format!("{x},{y}"))).join(" ");
        self.overlay +=
            &format!(r#"<polyline points="{points}" stroke="{colour}" stroke-width="{width}" fill="none"/>"#);
    }

    /// Each series has a colour and a shape of its own.
    pub fn mark(&mut self, (x, y): Pixel, series: usize) {
        let shape = MARKS[series % MARKS.len()];
        self.overlay +=
            &format!(r#"<path d="M{x} {y}{shape}" fill="{}" opacity="0.7"/>"#, Self::colour(series));
    }

    pub fn colour(series: usize) -> &'static str {
        COLOURS[series % COLOURS.len()]
    }

    /// `anchor` is "start" or "end".
    pub fn text(&mut self, (x, y): Pixel, anchor: &str, text: &str) {
        self.overlay += &format!(
            r#"<text x="{x}" y="{}" font-size="13" text-anchor="{anchor}">{}</text>"#,
            y + 4,
            escape(text)
        );
    }

    pub fn finish(self) -> String {
        self.picture.replace("</svg>", &format!(r#"<g font-family="sans-serif">{}</g></svg>"#, self.overlay))
    }
}

fn draw_axes(
    picture: &mut String,
    layout: &Layout,
    x: &Axis,
    y: &Axis,
) -> Result<Cartesian2d<RangedCoordf64, RangedCoordf64>, Box<dyn std::error::Error>> {
    let whole = SVGBackend::with_string(picture, layout.size).into_drawing_area();
    whole.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&whole)
        .margin(MARGIN)
        .margin_top(40)
        .margin_right(MARGIN + layout.right)
        .x_label_area_size(44)
        .y_label_area_size(layout.left)
        .build_cartesian_2d(x.range.clone(), y.range.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .x_labels(x.ticks())
        .y_labels(y.ticks())
        .x_desc(&x.title)
        .y_desc(&y.title)
        .label_style(("sans-serif", 16))
        .x_label_formatter(&|exponent| power_of_two(*exponent))
        .y_label_formatter(&|exponent| power_of_two(*exponent))
        .draw()?;
    whole.present()?;
    Ok(chart.as_coord_spec().clone())
}
