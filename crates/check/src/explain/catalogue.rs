//! The catalogue of messages, codes and features, which is data: the TOML files in `catalogue/`.
//!
//! ```text
//! [[message]]
//! id = "version-too-old"
//! severity = "error"        # or "warning", or "note"
//! pattern = '''PTX \.version (?<stated>[0-9.]+) does not support \.target (?<target>sm_[0-9a-z]+)'''
//! cause = "`.version {{ stated }}` is older than the target {{ target }}"
//! fix = "write `.version {{ target | first_ptx_version }}` or later"
//! example = "ptxas k.ptx, line 2; error   : PTX .version 7.0 does not support .target sm_90"
//! says = "`.version 7.8`"
//! ```
//!
//! `cause` and `fix` are MiniJinja templates over the pattern's groups and [`MessageFacts`], and [`Message`] has the optional keys. The
//! first entry that matches a line explains it, so specific ones come before general ones. A test requires that this very entry explains
//! its `example`, in words that contain `says`. A `[[family]]` has the same keys, and is tried only where no message names an error. An
//! error code is a `[[code]]` of codes.toml, and an instruction that only some targets have is a `[[feature]]` of features.toml.
//!
//! Most examples for ptxas, nvcc, NVRTC and rustc were provoked from the real tools. The others come from the
//! tools' strings, their source, or public reports.

use super::explanation::{Explanation, Possibility};
use crate::diagnostics::Severity;
use minijinja::Environment;
use minijinja::value::Serde;
use regex::{Regex, RegexSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};
use tilespill_core::{
    kernel::brief_names::brief, kernel::names::demangle, occupancy::MAX_REGISTERS, occupancy::largest_block,
};
use tilespill_language::Language;
use tilespill_ptx::Arch;

/// Messages are tried in this order of files, and then from top to bottom. A language's own come first.
const FILES: [&str; 19] = [
    include_str!("catalogue/cute_dsl.toml"),
    include_str!("catalogue/helion.toml"),
    include_str!("catalogue/gluon.toml"),
    include_str!("catalogue/tilelang.toml"),
    include_str!("catalogue/warp.toml"),
    include_str!("catalogue/numba.toml"),
    include_str!("catalogue/cupy.toml"),
    include_str!("catalogue/julia.toml"),
    include_str!("catalogue/jax.toml"),
    include_str!("catalogue/ptxas.toml"),
    include_str!("catalogue/linkers.toml"),
    include_str!("catalogue/compilers.toml"),
    include_str!("catalogue/tileir.toml"),
    include_str!("catalogue/triton.toml"),
    include_str!("catalogue/runtime.toml"),
    include_str!("catalogue/families.toml"),
    include_str!("catalogue/lowering.toml"),
    include_str!("catalogue/codes.toml"),
    include_str!("catalogue/features.toml"),
];

/// A regular expression of the catalogue, compiled when it is first needed.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    text: String,
    compiled: OnceLock<Regex>,
}

impl From<String> for Pattern {
    /// Word boundaries become those of ASCII. With Unicode's, one other character in a log makes the search many times slower.
    fn from(text: String) -> Self {
        let text =
            text.split(r"\\").map(|part| part.replace(r"\b", r"(?-u:\b)")).collect::<Vec<_>>().join(r"\\");
        Self { text, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(&self.text).expect("the catalogue is tested"))
    }
}

/// One line that a tool prints.
#[derive(Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct Message {
    pub id: String,
    severity: Severity,
    pattern: Pattern,
    /// It counts only if the whole output matches this too.
    needs: Option<Pattern>,
    /// It does not count if the output matches this.
    unless: Option<Pattern>,
    /// It only sums up earlier errors, so it is shown only if nothing else explains the output.
    #[serde(default)]
    pub follows: bool,
    cause: String,
    fix: String,
    #[serde(default)]
    possible_causes: Vec<Possibility>,
    #[cfg(test)]
    pub example: String,
    #[cfg(test)]
    pub says: String,
}

/// An error code of the driver or the runtime.
#[derive(Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct ErrorCode {
    /// Its number.
    pub id: String,
    /// Its names and messages in the driver, the runtime and the libraries on top of them.
    pub spellings: Pattern,
    meaning: String,
    fix: String,
    #[serde(default)]
    possible_causes: Vec<Possibility>,
    #[cfg(test)]
    pub example: String,
    #[cfg(test)]
    pub says: String,
}

