//! Finds the registers that could share a cell, and the stretches of code in which each group must be in registers.

use crate::cells::CELL_WORDS;
use crate::function::flow::Flow;
use crate::function::liveness::{Lives, weight_of};
use crate::function::{BlockId, Function, Instruction, Register};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// In instructions. A shorter idle time is not worth a store and a load.
const LEAST_IDLE: usize = 64;

pub struct Group {
    pub registers: Vec<Register>,
    pub stays: Vec<Stay>,
}

/// Some instructions of one block, during which a group is in its registers.
pub struct Stay {
    pub block: BlockId,
    /// From the point before the first of them to the point after the last.
    pub points: Range<usize>,
    pub is_fetched: bool,
    pub is_stored: bool,
}

#[derive(Clone, Copy)]
struct Access {
    block: BlockId,
    /// The point before its instruction.
    point: usize,
    /// The point after which what it wrote can be stored without stalling.
    settled: usize,
    /// The number of waits before it.
    phase: usize,
    writes: bool,
}

/// Registers that are used in the same phases go together, in the order of their most frequent use.
pub fn find(function: &Function, flow: &Flow, lives: &Lives, excess: &[i32]) -> Vec<Group> {
    let accesses = accesses(function, lives);
    let selectors = Vec::from_iter(function.blocks.iter().filter_map(|block| block.selector));
    let mut alike = BTreeMap::<_, Vec<(usize, Register)>>::new();
    for (register, info) in function.registers.iter().enumerate() {
        let length: usize = lives.ranges[register].iter().map(Range::len).sum();
        if info.is_pinned
            || info.is_uniform
            || info.bits < 32
            || length < LEAST_IDLE
            || selectors.contains(&register)
        {
            continue;
        }
        let of_it = &accesses[register];
        let Some(hottest) = of_it.iter().max_by_key(|access| (flow.loops[access.block].len(), access.point))
        else {
            continue;
        };
        let is_hot = |access: &&Access| flow.loops[access.block].len() == flow.loops[hottest.block].len();
        let phases =
            BTreeSet::from_iter(of_it.iter().filter(is_hot).map(|access| (access.phase, access.writes)));
        let blocks = BTreeSet::from_iter(of_it.iter().map(|access| access.block));
        alike.entry((info.bits, blocks, phases)).or_default().push((hottest.point, register));
    }
    let mut groups = Vec::new();
    for ((bits, ..), mut members) in alike {
        members.sort();
        for members in members.chunks(CELL_WORDS * 32 / bits as usize) {
            let registers = Vec::from_iter(members.iter().map(|member| member.1));
            let mut all = Vec::from_iter(registers.iter().flat_map(|&register| &accesses[register]).copied());
            all.sort_by_key(|access| access.point);
            groups.push(Group { stays: stays(&registers, &all, lives, excess), registers });
        }
    }
    groups
}

/// By register, in order.
fn accesses(function: &Function, lives: &Lives) -> Vec<Vec<Access>> {
    let mut accesses = vec![Vec::new(); function.registers.len()];
    let mut phase = 0;
    for (block, code) in function.blocks.iter().map(|block| &block.code).enumerate() {
        let first = lives.points[block].start;
        for (index, instruction) in code.iter().enumerate() {
            let read =
                Access { block, point: first + index, settled: first + index + 1, phase, writes: false };
            instruction.uses().for_each(|register| accesses[register].push(read));
            let write = Access { writes: true, settled: first + last_of_its_burst(code, index) + 1, ..read };
            instruction.outputs.iter().for_each(|&register| accesses[register].push(write));
            phase += usize::from(instruction.form.waits());
        }
        phase += 1;
    }
    accesses
}

/// A store would wait for a slow load, so it comes only once the loads that follow closely are under way too.
fn last_of_its_burst(code: &[Instruction], index: usize) -> usize {
    let next_load = |&last: &usize| {
        let close = code[last + 1..].iter().take(LEAST_IDLE / 2).take_while(|it| !it.form.waits());
        Some(last + 1 + close.into_iter().position(|it| it.form.is_a_slow_load())?)
    };
    let first = Some(index).filter(|_| code[index].form.is_a_slow_load());
    std::iter::successors(first, next_load).last().unwrap_or(index)
}

/// A group leaves its registers at the end of each block, and where it is long idle while too much is alive.
fn stays(registers: &[Register], accesses: &[Access], lives: &Lives, excess: &[i32]) -> Vec<Stay> {
    let mut stays: Vec<Stay> = Vec::new();
    for access in accesses {
        match stays.last_mut() {
            Some(stay)
                if stay.block == access.block
                    && (access.point < stay.points.end + LEAST_IDLE
                        || excess[stay.points.end..access.point].iter().all(|&it| it <= 0)) =>
            {
                stay.points.end = stay.points.end.max(access.settled);
                stay.is_stored |= access.writes;
            }
            _ => stays.push(Stay {
                block: access.block,
                points: access.point..access.settled,
                is_fetched: false,
                is_stored: access.writes,
            }),
        }
    }
    let is_any_live = |point: usize| registers.iter().any(|&register| lives.is_live(register, point));
    for stay in &mut stays {
        stay.is_fetched = is_any_live(stay.points.start);
        stay.is_stored &= is_any_live(stay.points.end);
    }
    stays
}

impl Group {
    /// The points at which one of its registers is alive but free, once for each such register, with that register's weight.
    pub fn freed(&self, function: &Function, lives: &Lives) -> Vec<(Range<usize>, u32)> {
        let mut freed = Vec::new();
        for &register in &self.registers {
            let weight = weight_of(function.registers[register].bits);
            for range in &lives.ranges[register] {
                let mut start = range.start;
                for stay in
                    self.stays.iter().filter(|it| it.points.start < range.end && range.start <= it.points.end)
                {
                    freed.extend((start < stay.points.start).then_some((start..stay.points.start, weight)));
                    start = stay.points.end + 1;
                }
                freed.extend((start < range.end).then_some((start..range.end, weight)));
            }
        }
        freed
    }

    /// How many loads and stores parking it would run.
    pub fn accesses(&self, flow: &Flow) -> f64 {
        let of_a_stay = |stay: &Stay| f64::from(stay.is_fetched) + f64::from(stay.is_stored);
        self.stays.iter().map(|stay| of_a_stay(stay) * flow.frequency(stay.block)).sum()
    }
}
