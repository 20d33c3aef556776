//! What came of reading an input: its kernels, and whatever in it could not be read.

use crate::walk::selection::Selection;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use tilespill_core::{Figure, Kernel, Prices, Skipped};
use tilespill_ptx::Arch;

#[derive(Default)]
pub struct Reading {
    pub kernels: Vec<Kernel>,
    pub skipped: Vec<Skipped>,
    /// The targets of code that was left out because the GPU of `--arch` cannot load it.
    pub not_loadable: BTreeSet<Arch>,
    /// It is a listing that was saved without some code of that kind, and does not say whose.
    pub hides_code: bool,
    /// Kernels of a listing that has no figures for that GPU, though their PTX would run there.
    pub without_figures: Vec<Kernel>,
    /// The GPUs of `--arch` for which there are kernels.
    pub gpus: BTreeSet<Arch>,
    /// By the source of each entry of a Triton cache: the build that its config was written with.
    pub cached: CachedBuilds,
}

/// All builds of one config share theirs.
pub type CachedBuilds = HashMap<String, Arc<Kernel>>;

impl Reading {
    pub fn add(&mut self, other: Self) {
        // A library's kernels take a hundred megabytes, and pass through here several times.
        if self.kernels.capacity() == 0 {
            self.kernels = other.kernels;
        } else {
            self.kernels.extend(other.kernels);
        }
        self.skipped.extend(other.skipped);
        self.not_loadable.extend(other.not_loadable);
        self.without_figures.extend(other.without_figures);
        self.hides_code |= other.hides_code;
        self.gpus.extend(other.gpus);
        self.cached.extend(other.cached);
    }

    /// Adds what the same input holds for one more GPU. Code that serves several is listed once.
    pub fn add_for_gpu(&mut self, gpu: Option<Arch>, mut other: Self, options: &Selection) {
        if other.kernels.iter().any(|kernel| options.wants(kernel)) {
            self.gpus.extend(gpu);
        }
        let key = |kernel: &Kernel| (kernel.source.clone(), kernel.name.clone(), kernel.target);
        let listed: HashSet<_> = self.kernels.iter().map(key).collect();
        other.kernels.retain(|kernel| listed.is_empty() || !listed.contains(&key(kernel)));
        other.skipped.retain(|skipped| !self.skipped.contains(skipped));
        self.add(other);
    }

    /// A GPU that has only rebuilds of which not one could be tried to the end, and the first one's reason.
    pub fn gpu_with_nothing_built(&self) -> Option<(Arch, &str)> {
        let mut reasons = BTreeMap::<Arch, Vec<Option<&str>>>::new();
        for kernel in &self.kernels {
            if let Some(gpu) = kernel.arch {
                reasons.entry(gpu).or_default().push(kernel.why_untried());
            }
        }
        let (gpu, reasons) = reasons.into_iter().find(|(_, reasons)| reasons.iter().all(Option::is_some))?;
        Some((gpu, reasons[0]?))
    }
}

impl From<Vec<Kernel>> for Reading {
    fn from(kernels: Vec<Kernel>) -> Self {
        Self { kernels, ..Self::default() }
    }
}

impl From<Skipped> for Reading {
    fn from(skipped: Skipped) -> Self {
        Self { skipped: vec![skipped], ..Self::default() }
    }
}

impl FromIterator<Self> for Reading {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let parts = Vec::from_iter(parts);
        let mut whole = Self::from(Vec::with_capacity(parts.iter().map(|part| part.kernels.len()).sum()));
        for part in parts {
            whole.add(part);
        }
        whole
    }
}

/// By the predicted cost of their spills and arrays, and where that does not tell, as [`worst_first`] does.
pub fn costliest_first(kernels: &mut [Kernel], prices: &Prices) {
    let cost = |kernel: &Kernel| kernel.cycles_of_a_warp(prices).map_or(0, |it| it.ceil() as u64);
    kernels.par_sort_by_cached_key(|kernel| (Reverse(cost(kernel)), rank_by_figures(kernel)));
}

/// Spills first, by their upper bound where they are not known, then frames, then registers.
pub fn worst_first(kernels: &mut [Kernel]) {
    kernels.par_sort_by_cached_key(rank_by_figures);
}

fn rank_by_figures(kernel: &Kernel) -> impl Ord + use<> {
    let figures = &kernel.figures;
    let bytes = kernel.all_spill_bytes().plus(&Figure::Known(figures.loop_array_bytes.least()));
    let badness = (
        bytes.most().unwrap_or(bytes.least()),
        kernel.executed_spills().map(|(_, count)| count as u64),
        kernel.may_spill(),
        figures.launches.is_false(),
        figures.whole_stack().least(),
        figures.registers.least(),
    );
    (Reverse(badness), kernel.name.clone(), kernel.arch)
}
