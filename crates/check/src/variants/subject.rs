//! A kernel as it is built now, of which variants are made.

use super::{change::Site, rounding::Rounding};
use std::sync::{Arc, OnceLock};
use tilespill_core::events::Progress;
use tilespill_core::triton_cache::{entry::Entry, rebuilder::Rebuilder};
use tilespill_core::{Kernel, Toolchain, build::Recipe, build::flags::Flags, toolchain::ptxas::Ptxas};
use tilespill_core::{cost::spill_cost::SpillCost, workload::Workload};
use tilespill_language::{Compiler, Language};
use tilespill_ptx::edit::Tuning;
use tilespill_ptx::scan::{self, Module};

/// Which variants are proposed.
#[derive(Clone, Copy, PartialEq)]
pub enum VariantScope {
    /// Those whose gain a cubin can show.
    Readable,
    /// For a timer, which can find a gain in any kernel: all that give the same bits.
    SameBits,
    /// Also those that round differently.
    AnyRounding,
}

/// A kernel as it is built now.
pub struct Subject<'a> {
    pub kernel: &'a Kernel,
    pub recipe: &'a Recipe,
    pub tuning: Tuning,
    pub language: Language,
    pub scope: VariantScope,
    /// Its variants are built from PTX whose rounding is pinned. That is for those who load the result, and not for those who
    /// make the change in their source.
    pub holds_rounding: bool,
    pub tries_rewrites: bool,
    /// It has the code of the user's cubin, or there is none to compare with.
    pub is_their_build: bool,
    /// Found on first need.
    pub rounding: OnceLock<Rounding>,
    /// Its blocks may wait for each other.
    pub may_wait: bool,
    /// Every launch has the threads that its figures state. Launch bounds give only the most.
    pub block_is_known: bool,
    /// One of its launches, from which its loops get their trips.
    pub workload: Option<&'a Workload>,
    /// The entry of Triton's cache that it comes from.
    pub entry: Option<&'a Entry>,
    /// Those that may be tried, oldest first. Its own is not among them.
    pub other_releases: Vec<Arc<Ptxas>>,
    pub rebuilder: &'a Rebuilder<'a>,
    pub progress: &'a dyn Progress,
    pub tools: &'a Toolchain,
}

impl Subject<'_> {
    /// What the model gives for the spills of a block.
    pub fn cost(&self) -> f64 {
        self.kernel.spill_cost(&self.tools.prices).cycles()
    }

    /// The same for another build of it, on the scale of its own cost whichever loops could be counted in each.
    pub fn cost_of(&self, build: &Kernel) -> f64 {
        let [own, other] = self.costs_with(build);
        self.scale_for(build) * own.beside(&other).map_or(other.cycles(), |[_, after]| after)
    }

    /// The least and the most of that.
    pub fn cost_range_of(&self, build: &Kernel) -> Option<[f64; 2]> {
        let [_, other] = self.costs_with(build);
        Some(other.range()?.map(|cycles| self.scale_for(build) * cycles))
    }

    /// What the build leaves of its cost, if the loops that have no count are as short as can be, and as long.
    pub fn shares_left_by(&self, build: &Kernel) -> Option<[f64; 2]> {
        let [own, other] = self.costs_with(build);
        let (before, after) = (own.range().filter(|_| own.is_known_as_far_as(&other))?, other.range()?);
        (before[0] > 0.0).then(|| [0, 1].map(|end| after[end] / before[end]))
    }

    /// It is 1 unless the build has a count that the subject lacks.
    fn scale_for(&self, build: &Kernel) -> f64 {
        let [own, other] = self.costs_with(build);
        own.beside(&other)
            .filter(|&[before, _]| before > 0.0)
            .map_or(1.0, |[before, _]| own.cycles() / before)
    }

    fn costs_with<'k>(&'k self, build: &'k Kernel) -> [SpillCost<'k>; 2] {
        [self.kernel, build].map(|kernel| kernel.spill_cost(&self.tools.prices))
    }

    pub fn site(&self) -> Site<'_> {
        let keeps_its_launch = self.scope != VariantScope::Readable;
        Site { symbol: &self.kernel.name, entry: self.entry, rebuilder: self.rebuilder, keeps_its_launch }
    }

    /// Its dynamic shared memory is then the same in every launch.
    pub fn compiler_sets_its_launch(&self) -> bool {
        matches!(self.language.table().compiler, Compiler::Triton | Compiler::Xla)
    }

    pub fn has_a_fault(&self) -> bool {
        self.kernel.may_spill() || self.kernel.figures.launches.is_false()
    }

    pub fn is_worth_any_change(&self) -> bool {
        self.scope != VariantScope::Readable || self.has_a_fault()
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
