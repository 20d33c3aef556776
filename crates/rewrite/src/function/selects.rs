//! Turns a branch whose arms are short and pure into both arms and a choice between their results.

use super::form::Class;
use super::{Block, BlockId, Exit, Function, Guard, Instruction, Operand, Register, flow};
use std::collections::BTreeMap;

/// In issue slots. An arm that costs more may be a slow path, which the branch is there to skip.
const MOST_COST: u32 = 32;

/// Also joins the blocks that only follow each other. Gives the number of branches that it removed.
pub fn convert(function: &mut Function) -> usize {
    let mut entries = Vec::from_iter(flow::predecessors(function).iter().map(Vec::len));
    let mut converted = 0;
    // Inner branches tend to come later, and must go first.
    for head in (0..function.blocks.len()).rev() {
        loop {
            if let Exit::Jump(next) = function.blocks[head].exit
                && entries[next] == 1
                && next != head
            {
                let Block { pragmas, code, exit, selector } = std::mem::take(&mut function.blocks[next]);
                let joined = &mut function.blocks[head];
                joined.pragmas.extend(pragmas);
                joined.code.extend(code);
                (joined.exit, joined.selector) = (exit, selector);
            } else if let Some((arms, meeting)) = arms(function, head, &entries) {
                run_both(function, head, arms);
                (function.blocks[head].exit, function.blocks[head].selector) = (Exit::Jump(meeting), None);
                entries[meeting] -= 1;
                converted += 1;
            } else {
                break;
            }
        }
    }
    function.drop_dead_blocks();
    converted
}

/// The arms for true and for false, of which one may be missing, and the block where they meet.
fn arms(function: &Function, head: BlockId, entries: &[usize]) -> Option<([Option<BlockId>; 2], BlockId)> {
    let Exit::Branch { targets: [yes, no], .. } = function.blocks[head].exit else { return None };
    let may_run_anyway = |instruction: &Instruction| {
        let mut registers = instruction.uses().chain(instruction.outputs.iter().copied());
        instruction.form.class == Class::Pure
            && !registers.any(|register| function.registers[register].is_pinned)
    };
    let end_of = |arm: BlockId| {
        let Block { code, exit, pragmas, .. } = &function.blocks[arm];
        let is_short =
            code.iter().map(|instruction| instruction.form.cost().max(1)).sum::<u32>() <= MOST_COST;
        let is_an_arm =
            entries[arm] == 1 && pragmas.is_empty() && is_short && code.iter().all(may_run_anyway);
        if let (&Exit::Jump(next), true) = (exit, is_an_arm) { Some(next) } else { None }
    };
    match (end_of(yes), end_of(no)) {
        _ if yes == no => None,
        (Some(one), Some(other)) if one == other => Some(([Some(yes), Some(no)], one)),
        (Some(end), _) if end == no => Some(([Some(yes), None], no)),
        (_, Some(end)) if end == yes => Some(([None, Some(no)], yes)),
        _ => None,
    }
}

fn run_both(function: &mut Function, head: BlockId, arms: [Option<BlockId>; 2]) {
    // An arm may write the predicate.
    let predicate = function.new_register(1);
    let selector = function.blocks[head].selector.expect("a branch has a predicate");
    let mut code = vec![Instruction::copy(1, predicate, Operand::Register(selector))];
    let results = arms.map(|arm| {
        let instructions = arm.map(|arm| std::mem::take(&mut function.blocks[arm]).code);
        into_new_registers(function, instructions.unwrap_or_default(), &mut code)
    });
    let line = code.last().map_or(0, |last| last.line);
    let [if_true, if_false] = results;
    for (&register, &result) in &if_false {
        let guard = (!if_true.contains_key(&register)).then_some(Guard { predicate, when: false });
        code.push(Instruction { guard, line, ..copy(function, register, result) });
    }
    for (&register, &result) in &if_true {
        code.push(Instruction {
            guard: Some(Guard { predicate, when: true }),
            line,
            ..copy(function, register, result)
        });
    }
    function.blocks[head].code.extend(code);
}

/// Adds the arm to `code`. Gives the register that has the last value of each one that the arm wrote.
fn into_new_registers(
    function: &mut Function,
    arm: Vec<Instruction>,
    code: &mut Vec<Instruction>,
) -> BTreeMap<Register, Register> {
    let mut latest = BTreeMap::new();
    for mut instruction in arm {
        instruction.rename_inputs(|register| *latest.get(&register).unwrap_or(&register));
        let updates = instruction.updates();
        for output in &mut instruction.outputs {
            let renamed = function.new_register(function.registers[*output].bits);
            let before = latest.insert(*output, renamed).unwrap_or(*output);
            code.extend(updates.then(|| copy(function, renamed, before)));
            *output = renamed;
        }
        code.push(instruction);
    }
    latest
}

fn copy(function: &Function, to: Register, from: Register) -> Instruction {
    Instruction::copy(function.registers[to].bits, to, Operand::Register(from))
}
