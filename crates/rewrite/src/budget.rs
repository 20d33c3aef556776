//! How far what is alive goes beyond the registers that a thread has.

use crate::Job;
use crate::function::Function;
use crate::function::flow::Flow;
use crate::function::liveness::{Lives, WORD};
use tilespill_ptx::statement::number;

/// At each point, beyond those that the strategy leaves to ptxas. A `setmaxnreg` gives a thread other registers than it had at the entry.
pub fn excess(function: &Function, lives: &Lives, job: &Job<'_>) -> Vec<i32> {
    let (flow, at_entry) = (&job.original.flow, job.room.registers);
    let mut excess = Vec::from_iter(lives.pressure(function).into_iter().map(u32::cast_signed));
    let mut at_exit = vec![at_entry; function.blocks.len()];
    for &block in &flow.order {
        let mut registers =
            flow.forward_predecessors(block).map(|from| at_exit[from]).min().unwrap_or(at_entry);
        for (index, point) in lives.points[block].clone().enumerate() {
            excess[point] -= ((registers - registers / job.strategy.spares_one_in) * WORD).cast_signed();
            let text =
                function.blocks[block].code.get(index).map_or("", |instruction| &instruction.form.text);
            let traded = text.strip_prefix("setmaxnreg").and_then(|rest| number(rest.rsplit(' ').next()?));
            registers = traded.map_or(registers, |count| count.min(256) as u32);
        }
        at_exit[block] = registers;
    }
    excess
}

pub fn peak_words(function: &Function, flow: &Flow) -> u32 {
    Lives::of(function, flow).pressure(function).into_iter().max().unwrap_or(0).div_ceil(WORD)
}
