//! Which of the old builds of one name each new one replaces.

use super::place;
use crate::inspect::reading::worst_first;
use Likeness::{Same, Similar};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use tilespill_core::{Kernel, kernel::Form};

#[derive(Default)]
pub struct Pair {
    pub old: Option<Kernel>,
    pub new: Option<Kernel>,
    /// All that `new` may as well have replaced, where nothing tells. `None` among them says that it may be new.
    pub rivals: Rc<[Option<Kernel>]>,
}

/// Something that builds may share.
#[derive(Clone, Copy)]
enum Likeness {
    /// Builds that share it can stand for each other.
    Same(fn(&Kernel) -> Option<String>),
    /// It only narrows the choice.
    Similar(fn(&Kernel) -> Option<String>),
}

/// For entries of a Triton cache, wherever they lie: the very same one, the same with other options, or the same config of an edited kernel.
const OF_CONFIGS: [Likeness; 4] = [
    Same(|kernel| Some(format!("{} {}", kernel.ttir_digest.as_ref()?, kernel.config.as_ref()?))),
    Same(|kernel| kernel.ttir_digest.clone()),
    Similar(|kernel| kernel.config.as_ref().and(kernel.bare_ttir_digest.clone())),
    Similar(|kernel| Some(kernel.config.as_ref()?.to_string())),
];

/// From the most telling to the least.
const OF_BUILDS: [Likeness; 9] = [
    Same(code_and_launch),
    Same(|kernel| kernel.ptx_digest.clone()),
    Similar(chosen_config),
    Similar(|kernel| Some(kernel.config.as_ref()?.problem().to_string())),
    Same(|kernel| {
        Some(format!("{} {} {:?}", resources(kernel), launch(kernel), kernel.spills_by_loop_depth))
    }),
    Same(|kernel| Some(resources(kernel))),
    Same(registers_of_an_export),
    // An autotuner's configurations differ in these.
    Similar(|kernel| kernel.figures.threads.is_known().then(|| launch(kernel))),
    Similar(|_| Some(String::new())),
];

pub fn chosen_config(kernel: &Kernel) -> Option<String> {
    Some(kernel.config.as_ref()?.chosen().to_string())
}

fn code_and_launch(kernel: &Kernel) -> Option<String> {
    Some(format!("{} {} {}", kernel.digest.as_ref()?, resources(kernel), launch(kernel)))
}

fn resources(kernel: &Kernel) -> String {
    let figures = &kernel.figures;
    let amounts =
        [&figures.registers, &figures.spill_store_bytes, &figures.spill_load_bytes, figures.whole_stack()];
    format!("{:?} {:?}", amounts.map(|figure| figure.most()), kernel.executed_spills())
}

/// Two exports may hold different metrics, and still be of the same builds.
fn registers_of_an_export(kernel: &Kernel) -> Option<String> {
    let figures = &kernel.figures;
    (kernel.form == Some(Form::Export)).then(|| format!("{} {}", figures.registers, figures.threads))
}

fn launch(kernel: &Kernel) -> String {
    format!("{} {}", kernel.figures.threads, kernel.figures.shared_bytes)
}

/// The builds that have no partner yet.
#[derive(Default)]
pub struct Namesakes {
    pub old: Vec<Kernel>,
    pub new: Vec<Kernel>,
}

impl Namesakes {
    pub fn pair(mut self) -> Vec<Pair> {
        let mut pairs = Vec::new();
        self.pair_by(&OF_CONFIGS, &mut pairs);
        self.pair_by_place(place::within_its_input, &mut pairs);
        // An older baseline does not name its input, and a tree may have moved into a folder.
        let longest = self.new.iter().map(|kernel| place::names(kernel).count()).max().unwrap_or(0);
        for length in (1..=longest).rev() {
            self.pair_by_place(
                |kernel| Some(Vec::from_iter(place::names(kernel).take(length)).join("/")),
                &mut pairs,
            );
        }
        self.pair_by(&OF_BUILDS, &mut pairs);
        self.pair_ptx_as_its_cubin(&mut pairs);
        let unpaired: Vec<Pair> = Vec::from_iter(self.new.into_iter().map(|new| Pair {
            old: shared_partner(&new, &pairs),
            new: Some(new),
            ..Pair::default()
        }));
        pairs.extend(unpaired);
        pairs.extend(self.old.into_iter().map(|removed| Pair { old: Some(removed), ..Pair::default() }));
        pairs
    }

