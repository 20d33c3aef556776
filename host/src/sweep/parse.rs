//! Reads a sweep file. Every complaint has its line and what to write instead.

use super::{Part, check_frontend, parse_arch, plan::MAX_POINTS};
use crate::assemble::Assembler;
use crate::base::error::{At, Error, Result};
use crate::base::text::{self, pattern};
use crate::frontend::{self, command};
use crate::motif::{self, params::Axis, params::SIZE, params::Value};
use serde::Deserialize;
use std::{ops::Range, path::Path};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const KEYS: [&str; 9] =
    ["description", "motif", "frontends", "archs", "assemblers", "refine_onset", "axes", "command", "part"];

type Node<'a> = Spanned<DeValue<'a>>;

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
}

pub fn parts(path: &Path, text: &str) -> Result<Vec<Part>> {
    let reader = Reader { path, text };
    let top = DeTable::parse(text).map_err(|error| {
        reader.error(
            error.span().unwrap_or_default(),
            error.message(),
            "correct the TOML; text needs straight quotes, as in motif = \"unroll\"",
        )
    })?;
    let top = top.get_ref();
    reader.check_keys(top, &KEYS)?;
    let Some(listed) = top.get("part") else { return Ok(vec![reader.part(&[top], 0..0)?]) };
    let part = |node: &Node<'_>| {
        let table = reader.table(node, "[[part]]")?;
        reader.check_keys(table, &KEYS[..KEYS.len() - 1])?;
        reader.part(&[table, top], node.span())
    };
    reader.list(listed)?.iter().map(part).collect()
}

fn builtin_axes() -> impl Iterator<Item = &'static Axis> {
    let of_frontends = frontend::ALL.iter().flat_map(|frontend| frontend.axes());
    [&SIZE].into_iter().chain(of_frontends).chain(motif::ALL.iter().flat_map(|motif| motif.axes()))
}

