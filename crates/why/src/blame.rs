//! The line that makes a value, and the variable that holds it.
//!
//! A value belongs to the innermost call that holds its maker and all its readers, so a helper's result is the caller's
//! variable. It is named only if the statement that makes it assigns that name, and one that reads it mentions it.

use crate::code::usage::Usage;
use crate::code::values::{Id, Word, reach};
use crate::counting::only;
use crate::source::positions::{Chain, Locator, wrapper_depth};
use crate::source::{Sources, statements::Call, statements::Statement};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use tilespill_cubin::sass::Work;
use tilespill_ptx::locations::Position;

/// A value is followed through this many instructions of its own statement.
const MOST_FOLLOWED: usize = 256;
/// A helper is shown if it makes more than one in so many of the words that are held.
const SHARE_OF_A_HELPER: usize = 8;
/// One with no line takes that of an instruction at most this far away.
const MOST_HOPS: usize = 6;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blame {
    pub position: Option<Position>,
    pub name: Option<String>,
}

pub struct Blamer<'a> {
    pub usage: Usage<'a>,
    pub sources: &'a Sources,
    /// For each step. That of a loop's or a condition's head is empty.
    chains: Vec<Chain>,
    wrapper_depth: usize,
    known: RefCell<HashMap<Id, Blame>>,
}

impl<'a> Blamer<'a> {
    pub fn new(usage: Usage<'a>, locator: &'a Locator) -> Self {
        let sources = &locator.sources;
        let mut chains = locator.chains(usage.function);
        let wrapper_depth = wrapper_depth(&chains);
        for chain in &mut chains {
            if let Some((_, calls)) = chain.split_last().filter(|(own, _)| sources.is_only_a_head(**own)) {
                *chain = if calls.len() > wrapper_depth { calls.into() } else { Chain::default() };
            }
        }
        Self { usage, sources, chains, wrapper_depth, known: RefCell::default() }
    }

    /// The line of a step, or of the nearest one that computes something and has one. A helper that makes few of the
    /// words `held` there is seen from its caller.
    pub fn position_near(&self, step: usize, held: &[Word]) -> Option<Position> {
        let steps = &self.usage.function.steps;
        let computes =
            |&at: &usize| steps[at].work != Work::Move && !steps[at].is_spill && !steps[at].widens();
        let block = self.usage.function.steps_of(self.usage.function.block_of(step));
        let nearest = (step..block.end).chain((0..step).rev()).chain(block.end..steps.len());
        let chain = nearest.filter(computes).map(|at| &self.chains[at]).find(|chain| !chain.is_empty())?;

        let made_at = Vec::from_iter(held.iter().filter_map(|word| self.blame(word.value).position));
        let makes_a_share = |position: &&Position| {
            made_at.iter().filter(|&&it| self.sources.are_in_one_function(it, **position)).count()
                * SHARE_OF_A_HELPER
                > held.len()
        };
        let (outer, inner) = chain.split_at(chain.len().min(self.wrapper_depth + 1));
        inner.iter().rfind(makes_a_share).or(outer.last()).copied()
    }

    /// The line at which a step is seen from the call that holds `position`.
    pub fn position_beside(&self, step: usize, position: Position) -> Option<Position> {
        self.chains[step].iter().copied().rfind(|&it| self.sources.are_in_one_function(it, position))
    }

    pub fn blame(&self, id: Id) -> Blame {
        if let Some(known) = self.known.borrow().get(&id) {
            return known.clone();
        }
        let blame = self.find(id);
        self.known.borrow_mut().insert(id, blame.clone());
        blame
    }

