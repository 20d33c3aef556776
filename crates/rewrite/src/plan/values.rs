//! The values that a function's effects need, each with the one instruction that gives it.

use crate::execution::Effect;
use crate::function::flow::{Flow, distinct};
use crate::function::liveness::weight_of;
use crate::function::{BlockId, Function};
use crate::meaning::Meaning;
use crate::terms::{Gap, Node, Operation, Spread, Term, Terms};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Index;

pub struct Value {
    pub source: Source,
    /// Each only once. Numbers and pinned registers are no values.
    pub operands: SmallVec<[Term; 3]>,
    /// Those that are needed, if it has several outputs.
    pub parts: SmallVec<[Term; 4]>,
    pub bits: u32,
    pub spread: Spread,
    /// From when it can be computed, where the original computes it, and when an effect first needs it.
    pub ready: Gap,
    pub home: Gap,
    pub first_need: Gap,
    pub line: u32,
    /// Where the original computes it, among all instructions.
    pub step: usize,
    /// The longest chain of instructions that leads to it.
    pub height: u32,
}

pub enum Source {
    Computed(Operation),
    /// It may run up to that gap.
    Loaded(Operation, Gap),
    /// One output of its operand.
    Part(usize),
    /// A join, or an effect's result.
    Given,
}

pub struct Values {
    /// By term.
    all: Vec<Option<Value>>,
    /// By block. Their addresses have offsets.
    pub effects: Vec<Vec<(Effect, u32)>>,
    /// By block, those of its joins that are needed.
    pub joins: Vec<Vec<Term>>,
    /// By block, each join of a successor and what it gets from there.
    pub outgoing: Vec<Vec<(Term, Term)>>,
}

impl Index<Term> for Values {
    type Output = Value;

    fn index(&self, term: Term) -> &Value {
        self.get(term).expect("a needed value")
    }
}

impl Value {
    pub fn operation(&self) -> Option<&Operation> {
        match &self.source {
            Source::Computed(operation) | Source::Loaded(operation, _) => Some(operation),
            Source::Part(_) | Source::Given => None,
        }
    }

    pub fn cost(&self) -> u32 {
        self.operation()
            .filter(|_| self.spread > Spread::Constant)
            .map_or(0, |operation| operation.form.cost())
    }

    /// A parameter, a special register, a symbol's address or a constant, which can be had anywhere.
    pub fn is_at_hand(&self) -> bool {
        let is_read =
            matches!(self.source, Source::Computed(_)) && self.operands.is_empty() && self.cost() == 0;
        is_read || self.spread == Spread::Constant
    }

    pub fn weight(&self) -> u32 {
        weight_of(self.bits)
    }

    pub fn can_be_computed_from(&self, gap: Gap) -> bool {
        match self.source {
            Source::Computed(_) | Source::Part(_) => true,
            Source::Loaded(_, until) => gap <= until,
            Source::Given => false,
        }
    }
}

