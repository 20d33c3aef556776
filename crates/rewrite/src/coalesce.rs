//! Gives both sides of a copy one register where they never hold different values at once.

use crate::check::{Draft, Place};
use crate::function::flow::Flow;
use crate::function::form::Class;
use crate::function::liveness::Lives;
use crate::function::{Instruction, Register};
use petgraph::unionfind::UnionFind;

/// The point after an instruction that writes a register, and the register that it copies, if it does.
type Definition = (usize, Option<Register>);

pub fn coalesce(draft: &mut Draft, flow: &Flow) {
    let function = &mut draft.function;
    let mut lives = Lives::of(function, flow);
    let mut definitions: Vec<Vec<Definition>> = vec![Vec::new(); function.registers.len()];
    for (block, points) in function.blocks.iter().zip(&lives.points) {
        for (after, instruction) in (points.start + 1..).zip(&block.code) {
            let source = instruction.as_copy().map(|(_, from)| from);
            instruction.outputs.iter().for_each(|&output| definitions[output].push((after, source)));
        }
    }
    // A join is a value of its own, which its block's start defines.
    for claim in &draft.claims {
        if let Place::Register(register) = claim.place {
            definitions[register].push((lives.points[claim.block].start, None));
        }
    }
    let mut joined = UnionFind::<Register>::new(function.registers.len());
    for (to, from) in Vec::from_iter(function.instructions().filter_map(Instruction::as_copy)) {
        let [to, from] = [to, from].map(|register| joined.find_mut(register));
        let overwrites = |written: Register, other: Register| {
            let is_another_value =
                |source: Option<Register>| source.is_none_or(|it| ![to, from].contains(&joined.find(it)));
            definitions[written]
                .iter()
                .any(|&(after, source)| is_another_value(source) && lives.is_live(other, after))
        };
        let [one, other] = [to, from].map(|register| function.registers[register]);
        if to == from || one.is_pinned || other.is_pinned || overwrites(to, from) || overwrites(from, to) {
            continue;
        }
        joined.union(to, from);
        let (kept, gone) = if joined.find_mut(to) == to { (to, from) } else { (from, to) };
        lives.join(kept, gone);
        let moved = std::mem::take(&mut definitions[gone]);
        definitions[kept].extend(moved);
        function.registers[kept].is_uniform = one.is_uniform && other.is_uniform;
        function.registers[kept].line = one.line.max(other.line);
    }
    function.rename(|register| joined.find(register));
    for claim in &mut draft.claims {
        if let Place::Register(register) = &mut claim.place {
            *register = joined.find(*register);
        }
    }
    for block in &mut function.blocks {
        block.code.retain(|instruction| instruction.as_copy().is_none_or(|(to, from)| to != from));
    }
}

/// Of pure instructions, those whose results only they themselves read.
pub fn drop_unused(draft: &mut Draft, register: Register) {
    let is_its_own = |it: &Instruction| it.form.class == Class::Pure && it.outputs[..] == [register];
    if draft.function.instructions().all(|it| is_its_own(it) || it.uses().all(|used| used != register)) {
        draft.function.blocks.iter_mut().for_each(|block| block.code.retain(|it| !is_its_own(it)));
    }
}