impl Reader<'_> {
    fn place(&self, span: &Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    fn error(&self, span: Range<usize>, problem: impl ToString, fix: impl ToString) -> Error {
        Error::input(self.place(&span), problem, fix)
    }

    fn check_keys(&self, table: &DeTable<'_>, known: &[&str]) -> Result<()> {
        match table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) {
            Some(key) => {
                let (name, is_axis) = (key.get_ref(), builtin_axes().any(|axis| axis.name == key.get_ref()));
                let fix = if is_axis {
                    "move it under [axes]".into()
                } else {
                    text::suggest(name, known.iter().copied())
                };
                Err(self.error(key.span(), format!("`{name}` is not a key here"), fix))
            }
            None => Ok(()),
        }
    }

    fn table<'n, 'i>(&self, node: &'n Node<'i>, header: &str) -> Result<&'n DeTable<'i>> {
        node.get_ref()
            .as_table()
            .ok_or_else(|| self.error(node.span(), "this must be a table", format!("start it with {header}")))
    }

    /// A list's items; anything else is a list of one.
    fn list<'n, 'i>(&self, node: &'n Node<'i>) -> Result<&'n [Node<'i>]> {
        let items = node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items);
        if items.is_empty() {
            Err(self.error(node.span(), "the list is empty", "give at least one value"))
        } else {
            Ok(items)
        }
    }

    /// A string, or a number as it was typed: `archs = [9.0]` means what it says.
    fn word<'n>(&'n self, node: &'n Node<'_>) -> &'n str {
        node.get_ref().as_str().unwrap_or_else(|| &self.text[node.span()])
    }

    fn words<T: PartialEq>(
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

    /// `tables` are the part's own and then the top of the file, whose settings it inherits.
    fn part(&self, tables: &[&DeTable<'_>], span: Range<usize>) -> Result<Part> {
        let find = |key: &str| tables.iter().find_map(|table| table.get(key));
        let need = |key: &str, example: &str| {
            find(key).ok_or_else(|| {
                self.error(
                    span.clone(),
                    format!("`{key}` is missing"),
                    format!("add {key} = {example} above [axes]"),
                )
            })
        };
        let motif = need("motif", "\"unroll\"");
        let mut part = Part { assemblers: vec![Assembler::Ptxas(None)], ..Part::default() };
        // A key typed below [axes] lands inside it, which explains a missing one better than its absence does.
        let axes: Vec<_> = tables
            .iter()
            .rev()
            .filter_map(|table| table.get("axes"))
            .map(|node| self.table(node, "[axes]"))
            .collect::<Result<_>>()?;
        if let Some(key) =
            axes.iter().flat_map(|table| table.keys()).find(|key| KEYS.contains(&key.get_ref().as_ref()))
        {
            return Err(self.error(
                key.span(),
                format!("`{}` is not an axis", key.get_ref()),
                "move it above [axes]",
            ));
        }
        let motif = motif?;
        part.motif = self.word(motif).trim().into();
        part.frontends =
            self.words(need("frontends", "[\"rust\", \"ptx\"]")?, "a front end", check_frontend)?;
        part.archs = self.words(need("archs", "[\"sm_90\"]")?, "a supported architecture", parse_arch)?;
        if let Some(node) = find("assemblers") {
            part.assemblers = self.words(node, "an assembler", str::parse)?;
        }
        if let Some(node) = find("refine_onset") {
            let flag = node.get_ref().as_bool();
            part.refine_onset = flag.ok_or_else(|| {
                self.error(
                    node.span(),
                    "`refine_onset` is not a switch",
                    "write true or false, without quotes",
                )
            })?;
        }
        let command = part
            .frontends
            .iter()
            .any(|name| name == command::NAME)
            .then(|| need("command", "{ run = [\"nvcc\", …] }"))
            .transpose()?;
        part.command = command.map(|node| self.command(node)).transpose()?;
        let own_kernel =
            part.frontends == [command::NAME] && pattern!(r"^[\w.-]{1,64}$").is_match(&part.motif);
        if motif::find(&part.motif).is_none() && !own_kernel {
            let fix = text::suggest(&part.motif, motif::ALL.iter().map(|motif| motif.name()));
            return Err(self.error(motif.span(), format!("`{}` is not a motif", part.motif), fix));
        }
        for (key, node) in axes.into_iter().flatten() {
            let values = self.axis(&part, key, node)?;
            part.axes.insert(key.get_ref().to_string(), values);
        }
        if !part.axes.contains_key(SIZE.name) {
            return Err(self.error(span, "there is no `size` axis", "add size = [64, 128] under [axes]"));
        }
        let known = || command::PLACEHOLDERS.into_iter().chain(part.axes.keys().map(String::as_str));
        let placeholders: Vec<_> = part.command.iter().flat_map(command::UserCommand::placeholders).collect();
        if let Some((name, node)) =
            placeholders.into_iter().find(|name| !known().any(|known| known == *name)).zip(command)
        {
            return Err(self.error(
                node.span(),
                format!("`{{{name}}}` in `run` is not an axis"),
                text::suggest(name, known()),
            ));
        }
        Ok(part)
    }

    fn command(&self, node: &Node<'_>) -> Result<command::UserCommand> {
        self.check_keys(self.table(node, "[command]")?, &["run", "writes", "kernel"])?;
        let fix = "write run = [\"program\", \"argument\", …] with a string for each word, and writes = \"ptx\" or \"cubin\"";
        let parsed = command::UserCommand::deserialize(toml::de::ValueDeserializer::from(node.clone()));
        let mut command =
            parsed.map_err(|error| self.error(error.span().unwrap_or(node.span()), error.message(), fix))?;
        if command.run.is_empty() {
            return Err(self.error(node.span(), "`run` is empty", fix));
        }
        command.folder = std::path::absolute(self.path).at("find", self.path)?.with_file_name("");
        Ok(command)
    }

    fn axis(
        &self,
        part: &Part,
        key: &Spanned<std::borrow::Cow<'_, str>>,
        node: &Node<'_>,
    ) -> Result<Vec<Value>> {
        let name = key.get_ref().as_ref();
        let own = motif::find(&part.motif).map_or(&[][..], |motif| motif.axes());
        let axis = own.iter().chain(builtin_axes()).find(|axis| axis.name == name);
        let placeholder =
            part.command.iter().flat_map(command::UserCommand::placeholders).any(|used| used == name);
        if axis.is_none() && !placeholder {
            let names: std::collections::BTreeSet<_> = builtin_axes().map(|axis| axis.name).collect();
            return Err(self.error(
                key.span(),
                format!("`{name}` is not an axis"),
                text::suggest(name, names),
            ));
        }
        if !placeholder
            && !part
                .frontends
                .iter()
                .any(|frontend| super::plan::axes(part, frontend).iter().any(|axis| axis.name == name))
        {
            text::warn(format_args!(
                "{}: `{name}` changes nothing for {} in {}",
                self.place(&key.span()),
                part.motif,
                part.frontends.join(", ")
            ));
        }
        // A user's own kernel may give these names any meaning.
        let axis =
            axis.filter(|axis| !own.is_empty() || !placeholder || ["size", "threads"].contains(&axis.name));
        let mut values = Vec::new();
        for item in self.list(node)? {
            for value in self.values(item)? {
                if let Some(axis) = axis.filter(|axis| !axis.allows(&value)) {
                    let shown = if let Value::Word(word) = &value {
                        format!("\"{word}\"")
                    } else {
                        value.to_string()
                    };
                    return Err(self.error(
                        item.span(),
                        format!("`{name}` cannot be {shown}"),
                        format!("write {}", axis.expected()),
                    ));
                }
                values.push(value);
            }
        }
        values.sort();
        values.dedup();
        Ok(values)
    }

    fn integer(&self, node: &Node<'_>) -> Result<i64> {
        let number = node
            .get_ref()
            .as_integer()
            .and_then(|number| i64::from_str_radix(number.as_str(), number.radix()).ok());
        number.ok_or_else(|| {
            self.error(
                node.span(),
                format!("{} is not a whole number", &self.text[node.span()]),
                "write one such as 128, without quotes",
            )
        })
    }

    fn values(&self, node: &Node<'_>) -> Result<Vec<Value>> {
        Ok(match node.get_ref() {
            DeValue::Table(range) => self.range(range, node.span())?.into_iter().map(Value::Number).collect(),
            DeValue::Boolean(flag) => vec![Value::Flag(*flag)],
            DeValue::String(word) if word == "none" => vec![Value::Unset],
            DeValue::String(_) | DeValue::Float(_) => vec![Value::Word(self.word(node).into())],
            _ => vec![Value::Number(self.integer(node)?)],
        })
    }

    fn range(&self, range: &DeTable<'_>, span: Range<usize>) -> Result<Vec<i64>> {
        const KEYS: [&str; 4] = ["from", "to", "step", "factor"];
        self.check_keys(range, &KEYS)?;
        let fix = "write { from = 16, to = 320, step = 16 }, or factor = 2 in place of step";
        let [from, to, step, factor] =
            KEYS.map(|key| range.get(key).map(|node| self.integer(node)).transpose());
        let (from, to) =
            from?.zip(to?).ok_or_else(|| self.error(span.clone(), "the range needs `from` and `to`", fix))?;
        let (step, factor) = match (step?, factor?) {
            _ if from > to => return Err(self.error(span, "the range is empty: `from` is above `to`", fix)),
            (step, None) if step.is_none_or(|step| step > 0) => (step.unwrap_or(1), 1),
            (None, Some(factor)) if factor > 1 && from > 0 => (0, factor),
            _ => {
                return Err(self.error(
                    span,
                    "the range does not advance by one positive `step` or one `factor` above 1",
                    fix,
                ));
            }
        };
        let values = std::iter::successors(Some(from), |value| value.checked_mul(factor)?.checked_add(step));
        let values: Vec<_> = values.take_while(|value| *value <= to).take(MAX_POINTS + 1).collect();
        if values.len() > MAX_POINTS {
            return Err(self.error(
                span,
                format!("the range has more values than the limit of {MAX_POINTS} points"),
                "take larger steps; `refine_onset` finds the exact size",
            ));
        }
        Ok(values)
    }
}
