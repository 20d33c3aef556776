//! The result of a comparison, as `diff --json` prints it.

use super::judgement::Judgement;
use crate::inspect::short_configs::ShortConfigs;
use crate::why::{ReadAgain, follow_later, growth, growth::Growth};
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;
use tilespill_core::cost::spill_cost::SpillCost;
use tilespill_core::{Kernel, Prices, Result, Skipped, statistics::significant, stored::Stored};
use tilespill_ptx::Arch;
use tilespill_store::formats::listing::Listed;

/// Following a kernel takes milliseconds, and a new compiler may change thousands.
const MOST_FOLLOWED: usize = 100;

/// In the order in which changes are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeStatus {
    Regressed,
    /// A regression could not be ruled out.
    Unknown,
    /// Within the thresholds.
    Changed,
    Improved,
    Added,
    Removed,
}

tilespill_core::display_as_stored!(ChangeStatus);

#[derive(Serialize)]
pub struct KernelChange {
    pub name: String,
    pub arch: Option<Arch>,
    pub status: ChangeStatus,
    /// Each threshold that was passed.
    pub regressions: Vec<String>,
    /// Each that may have been.
    pub doubts: Vec<String>,
    /// For a regression, the variables that hold more at the peak.
    pub grew: Vec<Growth>,
    #[serde(serialize_with = "as_stored")]
    pub old: Option<Kernel>,
    #[serde(serialize_with = "as_stored")]
    pub new: Option<Kernel>,
    /// What the cost model gives for the spills of a block on each side, on the same terms. `None` where they are not known, and for
    /// a baseline that took 32 trips for a loop which now has its count.
    pub old_spill_cycles: Option<f64>,
    pub new_spill_cycles: Option<f64>,
    /// The least and the most of each, where loops have no count.
    pub old_spill_cycles_range: Option<[f64; 2]>,
    pub new_spill_cycles_range: Option<[f64; 2]>,
    #[serde(skip)]
    spills_unknown: bool,
    #[serde(skip)]
    loops_unseen: bool,
}

fn as_stored<S: Serializer>(kernel: &Option<Kernel>, serializer: S) -> Result<S::Ok, S::Error> {
    kernel.clone().map(|kernel| Stored::new(Listed::from(kernel))).serialize(serializer)
}

impl KernelChange {
    /// There is a kernel on at least one side.
    pub fn new(
        status: ChangeStatus,
        judgement: Judgement,
        old: Option<Kernel>,
        new: Option<Kernel>,
        prices: &Prices,
    ) -> Self {
        let Judgement { regressions, doubts, spills_unknown, loops_unseen } = judgement;
        let kernel = new.as_ref().or(old.as_ref()).expect("a pair has a side");
        let [before, after] = [&old, &new].map(|side| {
            let known = side.as_ref().filter(|kernel| kernel.figures.spill_store_bytes.is_known());
            known.map(|kernel| kernel.spill_cost(prices))
        });
        let [old_cycles, new_cycles] = match before.zip(after) {
            Some((before, after)) => {
                before.beside(&after).map_or([None, Some(after.cycles())], |both| both.map(Some))
            }
            None => [before, after].map(|cost| cost.as_ref().map(SpillCost::cycles)),
        };
        let range = |cost: Option<SpillCost<'_>>| Some(cost?.range()?.map(significant));
        Self {
            old_spill_cycles: old_cycles.map(significant),
            new_spill_cycles: new_cycles.map(significant),
            old_spill_cycles_range: range(before),
            new_spill_cycles_range: range(after),
            name: kernel.name.clone(),
            arch: kernel.arch,
            status,
            regressions,
            doubts,
            grew: Vec::new(),
            old,
            new,
            spills_unknown,
            loops_unseen,
        }
    }

    /// Its regressions, its doubts and what grew.
    pub fn why(&self) -> String {
        [&self.regressions[..], &self.doubts, growth::in_words(&self.grew).as_slice()].concat().join("; ")
    }

    /// The rise that is known, by which changes are ranked.
    pub fn added_cycles(&self) -> f64 {
        match (self.old_spill_cycles, self.new_spill_cycles) {
            (Some(old), Some(new)) => new - old,
            (None, Some(new)) if self.old.is_none() => new,
            _ => 0.0,
        }
    }
}

#[derive(Serialize)]
pub struct Diff {
    pub regressed: usize,
    /// Kernels for which a regression could be neither shown nor ruled out.
    pub unknown: usize,
    pub improved: usize,
    pub unchanged: usize,
    /// Kernels whose spills could not be compared.
    pub spills_unknown: usize,
    /// Changed kernels whose spills were compared by their bytes alone, since a side shows no loops.
    pub loops_unseen: usize,
    /// Parts of either input that were not read, and may differ.
    pub skipped: Vec<Skipped>,
    /// How entries of a Triton cache were built again, and what that cannot show.
    pub notes: BTreeSet<String>,
    pub kernels: Vec<KernelChange>,
    #[serde(skip)]
    pub configs: ShortConfigs,
}

impl Diff {
    pub(super) fn new(skipped: Vec<Skipped>) -> Self {
        Self {
            regressed: 0,
            unknown: 0,
            improved: 0,
            unchanged: 0,
            spills_unknown: 0,
            loops_unseen: 0,
            skipped,
            notes: BTreeSet::new(),
            kernels: Vec::new(),
            configs: ShortConfigs::default(),
        }
    }

    pub(super) fn add(&mut self, change: KernelChange) {
        self.regressed += usize::from(change.status == ChangeStatus::Regressed);
        self.unknown += usize::from(change.status == ChangeStatus::Unknown);
        self.improved += usize::from(change.status == ChangeStatus::Improved);
        self.spills_unknown += usize::from(change.spills_unknown);
        self.loops_unseen += usize::from(
            change.loops_unseen && matches!(change.status, ChangeStatus::Changed | ChangeStatus::Improved),
        );
        self.kernels.push(change);
    }

    /// Finds what grew in the kernels that regressed most. Each side's closure reads its input again, this deep.
    pub fn add_growth(&mut self, read_old: impl ReadAgain, read_new: impl ReadAgain) -> Result<()> {
        let has_regressed =
            |change: &&mut KernelChange| change.status == ChangeStatus::Regressed && change.new.is_some();
        let mut due = Vec::from_iter(self.kernels.iter_mut().filter(has_regressed).take(MOST_FOLLOWED));
        follow_later(due.iter_mut().filter_map(|change| change.new.as_mut()), false, read_new)?;
        follow_later(due.iter_mut().filter_map(|change| change.old.as_mut()), false, read_old)?;
        for KernelChange { old, new, grew, .. } in due {
            grew.extend(new.iter().flat_map(|new| growth::between(old.as_ref(), new)));
        }
        Ok(())
    }

    /// Whether something may have regressed unseen.
    pub fn is_in_doubt(&self) -> bool {
        self.unknown > 0 || !self.skipped.is_empty()
    }
}
