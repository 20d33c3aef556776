//! How far what is alive goes beyond the registers that a thread has.

use crate::function::flow::Flow;
use crate::function::liveness::{Lives, WORD};
use crate::function::Function;
use tilespill_ptx::statement::number;

/// At each point, if `spare` registers are left to ptxas. A thread has `at_entry` registers until a `setmaxnreg` gives it others.
pub fn excess(function: &Function, flow: &Flow, lives: &Lives, at_entry: u32, spare: i32) -> Vec<i32> {
    let mut excess = Vec::from_iter(lives.pressure(function).into_iter().map(u32::cast_signed));
    let mut at_exit = vec![at_entry; function.blocks.len()];
    for &block in &flow.order {
        let mut registers = flow.forward_predecessors(block).map(|from| at_exit[from]).min().unwrap_or(at_entry);
        for (index, point) in lives.points[block].clone().enumerate() {
            excess[point] -= (registers.cast_signed() - spare) * WORD.cast_signed();
            let text = function.blocks[block].code.get(index).map_or("", |instruction| &instruction.form.text);
            let traded = text.strip_prefix("setmaxnreg").and_then(|rest| number(rest.rsplit(' ').next()?));
            registers = traded.map_or(registers, |count| count.min(256) as u32);
        }
        at_exit[block] = registers;
    }
    excess
}