impl Values {
    /// The least set to which `belongs` adds nothing. Joins may follow from later values, so it takes several passes.
    pub fn closure(&self, belongs: impl Fn(Term, &Value, &FxHashSet<Term>) -> bool) -> FxHashSet<Term> {
        let mut found = FxHashSet::default();
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (term, value) in self.iter() {
                has_grown |= belongs(term, value, &found) && found.insert(term);
            }
        }
        found
    }

    pub fn of(function: &Function, flow: &Flow, meaning: &Meaning, terms: &mut Terms) -> Self {
        let mut effects = meaning.trace.effects.clone();
        for (effect, _) in effects.iter_mut().flatten() {
            effect.operation = terms.with_an_offset(effect.operation.clone());
        }
        let blocks = function.blocks.len();
        let mut values = Self {
            all: Vec::new(),
            effects,
            joins: vec![Vec::new(); blocks],
            outgoing: vec![Vec::new(); blocks],
        };
        let mut needs = Vec::new();
        for (rank, &block) in flow.order.iter().enumerate() {
            for (effect, (performed, _)) in values.effects[block].iter().enumerate() {
                needs.extend(performed.operation.operands().map(|operand| (operand, Gap { rank, effect })));
            }
        }
        // Operands come before their users.
        let mut in_order = Vec::new();
        let mut served = 0;
        while let Some(&(needed, _)) = needs.get(served) {
            served += 1;
            let known = in_order.len();
            values.add(needed, meaning, flow, terms, &mut in_order);
            for &term in &in_order[known..] {
                let Node::Join(join) = terms.node(term) else { continue };
                let block = flow.order[join.rank];
                values.joins[block].push(term);
                for (&from, &incoming) in flow.predecessors[block].iter().zip(&meaning.incoming[&term]) {
                    values.outgoing[from].push((term, incoming));
                    needs.push((incoming, values.exit_of(from, flow)));
                }
            }
        }
        values.date(&needs, &in_order);
        values
    }

    pub fn get(&self, term: Term) -> Option<&Value> {
        self.all.get(term.index())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Term, &Value)> {
        self.all.iter().enumerate().filter_map(|(index, value)| Some((Term::at(index), value.as_ref()?)))
    }

    fn get_mut(&mut self, term: Term) -> Option<&mut Value> {
        self.all.get_mut(term.index())?.as_mut()
    }

    pub fn exit_of(&self, block: BlockId, flow: &Flow) -> Gap {
        Gap { rank: flow.rank[block], effect: self.effects[block].len() - 1 }
    }

    /// Of these terms, those that are values.
    pub fn among(&self, terms: impl IntoIterator<Item = Term>) -> impl Iterator<Item = Term> {
        terms.into_iter().filter(|&term| self.get(term).is_some())
    }

    /// What a block must have at its exit, given what each block takes over.
    pub fn needed_after(
        &self,
        block: BlockId,
        function: &Function,
        held_at_entry: &[Vec<Term>],
    ) -> Vec<Term> {
        let held =
            distinct(function.blocks[block].exit.targets()).flat_map(|to| held_at_entry[to].iter().copied());
        let mut seen = FxHashSet::default();
        self.among(self.outgoing[block].iter().map(|it| it.1).chain(held))
            .filter(|&it| seen.insert(it))
            .collect()
    }

    /// With all that it follows from.
    fn add(
        &mut self,
        needed: Term,
        meaning: &Meaning,
        flow: &Flow,
        terms: &mut Terms,
        in_order: &mut Vec<Term>,
    ) {
        let mut waiting = vec![(needed, None)];
        while let Some((term, prepared)) = waiting.pop() {
            match prepared {
                _ if self.get(term).is_some() || is_immediate(term, terms) => {}
                None => {
                    let value = prepare(term, meaning, flow, terms);
                    let operands = value.operands.clone();
                    waiting.push((term, Some(value)));
                    waiting.extend(operands.into_iter().map(|operand| (operand, None)));
                }
                Some(mut value) => {
                    value.height = value.operands.iter().map(|&it| self[it].height + 1).max().unwrap_or(0);
                    if let Source::Part(_) = value.source {
                        let whole = self.get_mut(value.operands[0]).expect("operands come first");
                        whole.parts.push(term);
                        (whole.home, whole.line, whole.step) = (value.home, value.line, value.step);
                    }
                    self.all.resize_with(terms.count(), || None);
                    self.all[term.index()] = Some(value);
                    in_order.push(term);
                }
            }
        }
    }

    /// A value that the original does not compute by itself takes its place and its line from its first user.
    fn date(&mut self, needs: &[(Term, Gap)], in_order: &[Term]) {
        for &(term, gap) in needs {
            if let Some(value) = self.get_mut(term) {
                value.first_need = value.first_need.min(gap);
            }
        }
        for &term in in_order.iter().rev() {
            let user = self.get_mut(term).expect("a needed value");
            user.home = user.home.min(user.first_need).max(user.ready);
            let (home, first_need, line, step) = (user.home, user.first_need, user.line, user.step);
            for operand in user.operands.clone() {
                let value = self.get_mut(operand).expect("a needed value");
                value.first_need = value.first_need.min(first_need);
                value.home = value.home.min(home);
                if value.line == 0 {
                    (value.line, value.step) = (line, step);
                }
            }
        }
    }
}

fn is_immediate(term: Term, terms: &Terms) -> bool {
    matches!(terms.node(term), Node::Number(_) | Node::Pinned(_))
}

fn prepare(term: Term, meaning: &Meaning, flow: &Flow, terms: &mut Terms) -> Value {
    const NEVER: Gap = Gap { rank: usize::MAX, effect: 0 };
    let spelled = terms.spelled(term);
    let mut operands = SmallVec::from_iter(
        spelled.iter().flat_map(Operation::operands).filter(|&it| !is_immediate(it, terms)),
    );
    let source = match (terms.node(term), spelled) {
        (Node::Load(load, since), Some(spelled)) => {
            let later = &meaning.trace.effects[flow.order[since.rank]][since.effect..];
            let window = later.iter().position(|(effect, _)| effect.clobbers(load, terms));
            Source::Loaded(spelled, Gap { effect: since.effect + window.expect("an exit ends it"), ..*since })
        }
        (_, Some(spelled)) => Source::Computed(spelled),
        (&Node::Part(whole, index), None) => {
            operands.push(whole);
            Source::Part(index)
        }
        (_, None) => Source::Given,
    };
    let mut seen = FxHashSet::default();
    operands.retain(|operand| seen.insert(*operand));
    let facts = terms.facts(term);
    // A join goes by the line that gives it its last value.
    let last = meaning.incoming.get(&term).and_then(|incoming| incoming.last());
    let origin = meaning.trace.origins.get(last.unwrap_or(&term));
    Value {
        home: if let Source::Given = source {
            facts.ready
        } else {
            origin.map_or(NEVER, |origin| origin.gap)
        },
        source,
        operands,
        parts: SmallVec::new(),
        bits: terms.bits(term),
        spread: facts.spread,
        ready: facts.ready,
        first_need: NEVER,
        line: origin.map_or(0, |origin| origin.line),
        step: origin.map_or(0, |origin| origin.step),
        height: 0,
    }
}
