//! Figures of points on two axes.

use super::canvas::{Axis, Canvas, Layout};
use crate::study::section::Drawing;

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
    let mut canvas = canvas_for(title, 460, Axis::round(x, values()), Axis::round(y, values()), series)?;
    let diagonal = canvas.x.ends().map(|end| canvas.pixel(end, end));
    canvas.line(&diagonal, "#777", 1.0);
    Some(with_marks(canvas, file_stem, title, series))
}

/// Each series is joined from left to right. `None` if there is no point.
pub fn lines(file_stem: &'static str, title: &str, [x, y]: [&str; 2], series: &[Series]) -> Option<Drawing> {
    let values = |side: usize| {
        series.iter().flat_map(move |series| series.points.iter().map(move |point| point[side]))
    };
    let mut canvas = canvas_for(title, 620, Axis::round(x, values(0)), Axis::round(y, values(1)), series)?;
    for (index, series) in with_points(series).enumerate() {
        let mut pixels = Vec::from_iter(series.points.iter().map(|&[x, y]| canvas.pixel(x, y)));
        pixels.sort_unstable();
        canvas.line(&pixels, Canvas::colour(index), 1.5);
    }
    Some(with_marks(canvas, file_stem, title, series))
}

fn with_points(series: &[Series]) -> impl Iterator<Item = &Series> {
    series.iter().filter(|series| !series.points.is_empty())
}

fn canvas_for(title: &str, width: u32, x: Axis, y: Axis, series: &[Series]) -> Option<Canvas> {
    let legend = 36 + with_points(series).map(|series| Canvas::width_of(&series.name)).max()?;
    Some(Canvas::new(title, Layout { size: (width + legend, 470), left: 62, right: legend }, x, y))
}

/// And with the legend, to the right of the axes.
fn with_marks(mut canvas: Canvas, file_stem: &'static str, title: &str, series: &[Series]) -> Drawing {
    let (right, top) = canvas.pixel(canvas.x.ends()[1], canvas.y.ends()[1]);
    for (index, series) in with_points(series).enumerate() {
        for &[x, y] in &series.points {
            canvas.mark(canvas.pixel(x, y), index);
        }
        let row = top + 10 + LEGEND_ROW_HEIGHT * index as i32;
        canvas.mark((right + 20, row), index);
        canvas.text((right + 32, row), "start", &series.name);
    }
    Drawing { file_stem, description: title.into(), svg: canvas.finish() }
}
