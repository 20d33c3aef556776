//! The one parser of bodies: their scopes, labels and statements, each split into its guard, opcode and operands.

use crate::pattern;
use crate::scan::Module;
use std::ops::Range;

/// One instruction, or a directive that ends in a semicolon.
pub struct Statement<'a> {
    /// The predicate's name, and the value that it must have.
    pub guard: Option<(&'a str, bool)>,
    /// Such as `setp.ge.u32`.
    pub opcode: &'a str,
    /// As they are written.
    pub operands: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    /// `text` has no comments, and no semicolon.
    pub fn parse(text: &'a str) -> Self {
        let (guard, rest) = match text.strip_prefix('@').map(str::trim_start) {
            Some(guarded) => {
                let (name, rest) = split_name(guarded.trim_start_matches('!').trim_start());
                (Some((name, !guarded.starts_with('!'))), rest.trim_start())
            }
            None => (None, text),
        };
        let end = rest.find(|it| !is_in_a_name(it) && !".:".contains(it)).unwrap_or(rest.len());
        let (opcode, operands) = rest.split_at(end);
        // A vector, an address or a list in brackets is one operand.
        let mut depth = 0;
        let operands = operands.split(|it| {
            depth += i32::from("{[(".contains(it)) - i32::from("}])".contains(it));
            it == ',' && depth <= 0
        });
        Self { guard, opcode, operands: operands.map(str::trim).filter(|it| !it.is_empty()).collect() }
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

/// What a body consists of.
pub enum Item<'a> {
    /// The brace that opens a scope.
    Open,
    /// The brace that closes one.
    Close,
    /// Without its colon.
    Label(&'a str),
    /// An instruction or a directive, other than a `.loc` on a line of its own.
    Statement(Statement<'a>),
}

/// The items in a part of `code`, which has no comments. Each comes with its place, which for a statement leaves out the semicolon.
pub fn items(code: &str, part: Range<usize>) -> impl Iterator<Item = (Item<'_>, Range<usize>)> {
    let mut rest = &code[part.clone()];
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ';');
        // It has no semicolon, so a line with one has more on it.
        while rest.strip_prefix(".loc").is_some_and(|numbers| numbers.starts_with(char::is_whitespace))
            && let (line, after) = rest.split_once('\n').unwrap_or((rest, ""))
            && !line.contains([';', '{', '}', ':'])
        {
            rest = after.trim_start();
        }
        let (name, after_name) = split_name(rest);
        let (item, length) = match (rest.chars().next()?, after_name.trim_start().strip_prefix(':')) {
            ('{', _) => (Item::Open, 1),
            ('}', _) => (Item::Close, 1),
            (_, Some(after)) if !name.is_empty() => (Item::Label(name), rest.len() - after.len()),
            _ => {
                let length = rest.find(';').unwrap_or(rest.len());
                (Item::Statement(Statement::parse(rest[..length].trim_end())), length)
            }
        };
        let start = part.end - rest.len();
        rest = &rest[length..];
        Some((item, start..start + length))
    })
}

/// A statement of a function's body.
pub(crate) struct Located<'a> {
    pub statement: Statement<'a>,
    /// In the module's text, without the semicolon.
    pub place: Range<usize>,
    /// The same for statements with no label or branch between them.
    pub block: usize,
}

/// Those of a body, in order. Braces are passed over, so a name may stand for registers of several scopes.
pub(crate) fn in_body<'a>(module: &'a Module<'_>, body: Range<usize>) -> Vec<Located<'a>> {
    let mut statements = Vec::new();
    let mut block = 0;
    for (item, place) in items(&module.code, body) {
        match item {
            Item::Label(_) => block += 1,
            Item::Statement(statement) => {
                let ends_its_block = matches!(statement.operation(), "bra" | "brx" | "ret" | "exit");
                statements.push(Located { statement, place, block });
                block += usize::from(ends_its_block);
            }
            Item::Open | Item::Close => {}
        }
    }
    statements
}

/// Whether it may be part of a name or of a number.
pub fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%')
}

/// The name or number that `text` starts with, which may be empty, and what follows it.
pub fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it| !is_in_a_name(it)).unwrap_or(text.len()))
}

/// The names of registers, variables and functions in some code, and its numbers.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it| !is_in_a_name(it)).filter(|name| !name.is_empty())
}

/// A decimal or hexadecimal literal, as bits.
pub fn number(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    let is_octal = matches!(text.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if is_octal => None,
        None => text.parse::<i64>().ok().map(i64::cast_unsigned),
    }
}
