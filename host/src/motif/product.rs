//! `tile` (f32) and `matmul` (fp16): `c = alpha * a * b`, with `size` accumulators in each thread.

use super::params::{ACCESS, Axis, Params, Steps};
use super::problem::{Array, Motif, Problem, Scalar, Shapes, Trips};
use crate::workload::{Limit, element::Element, formula::Formula, random::Uniform};

// The defaults do the work of 4096³ in four times as many blocks, so that the last wave matters less.
const M: Axis = Axis::number("m", 512, 16384, Steps::MultiplesOf(512), 8192);
const N: Axis = Axis::number("n", 512, 16384, Steps::MultiplesOf(512), 8192);
const K: Axis = Axis::number("k", 64, 16384, Steps::MultiplesOf(64), 1024);
const AXES: &[Axis] = &[M, N, K, ACCESS];

/// The most static shared memory that a kernel may declare, in floats.
const STATIC_SHARED_FLOATS: u32 = 48 * 1024 / 4;
const TILE_BLOCK_N: u32 = 128;
const MAX_ACCUMULATORS: u32 = 1024;

/// The sides of a block's tile, and the depth of one step.
#[derive(Clone, Copy)]
struct TileShape {
    m: u32,
    n: u32,
    k: u32,
}

impl TileShape {
    /// The floats of two stages.
    fn staged(self) -> u32 {
        2 * self.k * (self.m + self.n)
    }
}

fn problem(params: &Params, element: Element, tile: TileShape, tolerance: f64) -> Problem {
    // Rounding m up spares the kernels their bounds checks. The flops count what is really done.
    let m = params.number(M).next_multiple_of(tile.m);
    let n = params.number(N);
    let k = params.number(K);
    let array = |name, shape: [u32; 2], tile: [u32; 2], values| Array {
        name,
        element,
        shape: shape.into(),
        tile: tile.into(),
        values,
    };
    let values = |stream| Some(Uniform { stream, low: -1.0, width: 2.0 });
    let alpha = Uniform { stream: 2, low: 0.5, width: 0.4 };
    Problem {
        arrays: vec![
            array("a", [m, k], [tile.m, tile.k], values(0)),
            array("b", [k, n], [tile.k, tile.n], values(1)),
            array("c", [m, n], [tile.m, tile.n], None),
        ],
        scalars: vec![Scalar::Count(n), Scalar::Count(k), Scalar::Random(alpha)],
        constants: [
            ("BLOCK_M", tile.m),
            ("BLOCK_N", tile.n),
            ("BLOCK_K", tile.k),
            ("ROWS", params.size() / 8),
            ("THREADS", params.nominal_threads()),
            ("STAGED", tile.staged()),
        ]
        .into(),
        grid: [n / tile.n, m / tile.m],
        block_values: tile.m * tile.n,
        trips: Trips::Always(k / tile.k),
        flops: 2 * u64::from(m) * u64::from(n) * u64::from(k),
        limit: (element == Element::F32).then_some(Limit::CublasSgemm([params.number(M), n, k])),
        formula: Formula::Product { a: "a".into(), b: "b".into(), alpha, tile: [tile.m, tile.n] },
        tolerance,
    }
}

fn check_power_of_two(params: &Params) -> Result<(), String> {
    if !params.size().is_power_of_two() || !(8..=MAX_ACCUMULATORS).contains(&params.size()) {
        return Err(format!(
            "tiles here have a power of two from 8 to {MAX_ACCUMULATORS} accumulators a thread"
        ));
    }
    Ok(())
}

pub struct Tile;

impl Motif for Tile {
    fn name(&self) -> &'static str {
        "tile"
    }

    fn axes(&self) -> &'static [Axis] {
        AXES
    }

    fn check_size(&self, params: &Params, shapes: Shapes) -> Result<(), String> {
        if shapes == Shapes::Tiles {
            check_power_of_two(params)?;
        }
        // Two stages of the shallower step must fit in static shared memory.
        let most_rows = STATIC_SHARED_FLOATS / (2 * 8) - TILE_BLOCK_N;
        let most = (most_rows * TILE_BLOCK_N / params.nominal_threads()).min(MAX_ACCUMULATORS);
        if !params.size().is_multiple_of(8) || params.size() > most {
            return Err(format!("with this many threads, tile has multiples of 8 up to {most}"));
        }
        Ok(())
    }

    fn problem(&self, params: &Params) -> Problem {
        // 16 threads across and `threads / 16` down, each with `size / 8` rows of 8 columns.
        let m = params.size() * params.nominal_threads() / TILE_BLOCK_N;
        let mut tile = TileShape { m, n: TILE_BLOCK_N, k: 16 };
        if tile.staged() > STATIC_SHARED_FLOATS {
            tile.k = 8;
        }
        // TF32 products would be off by about 4e-4.
        problem(params, Element::F32, tile, 5e-5)
    }
}

pub struct Matmul;

impl Motif for Matmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn axes(&self) -> &'static [Axis] {
        AXES
    }

    fn check_size(&self, params: &Params, _: Shapes) -> Result<(), String> {
        check_power_of_two(params)?;
        if params.size() * params.nominal_threads() > 512 * 512 {
            return Err("a block's tile is at most 512 × 512".into());
        }
        Ok(())
    }

    fn problem(&self, params: &Params) -> Problem {
        // Square, or twice as tall as wide.
        let elements = params.size() * params.nominal_threads();
        let n = 1 << (elements.ilog2() / 2);
        // Rounding the output to fp16 costs up to 2⁻¹¹.
        problem(params, Element::F16, TileShape { m: elements / n, n, k: 64 }, 1e-3)
    }
}
