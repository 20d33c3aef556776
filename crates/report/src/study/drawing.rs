//! The study's figures. Their axes are logarithmic, since they show ratios and powers of two.

use super::section::Drawing;
use crate::canvas::{self, Axes, Canvas, Layout, Pixel, PlotAxis};
use crate::findings::tally::Tally;
use tilespill_core::statistics::Median;

const CHARACTER_WIDTH: u32 = 7;
const LEGEND_ROW_HEIGHT: i32 = 20;

pub struct Series {
    pub name: String,
    pub points: Vec<[f64; 2]>,
}

/// Against a diagonal, on which the two axes agree. `None` if there is no point.
pub fn scatter(
    file_stem: &'static str,
    title: &str,
    [x, y]: [&str; 2],
    series: &[Series],
) -> Option<Drawing> {
    let values = || series.iter().flat_map(|series| series.points.iter().flatten().copied());
    let (mut canvas, axes) = with_room_for_a_legend(
        title,
        460,
        PlotAxis::round(x, values()),
        PlotAxis::round(y, values()),
        series,
    )?;
    let diagonal = axes.x.ends().map(|end| axes.pixel(end, end));
    canvas.add(line(&diagonal, "#777", 1.0));
    Some(with_marks(canvas, &axes, file_stem, title, series))
}

/// Each series is joined from left to right. `None` if there is no point.
pub fn lines(file_stem: &'static str, title: &str, [x, y]: [&str; 2], series: &[Series]) -> Option<Drawing> {
    let values = |side: usize| {
        series.iter().flat_map(move |series| series.points.iter().map(move |point| point[side]))
    };
    let (mut canvas, axes) = with_room_for_a_legend(
        title,
        620,
        PlotAxis::round(x, values(0)),
        PlotAxis::round(y, values(1)),
        series,
    )?;
    for (index, series) in with_points(series).enumerate() {
        let mut pixels = Vec::from_iter(series.points.iter().map(|&[x, y]| axes.pixel(x, y)));
        pixels.sort_unstable();
        canvas.add(line(&pixels, canvas::colour(index), 1.5));
    }
    Some(with_marks(canvas, &axes, file_stem, title, series))
}

fn with_points(series: &[Series]) -> impl Iterator<Item = &Series> {
    series.iter().filter(|series| !series.points.is_empty())
}

fn with_room_for_a_legend(
    title: &str,
    width: u32,
    x: PlotAxis,
    y: PlotAxis,
    series: &[Series],
) -> Option<(Canvas, Axes)> {
    let legend = 36 + with_points(series).map(|series| width_of(&series.name)).max()?;
    Some(titled(title, (width + legend, 470), [62, legend], x, y))
}

/// And with the legend, to the right of the axes.
fn with_marks(
    mut canvas: Canvas,
    axes: &Axes,
    file_stem: &'static str,
    title: &str,
    series: &[Series],
) -> Drawing {
    let (right, top) = axes.pixel(axes.x.ends()[1], axes.y.ends()[1]);
    for (index, series) in with_points(series).enumerate() {
        for &[x, y] in &series.points {
            canvas.add(mark(axes.pixel(x, y), index));
        }
        let row = top + 10 + LEGEND_ROW_HEIGHT * index as i32;
        canvas.add(mark((right + 20, row), index));
        canvas.add(label((right + 32, row), "start", &series.name));
    }
    Drawing { file_stem, description: title.into(), svg: canvas.svg() }
}

const STRIP_HEIGHT: u32 = 26;
/// Dots take these places above and below their line in turn, so that equal ones show.
const OFFSETS: [i32; 5] = [0, -6, 3, -3, 6];
/// The series whose marks are light blue circles.
const DOTS: usize = 5;

pub struct Strip {
    pub name: String,
    pub dots: Vec<f64>,
    /// A bar from `low` to `high`, with a tick at `value`.
    pub bar: Option<Median>,
}

impl Strip {
    /// A dot for each kernel, and the median with its interval if it has one.
    pub fn of_gains(name: &str, tally: &Tally<'_>) -> Self {
        Self { name: name.into(), dots: tally.gains(), bar: tally.headline() }
    }

    fn values(&self) -> Vec<f64> {
        self.bar.iter().flat_map(|bar| [bar.low, bar.high]).chain(self.dots.clone()).collect()
    }
}

/// An upright line stands at `neutral`. `None` if there is no value.
pub fn strips(
    file_stem: &'static str,
    title: &str,
    x: &str,
    neutral: f64,
    mut strips: Vec<Strip>,
) -> Option<Drawing> {
    strips.retain(|strip| !strip.values().is_empty());
    let left = 12 + strips.iter().map(|strip| width_of(&strip.name)).max()?;
    let size = (left + 600, 100 + STRIP_HEIGHT * strips.len() as u32);
    let x = PlotAxis::round(x, strips.iter().flat_map(Strip::values).chain([neutral]));
    let (mut canvas, axes) = titled(title, size, [left, 0], x, PlotAxis::of_lines(strips.len()));

    let upright = axes.y.ends().map(|end| axes.pixel(neutral, end));
    canvas.add(line(&upright, "#777", 1.0));
    for (place, strip) in strips.iter().enumerate() {
        let place = place as f64;
        let (left, y) = axes.pixel(axes.x.ends()[0], place);
        canvas.add(label((left - 8, y), "end", &strip.name));
        for (&dot, offset) in strip.dots.iter().zip(OFFSETS.iter().cycle()) {
            canvas.add(mark((axes.pixel(dot, place).0, y + offset), DOTS));
        }
        if let Some(bar) = strip.bar {
            let [low, value, high] = [bar.low, bar.value, bar.high].map(|x| axes.pixel(x, place).0);
            canvas.add(line(&[(low, y), (high, y)], "#000", 3.0));
            canvas.add(line(&[(value, y - 8), (value, y + 8)], "#000", 2.0));
        }
    }
    Some(Drawing { file_stem, description: title.into(), svg: canvas.svg() })
}

fn titled(
    title: &str,
    size: (u32, u32),
    [left, right]: [u32; 2],
    x: PlotAxis,
    y: PlotAxis,
) -> (Canvas, Axes) {
    let mut canvas = Canvas::new(size);
    let axes = canvas.axes(&Layout { corner: (0, 0), size, top: 40, left, right, font_size: 16 }, x, y);
    canvas.add(canvas::text((14, 24), 15, r#"font-weight="bold""#, title));
    (canvas, axes)
}

fn width_of(text: &str) -> u32 {
    text.chars().count() as u32 * CHARACTER_WIDTH
}

fn line(pixels: &[Pixel], colour: &str, width: f64) -> String {
    canvas::polyline(pixels, colour, &format!(r#"stroke-width="{width}""#))
}

/// Each series has a colour and a shape of its own.
fn mark((x, y): Pixel, series: usize) -> String {
    format!(
        r#"<path d="M{x} {y}{}" fill="{}" opacity="0.7"/>"#,
        canvas::shape(series),
        canvas::colour(series)
    )
}

/// `anchor` is "start" or "end".
fn label((x, y): Pixel, anchor: &str, text: &str) -> String {
    canvas::text((x, y + 4), 13, &format!(r#"text-anchor="{anchor}""#), text)
}
