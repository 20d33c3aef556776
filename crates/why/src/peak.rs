//! The places where a thread holds most, and what it holds there.

use crate::blame::{Blame, Blamer};
use crate::code::usage::{Life, Usage};
use crate::code::values::{Count, Id, Word};
use crate::counting::commonest;
use crate::source::SourceLine;
use crate::traits::Traits;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::setmaxnreg::Trade;

/// A place in a loop is the peak unless another holds this many words more, since that is where pressure costs.
/// So is one where something is spilled, since that is what needs explaining.
const LEAD: u32 = 12;
/// A warp that holds no more than this only waits.
const IDLE_WORDS: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peak {
    #[serde(flatten)]
    pub at: SourceLine,
    /// 32-bit words in a thread, in registers or spilled.
    pub words: u32,
    pub spilled: u32,
    /// What a thread has there: the kernel's count, or that of the role's `setmaxnreg`.
    pub registers: u32,
    pub loop_depth: u32,
    /// The symbol of the callee that it lies in.
    pub function: Option<String>,
    /// Most words first.
    pub values: Vec<Variable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Data,
    /// Addresses, masks and counters.
    Address,
}

/// The words that one line makes for one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// `None` unless it is sure.
    pub name: Option<String>,
    #[serde(flatten)]
    pub made_at: SourceLine,
    pub words: u32,
    pub spilled: u32,
    pub life: Life,
    pub kind: Content,
    #[serde(skip)]
    pub traits: Traits,
}

/// The code that runs under one count of registers.
pub struct Role {
    pub registers: u32,
    /// The step after which it holds most.
    pub peak: usize,
    pub spills: bool,
}

/// For each step, the registers of the `setmaxnreg` that holds there, and that instruction's step.
pub fn trades_in_force(usage: &Usage<'_>) -> Vec<Option<(u32, usize)>> {
    let function = usage.function;
    let mut in_force = vec![None; function.steps.len()];
    for &block in &function.order {
        let arriving =
            function.predecessors[block].iter().map(|&before| in_force[function.steps_of(before).end - 1]);
        let mut trade = arriving.max().flatten();
        for at in function.steps_of(block) {
            if let Some(Trade::RaiseTo(count) | Trade::LowerTo(count)) =
                function.steps[at].instruction.register_trade()
            {
                trade = Some((count, at));
            }
            in_force[at] = trade;
        }
    }
    in_force
}

/// `pressure` gives the words after each step, and `registers` is the count that the function starts with.
pub fn roles(usage: &Usage<'_>, pressure: &[Count], registers: u32) -> Vec<Role> {
    let function = usage.function;
    let mut regions = BTreeMap::<_, Vec<usize>>::new();
    for (at, trade) in trades_in_force(usage).into_iter().enumerate() {
        regions.entry(trade).or_default().push(at);
    }
    let loop_of = |at: usize| usage.loops_round(at).next();
    let mut roles = Vec::new();
    for (trade, steps) in &regions {
        let spills = Vec::from_iter(steps.iter().copied().filter(|&at| function.steps[at].is_spill));
        let spilling_loops = BTreeSet::from_iter(spills.iter().filter_map(|&at| loop_of(at)));
        let is_hot =
            |at| loop_of(at).is_some_and(|it| spilling_loops.is_empty() || spilling_loops.contains(&it));
        let leads = |at: usize| u32::from(is_hot(at)) + u32::from(pressure[at].spilled > 0);
        let weight = |&&at: &&usize| (pressure[at].words + LEAD * leads(at), Reverse(at));
        let Some(&peak) = steps.iter().max_by_key(weight) else { continue };
        let role =
            Role { registers: trade.map_or(registers, |(count, _)| count), peak, spills: !spills.is_empty() };
        roles.push((role, trade.is_some()));
    }
    // A role may set its count again for its epilogue or to wait, and before the first trade all warps run one prologue.
    roles.sort_by_key(|(role, _)| Reverse((loop_of(role.peak).is_some(), pressure[role.peak].words)));
    let fullest = roles.iter().map(|(role, _)| pressure[role.peak].words).max().unwrap_or_default();
    let mut kept = Vec::<Role>::new();
    for (role, has_traded) in roles {
        let Count { words, spilled } = pressure[role.peak];
        let is_new =
            kept.iter().all(|other| other.registers != role.registers) && (has_traded || words == fullest);
        let is_busy = words > IDLE_WORDS || words == fullest;
        if loop_of(role.peak).is_some() || (is_busy && (is_new || spilled > 0)) {
            kept.push(role);
        }
    }
    kept
}

