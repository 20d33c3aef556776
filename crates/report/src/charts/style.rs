//! How each curve looks, as SVG elements.

use super::curve::Curve;
use crate::names::frontend_rank;
use tilespill_core::text::one_line;

/// Okabe and Ito's colours for colour-blind readers and two more, in the order of the front ends.
pub const COLOURS: [&str; 9] =
    ["#d55e00", "#0072b2", "#cc79a7", "#009e73", "#e69f00", "#56b4e9", "#000000", "#785ef0", "#8c6d31"];
const DASHES: [&str; 4] = ["none", "7 3", "2 3", "8 3 2 3"];
/// Marks centred on the origin: a circle, a square, a triangle, a diamond and an inverted triangle.
pub const MARKS: [&str; 5] = [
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

#[derive(Clone, Copy)]
pub enum MarkFill {
    Hollow,
    Solid,
}

pub struct Style {
    colour: &'static str,
    dash: &'static str,
    mark: &'static str,
}

impl Style {
    /// The colour tells the front end, the dashes tell its curves apart, and the mark changes with each curve.
    pub fn of(curves: &[Curve<'_>], index: usize) -> Self {
        let frontend = curves[index].frontend();
        let earlier_of_its_frontend =
            curves[..index].iter().filter(|curve| curve.frontend() == frontend).count();
        Self {
            colour: COLOURS[frontend_rank(frontend) % COLOURS.len()],
            dash: DASHES[earlier_of_its_frontend % DASHES.len()],
            mark: MARKS[index % MARKS.len()],
        }
    }

    pub fn stroke(&self, pixels: &[Pixel]) -> String {
        let Self { colour, dash, .. } = self;
        let points: Vec<String> = pixels.iter().map(|(x, y)| format!("{x},{y}")).collect();
        let points = points.join(" ");
        format!(r#"<polyline points="{points}" stroke="{colour}" stroke-dasharray="{dash}" fill="none"/>"#)
    }

    pub fn mark(&self, (x, y): Pixel, fill: MarkFill, hover: &str) -> String {
        let Self { colour, mark, .. } = *self;
        let fill = match fill {
            MarkFill::Hollow => "#fff",
            MarkFill::Solid => colour,
        };
        let hover = escape(hover);
        format!(r#"<path d="M{x} {y}{mark}" stroke="{colour}" fill="{fill}"><title>{hover}</title></path>"#)
    }

    pub fn asterisk(&self, (x, y): Pixel) -> String {
        format!(r#"<text x="{}" y="{}" font-size="15" fill="{}">*</text>"#, x + 3, y + 15, self.colour)
    }

    /// An upright bar with a cap at each end.
    pub fn error_bar(&self, (x, bottom): Pixel, (_, top): Pixel) -> String {
        let colour = self.colour;
        let left = x - 5;
        format!(r#"<path d="M{left} {bottom}h10m-5 0V{top}m-5 0h10" stroke="{colour}" stroke-width="1"/>"#)
    }
}
