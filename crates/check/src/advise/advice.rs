//! What is said of one kernel, as `advise --json` prints it.

use super::{effects, track_record::is_known_to_win, verdict};
use crate::variants::subject::Subject;
use crate::variants::variant::{BuiltVariant, Variant};
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use tilespill_core::stored::{HasFigures, Stored, Visit};
use tilespill_core::{Figures, Kernel, kernel::choice::LargestClean, statistics::significant};
use tilespill_language::Language;
use tilespill_store::formats::listing::Listed;

const OTHER_ORDER: &str = "it may round differently, since the order of sums may change";
const OTHER_FUSION: &str = "it may round differently, since ptxas may fuse other products";

#[derive(Clone, Serialize)]
pub struct Advice {
    /// In the kernel's own language.
    pub change: String,
    /// The same in every language and release.
    pub key: String,
    pub ptx_change: String,
    /// False if that language has no way to ask for it.
    pub can_be_written: bool,
    /// Such a change has been timed to win on such kernels. Any other is only worth timing.
    pub recommended: bool,
    #[serde(rename = "reorders_sums")]
    pub may_round_differently: bool,
    /// The ptxas release, if that is part of the change.
    pub ptxas: Option<String>,
    /// All the flags that it was assembled with.
    pub ptxas_flags: Vec<String>,
    /// What improves that `before` and `after` do not show.
    pub gains: Vec<String>,
    pub gives_up: Vec<String>,
    #[serde(serialize_with = "as_stored")]
    pub before: Figures,
    #[serde(serialize_with = "as_stored")]
    pub after: Figures,
    /// What the cost model gives for the spills of a block afterwards.
    pub spill_cycles: f64,
    /// Its least and its most, where loops have no count.
    pub spill_cycles_range: Option<[f64; 2]>,
    /// The share of the cost that is left, if those loops are short and if they are long.
    #[serde(skip)]
    pub shares_left: Option<[f64; 2]>,
    /// Where its cubin was saved.
    pub cubin: Option<String>,
    #[serde(skip)]
    pub code: Vec<u8>,
    #[serde(skip)]
    pub kernel: Kernel,
    #[serde(skip)]
    pub variant: Variant,
}

fn as_stored<S: Serializer>(figures: &Figures, serializer: S) -> Result<S::Ok, S::Error> {
    Stored::new(figures.clone()).serialize(serializer)
}

fn as_listed<S: Serializer>(kernel: &Kernel, serializer: S) -> Result<S::Ok, S::Error> {
    Listed::from(kernel.clone()).serialize(serializer)
}

fn as_stored_if_any<S: Serializer>(figures: &Option<Figures>, serializer: S) -> Result<S::Ok, S::Error> {
    figures.clone().map(Stored::new).serialize(serializer)
}

impl Advice {
    pub(super) fn new(subject: &Subject<'_>, trial: BuiltVariant) -> Self {
        let recommended = is_known_to_win(subject, &trial);
        let BuiltVariant { variant, kernel: after, cost, cubin, assembler } = trial;
        let (release, flags) = assembler.unzip();
        let own_release = subject.recipe.assembly().map(|assembly| &assembly.ptxas.version);
        let mut gives_up = effects::gives_up(subject.kernel, &after);
        gives_up.extend(variant.caveats().into_iter().map(String::from));
        let may_round_differently = variant.may_round_differently(subject);
        let why = if variant.reorders_sums() { OTHER_ORDER } else { OTHER_FUSION };
        gives_up.extend(may_round_differently.then(|| why.into()));
        Self {
            change: variant.in_words(subject, subject.language),
            key: variant.key(),
            ptx_change: variant.in_words(subject, Language::Ptx),
            can_be_written: variant.can_be_written(subject),
            recommended,
            may_round_differently,
            ptxas: release.filter(|release| Some(release) != own_release),
            ptxas_flags: flags.unwrap_or_default().words(),
            gains: effects::gains(subject.kernel, &after),
            gives_up,
            before: subject.kernel.figures.clone(),
            after: after.figures.clone(),
            spill_cycles: significant(cost),
            spill_cycles_range: subject.cost_range_of(&after).map(|range| range.map(significant)),
            shares_left: subject.shares_left_by(&after),
            cubin: None,
            code: cubin,
            kernel: after,
            variant,
        }
    }
}

/// The build that all changes are held against.
#[derive(Serialize)]
pub struct Build {
    /// Such as `ptxas 12.8.93`.
    pub assembler: String,
    pub flags: Vec<String>,
    /// Whether it has the very code of the user's cubin. `None` if the input has no cubin.
    pub reproduced: Option<bool>,
    /// The figures in that cubin, where it was not reproduced.
    #[serde(serialize_with = "as_stored_if_any")]
    pub yours: Option<Figures>,
}

#[derive(Serialize)]
pub struct Advised {
    #[serde(flatten, serialize_with = "as_listed")]
    pub kernel: Kernel,
    pub build: Build,
    /// Its spills are few and lie outside all loops, so a change is unlikely to pay.
    pub leave_it: bool,
    pub verdict: String,
    /// What the cost model gives for the spills of a block, the range of that, and whose prices it used.
    pub spill_cycles: f64,
    pub spill_cycles_range: Option<[f64; 2]>,
    pub priced_as: String,
    /// How many variants were built.
    pub tried: usize,
    pub advice: Vec<Advice>,
    /// For one with a fault, if the input has other configs of it.
    pub largest_clean: Option<LargestClean>,
}

impl HasFigures for Advised {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.kernel.each_figure(visit);
    }
}

impl Advised {
    /// What it tells the user to do. `None` if that is nothing, or only to time some changes.
    pub fn first_choice(&self) -> Option<&Advice> {
        self.advice.first().filter(|first| first.recommended && !self.leave_it)
    }

    /// `helpful` are the best of the `tried` variants.
    pub(super) fn new(subject: &Subject<'_>, build: Build, helpful: Vec<BuiltVariant>, tried: usize) -> Self {
        let prices = &subject.tools.prices;
        let mut kernel = subject.kernel.clone();
        kernel.notes.extend(prices.note_for(kernel.arch).filter(|_| subject.cost() > 0.0));
        let advice: Vec<Advice> = helpful.into_par_iter().map(|trial| Advice::new(subject, trial)).collect();
        let is_another_build = build.reproduced == Some(false);
        let leave_it = verdict::is_best_left(&kernel, prices) && !is_another_build;
        let mut verdict = if leave_it {
            verdict::LEAVE_IT.into()
        } else {
            verdict::in_words(&kernel, advice.first().map(|best| &best.kernel), tried)
        };
        if is_another_build {
            verdict.insert_str(0, "your build could not be reproduced; as it is built here, ");
        }
        let (spill_cycles, priced_as) = (significant(subject.cost()), prices.measured_on.gpu.clone());
        let spill_cycles_range = subject.cost_range_of(subject.kernel).map(|range| range.map(significant));
        Self {
            kernel,
            build,
            leave_it,
            verdict,
            spill_cycles,
            spill_cycles_range,
            priced_as,
            tried,
            advice,
            largest_clean: None,
        }
    }
}
