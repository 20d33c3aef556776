//! Steps through the text. MLIR prints one operation a line, so line ends count.

use crate::error::{Error, Result};

/// Regions, types, attributes and locations may nest this deep, which keeps the stack small.
const MAX_DEPTH: u32 = 64;

pub struct Cursor<'a> {
    rest: &'a str,
    pub line: u32,
    depth: u32,
}

fn is_in_a_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, line: u32) -> Self {
        Self { rest: text, line, depth: 0 }
    }

    /// What is left, after any blanks and a comment.
    pub fn rest(&mut self) -> &'a str {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
        if self.rest.starts_with("//") {
            self.take_while(|character| character != '\n');
        }
        self.rest
    }

    pub fn sees(&mut self, text: &str) -> bool {
        self.rest().starts_with(text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest().strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn is_at_line_end(&mut self) -> bool {
        self.rest().is_empty() || self.sees("\n")
    }

    /// Whether a region opens here. The braces of a dictionary stand on one line.
    pub fn sees_region(&mut self) -> bool {
        self.rest().strip_prefix('{').is_some_and(|after| Cursor::new(after, 0).is_at_line_end())
    }

    pub fn skip_blank_lines(&mut self) {
        while self.eat("\n") {
            self.line += 1;
        }
    }

    /// Takes characters from where it stands, with no blanks skipped.
    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    /// The name that stands next, which may be empty.
    pub fn next_word(&mut self) -> &'a str {
        Cursor::new(self.rest(), 0).take_while(is_in_a_word)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.next_word() == word && self.eat(word)
    }

    /// A name or a number.
    pub fn word(&mut self) -> Result<&'a str> {
        self.rest();
        match self.take_while(|character| is_in_a_word(character) || "+-".contains(character)) {
            "" => Err(self.expected("a name or a number")),
            word => Ok(word),
        }
    }

    pub fn number(&mut self) -> Result<u32> {
        self.rest();
        self.take_while(|character| character.is_ascii_digit()).parse().map_err(|_| self.expected("a number"))
    }

    /// MLIR escapes a backslash by doubling it, and any other byte as two hex digits.
    pub fn string(&mut self) -> Result<String> {
        self.expect("\"")?;
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|character| !"\"\\\n".contains(character)).bytes());
            if self.eat("\"") {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            } else if self.eat("\\\\") {
                bytes.push(b'\\');
            } else if self.eat("\\")
                && let Some((digits, rest)) = self.rest.split_at_checked(2)
                && let Ok(byte) = u8::from_str_radix(digits, 16)
            {
                bytes.push(byte);
                self.rest = rest;
            } else {
                return Err(self.expected("the end of a string"));
            }
        }
    }

    /// A name that may be in quotes.
    pub fn name(&mut self) -> Result<String> {
        if self.sees("\"") { self.string() } else { self.word().map(String::from) }
    }

    /// Passes over `<…>`, if that stands here, and gives it.
    pub fn angle_brackets(&mut self) -> Result<&'a str> {
        let start = self.rest;
        let mut open = usize::from(start.starts_with('<') && self.eat("<"));
        while open > 0 {
            self.take_while(|character| !"<>\n".contains(character));
            if self.eat("<") {
                open += 1;
            } else {
                self.expect(">")?;
                open -= 1;
            }
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// Items with commas between them, up to and with `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("it nests more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    pub fn expected(&mut self, what: &str) -> Error {
        let line = self.rest().lines().next();
        let found = match line {
            None => "the end of the text".into(),
            Some("") => "the end of the line".into(),
            Some(line) => format!("`{}`", &line[..line.floor_char_boundary(24)]),
        };
        self.error(format!("expected {what}, and found {found}"))
    }

    pub fn error(&self, problem: String) -> Error {
        Error::Malformed { line: self.line, problem }
    }
}