    fn find(&self, id: Id) -> Blame {
        let Usage { function, values, .. } = &self.usage;
        // A first value that is a constant says nothing, but what it turns into does.
        let is_constant = self.usage.makers(id).is_empty();
        let merge = values.all[id].merged_into.first().copied().filter(|_| is_constant);
        let id = merge.unwrap_or(id);
        let carrier = self.usage.carrier(id);

        let mut makers = self.usage.makers(id);
        makers.sort_by_key(|&step| Reverse((function.flow.depth_at(function.steps[step].offset), step)));
        makers.extend(carrier.into_iter().flat_map(|carrier| self.usage.makers(carrier)));
        let whole = [id].into_iter().chain(carrier.into_iter().flat_map(|carrier| values.sources(carrier)));
        let whole = Vec::from_iter(whole.filter(|&it| it == id || self.usage.carrier(it).is_some()));
        let mut readers = values.all_readers(whole.iter().copied());
        // What a loop leaves may go first into an instruction that has lost its line.
        let has_no_line = |&step: &usize| carrier.is_some() && self.chains[step].is_empty();
        let results =
            readers.iter().copied().filter(has_no_line).flat_map(|step| values.results[step].clone());
        readers.extend(values.all_readers(results.filter(|&it| self.usage.carrier(it).is_none())));

        if carrier.is_none() && makers.iter().all(|&step| self.chains[step].is_empty()) {
            makers = self.makers_before_hoisting(id);
        }
        let mut seen = BTreeSet::new();

        makers.retain(|&step| !self.chains[step].is_empty() && seen.insert(&self.chains[step]));
        let mut first = None;
        for maker in makers {
            let blame = self.blame_maker(maker, &readers, carrier.is_some());
            if blame.name.is_some() {
                return blame;
            }
            first.get_or_insert(blame);
        }
        // The makers' lines are missing, or are not borne out.
        let by_its_readers = match carrier {
            _ if !self.usage.is_data(id) => None,
            Some(carrier) => self.updated_variable(carrier, &readers),
            None => self.usage.way_from_memory(id).and_then(|_| self.array_without_code(&readers)),
        };
        by_its_readers
            .or(first)
            .unwrap_or_else(|| Blame { position: self.position_of_a_neighbour(id, &readers), name: None })
    }

    /// A conversion or a scaling that was hoisted out of a loop has lost its line, and stands for what it has used up.
    fn makers_before_hoisting(&self, id: Id) -> Vec<usize> {
        let is_only_converted = |input: &Id| {
            self.usage.values.all_readers([*input]).into_iter().all(|step| self.chains[step].is_empty())
        };
        let before =
            |&id: &Id| self.usage.main_input(*self.usage.makers(id).first()?).filter(is_only_converted);
        let mut makers =
            std::iter::successors(Some(id), before).take(MOST_HOPS).map(|id| self.usage.makers(id));
        makers.find(|steps| steps.iter().any(|&step| !self.chains[step].is_empty())).unwrap_or_default()
    }

    fn blame_maker(&self, maker: usize, readers: &BTreeSet<usize>, is_carried: bool) -> Blame {
        let chain = &self.chains[maker];
        let shared_calls = |reader: &usize| {
            let other = Some(&self.chains[*reader]).filter(|other| !other.is_empty())?;
            Some(chain.iter().zip(other.iter()).take_while(|(one, other)| one == other).count())
        };
        // It may leave a helper only after a conversion, so what becomes of it counts too.
        let users = self.users(maker, readers, chain.len() - 1, is_carried);
        let depth =
            users.as_ref().unwrap_or(readers).iter().filter_map(shared_calls).min().unwrap_or(usize::MAX);
        let depth = depth.max(self.wrapper_depth).min(chain.len() - 1);

        let users = self.users(maker, readers, depth, is_carried).unwrap_or_default();
        let candidates = self.assigned_by(&chain[depth..]);
        let names = Vec::from_iter(candidates.iter().map(|(name, _)| name.as_str()));
        // A tile may reach its users through shared memory, where it changes its layout.
        let is_the_tile = self.usage.function.steps[maker].instruction.loads_global_memory()
            && depth + 1 == chain.len()
            && self.sources.statements_at(chain[depth]).iter().all(|it| it.only_loads);
        let name = self
            .the_one_mentioned(&names, &users, depth)
            .or(only(names.iter().copied()).filter(|_| is_the_tile));
        let position =
            candidates.iter().find(|(it, _)| Some(it.as_str()) == name).map(|&(_, position)| position);
        Blame { position: Some(position.unwrap_or(chain[depth])), name: name.map(String::from) }
    }

