//! One statement of PTX, split into its guard, opcode and operands.

use crate::pattern;
use crate::scan::Module;
use std::ops::Range;

/// One instruction, or a directive that ends in a semicolon.
pub struct Statement<'a> {
    /// The predicate's name, and the value that it must have.
    pub guard: Option<(&'a str, bool)>,
    /// Such as `setp.ge.u32`.
    pub opcode: &'a str,
    pub operands: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut guard = None;
        let mut rest = text;
        if let Some(found) = pattern!(r"\A@(!?)([%\w$]+)\s*").captures(text) {
            guard = found.get(2).map(|name| (name.as_str(), found[1].is_empty()));
            rest = &text[found.get_match().end()..];
        }
        let (opcode, operands) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        // A vector, an address or a list in brackets is one operand.
        let operand = pattern!(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s][^,]*");
        let operands = operand.find_iter(operands).map(|found| found.as_str().trim()).collect();
        Self { guard, opcode, operands }
    }

    /// The `setp` of `setp.ge.u32`.
    pub fn operation(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The registers that it may write: those of its first operand, unless that is an address.
    pub fn written(&self) -> Vec<&'a str> {
        match self.operands.first().filter(|first| !first.starts_with('[')) {
            Some(first) => pattern!(r"[%\w$.]+").find_iter(first).map(|name| name.as_str()).collect(),
            None => Vec::new(),
        }
    }
}

/// A statement of a function's body.
pub struct Located<'a> {
    pub statement: Statement<'a>,
    /// In the module's text, without the semicolon.
    pub place: Range<usize>,
    /// The same for statements with no label or branch between them.
    pub block: usize,
}

/// Those of a body, in order. Braces are passed over, so a name may stand for registers of several scopes.
pub fn in_body<'a>(module: &'a Module<'_>, body: Range<usize>) -> Vec<Located<'a>> {
    let lead = pattern!(r"\A(?:[\s{}]|[%\w$]+\s*:|\.loc\s[^\n]*)*");
    let label = pattern!(r"[%\w$]\s*:");
    let mut statements = Vec::new();
    let (mut at, mut block) = (body.start, 0);
    for text in module.code[body].split(';') {
        let before = lead.find(text).map_or("", |found| found.as_str());
        let place = at + before.len()..at + text.len();
        at = place.end + 1;
        block += usize::from(label.is_match(before));
        let statement = Statement::parse(module.code[place.clone()].trim_end());
        let ends_its_block = matches!(statement.operation(), "bra" | "brx" | "ret" | "exit");
        statements.push(Located { statement, place, block });
        block += usize::from(ends_its_block);
    }
    statements
}

/// The names of registers, variables and functions in some code, and its numbers.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[%\w$]+").find_iter(text).map(|name| name.as_str())
}

/// A decimal or hexadecimal literal, as bits.
pub fn number(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    let is_octal = pattern!(r"\A-?0[0-9]").is_match(text);
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if is_octal => None,
        None => text.parse::<i64>().ok().map(i64::cast_unsigned),
    }
}
