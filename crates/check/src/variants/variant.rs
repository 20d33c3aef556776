//! A variant: one other way to build a kernel, made of one change or several.

use super::change::{BuildStep, Change};
use super::language::Step;
use super::rounding::{Rounding, code_of};
use super::{original::add_launch, rewrite::Rewrite, subject::Subject, wording};
use std::collections::BTreeSet;
use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::{Failure, Kernel, Result, build::flags::Flags};
use tilespill_language::Language;

#[derive(Clone)]
pub struct Variant(Vec<Change>);

/// A variant, and what it gave.
#[derive(Clone)]
pub struct BuiltVariant {
    pub variant: Variant,
    pub kernel: Kernel,
    /// What the model gives for the spills of a block, on the scale of the subject's cost.
    pub cost: f64,
    pub cubin: Vec<u8>,
    /// The release of the ptxas that it took, and its flags. `None` for Tile IR.
    pub assembler: Option<(String, Flags)>,
}

impl Variant {
    pub fn of(change: Change) -> Self {
        Self(vec![change])
    }

    /// The same whatever the order in which its changes were joined.
    pub fn key(&self) -> String {
        let keys = BTreeSet::from_iter(self.0.iter().map(Change::to_string));
        Vec::from_iter(keys).join("+")
    }

    /// This, with those changes of `other` that set something else.
    pub fn and(&self, other: &Self) -> Self {
        let is_new = |change: &&Change| self.0.iter().all(|own| own.setting() != change.setting());
        let mut changes: Vec<_> = self.0.iter().chain(other.0.iter().filter(is_new)).cloned().collect();
        // A rewrite replaces the body that other changes edit.
        changes.sort_by_key(|change| (change.stage(), !matches!(change, Change::Rewrite(_))));
        Self(changes)
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|change| self.0.iter().any(|own| own.to_string() == change.to_string()))
    }

    pub fn changes(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, is_such: impl Fn(&Change) -> bool) -> bool {
        self.0.iter().any(is_such)
    }

    pub fn is_all_in(&self, stage: BuildStep) -> bool {
        self.0.iter().all(|change| change.stage() == stage)
    }

    pub fn is_a_rewrite(&self) -> bool {
        self.rewrite().is_some()
    }

    fn rewrite(&self) -> Option<&Rewrite> {
        self.0
            .iter()
            .find_map(|change| if let Change::Rewrite(rewrite) = change { Some(&**rewrite) } else { None })
    }

    pub fn reorders_sums(&self) -> bool {
        self.0.iter().any(|change| change.stage() == BuildStep::Compiler)
    }

    /// Whether it reaches the other kernels of a module too.
    pub fn is_module_wide(&self) -> bool {
        self.0.iter().any(|change| change.stage() != BuildStep::Ptx)
    }

    /// Whether what it builds is not shown to round as the kernel does.
    pub fn may_round_differently(&self, subject: &Subject<'_>) -> bool {
        if self.reorders_sums() {
            return true;
        }
        match subject.rounding() {
            Rounding::Stated => false,
            Rounding::Pinned(_) => !subject.holds_rounding && !self.is_the_same_pinned_or_not(subject),
            Rounding::Unknown => true,
        }
    }

    /// If so, the change keeps the rounding by itself.
    pub fn is_the_same_pinned_or_not(&self, subject: &Subject<'_>) -> bool {
        // A rewrite is never built loose.
        if self.is_a_rewrite() {
            return true;
        }
        let [pinned, loose] = [true, false].map(|is_pinned| {
            code_of(
                &self.applied(subject.recipe.clone(), subject, is_pinned).ok()?,
                subject.kernel,
                subject.tools,
            )
        });
        pinned.is_some() && pinned == loose
    }

    pub fn caveats(&self) -> Vec<&'static str> {
        self.0.iter().filter_map(wording::caveat).collect()
    }

    pub fn apply(&self, recipe: Recipe, subject: &Subject<'_>) -> Result<Recipe, Failure> {
        self.applied(recipe, subject, subject.holds_rounding || self.is_a_rewrite())
    }

    fn applied(&self, mut recipe: Recipe, subject: &Subject<'_>, is_pinned: bool) -> Result<Recipe, Failure> {
        if is_pinned {
            recipe = subject.rounding().applied_to(recipe, subject.kernel);
        }
        for change in &self.0 {
            change.apply(&mut recipe, &subject.site())?;
        }
        Ok(recipe)
    }

    pub fn build(&self, subject: &Subject<'_>) -> Result<BuiltVariant, Failure> {
        let recipe = self.apply(subject.recipe.clone(), subject)?;
        let (mut kernel, cubin) =
            recipe.build_kernel(&subject.kernel.name, &subject.kernel.source, subject.tools)?;
        // Another block, or another option of its compiler, may need another grid.
        let keeps_its_launch =
            !self.reorders_sums() && kernel.figures.threads == subject.kernel.figures.threads;
        add_launch(&mut kernel, &cubin, subject.workload.filter(|_| keeps_its_launch));
        Ok(BuiltVariant {
            variant: self.clone(),
            cost: subject.cost_of(&kernel),
            kernel,
            cubin,
            assembler: recipe
                .assembly()
                .map(|Assembly { ptxas, flags, .. }| (ptxas.version.clone(), flags.clone())),
        })
    }

    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step> {
        self.0.iter().flat_map(|change| wording::steps(change, subject, language)).collect()
    }

    /// Whether the kernel's language has a way to ask for it.
    pub fn can_be_written(&self, subject: &Subject<'_>) -> bool {
        !self.steps(subject, subject.language).iter().any(|step| matches!(step, Step::OutOfReach(_)))
    }

    pub fn in_words(&self, subject: &Subject<'_>, language: Language) -> String {
        let sentence = |language| {
            super::language::sentence(language, self.steps(subject, language), &subject.ptx_options())
        };
        match self.rewrite() {
            // No compiler takes part in building it.
            Some(rewrite) => {
                format!("{}: it {}", sentence(Language::Ptx), rewrite.what_it_does(subject.kernel))
            }
            None => sentence(language),
        }
    }
}
