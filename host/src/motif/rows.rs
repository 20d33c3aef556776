//! `reduction` (layer norm) and `softmax`: a block keeps one row of `size` elements in registers.

use super::inputs::{Array, Element, Inputs, Uniform};
use super::params::{ACCESS, APPROX, Axis, FTZ, Params, Steps};
use super::{Expected, Limit, Motif, Shapes, Workload, require};

/// The default moves 1 GiB, which is 8 times the largest L2 of any supported GPU (128 MiB).
const ELEMENTS: Axis = Axis::number("elements", 1024, 1 << 29, Steps::MultiplesOf(1024), 1 << 27);
const AXES: &[Axis] = &[ELEMENTS, APPROX, FTZ, ACCESS];
const EPSILON: f64 = 1e-5;
const MAX_PER_THREAD: u32 = 2048;

fn check_size(params: &Params, shapes: Shapes) -> Result<(), String> {
    let (size, threads) = (params.size(), params.nominal_threads());
    let (least, most) = (4 * threads, MAX_PER_THREAD * threads);
    let (fits, kind) = match shapes {
        Shapes::PerThread => (size.is_multiple_of(least), "multiples of 4 × threads"),
        Shapes::Tiles => (size.is_power_of_two(), "powers of two"),
    };
    require(fits && (least..=most).contains(&size), || {
        format!("rows here are {kind}, from {least} to {most}")
    })
}

fn workload(params: &Params, values: Uniform, flops_per_element: u64) -> Workload {
    let (size, threads) = (params.size(), params.nominal_threads());
    let rows = params.number(ELEMENTS).div_ceil(size);
    let array =
        |values| Array { element: Element::F32, shape: vec![rows, size], tile: vec![1, size], values };
    Workload {
        arrays: vec![array(Some(values)), array(None)],
        scalars: Vec::new(),
        constants: [("SIZE", size), ("VECTORS", size / (4 * threads)), ("THREADS", threads)].into(),
        grid: [rows, 1],
        block_values: size,
        trips: None,
        flops: flops_per_element * u64::from(rows * size),
        limit: Some(Limit::Copy(array(None).bytes())),
        tolerance: 2e-5,
    }
}

fn input_row(workload: &Workload, inputs: Inputs, row: u32) -> Vec<f64> {
    let size = workload.output().columns();
    (0..size).map(|column| inputs.element(&workload.arrays, 0, row * size + column)).collect()
}

pub struct Reduction;

impl Motif for Reduction {
    fn name(&self) -> &'static str {
        "reduction"
    }

    fn axes(&self) -> &'static [Axis] {
        AXES
    }

    fn check_size(&self, params: &Params, shapes: Shapes) -> Result<(), String> {
        check_size(params, shapes)
    }

    fn workload(&self, params: &Params) -> Workload {
        // A mean far from zero, so that a kernel which skips part of the sum is found out.
        workload(params, Uniform { low: -0.5, width: 2.0 }, 5)
    }

    fn reference(&self, workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected> {
        let x = input_row(workload, inputs, row);
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        let variance = x.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / x.len() as f64;
        let deviation = (variance + EPSILON).sqrt();
        columns
            .iter()
            .map(|&column| Expected { value: (x[column as usize] - mean) / deviation, scale: 1.0 })
            .collect()
    }
}

pub struct Softmax;

impl Motif for Softmax {
    fn name(&self) -> &'static str {
        "softmax"
    }

    fn axes(&self) -> &'static [Axis] {
        AXES
    }

    fn check_size(&self, params: &Params, shapes: Shapes) -> Result<(), String> {
        check_size(params, shapes)
    }

    fn workload(&self, params: &Params) -> Workload {
        workload(params, Uniform { low: -4.0, width: 8.0 }, 5)
    }

    fn reference(&self, workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected> {
        let x = input_row(workload, inputs, row);
        let total: f64 = x.iter().map(|value| value.exp()).sum();
        let share = |&column: &u32| x[column as usize].exp() / total;
        columns.iter().map(share).map(|value| Expected { value, scale: value }).collect()
    }
}
