//! What the study's figures are made of.

use crate::canvas::{self, Axes, Canvas, Layout, Pixel, PlotAxis};

const CHARACTER_WIDTH: u32 = 7;
pub const LEGEND_ROW_HEIGHT: i32 = 20;
/// The room above the axes that a title takes.
pub const TITLE_HEIGHT: u32 = 40;

/// A canvas with a title and a pair of axes, which leave this much room to their left and right.
pub fn titled(
    title: &str,
    size: (u32, u32),
    [left, right]: [u32; 2],
    x: PlotAxis,
    y: PlotAxis,
) -> (Canvas, Axes) {
    let mut canvas = Canvas::new(size);
    let axes =
        canvas.axes(&Layout { corner: (0, 0), size, top: TITLE_HEIGHT, left, right, font_size: 16 }, x, y);
    canvas.add(heading(title));
    (canvas, axes)
}

pub fn heading(title: &str) -> String {
    canvas::text((14, 24), 15, r#"font-weight="bold""#, title)
}

pub fn width_of(text: &str) -> u32 {
    text.chars().count() as u32 * CHARACTER_WIDTH
}

pub fn line(pixels: &[Pixel], colour: &str, width: f64) -> String {
    canvas::polyline(pixels, colour, &format!(r#"stroke-width="{width}""#))
}

/// Each series has a colour and a shape of its own.
pub fn mark((x, y): Pixel, series: usize) -> String {
    format!(
        r#"<path d="M{x} {y}{}" fill="{}" opacity="0.7"/>"#,
        canvas::shape(series),
        canvas::colour(series)
    )
}

/// `anchor` is "start" or "end".
pub fn label((x, y): Pixel, anchor: &str, text: &str) -> String {
    canvas::text((x, y + 4), 13, &format!(r#"text-anchor="{anchor}""#), text)
}
