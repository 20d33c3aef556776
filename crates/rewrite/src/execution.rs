//! Runs each block of a function once, on terms.

use crate::cells::{CELL_WORDS, Cells};
use crate::function::flow::Flow;
use crate::function::form::{Class, Form};
use crate::function::{BlockId, Function, Guard, Instruction, Operand, Register, liveness, type_of};
use crate::terms::{Gap, Node, Operation, Spread, Term, Terms};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// What must happen in order: a store, a barrier, a write to a pinned register, a block's exit, and all that is not known.
#[derive(Clone, PartialEq)]
pub struct Effect {
    pub operation: Operation,
    /// The pinned registers that are its outputs.
    pub in_place: SmallVec<[Register; 2]>,
    /// Its other outputs.
    pub results: SmallVec<[Term; 4]>,
}

/// The first instruction that gave a term.
#[derive(Clone, Copy)]
pub struct Origin {
    pub gap: Gap,
    pub line: u32,
    /// Its place among all instructions.
    pub step: usize,
}

/// All lists are by block.
#[derive(Default)]
pub struct Trace {
    /// Each with its line.
    pub effects: Vec<Vec<(Effect, u32)>>,
    /// What the live registers hold. The words of [`Cells`] follow the function's own registers.
    pub at_entry: Vec<BTreeMap<Register, Term>>,
    pub at_exit: Vec<FxHashMap<Register, Term>>,
    pub origins: FxHashMap<Term, Origin>,
    pub loaded: FxHashSet<Term>,
    /// The registers from which approximate instructions read a constant, each with the instruction's line.
    pub approximated_constants: Vec<(Register, u32)>,
}

pub struct Executor<'a> {
    function: &'a Function,
    flow: &'a Flow,
    live_in: Vec<FixedBitSet>,
    /// Those of a rewrite.
    cells: Option<&'a Cells>,
}

/// What a register holds at the start of a block, given what the blocks that come before it in order leave there.
pub trait Assumptions {
    fn at_entry(&mut self, block: BlockId, register: Register, arriving: &[Term], terms: &mut Terms) -> Term;

    /// Of a register that nothing has written.
    fn unwritten(&self, bits: u32, terms: &mut Terms) -> Term;
}

impl Effect {
    /// Whether `load` may give something else after this than before it.
    pub fn clobbers(&self, load: &Operation, terms: &Terms) -> bool {
        match (self.operation.form.class, load.form.class) {
            (Class::Fixed | Class::Asynchronous | Class::Unknown, _) => true,
            (Class::Store(stored), Class::Load(loaded)) => stored.may_overlap(loaded),
            (_, Class::Load(_)) => false,
            _ => self.in_place.iter().any(|&register| *terms.node(load.inputs[0]) == Node::Pinned(register)),
        }
    }
}

impl<'a> Executor<'a> {
    pub fn new(function: &'a Function, flow: &'a Flow, cells: Option<&'a Cells>) -> Self {
        let mut live_in = liveness::live_in(function, flow);
        let registers = function.registers.len();
        let words = cells.map_or(0, Cells::words);
        for live in &mut live_in {
            (0..registers)
                .filter(|&it| function.registers[it].is_pinned)
                .for_each(|pinned| live.remove(pinned));
            live.extend(registers..registers + words);
        }
        Self { function, flow, live_in, cells }
    }

