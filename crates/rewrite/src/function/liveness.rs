//! Where each register holds a value that is still needed.

use super::flow::Flow;
use super::{Block, Function, Register};
use fixedbitset::FixedBitSet;
use std::ops::Range;

/// Pressure is counted in quarters of a register, since predicates beyond the seventh are packed into them.
pub const WORD: u32 = 4;

/// A warp has 63 uniform registers, of which ptxas needs some for itself.
const UNIFORM_WORDS: u32 = 40;

pub fn weight_of(bits: u32) -> u32 {
    if bits == 1 { 1 } else { WORD * bits.div_ceil(32) }
}

/// The registers that are alive at the start of each block.
pub fn live_in(function: &Function, flow: &Flow) -> Vec<FixedBitSet> {
    let mut live_in = vec![FixedBitSet::with_capacity(function.registers.len()); function.blocks.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &id in flow.order.iter().rev() {
            let block = &function.blocks[id];
            let mut live = live_out(block, &live_in);
            for instruction in block.code.iter().rev() {
                instruction.outputs.iter().for_each(|&output| live.remove(output));
                live.extend(instruction.uses());
            }
            has_grown |= live != live_in[id];
            live_in[id] = live;
        }
    }
    live_in
}

fn live_out(block: &Block, live_in: &[FixedBitSet]) -> FixedBitSet {
    let mut live = FixedBitSet::with_capacity(live_in[0].len());
    block.exit.targets().iter().for_each(|&target| live.union_with(&live_in[target]));
    live.extend(block.selector);
    live
}

/// The lives of all registers, over the points of a function. There is a point before each instruction, and one before each exit.
pub struct Lives {
    /// Each block's points. Blocks follow each other as they do in the text.
    pub points: Vec<Range<usize>>,
    /// For each register, in order. One that is written and never read lives at the point after that.
    pub ranges: Vec<Vec<Range<usize>>>,
}

impl Lives {
    pub fn of(function: &Function, flow: &Flow) -> Self {
        let live_in = live_in(function, flow);
        let mut lives = Self { points: Vec::new(), ranges: vec![Vec::new(); function.registers.len()] };
        let mut ends = vec![0; function.registers.len()];
        for block in &function.blocks {
            let start = lives.points.last().map_or(0, |last| last.end);
            let end = start + block.code.len() + 1;
            lives.points.push(start..end);
            let mut live = live_out(block, &live_in);
            live.ones().for_each(|register| ends[register] = end);
            for (index, instruction) in block.code.iter().enumerate().rev() {
                let after = start + index + 1;
                for &output in &instruction.outputs {
                    lives.ranges[output].push(after..if live[output] { ends[output] } else { after + 1 });
                    live.remove(output);
                }
                instruction.uses().filter(|&used| !live.put(used)).for_each(|used| ends[used] = after);
            }
            live.ones().for_each(|register| lives.ranges[register].push(start..ends[register]));
        }
        lives.ranges.iter_mut().for_each(|ranges| ranges.sort_by_key(|range| range.start));
        lives
    }

    pub fn is_live(&self, register: Register, point: usize) -> bool {
        let ranges = &self.ranges[register];
        ranges
            .get(ranges.partition_point(|range| range.end <= point))
            .is_some_and(|range| range.start <= point)
    }

    /// Adds the life of `gone` to that of `kept`.
    pub fn join(&mut self, kept: Register, gone: Register) {
        let mut both = [gone, kept].map(|register| std::mem::take(&mut self.ranges[register])).concat();
        both.sort_by_key(|range| range.start);
        both.dedup_by(|later, earlier| {
            let meets = later.start <= earlier.end;
            earlier.end = earlier.end.max(if meets { later.end } else { 0 });
            meets
        });
        self.ranges[kept] = both;
    }

    /// At each point, on the registers that each thread has for itself. They take what the uniform ones cannot.
    pub fn pressure(&self, function: &Function) -> Vec<u32> {
        self.alive(function)
            .map(|[own, uniform]| own + uniform.saturating_sub(UNIFORM_WORDS * WORD))
            .collect()
    }

    pub fn uniform_registers_run_out(&self, function: &Function) -> bool {
        self.alive(function).any(|[_, uniform]| uniform > UNIFORM_WORDS * WORD)
    }

    /// At each point, the weight of what is a thread's own, and of what is uniform.
    fn alive(&self, function: &Function) -> impl Iterator<Item = [u32; 2]> {
        let mut steps = vec![[0; 2]; self.points.last().map_or(0, |last| last.end) + 1];
        for (register, ranges) in function.registers.iter().zip(&self.ranges) {
            let (file, weight) = (usize::from(register.is_uniform), weight_of(register.bits).cast_signed());
            for range in ranges {
                steps[range.start][file] += weight;
                steps[range.end][file] -= weight;
            }
        }
        steps.pop();
        steps.into_iter().scan([0_i32; 2], |totals, step| {
            *totals = [totals[0] + step[0], totals[1] + step[1]];
            Some(totals.map(i32::cast_unsigned))
        })
    }
}
