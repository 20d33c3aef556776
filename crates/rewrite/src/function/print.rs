//! From blocks to the text of a body.

use super::form::{ADDRESS, INPUT, OUTPUT};
use super::{Exit, Function, Instruction, Operand, PREFIX, Register, type_of};
use std::collections::BTreeSet;
use tilespill_ptx::locations::{Locations, Position};

pub fn name_of(function: &Function, register: Register) -> String {
    format!("{}{register}", family(function.registers[register].bits))
}

fn family(bits: u32) -> String {
    format!("%{PREFIX}{}_", type_of(bits))
}

/// What stands between its braces. Each instruction keeps the line of the source that it is from.
pub fn body(function: &Function, locations: &Locations) -> String {
    let mut lines = vec![String::new()];
    for bits in BTreeSet::from_iter(function.registers.iter().map(|register| register.bits)) {
        lines.push(format!("\t.reg .{} {}<{}>;", type_of(bits), family(bits), function.registers.len()));
    }
    lines.extend(function.declarations.iter().map(|declaration| format!("\t{declaration};")));
    let mut in_force = None;
    for (id, block) in function.blocks.iter().enumerate() {
        lines.extend((id > 0).then(|| format!("{}:", label(id))));
        lines.extend(block.pragmas.iter().map(|pragma| format!("\t{pragma};")));
        for instruction in &block.code {
            let location = locations.in_the_users_file(instruction.line).filter(|&it| Some(it) != in_force);
            if let Some((Position { file, line }, column)) = location
                && let Some(file) = locations.numbers[file]
            {
                lines.push(format!("\t.loc {file} {line} {column}"));
                in_force = location;
            }
            lines.push(statement(function, instruction));
        }
        let selector = block.selector.map(|selector| name_of(function, selector)).unwrap_or_default();
        let uni = |is_uniform: bool| if is_uniform { ".uni" } else { "" };
        lines.push(match block.exit {
            Exit::Leave => "\tret;".into(),
            Exit::Jump(target) => format!("\tbra.uni {};", label(target)),
            Exit::Branch { targets: [yes, no], is_uniform } => {
                let (not, taken, other) = if yes == id + 1 { ("!", no, yes) } else { ("", yes, no) };
                format!(
                    "\t@{not}{selector} bra{} {};\n\tbra.uni {};",
                    uni(is_uniform),
                    label(taken),
                    label(other)
                )
            }
            Exit::Table { ref targets, is_uniform } => {
                let labels = Vec::from_iter(targets.iter().copied().map(label)).join(", ");
                let table = format!("${PREFIX}table{id}");
                format!(
                    "{table}: .branchtargets {labels};\n\tbrx.idx{} {selector}, {table};",
                    uni(is_uniform)
                )
            }
        });
    }
    lines.extend(function.idle_labels.iter().map(|label| format!("{label}:")));
    lines.join("\n") + "\n"
}

fn label(block: usize) -> String {
    format!("${PREFIX}block{block}")
}

fn statement(function: &Function, instruction: &Instruction) -> String {
    let Instruction { form, guard, outputs, inputs, .. } = instruction;
    let mut text = String::from("\t");
    if let Some(guard) = guard {
        text += &format!("@{}{} ", if guard.when { "" } else { "!" }, name_of(function, guard.predicate));
    }
    let mut outputs = outputs.iter().map(|&output| name_of(function, output));
    let mut inputs = inputs.iter().map(|input| match *input {
        Operand::Register(register) => name_of(function, register),
        // The digits of this one alone are too many for a signed number.
        Operand::Number(number) if number == 1 << 63 => format!("{number:#x}"),
        Operand::Number(number) => number.cast_signed().to_string(),
    });
    for character in form.text.chars() {
        match character {
            OUTPUT => text.extend(outputs.next()),
            INPUT => text.extend(inputs.next()),
            ADDRESS => text += &format!("[{}]", Vec::from_iter(inputs.by_ref().take(2)).join("+")),
            _ => text.push(character),
        }
    }
    text + if matches!(&*form.text, "{" | "}") { "" } else { ";" }
}
