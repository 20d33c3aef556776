//! The canvas of every figure. plotters draws the axes, and the rest is written here, to give marks hover text.

use crate::quantities::compact;
use plotters::coord::cartesian::Cartesian2d;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;
use tilespill_core::text::one_line;
use tilespill_ptx::Arch;

/// Okabe and Ito's colours for colour-blind readers and two more, in the order of the front ends.
const COLOURS: [&str; 9] =
    ["#d55e00", "#0072b2", "#cc79a7", "#009e73", "#e69f00", "#56b4e9", "#000000", "#785ef0", "#8c6d31"];

/// Marks centred on the origin: a circle, a square, a triangle, a diamond and an inverted triangle.
const MARKS: [&str; 5] = [
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-3-3h6v6h-6z",
    "m0-4l4 7h-8z",
    "m0-4l4 4l-4 4l-4-4z",
    "m0 4l4-7h-8z",
];

/// Across and down from the top left corner, as plotters gives it.
pub type Pixel = (i32, i32);

/// Any text, made fit to stand inside an element.
pub fn escape(text: &str) -> String {
    minijinja::HtmlEscape(&one_line(text)).to_string()
}

/// An axis of powers of two has at most this many labels.
const MOST_TICKS: usize = 12;

pub fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// An architecture has one colour in every figure.
pub fn arch_colour(arch: Arch) -> &'static str {
    // Hopper and the Blackwells have the first five, and all others share the last four.
    const SMS: [u32; 5] = [100, 90, 103, 120, 121];
    let shared = SMS.len() + arch.sm as usize % (COLOURS.len() - SMS.len());
    colour(SMS.iter().position(|&sm| sm == arch.sm).unwrap_or(shared))
}

/// The rest of a path that starts at a mark's centre.
pub fn shape(index: usize) -> &'static str {
    MARKS[index % MARKS.len()]
}