impl Peak {
    /// `of_callers` is what they hold across the calls that lead here.
    pub(crate) fn of(blamer: &Blamer<'_>, role: &Role, of_callers: &[Variable]) -> Self {
        let Usage { function, values, .. } = &blamer.usage;
        let held = values.words_after(function, role.peak);
        let mut variables = variables(blamer, role.peak, &held);
        variables.extend_from_slice(of_callers);
        variables.sort_by_key(|variable| Reverse((variable.words, variable.spilled)));
        Self {
            at: blamer.sources.line(blamer.position_near(role.peak, &held)),
            words: variables.iter().map(|variable| variable.words).sum(),
            spilled: variables.iter().map(|variable| variable.spilled).sum(),
            registers: role.registers,
            loop_depth: blamer.usage.loops_round(role.peak).count() as u32,
            function: function.symbol.map(String::from),
            values: variables,
        }
    }

    /// The share of its registers that it needs, by which roles are ranked.
    pub(crate) fn tightness(&self) -> (bool, u32) {
        (self.spilled > 0, 1000 * self.words / self.registers.max(1))
    }
}

/// Addresses go by their lines alone: `p` is seldom all that `p + offsets` holds.
pub fn content_and_blame(blamer: &Blamer<'_>, id: Id) -> (Content, Blame) {
    let blame = blamer.blame(id);
    if blamer.usage.is_address_or_mask(id) {
        (Content::Address, Blame { name: None, ..blame })
    } else {
        (Content::Data, blame)
    }
}

/// The `words` that are held after a step, by variable.
pub fn variables(blamer: &Blamer<'_>, at: usize, words: &[Word]) -> Vec<Variable> {
    let lives = BTreeMap::from_iter(words.iter().map(|word| (word.value, blamer.usage.life(word.value, at))));
    let carried = lives.iter().filter(|&(_, &life)| life == Life::Carried);
    let carried = BTreeSet::from_iter(carried.map(|(&id, _)| blamer.blame(id).name));
    let mut groups = BTreeMap::<_, Vec<Word>>::new();
    for &word in words {
        let (kind, mut blame) = content_and_blame(blamer, word.value);
        let life = lives[&word.value];
        // Beside a variable that a loop carries, a temporary of that name is more likely a part of its update.
        if life == Life::Temporary && carried.contains(&blame.name) {
            blame.name = None;
        }
        // Without a name, only their lives tell a line's result from its temporaries.
        let life = blame.name.is_none().then_some(life);
        groups.entry((kind, blame, life)).or_default().push(word);
    }
    let variable = |((kind, blame, _), words): ((Content, Blame, _), Vec<Word>)| {
        let (life, _) = commonest(words.iter().map(|word| lives[&word.value])).expect("a group has a word");
        let of_data = words.iter().filter(|_| kind == Content::Data);
        let traits =
            Traits::of_all(&Vec::from_iter(of_data.map(|word| Traits::of(blamer, word.value, at, &blame))));
        Variable {
            name: blame.name,
            made_at: blamer.sources.line(blame.position),
            words: words.len() as u32,
            spilled: words.iter().filter(|word| word.is_spilled).count() as u32,
            life,
            kind,
            traits,
        }
    };
    let mut variables = Vec::from_iter(groups.into_iter().map(variable));
    variables.sort_by_key(|variable| Reverse(variable.words));
    join_accumulators(variables)
}

/// Several lines may each update a part of one accumulator. It goes by the first of `variables` that has its name.
fn join_accumulators(variables: Vec<Variable>) -> Vec<Variable> {
    let mut joined = Vec::<Variable>::new();
    for part in variables {
        let is_the_same = |other: &&mut Variable| {
            part.name.is_some()
                && part.life == Life::Carried
                && (&other.name, other.life, &other.made_at.file)
                    == (&part.name, part.life, &part.made_at.file)
        };
        match joined.iter_mut().find(is_the_same) {
            Some(whole) => {
                (whole.words, whole.spilled) = (whole.words + part.words, whole.spilled + part.spilled)
            }
            None => joined.push(part),
        }
    }
    joined
}
