//! How each curve looks, as SVG elements.

use super::curve::Curve;
use crate::canvas::{self, Pixel, escape};
use crate::names::frontend_rank;

const DASHES: [&str; 4] = ["none", "7 3", "2 3", "8 3 2 3"];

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
            colour: canvas::colour(frontend_rank(frontend)),
            dash: DASHES[earlier_of_its_frontend % DASHES.len()],
            mark: canvas::shape(index),
        }
    }

    pub fn stroke(&self, pixels: &[Pixel]) -> String {
        canvas::polyline(pixels, self.colour, &format!(r#"stroke-dasharray="{}""#, self.dash))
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
