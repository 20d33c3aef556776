//! How each curve looks, as SVG elements.

use super::{chart::Chart, curve::Curve};
use crate::canvas::{self, Pixel, escape};
use crate::names::frontend_rank;
use std::collections::BTreeSet;

const DASHES: [&str; 4] = ["none", "7 3", "2 3", "8 3 2 3"];
const LINE_WIDTH: f64 = 1.5;
/// Architectures often compile to equal figures. So that all of them show, the lines of an overlay narrow from
/// this width to the usual one, in the order in which they are drawn.
const WIDEST_LINE: f64 = 6.5;

#[derive(Clone, Copy)]
pub enum MarkFill {
    Hollow,
    Solid,
}

pub struct Style {
    colour: &'static str,
    dash: &'static str,
    width: f64,
    mark: &'static str,
}

impl Style {
    /// The colour tells the front end, or in an overlay the architecture. Dashes tell the curves of one colour
    /// apart, and the mark changes with each curve.
    pub fn of(chart: &Chart<'_>, index: usize) -> Self {
        let colour_of = |curve: &Curve<'_>| {
            if chart.is_overlay() {
                canvas::arch_colour(curve.arch())
            } else {
                canvas::colour(frontend_rank(curve.frontend()))
            }
        };
        let (earlier, from_this_on) = chart.curves.split_at(index);
        let colour = colour_of(&from_this_on[0]);
        let earlier_of_its_colour = earlier.iter().filter(|curve| colour_of(curve) == colour).count();
        let other_archs =
            |curves: &[Curve<'_>]| BTreeSet::from_iter(curves.iter().map(Curve::arch)).len() - 1;
        let share_drawn_later = other_archs(from_this_on) as f64 / other_archs(&chart.curves).max(1) as f64;
        Self {
            colour,
            dash: DASHES[earlier_of_its_colour % DASHES.len()],
            width: LINE_WIDTH + (WIDEST_LINE - LINE_WIDTH) * share_drawn_later,
            mark: canvas::shape(index),
        }
    }

    /// For measured figures, which are seldom equal, and whose error bars a wide line would hide.
    pub fn narrow(self) -> Self {
        Self { width: LINE_WIDTH, ..self }
    }

    pub fn stroke(&self, pixels: &[Pixel]) -> String {
        let Self { colour, dash, width, .. } = *self;
        let attributes =
            format!(r#"stroke-dasharray="{dash}" stroke-width="{width:.1}" stroke-linejoin="round""#);
        canvas::polyline(pixels, colour, &attributes)
    }

    pub fn faint_stroke(&self, pixels: &[Pixel]) -> String {
        format!(r#"<g opacity="0.5">{}</g>"#, Self { width: 1.0, ..*self }.stroke(pixels))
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
