//! Finds a module's header and entries without parsing its instructions.

use crate::statement::names_in;
use crate::{Arch, PtxVersion, pattern};
use std::collections::HashMap;
use std::ops::Range;

/// The directives between an entry's parameters and its body that steer register allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// `.reqntid`: the exact block shape.
    pub required_block: Option<[u32; 3]>,
    /// `.maxntid`: the most threads in a block.
    pub max_threads: Option<u32>,
    /// `.minnctapersm`: blocks that must fit on one SM.
    pub min_blocks: Option<u32>,
    /// `.maxnreg`: the most registers for a thread.
    pub max_regs: Option<u32>,
}

impl Bounds {
    /// The block size that either directive gives.
    pub fn threads(&self) -> Option<u32> {
        self.required_block.map(threads_in).or(self.max_threads)
    }
}

/// The threads of a block with these sides.
pub fn threads_in(sides: [u32; 3]) -> u32 {
    sides.into_iter().fold(1, u32::saturating_mul)
}

/// One `.entry` that has a body.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The symbol.
    pub name: String,
    /// Its tuning directives.
    pub bounds: Bounds,
    /// Where each of those directives stands.
    pub(crate) directives: Vec<Range<usize>>,
    /// From the opening brace to the closing one.
    pub body: Range<usize>,
}

/// The outline of a PTX module. Ranges are byte offsets into `text`.
pub struct Module<'a> {
    /// The module as given.
    pub text: &'a str,
    /// `text` with comments and strings blanked out, so that searches find only code.
    pub code: String,
}

impl<'a> Module<'a> {
    /// Outlines `text`. Anything is accepted; what is not PTX has no header and no entries.
    pub fn new(text: &'a str) -> Self {
        let blank = |found: &regex::Captures<'_>| -> String {
            found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
        };
        let code =
            pattern!(r#"//[^\n]*|/\*(?s:.*?)(?:\*/|\z)|"[^"\n]*""#).replace_all(text, blank).into_owned();
        Self { text, code }
    }

    pub(crate) fn version_at(&self) -> Option<Range<usize>> {
        Some(pattern!(r"\.version\s+([0-9]+\.[0-9]+)").captures(&self.code)?.get(1)?.range())
    }

    pub(crate) fn target_at(&self) -> Option<Range<usize>> {
        let found =
            pattern!(r"\.target\s+(?:[a-z_0-9]+\s*,\s*)*?((?:sm|compute)_[0-9a-z]+)").captures(&self.code)?;
        Some(found.get(1)?.range())
    }

    /// The `.version` directive.
    pub fn version(&self) -> Option<PtxVersion> {
        self.text[self.version_at()?].parse().ok()
    }

    /// The architecture in the `.target` directive.
    pub fn target(&self) -> Option<Arch> {
        self.text[self.target_at()?].parse().ok()
    }

    /// Whether the module declares shared memory whose size is given at launch.
    pub fn has_dynamic_shared(&self) -> bool {
        pattern!(r"\.extern\s+\.shared").is_match(&self.code)
    }

    /// Whether the module has a function with a body, besides its entries.
    pub fn defines_functions(&self) -> bool {
        pattern!(r"\.func\b[^;{]*\{").is_match(&self.code)
    }

    /// The names of its shared arrays whose size is given at launch.
    pub fn dynamic_shared_names(&self) -> Vec<&str> {
        let declaration = pattern!(r"\.extern\s+\.shared\b[^;]*?([\w$%]+)\s*(?:\[[^;]*)?;");
        declaration
            .captures_iter(&self.code)
            .filter_map(|found| found.get(1))
            .map(|name| name.as_str())
            .collect()
    }

    /// The entry with this symbol.
    pub fn entry(&self, name: &str) -> Option<Entry> {
        self.entries().into_iter().find(|entry| entry.name == name)
    }

    /// The entries, in order. Declarations without a body are left out.
    pub fn entries(&self) -> Vec<Entry> {
        let name = pattern!(r"\.entry\s+([A-Za-z_$%][A-Za-z0-9_$]*)");
        // A `.pragma` may stand before the body, and ends in a semicolon as a declaration does.
        let up_to_body = pattern!(r"\A(?:\.pragma[\s,]*;|[^{;])*");
        let mut entries = Vec::new();
        let mut from = 0;
        while let Some(found) = name.captures_at(&self.code, from) {
            let after_name = found.get_match().end();
            let open = after_name + up_to_body.find(&self.code[after_name..]).map_or(0, |all| all.end());
            from = open;
            if self.code[open..].starts_with('{') {
                from = self.closing_brace(open);
                let (bounds, directives) = self.bounds_in(after_name..open);
                entries.push(Entry { name: found[1].into(), bounds, directives, body: open..from });
            }
        }
        entries
    }

