//! Chooses where each value is computed, and how often.

mod cut;
mod emit;
mod network;
mod regions;
mod schedule;
pub mod values;

use crate::function::flow::Flow;
use crate::function::liveness::Lives;
use crate::strategy::Parting;
use crate::{Job, Strategy, budget};
use regions::Region;
use std::ops::Range;

pub use emit::Emitted;

/// In issue slots for a word. The first keeps loaded halves packed, and the last computes whole expressions again.
const PRICES: [u32; 3] = [2, 6, 16];

/// A round computes more than the one before, so it must leave at most this share of the shortage.
const LEAST_PROGRESS: f64 = 0.97;
/// The last of them only split regions.
const MOST_ROUNDS: usize = 8;

/// Starts from the original's placement. Wherever too much is alive, it raises the price of a word, and then splits the region.
pub fn plan(job: &mut Job<'_>) -> Emitted {
    let mut regions = regions::of(job);
    let mut best: Option<(f64, Emitted)> = None;
    for _ in 0..MOST_ROUNDS {
        regions::choose_held(&mut regions, job);
        let emitted = emit::emit(&regions, job);
        let lives = Lives::of(&emitted.function, &job.original.flow);
        let (shortage, peaks) = shortage(&regions, &emitted, &lives, job);
        job.counts_uniform |= lives.uniform_registers_run_out(&emitted.function);
        if best.as_ref().is_none_or(|best| shortage < LEAST_PROGRESS * best.0) {
            best = Some((shortage, emitted));
        }
        if !raise_prices(&mut regions, &peaks, &job.original.flow, job.strategy)
            && !split(&mut regions, &peaks, job.strategy)
        {
            break;
        }
    }
    best.expect("there was a round").1
}

/// How far too much is alive, summed over time. Also, for each region where that is so, the effect that follows its peak.
fn shortage(
    regions: &[Region],
    emitted: &Emitted,
    lives: &Lives,
    job: &Job<'_>,
) -> (f64, Vec<Option<usize>>) {
    let flow = &job.original.flow;
    let excess = budget::excess(&emitted.function, lives, job);
    let mut shortage = 0.0;
    let peaks = regions.iter().map(|Region { block, effects, .. }| {
        let (ends, excess) = (&emitted.ends[*block], &excess[lives.points[*block].clone()]);
        let points = effects.start.checked_sub(1).map_or(0, |before| ends[before])..=ends[effects.end - 1];
        let peak = points.max_by_key(|&point| excess[point]).filter(|&point| excess[point] > 0)?;
        shortage += f64::from(excess[peak]) * flow.frequency(*block);
        Some(ends.partition_point(|&end| end <= peak))
    });
    let peaks = peaks.collect();
    (shortage, peaks)
}

/// Of the cuts on both sides of each tight region, and of the loops that it lies in. False if all are as high as they go.
fn raise_prices(regions: &mut [Region], peaks: &[Option<usize>], flow: &Flow, strategy: &Strategy) -> bool {
    let tight_blocks =
        Vec::from_iter(regions.iter().zip(peaks).filter_map(|(region, peak)| peak.map(|_| region.block)));
    let mut has_changed = false;
    let mut raise = |price: &mut u32| {
        let higher = PRICES.into_iter().find(|&it| it > *price && it <= strategy.most_price);
        has_changed |= higher.is_some();
        *price = higher.unwrap_or(*price);
    };
    for (index, region) in regions.iter_mut().enumerate() {
        let is_first = region.effects.start == 0;
        let follows_a_tight_one = match is_first {
            true => flow.predecessors[region.block].iter().any(|from| tight_blocks.contains(from)),
            false => peaks[index - 1].is_some(),
        };
        if peaks[index].is_some() || follows_a_tight_one {
            raise(&mut region.price);
        }
        if is_first && tight_blocks.iter().any(|&tight| flow.loops[tight].contains(&region.block)) {
            raise(&mut region.price_in_its_loop);
        }
    }
    has_changed
}

/// Each tight region, at its peak. False if none has an effect to split it at.
fn split(regions: &mut Vec<Region>, peaks: &[Option<usize>], strategy: &Strategy) -> bool {
    let before = regions.len();
    for (index, peak) in peaks.iter().enumerate().rev() {
        let Range { start, end } = regions[index].effects;
        if let Some(peak) = peak.filter(|_| strategy.parting == Parting::Peaks && end - start > 1) {
            let rest = regions[index].split_off(peak.clamp(start + 1, end - 1));
            regions.insert(index + 1, rest);
        }
    }
    regions.len() > before
}
