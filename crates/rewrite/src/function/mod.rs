//! The body of an entry, as blocks of instructions with their definitions and uses.

pub mod flow;
pub mod form;
pub mod liveness;
mod opcodes;
pub mod parse;
pub mod pinning;
pub mod print;
mod scopes;
pub mod selects;

use form::Form;
use smallvec::SmallVec;
use std::sync::Arc;

/// An index into [`Function::registers`].
pub type Register = usize;
/// An index into [`Function::blocks`]. The entry starts at 0, to which nothing branches.
pub type BlockId = usize;

/// Every name that a rewrite makes has this in it.
pub const PREFIX: &str = "rewritten_";

#[derive(Clone, Default)]
pub struct Function {
    pub registers: Vec<RegisterInfo>,
    pub blocks: Vec<Block>,
    /// Of all that is no register, without their semicolons.
    pub declarations: Vec<String>,
    /// No branch leads to them, but debug information may name them.
    pub idle_labels: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct RegisterInfo {
    /// A predicate has 1.
    pub bits: u32,
    /// An instruction may use it while later ones run, so it stays, and is read and written where it was.
    pub is_pinned: bool,
    /// A warp needs it only once, so it can lie in a uniform register.
    pub is_uniform: bool,
    /// Where the original makes its value.
    pub line: u32,
}

#[derive(Clone, Default)]
pub struct Block {
    /// Such as `nounroll`, which must stand first.
    pub pragmas: Vec<String>,
    pub code: Vec<Instruction>,
    pub exit: Exit,
    /// The predicate of a branch, or the index into a table.
    pub selector: Option<Register>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Exit {
    /// In an entry, `ret` and `exit` are the same.
    #[default]
    Leave,
    Jump(BlockId),
    Branch {
        /// If the predicate is true, and if it is false.
        targets: [BlockId; 2],
        is_uniform: bool,
    },
    Table {
        targets: Vec<BlockId>,
        is_uniform: bool,
    },
}

#[derive(Clone)]
pub struct Instruction {
    pub form: Arc<Form>,
    pub guard: Option<Guard<Register>>,
    pub outputs: SmallVec<[Register; 2]>,
    pub inputs: SmallVec<[Operand; 3]>,
    /// In the original module, from 1. It is 0 for an instruction that stands for none of its lines.
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Guard<T> {
    pub predicate: T,
    /// The value under which the instruction runs.
    pub when: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(Register),
    Number(u64),
}

impl Function {
    pub fn add_register(&mut self, info: RegisterInfo) -> Register {
        self.registers.push(info);
        self.registers.len() - 1
    }

    pub fn new_register(&mut self, bits: u32) -> Register {
        self.add_register(RegisterInfo { bits, ..RegisterInfo::default() })
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    pub fn rename(&mut self, rename: impl Fn(Register) -> Register) {
        for block in &mut self.blocks {
            block.selector = block.selector.map(&rename);
            for instruction in &mut block.code {
                instruction.rename_inputs(&rename);
                instruction.outputs.iter_mut().for_each(|output| *output = rename(*output));
            }
        }
    }

    /// Drops the blocks that no path reaches.
    pub fn drop_dead_blocks(&mut self) {
        let mut is_reached = vec![false; self.blocks.len()];
        let mut waiting = vec![0];
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                waiting.extend(self.blocks[block].exit.targets());
            }
        }
        let kept = Vec::from_iter((0..self.blocks.len()).filter(|&block| is_reached[block]));
        let mut is_reached = is_reached.into_iter();
        self.blocks.retain(|_| is_reached.next() == Some(true));
        for target in self.blocks.iter_mut().flat_map(|block| block.exit.targets_mut()) {
            *target = kept.partition_point(|block| block < target);
        }
    }
}

impl Exit {
    pub fn targets(&self) -> &[BlockId] {
        match self {
            Self::Leave => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch { targets, .. } => targets,
            Self::Table { targets, .. } => targets,
        }
    }

    fn targets_mut(&mut self) -> &mut [BlockId] {
        match self {
            Self::Leave => &mut [],
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch { targets, .. } => targets,
            Self::Table { targets, .. } => targets,
        }
    }
}

impl Instruction {
    pub fn of(form: Arc<Form>, output: Register, inputs: &[Operand]) -> Self {
        Self { form, guard: None, outputs: [output].into_iter().collect(), inputs: inputs.into(), line: 0 }
    }

    /// `opcode output, inputs…`
    pub fn new(opcode: &str, output: Register, inputs: &[Operand]) -> Self {
        Self::of(Form::plain(opcode, inputs.len()), output, inputs)
    }

    pub fn copy(bits: u32, to: Register, from: Operand) -> Self {
        Self::new(&format!("mov.{}", type_of(bits)), to, &[from])
    }

    /// Its destination and its source, if all it does is to copy a register.
    pub fn as_copy(&self) -> Option<(Register, Register)> {
        match (&self.outputs[..], &self.inputs[..]) {
            (&[to], &[Operand::Register(from)]) if self.guard.is_none() && self.form.is_a_move() => {
                Some((to, from))
            }
            _ => None,
        }
    }

    /// Whether its outputs may keep, or depend on, what they held before.
    pub fn updates(&self) -> bool {
        self.guard.is_some() || self.form.updates
    }

    pub fn uses(&self) -> impl Iterator<Item = Register> {
        let inputs = self.inputs.iter().filter_map(Operand::register);
        let updated = self.outputs.iter().copied().filter(|_| self.updates());
        inputs.chain(updated).chain(self.guard.map(|guard| guard.predicate))
    }

    pub fn rename_inputs(&mut self, rename: impl Fn(Register) -> Register) {
        for input in &mut self.inputs {
            if let Operand::Register(register) = input {
                *register = rename(*register);
            }
        }
        if let Some(guard) = &mut self.guard {
            guard.predicate = rename(guard.predicate);
        }
    }
}

impl Operand {
    pub fn register(&self) -> Option<Register> {
        match *self {
            Self::Register(register) => Some(register),
            Self::Number(_) => None,
        }
    }
}

/// The type that fits any value of so many bits.
pub fn type_of(bits: u32) -> String {
    if bits == 1 { "pred".into() } else { format!("b{bits}") }
}
