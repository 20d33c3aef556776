//! Which old kernel each new one is compared with.

use super::namesakes::{Namesakes, Pair, chosen_config};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use tilespill_core::{Kernel, kernel::names::matching_key};
use tilespill_ptx::Arch;

/// By a kernel's name and config, the other GPUs whose code it is compared with.
#[derive(Default)]
pub struct Homes(HashMap<(String, Option<String>), BTreeSet<Arch>>);

impl Homes {
    /// For an input that is compared with itself on the GPUs `to`. Its own code for those would pass against itself, and so leaves `old`.
    pub fn across_gpus(old: &mut Vec<Kernel>, to: &[Arch]) -> Self {
        let is_named =
            |kernel: &Kernel| kernel.arch.is_some_and(|arch| to.iter().any(|gpu| gpu.sm == arch.sm));
        let mut others = HashMap::<_, BTreeSet<Arch>>::new();
        for kernel in old.iter().filter(|kernel| !is_named(kernel)) {
            others.entry(Self::key(kernel)).or_default().extend(kernel.arch);
        }
        old.retain(|kernel| !is_named(kernel) || !others.contains_key(&Self::key(kernel)));
        Self(others)
    }

    fn key(kernel: &Kernel) -> (String, Option<String>) {
        (kernel.name.clone(), kernel.config.as_ref().map(ToString::to_string))
    }

    /// The nearest of them.
    fn of(&self, kernel: &Kernel) -> Option<Arch> {
        let archs = self.0.get(&Self::key(kernel))?;
        archs.range(..=kernel.arch?).next_back().or(archs.first()).copied()
    }
}

/// A config that was built again for a GPU on which the old side lacks it is compared with the GPU that wrote it. But one that
/// the old side lacks there too has been changed, and is compared with what its kernel was on its own GPU, if anything.
pub fn pair(mut old: Vec<Kernel>, new: Vec<Kernel>, homes: &Homes) -> Vec<Pair> {
    let configs_in_old: HashSet<_> =
        old.iter().map(|kernel| (kernel.name.clone(), chosen_config(kernel), kernel.arch)).collect();
    let names_in_old: HashSet<_> = old.iter().map(|kernel| (kernel.name.clone(), kernel.arch)).collect();
    let old_archs: HashSet<Option<Arch>> = old.iter().map(|kernel| kernel.arch).collect();
    let has_moved = |kernel: &Kernel, home: Option<Arch>| {
        let old_has_it_on = |gpu| configs_in_old.contains(&(kernel.name.clone(), chosen_config(kernel), gpu));
        if home == kernel.arch || !old_archs.contains(&home) || old_has_it_on(kernel.arch) {
            return false;
        }
        old_has_it_on(home) || !names_in_old.contains(&(kernel.name.clone(), kernel.arch))
    };
    let mut moved = BTreeMap::<_, Vec<Kernel>>::new();
    let mut stayed = Vec::new();
    for kernel in new {
        let home =
            kernel.rebuilt.as_ref().map(|rebuilt| rebuilt.cached_arch).or(homes.of(&kernel)).or(kernel.arch);
        if has_moved(&kernel, home) {
            moved.entry((home, kernel.arch)).or_default().push(kernel);
        } else {
            stayed.push(kernel);
        }
    }
    let mut pairs = Vec::new();
    let mut homes: HashSet<Option<Arch>> = moved.keys().map(|&(home, _)| home).collect();
    for ((home, _), kernels) in moved {
        let at_home = old.iter().filter(|kernel| kernel.arch == home).cloned().collect();
        pairs.extend(pair_by_name(at_home, kernels));
    }
    // The old kernels of a GPU that the new side has left behind have had their comparison.
    homes.retain(|&home| stayed.iter().all(|kernel| kernel.arch != home));
    old.retain(|kernel| !homes.contains(&kernel.arch));
    pairs.extend(pair_by_name(old, stayed));
    pairs
}

fn pair_by_name(old: Vec<Kernel>, new: Vec<Kernel>) -> Vec<Pair> {
    // Two builds, each for one architecture, are compared across it.
    let has_one_arch = |side: &[Kernel]| side.iter().all(|kernel| kernel.arch == side[0].arch);
    let across_archs = has_one_arch(&old) && has_one_arch(&new);
    let key =
        |kernel: &Kernel| (matching_key(&kernel.demangled), if across_archs { None } else { kernel.arch });

    let mut by_name = BTreeMap::<_, Namesakes>::new();
    for kernel in old {
        by_name.entry(key(&kernel)).or_default().old.push(kernel);
    }
    for kernel in new {
        by_name.entry(key(&kernel)).or_default().new.push(kernel);
    }
    by_name.into_values().flat_map(Namesakes::pair).collect()
}
