//! Keeps the line information of Rust's PTX to the user's own files.
//!
//! Nearly every instruction comes from a function of `core` that was inlined, and a spill at `arith.rs:99`
//! tells nobody anything.
//!
//! Where several of the user's lines call the same function, the PTX of `rust` allows only a guess at which.

use super::entry;
use tilespill_core::pattern;
use tilespill_ptx::locations::{Locations, Position, is_a_library};

/// `ptx` with each `.loc` moved to the user's line that it stems from, or dropped if there is none.
/// A comment keeps the user's own calls that lead there.
pub fn of_the_user(ptx: &str) -> String {
    let found = Locations::of(ptx);
    // Line 0 marks code that belongs to no one line.
    let is_users = |it: &&Position| {
        let path = &found.paths[it.file];
        it.line != 0 && !is_a_library(path) && !path.ends_with(entry::FILE)
    };
    let name = |it: &Position| found.paths[it.file].rsplit('/').next().unwrap_or_default();
    let mut locations = found.all.iter().peekable();
    let mut edited = String::new();
    for (ptx_line, text) in (1..).zip(ptx.split_inclusive('\n')) {
        if !pattern!(r"^\s*\.loc\s").is_match(text) {
            edited += text;
        }
        let Some(location) = locations.next_if(|location| location.ptx_line == ptx_line) else { continue };
        let mut own = location.chain.iter().filter(is_users);
        if let Some((number, line)) = own.find_map(|it| Some((found.numbers[it.file]?, it.line))) {
            let calls = String::from_iter(own.map(|call| format!(" @[ {}:{} ]", name(call), call.line)));
            edited +=
                &format!("\t.loc\t{number} {line} 0{}{calls}\n", if calls.is_empty() { "" } else { " //" });
        }
    }
    edited
}
