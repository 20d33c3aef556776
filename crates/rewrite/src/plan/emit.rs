//! Writes the instructions of each region.
//!
//! ptxas would merge a value that is computed again with its first copy, or lift it out of its loop. So one of its operands first
//! passes an XOR with a zero that ptxas cannot see through, and that is made anew in each region.

use super::regions::Region;
use super::schedule::{self, Step};
use super::values::Source;
use crate::Job;
use crate::check::{Claim, Place};
use crate::function::flow::distinct;
use crate::function::form::Form;
use crate::function::{Block, Function, Guard, Instruction, Operand, Register, RegisterInfo};
use crate::strategy::Zero;
use crate::terms::{Join, Node, Operation, SHARED_SIZE_BITS, Spread, Term};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub struct Emitted {
    pub function: Function,
    pub claims: Vec<Claim>,
    /// For each block and each of its effects, the length of its code up to and with that effect.
    pub ends: Vec<Vec<usize>>,
    /// The values that are computed more often than the original computes them.
    pub repeated: Vec<Term>,
    pub zero: Register,
}

pub fn emit(regions: &[Region], job: &Job<'_>) -> Emitted {
    let blocks = job.original.function.blocks.iter();
    let blocks =
        blocks.map(|it| Block { pragmas: it.pragmas.clone(), exit: it.exit.clone(), ..Block::default() });
    let mut function = Function {
        blocks: blocks.collect(),
        registers: job.original.function.registers.clone(),
        declarations: job.original.function.declarations.clone(),
        idle_labels: job.original.function.idle_labels.clone(),
    };
    let zero = function.add_register(RegisterInfo { bits: 32, is_uniform: true, ..RegisterInfo::default() });
    let mut emitter = Emitter {
        job,
        out: Emitted {
            function,
            claims: Vec::new(),
            ends: vec![Vec::new(); job.original.function.blocks.len()],
            repeated: Vec::new(),
            zero,
        },
        code: Vec::new(),
        registers: FxHashMap::default(),
        between_blocks: FxHashMap::default(),
        on_the_edge: FxHashMap::default(),
        computed: FxHashSet::default(),
        hidden: Hidden::default(),
    };
    let first_regions = regions.iter().filter(|region| region.effects.start == 0);
    let held_at_entry =
        FxHashMap::from_iter(first_regions.map(|region| (region.block, &region.held_before[..])));
    for of_a_block in regions.chunk_by(|one, other| one.block == other.block) {
        let block = of_a_block[0].block;
        emitter.enter(&of_a_block[0]);
        of_a_block.iter().for_each(|region| emitter.add_region(region));
        let targets = distinct(job.original.function.blocks[block].exit.targets());
        emitter.leave(&of_a_block[0], targets.flat_map(|to| held_at_entry[&to].iter().copied()));
    }
    emitter.out
}

struct Emitter<'a> {
    job: &'a Job<'a>,
    out: Emitted,
    /// Of the current block.
    code: Vec<Instruction>,
    /// Where each value is now.
    registers: FxHashMap<Term, Register>,
    between_blocks: FxHashMap<Term, Register>,
    /// In which a join arrives.
    on_the_edge: FxHashMap<Term, Register>,
    computed: FxHashSet<Term>,
    hidden: Hidden,
}

/// What ptxas cannot recognise in the current region.
#[derive(Default)]
struct Hidden {
    /// By their bits.
    zeros: FxHashMap<u32, Register>,
    /// Copies of values that have passed a zero.
    copies: FxHashMap<Term, Register>,
    /// The values that follow from those.
    results: FxHashSet<Term>,
}

