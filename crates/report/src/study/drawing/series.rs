//! Series of points. Both axes are logarithmic, since they show ratios and powers of two.

use super::elements::{LEGEND_ROW_HEIGHT, label, line, mark, titled, width_of};
use crate::canvas::{self, Axes, Canvas, PlotAxis};
use crate::study::section::Drawing;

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
