//! A Python that the pinned packages run on: one of the machine's, or else a fetched one.

use super::{cache::Cache, conda};
use crate::{Error, Result, process};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Every release of Triton and cuTile that is used here has wheels for it.
pub const FETCHED: Version = Version(3, 12);

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The versions of Python 3 that a package has wheels for, by their minor numbers.
#[derive(Clone, Copy, Debug)]
pub struct Versions {
    oldest: u32,
    newest: u32,
}

impl Versions {
    pub const OF_CUTILE: Self = Self { oldest: 11, newest: 14 };
    pub const OF_PINNED_TRITON: Self = Self::of_triton([3, 9]);

    /// For a major and minor release. The workers themselves need 3.10.
    pub const fn of_triton(release: [u32; 2]) -> Self {
        match release {
            [..3, _] | [3, ..=1] => Self { oldest: 10, newest: 12 },
            [3, 2..=4] => Self { oldest: 10, newest: 13 },
            [3, 5..=8] => Self { oldest: 10, newest: 14 },
            _ => Self { oldest: 11, newest: 14 },
        }
    }

    pub fn all(self) -> impl DoubleEndedIterator<Item = Version> {
        (self.oldest..=self.newest).map(|minor| Version(3, minor))
    }

    fn contains(self, version: Version) -> bool {
        (Version(3, self.oldest)..=Version(3, self.newest)).contains(&version)
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "3.{} to 3.{}", self.oldest, self.newest)
    }
}

pub struct Interpreter {
    pub path: PathBuf,
    pub version: Version,
}

impl Interpreter {
    pub fn at(path: &Path, limit: Duration) -> Result<Self, String> {
        let answer = process::ask(Command::new(path).arg("--version"), limit)?;
        let parts = answer.trim().trim_start_matches("Python ").split('.');
        let numbers: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
        let [major, minor, ..] = numbers[..] else {
            return Err(format!("`--version` says {}", answer.trim()));
        };
        Ok(Self { path: path.into(), version: Version(major, minor) })
    }

    /// `python3` if it fits, and else the newest `python3.N` on the search path that does.
    pub fn on_this_machine(versions: Versions, limit: Duration) -> Option<Self> {
        let mut names = vec![PathBuf::from("python3")];
        names.extend(versions.all().rev().map(|version| format!("python{version}").into()));
        let mut working = names.iter().filter_map(|name| Self::at(name, limit).ok());
        working.find(|interpreter| versions.contains(interpreter.version))
    }

    /// `package` is what it is needed for.
    pub fn fitting(versions: Versions, package: &str, cache: &Cache, limit: Duration) -> Result<Self> {
        if let Some(found) = Self::on_this_machine(versions, limit) {
            return Ok(found);
        }
        let missing = |problem| {
            let problem = format!("it needs Python {versions}, which is not here, and {problem}");
            let fix = format!(
                "put a python{FETCHED} on your PATH, as `uv python install {FETCHED}` does, or give --python an \
                 interpreter that has {package}"
            );
            Error::tool(package, problem, fix)
        };
        let folder = cache.install(&format!("python-{FETCHED}"), |folder| {
            conda::install(cache, &format!("python={FETCHED}"), &folder.join("prefix")).map_err(missing)
        })?;
        Ok(Self { path: folder.join("prefix/bin/python3"), version: FETCHED })
    }
}
