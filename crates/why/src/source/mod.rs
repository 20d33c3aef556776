//! The user's source, as far as a cubin leads to it.

mod cubin_table;
pub mod positions;
pub mod statements;
mod tokens;

use crate::Input;
use serde::{Deserialize, Serialize};
use statements::Statement;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tilespill_ptx::locations::{Position, is_a_library};
use tilespill_ptx::pattern;
pub use tokens::Syntax;

/// A larger file is not read.
const MOST_BYTES: u64 = 16 << 20;
/// The text of a line is cut after so many characters.
const MOST_SHOWN: usize = 200;

/// A line of the user's source. All of it is `None` where the cubin does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceLine {
    /// As the compiler recorded it.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// `None` too if the file is not on this machine.
    pub text: Option<String>,
}

impl SourceLine {
    /// `file:line`, without the file's folder.
    pub fn label(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?.rsplit(['/', '\\']).next()?, self.line?))
    }
}

pub struct SourceFile {
    pub path: String,
    pub is_library: bool,
    syntax: Option<Syntax>,
    /// Where it may lie here.
    guesses: Vec<PathBuf>,
    built: SystemTime,
    /// The lines that the code refers to, each with a column or 0.
    used: BTreeSet<(u32, u32)>,
    text: OnceCell<Option<String>>,
    statements: OnceCell<Vec<Statement>>,
    /// The indices of those that open functions.
    heads: OnceCell<Vec<usize>>,
}

impl SourceFile {
    /// A source that was moved with the input is found beside it.
    pub fn new(path: String, input: &Input<'_>, used: BTreeSet<(u32, u32)>) -> Self {
        let (recorded, folder) = (Path::new(&path), input.folder());
        let guesses = vec![
            recorded.into(),
            folder.join(recorded),
            folder.join(recorded.file_name().unwrap_or_default()),
        ];
        let (is_library, syntax, built) = (is_a_library(&path), Syntax::of(&path), input.built);
        Self {
            path,
            is_library,
            syntax,
            guesses,
            built,
            used,
            text: OnceCell::new(),
            statements: OnceCell::new(),
            heads: OnceCell::new(),
        }
    }

    pub fn of_ptx(input: &Input<'_>, text: &str) -> Self {
        let file = Self::new(input.name.into(), input, BTreeSet::new());
        Self { is_library: false, syntax: Some(Syntax::Ptx), text: Some(text.into()).into(), ..file }
    }

    pub fn syntax(&self) -> Option<Syntax> {
        self.syntax
    }

    /// `None` if it is not here as it was compiled.
    pub fn text(&self) -> Option<&str> {
        self.text
            .get_or_init(|| {
                self.guesses.iter().enumerate().find_map(|(index, path)| self.read(path, index == 0))
            })
            .as_deref()
    }

    pub fn is_newer_than_the_build(&self) -> bool {
        let saved = self.guesses.iter().find_map(|path| path.metadata().and_then(|it| it.modified()).ok());
        self.text().is_some() && saved.is_some_and(|saved| saved > self.built)
    }

