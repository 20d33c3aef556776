//! `tuned.json`: what `tune` found. The field names are a contract; docs/programs.md has them.

use super::captured::Identity;
use super::manifest::{SCHEMA, read_versioned};
use crate::base::error::Result;
use crate::base::figure::Figure;
use crate::base::stored::{HasFigures, Stored, Visit};
use crate::figures::Figures;
use serde::{Deserialize, Serialize};
use std::{fmt, path::Path};

pub const TUNED: &str = "tuned.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Tuned {
    schema: u64,
    /// False while kernels are still to come.
    pub finished: bool,
    /// What variants that round differently were held to. `None` if none was tried.
    pub tolerance: Option<f64>,
    /// The time of all the program's kernels, over what it should be with the winners in place.
    pub expected_gain: Figure<f64>,
    /// Those that took most time first.
    #[serde(with = "each_stored")]
    pub kernels: Vec<TunedKernel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Tuned,
    /// No variant was really faster.
    Kept,
    NoPtx,
    NotReplayable,
    NotRecorded,
    Discarded,
    /// Something went wrong that is not the kernel's fault. It is tried again next time.
    Failed,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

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
    /// Whether what is launched gives the recorded bits every time.
    pub identical: Figure<bool>,
    pub before: Stored<Figures>,
    pub after: Stored<Figures>,
    /// The distinct variants that were launched.
    pub tried: usize,
    pub rejected: Vec<Rejected>,
    /// What `run` needs. `None` if the original stays, or the winner cannot be swapped in.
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
    pub cubin: String,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// Grids of these many blocks are not swapped.
    pub unsafe_grids: Option<Blocks>,
}

/// The grids that are resident all at once as the original, and would not be as the variant.
/// Blocks that wait for each other would then wait for ever.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Blocks {
    pub above: u64,
    pub up_to: u64,
}

impl Blocks {
    pub fn hold(self, grid: [u32; 3]) -> bool {
        let blocks = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        self.above < blocks && blocks <= self.up_to
    }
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

mod each_stored {
    use super::{Stored, TunedKernel};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(kernels: &[TunedKernel], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(kernels.iter().cloned().map(Stored::new))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<TunedKernel>, D::Error> {
        Ok(Vec::<Stored<TunedKernel>>::deserialize(from)?.into_iter().map(Stored::into_record).collect())
    }
}

impl TunedKernel {
    /// Whether it is the same code on the same GPU, in whatever shape.
    pub fn is_same_kernel(&self, other: &Self) -> bool {
        let (one, other) = (&self.identity, &other.identity);
        one.code == other.code && one.symbol == other.symbol && one.gpu == other.gpu
    }

    pub fn add_note(&mut self, note: &str) {
        self.message =
            Some(self.message.as_ref().map_or(note.into(), |earlier| format!("{earlier}; {note}")));
    }

    /// The original stays after all.
    pub fn keep_original(&mut self, why: String) {
        self.status = Verdict::Kept;
        self.message = Some(why);
        self.tuned_us = self.baseline_us.clone();
        self.gain = 1.0;
        self.change = None;
        self.after = self.before.clone();
        self.swap = None;
    }
}

impl Tuned {
    pub fn new(kernels: Vec<TunedKernel>, tolerance: Option<f64>, finished: bool) -> Self {
        Self { schema: SCHEMA, finished, tolerance, expected_gain: expected_gain(&kernels), kernels }
    }

    /// `None` for a folder that has not been tuned.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        let fix = "remove it, and run `tilespill tune` on its folder again";
        Ok(read_versioned::<Stored<Self>>(&root.join(TUNED), fix)?.map(Stored::into_record))
    }

    pub fn json(&self) -> String {
        crate::base::files::pretty_json(&Stored::new(self.clone()))
    }
}

/// Each winner that `run` can swap in saves its part of its kernel's share.
fn expected_gain(kernels: &[TunedKernel]) -> Figure<f64> {
    let mut saved = 0.0;
    for kernel in kernels.iter().filter(|kernel| kernel.swap.is_some()) {
        let Some(share) = kernel.share.value() else {
            return Figure::unknown(format!("the share of {} is not known", kernel.identity.name));
        };
        saved += share * (1.0 - 1.0 / kernel.gain);
    }
    Figure::Known(crate::base::statistics::significant(1.0 / (1.0 - saved)))
}
