//! `tile` (f32) and `matmul` (fp16): `c = alpha * a * b`, with `size` accumulators in each thread.

use super::inputs::{Array, Element, Inputs, Scalar, Uniform};
use super::params::{ACCESS, Axis, Params, Steps};
use super::{Expected, Limit, Motif, Shapes, Workload, require};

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
struct Block {
    m: u32,
    n: u32,
    k: u32,
}

impl Block {
    /// The floats of two stages.
    fn staged(self) -> u32 {
        2 * self.k * (self.m + self.n)
    }
}

fn workload(params: &Params, element: Element, block: Block, tolerance: f64) -> Workload {
    // Rounding m up spares the kernels their bounds checks. The flops count what is really done.
    let (m, n, k) = (params.number(M).next_multiple_of(block.m), params.number(N), params.number(K));
    let array = |shape: [u32; 2], tile: [u32; 2], values| Array {
        element,
        shape: shape.into(),
        tile: tile.into(),
        values,
    };
    let values = Some(Uniform { low: -1.0, width: 2.0 });
    Workload {
        arrays: vec![
            array([m, k], [block.m, block.k], values),
            array([k, n], [block.k, block.n], values),
            array([m, n], [block.m, block.n], None),
        ],
        scalars: vec![Scalar::Count(n), Scalar::Count(k), Scalar::Random(Uniform { low: 0.5, width: 0.4 })],
        constants: [
            ("BLOCK_M", block.m),
            ("BLOCK_N", block.n),
            ("BLOCK_K", block.k),
            ("ROWS", params.size() / 8),
            ("THREADS", params.nominal_threads()),
            ("STAGED", block.staged()),
        ]
        .into(),
        grid: [n / block.n, m / block.m],
        block_values: block.m * block.n,
        trips: Some(k / block.k),
        flops: 2 * u64::from(m) * u64::from(n) * u64::from(k),
        limit: (element == Element::F32).then_some(Limit::Sgemm([params.number(M), n, k])),
        tolerance,
    }
}

fn reference(workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected> {
    let arrays = &workload.arrays;
    let (k, n, alpha) = (arrays[0].columns(), arrays[1].columns(), inputs.scalar(&workload.scalars, 2));
    let a: Vec<f64> = (0..k).map(|step| inputs.element(arrays, 0, row * k + step)).collect();
    let dot = |&column: &u32| {
        (0..k).zip(&a).map(|(step, a)| a * inputs.element(arrays, 1, step * n + column)).sum()
    };
    // An output near zero is judged against the typical one: k products, each of variance 1/9.
    let typical = f64::from(k).sqrt() / 3.0;
    let expected = |sum: f64| Expected { value: alpha * sum, scale: alpha * sum.abs().max(typical) };
    columns.iter().map(dot).map(expected).collect()
}

fn check_power_of_two(params: &Params) -> Result<(), String> {
    let fits = params.size().is_power_of_two() && (8..=MAX_ACCUMULATORS).contains(&params.size());
    require(fits, || {
        format!("tiles here have a power of two from 8 to {MAX_ACCUMULATORS} accumulators a thread")
    })
}

pub struct Tile;

impl Tile {
    /// 16 threads across and `threads / 16` down, each with `size / 8` rows of 8 columns.
    fn block(params: &Params, k: u32) -> Block {
        Block { m: params.size() * params.nominal_threads() / TILE_BLOCK_N, n: TILE_BLOCK_N, k }
    }

    /// Steps of 16, or of 8 where two stages of 16 would not fit in static shared memory.
    fn deepest_block(params: &Params) -> Option<Block> {
        [16, 8]
            .map(|k| Self::block(params, k))
            .into_iter()
            .find(|block| block.staged() <= STATIC_SHARED_FLOATS)
    }
}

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
        let most = ((STATIC_SHARED_FLOATS / 16 - TILE_BLOCK_N) * TILE_BLOCK_N / params.nominal_threads())
            .min(MAX_ACCUMULATORS);
        let fits = params.size().is_multiple_of(8) && params.size() <= most;
        require(fits, || format!("with this many threads, tile has multiples of 8 up to {most}"))
    }

    fn workload(&self, params: &Params) -> Workload {
        let block = Self::deepest_block(params).expect("the size was checked");
        // TF32 products would be off by about 4e-4.
        workload(params, Element::F32, block, 5e-5)
    }

    fn reference(&self, workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected> {
        reference(workload, inputs, row, columns)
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
        require(params.size() * params.nominal_threads() <= 512 * 512, || {
            "a block's tile is at most 512 × 512".into()
        })
    }

    fn workload(&self, params: &Params) -> Workload {
        // Square, or twice as tall as wide.
        let elements = params.size() * params.nominal_threads();
        let n = 1 << (elements.ilog2() / 2);
        // Rounding the output to fp16 costs up to 2⁻¹¹.
        workload(params, Element::F16, Block { m: elements / n, n, k: 64 }, 1e-3)
    }

    fn reference(&self, workload: &Workload, inputs: Inputs, row: u32, columns: &[u32]) -> Vec<Expected> {
        reference(workload, inputs, row, columns)
    }
}