    fn read(&self, path: &Path, is_as_recorded: bool) -> Option<String> {
        let metadata = path.metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_BYTES)?;
        // A link may lead to a file of another kind.
        self.syntax.and(Syntax::of(path.canonicalize().ok()?.to_str()?))?;
        let text =
            String::from_utf8_lossy(&std::fs::read(path).ok()?).trim_start_matches('\u{feff}').to_owned();
        let is_older = metadata.modified().is_ok_and(|modified| modified <= self.built);
        // Lines that have changed places still fit. A build mends a newer source, but a JIT's cache keeps a kernel
        // when only the rest of its file was edited.
        let may_be_used = is_older || self.syntax == Some(Syntax::Python);
        ((is_older && is_as_recorded) || (may_be_used && self.fits(&text))).then_some(text)
    }

    /// Whether each position that the code has is at the start of some of this text's code.
    fn fits(&self, text: &str) -> bool {
        let lines = Vec::from_iter(text.lines());
        self.used.iter().filter(|(line, _)| *line > 0).all(|&(line, column)| {
            let Some(text) = lines.get(line as usize - 1) else { return false };
            let is_code = !text.trim().is_empty() && !pattern!(r"^\s*(?://|#(?:[^\[]|$))").is_match(text);
            // Some compilers count columns from 0, and some from 1.
            let starts_a_token = |at: usize| {
                let is_of_a_word = |at: usize| {
                    text.as_bytes().get(at).is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_')
                };
                let is_inside_a_word = at > 0 && is_of_a_word(at) && is_of_a_word(at - 1);
                text.as_bytes().get(at).is_some_and(|it| !it.is_ascii_whitespace()) && !is_inside_a_word
            };
            let column = column as usize;
            is_code
                && (column == 0
                    || !text.is_ascii()
                    || starts_a_token(column)
                    || starts_a_token(column - 1)
                    || column == text.len() + 1)
        })
    }

    /// In order.
    pub fn statements(&self) -> &[Statement] {
        let parse = || self.text().zip(self.syntax).map(|(text, syntax)| statements::of(text, syntax));
        self.statements.get_or_init(|| parse().unwrap_or_default())
    }

    /// Those that have a part on this line.
    pub fn statements_at(&self, line: u32) -> &[Statement] {
        let all = self.statements();
        let first = all.partition_point(|it| *it.lines.end() < line);
        &all[first..all.partition_point(|it| *it.lines.start() <= line).max(first)]
    }

    /// The index of the statement that opens the function which holds this line.
    fn head_before(&self, line: u32) -> Option<usize> {
        let (all, heads) = (self.statements(), self.heads());
        heads[..heads.partition_point(|&head| *all[head].lines.start() <= line)].last().copied()
    }

    fn heads(&self) -> &[usize] {
        let all = self.statements();
        self.heads.get_or_init(|| (0..all.len()).filter(|&index| all[index].opens_a_function).collect())
    }

    /// The function that holds this line: its head, and then its statements.
    pub fn function_at(&self, line: u32) -> &[Statement] {
        let Some(head) = self.head_before(line) else { return &[] };
        let next = self.heads().get(self.heads().partition_point(|&it| it <= head));
        &self.statements()[head..next.map_or(self.statements().len(), |&next| next)]
    }
}

/// The files that [`Position`]s count.
pub struct Sources(pub Vec<SourceFile>);

impl Sources {
    pub fn statements_at(&self, position: Position) -> &[Statement] {
        self.0[position.file].statements_at(position.line)
    }

    pub fn function_at(&self, position: Position) -> &[Statement] {
        self.0[position.file].function_at(position.line)
    }

    /// Compilers give the head of a loop, a condition or a function to code that they have moved.
    pub fn is_only_a_head(&self, position: Position) -> bool {
        let statements = self.statements_at(position);
        !statements.is_empty() && statements.iter().all(|it| it.is_a_head || it.opens_a_function)
    }

    /// Whether the line reads the variable, or one that is only that under another name or type.
    pub fn reads(&self, position: Position, name: &str) -> bool {
        let statements = || self.statements_at(position).iter().filter(|it| !it.opens_a_function);
        let is_read = |name: &str| statements().any(|it| it.reads.iter().any(|read| read == name));
        is_read(name) || {
            let function = self.function_at(position);
            let is_a_variable = |read: &&String| function.iter().any(|it| it.targets.contains(read));
            let renames_it = |it: &&Statement| {
                it.reads.first().is_some_and(|first| first == name)
                    && it.reads.iter().filter(is_a_variable).count() == 1
            };
            function.iter().filter(renames_it).any(|it| matches!(&it.targets[..], [other] if is_read(other)))
        }
    }

    pub fn are_in_one_function(&self, one: Position, other: Position) -> bool {
        one.file == other.file
            && self.0[one.file].head_before(one.line) == self.0[one.file].head_before(other.line)
    }

    pub fn are_one_statement(&self, one: Position, other: Position) -> bool {
        one == other
            || (one.file == other.file
                && self.statements_at(one).iter().any(|it| it.lines.contains(&other.line)))
    }

    pub fn line(&self, position: Option<Position>) -> SourceLine {
        let Some(Position { file, line }) = position else { return SourceLine::default() };
        let file = &self.0[file];
        let text = file.text().and_then(|text| text.lines().nth((line as usize).checked_sub(1)?));
        let text = text.map(|text| text.trim().replace('\t', " ").chars().take(MOST_SHOWN).collect());
        SourceLine { file: Some(file.path.clone()), line: Some(line), text }
    }
}
