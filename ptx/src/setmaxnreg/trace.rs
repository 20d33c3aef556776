//! Follows one thread through an entry's body, to find the trades that it can reach.
//!
//! Only the thread's index and constants are known. Where a branch depends on anything else, both ways
//! are taken, so the result may hold too many trades but never too few.

use super::{MOST, Trade};
use crate::statement::{Item, Statement, items, number};
use crate::values::Known;
use std::collections::{BTreeSet, HashMap};

/// After this many steps the trace gives up, and every trade counts as reachable.
const MAX_STEPS: usize = 2_000_000;

pub struct Program<'a> {
    statements: Vec<Statement<'a>>,
    /// The statements that each label stands before. Inline assembly may use one name in many scopes.
    labels: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Program<'a> {
    /// `body` has no comments or strings.
    pub fn parse(body: &'a str) -> Self {
        let mut program = Self { statements: Vec::new(), labels: HashMap::new() };
        for (item, _) in items(body, 0..body.len()) {
            match item {
                Item::Label(label) => program.labels.entry(label).or_default().push(program.statements.len()),
                Item::Statement(statement) => program.statements.push(statement),
                Item::Open | Item::Close => {}
            }
        }
        program
    }

    pub fn reads_other_dimensions(&self) -> bool {
        let mut operands = self.statements.iter().flat_map(|statement| &statement.operands);
        operands.any(|operand| ["%tid.y", "%tid.z"].contains(operand))
    }

    /// The trades that the thread with this `%tid.x` can reach; for `None`, that any thread can.
    pub fn trades_of(&self, thread: Option<u32>) -> BTreeSet<Trade> {
        let is_labelled: BTreeSet<usize> = self.labels.values().flatten().copied().collect();
        let mut known_at_labels = HashMap::<usize, Known<'a>>::new();
        let mut trades = BTreeSet::new();
        let mut waiting = vec![(0, Known::of_thread(thread))];
        let mut steps = 0;
        while let Some((mut at, mut known)) = waiting.pop() {
            while let Some(statement) = self.statements.get(at) {
                steps += 1;
                if steps > MAX_STEPS {
                    return self.statements.iter().filter_map(trade_of).collect();
                }
                // Where paths meet, only what they agree on stays known. If that is no news, this one ends.
                if is_labelled.contains(&at) {
                    if let Some(earlier) = known_at_labels.get(&at) {
                        known.keep_common(earlier);
                        if known == *earlier {
                            break;
                        }
                    }
                    known_at_labels.insert(at, known.clone());
                }
                let runs = known.runs(statement);
                if runs != Some(false) {
                    trades.extend(trade_of(statement));
                    for target in self.targets(at) {
                        waiting.push((target, known.clone()));
                    }
                    let leaves = ["bra", "brx", "ret", "exit", "trap"].contains(&statement.operation());
                    if leaves && runs == Some(true) {
                        break;
                    }
                    known.execute(statement, runs == Some(true));
                }
                at += 1;
            }
        }
        trades
    }

    /// Where the statement may branch to.
    fn targets(&self, at: usize) -> Vec<usize> {
        let statement = &self.statements[at];
        let nearest = |label: &&str| self.labels.get(label)?.iter().copied().min_by_key(|to| to.abs_diff(at));
        let named = statement.operands.last().and_then(nearest);
        match (statement.operation(), named) {
            ("bra", Some(target)) => vec![target],
            // An indirect branch names a `.branchtargets` list.
            ("brx", Some(list)) => {
                self.statements.get(list).iter().flat_map(|it| &it.operands).filter_map(nearest).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn trade_of(statement: &Statement<'_>) -> Option<Trade> {
    if statement.operation() != "setmaxnreg" {
        return None;
    }
    let registers = number(statement.operands.first()?)?.min(MOST.into()) as u32;
    Some(if statement.opcode.contains(".inc") {
        Trade::RaiseTo(registers)
    } else {
        Trade::LowerTo(registers)
    })
}