    /// The module, in which every entry that `is_kept` turns down does nothing. Lines keep their numbers.
    pub fn with_other_entries_emptied(&self, is_kept: impl Fn(&str) -> bool) -> String {
        let (mut text, mut from) = (String::new(), 0);
        for entry in self.entries().into_iter().filter(|entry| !is_kept(&entry.name)) {
            text += &self.text[from..=entry.body.start];
            text += "ret;";
            text.extend(self.text[entry.body.clone()].matches('\n'));
            from = entry.body.end;
        }
        text + &self.text[from..]
    }

    /// That of the entry or the function with this symbol.
    pub(crate) fn body_of(&self, symbol: &str) -> Option<Range<usize>> {
        let opens_a_body = pattern!(r"\A[\s\x00]*\((?:\.pragma[\s,]*;|[^{;])*\{");
        let mut ends = self.code.match_indices(symbol).filter_map(|(at, _)| {
            let starts_a_word = self.code[..at].ends_with([' ', '\t', '\n', '\0', ')']);
            Some(at + symbol.len()).filter(|_| starts_a_word)
        });
        let open = ends.find_map(|end| Some(end + opens_a_body.find(&self.code[end..])?.end() - 1))?;
        Some(open..self.closing_brace(open))
    }

    /// The body of `entry`, and those of the functions that it may call, in the module's order.
    pub(crate) fn bodies_reached(&self, entry: &Entry) -> Vec<Range<usize>> {
        let header =
            pattern!(r"\.func\s*(?:\.attribute\s*\([^{;]*?\)\)\s*)?(?:\([^)]*\)\s*)?([\w$%]+)[^;{]*\{");
        let mut functions = HashMap::new();
        for found in header.captures_iter(&self.code) {
            let open = found.get_match().end() - 1;
            functions.insert(found.get(1).map_or("", |name| name.as_str()), open..self.closing_brace(open));
        }
        let mut reached = vec![entry.body.clone()];
        let mut searched = 0;
        while let Some(body) = reached.get(searched).filter(|_| !functions.is_empty()) {
            let code = &self.code[body.clone()];
            if pattern!(r"\.call(?:prototype|targets)\b").is_match(code) {
                reached.extend(functions.drain().map(|(_, body)| body));
            }
            reached.extend(names_in(code).filter_map(|name| functions.remove(name)));
            searched += 1;
        }
        reached.sort_by_key(|body| body.start);
        // In a damaged module, one body may run into the next.
        reached.dedup_by(|later, earlier| later.start < earlier.end);
        reached
    }

    /// The code of those bodies.
    pub(crate) fn code_reached(&self, entry: &Entry) -> String {
        self.bodies_reached(entry).into_iter().map(|body| &self.code[body]).collect()
    }

    /// The brace that closes the one at `open`, or the end of a module that is cut off.
    pub(crate) fn closing_brace(&self, open: usize) -> usize {
        let mut depth = 0;
        for (at, byte) in self.code.bytes().enumerate().skip(open) {
            match byte {
                b'{' => depth += 1,
                b'}' if depth == 1 => return at,
                b'}' => depth -= 1,
                _ => {}
            }
        }
        self.code.len()
    }

    fn bounds_in(&self, header: Range<usize>) -> (Bounds, Vec<Range<usize>>) {
        let mut bounds = Bounds::default();
        let mut places = Vec::new();
        let directive =
            pattern!(r"\.(reqntid|maxntid|minnctapersm|maxnreg)\s+([0-9]\w*(?:\s*,\s*[0-9]\w*)*)\n?");
        for found in directive.captures_iter(&self.code[header.clone()]) {
            let mut sides = [1; 3];
            for (side, number) in sides.iter_mut().zip(found[2].split(',').map(str::trim)) {
                let hex = number.strip_prefix("0x").map(|digits| u32::from_str_radix(digits, 16));
                *side = hex.unwrap_or_else(|| number.parse()).unwrap_or(1);
            }
            match &found[1] {
                "reqntid" => bounds.required_block = Some(sides),
                "maxntid" => bounds.max_threads = Some(threads_in(sides)),
                "minnctapersm" => bounds.min_blocks = Some(sides[0]),
                _ => bounds.max_regs = Some(sides[0]),
            }
            let whole = found.get_match();
            places.push(header.start + whole.start()..header.start + whole.end());
        }
        (bounds, places)
    }
}
