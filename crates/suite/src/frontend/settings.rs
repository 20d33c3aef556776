//! The tables of a sweep file that belong to a front end.

use super::{amount::Amount, source::table::SourceTable};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use tilespill_core::pattern;

/// Stored in `run.json`, so a new field must be left out at its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tables {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceTable>,
}

/// The placeholders that need no axis.
pub const BUILT_IN_PLACEHOLDERS: [&str; 3] = ["output", "arch", "sm"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writes {
    #[default]
    Ptx,
    Cubin,
}

/// The `[command]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandTable {
    /// The program and its arguments.
    pub run: Vec<String>,
    #[serde(default)]
    pub writes: Writes,
    /// The kernel's symbol, where the output holds several.
    pub kernel: Option<String>,
    /// The bytes of dynamic shared memory that each block is launched with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dynamic_shared: Option<Amount>,
    /// A workload file, by which a kernel that is no motif is checked and timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// Where it runs: beside the sweep file.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl CommandTable {
    pub const KEYS: [&str; 5] = ["run", "writes", "kernel", "dynamic_shared", "workload"];

    /// The names in braces, wherever it has them.
    pub fn placeholders(&self) -> Vec<&str> {
        let mut templates: Vec<&String> = self.run.iter().chain(&self.workload).collect();
        if let Some(Amount::Template(template)) = &self.dynamic_shared {
            templates.push(template);
        }
        templates.into_iter().flat_map(|template| placeholders_in(template)).collect()
    }
}

/// `{name}` stands for a value, and `{{name}}` for the text `{name}`.
fn placeholder() -> &'static regex::Regex {
    pattern!(r"\{(?<literal>\{\w+\})\}|\{(?<name>\w+)\}")
}

pub fn placeholders_in(template: &str) -> impl Iterator<Item = &str> {
    placeholder().captures_iter(template).filter_map(|found| found.name("name")).map(|name| name.as_str())
}

pub fn fill_in(template: &str, values: &BTreeMap<&str, String>) -> String {
    let replacement = |found: &regex::Captures<'_>| match found.name("name") {
        Some(name) => values.get(name.as_str()).cloned().unwrap_or_default(),
        None => found["literal"].to_owned(),
    };
    placeholder().replace_all(template, replacement).into_owned()
}
