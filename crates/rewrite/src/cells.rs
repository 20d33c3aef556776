//! The shared memory in which a rewrite parks values. Each thread has cells of four words there, which nothing else touches.

use crate::Room;
use crate::function::form::{ADDRESS, Class, Form, INPUT, OUTPUT, Space};
use crate::function::{Function, Instruction, Operand, PREFIX, Register};
use crate::terms::{Operation, Term, Terms};
use std::sync::Arc;
use tilespill_ptx::scan::Bounds;

pub const CELL_WORDS: usize = 4;
const CELL_BYTES: u32 = 16;
/// Dynamic shared memory follows the static, and swizzled tiles in it count on this alignment.
const ALIGNMENT: u32 = 1024;

#[derive(Clone, Copy, Default)]
pub struct Cells {
    /// For each thread.
    count: usize,
    /// Of their array, which may have room to spare.
    bytes: u32,
    /// The kernel's own, which limit its threads.
    bounds: Bounds,
}

impl Cells {
    pub fn new(count: usize, bounds: Bounds, room: &Room) -> Self {
        let needed = (count as u32 * stride(bounds)).next_multiple_of(ALIGNMENT);
        let (from, to) = room.unusable_shared_bytes;
        Self {
            count,
            bytes: if (from..to).contains(&needed) { to.next_multiple_of(ALIGNMENT) } else { needed },
            bounds,
        }
    }

    /// The most that there is room for.
    pub fn most(bounds: Bounds, room: &Room) -> usize {
        let at_most = room.shared_bytes.checked_div(stride(bounds)).unwrap_or(0) as usize;
        (1..=at_most)
            .rev()
            .find(|&count| Self::new(count, bounds, room).bytes <= room.shared_bytes)
            .unwrap_or(0)
    }

    pub fn words(&self) -> usize {
        CELL_WORDS * self.count
    }

    pub fn bytes(&self) -> u32 {
        if self.count == 0 { 0 } else { self.bytes }
    }

    pub fn declaration(&self) -> Option<String> {
        (self.count > 0).then(|| format!(".shared .align {ALIGNMENT} .b8 {}[{}]", array(), self.bytes))
    }

    fn is_one_row(&self) -> bool {
        matches!(self.bounds.required_block, Some([_, 1, 1]))
    }

    /// Adds the instructions that give the address of the thread's first cell.
    pub fn first_address(&self, function: &mut Function, code: &mut Vec<Instruction>) -> Register {
        let mut add = |form: Arc<Form>, inputs: &[Operand]| {
            let output = function.new_register(32);
            code.push(Instruction::of(form, output, inputs));
            Operand::Register(output)
        };
        let mut thread = None;
        for axis in if self.is_one_row() { "x" } else { "zyx" }.chars() {
            let index = add(Form::reading(&format!("%tid.{axis}")), &[]);
            thread = Some(thread.map_or(index, |outer| {
                let side = add(Form::reading(&format!("%ntid.{axis}")), &[]);
                add(Form::plain("mad.lo.s32", 3), &[outer, side, index])
            }));
        }
        let inputs = [
            thread.expect("a block has an axis"),
            Operand::Number(CELL_BYTES.into()),
            add(Form::reading(&array()), &[]),
        ];
        add(Form::plain("mad.lo.s32", 3), &inputs).register().expect("an output")
    }

    /// The same as a term, for the checker.
    fn first_address_term(&self, terms: &mut Terms) -> Term {
        let read = |name: &str| terms.outputs(Operation::of(Form::reading(name), &[], &[32]), None)[0];
        let [start, x, y, z, width, height] =
            [&array(), "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y"].map(read);
        let mut thread = x;
        if !self.is_one_row() {
            let planes = terms.multiply(z, height);
            let row = terms.add(planes, y);
            let rows = terms.multiply(row, width);
            thread = terms.add(rows, x);
        }
        let offset = terms.times(thread, CELL_BYTES.into());
        terms.add(start, offset)
    }

    /// Loads or stores four registers of 32 bits, or two of 64.
    pub fn access(
        &self,
        cell: usize,
        first_address: Register,
        registers: &[Register],
        is_a_store: bool,
    ) -> Instruction {
        let address =
            [Operand::Register(first_address), Operand::Number(cell as u64 * u64::from(stride(self.bounds)))];
        let (stored, loaded) = if is_a_store { (registers, &[][..]) } else { (&[][..], registers) };
        Instruction {
            form: access_form(registers.len(), is_a_store),
            guard: None,
            outputs: loaded.into(),
            inputs: address.into_iter().chain(stored.iter().copied().map(Operand::Register)).collect(),
            line: 0,
        }
    }

    /// The cell, if the access is to the whole of one of the thread's own.
    pub fn accessed_by(&self, access: &Operation, terms: &mut Terms) -> Option<usize> {
        let stored = access.inputs.iter().skip(1).map(|&value| terms.bits(value));
        let widths = Vec::from_iter(stored.chain(access.output_bits.iter().copied()));
        let is_whole = (widths == [32; 4] || widths == [64; 2]) && access.guard.is_none();
        if !is_whole || access.form != access_form(widths.len(), access.output_bits.is_empty()) {
            return None;
        }
        let (base, offset) = terms.split_constant(access.inputs[0]);
        let cell = (0..self.count).find(|&cell| cell as u64 * u64::from(stride(self.bounds)) == offset)?;
        (base == self.first_address_term(terms)).then_some(cell)
    }
}

/// Between one thread's cells. Those of a warp lie side by side, and so in different banks. It is 0 if the threads have no limit.
fn stride(bounds: Bounds) -> u32 {
    CELL_BYTES.saturating_mul(bounds.threads().unwrap_or(0))
}

fn array() -> String {
    format!("{PREFIX}cells")
}

fn access_form(count: usize, is_a_store: bool) -> Arc<Form> {
    let modifiers = format!("shared.v{count}.b{}", 128 / count);
    let vector = |hole: char| vec![hole.to_string(); count].join(",");
    match is_a_store {
        true => {
            Form::new(format!("st.{modifiers} {ADDRESS}, {{{}}}", vector(INPUT)), Class::Store(Space::Shared))
        }
        false => {
            Form::new(format!("ld.{modifiers} {{{}}}, {ADDRESS}", vector(OUTPUT)), Class::Load(Space::Shared))
        }
    }
}