    fn pair_by_place(&mut self, place: impl Fn(&Kernel) -> Option<String>, pairs: &mut Vec<Pair>) {
        self.in_groups(place, |group| {
            let is_one_file =
                |side: &[Kernel]| side.iter().all(|kernel| place::names(kernel).eq(place::names(&side[0])));
            if is_one_file(&group.old) && is_one_file(&group.new) {
                group.pair_by(&OF_BUILDS, pairs);
            }
        });
        self.pair_ptx_as_its_cubin(pairs);
    }

    /// PTX is listed beside its cubin only while the two differ. On the other side, the cubin stands for both.
    fn pair_ptx_as_its_cubin(&mut self, pairs: &mut Vec<Pair>) {
        let is_beside = |ptx: &Kernel, cubin: &Option<Kernel>| {
            let path = Path::new(&ptx.source).with_extension("cubin");
            ptx.form == Some(Form::Ptx)
                && cubin.as_ref().is_some_and(|cubin| path == Path::new(&cubin.source))
        };
        for ptx in std::mem::take(&mut self.new) {
            match pairs.iter().find(|pair| is_beside(&ptx, &pair.new)) {
                Some(pair) => {
                    pairs.push(Pair { old: pair.old.clone(), new: Some(ptx), rivals: pair.rivals.clone() })
                }
                None => self.new.push(ptx),
            }
        }
        self.old.retain(|ptx| !pairs.iter().any(|pair| is_beside(ptx, &pair.old)));
    }

    /// Hands each group of builds with one key to `pair`, and keeps what that leaves.
    fn in_groups(&mut self, key: impl Fn(&Kernel) -> Option<String>, mut pair: impl FnMut(&mut Self)) {
        if self.old.is_empty() || self.new.is_empty() {
            return;
        }
        let mut groups = BTreeMap::<Option<String>, Self>::new();
        self.old.drain(..).for_each(|kernel| groups.entry(key(&kernel)).or_default().old.push(kernel));
        self.new.drain(..).for_each(|kernel| groups.entry(key(&kernel)).or_default().new.push(kernel));
        for (key, mut group) in groups {
            if key.is_some() && !group.old.is_empty() && !group.new.is_empty() {
                pair(&mut group);
            }
            self.old.append(&mut group.old);
            self.new.append(&mut group.new);
        }
    }

    fn pair_by(&mut self, likenesses: &[Likeness], pairs: &mut Vec<Pair>) {
        for &likeness in likenesses {
            let (Same(key) | Similar(key)) = likeness;
            self.in_groups(key, |group| {
                let mut rivals = Vec::new();
                if matches!(likeness, Similar(_)) && group.old.len() + group.new.len() > 2 {
                    rivals.extend(group.old.iter().cloned().map(Some));
                    rivals.extend((group.new.len() > group.old.len()).then_some(None));
                }
                let (rivals, count) = (Rc::from(rivals), group.old.len().min(group.new.len()));
                worst_first(&mut group.old);
                worst_first(&mut group.new);
                for (old, new) in group.old.drain(..count).zip(group.new.drain(..count)) {
                    pairs.push(Pair { old: Some(old), new: Some(new), rivals: Rc::clone(&rivals) });
                }
            });
        }
    }
}

/// For a build that is left over, the partner of another that it stands or falls with.
fn shared_partner(kernel: &Kernel, pairs: &[Pair]) -> Option<Kernel> {
    let is_a_copy =
        |other: &Kernel| kernel.digest.is_some() && code_and_launch(kernel) == code_and_launch(other);
    // A listing from before there were configs has one kernel for all that gave the same cubin.
    let stood_for_it =
        |old: &Kernel| kernel.config.is_some() && old.config.is_none() && resources(old) == resources(kernel);
    let mut both_sides = pairs.iter().filter_map(|pair| pair.old.as_ref().zip(pair.new.as_ref()));
    both_sides.find(|(old, new)| is_a_copy(new) || stood_for_it(old)).map(|(old, _)| old.clone())
}