pub fn polyline(pixels: &[Pixel], colour: &str, attributes: &str) -> String {
    let points = Vec::from_iter(pixels.iter().map(|(x, y)| format!("{x},{y}"))).join(" ");
    format!(r#"<polyline points="{points}" stroke="{colour}" {attributes} fill="none"/>"#)
}

/// It starts on the baseline at the pixel, unless the attributes say otherwise.
pub fn text((x, y): Pixel, size: u32, attributes: &str, text: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" font-size="{size}" {attributes}>{}</text>"#, escape(text))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Amounts,
    WholeNumbers,
    PowersOfTwo,
}

pub struct PlotAxis {
    title: String,
    scale: Scale,
    /// Of positions, which for powers of two are exponents.
    range: Range<f64>,
    ticks: usize,
}

impl PlotAxis {
    /// From the power of two below the values to that above them.
    pub fn round(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let exponents: Vec<f64> = values.into_iter().map(f64::log2).filter(|it| it.is_finite()).collect();
        let least = exponents.iter().copied().reduce(f64::min).unwrap_or(0.0).floor();
        let most = exponents.iter().copied().fold(least + 1.0, f64::max).ceil();
        let ticks = MOST_TICKS.min((most - least) as usize + 2);
        Self { title: title.into(), scale: Scale::PowersOfTwo, range: least - 0.1..most + 0.1, ticks }
    }

    /// With a margin, so that no mark sits on the edge.
    pub fn spanning(title: &str, scale: Scale, ends: [f64; 2]) -> Self {
        let [left, right] = ends.map(|end| scale.position(end));
        let margin = 0.04 * (right - left).max(1.0);
        Self { title: title.into(), scale, range: left - margin..right + margin, ticks: 7 }
    }

    /// From zero to a little above the highest value.
    pub fn of_amounts(values: impl Iterator<Item = f64>) -> Self {
        let highest = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
        let top = 1.08 * if highest > 0.0 { highest } else { 1.0 };
        Self { title: String::new(), scale: Scale::Amounts, range: 0.0..top, ticks: 6 }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// For `count` lines with no scale, of which the first is at the top.
    pub fn of_lines(count: usize) -> Self {
        Self { title: String::new(), scale: Scale::WholeNumbers, range: count as f64 - 0.5..-0.5, ticks: 0 }
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.range.start, self.range.end]
            .map(|end| if self.scale == Scale::PowersOfTwo { end.exp2() } else { end })
    }
}

impl Scale {
    fn position(self, value: f64) -> f64 {
        if self == Self::PowersOfTwo { value.log2() } else { value }
    }

    /// A tick between two whole numbers or two powers has none.
    fn label(self, position: f64) -> String {
        match self {
            Self::Amounts => compact(position),
            _ if position.fract() != 0.0 => String::new(),
            Self::WholeNumbers => position.to_string(),
            Self::PowersOfTwo if position < 0.0 => format!("1/{}", (-position).exp2()),
            Self::PowersOfTwo => position.exp2().to_string(),
        }
    }
}

/// The room that a pair of axes takes, with its labels.
pub struct Layout {
    pub corner: Pixel,
    pub size: (u32, u32),
    /// Above the axes, to their left, and to their right.
    pub top: u32,
    pub left: u32,
    pub right: u32,
    pub font_size: u32,
}

/// A pair that has been drawn.
pub struct Axes {
    pub x: PlotAxis,
    pub y: PlotAxis,
    coordinates: Cartesian2d<RangedCoordf64, RangedCoordf64>,
}

impl Axes {
    /// A value beyond an end stands at that end.
    pub fn pixel(&self, x: f64, y: f64) -> Pixel {
        let [x, y] = [(&self.x, x), (&self.y, y)].map(|(PlotAxis { scale, range, .. }, value)| {
            scale.position(value).max(range.start.min(range.end)).min(range.start.max(range.end))
        });
        self.coordinates.translate(&(x, y))
    }
}

pub struct Canvas {
    size: (u32, u32),
    /// What plotters drew, which lies below the rest.
    grids: String,
    elements: String,
}

impl Canvas {
    pub fn new(size: (u32, u32)) -> Self {
        Self { size, grids: String::new(), elements: String::new() }
    }

    pub fn axes(&mut self, layout: &Layout, x: PlotAxis, y: PlotAxis) -> Axes {
        let mut picture = String::new();
        let drawn = draw_axes(SVGBackend::with_string(&mut picture, self.size), layout, &x, &y);
        let coordinates = drawn.expect("drawing into a string has no way to fail");
        self.grids.extend(
            picture
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("<svg") && !line.starts_with("</svg")),
        );
        Axes { x, y, coordinates }
    }

    pub fn add(&mut self, elements: impl AsRef<str>) {
        self.elements += elements.as_ref();
    }

    pub fn svg(self) -> String {
        let Self { size: (width, height), grids, elements } = self;
        format!(
            r##"<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<rect width="{width}" height="{height}" fill="#fff"/>
{grids}<g font-family="sans-serif" stroke-width="1.5">{elements}</g></svg>
"##
        )
    }
}

fn draw_axes(
    backend: SVGBackend<'_>,
    layout: &Layout,
    x: &PlotAxis,
    y: &PlotAxis,
) -> Result<Cartesian2d<RangedCoordf64, RangedCoordf64>, Box<dyn std::error::Error>> {
    let area = backend.into_drawing_area().shrink(layout.corner, layout.size);
    // The margins and the room below the axes go with the size of the labels.
    let margin = layout.font_size - 2;
    let mut chart = ChartBuilder::on(&area)
        .margin(margin)
        .margin_top(layout.top)
        .margin_right(margin + layout.right)
        .x_label_area_size(4 * layout.font_size - 20)
        .y_label_area_size(layout.left)
        .build_cartesian_2d(x.range.clone(), y.range.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .x_labels(x.ticks)
        .y_labels(y.ticks)
        .x_desc(one_line(&x.title))
        .y_desc(one_line(&y.title))
        .label_style(("sans-serif", layout.font_size))
        .x_label_formatter(&|&position| x.scale.label(position))
        .y_label_formatter(&|&position| y.scale.label(position))
        .draw()?;
    area.present()?;
    Ok(chart.as_coord_spec().clone())
}
