//! A figure with a line for each of several sets of values.

use super::canvas::{Axis, Canvas, Layout};
use crate::{findings::tally::Tally, study::section::Drawing};
use tilespill_core::statistics::Median;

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
    let left = 12 + strips.iter().map(|strip| Canvas::width_of(&strip.name)).max()?;
    let layout = Layout { size: (left + 600, 100 + STRIP_HEIGHT * strips.len() as u32), left, right: 0 };
    let x = Axis::round(x, strips.iter().flat_map(Strip::values).chain([neutral]));
    let mut canvas = Canvas::new(title, layout, x, Axis::of_lines(strips.len()));

    let upright = canvas.y.ends().map(|end| canvas.pixel(neutral, end));
    canvas.line(&upright, "#777", 1.0);
    for (line, strip) in strips.iter().enumerate() {
        let line = line as f64;
        let (left, y) = canvas.pixel(canvas.x.ends()[0], line);
        canvas.text((left - 8, y), "end", &strip.name);
        for (&dot, offset) in strip.dots.iter().zip(OFFSETS.iter().cycle()) {
            canvas.mark((canvas.pixel(dot, line).0, y + offset), DOTS);
        }
        if let Some(bar) = strip.bar {
            let [low, value, high] = [bar.low, bar.value, bar.high].map(|x| canvas.pixel(x, line).0);
            canvas.line(&[(low, y), (high, y)], "#000", 3.0);
            canvas.line(&[(value, y - 8), (value, y + 8)], "#000", 2.0);
        }
    }
    Some(Drawing { file_stem, description: title.into(), svg: canvas.finish() })
}
