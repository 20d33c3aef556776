//! Kernels' names as people read them, without what changes from one build to the next.

use crate::{files, pattern, text::one_line};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{self, Write};

/// A mangled name can refer to its own parts, and so expand without bound.
const MAX_NAME_BYTES: usize = 8192;
/// Enough for the kernels of one translation unit.
const NAMES_REMEMBERED: usize = 4096;

/// Text that refuses to grow past the limit.
#[derive(Default)]
struct Bounded {
    text: String,
    overflowed: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let room = MAX_NAME_BYTES - self.text.len();
        self.text += &more[..more.floor_char_boundary(room)];
        self.overflowed |= more.len() > room;
        if self.overflowed { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A library has each symbol once for every architecture, one cubin after the other, so the latest are remembered.
pub fn demangle(symbol: &str) -> String {
    thread_local!(static LATEST: RefCell<HashMap<String, String>> = RefCell::default());
    LATEST.with_borrow_mut(|latest| {
        if let Some(name) = latest.get(symbol) {
            return name.clone();
        }
        if latest.len() == NAMES_REMEMBERED {
            latest.clear();
        }
        latest.entry(symbol.into()).or_insert(demangle_anew(symbol)).clone()
    })
}

fn demangle_anew(symbol: &str) -> String {
    let stable = without_build_hashes(symbol);
    let mut name = Bounded::default();
    if expand(&stable, &mut name).is_err() && !name.overflowed {
        name = Bounded::default();
        let _ = name.write_str(&stable);
    }
    if name.overflowed {
        // The digest keeps apart names that begin alike.
        name.text += &format!("… ({})", &files::digest(&[stable.as_bytes()])[..8]);
    }
    one_line(&name.text)
}

fn expand(symbol: &str, name: &mut Bounded) -> fmt::Result {
    // A plain name such as `f` is also the mangling of a type.
    if !symbol.starts_with('_') {
        return Err(fmt::Error);
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return write!(name, "{rust:#}");
    }
    let cpp = cpp_demangle::Symbol::new(symbol).map_err(|_| fmt::Error)?;
    cpp.structured_demangle(name, &cpp_demangle::DemangleOptions::default())
}

/// nvcc makes private names unique with an id that holds a hash of the source file's path.
fn without_build_hashes(symbol: &str) -> String {
    // A function that nvcc has specialised has a number after its symbol.
    let is_specialised = |&(name, number): &(&str, &str)| {
        name.starts_with("_Z") && !number.is_empty() && number.bytes().all(|it| it.is_ascii_digit())
    };
    let mut rest = symbol.rsplit_once('$').filter(is_specialised).map_or(symbol, |(name, _)| name);
    // Under -rdc, a static kernel's symbol is this prefix, the id's length, the id, and the real symbol.
    if let Some(found) = pattern!(r"^__nv_static_([0-9]+)_").captures(symbol)
        && let Ok(length) = found[1].parse::<usize>()
        && let Some(after_id) = symbol[found.get_match().end()..].get(length..)
    {
        rest = after_id.strip_prefix('_').unwrap_or(after_id);
    }
    // Inside a mangled name, the id is a namespace, with its length before it.
    let mut stable = String::new();
    while let Some(found) = pattern!(r"([1-9][0-9]*)(_GLOBAL__N_|_INTERNAL)").captures(rest)
        && let Some(digits) = found.get(1)
        && let Ok(length) = digits.as_str().parse::<usize>()
        && let Some(after_id) = rest[digits.end()..].get(length..)
    {
        stable += &rest[..digits.start()];
        stable += if &found[2] == "_INTERNAL" { "9_INTERNAL" } else { "12_GLOBAL__N_1" };
        rest = after_id;
    }
    stable += rest;
    // In a name that was already demangled, it runs up to the next `::`.
    pattern!(r"(_GLOBAL__N_|_INTERNAL)_\w+::").replace_all(&stable, "$1::").into_owned()
}

/// What two builds of one kernel have in common, whichever demangler wrote the name.
pub fn matching_key(demangled: &str) -> String {
    let unnamed = demangled.replace("<unnamed>", "(anonymous namespace)");
    pattern!(r"\s+|\((?:unsigned )?(?:int|long)\)").replace_all(&unnamed, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_of_the_sources_folder_is_left_out() {
        let id = "_75e173b2_15_static_names_cu__Z2goPf";
        assert_eq!(demangle(&format!("__nv_static_36_{id}__Z4statPfi")), "stat(float*, int)");
        let anonymous = format!("__nv_static_36_{id}__ZN47_GLOBAL__N_{id}4anonEPfi");
        assert_eq!(demangle(&anonymous), "(anonymous namespace)::anon(float*, int)");
        assert_eq!(demangle(&format!("_ZN45_INTERNAL{id}1kEv")), "_INTERNAL::k()");
        assert_eq!(demangle(&format!("_INTERNAL{id}::k()")), "_INTERNAL::k()");
    }

    #[test]
    fn what_is_not_mangled_stays_as_it_is() {
        for name in ["f", "_k", "_Z", "__nv_static_99_short", "void k<4>(int)"] {
            assert_eq!(demangle(name), name);
        }
    }
}
