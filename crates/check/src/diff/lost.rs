//! Kernels that are still there, but no longer for a GPU that was named.

use super::namesakes::{Pair, chosen_config};
use super::{judgement::Judgement, place};
use std::collections::HashMap;
use tilespill_core::{Kernel, kernel::names::matching_key};
use tilespill_ptx::Arch;

/// Whether it is what that GPU would run.
fn serves(kernel: &Kernel, gpu: Arch) -> bool {
    kernel.arch.is_none_or(|arch| arch.sm == gpu.sm)
        || kernel.target.is_some_and(|target| target.cubin_loads_on(gpu))
}

fn by_name(kernels: Vec<Kernel>) -> HashMap<String, Vec<Kernel>> {
    let mut named = HashMap::<_, Vec<_>>::new();
    for kernel in kernels {
        named.entry(matching_key(&kernel.demangled)).or_default().push(kernel);
    }
    named
}

/// The new side, as far as it bears on lost code.
pub struct NewSide<'a> {
    /// The GPUs that were named for each side.
    of_old: &'a [Arch],
    of_new: &'a [Arch],
    /// It is a listing that has left out some code for other GPUs.
    hides_code: bool,
    /// Its kernels for those GPUs, and for any.
    compared: HashMap<String, Vec<Kernel>>,
    all: HashMap<String, Vec<Kernel>>,
}

impl<'a> NewSide<'a> {
    pub fn named(of_old: &'a [Arch], of_new: &'a [Arch], hides_code: bool) -> Self {
        Self { of_old, of_new, hides_code, compared: HashMap::new(), all: HashMap::new() }
    }

    pub fn learn(&mut self, pairs: &[Pair], all: Vec<Kernel>) {
        self.compared = by_name(pairs.iter().filter_map(|pair| pair.new.clone()).collect());
        self.all = by_name(all);
    }

    /// An old kernel may have a partner on one GPU, or no figures for any, and yet have lost another.
    pub fn lost_though_not_removed(&self, pairs: &[Pair], without_figures: &[Kernel]) -> Vec<Pair> {
        let with_partners =
            pairs.iter().filter(|pair| pair.new.is_some()).filter_map(|pair| pair.old.as_ref());
        let mut lost = Vec::from_iter(
            with_partners.chain(without_figures).filter(|old| self.gpus_lost(old).next().is_some()),
        );
        lost.dedup();
        lost.into_iter().map(|old| Pair { old: Some(old.clone()), ..Pair::default() }).collect()
    }

    /// Of an old kernel that has no partner.
    pub fn judge(&self, old: &Kernel) -> Judgement {
        let regressions = self.gpus_lost(old).map(|gpu| format!("it has no code for {gpu}")).collect();
        let mut judgement = Judgement { regressions, ..Judgement::default() };
        if self.hides_code && !self.of_new.is_empty() {
            judgement
                .doubt("its code", "the new listing leaves out code for other GPUs; give the build itself");
        }
        judgement
    }

    fn gpus_lost(&self, old: &Kernel) -> impl Iterator<Item = Arch> {
        self.of_new.iter().copied().filter(move |&gpu| {
            let [stranded, serving] =
                [(&self.all, false), (&self.compared, true)].map(|(kernels, should_serve)| {
                    let namesakes = kernels.get(&matching_key(&old.demangled)).into_iter().flatten();
                    namesakes
                        .filter(|new| serves(new, gpu) == should_serve)
                        .map(|new| likeness(old, new))
                        .max()
                });
            if serves(old, gpu) || old.ptx_target.is_some_and(|target| target.ptx_compiles_for(gpu)) {
                stranded > serving
            } else {
                // A GPU that is named for the new side alone needs code for every kernel.
                !self.of_old.contains(&gpu) && stranded.is_some() && serving.is_none()
            }
        })
    }
}

/// The greater, the likelier that the two are one kernel.
fn likeness(old: &Kernel, new: &Kernel) -> (bool, bool, usize) {
    (
        old.bare_ttir_digest == new.bare_ttir_digest,
        chosen_config(old) == chosen_config(new),
        place::likeness(old, new),
    )
}