    pub fn run(&self, assumptions: &mut impl Assumptions, terms: &mut Terms) -> Trace {
        let blocks = self.function.blocks.len();
        let mut trace = Trace {
            effects: vec![Vec::new(); blocks],
            at_entry: vec![BTreeMap::new(); blocks],
            at_exit: vec![FxHashMap::default(); blocks],
            ..Trace::default()
        };
        let mut step = 0;
        for (rank, &id) in self.flow.order.iter().enumerate() {
            for register in self.live_in[id].ones() {
                let arriving = self.flow.forward_predecessors(id).map(|from| trace.at_exit[from][&register]);
                let value = match &Vec::from_iter(arriving)[..] {
                    [] => assumptions
                        .unwritten(self.function.registers.get(register).map_or(32, |it| it.bits), terms),
                    arriving => assumptions.at_entry(id, register, arriving, terms),
                };
                trace.at_entry[id].insert(register, value);
            }
            let values = trace.at_entry[id].iter().map(|(&register, &value)| (register, value)).collect();
            let mut state = State { executor: self, terms, trace: &mut trace, values, id, rank, line: 0 };
            let block = &self.function.blocks[id];
            for instruction in &block.code {
                step += 1;
                state.execute(instruction, step);
            }
            let selector = Vec::from_iter(block.selector.map(|selector| state.read(selector)));
            let exit = Operation::of(Form::new("bra".into(), Class::Fixed), &selector, &[]);
            state.perform(exit, SmallVec::new());
            let mut values = state.values;
            values.retain(|&register, _| {
                block.exit.targets().iter().any(|&to| self.live_in[to].contains(register))
            });
            trace.at_exit[id] = values;
        }
        trace
    }
}

/// Within one block.
struct State<'s> {
    executor: &'s Executor<'s>,
    terms: &'s mut Terms,
    trace: &'s mut Trace,
    values: FxHashMap<Register, Term>,
    id: BlockId,
    rank: usize,
    line: u32,
}

