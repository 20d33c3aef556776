//! Reads values from a TOML file, so that every complaint has its line and what to write instead.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::path::Path;
use tilespill_core::{Error, Result, text};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub type Node<'a> = Spanned<DeValue<'a>>;
pub type Key<'a> = Spanned<Cow<'a, str>>;

pub struct Reader<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// How many values of axes it has given. Each part reads those that it inherits again.
    pub values_read: Cell<usize>,
}

impl Reader<'_> {
    /// `file:line`.
    pub fn place(&self, span: &Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    pub fn error(&self, span: Range<usize>, problem: impl ToString, fix: impl ToString) -> Error {
        Error::input(self.place(&span), problem, fix)
    }

    /// `better_place` says where a key belongs, if it is known elsewhere.
    pub fn check_keys(
        &self,
        table: &DeTable<'_>,
        known: &[&str],
        better_place: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<()> {
        let Some(key) = table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) else {
            return Ok(());
        };
        let name = key.get_ref();
        let fix = match better_place(name) {
            Some(place) => format!("move it under {place}"),
            None => text::suggest(name, known.iter().copied()),
        };
        Err(self.error(key.span(), format!("`{name}` is not a key here"), fix))
    }

    pub fn table<'n, 'i>(&self, node: &'n Node<'i>, header: &str) -> Result<&'n DeTable<'i>> {
        let table = node.get_ref().as_table();
        table
            .ok_or_else(|| self.error(node.span(), "this must be a table", format!("start it with {header}")))
    }

    /// A list's items; anything else is a list of one.
    pub fn list<'n, 'i>(&self, node: &'n Node<'i>) -> Result<&'n [Node<'i>]> {
        let items = node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items);
        if items.is_empty() {
            return Err(self.error(node.span(), "the list is empty", "give at least one value"));
        }
        Ok(items)
    }

    /// A string, or a number as it was typed: `archs = [9.0]` means what it says.
    pub fn word<'n>(&'n self, node: &'n Node<'_>) -> &'n str {
        node.get_ref().as_str().unwrap_or_else(|| &self.text[node.span()])
    }

    /// The distinct items of a list. `parse` gives the fix for one that is not `noun`.
    pub fn words<T: PartialEq>(
        &self,
        node: &Node<'_>,
        noun: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for item in self.list(node)? {
            let word = self.word(item).trim();
            let value =
                parse(word).map_err(|fix| self.error(item.span(), format!("`{word}` is not {noun}"), fix))?;
            if !values.contains(&value) {
                values.push(value);
            }
        }
        Ok(values)
    }

    pub fn switch(&self, node: &Node<'_>, key: &str) -> Result<bool> {
        let fix = "write true or false, without quotes";
        node.get_ref()
            .as_bool()
            .ok_or_else(|| self.error(node.span(), format!("`{key}` is not a switch"), fix))
    }

    pub fn integer(&self, node: &Node<'_>) -> Result<i64> {
        if let Some(number) = node.get_ref().as_integer()
            && let Ok(value) = i64::from_str_radix(number.as_str(), number.radix())
        {
            return Ok(value);
        }
        let problem = format!("{} is not a whole number", &self.text[node.span()]);
        Err(self.error(node.span(), problem, "write one such as 128, without quotes"))
    }
}
