//! The points that differ from a row's on one axis.

use tilespill_motifs::params::{Axis, Value};
use tilespill_store::{Point, Row};

/// The row's point with each of `values` for `axis`. There are none if it lacks that axis.
pub fn to_values(row: &Row, axis: Axis, values: impl IntoIterator<Item = Value>) -> Vec<Point> {
    if !row.point.params.has(axis) {
        return Vec::new();
    }
    let mut points = Vec::new();
    for value in values {
        let params = row.point.params.clone().with(axis.name, value);
        points.push(Point { params, ..row.point.clone() });
    }
    points
}

pub fn to_numbers(row: &Row, axis: Axis, numbers: impl IntoIterator<Item = u32>) -> Vec<Point> {
    to_values(row, axis, numbers.into_iter().map(|number| Value::Number(number.into())))
}

pub fn switched_on(row: &Row, flag: Axis) -> Vec<Point> {
    to_values(row, flag, [Value::Flag(true)])
}
