//! Gains on a logarithmic axis: a line of dots for each change.

use super::elements::{label, line, mark, titled, width_of};
use crate::canvas::PlotAxis;
use crate::{findings::tally::Tally, study::section::Drawing};
use tilespill_core::statistics::Median;

const STRIP_HEIGHT: u32 = 26;
/// Dots take these places above and below their line in turn, so that equal ones show.
const OFFSETS: [i32; 5] = [0, -6, 3, -3, 6];
/// The series whose marks are light blue circles.
const DOTS: usize = 5;

pub struct Strip {
    name: String,
    dots: Vec<f64>,
    /// A bar from `low` to `high`, with a tick at `value`.
    bar: Option<Median>,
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
