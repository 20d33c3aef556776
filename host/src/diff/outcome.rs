//! The result of a comparison, as `diff --json` prints it.

use super::judgement::Judgement;
use crate::base::stored::Stored;
use crate::inspect::{reading::Skipped, record::Inspected};
use serde::{Serialize, Serializer};
use std::{collections::BTreeSet, fmt};
use tilespill_ptx::Arch;

/// In the order in which changes are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Regressed,
    /// A regression could not be ruled out.
    Unknown,
    Changed,
    Added,
    Removed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub arch: Option<Arch>,
    pub status: Status,
    /// Each threshold that was passed.
    pub regressions: Vec<String>,
    /// Each that may have been.
    pub doubts: Vec<String>,
    #[serde(serialize_with = "as_stored")]
    pub old: Option<Inspected>,
    #[serde(serialize_with = "as_stored")]
    pub new: Option<Inspected>,
    #[serde(skip)]
    spills_unknown: bool,
    #[serde(skip)]
    loops_unseen: bool,
}

fn as_stored<S: Serializer>(kernel: &Option<Inspected>, serializer: S) -> Result<S::Ok, S::Error> {
    kernel.clone().map(Stored::new).serialize(serializer)
}

impl Change {
    /// There is a kernel on at least one side.
    pub fn new(status: Status, judgement: Judgement, old: Option<Inspected>, new: Option<Inspected>) -> Self {
        let Judgement { regressions, doubts, spills_unknown, loops_unseen } = judgement;
        let kernel = new.as_ref().or(old.as_ref()).expect("a pair has a side");
        Self {
            name: kernel.name.clone(),
            arch: kernel.arch,
            status,
            regressions,
            doubts,
            old,
            new,
            spills_unknown,
            loops_unseen,
        }
    }
}

#[derive(Serialize)]
pub struct Diff {
    pub schema: u64,
    pub regressed: usize,
    /// Kernels for which a regression could be neither shown nor ruled out.
    pub unknown: usize,
    pub unchanged: usize,
    /// Kernels whose spills could not be compared.
    pub spills_unknown: usize,
    /// Changed kernels whose spills were compared by their bytes alone, since a side shows no loops.
    pub loops_unseen: usize,
    /// Parts of either input that were not read, and may differ.
    pub skipped: Vec<Skipped>,
    /// How entries of a Triton cache were built again, and what that cannot show.
    pub notes: BTreeSet<String>,
    pub kernels: Vec<Change>,
}

impl Diff {
    pub(super) fn new(skipped: Vec<Skipped>) -> Self {
        Self {
            schema: 1,
            regressed: 0,
            unknown: 0,
            unchanged: 0,
            spills_unknown: 0,
            loops_unseen: 0,
            skipped,
            notes: BTreeSet::new(),
            kernels: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, change: Change) {
        self.regressed += usize::from(change.status == Status::Regressed);
        self.unknown += usize::from(change.status == Status::Unknown);
        self.spills_unknown += usize::from(change.spills_unknown);
        self.loops_unseen += usize::from(change.loops_unseen && change.status == Status::Changed);
        self.kernels.push(change);
    }

    /// Whether something may have regressed unseen.
    pub fn is_in_doubt(&self) -> bool {
        self.unknown > 0 || !self.skipped.is_empty()
    }
}
