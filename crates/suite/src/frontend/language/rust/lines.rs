//! Keeps the line information of Rust's PTX to the user's own files.
//!
//! Nearly every instruction comes from a function of `core` that was inlined, and a spill at `arith.rs:99`
//! tells nobody anything. libnvvm's PTX says where each such function was called. LLVM's does not, but its IR does.

use super::entry;
use regex::Captures;
use std::collections::{BTreeSet, HashMap, HashSet};
use tilespill_core::pattern;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SourcePosition<'a> {
    /// The file's name alone, since the IR and the PTX spell its folder differently.
    file: &'a str,
    line: u32,
    column: u32,
    is_users: bool,
}

impl<'a> SourcePosition<'a> {
    fn new(path: &'a str, line: &str, column: &str) -> Self {
        let line = line.parse().unwrap_or(0);
        // Line 0 marks code that belongs to no one line.
        let is_users = line != 0 && is_users_file(path);
        Self { file: file_name(path), line, column: column.parse().unwrap_or(0), is_users }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_users_file(path: &str) -> bool {
    !pattern!(r"(?:^|/)library/(?:core|alloc|stdarch)/").is_match(path) && !path.ends_with(entry::FILE)
}

fn group<'a>(found: &Captures<'a>, index: usize) -> &'a str {
    found.get(index).map_or("", |group| group.as_str())
}

/// `ptx` with each `.loc` moved to the user's line that it stems from, or dropped if there is none.
pub fn of_the_user(ptx: &str, ir: &str) -> String {
    let mut paths = HashMap::new();
    let mut numbers = HashMap::new();
    for file in pattern!(r#"\.file\s+([0-9]+)\s+"([^"\n]*)""#).captures_iter(ptx) {
        let (number, path) = (group(&file, 1), group(&file, 2));
        paths.insert(number, path);
        if is_users_file(path) {
            numbers.insert(file_name(path), number);
        }
    }
    let callers = callers_in(ir);

    let mut edited = String::new();
    let mut latest: Option<SourcePosition<'_>> = None;
    for line in ptx.split_inclusive('\n') {
        if !pattern!(r"^\s*\.loc\s").is_match(line) {
            edited += line;
            continue;
        }
        let mut stated = Vec::new();
        for found in pattern!(r"(?:\.loc|inlined_at)\s+([0-9]+)\s+([0-9]+)\s+([0-9]+)").captures_iter(line) {
            stated.extend(paths.get(&found[1]).map(|path| SourcePosition::new(path, &found[2], &found[3])));
        }
        let through_ir = || likeliest(callers.get(stated.first()?)?, latest);
        let Some(own) = stated.iter().copied().find(|place| place.is_users).or_else(through_ir) else {
            continue;
        };
        if let Some(number) = numbers.get(own.file) {
            edited += &format!("\t.loc\t{number} {} {}\n", own.line, own.column);
            latest = Some(own);
        }
    }
    edited
}

/// Several lines may call one function of `core`. Code mostly follows its source, so it is the next of them.
fn likeliest<'a>(
    callers: &BTreeSet<SourcePosition<'a>>,
    latest: Option<SourcePosition<'a>>,
) -> Option<SourcePosition<'a>> {
    let next = latest.and_then(|latest| callers.range(SourcePosition { column: 0, ..latest }..).next());
    next.or(callers.last().filter(|_| latest.is_some())).or(callers.first()).copied()
}

/// For each place that an instruction has, the user's places from which it was inlined.
fn callers_in(ir: &str) -> HashMap<SourcePosition<'_>, BTreeSet<SourcePosition<'_>>> {
    let locations = locations_in(ir);
    let in_use: HashSet<&str> =
        pattern!(r", !dbg !([0-9]+)").captures_iter(ir).map(|found| group(&found, 1)).collect();
    let mut callers = HashMap::<_, BTreeSet<_>>::new();
    for location in in_use.into_iter().filter_map(|id| locations.get(id)) {
        let mut chain = std::iter::successors(Some(location), |inner| locations.get(inner.inlined_at));
        if let Some(caller) = chain.find(|outer| outer.place.is_users) {
            callers.entry(location.place).or_default().insert(caller.place);
        }
    }
    callers
}

struct DebugLocation<'a> {
    place: SourcePosition<'a>,
    /// Empty if it was not inlined.
    inlined_at: &'a str,
}

/// The IR's `DILocation`s by their numbers. Each names a scope, which names a file.
fn locations_in(ir: &str) -> HashMap<&str, DebugLocation<'_>> {
    let pairs = |pattern: &regex::Regex| -> HashMap<&str, &str> {
        pattern.captures_iter(ir).map(|found| (group(&found, 1), group(&found, 2))).collect()
    };
    let paths = pairs(pattern!(r#"(?m)^!([0-9]+) = !DIFile\(filename: "([^"]*)""#));
    let files = pairs(pattern!(r"(?m)^!([0-9]+) = .*\bfile: !([0-9]+)"));
    let location = pattern!(
        r"(?m)^!([0-9]+) = (?:distinct )?!DILocation\(line: ([0-9]+)(?:, column: ([0-9]+))?, scope: !([0-9]+)(?:, inlinedAt: !([0-9]+))?"
    );
    let mut locations = HashMap::new();
    for found in location.captures_iter(ir) {
        if let Some(path) = files.get(&found[4]).and_then(|file| paths.get(file)) {
            let place = SourcePosition::new(path, &found[2], group(&found, 3));
            locations.insert(group(&found, 1), DebugLocation { place, inlined_at: group(&found, 5) });
        }
    }
    locations
}
