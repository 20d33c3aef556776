//! `unroll`: `size` independent FMA chains in each thread.

use super::inputs::{Array, Element, Inputs, Scalar, Uniform};
use super::params::{Axis, FTZ, Params, Steps};
use super::{Expected, Limit, Motif, Shapes, Workload, require};

/// Beyond 4,096, two dropped iterations would hide in the tolerance.
const TRIPS: Axis = Axis::number("trips", 1, 4096, Steps::MultiplesOf(1), 512);
/// The default divides evenly among the 132 SMs of Hopper and the 148 of a B200.
const ELEMENTS: Axis = Axis::number("elements", 1024, 1 << 28, Steps::MultiplesOf(1024), 1221 * 1024);
const CHAIN_STRIDE: u32 = 1024;
const MAX_CHAINS: u32 = 2048;

pub struct Unroll;

impl Motif for Unroll {
    fn name(&self) -> &'static str {
        "unroll"
    }

    fn axes(&self) -> &'static [Axis] {
        &[TRIPS, ELEMENTS, FTZ]
    }

    fn check_size(&self, params: &Params, _: Shapes) -> Result<(), String> {
        require(params.size() <= MAX_CHAINS, || format!("unroll has sizes from 1 to {MAX_CHAINS}"))
    }

    fn workload(&self, params: &Params) -> Workload {
        let (chains, threads) = (params.size(), params.nominal_threads());
        let (trips, elements) = (params.number(TRIPS), params.number(ELEMENTS));
        let array = |length, values| Array {
            element: Element::F32,
            shape: vec![length],
            tile: vec![threads],
            values,
        };
        // `a` is just above -1: every step flips the sign, and the chain ends at about 0.7 of where it
        // began. So it neither converges nor overflows, and still depends on its start and on each step.
        let decay = 0.25 / trips as f32;
        Workload {
            arrays: vec![
                array(elements + chains * CHAIN_STRIDE, Some(Uniform { low: 0.5, width: 1.0 })),
                array(elements, None),
            ],
            scalars: vec![
                Scalar::Random(Uniform { low: decay - 1.0, width: decay }),
                Scalar::Random(Uniform { low: 0.05, width: 0.05 }),
                Scalar::Count(trips),
            ],
            constants: [("CHAINS", chains), ("THREADS", threads)].into(),
            grid: [elements / threads, 1],
            block_values: chains * threads,
            trips: Some(trips),
            flops: 2 * u64::from(elements) * u64::from(chains) * u64::from(trips),
            limit: Some(Limit::Fp32Peak),
            tolerance: 5e-5,
        }
    }

    fn reference(&self, workload: &Workload, inputs: Inputs, _: u32, columns: &[u32]) -> Vec<Expected> {
        let [a, b, trips] = [0, 1, 2].map(|scalar| inputs.scalar(&workload.scalars, scalar));
        // The recurrence in closed form.
        let gain = a.powi(trips as i32);
        let offset = b * (1.0 - gain) / (1.0 - a);
        let total = |element: u32| -> f64 {
            let start = |c| inputs.element(&workload.arrays, 0, element + c * CHAIN_STRIDE);
            (0..workload.constants["CHAINS"]).map(|c| start(c) * gain + offset).sum()
        };
        columns
            .iter()
            .map(|&element| total(element))
            .map(|value| Expected { value, scale: value.abs() })
            .collect()
    }
}
