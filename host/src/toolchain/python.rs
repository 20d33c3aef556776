//! The Python that runs a compile worker.

use super::cache::Cache;
use crate::base::error::{Error, Result};
use crate::base::{files, process};
use std::path::{Path, PathBuf};
use std::{process::Command, time::Duration};
use tilespill_kernels::PYTHON_FILES;

const OLDEST_PYTHON: [u32; 2] = [3, 10];
/// A worker imports its compiler before it answers, which takes longer than starting a program.
const IMPORT_SLOWNESS: u32 = 3;

/// What a front end needs of Python.
pub struct Requirement<'a> {
    /// The name by which the worker knows the compiler.
    pub worker: &'static str,
    pub packages: Packages<'a>,
    /// Variables that must be set before the compiler is imported.
    pub environment: &'static [(&'static str, &'static str)],
    /// What to do if the compiler does not start.
    pub fix: &'static str,
}

pub enum Packages<'a> {
    /// Whatever this interpreter of the user's has installed.
    Of(&'a Path),
    /// Exactly these, from PyPI. The first names the folder.
    Pinned(Vec<String>),
}

pub struct Python {
    pub interpreter: PathBuf,
    /// The compiler's version, such as "triton 3.9.0".
    pub version: String,
    worker: &'static str,
    environment: &'static [(&'static str, &'static str)],
    /// The pinned packages, unless the interpreter brings its own.
    packages: Option<PathBuf>,
    /// The worker and the kernels.
    sources: PathBuf,
}

impl Python {
    pub fn find(requirement: &Requirement<'_>, cache: &Cache, probe_limit: Duration) -> Result<Self> {
        let Requirement { worker, environment, fix, .. } = *requirement;
        let (interpreter, packages) = match &requirement.packages {
            Packages::Of(interpreter) => (interpreter.into(), None),
            Packages::Pinned(pins) => {
                ("python3".into(), Some(install_pinned(worker, pins, cache, probe_limit)?))
            }
        };
        let sources = cache.install(&format!("kernels-{}", &sources_digest()[..12]), |folder| {
            for (name, text) in PYTHON_FILES {
                files::write(&folder.join(name), text)?;
            }
            Ok(())
        })?;
        let mut python = Self { interpreter, version: String::new(), worker, environment, packages, sources };
        match process::ask(python.worker().arg("--version"), IMPORT_SLOWNESS * probe_limit) {
            Ok(version) => python.version = version.trim().into(),
            Err(problem) => {
                return Err(Error::tool(worker, format!("{}: {problem}", python.interpreter.display()), fix));
            }
        }
        Ok(python)
    }

    pub fn worker(&self) -> Command {
        let mut command = Command::new(&self.interpreter);
        if let Some(packages) = &self.packages {
            // -S hides whatever else is installed.
            command.arg("-S").env("PYTHONPATH", packages);
        }
        command.envs(self.environment.iter().copied());
        command.arg(self.sources.join("worker.py")).arg(self.worker);
        command
    }
}

fn install_pinned(worker: &str, pins: &[String], cache: &Cache, probe_limit: Duration) -> Result<PathBuf> {
    let missing =
        |problem| Error::tool("python3", problem, "install Python 3.10 or later with pip, or use --python");
    let [major, minor] = interpreter_version(Path::new("python3"), probe_limit).map_err(missing)?;
    if [major, minor] < OLDEST_PYTHON {
        return Err(missing(format!("{major}.{minor} is too old for {worker}")));
    }
    let digest = files::digest(&[pins.join(" ").as_bytes()]);
    let name = format!("{}-py{major}.{minor}-{}", pins[0].replace("==", "-"), &digest[..8]);
    cache.install(&name, |folder| cache.pip(pins, folder))
}

/// A digest of the worker and the kernels.
pub fn sources_digest() -> String {
    let sources: Vec<&[u8]> = PYTHON_FILES.iter().map(|(_, text)| text.as_bytes()).collect();
    files::digest(&sources)
}

/// The major and minor version of an interpreter.
pub fn interpreter_version(python: &Path, limit: Duration) -> Result<[u32; 2], String> {
    let answer = process::ask(Command::new(python).arg("--version"), limit)?;
    let parts = answer.trim().trim_start_matches("Python ").split('.');
    let numbers: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
    numbers.first_chunk().copied().ok_or(format!("`--version` says {}", answer.trim()))
}
