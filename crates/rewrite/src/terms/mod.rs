//! Values as terms. Two terms that are the same stand for the same bits, on every input.

mod arithmetic;
mod spelling;
mod sum;

use crate::function::form::{Class, Form, Space};
use crate::function::{Guard, Register};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::sync::Arc;
use sum::Sum;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Term(u32);

/// A time in a function: just before one of a block's effects, of which its exit is the last.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Gap {
    /// Of the block, in the flow's order.
    pub rank: usize,
    pub effect: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Node {
    Number(u64),
    Sum(Sum),
    /// With several outputs, it has no bits of its own, only parts.
    Apply(Operation),
    /// Of memory as it is from this gap until it may next change.
    Load(Operation, Gap),
    Part(Term, usize),
    /// An output of the effect before this gap.
    Result(Gap, usize, Spread),
    Join(Join),
    /// The register itself, and not its value.
    Pinned(Register),
    /// Equal to nothing else.
    Unknown(usize),
}

/// An instruction on terms.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operation {
    pub form: Arc<Form>,
    pub guard: Option<Guard<Term>>,
    /// An address is one input, with its offset.
    pub inputs: SmallVec<[Term; 3]>,
    /// What its outputs keep if the guard stops it.
    pub otherwise: SmallVec<[Term; 2]>,
    pub output_bits: SmallVec<[u32; 2]>,
}

/// A value that depends on the way by which a block was reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Join {
    pub rank: usize,
    /// That has it, or the first of those that move with it.
    pub register: Register,
    /// It is how far those registers have moved since their loop began.
    pub is_a_counter: bool,
    pub possible: u64,
    pub spread: Spread,
}

/// How widely a value varies. It only guides choices, and no proof rests on it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spread {
    Constant,
    /// An integer that follows from the parameters and the block's index.
    Uniform,
    /// The same in all threads, but loaded, or a float.
    Scalar,
    /// An integer that follows from the thread's index too.
    Index,
    Data,
}

#[derive(Clone, Copy)]
pub struct Facts {
    /// The bits that may be set.
    pub possible: u64,
    pub spread: Spread,
    /// From when it can be computed.
    pub ready: Gap,
}

#[derive(Clone)]
pub struct Terms {
    /// By node and bits.
    all: IndexMap<(Node, u32), Facts, FxBuildHasher>,
    /// The most that a block has.
    threads: u32,
}

/// No GPU has 16 MiB of shared memory.
pub const SHARED_SIZE_BITS: u64 = 24;