    /// The steps of other statements that read the value, or what its own statement turns it into.
    /// `None` if it is only a part of what that statement computes.
    fn users(
        &self,
        maker: usize,
        readers: &BTreeSet<usize>,
        depth: usize,
        is_carried: bool,
    ) -> Option<BTreeSet<usize>> {
        let (Usage { function, values, .. }, chain) = (&self.usage, &self.chains[maker]);
        let is_another_statements = |&step: &usize| {
            let other = &self.chains[step];
            let is_beside = other.len() > depth && other[..depth] == chain[..depth];
            let is_its_own = is_beside && self.sources.are_one_statement(chain[depth], other[depth]);
            !other.is_empty() && !is_its_own
        };
        let adds_up = |step: usize| self.adds_up_with(maker, step, chain[depth]);
        let converts = |step: usize| self.usage.only_input(step).is_some();
        // Such a step unpacks the other half of a word, or mends a special case.
        let stays_the_same = |step: usize| {
            let found = &function.steps[step];
            converts(step) && (found.work != Work::Float || found.instruction.guard().is_some())
        };

        let (mut users, mut followed) = (BTreeSet::new(), BTreeSet::new());
        let mut waiting = vec![readers.clone()];
        while let Some(readers) = waiting.pop().filter(|_| followed.len() < MOST_FOLLOWED) {
            let (others, mut own): (Vec<usize>, Vec<usize>) =
                readers.into_iter().partition(is_another_statements);
            own.retain(|&step| !self.only_tests(step));
            if others.is_empty() {
                own.iter().all(|&step| converts(step) || adds_up(step)).then_some(())?;
                let next = own.into_iter().filter(|&step| followed.insert(step));
                waiting.extend(next.map(|step| values.all_readers(values.results[step].clone())));
            } else {
                // Otherwise it is a part that the compiler shares between two statements.
                let is_harmless =
                    |&step: &usize| self.chains[step].is_empty() || adds_up(step) || stays_the_same(step);
                (is_carried || own.iter().all(is_harmless)).then_some(())?;
                users.extend(others);
            }
        }
        Some(users).filter(|users| !users.is_empty())
    }

    /// A comparison, such as that by which `exp` scales a small argument.
    fn only_tests(&self, step: usize) -> bool {
        let step = &self.usage.function.steps[step];
        step.writes.is_empty() && matches!(step.work, Work::Float | Work::Integer)
    }

    /// Whether both steps are terms of one sum, as in an unrolled `sum += x * y`.
    fn adds_up_with(&self, maker: usize, reader: usize, position: Position) -> bool {
        let [maker, reader] = [maker, reader].map(|step| &self.usage.function.steps[step]);
        let updates = || self.sources.statements_at(position).iter().any(|statement| statement.updates);
        maker.instruction.does_the_same_as(reader.instruction)
            && (maker.work == Work::MatrixProduct || updates())
    }

    /// The variables that the statement at the start of `chain` may give a value to, each with the line that does so.
    fn assigned_by(&self, chain: &[Position]) -> Vec<(String, Position)> {
        let Some((&position, inner)) = chain.split_first() else { return Vec::new() };
        let mut names = Vec::new();
        for statement in self.sources.statements_at(position).iter().filter(|it| !it.opens_a_function) {
            names.extend(statement.targets.iter().map(|name| (name.clone(), position)));
            if let Some(call) = statement.call.as_ref().filter(|_| statement.targets.is_empty()) {
                let in_callee = self.assigned_by(inner);
                let arguments = match self.parameter_among(&in_callee, inner) {
                    Some(index) => call.arguments.get(index..=index).unwrap_or_default(),
                    None => &call.arguments,
                };
                let passed = arguments.iter().filter_map(|names| names.first()).chain(&call.receiver);
                names.extend(passed.map(|name| (name.clone(), position)));
                // A closure assigns its caller's variables under their own names.
                let is_captured = |(name, at): &(String, Position)| {
                    self.sources.statements_at(*at).iter().any(|it| it.updates && it.targets.contains(name))
                        && self.sources.function_at(position).iter().any(|it| it.declares.contains(name))
                };
                names.splice(..0, in_callee.into_iter().filter(is_captured));
            }
        }
        names
    }

    /// The index of the one parameter of a callee that is among what it assigns, or else of the only one that it can assign.
    fn parameter_among(&self, assigned: &[(String, Position)], in_callee: &[Position]) -> Option<usize> {
        let Call { arguments, writable, .. } =
            self.sources.function_at(*in_callee.first()?).first()?.call.as_ref()?;
        let is_assigned = |&index: &usize| assigned.iter().any(|(name, _)| arguments[index].contains(name));
        only((0..arguments.len()).filter(is_assigned)).or_else(|| only(writable.iter().copied()))
    }

