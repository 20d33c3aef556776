//! The modules depend one way, as docs/architecture.md draws them, and only the command line prints.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const LAYERS: &[&[&str]] = &[
    &["base"],
    &["prices"],
    &["workload", "occupancy", "toolchain", "tool_output"],
    &["motif", "figures", "assemble"],
    &["gpu", "cost"],
    &["frontend", "program"],
    &["run"],
    &["inspect", "measure", "sweep", "report"],
    &["profile", "advise", "diff", "explain", "bench", "capture", "prune"],
    &["machine", "fuzz", "tune", "swap", "sarif"],
    &["backends"],
    &["cli", "lib", "main"],
];

struct Source {
    /// Such as `["gpu", "timer"]`, or `["gpu", "mod"]`.
    path: Vec<String>,
    /// Without its comments and tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        let relative = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = relative.strip_suffix(".rs").filter(|name| !name.ends_with("tests")) else {
            continue;
        };
        let text = std::fs::read_to_string(&file).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = comment.replace_all(before_tests, "").into_owned();
        sources.push(Source { path: name.split('/').map(String::from).collect(), code });
    }
    sources
}

/// The names that follow `root::` in the code, alone or in braces.
fn names_under(root: &str, code: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"\b{root}::(?:\{{([^;]*)\}};|(\w+))")).unwrap();
    let nested = Regex::new(r"\{[^{}]*\}").unwrap();
    let mut names = BTreeSet::new();
    for path in paths.captures_iter(code) {
        let items = nested.replace_all(path.get(1).or(path.get(2)).unwrap().as_str(), "");
        names.extend(items.split(',').map(|item| item.trim().split("::").next().unwrap().to_owned()));
    }
    names
}

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    for Source { path, code } in sources() {
        let own = layer(&path[0]).expect(&path[0]);
        for used in names_under("crate", &code).iter().filter(|used| **used != path[0]) {
            assert!(layer(used).is_none_or(|theirs| theirs < own), "{path:?} uses {used}");
        }
    }
}

#[test]
fn the_launcher_knows_no_motif() {
    for Source { path, code } in sources().into_iter().filter(|source| source.path[0] == "gpu") {
        assert!(!names_under("crate", &code).contains("motif"), "{path:?}");
    }
}

#[test]
fn the_files_of_a_folder_import_in_no_circle() {
    let sources = sources();
    let mut imports = BTreeMap::new();
    for Source { path, code } in &sources {
        let (file, folder) = path.split_last().unwrap();
        if file != "mod" {
            let siblings = names_under("super", code).into_iter().map(|name| [folder, &[name]].concat());
            imports.insert(path.clone(), siblings.collect::<Vec<_>>());
        }
    }
    // Files that import none of the remaining ones are taken away. Only circles are left at the end.
    loop {
        let remaining = imports.clone();
        imports.retain(|_, used| used.iter().any(|file| remaining.contains_key(file)));
        if imports.len() == remaining.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "{:?}", imports.keys());
}

#[test]
fn only_the_command_line_prints() {
    let prints = Regex::new(r"\be?print(ln)?!").unwrap();
    for Source { path, code } in sources().into_iter().filter(|source| source.path[0] != "cli") {
        assert!(!prints.is_match(&code), "{path:?}");
    }
}
