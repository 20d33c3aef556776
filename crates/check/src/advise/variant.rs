//! A variant: one other way to build a kernel, made of one change or several.

use super::flags::Flags;
use super::language::{Language, Step};
use super::recipe::{Assembly, Recipe};
use super::rounding::{Rounding, code_of};
use crate::inspect::record::Inspected;
use std::sync::{Arc, OnceLock};
use tilespill_core::triton_cache::{entry::Entry, rebuilder::Rebuilder};
use tilespill_core::{Result, assemble::Failure, toolchain::Toolchain, toolchain::ptxas::Ptxas};
use tilespill_ptx::edit::Tuning;
use tilespill_ptx::scan::{self, Module};

/// Which variants are proposed.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those whose gain a cubin can show.
    Readable,
    /// For a timer, which can find a gain in any kernel: all that give the same bits.
    SameBits,
    /// Also those that round differently.
    AnyRounding,
}

/// A kernel as it is built now.
pub struct Subject<'a> {
    pub kernel: &'a Inspected,
    pub recipe: &'a Recipe,
    pub tuning: Tuning,
    pub language: Language,
    pub reach: Reach,
    /// Its variants are built from PTX whose rounding is pinned. That is for those who load the result, and not for those who
    /// make the change in their source.
    pub holds_rounding: bool,
    /// It has the code of the user's cubin, or there is none to compare with.
    pub is_their_build: bool,
    /// Found on first need.
    pub rounding: OnceLock<Rounding>,
    /// Its blocks may wait for each other.
    pub may_wait: bool,
    /// Every launch has the threads that its figures state. Launch bounds give only the most.
    pub block_is_known: bool,
    /// The entry of Triton's cache that it comes from.
    pub entry: Option<&'a Entry>,
    /// Those that may be tried, oldest first. Its own is not among them.
    pub other_releases: Vec<Arc<Ptxas>>,
    pub rebuilder: &'a Rebuilder<'a>,
    pub tools: &'a Toolchain,
}

impl Subject<'_> {
    /// As [`Trial::cost`].
    pub fn cost(&self) -> f64 {
        self.kernel.spill_cycles(&self.tools.prices)
    }

    pub fn has_a_fault(&self) -> bool {
        self.kernel.may_spill() || self.kernel.figures.launches.is_false()
    }

    pub fn is_worth_any_change(&self) -> bool {
        self.reach != Reach::Readable || self.has_a_fault()
    }

    pub fn rounding(&self) -> Rounding {
        *self.rounding.get_or_init(|| Rounding::of(self.kernel, self.recipe, self.is_their_build, self.tools))
    }

    /// The answer to a question about its PTX. False for Tile IR, which has none.
    pub fn its_ptx(&self, question: fn(&Module<'_>, &scan::Entry) -> bool) -> bool {
        let module = Module::new(self.recipe.assembly().map_or("", |assembly| &assembly.ptx));
        module.entry(&self.kernel.name).is_some_and(|entry| question(&module, &entry))
    }

    /// What the user gives Triton as `ptx_options`.
    pub fn ptx_options(&self) -> Flags {
        self.entry.map(Flags::of_ptx_options).unwrap_or_default()
    }
}

/// Where in a build a change is made. Changes are applied in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// In the compiler that writes the PTX, which may then order its sums otherwise.
    Compiler,
    Ptx,
    /// In the PTX, and in how it is launched.
    PtxAndLaunch,
    Assembler,
}

pub trait Change: Send + Sync {
    /// What it sets. A variant has at most one change for each setting.
    fn setting(&self) -> &'static str;

    fn stage(&self) -> Stage;

    fn apply(&self, recipe: &mut Recipe, subject: &Subject<'_>) -> Result<(), Failure>;

    /// How a user of `language` makes it.
    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step>;

    /// What it may cost that no figure shows.
    fn caveat(&self) -> Option<&'static str> {
        None
    }
}

#[derive(Clone)]
pub struct Variant(Vec<Arc<dyn Change>>);

/// A variant, and what it gave.
#[derive(Clone)]
pub struct Trial {
    pub variant: Variant,
    pub kernel: Inspected,
    /// What the model gives for the spills of a block.
    pub cost: f64,
    pub cubin: Vec<u8>,
    /// The release of the ptxas that it took, and its flags. `None` for Tile IR.
    pub assembler: Option<(String, Flags)>,
}

impl Variant {
    pub fn of(change: impl Change + 'static) -> Self {
        Self(vec![Arc::new(change)])
    }

    /// This, with those changes of `other` that set something else.
    pub fn and(&self, other: &Self) -> Self {
        let is_new = |change: &&Arc<dyn Change>| self.0.iter().all(|own| own.setting() != change.setting());
        let mut changes: Vec<_> = self.0.iter().chain(other.0.iter().filter(is_new)).cloned().collect();
        changes.sort_by_key(|change| change.stage());
        Self(changes)
    }

    pub fn changes(&self) -> usize {
        self.0.len()
    }

    pub fn sets(&self, setting: &str) -> bool {
        self.0.iter().any(|change| change.setting() == setting)
    }

    pub fn is_all_in(&self, stage: Stage) -> bool {
        self.0.iter().all(|change| change.stage() == stage)
    }

    pub fn reorders_sums(&self) -> bool {
        self.0.iter().any(|change| change.stage() == Stage::Compiler)
    }

    /// Whether it reaches the other kernels of a module too.
    pub fn is_module_wide(&self) -> bool {
        self.0.iter().any(|change| change.stage() != Stage::Ptx)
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
        self.0.iter().filter_map(|change| change.caveat()).collect()
    }

    pub fn apply(&self, recipe: Recipe, subject: &Subject<'_>) -> Result<Recipe, Failure> {
        self.applied(recipe, subject, subject.holds_rounding)
    }

    fn applied(&self, mut recipe: Recipe, subject: &Subject<'_>, is_pinned: bool) -> Result<Recipe, Failure> {
        if is_pinned {
            recipe = subject.rounding().applied_to(recipe, subject.kernel);
        }
        for change in &self.0 {
            change.apply(&mut recipe, subject)?;
        }
        Ok(recipe)
    }

    pub fn build(&self, subject: &Subject<'_>) -> Result<Trial, Failure> {
        let recipe = self.apply(subject.recipe.clone(), subject)?;
        let (kernel, cubin) = recipe.build_kernel(subject.kernel, subject.tools)?;
        Ok(Trial {
            variant: self.clone(),
            cost: kernel.spill_cycles(&subject.tools.prices),
            kernel,
            cubin,
            assembler: recipe
                .assembly()
                .map(|Assembly { ptxas, flags, .. }| (ptxas.version.clone(), flags.clone())),
        })
    }

    fn steps(&self, subject: &Subject<'_>, language: Language) -> Vec<Step> {
        self.0.iter().flat_map(|change| change.steps(subject, language)).collect()
    }

    /// Whether the kernel's language has a way to ask for it.
    pub fn can_be_written(&self, subject: &Subject<'_>) -> bool {
        !self.steps(subject, subject.language).iter().any(|step| matches!(step, Step::OutOfReach(_)))
    }

    pub fn in_words(&self, subject: &Subject<'_>, language: Language) -> String {
        language.sentence(self.steps(subject, language), &subject.ptx_options())
    }
}
