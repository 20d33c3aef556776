//! What the original computes: its effects, on terms, and the joins that those depend on.
//!
//! It starts from the boldest guess for each register at a loop's header, and weakens it until every way into the loop bears it out.

use crate::Refusal;
use crate::execution::{Assumptions, Executor, Trace};
use crate::function::flow::Flow;
use crate::function::{BlockId, Function, Register};
use crate::terms::{Join, Node, Spread, Term, Terms};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Kernels settle within about ten.
const MOST_ROUNDS: usize = 100;

pub struct Meaning {
    pub trace: Trace,
    /// What each join is for each of its block's predecessors.
    pub incoming: FxHashMap<Term, Vec<Term>>,
    /// The registers that no longer need to be carried round their loops, since they move in step with others.
    pub merged: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Guess {
    /// It is what it was before the loop, plus the counter of this register.
    InStepWith(Register),
    Own,
}

struct Guesses<'a> {
    flow: &'a Flow,
    /// A register that has none is taken to stay as it is.
    guesses: FxHashMap<(BlockId, Register), Guess>,
    /// By block, register and whether it is a counter.
    joins: FxHashMap<(BlockId, Register, bool), Join>,
}

impl Meaning {
    pub fn of(function: &Function, flow: &Flow, terms: &mut Terms) -> Result<Self, Refusal> {
        let executor = Executor::new(function, flow, None);
        let mut guesses = Guesses { flow, guesses: FxHashMap::default(), joins: FxHashMap::default() };
        for _ in 0..MOST_ROUNDS {
            let mut meaning =
                Self { trace: executor.run(&mut guesses, terms), incoming: FxHashMap::default(), merged: 0 };
            let before = (guesses.guesses.clone(), guesses.joins.clone());
            for &block in flow.order.iter().filter(|&&block| flow.predecessors[block].len() > 1) {
                guesses.test(block, &mut meaning, terms);
            }
            if before.0 == guesses.guesses && before.1 == guesses.joins {
                return Ok(meaning);
            }
        }
        Err(Refusal::TooLarge(MOST_ROUNDS, "variables that depend on each other round its loops"))
    }
}

impl Assumptions for Guesses<'_> {
    fn at_entry(&mut self, block: BlockId, register: Register, arriving: &[Term], terms: &mut Terms) -> Term {
        let start = arriving[0];
        if arriving.iter().any(|&other| other != start) {
            self.guesses.insert((block, register), Guess::Own);
        }
        match self.guesses.get(&(block, register)) {
            None => start,
            Some(Guess::Own) => self.join((block, register, false), arriving, terms),
            Some(&Guess::InStepWith(leader)) => {
                let zero = terms.number(terms.bits(start), 0);
                let counter = self.join((block, leader, true), &[zero], terms);
                terms.add(start, counter)
            }
        }
    }

    /// PTX leaves it open, so any value will do.
    fn unwritten(&self, bits: u32, terms: &mut Terms) -> Term {
        terms.number(bits, 0)
    }
}

impl Guesses<'_> {
    /// Its facts are widened until they hold for all these `values`.
    fn join(&mut self, key: (BlockId, Register, bool), values: &[Term], terms: &mut Terms) -> Term {
        let (block, register, is_a_counter) = key;
        let new = Join {
            rank: self.flow.rank[block],
            register,
            is_a_counter,
            possible: 0,
            spread: Spread::Uniform,
        };
        let join = self.joins.entry(key).or_insert(new);
        let before = join.possible;
        for facts in values.iter().map(|&value| terms.facts(value)) {
            join.possible |= facts.possible;
            join.spread = join.spread.max(facts.spread);
        }
        // A counter would otherwise gain one bit a round.
        if before != 0 && join.possible != before {
            join.possible = u64::MAX << join.possible.trailing_zeros();
        }
        terms.intern(Node::Join(*join), terms.bits(values[0]))
    }

    /// Weakens the guesses that the trace does not bear out.
    fn test(&mut self, block: BlockId, meaning: &mut Meaning, terms: &mut Terms) {
        let Meaning { trace, incoming, merged } = meaning;
        let predecessors = &self.flow.predecessors[block];
        let first = self.flow.forward_predecessors(block).next().expect("a block is reached");
        // Of each width, the first register that was found to change.
        let mut new_leaders = BTreeMap::new();
        // By their leader so far, and by how far each edge has moved them.
        let mut in_step = BTreeMap::<(Register, Vec<Term>), Vec<Register>>::new();
        for (&register, &assumed) in &trace.at_entry[block] {
            let values = Vec::from_iter(predecessors.iter().map(|&from| trace.at_exit[from][&register]));
            let start = trace.at_exit[first][&register];
            match self.guesses.get(&(block, register)) {
                None if values.iter().all(|&value| value == assumed) => {}
                None => {
                    let bits = terms.bits(start);
                    let may_step = bits >= 32 && steps(&values, start, terms).is_some();
                    let leader = may_step.then(|| *new_leaders.entry(bits).or_insert(register));
                    self.guesses.insert((block, register), leader.map_or(Guess::Own, Guess::InStepWith));
                }
                Some(Guess::Own) => {
                    drop(incoming.insert(self.join((block, register, false), &values, terms), values))
                }
                Some(&Guess::InStepWith(leader)) => match steps(&values, start, terms) {
                    Some(steps) => in_step.entry((leader, steps)).or_default().push(register),
                    None => drop(self.guesses.insert((block, register), Guess::Own)),
                },
            }
        }
        for ((_, steps), registers) in in_step {
            // Alone, it gains if only its start differs between threads.
            let start = terms.facts(trace.at_exit[first][&registers[0]]);
            let gains_alone = start.spread == Spread::Index
                && steps.iter().all(|&it| terms.facts(it).spread < Spread::Index);
            let guess =
                if registers.len() > 1 || gains_alone { Guess::InStepWith(registers[0]) } else { Guess::Own };
            self.guesses.extend(registers.iter().map(|&register| ((block, register), guess)));
            incoming.insert(self.join((block, registers[0], true), &steps, terms), steps);
            *merged += registers.len() - 1;
        }
    }
}

/// How far each value is from `start`. `None` if that is data, or does not give the value back.
fn steps(values: &[Term], start: Term, terms: &mut Terms) -> Option<Vec<Term>> {
    let step_to = |&value: &Term| {
        let step = terms.subtract(value, start);
        (terms.facts(step).spread < Spread::Data && terms.add(start, step) == value).then_some(step)
    };
    values.iter().map(step_to).collect()
}
