//! Rewrites a kernel's PTX to need fewer registers, and proves that it computes the same. It needs no toolchain.
//!
//! ```text
//! text ─► function ─► meaning ─► plan ─► coalesce ─► park ─► text ─► check
//! ```
//!
//! No floating-point instruction is changed, but ptxas may fuse those that state no rounding. So the caller holds the rounding first.
//! The items of this crate may change in any release.

#![warn(missing_docs)]

mod actions;
mod budget;
mod cells;
mod check;
mod coalesce;
mod divergence;
mod execution;
mod folding;
mod function;
mod meaning;
mod park;
mod plan;
mod strategy;
mod terms;
#[cfg(test)]
mod tests;

use check::Draft;
use function::flow::Flow;
use function::{Function, PREFIX};
use meaning::Meaning;
use plan::values::Values;
use terms::Terms;
use tilespill_ptx::locations::Locations;
use tilespill_ptx::scan::{Entry, Module};

pub use actions::{Action, ActionKind};
pub use divergence::DivergentCopies;
pub use strategy::Strategy;

/// No GPU has larger blocks.
const MOST_THREADS: u32 = 1024;

/// Why a kernel is not rewritten, or why one rewrite of it is dropped.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// Its code has a shape that the passes do not take.
    #[error("{0}")]
    Unreadable(&'static str),
    /// A limit, and what it counts.
    #[error("it has more than {0} {1}")]
    TooLarge(usize, &'static str),
    /// The checker found a difference, or could not rule one out.
    #[error("it could not be proved equal to the original: {0}")]
    Unproved(String),
}

/// What a rewrite may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Room {
    /// Of a thread, at the entry.
    pub registers: u32,
    /// More static shared memory for a block. It is used only if the entry's bounds limit its threads.
    pub shared_bytes: u32,
    /// From the first of these amounts to just below the second, the launch would fail.
    pub unusable_shared_bytes: (u32, u32),
}

/// A rewrite that is proved equal to its original.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// What takes the place of all between the entry's braces.
    pub body: String,
    /// The static shared memory that it adds.
    pub shared_bytes: u32,
    /// The most words that a thread holds in it. ptxas needs some more.
    pub peak_words: u32,
    /// What it does.
    pub actions: Vec<Action>,
}

/// One entry of a module, read and ready to be rewritten in several ways.
pub struct Rewriter {
    entry: Entry,
    locations: Locations,
    function: Function,
    /// The branches that became selects.
    selects: usize,
    flow: Flow,
    terms: Terms,
    meaning: Meaning,
    values: Values,
}

/// One rewrite that is being made.
struct Job<'a> {
    original: &'a Rewriter,
    strategy: &'a Strategy,
    room: &'a Room,
    /// The uniform registers run out, so what a warp shares is computed again too.
    counts_uniform: bool,
}

impl Rewriter {
    /// `text` is the whole module.
    pub fn new(text: &str, symbol: &str) -> Result<Self, Refusal> {
        let module = Module::new(text);
        let entry = module.entry(symbol).filter(|entry| entry.body.end < text.len());
        let entry = entry.ok_or(Refusal::Unreadable("its module does not have its whole body"))?;
        if module.code[entry.body.clone()].contains(PREFIX) {
            return Err(Refusal::Unreadable("it has been rewritten already"));
        }
        let mut function = function::parse::parse(&module, entry.body.start + 1..entry.body.end)?.function;
        let flow = Flow::of(&function)?;
        function::pinning::pin(&mut function, &flow);
        let selects = function::selects::convert(&mut function);
        let flow = Flow::of(&function)?;
        let mut terms = Terms::new(entry.bounds.threads().unwrap_or(MOST_THREADS));
        let meaning = Meaning::of(&function, &flow, &mut terms)?;
        let values = Values::of(&function, &flow, &meaning, &mut terms);
        Ok(Self { entry, locations: Locations::of(text), function, selects, flow, terms, meaning, values })
    }

    /// The line of an approximate instruction that ptxas may work out by itself in one build and leave to the GPU in another,
    /// with another result.
    pub fn approximation_that_may_be_folded(&self) -> Option<u32> {
        folding::find(self)
    }

    /// A barrier or a shuffle that stands in both arms of a branch on which the lanes of a warp may disagree.
    pub fn divergent_copies(&self) -> Option<DivergentCopies> {
        divergence::find(self)
    }

    /// The error says why the checker dropped it.
    pub fn rewrite(&self, strategy: &Strategy, room: &Room) -> Result<Rewritten, Refusal> {
        let (draft, rewritten) = self.draft(strategy, room);
        check::prove(self, &draft, &rewritten.body)?;
        Ok(rewritten)
    }

    fn draft(&self, strategy: &Strategy, room: &Room) -> (Draft, Rewritten) {
        let mut job = Job { original: self, strategy, room, counts_uniform: false };
        let mut emitted = plan::plan(&mut job);
        let (function, claims) = (std::mem::take(&mut emitted.function), std::mem::take(&mut emitted.claims));
        let mut draft = Draft { function, claims, cells: Default::default() };
        coalesce::coalesce(&mut draft, &self.flow);
        coalesce::drop_unused(&mut draft, emitted.zero);
        let parked = if strategy.parks { park::park(&mut draft, &job) } else { Vec::new() };
        let rewritten = Rewritten {
            body: function::print::body(&draft.function, &self.locations),
            shared_bytes: draft.cells.bytes(),
            peak_words: budget::peak_words(&draft.function, &self.flow),
            actions: actions::of(&emitted, &draft.function, &parked, self),
        };
        (draft, rewritten)
    }
}