/// Instructions that only some targets have.
#[derive(Deserialize)]
#[cfg_attr(test, serde(deny_unknown_fields))]
pub struct Feature {
    pub name: String,
    /// Matches the name that ptxas quotes.
    pub pattern: Pattern,
    pub targets: Vec<Arch>,
    #[cfg(test)]
    pub ptx: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalogue {
    #[serde(rename = "message")]
    pub messages: Vec<Message>,
    #[serde(rename = "family")]
    pub families: Vec<Message>,
    #[serde(rename = "code")]
    pub codes: Vec<ErrorCode>,
    #[serde(rename = "feature")]
    pub features: Vec<Feature>,
}

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut all = Catalogue::default();
    for text in FILES {
        let file: Catalogue = toml::from_str(text).expect("the catalogue is tested");
        all.messages.extend(file.messages);
        all.families.extend(file.families);
        all.codes.extend(file.codes);
        all.features.extend(file.features);
    }
    all
});

/// All the messages' patterns, which one pass over a line tries together.
static ANY_MESSAGE: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(CATALOGUE.messages.iter().map(|message| &message.pattern.text))
        .expect("the catalogue is tested")
});

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.add_filter("demangle", |symbol: &str| brief(&demangle(symbol)));
    templates.add_filter("hex", |digits: &str| u64::from_str_radix(digits, 16).unwrap_or(u64::MAX));
    templates.add_filter("largest_block", |registers: u32| largest_block(registers, None));
    templates.add_filter("first_ptx_version", |target: &str| match target.parse::<Arch>() {
        Ok(target) => target.first_ptx_version().to_string(),
        Err(_) => "of that target".into(),
    });
    templates
});

/// What a template can refer to.
#[derive(Serialize)]
struct MessageFacts<'a> {
    #[serde(flatten)]
    groups: BTreeMap<&'a str, Option<&'a str>>,
    /// The output names the group `function` more than once.
    recurs: bool,
    /// That of the output, as its table is called. The clauses below are in its terms.
    language: Language,
    built_at_run_time: bool,
    get_code: &'a str,
    smaller_tile: &'a str,
    one_block: Option<String>,
}

impl MessageFacts<'_> {
    fn of(language: Language) -> Self {
        let table = language.table();
        Self {
            groups: BTreeMap::new(),
            recurs: false,
            language,
            built_at_run_time: language.is_built_at_run_time(),
            get_code: &table.get_code,
            smaller_tile: &table.smaller_tile,
            one_block: table.one_block(&"THREADS", &MAX_REGISTERS),
        }
    }

    /// Fills an entry's templates. A possible cause that comes out empty does not hold for these facts.
    fn worded(
        &self,
        id: &'static str,
        severity: Severity,
        [cause, fix]: [&str; 2],
        possible_causes: &[Possibility],
    ) -> Option<Explanation> {
        let render = |template: &str| TEMPLATES.render_str(template, Serde(self)).ok();
        let mut explanation = Explanation::new(id, severity, render(cause)?, render(fix)?);
        for Possibility { cause, check } in possible_causes {
            let possibility = Possibility { cause: render(cause)?, check: render(check)? };
            explanation.possible_causes.extend(Some(possibility).filter(|it| !it.cause.is_empty()));
        }
        Some(explanation)
    }
}

/// The entries that match a line, first the one that should explain it.
pub fn messages_matching(line: &str) -> impl Iterator<Item = &'static Message> {
    ANY_MESSAGE.matches(line).into_iter().map(|index| &CATALOGUE.messages[index])
}

impl Message {
    pub fn counts_in(&self, output: &str) -> bool {
        let matches = |pattern: &Pattern| pattern.regex().is_match(output);
        self.needs.as_ref().is_none_or(matches) && !self.unless.as_ref().is_some_and(matches)
    }

    /// `None` if the line holds a value that the templates cannot work with, such as an absurd number.
    pub fn explain(&'static self, line: &str, output: &str, language: Language) -> Option<Explanation> {
        let regex = self.pattern.regex();
        let found = regex.captures(line)?;
        let mut groups = BTreeMap::new();
        for name in regex.capture_names().flatten() {
            groups.insert(name, found.name(name).map(|group| group.as_str()));
        }
        let is_quoted_again = |name: &str| output.matches(&format!("'{name}'")).nth(1).is_some();
        let recurs = groups.get("function").copied().flatten().is_some_and(is_quoted_again);
        let facts = MessageFacts { groups: groups.clone(), recurs, ..MessageFacts::of(language) };
        let mut explanation =
            facts.worded(&self.id, self.severity, [&self.cause, &self.fix], &self.possible_causes)?;
        for (name, value) in &groups {
            if let Some(value) = value {
                explanation = explanation.with(name, value);
            }
        }
        Some(explanation)
    }
}

impl ErrorCode {
    pub fn explain(&'static self, language: Language) -> Explanation {
        MessageFacts::of(language)
            .worded(&self.id, Severity::Error, [&self.meaning, &self.fix], &self.possible_causes)
            .expect("the catalogue is tested")
    }
}
