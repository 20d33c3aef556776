//! What a rewrite does, for those who read of it.

use crate::Rewriter;
use crate::function::{Function, Register};
use crate::plan::Emitted;
use crate::plan::values::{Source, Value};
use crate::terms::{Spread, Term};
use std::collections::BTreeMap;

/// In the order in which they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActionKind {
    /// It holds loaded halves in one word, and converts them again where they are used.
    KeepsPacked,
    /// Values other than addresses.
    ComputesAgain,
    /// From memory that nothing can have written since.
    LoadsAgain,
    /// Also masks and other integers that follow from indices.
    ComputesAddressesAgain,
    /// In shared memory.
    Parks,
    /// Induction variables that move in step share one counter.
    MergesCounters,
    /// Short branches become selects.
    Selects,
}

/// One thing that a rewrite does, beside ordering instructions and folding offsets.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// What it does.
    pub kind: ActionKind,
    /// The files and lines of the source that make the values which it does that to. Those with most values come first.
    pub lines: Vec<(String, u32)>,
}

pub fn of(emitted: &Emitted, function: &Function, parked: &[Register], original: &Rewriter) -> Vec<Action> {
    let values = &original.values;
    let mut counts = BTreeMap::<ActionKind, BTreeMap<u32, usize>>::new();
    let mut count =
        |kind: ActionKind, line: u32| *counts.entry(kind).or_default().entry(line).or_default() += 1;
    for &term in &emitted.repeated {
        let value = &values[term];
        match packed_word(term, original) {
            _ if value.spread <= Spread::Index => count(ActionKind::ComputesAddressesAgain, 0),
            _ if matches!(value.source, Source::Loaded(..)) => count(ActionKind::LoadsAgain, value.line),
            Some(word) => {
                [word.line, value.line].into_iter().for_each(|line| count(ActionKind::KeepsPacked, line))
            }
            None if value.bits > 0 => count(ActionKind::ComputesAgain, value.line),
            None => {}
        }
    }
    parked.iter().for_each(|&register| count(ActionKind::Parks, function.registers[register].line));
    let others = [
        (ActionKind::MergesCounters, original.meaning.merged > 0),
        (ActionKind::Selects, original.selects > 0),
    ];
    others.into_iter().filter(|other| other.1).for_each(|(kind, _)| count(kind, 0));
    counts
        .into_iter()
        .map(|(kind, by_line)| Action { kind, lines: in_the_source(by_line, original) })
        .collect()
}

/// The word whose half a value converts.
fn packed_word(term: Term, original: &Rewriter) -> Option<&Value> {
    let operand_of = |value: &Value| Some(&original.values[*value.operands.first()?]);
    let value = &original.values[term];
    let half =
        operand_of(value).filter(|half| half.bits == 16 && value.bits == 32 && value.operands.len() == 1)?;
    operand_of(operand_of(half).filter(|_| matches!(half.source, Source::Part(_)))?)
}

fn in_the_source(by_ptx_line: BTreeMap<u32, usize>, original: &Rewriter) -> Vec<(String, u32)> {
    let locations = &original.locations;
    let mut by_line = BTreeMap::<_, usize>::new();
    for (ptx_line, count) in by_ptx_line {
        if let Some((position, _)) = locations.in_the_users_file(ptx_line).filter(|it| it.0.line > 0) {
            *by_line.entry(position).or_default() += count;
        }
    }
    let mut lines = Vec::from_iter(by_line);
    lines.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    lines.into_iter().map(|(position, _)| (locations.paths[position.file].clone(), position.line)).collect()
}
