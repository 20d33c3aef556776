//! The Python that runs a compile worker.

use super::interpreter::{Interpreter, Versions};
use super::{cache::Cache, pip};
use crate::{Error, Result, files, process};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tilespill_kernels::PYTHON_FILES;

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
    /// Exactly these, from PyPI, for an interpreter of such a version. The first names the folder.
    Pinned(Vec<String>, Versions),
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
            Packages::Pinned(pins, versions) => {
                let fitting = Interpreter::fitting(*versions, &pins[0], cache, probe_limit)?;
                let packages = install_pinned(pins, &fitting, cache)?;
                (fitting.path, Some(packages))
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

fn install_pinned(pins: &[String], interpreter: &Interpreter, cache: &Cache) -> Result<PathBuf> {
    let digest = files::digest(&[pins.join(" ").as_bytes()]);
    let name = format!("{}-py{}-{}", pins[0].replace("==", "-"), interpreter.version, &digest[..8]);
    pip::packages(cache, &name, pins, Some(&interpreter.version.to_string()))
}

/// A digest of the worker and the kernels.
pub fn sources_digest() -> String {
    let sources: Vec<&[u8]> = PYTHON_FILES.iter().map(|(_, text)| text.as_bytes()).collect();
    files::digest(&sources)
}
