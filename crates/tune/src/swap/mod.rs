//! Runs a program with the winners of `tune` in place of its own modules.

mod plan;

use crate::program::{Answer, Ended, Peer, Program};
use std::collections::BTreeSet;
use std::sync::Mutex;
use tilespill_core::{Result, Scratch, Toolchain, sync::lock};
use tilespill_record::protocol::{Job, Loading, Replaced, Replacement, Report};

pub use plan::{Decision, SwapPlan};

/// What became of the plan, in all processes.
#[derive(Default)]
pub struct SwapReport {
    /// Places among the plan's winners.
    pub swapped: BTreeSet<usize>,
    /// Symbols, each with why a module that has it was left as it is.
    pub left: BTreeSet<(String, String)>,
}

pub fn run(plan: &SwapPlan, program: &Program, tools: &Toolchain) -> Result<(Ended, SwapReport)> {
    let (account, files) = (Mutex::default(), Scratch::new()?);
    let ended = program.run(Job::Swap(plan.wanted()), tools, || SwappedProcess {
        plan,
        account: &account,
        files: &files,
    })?;
    Ok((ended, std::mem::take(&mut lock(&account))))
}

struct SwappedProcess<'a> {
    plan: &'a SwapPlan,
    account: &'a Mutex<SwapReport>,
    /// For a program that gives the driver a path. It gets the bytes that were checked, whatever becomes of the run folder.
    files: &'a Scratch,
}

impl SwappedProcess<'_> {
    fn on_loading(&self, loading: &Loading) -> Option<Replacement> {
        let place = match self.plan.choose(loading) {
            Decision::Swap(place) => place,
            Decision::Leave(symbols, why) => {
                self.leave(symbols.iter(), &why);
                return None;
            }
        };
        let winner = &self.plan.winners[place];
        // It is written each time, since the program may have emptied the temporary folder.
        let written = self.files.write(&format!("{place}.cubin"), &winner.cubin);
        let path = written.inspect_err(|error| self.leave(winner.symbols(), &error.one_line())).ok()?;
        let path = std::path::absolute(path).ok()?.to_str()?.into();
        Some(Replacement { number: place as u32, cubin: winner.cubin.clone(), path })
    }

    fn leave<'s>(&self, symbols: impl Iterator<Item = &'s String>, why: &str) {
        lock(self.account).left.extend(symbols.map(|symbol| (symbol.clone(), why.into())));
    }
}

impl Peer for SwappedProcess<'_> {
    fn hear(&mut self, report: Report) -> Answer {
        match report {
            Report::Loading(loading) => return Answer::Replacement(self.on_loading(&loading)),
            Report::Replaced(Replaced { number, status: 0 }) => {
                lock(self.account).swapped.insert(number as usize);
            }
            Report::Replaced(Replaced { number, status }) => {
                let winners = self.plan.winners.get(number as usize).into_iter();
                self.leave(
                    winners.flat_map(|winner| winner.symbols()),
                    &format!("loading its winner failed with {status}"),
                );
            }
            _ => {}
        }
        Answer::Nothing
    }

    fn part(self) {}
}
