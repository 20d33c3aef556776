//! The order of memory accesses.
//!
//! Tile IR keeps only the order that its tokens state. Triton lets any two pointers alias, so each read
//! waits for the last write, and each write for every access before it. Reads do not wait for each other.
//! `prefetch` has the one exception.

use crate::emit::Builder;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Type, Value};

#[derive(Clone, Copy)]
pub struct Order {
    /// Comes after the last write.
    written: Value,
    /// Comes after every access so far.
    accessed: Value,
}

/// The most that an operation, or anything inside it, does to memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Nothing,
    Read,
    Write,
}

impl Effect {
    pub fn of(op: &Op) -> Self {
        op.walk().into_iter().map(Self::of_itself).max().unwrap_or(Self::Nothing)
    }

    fn of_itself(op: &Op) -> Self {
        match op.name.as_str() {
            // Two volatile loads must stay in order, and a loop must repeat its own.
            "tt.load" if op.attributes.is_true("isVolatile") => Self::Write,
            "tt.load" | "tt.descriptor_load" => Self::Read,
            "tt.store" | "tt.descriptor_store" | "tt.descriptor_reduce" => Self::Write,
            "tt.atomic_rmw" | "tt.atomic_cas" | "tt.call" => Self::Write,
            _ => Self::Nothing,
        }
    }
}

impl Order {
    pub fn at_start(builder: &mut Builder) -> Self {
        let start = builder.append(builder.start(Opcode::MakeToken, &[]).result(Type::Token))[0];
        Self { written: start, accessed: start }
    }

    /// The token that an access must wait for.
    pub fn before(&self, effect: Effect) -> Value {
        if effect == Effect::Write { self.accessed } else { self.written }
    }

    /// Records an access, by the token that it yielded.
    pub fn after(&mut self, effect: Effect, token: Value, builder: &mut Builder) {
        if effect == Effect::Write {
            *self = Self { written: token, accessed: token };
        } else {
            let both = builder.start(Opcode::JoinTokens, &[self.accessed, token]).result(Type::Token);
            self.accessed = builder.append(both)[0];
        }
    }

    /// `values`, and then the tokens that a loop or a branch with this effect has to carry.
    pub fn with_tokens(&self, effect: Effect, values: &[Value]) -> Vec<Value> {
        match effect {
            Effect::Nothing => values.to_vec(),
            Effect::Read => [values, &[self.accessed]].concat(),
            Effect::Write => [values, &[self.written, self.accessed]].concat(),
        }
    }

    /// Goes on from the tokens at the end of `carried`, and gives the values before them.
    pub fn take_tokens(&mut self, effect: Effect, mut carried: Vec<Value>) -> Vec<Value> {
        if effect >= Effect::Read {
            self.accessed = carried.pop().unwrap_or(self.accessed);
        }
        if effect == Effect::Write {
            self.written = carried.pop().unwrap_or(self.written);
        }
        carried
    }
}
