//! An instruction without its registers.

use super::opcodes;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// These stand in a form's text for the next output, for the next input, and for the next two inputs as a base and an offset.
pub const OUTPUT: char = '\u{1}';
pub const INPUT: char = '\u{2}';
pub const ADDRESS: char = '\u{3}';

pub struct Form {
    pub text: String,
    pub class: Class,
    /// Only if all its operands are inputs.
    pub arithmetic: Option<Arithmetic>,
    /// It reads its outputs too.
    pub updates: bool,
}

/// How far an instruction may move.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// Its outputs follow from its inputs, so it may run anywhere, and any number of times.
    Pure,
    /// It may run at any time until that memory may change.
    Load(Space),
    Store(Space),
    /// It keeps its order, and touches no memory.
    Ordered,
    /// Nothing that touches memory passes it.
    Fixed,
    /// Fixed, and it goes on using its vectors of registers until they are waited for.
    Asynchronous,
    /// Fixed, and it may do anything to the registers that it names.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant,
    Generic,
}

/// An integer instruction whose meaning the checker knows.
#[derive(Clone, Copy, PartialEq)]
pub struct Arithmetic {
    pub operator: Operator,
    /// Of its first input.
    pub bits: u32,
    pub is_signed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Move,
    Add,
    Subtract,
    Negate,
    Multiply,
    MultiplyAdd,
    MultiplyWide,
    MultiplyAddWide,
    ShiftLeft,
    ShiftRight,
    Extract,
    And,
    Or,
    Xor,
    Extend,
    Truncate,
    Select,
}

impl Form {
    pub fn new(text: String, class: Class) -> Arc<Self> {
        let opcode = text.split(' ').next().unwrap_or_default();
        let arithmetic = opcodes::arithmetic(opcode)
            .filter(|it| class == Class::Pure && text == plain_text(opcode, it.input_bits().len()));
        let updates =
            class == Class::Unknown || (class == Class::Asynchronous && opcodes::accumulates(&text));
        Arc::new(Self { text, class, arithmetic, updates })
    }

    /// A pure one with one output.
    pub fn plain(opcode: &str, inputs: usize) -> Arc<Self> {
        Self::new(plain_text(opcode, inputs), Class::Pure)
    }

    /// Of a special register, or of a symbol's address.
    pub fn reading(name: &str) -> Arc<Self> {
        Self::new(format!("mov.u32 {OUTPUT}, {name}"), Class::Pure)
    }

    /// Reads the clock, in a spelling that compilers do not use. It changes nothing, and ptxas does not move it.
    pub fn of_the_clock() -> Arc<Self> {
        Self::new(format!("mov.s32 {OUTPUT}, %clock"), Class::Fixed)
    }

    /// Such as `setp.ge.u32`.
    pub fn opcode(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    /// Their places among its inputs, where a base and its offset count as one.
    pub fn addresses(&self) -> impl Iterator<Item = usize> {
        let holes = self.text.chars().filter(|&it| it == INPUT || it == ADDRESS);
        holes.enumerate().filter(|&(_, hole)| hole == ADDRESS).map(|(place, _)| place)
    }

    pub fn is_a_move(&self) -> bool {
        self.arithmetic.is_some_and(|arithmetic| arithmetic.operator == Operator::Move)
    }

    /// Whether its pinned registers are its operands themselves, and not only where those come from.
    pub fn works_in_place(&self) -> bool {
        matches!(self.class, Class::Asynchronous | Class::Unknown)
    }

    pub fn is_a_slow_load(&self) -> bool {
        matches!(self.class, Class::Load(Space::Global | Space::Generic))
    }

    pub fn is_approximate(&self) -> bool {
        self.opcode().split('.').any(|modifier| modifier == "approx" || modifier == "full")
    }

    pub fn is_of_floats(&self) -> bool {
        self.opcode().split('.').any(opcodes::is_a_float)
    }

    /// Whether the lanes of a warp must reach it together.
    pub fn is_collective(&self) -> bool {
        opcodes::is_collective(self.opcode())
    }

    /// Whether a thread may stand still at it for long.
    pub fn waits(&self) -> bool {
        opcodes::waits(self.opcode())
    }

    /// About how many issue slots it takes.
    pub fn cost(&self) -> u32 {
        opcodes::cost(self.opcode())
    }
}

fn plain_text(opcode: &str, inputs: usize) -> String {
    format!("{opcode} {OUTPUT}{}", format!(", {INPUT}").repeat(inputs))
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Form {}

impl Hash for Form {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Space {
    pub fn may_overlap(self, other: Self) -> bool {
        self == other || self == Self::Generic || other == Self::Generic
    }
}

impl Arithmetic {
    pub fn input_bits(self) -> Vec<u32> {
        use Operator::*;
        let bits = self.bits;
        match self.operator {
            Move | Negate | Extend | Truncate => vec![bits],
            Add | Subtract | Multiply | MultiplyWide | And | Or | Xor => vec![bits, bits],
            MultiplyAdd => vec![bits, bits, bits],
            MultiplyAddWide => vec![bits, bits, 2 * bits],
            ShiftLeft | ShiftRight => vec![bits, 32],
            Extract => vec![bits, 32, 32],
            Select => vec![bits, bits, 1],
        }
    }

    pub fn output_bits(self) -> u32 {
        match self.operator {
            Operator::MultiplyWide | Operator::MultiplyAddWide | Operator::Extend => 2 * self.bits,
            Operator::Truncate => self.bits / 2,
            _ => self.bits,
        }
    }
}