impl State<'_> {
    fn now(&self) -> Gap {
        Gap { rank: self.rank, effect: self.trace.effects[self.id].len() }
    }

    fn execute(&mut self, instruction: &Instruction, step: usize) {
        self.line = instruction.line;
        let operation = self.operation_of(instruction);
        let origin = Origin { gap: self.now(), line: self.line, step };
        for operand in operation.operands() {
            self.trace.origins.entry(operand).or_insert(origin);
        }
        if instruction.form.is_approximate() {
            let constants = instruction
                .inputs
                .iter()
                .zip(&operation.inputs)
                .filter(|(_, term)| self.terms.facts(**term).spread == Spread::Constant);
            self.trace
                .approximated_constants
                .extend(constants.filter_map(|(input, _)| Some((input.register()?, self.line))));
        }
        let results = match instruction.form.class {
            _ if instruction.form.works_in_place() => {
                self.perform(operation, instruction.outputs.clone());
                return;
            }
            Class::Fixed if self.executor.cells.is_some() && operation.form == Form::of_the_clock() => {
                [self.terms.unknown(32)].into_iter().collect()
            }
            Class::Pure => self.compute(operation),
            Class::Load(_) => self.fetch(&operation).unwrap_or_else(|| self.load(operation)),
            Class::Store(_) if self.park(&operation).is_some() => return,
            _ => self.perform(operation, SmallVec::new()),
        };
        for (&output, result) in instruction.outputs.iter().zip(results) {
            self.trace.origins.entry(result).or_insert(origin);
            self.write(output, result);
        }
    }

    fn operation_of(&mut self, instruction: &Instruction) -> Operation {
        let Instruction { form, guard, outputs, .. } = instruction;
        let registers = &self.executor.function.registers;
        let mut inputs = SmallVec::<[Term; 3]>::new();
        for (index, &input) in instruction.inputs.iter().enumerate() {
            let value = match (input, form.arithmetic) {
                (Operand::Register(it), _) if form.works_in_place() && registers[it].is_pinned => {
                    self.terms.intern(Node::Pinned(it), registers[it].bits)
                }
                (Operand::Register(register), _) => self.read(register),
                (Operand::Number(number), Some(arithmetic)) => {
                    let bits = arithmetic.input_bits()[index];
                    self.terms.number(bits, if bits == 1 { u64::from(number != 0) } else { number })
                }
                (Operand::Number(offset), None) => {
                    let base = inputs.pop().expect("an offset follows its base");
                    self.terms.plus(base, offset)
                }
            };
            inputs.push(value);
        }
        let kept = outputs.iter().filter(|_| guard.is_some() && !form.works_in_place());
        Operation {
            form: form.clone(),
            otherwise: kept.map(|&output| self.read(output)).collect(),
            guard: guard.map(|Guard { predicate, when }| Guard { predicate: self.read(predicate), when }),
            inputs,
            output_bits: outputs.iter().map(|&output| registers[output].bits).collect(),
        }
    }

    fn compute(&mut self, mut operation: Operation) -> SmallVec<[Term; 4]> {
        let (guard, otherwise) = (operation.guard.take(), std::mem::take(&mut operation.otherwise));
        let results = self.terms.outputs(operation, None);
        let Some(Guard { predicate, when }) = guard else { return results };
        let pairs =
            results.into_iter().zip(otherwise).map(|(new, old)| if when { (new, old) } else { (old, new) });
        pairs.map(|(if_true, if_false)| self.terms.select(predicate, if_true, if_false)).collect()
    }

    fn load(&mut self, operation: Operation) -> SmallVec<[Term; 4]> {
        let clobbered =
            self.trace.effects[self.id].iter().rposition(|(it, _)| it.clobbers(&operation, self.terms));
        let since = Gap { rank: self.rank, effect: clobbered.map_or(0, |effect| effect + 1) };
        let results = self.terms.outputs(operation, Some(since));
        self.trace.loaded.extend(results.iter().copied());
        results
    }

    fn perform(&mut self, operation: Operation, in_place: SmallVec<[Register; 2]>) -> SmallVec<[Term; 4]> {
        let after = Gap { effect: self.now().effect + 1, ..self.now() };
        // That is how compilers mark a warp's index as uniform.
        let is_a_broadcast =
            operation.form.text.starts_with("shfl.sync.idx") && operation.form.text.contains(", 0, 31,");
        let spread = if is_a_broadcast { Spread::Uniform } else { Spread::Data };
        let widths = operation.output_bits.iter().enumerate().filter(|_| in_place.is_empty());
        let results = SmallVec::from_iter(
            widths.map(|(index, &bits)| self.terms.intern(Node::Result(after, index, spread), bits)),
        );
        self.trace.effects[self.id]
            .push((Effect { operation, in_place, results: results.clone() }, self.line));
        results
    }

    fn read(&mut self, register: Register) -> Term {
        let info = self.executor.function.registers[register];
        if !info.is_pinned {
            return self.values[&register];
        }
        let itself = self.terms.intern(Node::Pinned(register), info.bits);
        self.load(move_of(itself, info.bits))[0]
    }

    fn write(&mut self, register: Register, value: Term) {
        let info = self.executor.function.registers[register];
        if info.is_pinned {
            self.perform(move_of(value, info.bits), [register].into_iter().collect());
        } else {
            self.values.insert(register, value);
        }
    }

    /// The first of the four words that an access to one of the thread's own cells covers.
    fn cell(&mut self, access: &Operation) -> Option<Register> {
        Some(
            self.executor.function.registers.len()
                + CELL_WORDS * self.executor.cells?.accessed_by(access, self.terms)?,
        )
    }

    /// A value of 64 bits stands in the first of its two words.
    fn park(&mut self, store: &Operation) -> Option<()> {
        let first = self.cell(store)?;
        let stride = CELL_WORDS / (store.inputs.len() - 1);
        for word in 0..CELL_WORDS {
            let value =
                if word % stride == 0 { store.inputs[1 + word / stride] } else { self.terms.unknown(32) };
            self.values.insert(first + word, value);
        }
        Some(())
    }

    fn fetch(&mut self, load: &Operation) -> Option<SmallVec<[Term; 4]>> {
        let first = self.cell(load)?;
        let stride = CELL_WORDS / load.output_bits.len();
        let values = load.output_bits.iter().enumerate().map(|(index, &bits)| {
            let parked = self.values[&(first + index * stride)];
            if self.terms.bits(parked) == bits { parked } else { self.terms.unknown(bits) }
        });
        Some(values.collect())
    }
}

fn move_of(value: Term, bits: u32) -> Operation {
    Operation::plain(&format!("mov.{}", type_of(bits)), &[value], bits)
}