impl Emitter<'_> {
    fn register_for(&mut self, term: Term) -> Register {
        let value = &self.job.original.values[term];
        let is_uniform = value.spread <= Spread::Uniform;
        self.out.function.add_register(RegisterInfo {
            bits: value.bits,
            is_pinned: false,
            is_uniform,
            line: value.line,
        })
    }

    fn between_blocks(&mut self, term: Term) -> Register {
        let register = self.between_blocks.get(&term).copied().unwrap_or_else(|| self.register_for(term));
        *self.between_blocks.entry(term).or_insert(register)
    }

    fn on_the_edge(&mut self, join: Term) -> Register {
        let register = self.on_the_edge.get(&join).copied().unwrap_or_else(|| self.register_for(join));
        *self.on_the_edge.entry(join).or_insert(register)
    }

    fn copy(&mut self, to: Register, from: Operand) {
        if from != Operand::Register(to) {
            self.code.push(Instruction::copy(self.out.function.registers[to].bits, to, from));
        }
    }

    fn enter(&mut self, first: &Region) {
        self.registers = first.held_before.iter().map(|&term| (term, self.between_blocks(term))).collect();
        for &join in &self.job.original.values.joins[first.block] {
            let (arriving, register) = (self.on_the_edge(join), self.register_for(join));
            self.out.claims.push(Claim { block: first.block, place: Place::Register(arriving), join });
            self.copy(register, Operand::Register(arriving));
            self.registers.insert(join, register);
        }
        if first.block == 0 {
            let zero = self.out.zero;
            self.code.push(Instruction::of(Form::reading("%dynamic_smem_size"), zero, &[]));
            self.code.push(Instruction::new(
                "shr.u32",
                zero,
                &[Operand::Register(zero), Operand::Number(SHARED_SIZE_BITS)],
            ));
        }
    }

    fn leave(&mut self, region: &Region, held: impl Iterator<Item = Term>) {
        for term in held {
            let register = self.between_blocks(term);
            self.copy(register, self.operand(term));
            self.registers.insert(term, register);
        }
        // A sum that starts before a loop's guard goes both into the loop and past it. As copies of each other, the two can share a register.
        let mut started = FxHashMap::default();
        for &(join, value) in &self.job.original.values.outgoing[region.block] {
            let register = self.on_the_edge(join);
            let Node::Join(Join { register: variable, .. }) = *self.job.original.terms.node(join) else {
                unreachable!("it is a join")
            };
            let twin = started.insert((variable, value), register);
            self.copy(register, twin.map_or(self.operand(value), Operand::Register));
        }
        self.out.function.blocks[region.block].code = std::mem::take(&mut self.code);
    }

    fn add_region(&mut self, region: &Region) {
        self.hidden = Hidden::default();
        let effects = &self.job.original.values.effects[region.block];
        for step in schedule::of(region, self.job) {
            match step {
                Step::Compute(term) => self.compute(term, region),
                Step::Effect(exit) if exit + 1 == effects.len() => {
                    let selector = effects[exit].0.operation.inputs.first().map(|&it| self.in_a_register(it));
                    self.out.function.blocks[region.block].selector = selector;
                }
                Step::Effect(index) => {
                    let (effect, line) = &effects[index];
                    let results =
                        self.outputs_for(&effect.operation, |index| effect.results.get(index).copied());
                    let outputs = if effect.in_place.is_empty() {
                        results.iter().map(|it| it.1).collect()
                    } else {
                        effect.in_place.clone()
                    };
                    self.add(&effect.operation, outputs, *line);
                    self.registers
                        .extend(results.into_iter().filter_map(|(term, register)| Some((term?, register))));
                }
            }
            if let Step::Effect(_) = step {
                self.out.ends[region.block].push(self.code.len());
            }
        }
    }

    /// A new register for each output, after the value that it will hold, if that is needed.
    fn outputs_for(
        &mut self,
        operation: &Operation,
        value_of: impl Fn(usize) -> Option<Term>,
    ) -> Vec<(Option<Term>, Register)> {
        let output = |(index, &bits)| match value_of(index)
            .filter(|&term| self.job.original.values.get(term).is_some())
        {
            Some(term) => (Some(term), self.register_for(term)),
            None => (None, self.out.function.new_register(bits)),
        };
        operation.output_bits.iter().enumerate().map(output).collect()
    }

    fn compute(&mut self, term: Term, region: &Region) {
        let values = &self.job.original.values;
        let value = &values[term];
        let operation = value.operation().expect("only instructions are scheduled");
        let part = |index| {
            value
                .parts
                .iter()
                .copied()
                .find(|&part| matches!(values[part].source, Source::Part(it) if it == index))
        };
        let outputs =
            self.outputs_for(operation, |index| if value.bits == 0 { part(index) } else { Some(term) });

        let flow = &self.job.original.flow;
        let is_invariant =
            flow.loops[region.block].last().is_some_and(|&header| value.ready.rank < flow.rank[header]);
        let is_counted =
            value.spread > Spread::Uniform || (value.spread == Spread::Uniform && self.job.counts_uniform);
        let repeats =
            (!self.computed.insert(term) || is_invariant) && is_counted && !value.operands.is_empty();
        let replaced = if repeats { self.hide(term) } else { None };
        self.out.repeated.extend(repeats.then_some(term));
        self.add(operation, outputs.iter().map(|output| output.1).collect(), value.line);
        self.registers.extend(replaced);
        self.registers.extend(outputs.into_iter().filter_map(|(term, register)| Some((term?, register))));
    }

    /// Unless an operand is hidden already, this puts a hidden copy in the place of one. It gives that operand and its own register.
    fn hide(&mut self, term: Term) -> Option<(Term, Register)> {
        let values = &self.job.original.values;
        let operands = values[term].operands.iter().copied();
        let is_hidden = operands.clone().any(|operand| self.hidden.results.contains(&operand));
        // What ptxas computes from constants, it must go on seeing.
        let chosen = operands
            .filter(|&it| !is_hidden && values[it].bits >= 32 && values[it].spread > Spread::Constant);
        let chosen = chosen.max_by_key(|it| {
            (self.hidden.copies.contains_key(it), values[*it].spread, values[*it].bits == 32)
        });
        if is_hidden || chosen.is_some() {
            self.hidden.results.extend(values[term].parts.iter().copied().chain([term]));
        }
        let operand = chosen?;
        let copy = self.hidden.copies.get(&operand).copied().unwrap_or_else(|| {
            let (bits, copy) = (values[operand].bits, self.register_for(operand));
            let inputs = [self.operand(operand), Operand::Register(self.zero(bits))];
            self.code.push(Instruction::new(&format!("xor.b{bits}"), copy, &inputs));
            copy
        });
        self.hidden.copies.insert(operand, copy);
        Some((operand, self.registers.insert(operand, copy)?))
    }

    fn zero(&mut self, bits: u32) -> Register {
        if let Some(&zero) = self.hidden.zeros.get(&bits) {
            return zero;
        }
        let mut zero = self.out.zero;
        if bits == 32 && self.job.strategy.zero == Zero::Clocked {
            let time = self.out.function.new_register(32);
            self.code.push(Instruction::of(Form::of_the_clock(), time, &[]));
            self.code.push(Instruction::new("and.b32", zero, &[zero, time].map(Operand::Register)));
        } else if bits == 32 {
            self.code.push(Instruction::new("mul.lo.u32", zero, &[Operand::Register(zero); 2]));
        } else {
            let word = self.zero(32);
            zero = self.out.function.add_register(RegisterInfo {
                bits,
                is_uniform: true,
                ..RegisterInfo::default()
            });
            self.code.push(Instruction::new("cvt.u64.u32", zero, &[Operand::Register(word)]));
        }
        self.hidden.zeros.insert(bits, zero);
        zero
    }

    fn operand(&self, term: Term) -> Operand {
        match *self.job.original.terms.node(term) {
            Node::Number(number) => Operand::Number(number),
            Node::Pinned(register) => Operand::Register(register),
            _ => Operand::Register(self.registers[&term]),
        }
    }

    fn in_a_register(&mut self, term: Term) -> Register {
        let operand = self.operand(term);
        operand.register().unwrap_or_else(|| {
            let bits = self.job.original.terms.bits(term);
            let register = self.out.function.add_register(RegisterInfo {
                bits,
                is_uniform: true,
                ..RegisterInfo::default()
            });
            self.copy(register, operand);
            register
        })
    }

    fn add(&mut self, operation: &Operation, outputs: SmallVec<[Register; 2]>, line: u32) {
        let Operation { form, guard, inputs, otherwise, .. } = operation;
        let widths = inputs.iter().map(|&input| self.job.original.terms.bits(input));
        let takes_numbers = form.arithmetic.is_some_and(|arithmetic| widths.eq(arithmetic.input_bits()));
        let offsets =
            Vec::from_iter(form.addresses().enumerate().map(|(earlier, place)| place + earlier + 1));
        let inputs = inputs.iter().enumerate().map(|(place, &input)| {
            match offsets.contains(&place) || takes_numbers {
                true => self.operand(input),
                false => Operand::Register(self.in_a_register(input)),
            }
        });
        let inputs = inputs.collect();
        let guard =
            guard.map(|Guard { predicate, when }| Guard { predicate: self.in_a_register(predicate), when });
        outputs.iter().zip(otherwise).for_each(|(&output, &kept)| self.copy(output, self.operand(kept)));
        self.code.push(Instruction { form: form.clone(), guard, outputs, inputs, line });
    }
}
