//! Finds the registers that must stay as they are.

use super::flow::Flow;
use super::form::{Class, INPUT};
use super::{Function, Instruction, Operand, Register, opcodes};
use fixedbitset::FixedBitSet;

/// Pins those of unknown and of asynchronous instructions.
///
/// A compiler may copy an accumulator that is still in flight, and count on ptxas to give both one register. Such a copy is pinned too.
pub fn pin(function: &mut Function, flow: &Flow) {
    let mut pinned = FixedBitSet::with_capacity(function.registers.len());
    let mut in_flight_after = vec![pinned.clone(); function.blocks.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &block in &flow.order {
            let mut in_flight = FixedBitSet::with_capacity(pinned.len());
            flow.predecessors[block].iter().for_each(|&from| in_flight.union_with(&in_flight_after[from]));
            for instruction in &function.blocks[block].code {
                let copy = instruction.as_copy().filter(|&(_, from)| in_flight[from]).map(|(to, _)| to);
                for register in in_place(instruction).into_iter().chain(copy) {
                    pinned.insert(register);
                    in_flight.set(register, instruction.form.class != Class::Unknown);
                }
                if instruction.guard.is_none() && opcodes::ends_all_flights(&instruction.form.text) {
                    in_flight.clear();
                }
            }
            has_grown |= !in_flight.is_subset(&in_flight_after[block]);
            in_flight_after[block].union_with(&in_flight);
        }
    }
    pinned.ones().for_each(|register| function.registers[register].is_pinned = true);
}

/// Its outputs, and the inputs that stand in a vector.
fn in_place(instruction: &Instruction) -> Vec<Register> {
    if !instruction.form.works_in_place() {
        return Vec::new();
    }
    let mut is_in_braces = false;
    let holes = instruction.form.text.chars().filter_map(|character| {
        is_in_braces = character == '{' || (is_in_braces && character != '}');
        (character == INPUT).then_some(is_in_braces)
    });
    let vectors = instruction.inputs.iter().zip(holes).filter(|&(_, is_in_braces)| is_in_braces);
    vectors.filter_map(|(input, _)| Operand::register(input)).chain(instruction.outputs.clone()).collect()
}
