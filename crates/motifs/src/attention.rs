//! `attention`: causal, in fp16, with an online softmax and `size` output accumulators in each thread.

use crate::params::{ACCESS, Steps};
use crate::problem::{Array, Motif, Scalar, Shapes, Trips};
use crate::{Axis, Params, Problem};
use tilespill_core::workload::{element::Element, formula::Formula, random::Uniform};

const HEADS: Axis = Axis::number("heads", 1, 256, Steps::MultiplesOf(1), 128);
const SEQUENCE: Axis = Axis::number("sequence", MOST_QUERIES, 16384, Steps::MultiplesOf(MOST_QUERIES), 2048);
const HEAD_DIM: Axis = Axis::number("head_dim", 32, 256, Steps::PowersOfTwo, 128);

/// The queries of one block. A tensor core takes no fewer rows.
const FEWEST_QUERIES: u32 = 16;
const MOST_QUERIES: u32 = 512;
const KEYS_PER_STEP: u32 = 64;

pub const ATTENTION: Motif = Motif {
    name: "attention",
    axes: &[HEADS, SEQUENCE, HEAD_DIM, ACCESS],
    check_size,
    target_of_own_kernels: |_, arch| Ok(arch),
    elements_through_memory: None,
    problem,
};

fn check_size(params: &Params, _: Shapes) -> Result<(), String> {
    let size_for = |queries: u32| (queries * params.number(HEAD_DIM)).div_ceil(params.nominal_threads());
    let (least, most) = (size_for(FEWEST_QUERIES), size_for(MOST_QUERIES));
    if !params.size().is_power_of_two() || !(least..=most).contains(&params.size()) {
        return Err(format!(
            "with these threads and this head_dim, attention has powers of two from {least} to {most}"
        ));
    }
    Ok(())
}

fn problem(params: &Params) -> Problem {
    let heads = params.number(HEADS);
    let sequence = params.number(SEQUENCE);
    let head_dim = params.number(HEAD_DIM);
    let queries = queries_per_block(params);
    let array = |name, tile_rows, values| Array {
        name,
        element: Element::F16,
        shape: vec![heads * sequence, head_dim],
        tile: vec![tile_rows, head_dim],
        values,
    };
    // Scores then spread by about 4/3, so the weights are uneven and the running maximum keeps changing.
    let wide = |stream| Some(Uniform { stream, low: -2.0, width: 4.0 });
    let usual_scale = (head_dim as f32).sqrt().recip();
    let scale = Uniform { stream: 3, low: 0.9 * usual_scale, width: 0.2 * usual_scale };
    let visible_pairs = u64::from(heads) * u64::from(sequence) * u64::from(sequence + 1) / 2;
    let trips: Vec<u32> =
        (1..=sequence / queries).map(|block| (block * queries).div_ceil(KEYS_PER_STEP)).collect();
    let keys_of_a_head: u64 = trips.iter().map(|&trips| u64::from(trips * KEYS_PER_STEP)).sum();
    let rows_loaded = u64::from(heads) * (u64::from(sequence) + 2 * keys_of_a_head);
    Problem {
        arrays: vec![
            array("q", queries, wide(0)),
            array("k", KEYS_PER_STEP, wide(1)),
            array("v", KEYS_PER_STEP, Some(Uniform { stream: 2, low: -1.0, width: 2.0 })),
            array("o", queries, None),
        ],
        scalars: vec![Scalar::Count(sequence), Scalar::Random(scale)],
        constants: [("BLOCK_M", queries), ("BLOCK_N", KEYS_PER_STEP), ("HEAD_DIM", head_dim)].into(),
        grid: [sequence / queries, heads],
        block_values: queries * head_dim,
        producer_warps: 0,
        dynamic_shared_bytes: 0,
        has_frames_in_shared: false,
        trips: Trips::ByBlock(trips),
        // Two products for each pair. What the mask throws away does not count, so sizes compare.
        flops: 4 * visible_pairs * u64::from(head_dim),
        loaded_bytes: rows_loaded * u64::from(head_dim) * Element::F16.bytes() as u64,
        limit: None,
        formula: Formula::Attention { q: "q".into(), k: "k".into(), v: "v".into(), scale, sequence, queries },
        // The weights are rounded to fp16, and then the output, each by up to 2⁻¹¹.
        tolerance: 2e-3,
    }
}

fn queries_per_block(params: &Params) -> u32 {
    params.size() * params.nominal_threads() / params.number(HEAD_DIM)
}
