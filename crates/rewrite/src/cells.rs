//! The memory in which a rewrite parks values. Each thread has cells of four words, which nothing else touches.

use crate::function::form::{ADDRESS, Class, Form, INPUT, OUTPUT, Space};
use crate::function::{Function, Instruction, Operand, PREFIX, Register};
use crate::terms::{Operation, Term, Terms};
use std::sync::Arc;
use tilespill_ptx::scan::Bounds;

pub const CELL_BYTES: u32 = 16;
/// Dynamic shared memory follows the static, and swizzled tiles in it count on this alignment.
const SHARED_ALIGNMENT: u32 = 1024;

#[derive(Clone, Copy, Default)]
pub struct Cells {
    pub in_shared: u32,
    pub in_local: u32,
    /// The kernel's own. Cells in shared memory need them to limit its threads.
    pub bounds: Bounds,
}

/// The shared cells come first.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell(pub u32);

impl Cells {
    pub fn words(&self) -> usize {
        4 * (self.in_shared + self.in_local) as usize
    }

    /// Between one thread's cells. Those of a warp lie side by side, and so in different banks.
    fn stride(&self, space: Space) -> u32 {
        CELL_BYTES * if space == Space::Shared { self.bounds.threads().unwrap_or(0) } else { 1 }
    }

    /// How many fit in so many bytes of shared memory.
    pub fn fitting(bytes: u32, bounds: Bounds) -> u32 {
        let stride = Self { bounds, ..Self::default() }.stride(Space::Shared);
        (bytes / SHARED_ALIGNMENT * SHARED_ALIGNMENT).checked_div(stride).unwrap_or(0)
    }

    pub fn shared_bytes(&self) -> u32 {
        (self.in_shared * self.stride(Space::Shared)).next_multiple_of(SHARED_ALIGNMENT)
    }

    pub fn declarations(&self) -> Vec<String> {
        let shared = format!(".shared .align {SHARED_ALIGNMENT} .b8 {}[{}]", array(Space::Shared), self.shared_bytes());
        let local = format!(".local .align {CELL_BYTES} .b8 {}[{}]", array(Space::Local), self.in_local * CELL_BYTES);
        [(self.in_shared, shared), (self.in_local, local)].into_iter().filter(|it| it.0 > 0).map(|it| it.1).collect()
    }

    pub fn space_of(&self, Cell(cell): Cell) -> Space {
        if cell < self.in_shared { Space::Shared } else { Space::Local }
    }

    fn is_one_row(&self) -> bool {
        matches!(self.bounds.required_block, Some([_, 1, 1]))
    }

    /// Adds the instructions that give the address of the thread's first cell.
    pub fn first_address(&self, space: Space, function: &mut Function, code: &mut Vec<Instruction>) -> Register {
        let mut add = |form: Arc<Form>, inputs: &[Operand]| {
            let output = function.new_register(32);
            code.push(Instruction { form, ..Instruction::new("", output, inputs) });
            output
        };
        let start = add(value_of(&array(space)), &[]);
        if space == Space::Local {
            return start;
        }
        let mut thread = None;
        for axis in if self.is_one_row() { "x" } else { "zyx" }.chars() {
            let index = add(value_of(&format!("%tid.{axis}")), &[]);
            thread = Some(thread.map_or(index, |outer| {
                let side = add(value_of(&format!("%ntid.{axis}")), &[]);
                add(Form::plain("mad.lo.s32", 3), &[outer, side, index].map(Operand::Register))
            }));
        }
        let thread = Operand::Register(thread.expect("a block has an axis"));
        add(Form::plain("mad.lo.s32", 3), &[thread, Operand::Number(CELL_BYTES.into()), Operand::Register(start)])
    }

    /// The same as a term, for the checker.
    fn first_address_term(&self, space: Space, terms: &mut Terms) -> Term {
        let mut read = |name: &str| terms.outputs(Operation { form: value_of(name), ..Operation::plain("", &[], 32) }, None)[0];
        let [start, x, y, z, width, height] = [&array(space), "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y"].map(&mut read);
        if space == Space::Local {
            return start;
        }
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
    pub fn access(&self, cell: Cell, first_address: Register, registers: &[Register], is_a_store: bool) -> Instruction {
        let space = self.space_of(cell);
        let place = if space == Space::Shared { cell.0 } else { cell.0 - self.in_shared };
        let address = [Operand::Register(first_address), Operand::Number((place * self.stride(space)).into())];
        let (stored, loaded) = if is_a_store { (registers, &[][..]) } else { (&[][..], registers) };
        Instruction {
            form: access_form(space, registers.len(), is_a_store),
            guard: None,
            outputs: loaded.into(),
            inputs: address.into_iter().chain(stored.iter().copied().map(Operand::Register)).collect(),
            line: 0,
        }
    }

    /// Among all its words, if the access is to one whole cell of the thread's own.
    pub fn first_word(&self, access: &Operation, space: Space, terms: &mut Terms) -> Option<usize> {
        let is_a_store = access.output_bits.is_empty();
        let stored = access.inputs.iter().skip(1).map(|&value| terms.bits(value));
        let widths = Vec::from_iter(stored.chain(access.output_bits.iter().copied()));
        let is_whole = (widths == [32; 4] || widths == [64; 2]) && access.guard.is_none();
        if !is_whole || access.form != access_form(space, widths.len(), is_a_store) {
            return None;
        }
        let (base, offset) = terms.split_constant(access.inputs[0]);
        let stride = u64::from(self.stride(space));
        let (first, count) = match space {
            Space::Shared => (0, self.in_shared),
            Space::Local => (self.in_shared, self.in_local),
            _ => return None,
        };
        let place = offset.checked_div(stride).filter(|&place| place < count.into() && offset % stride == 0)?;
        (base == self.first_address_term(space, terms)).then_some(4 * (first as usize + place as usize))
    }
}

fn name_of(space: Space) -> &'static str {
    if space == Space::Shared { "shared" } else { "local" }
}

fn array(space: Space) -> String {
    format!("{PREFIX}{}", name_of(space))
}

fn value_of(name: &str) -> Arc<Form> {
    Form::new(format!("mov.u32 {OUTPUT}, {name}"), Class::Pure)
}

fn access_form(space: Space, count: usize, is_a_store: bool) -> Arc<Form> {
    let modifiers = format!("{}.v{count}.b{}", name_of(space), 128 / count);
    let vector = |hole: char| vec![hole.to_string(); count].join(",");
    match is_a_store {
        true => Form::new(format!("st.{modifiers} {ADDRESS}, {{{}}}", vector(INPUT)), Class::Store(space)),
        false => Form::new(format!("ld.{modifiers} {{{}}}, {ADDRESS}", vector(OUTPUT)), Class::Load(space)),
    }
}
