//! What came of reading an input: its kernels, and whatever in it could not be read.

use super::record::Inspected;
use crate::base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tilespill_ptx::Arch;

/// A part of an input that may hold kernels, and was not read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub source: String,
    pub why: String,
    pub fix: String,
    /// Of its content, by which `diff` knows it to be the same on both sides.
    pub digest: Option<String>,
}

impl Skipped {
    /// The part of `source` that `error` is about.
    pub fn of(source: &str, error: &Error, digest: Option<String>) -> Self {
        let (why, fix) = match error {
            Error::Input { problem, fix, .. } => (problem.clone(), fix.clone()),
            Error::Tool { tool, problem, fix, .. } => {
                (format!("{tool} is not available: {problem}"), fix.clone())
            }
            Error::Io { action, cause, .. } => {
                (format!("cannot {action} it: {cause}"), "mend that, and run the same command again".into())
            }
        };
        Self { source: source.into(), why, fix, digest }
    }
}

#[derive(Default)]
pub struct Reading {
    pub kernels: Vec<Inspected>,
    pub skipped: Vec<Skipped>,
    /// The targets of code that was left out because the GPU of `--arch` cannot load it.
    pub not_loadable: BTreeSet<Arch>,
}

impl Reading {
    pub fn add(&mut self, other: Self) {
        self.kernels.extend(other.kernels);
        self.skipped.extend(other.skipped);
        self.not_loadable.extend(other.not_loadable);
    }

    /// An input of which every part was skipped is no answer.
    pub fn require_something_read(&self) -> Result<()> {
        match self.skipped.first() {
            Some(first) if self.kernels.is_empty() => {
                Err(Error::input(&first.source, &first.why, &first.fix))
            }
            _ => Ok(()),
        }
    }
}

impl From<Vec<Inspected>> for Reading {
    fn from(kernels: Vec<Inspected>) -> Self {
        Self { kernels, ..Self::default() }
    }
}

impl From<Skipped> for Reading {
    fn from(skipped: Skipped) -> Self {
        Self { skipped: vec![skipped], ..Self::default() }
    }
}

impl FromIterator<Self> for Reading {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.add(part);
        }
        whole
    }
}
