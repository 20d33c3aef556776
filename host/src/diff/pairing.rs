//! Which old kernel each new one is compared with.

use crate::inspect::names::matching_key;
use crate::inspect::record::{Form, Inspected, worst_first};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use tilespill_ptx::Arch;

pub type Pair = (Option<Inspected>, Option<Inspected>);

/// What builds of one name must share to be paired, from the most telling to the least.
const LIKENESSES: [fn(&Inspected) -> Option<String>; 11] = [
    // Entries of a Triton cache: the very same one, or the same config of an edited kernel.
    |kernel| Some(format!("{} {}", kernel.ttir_digest.as_ref()?, kernel.config.as_ref()?)),
    |kernel| kernel.ttir_digest.clone(),
    |kernel| Some(kernel.config.as_ref()?.to_string()),
    |kernel| Some(format!("{} {} {}", kernel.digest.as_ref()?, resources(kernel), launch(kernel))),
    |kernel| kernel.ptx_digest.clone(),
    chosen_config,
    |kernel| Some(format!("{} {} {:?}", resources(kernel), launch(kernel), kernel.spills_by_loop_depth)),
    |kernel| Some(resources(kernel)),
    registers_of_an_export,
    // An autotuner's configurations differ in these.
    |kernel| kernel.figures.threads.is_known().then(|| launch(kernel)),
    // What is left goes worst with worst.
    |_| Some(String::new()),
];

fn resources(kernel: &Inspected) -> String {
    let figures = &kernel.figures;
    let amounts =
        [&figures.registers, &figures.spill_store_bytes, &figures.spill_load_bytes, figures.whole_stack()];
    format!("{:?} {:?}", amounts.map(|figure| figure.most()), kernel.executed_spills())
}

/// Two exports may hold different metrics, and still be of the same builds.
fn registers_of_an_export(kernel: &Inspected) -> Option<String> {
    let figures = &kernel.figures;
    (kernel.form == Some(Form::Export)).then(|| format!("{} {}", figures.registers, figures.threads))
}

fn launch(kernel: &Inspected) -> String {
    format!("{} {}", kernel.figures.threads, kernel.figures.shared_bytes)
}

/// A config that was built again for a GPU on which the old side lacks it is compared with the GPU that wrote it. But one that
/// the old side lacks there too has been changed, and is compared with what its kernel was on its own GPU, if anything.
pub fn pair(mut old: Vec<Inspected>, new: Vec<Inspected>) -> Vec<Pair> {
    let configs_in_old: HashSet<_> =
        old.iter().map(|kernel| (kernel.name.clone(), chosen_config(kernel), kernel.arch)).collect();
    let names_in_old: HashSet<_> = old.iter().map(|kernel| (kernel.name.clone(), kernel.arch)).collect();
    let old_archs: HashSet<Option<Arch>> = old.iter().map(|kernel| kernel.arch).collect();
    let has_moved = |kernel: &Inspected, home: Option<Arch>| {
        let old_has_it_on = |gpu| configs_in_old.contains(&(kernel.name.clone(), chosen_config(kernel), gpu));
        if home == kernel.arch || !old_archs.contains(&home) || old_has_it_on(kernel.arch) {
            return false;
        }
        old_has_it_on(home) || !names_in_old.contains(&(kernel.name.clone(), kernel.arch))
    };
    let mut moved = BTreeMap::<_, Vec<Inspected>>::new();
    let mut stayed = Vec::new();
    for kernel in new {
        let home = kernel.rebuilt.as_ref().map_or(kernel.arch, |rebuilt| Some(rebuilt.cached_arch));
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

fn chosen_config(kernel: &Inspected) -> Option<String> {
    Some(kernel.config.as_ref()?.chosen().to_string())
}

fn pair_by_name(mut old: Vec<Inspected>, mut new: Vec<Inspected>) -> Vec<Pair> {
    // Two builds, each for one architecture, are compared across it.
    let has_one_arch = |side: &[Inspected]| side.iter().all(|kernel| kernel.arch == side[0].arch);
    let across_archs = has_one_arch(&old) && has_one_arch(&new);
    let key =
        |kernel: &Inspected| (matching_key(&kernel.demangled), if across_archs { None } else { kernel.arch });

    worst_first(&mut old);
    worst_first(&mut new);
    let mut by_name = BTreeMap::<_, (Vec<Inspected>, Vec<Inspected>)>::new();
    for kernel in old {
        by_name.entry(key(&kernel)).or_default().0.push(kernel);
    }
    for kernel in new {
        by_name.entry(key(&kernel)).or_default().1.push(kernel);
    }
    by_name.into_values().flat_map(|(old, new)| pair_builds(old, new)).collect()
}

/// The builds of one name, each side worst first.
fn pair_builds(old: Vec<Inspected>, new: Vec<Inspected>) -> Vec<Pair> {
    let without_configs: Vec<Inspected> = if new.iter().any(|kernel| kernel.config.is_some()) {
        old.iter().filter(|kernel| kernel.config.is_none()).cloned().collect()
    } else {
        Vec::new()
    };
    let mut old: Vec<Option<Inspected>> = old.into_iter().map(Some).collect();
    let mut pairs: Vec<Pair> = new.into_iter().map(|kernel| (None, Some(kernel))).collect();
    for likeness in LIKENESSES {
        let mut waiting = HashMap::<String, VecDeque<usize>>::new();
        for (index, kernel) in old.iter().enumerate() {
            if let Some(key) = kernel.as_ref().and_then(likeness) {
                waiting.entry(key).or_default().push_back(index);
            }
        }
        for (partner, kernel) in pairs.iter_mut().filter(|(partner, _)| partner.is_none()) {
            if let Some(key) = kernel.as_ref().and_then(likeness)
                && let Some(index) = waiting.get_mut(&key).and_then(VecDeque::pop_front)
            {
                *partner = old[index].take();
            }
        }
    }
    // A listing from before there were configs has one kernel for all that gave the same cubin.
    for (partner, kernel) in pairs.iter_mut().filter(|(partner, _)| partner.is_none()) {
        let is_alike = |old: &&Inspected| kernel.as_ref().is_some_and(|new| resources(old) == resources(new));
        *partner = without_configs.iter().find(is_alike).cloned();
    }
    pairs.extend(old.into_iter().flatten().map(|removed| (Some(removed), None)));
    pairs
}
