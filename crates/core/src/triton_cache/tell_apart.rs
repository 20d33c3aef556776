//! Gives each entry a config that no different entry of its name has.

use super::entry::Entry;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use tilespill_ttir::outline::{Outline, Parameter};

/// Facts of one entry, by the keys that they would have in its config.
type Facts = BTreeMap<String, Value>;

/// It is given entries that are confused with each other, and returns the facts of each.
type Clue = fn(&[&Entry]) -> Vec<Facts>;

/// What may tell entries apart whose options, tiles and types agree, from the most telling to the least.
const CLUES: [Clue; 8] = [
    |rivals| each(rivals, |entry| fact("triton", json!(entry.release))),
    |rivals| each(rivals, arguments),
    constants,
    |rivals| operations(rivals, |name| !name.starts_with("arith.")),
    |rivals| operations(rivals, |_| true),
    first_difference,
    |rivals| each(rivals, |entry| fact("source", json!(outline(entry).place))),
    |rivals| each(rivals, |entry| fact("entry", json!(entry.id))),
];
/// A clue adds no more facts than this, and a list no more items. Later clues settle what that leaves open.
const MOST_FACTS: usize = 4;

/// Entries that are one kernel compiled for several GPUs keep one config.
pub fn tell_apart(entries: &mut [Entry]) {
    for clue in CLUES {
        for group in confused(entries) {
            let rivals: Vec<&Entry> = group.iter().map(|&index| &entries[index]).collect();
            let facts = clue(&rivals);
            for key in keys_that_split(&facts) {
                for (&index, own) in group.iter().zip(&facts) {
                    entries[index].config.set(key, own.get(key).cloned().unwrap_or_default());
                }
            }
        }
    }
}

/// The indices of entries that share a name and a config, and should not.
fn confused(entries: &[Entry]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        groups.entry((&entry.name, entry.config.to_string())).or_default().push(index);
    }
    let is_one_kernel_on_several_gpus = |group: &[usize]| {
        let gpus: BTreeSet<u32> = group.iter().map(|&index| entries[index].sm).collect();
        gpus.len() == group.len()
            && group.iter().all(|&index| entries[index].is_same_kernel(&entries[group[0]]))
    };
    groups.into_values().filter(|group| !is_one_kernel_on_several_gpus(group)).collect()
}

/// The first few keys that each tell some entries apart which the keys before it do not.
fn keys_that_split(facts: &[Facts]) -> Vec<&String> {
    let kinds = |keys: &[&String]| {
        let values =
            |own: &Facts| json!(keys.iter().map(|&key| own.get(key)).collect::<Vec<_>>()).to_string();
        facts.iter().map(values).collect::<BTreeSet<_>>().len()
    };
    let mut chosen = Vec::new();
    for key in facts.iter().flat_map(Facts::keys).collect::<BTreeSet<_>>() {
        let with_it = [&chosen[..], &[key]].concat();
        if chosen.len() < MOST_FACTS && kinds(&with_it) > kinds(&chosen) {
            chosen = with_it;
        }
    }
    chosen
}

fn each(rivals: &[&Entry], facts_of: impl Fn(&Entry) -> Facts) -> Vec<Facts> {
    rivals.iter().map(|entry| facts_of(entry)).collect()
}

fn fact(key: &str, value: Value) -> Facts {
    [(key.into(), value)].into()
}

/// An empty one where the TTIR was not read.
fn outline(entry: &Entry) -> &Outline {
    static EMPTY: LazyLock<Outline> = LazyLock::new(Outline::default);
    entry.outline.as_ref().unwrap_or(&EMPTY)
}

/// The type of each, with `:16` if it is known to be a multiple of 16.
fn arguments(entry: &Entry) -> Facts {
    let fact = |Parameter { name, kind, divisor, .. }: &Parameter| {
        (format!("%{name}"), json!(divisor.map_or(kind.clone(), |divisor| format!("{kind}:{divisor}"))))
    };
    outline(entry).parameters.iter().map(fact).collect()
}

fn constants(rivals: &[&Entry]) -> Vec<Facts> {
    let mut in_all = outline(rivals[0]).constants.clone();
    for rival in rivals {
        in_all.retain(|constant| outline(rival).constants.contains(constant));
    }
    each(rivals, |entry| {
        fact("constants", outline(entry).constants.difference(&in_all).take(MOST_FACTS).cloned().collect())
    })
}

/// A switch such as `CAUSAL` shows as a different number of some operation. One that only some of the
/// entries have says most.
fn operations(rivals: &[&Entry], is_telling: fn(&str) -> bool) -> Vec<Facts> {
    let counts: Vec<BTreeMap<&str, usize>> = rivals.iter().map(|rival| count_operations(rival)).collect();
    let all: BTreeSet<&str> = counts.iter().flat_map(BTreeMap::keys).copied().collect();
    let differs = |name: &str| counts.iter().any(|own| own.get(name) != counts[0].get(name));
    let mut differing: Vec<&str> = all.into_iter().filter(|name| is_telling(name) && differs(name)).collect();
    differing.sort_by_key(|name| counts.iter().all(|own| own.contains_key(name)));
    differing.truncate(MOST_FACTS);
    let facts_of = |own: &BTreeMap<&str, usize>| {
        differing.iter().map(|&name| (name.into(), json!(own.get(name).unwrap_or(&0)))).collect()
    };
    counts.iter().map(facts_of).collect()
}

fn count_operations(entry: &Entry) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for name in &outline(entry).operations {
        *counts.entry(name.as_str()).or_default() += 1;
    }
    counts
}

/// A switch may only exchange operations, as between a rotation and its inverse.
fn first_difference(rivals: &[&Entry]) -> Vec<Facts> {
    let first = &outline(rivals[0]).operations;
    let differs_at =
        |index: usize| rivals.iter().any(|rival| outline(rival).operations.get(index) != first.get(index));
    let Some(index) = (0..first.len()).find(|&index| differs_at(index)) else { return Vec::new() };
    each(rivals, |entry| fact("first_difference", json!(outline(entry).operations.get(index))))
}