    /// The one of `names` that every user mentions, of the users that mention any.
    fn the_one_mentioned<'n>(
        &self,
        names: &[&'n str],
        users: &BTreeSet<usize>,
        depth: usize,
    ) -> Option<&'n str> {
        let mut common: Option<BTreeSet<&str>> = None;
        for chain in BTreeSet::from_iter(users.iter().map(|&user| &self.chains[user])) {
            // Within a callee the same name may mean another variable, so the outermost line that has one decides.
            let mentioned = chain.iter().skip(depth).map(|&position| {
                let is_read = |name: &&str| self.sources.reads(position, name);
                BTreeSet::from_iter(names.iter().copied().filter(is_read))
            });
            if let Some(mentioned) = mentioned.into_iter().find(|it| !it.is_empty()) {
                common = Some(common.map_or(mentioned.clone(), |common| &common & &mentioned));
            }
        }
        only(common?.into_iter())
    }

    /// For a value whose makers have no line: code that a compiler hoisted or merged, or a constant.
    fn position_of_a_neighbour(&self, id: Id, readers: &BTreeSet<usize>) -> Option<Position> {
        let values = &self.usage.values;
        let line_of = |step: &usize| {
            let chain = &self.chains[*step];
            chain.get(self.wrapper_depth.max(chain.len().saturating_sub(1))).or(chain.last()).copied()
        };
        // Of its inputs, the one that fewest others share says most about it.
        let least_shared = |id: Id| {
            let inputs = self.usage.makers(id).into_iter().flat_map(|step| values.inputs(step));
            inputs.min_by_key(|&input| values.all[input].readers.len())
        };
        let from_inputs = || {
            let inputs = std::iter::successors(least_shared(id), |&id| least_shared(id)).take(MOST_HOPS);
            inputs.flat_map(|id| self.usage.makers(id)).find_map(|step| line_of(&step))
        };
        let from_readers = || {
            let mut left = MOST_FOLLOWED;
            let next = |step: usize| {
                left = left.saturating_sub(1);
                Vec::from_iter(values.all_readers(values.results[step].clone().filter(|_| left > 0)))
            };
            reach(readers.iter().copied(), next).iter().find_map(line_of)
        };
        // An address is known best by the access that it is for.
        if self.usage.is_data(id) {
            from_inputs().or_else(from_readers)
        } else {
            from_readers().or_else(from_inputs)
        }
    }

    /// Compilers merge the updates of two accumulators into one line. What reads them after the loop tells them apart.
    fn updated_variable(&self, carrier: Id, readers: &BTreeSet<usize>) -> Option<Blame> {
        let Usage { function, values, .. } = &self.usage;
        let carrying = function.flow.blocks[values.all[carrier].block].in_loop?;
        let after =
            readers.iter().copied().filter(|&step| !function.is_in_loop(function.block_of(step), carrying));
        self.variable_among(&after.collect(), |statement, _| statement.updates)
    }

    /// rustc leaves some loads of `array::from_fn` with the line of whatever came before.
    fn array_without_code(&self, readers: &BTreeSet<usize>) -> Option<Blame> {
        self.variable_among(readers, |statement, at| {
            let has_code = || {
                self.chains
                    .iter()
                    .flat_map(|chain| chain.iter())
                    .any(|&it| self.sources.are_one_statement(at, it))
            };
            !statement.declares.is_empty() && statement.reads.iter().any(|it| it == "from_fn") && !has_code()
        })
    }

    /// The one variable that the readers mention, of those that such statements of their function assign.
    fn variable_among(
        &self,
        readers: &BTreeSet<usize>,
        is_such: impl Fn(&Statement, Position) -> bool,
    ) -> Option<Blame> {
        let chain = readers.iter().map(|&reader| &self.chains[reader]).rfind(|chain| !chain.is_empty())?;
        let depth = self.wrapper_depth.min(chain.len() - 1);
        let position = |statement: &Statement| Position { line: *statement.lines.start(), ..chain[depth] };
        let statements = Vec::from_iter(
            self.sources.function_at(chain[depth]).iter().filter(|it| is_such(it, position(it))),
        );
        let names = Vec::from_iter(statements.iter().flat_map(|it| &it.targets).map(String::as_str));
        let name = self.the_one_mentioned(&names, readers, depth)?;
        let assigning = only(statements.iter().filter(|it| it.targets.iter().any(|target| target == name)))?;
        Some(Blame { position: Some(position(assigning)), name: Some(name.into()) })
    }
}
