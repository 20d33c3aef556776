//! `unroll`: `size` independent values in each thread, which are FMA chains unless `holds` says otherwise.

use crate::params::{ACCESS, Domain, FTZ, REWRITE, Steps};
use crate::problem::{Array, Motif, Scalar, Shapes, Trips};
use crate::{Axis, Params, Problem};
use tilespill_core::workload::{
    Limit,
    element::Element,
    formula::Formula,
    held::{self, Held},
    random::Uniform,
};

/// Beyond this, two dropped iterations would hide in the tolerance.
pub(super) const MAX_TRIPS: u32 = 4096;
pub(super) const TOLERANCE: f64 = 5e-5;
const STARTS: Uniform = Uniform { stream: 0, low: 0.5, width: 1.0 };
pub const TRIPS: Axis = Axis::number("trips", 1, MAX_TRIPS, Steps::MultiplesOf(1), 512);
/// The default divides evenly among the 132 SMs of Hopper and the 148 of a B200.
pub const ELEMENTS: Axis = Axis::number("elements", 1024, 1 << 28, Steps::MultiplesOf(1024), 1221 * 1024);
/// How many steps one pass of the loop takes.
const STEPS: Axis = Axis::number("steps", 1, 16, Steps::PowersOfTwo, 1).only_if_named();
/// Stored points of this motif have no `access`, and keep their ids.
const AXES: &[Axis] = &[TRIPS, ELEMENTS, FTZ, ACCESS.only_if_named(), STEPS];
pub const HOLDS: Axis =
    Axis::new("holds", Domain::Words(&["f32", "f64", "f16x2", "address", "predicate", "uniform"]));
/// Halves have too few bits for the usual steps. Each of theirs takes away 2⁻¹⁰, which is exact, and they stay above 0.5.
const HALF_STARTS: Uniform = Uniform { stream: 0, low: 1.5, width: 0.5 };
const HALF_STEPS: u32 = 1024;
/// The step of the uniform chains. With these, a chain meets every integer before it repeats.
const UNIFORM_STEP: [u32; 2] = [1_664_525, 1_013_904_223];
pub(super) const CHAIN_STRIDE: u32 = 1024;
const MAX_CHAINS: u32 = 2048;

/// The factor is just above -1: every step flips the sign, and the chain ends at about 0.7 of where it began.
/// So it neither converges nor overflows, and still depends on its start and on each step.
pub(super) fn factor_and_addend(trips: u32) -> [Uniform; 2] {
    let decay = 0.25 / trips as f32;
    [Uniform { stream: 0, low: decay - 1.0, width: decay }, Uniform { stream: 1, low: 0.05, width: 0.05 }]
}

/// The input `x` and the output `y` of a kernel of chains, with these lengths.
pub fn starts_and_sums(starts: u32, sums: u32, threads: u32) -> Vec<Array> {
    let array = |name, length, values| Array {
        name,
        element: Element::F32,
        shape: vec![length],
        tile: vec![threads],
        values,
    };
    vec![array("x", starts, Some(STARTS)), array("y", sums, None)]
}

pub const UNROLL: Motif = Motif { own_axes: &[HOLDS], ..Motif::new("unroll", AXES, check_size, problem) };

fn check_size(params: &Params, shapes: Shapes) -> Result<(), String> {
    if params.size() > MAX_CHAINS {
        return Err(format!("unroll has sizes from 1 to {MAX_CHAINS}"));
    }
    let steps = params.number(STEPS);
    if steps > 1 && shapes == Shapes::Tiles {
        return Err("`steps` is for the kernels that are written for one thread".into());
    }
    if !params.number(TRIPS).is_multiple_of(steps) {
        return Err("`trips` must be a multiple of `steps`".into());
    }
    if params.word(HOLDS) == Some("f16x2") && params.number(TRIPS) > HALF_STEPS {
        return Err(format!("halves stay exact for at most {HALF_STEPS} `trips`"));
    }
    Ok(())
}

fn problem(params: &Params) -> Problem {
    let (chains, trips, block) = (params.size(), params.number(TRIPS), params.nominal_threads());
    let holding =
        |held| Formula::HeldValues { x: "x".into(), held, chains, stride: CHAIN_STRIDE, trips, block };
    let mut problem = Problem { limit: None, trips: Trips::Unstated, ..of_floats(params) };
    match params.word(HOLDS) {
        Some("f64") => problem.variant = Some("f64"),
        Some("f16x2") => {
            let exactly = |low| Uniform { stream: 0, low, width: 0.0 };
            let (a, b) = (exactly(1.0), exactly(-1.0 / HALF_STEPS as f32));
            let x = &mut problem.arrays[0];
            (x.element, x.values) = (Element::F16, Some(HALF_STARTS));
            x.shape[0] += chains * CHAIN_STRIDE;
            problem.scalars = vec![Scalar::Random(a), Scalar::Random(b), Scalar::Count(trips)];
            problem.formula = Formula::FmaChains {
                x: "x".into(),
                a,
                b,
                chains: 2 * chains,
                stride: CHAIN_STRIDE,
                trips,
                block,
            };
            (problem.variant, problem.flops) = (Some("f16x2"), 2 * problem.flops);
        }
        Some("address") => {
            problem.arrays[0].shape[0] += held::LINE * trips;
            problem.scalars = vec![Scalar::Count(trips)];
            (problem.variant, problem.formula) = (Some("address"), holding(Held::Addresses));
            problem.flops /= 2;
        }
        Some("predicate") => {
            problem.scalars = vec![Scalar::Count(trips)];
            (problem.variant, problem.formula) = (Some("predicate"), holding(Held::Predicates));
            problem.flops = 0;
        }
        Some("uniform") => {
            let [a, b] = UNIFORM_STEP;
            problem.scalars = [a, b, trips].map(Scalar::Count).into();
            (problem.variant, problem.formula) = (Some("uniform"), holding(Held::Uniform { a, b }));
            (problem.flops, problem.loaded_bytes) = (0, problem.arrays[1].bytes());
        }
        _ => return of_floats(params),
    }
    problem
}

fn of_floats(params: &Params) -> Problem {
    let chains = params.size();
    let threads = params.nominal_threads();
    let trips = params.number(TRIPS);
    let elements = params.number(ELEMENTS);
    let [a, b] = factor_and_addend(trips);
    Problem {
        arrays: starts_and_sums(elements + chains * CHAIN_STRIDE, elements, threads),
        scalars: vec![Scalar::Random(a), Scalar::Random(b), Scalar::Count(trips)],
        constants: [("CHAINS", chains), ("THREADS", threads), ("STEPS", params.number(STEPS))].into(),
        grid: [elements / threads, 1],
        block_values: chains * threads,
        variant: None,
        has_tensor_maps: false,
        producer_warps: 0,
        dynamic_shared_bytes: 0,
        // What a rewrite parks there is not marked as a spill.
        has_frames_in_shared: params.flag(REWRITE),
        trips: Trips::Always(trips),
        flops: 2 * u64::from(elements) * u64::from(chains) * u64::from(trips),
        loaded_bytes: 4 * u64::from(elements) * u64::from(chains),
        limit: Some(Limit::Fp32Peak),
        formula: Formula::FmaChains {
            x: "x".into(),
            a,
            b,
            chains,
            stride: CHAIN_STRIDE,
            trips,
            block: threads,
        },
        tolerance: TOLERANCE,
    }
}
