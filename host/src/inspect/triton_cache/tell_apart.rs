//! Gives each entry a config that no different entry of its name has.

use super::entry::Entry;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// Facts of one entry, by the keys that they would have in its config.
type Facts = BTreeMap<String, Value>;

/// What may tell entries apart whose options, tiles and types agree, from the most telling to the least.
/// Each is given an entry, and all that it is confused with, itself among them.
const CLUES: [fn(&Entry, &[&Entry]) -> Facts; 7] = [
    |entry, _| fact("triton", json!(entry.release)),
    arguments,
    constants,
    |entry, rivals| operations(entry, rivals, |name| !name.starts_with("arith.")),
    |entry, rivals| operations(entry, rivals, |_| true),
    |entry, _| fact("source", json!(entry.outline.place)),
    |entry, _| fact("entry", json!(entry.id)),
];
/// A clue adds no more facts than this, and a list no more items. Later clues settle what that leaves open.
const MOST_FACTS: usize = 4;

/// Entries that are one kernel compiled for several GPUs keep one config.
pub fn tell_apart(entries: &mut [Entry]) {
    for clue in CLUES {
        for group in confused(entries) {
            let rivals: Vec<&Entry> = group.iter().map(|&index| &entries[index]).collect();
            let facts: Vec<Facts> = rivals.iter().map(|entry| clue(entry, &rivals)).collect();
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

fn fact(key: &str, value: Value) -> Facts {
    [(key.into(), value)].into()
}

/// An argument that was 1 or `None` became a constant, and is missing here.
fn arguments(entry: &Entry, _: &[&Entry]) -> Facts {
    entry.outline.arguments.iter().map(|(name, kind)| (format!("%{name}"), json!(kind))).collect()
}

fn constants(entry: &Entry, rivals: &[&Entry]) -> Facts {
    let is_in_all = |constant: &String| rivals.iter().all(|rival| rival.outline.constants.contains(constant));
    let own = entry.outline.constants.iter().filter(|constant| !is_in_all(constant));
    fact("constants", own.take(MOST_FACTS).cloned().collect())
}

/// A switch such as `CAUSAL` shows as a different number of some operation. One that only some of the
/// entries have says most.
fn operations(entry: &Entry, rivals: &[&Entry], is_telling: fn(&str) -> bool) -> Facts {
    let count = |entry: &Entry, name: &str| entry.outline.operations.get(name).copied().unwrap_or(0);
    let all: BTreeSet<&String> = rivals.iter().flat_map(|rival| rival.outline.operations.keys()).collect();
    let differs = |name: &str| rivals.iter().any(|rival| count(rival, name) != count(entry, name));
    let mut differing: Vec<&String> =
        all.into_iter().filter(|name| is_telling(name) && differs(name)).collect();
    differing.sort_by_key(|name| rivals.iter().all(|rival| count(rival, name) > 0));
    differing.into_iter().take(MOST_FACTS).map(|name| (name.clone(), json!(count(entry, name)))).collect()
}
