//! `tuned.json`: what `tune` found. The field names are a contract; docs/programs.md has them.

use crate::{artifacts::Artifacts, captured::Identity, formats::Format};
use serde::{Deserialize, Serialize};
use std::path::Path;
use tilespill_core::stored::{HasFigures, Stored, Visit};
use tilespill_core::{Error, Figure, Figures, Result};

pub const TUNED: &str = "tuned.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Tuned {
    /// False while kernels are still to come.
    pub finished: bool,
    /// What variants that round differently were held to. `None` if none was tried.
    pub tolerance: Option<f64>,
    /// Whether rewrites of the PTX were among the variants.
    #[serde(default)]
    pub rewrites: bool,
    /// The CUDA release of the driver, such as 13.0. Its JIT made the code of the modules that came as PTX.
    #[serde(default)]
    pub cuda: Option<String>,
    /// The time of all the program's kernels, over what it should be with the winners in place.
    pub expected_gain: Figure<f64>,
    /// Those that took most time first.
    #[serde(with = "tilespill_core::stored::each")]
    pub kernels: Vec<TunedKernel>,
    /// If an earlier release chose its winners, so that they should be chosen again: those that are not sure to be safe, with the reason.
    #[serde(skip)]
    pub withheld: Option<Vec<(Identity, &'static str)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Tuned,
    /// No variant was really faster.
    Kept,
    /// It was not timed, since no variant was likely to matter.
    NothingToGain,
    NoPtx,
    NotReplayable,
    NotRecorded,
    Discarded,
    /// Something went wrong that is not the kernel's fault. It is tried again next time.
    Failed,
}

tilespill_core::display_as_stored!(Verdict);

#[derive(Clone, Serialize, Deserialize)]
pub struct TunedKernel {
    #[serde(flatten)]
    pub identity: Identity,
    pub status: Verdict,
    pub message: Option<String>,
    pub calls: u64,
    /// Of the program's time in kernels.
    pub share: Figure<f64>,
    pub baseline_us: Figure<f64>,
    pub tuned_us: Figure<f64>,
    /// 1 where the original stays.
    pub gain: f64,
    pub change: Option<String>,
    /// Whether the change keeps the bits on every input, and the original gave the recorded ones every time.
    pub identical: Figure<bool>,
    pub before: Stored<Figures>,
    pub after: Stored<Figures>,
    /// The distinct variants that were launched.
    pub tried: usize,
    pub rejected: Vec<Rejected>,
    /// What `run` does. That is another change than the one above, if that can be made only in the source.
    pub swap: Option<Swap>,
    /// What `advise` would have chosen with no GPU, timed beside the winner.
    pub advice: Option<TimedAdvice>,
    /// What tuning it took.
    pub seconds: f64,
}

/// A variant that gave a wrong result, or did not run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rejected {
    pub change: String,
    pub why: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Swap {
    /// The whole module, with the winners of all its kernels.
    pub cubin: String,
    pub ptx: String,
    /// A digest of all that a program can tell of the module which it stands for.
    pub replaces: String,
    /// False for Triton, which loads bare cubins.
    pub may_be_in_a_fatbin: bool,
    pub change: String,
    pub gain: f64,
    pub identical: bool,
}

/// A file that a [`Swap`] names.
pub fn read_winner(root: &Path, stored: &str) -> Result<Vec<u8>> {
    Artifacts(root).intact(stored).ok_or_else(|| {
        let fix = format!("remove {TUNED} there, and run `tilespill tune` on the folder again");
        Error::input(root.join(stored).display(), "it is missing or has changed", fix)
    })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TimedAdvice {
    /// `None` if it would leave the kernel as it is.
    pub change: Option<String>,
    /// Below 1 for a loss. `None` if it was not timed.
    pub gain: Option<f64>,
    pub message: Option<String>,
}

impl HasFigures for TunedKernel {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        visit("share", &mut self.share);
        visit("baseline_us", &mut self.baseline_us);
        visit("tuned_us", &mut self.tuned_us);
        visit("identical", &mut self.identical);
    }
}

impl HasFigures for Tuned {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        visit("expected_gain", &mut self.expected_gain);
    }
}

impl TunedKernel {
    pub fn add_note(&mut self, note: &str) {
        self.message =
            Some(self.message.as_ref().map_or(note.into(), |earlier| format!("{earlier}; {note}")));
    }
}

impl Tuned {
    pub fn new(
        kernels: Vec<TunedKernel>,
        tolerance: Option<f64>,
        cuda: Option<String>,
        finished: bool,
    ) -> Self {
        Self {
            finished,
            tolerance,
            rewrites: false,
            cuda,
            expected_gain: expected_gain(&kernels),
            kernels,
            withheld: None,
        }
    }

    /// `None` for a folder that has not been tuned.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        crate::formats::tuned::read(root)
    }

    pub fn json(&self) -> String {
        Format::Tuned.json(&Stored::new(self.clone()))
    }
}

/// Each winner that `run` can swap in saves its part of its kernel's share.
fn expected_gain(kernels: &[TunedKernel]) -> Figure<f64> {
    let mut saved = 0.0;
    for kernel in kernels {
        let Some(swap) = &kernel.swap else { continue };
        let Some(share) = kernel.share.value() else {
            return Figure::unknown(format!("the share of {} is not known", kernel.identity.name));
        };
        saved += share * (1.0 - 1.0 / swap.gain);
    }
    Figure::Known(tilespill_core::statistics::significant(1.0 / (1.0 - saved)))
}
