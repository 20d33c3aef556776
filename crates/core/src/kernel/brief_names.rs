//! Kernels' names as a table shows them: as short as still tells them apart.

use crate::pattern;
use std::collections::{BTreeMap, BTreeSet, HashSet};

const MOST_CHARACTERS: usize = 64;
const GAP: char = '…';

/// Without its return type, its parameters and what only a linker needs.
pub fn brief(demangled: &str) -> String {
    let name =
        pattern!(r"^void |^(?:\w+::)*enable_if\w*<.*>::type |\(anonymous namespace\)::|\[abi:[^\]]*\]")
            .replace_all(demangled, "");
    // The last bracket opens where all after it are closed.
    let mut depth = 0;
    let opening = name.char_indices().rev().find(|&(_, character)| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth <= 0
    });
    // A point of a sweep is named by words, which brackets may follow.
    let is_a_list = |at: usize| at > 0 && name.ends_with(')') && !name[..at].ends_with(' ');
    name[..opening.map(|(at, _)| at).filter(|&at| is_a_list(at)).unwrap_or(name.len())].into()
}

/// For each of these demangled names. Two that differ are given names that differ.
pub fn told_apart<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, String> {
    let mut overloads = BTreeMap::<String, BTreeSet<&str>>::new();
    for name in HashSet::<&str>::from_iter(names) {
        overloads.entry(brief(name)).or_default().insert(name);
    }
    let mut look_alikes = BTreeMap::<String, Vec<(&str, String)>>::new();
    for (brief, names) in overloads {
        for name in &names {
            let enough = if names.len() == 1 { brief.clone() } else { (*name).into() };
            look_alikes.entry(cut(&enough)).or_default().push((name, enough));
        }
    }
    let mut told = BTreeMap::new();
    for (cut, group) in look_alikes {
        let whole = Vec::from_iter(group.iter().map(|(_, enough)| enough.as_str()));
        let shown = if group.len() == 1 { vec![cut] } else { only_what_differs(&whole) };
        told.extend(group.iter().map(|&(name, _)| name).zip(shown));
    }
    told
}

/// A long name of C++ loses its namespaces first, and then its end. Any other stays whole.
fn cut(name: &str) -> String {
    if name.len() <= MOST_CHARACTERS || (name.contains(' ') && !name.contains(['<', '('])) {
        return name.into();
    }
    let name = pattern!(r"\w+::").replace_all(name, "");
    let is_too_long = name.chars().count() > MOST_CHARACTERS;
    if is_too_long { name.chars().take(MOST_CHARACTERS - 1).chain([GAP]).collect() } else { name.into() }
}

/// Of each name, its first word and the words in which it parts from the others.
fn only_what_differs(names: &[&str]) -> Vec<String> {
    let words_of =
        |name| Vec::from_iter(pattern!(r"[\w:]+[^\w:]*|[^\w:]+").find_iter(name).map(|word| word.as_str()));
    let all = Vec::from_iter(names.iter().copied().map(words_of));
    let mut shown = vec![String::new(); names.len()];
    // Names that have agreed so far. A word is shown where such a group parts.
    let mut groups = vec![Vec::from_iter(0..names.len())];
    for place in 0..all.iter().map(Vec::len).max().unwrap_or(0) {
        let mut parted = Vec::new();
        for group in groups {
            let mut by_word = BTreeMap::<Option<&str>, Vec<usize>>::new();
            group
                .into_iter()
                .for_each(|index| by_word.entry(all[index].get(place).copied()).or_default().push(index));
            for (word, index) in
                by_word.iter().flat_map(|(word, indices)| indices.iter().map(move |&index| (word, index)))
            {
                match word {
                    Some(word) if place == 0 || by_word.len() > 1 => shown[index] += word,
                    Some(_) if !shown[index].ends_with(GAP) => shown[index].push(GAP),
                    _ => {}
                }
            }
            parted.extend(by_word.into_values());
        }
        groups = parted;
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_go_unless_they_tell_kernels_apart() {
        let names = [
            "void k<(type)2>(float*, void (*)(int))",
            "j(int)",
            "j(float)",
            "norm triton ptxas size=4 (fast)",
        ];
        let told = told_apart(names);
        assert_eq!(names.map(|name| told[name].as_str()), ["k<(type)2>", "j(int)", "j(float)", names[3]]);
        assert_eq!(brief("std::enable_if<(a<b>)(), void>::type lib::k<b>(b)"), "lib::k<b>");
    }

    #[test]
    fn long_names_keep_the_words_in_which_they_differ() {
        let name = |tile, stages| {
            format!(
                "void lib::gemm<{}Shape<{tile}, 64>, {}{stages}>(Params)",
                "Policy, ".repeat(20),
                "x, ".repeat(9)
            )
        };
        let names = [name(128, 3), name(128, 4), name(256, 3)];
        let told = told_apart(names.iter().map(String::as_str));
        assert_eq!(
            Vec::from_iter(told.values()),
            ["lib::gemm<…128, …3>", "lib::gemm<…128, …4>", "lib::gemm<…256, …"]
        );
        assert_eq!(told_apart([names[0].as_str()])[names[0].as_str()].chars().count(), MOST_CHARACTERS);
    }
}