pub fn all_ones(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

impl Term {
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Operation {
    pub fn of(form: Arc<Form>, inputs: &[Term], output_bits: &[u32]) -> Self {
        Self {
            form,
            guard: None,
            inputs: inputs.into(),
            otherwise: SmallVec::new(),
            output_bits: output_bits.into(),
        }
    }

    pub fn plain(opcode: &str, inputs: &[Term], bits: u32) -> Self {
        Self::of(Form::plain(opcode, inputs.len()), inputs, &[bits])
    }

    pub fn operands(&self) -> impl Iterator<Item = Term> {
        self.inputs.iter().chain(&self.otherwise).copied().chain(self.guard.map(|guard| guard.predicate))
    }
}

impl Terms {
    pub fn new(threads: u32) -> Self {
        Self { all: IndexMap::default(), threads }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.key(term).0
    }

    pub fn bits(&self, term: Term) -> u32 {
        self.key(term).1
    }

    fn key(&self, term: Term) -> &(Node, u32) {
        self.all.get_index(term.index()).expect("a term of this table").0
    }

    pub fn facts(&self, term: Term) -> Facts {
        self.all[term.index()]
    }

    pub fn as_number(&self, term: Term) -> Option<u64> {
        if let Node::Number(number) = *self.node(term) { Some(number) } else { None }
    }

    pub fn number(&mut self, bits: u32, value: u64) -> Term {
        self.intern(Node::Number(value & all_ones(bits)), bits)
    }

    pub fn unknown(&mut self, bits: u32) -> Term {
        self.intern(Node::Unknown(self.count()), bits)
    }

    pub fn intern(&mut self, node: Node, bits: u32) -> Term {
        self.intern_within(node, bits, u64::MAX)
    }

    /// Its bits are known to be among those `possible`.
    fn intern_within(&mut self, node: Node, bits: u32, possible: u64) -> Term {
        let key = (node, bits);
        if let Some(index) = self.all.get_index_of(&key) {
            return Term(index as u32);
        }
        let mut facts = self.facts_of(&key.0);
        facts.possible &= possible & all_ones(bits);
        Term(self.all.insert_full(key, facts).0 as u32)
    }

    /// The outputs of a pure instruction, or of a load of memory as it is from `loaded`.
    pub fn outputs(&mut self, operation: Operation, loaded: Option<Gap>) -> SmallVec<[Term; 4]> {
        let widths = operation.output_bits.clone();
        if let (&[bits], None) = (&widths[..], loaded) {
            let known = operation.form.arithmetic.and_then(|it| self.evaluate(it, &operation.inputs, bits));
            return [known.unwrap_or_else(|| self.intern(Node::Apply(operation), bits))]
                .into_iter()
                .collect();
        }
        let node = match loaded {
            Some(since) => Node::Load(operation, since),
            None => Node::Apply(operation),
        };
        let whole = self.intern(node, 0);
        widths.iter().enumerate().map(|(index, &bits)| self.intern(Node::Part(whole, index), bits)).collect()
    }

    fn facts_of(&self, node: &Node) -> Facts {
        let leaf = |spread, ready| Facts { possible: u64::MAX, spread, ready };
        match node {
            &Node::Number(value) => Facts { possible: value, ..leaf(Spread::Constant, Gap::default()) },
            Node::Sum(sum) => self.following_from(sum.parts.iter().map(|&(atom, _)| atom)),
            Node::Apply(operation) => self.facts_of_pure(operation),
            Node::Load(operation, since) => {
                let operands = self.following_from(operation.operands());
                let is_the_threads_own = operation.form.class == Class::Load(Space::Local)
                    || !operation.form.text.starts_with("ld.");
                let is_shared = operands.spread <= Spread::Scalar && !is_the_threads_own;
                leaf(if is_shared { Spread::Scalar } else { Spread::Data }, operands.ready.max(*since))
            }
            &Node::Part(whole, _) => self.following_from([whole]),
            &Node::Result(gap, _, spread) => leaf(spread, gap),
            Node::Join(join) => {
                Facts { possible: join.possible, ..leaf(join.spread, Gap { rank: join.rank, effect: 0 }) }
            }
            Node::Pinned(_) | Node::Unknown(_) => leaf(Spread::Data, Gap::default()),
        }
    }

    fn following_from(&self, operands: impl IntoIterator<Item = Term>) -> Facts {
        let none = Facts { possible: u64::MAX, spread: Spread::Constant, ready: Gap::default() };
        operands.into_iter().map(|operand| self.facts(operand)).fold(none, |so_far, operand| Facts {
            spread: so_far.spread.max(operand.spread),
            ready: so_far.ready.max(operand.ready),
            ..so_far
        })
    }

    fn facts_of_pure(&self, operation: &Operation) -> Facts {
        let mut facts = self.following_from(operation.operands());
        let text = &operation.form.text;
        let source = text.split_once(", ").unwrap_or_default().1;
        if text.contains("%tid") || text.contains("%lane") {
            facts.spread = facts.spread.max(Spread::Index);
        } else if operation.inputs.is_empty()
            && !source.starts_with(|it: char| it.is_ascii_digit() || "-{".contains(it))
        {
            facts.spread = facts.spread.max(Spread::Uniform);
        }
        if operation.form.is_of_floats() && !operation.inputs.is_empty() {
            facts.spread = match facts.spread {
                Spread::Uniform => Spread::Scalar,
                Spread::Index => Spread::Data,
                other => other,
            };
        }
        if matches!(operation.form.opcode(), "mov.u32" | "mov.b32" | "mov.s32")
            && operation.output_bits[..] == [32]
        {
            let below = |count: u32| u64::from(count).next_power_of_two() - 1;
            facts.possible = match source {
                "%tid.x" | "%tid.y" | "%tid.z" => below(self.threads),
                "%laneid" => below(32),
                "%ctaid.x" => all_ones(31),
                "%ctaid.y" | "%ctaid.z" => all_ones(16),
                "%dynamic_smem_size" => (1 << SHARED_SIZE_BITS) - 1,
                _ => u64::MAX,
            };
        }
        facts
    }
}
