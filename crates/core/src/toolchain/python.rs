//! The Python that runs a compile worker.

use super::interpreter::{Interpreter, Version, Versions};
use super::{Toolchain, answers::Answer, pip};
use crate::{Error, Result, files, process};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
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
    /// The compiler's version, such as "triton 3.9.0".
    pub version: String,
    /// The user's interpreter, if it brings the packages.
    pub own: Option<PathBuf>,
    worker: &'static str,
    environment: &'static [(&'static str, &'static str)],
    pinned: Option<(Vec<String>, Versions)>,
    /// It is looked for only when something has to be compiled.
    installation: OnceLock<Result<Installation>>,
}

struct Installation {
    interpreter: PathBuf,
    /// The pinned packages, unless the interpreter brings its own.
    packages: Option<PathBuf>,
    /// The worker and the kernels.
    sources: PathBuf,
}

impl Python {
    pub fn find(requirement: &Requirement<'_>, tools: &Toolchain) -> Result<Self> {
        let Requirement { worker, environment, fix, .. } = *requirement;
        let (own, pinned) = match &requirement.packages {
            Packages::Of(interpreter) => (Some(interpreter.into()), None),
            Packages::Pinned(pins, versions) => (None, Some((pins.clone(), *versions))),
        };
        let python =
            Self { version: String::new(), own, worker, environment, pinned, installation: OnceLock::new() };
        let answer_of = |packages: &Path| {
            Answer::about(packages, &format!("{worker} {}", sources_digest()), &tools.cache)
        };
        let recalled = python.pinned.as_ref().and_then(|(pins, versions)| {
            let folder_for = |version| tools.cache.tools_folder().join(folder_name(pins, version));
            versions.all().find_map(|version| answer_of(&folder_for(version)).recall())
        });
        if let Some(version) = recalled {
            return Ok(Self { version, ..python });
        }

        let Installation { interpreter, packages, .. } = python.installation(tools)?;
        let version =
            process::ask(python.worker(tools)?.arg("--version"), IMPORT_SLOWNESS * tools.probe_limit())
                .map_err(|problem| {
                    Error::tool(worker, format!("{}: {problem}", interpreter.display()), fix)
                })?;
        packages.iter().for_each(|packages| answer_of(packages).keep(&version.trim()));
        Ok(Self { version: version.trim().into(), ..python })
    }

    pub fn worker(&self, tools: &Toolchain) -> Result<Command> {
        let Installation { interpreter, packages, sources } = self.installation(tools)?;
        let mut command = Command::new(interpreter);
        if let Some(packages) = packages {
            // -S hides whatever else is installed.
            command.arg("-S").env("PYTHONPATH", packages);
        }
        command.envs(self.environment.iter().copied());
        command.arg(sources.join("worker.py")).arg(self.worker);
        Ok(command)
    }

    fn installation(&self, tools: &Toolchain) -> Result<&Installation> {
        self.installation.get_or_init(|| self.install(tools)).as_ref().map_err(Error::again)
    }

    fn install(&self, tools: &Toolchain) -> Result<Installation> {
        let cache = &tools.cache;
        let (mut interpreter, mut packages) = (self.own.clone().unwrap_or_default(), None);
        if let Some((pins, versions)) = &self.pinned {
            let Interpreter { path, version } =
                Interpreter::fitting(*versions, &pins[0], cache, tools.probe_limit())?;
            interpreter = path;
            packages =
                Some(pip::packages(cache, &folder_name(pins, version), pins, Some(&version.to_string()))?);
        }
        let sources = cache.install(&format!("kernels-{}", &sources_digest()[..12]), |folder| {
            PYTHON_FILES.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text))
        })?;
        Ok(Installation { interpreter, packages, sources })
    }
}

fn folder_name(pins: &[String], python: Version) -> String {
    let digest = files::digest(&[pins.join(" ").as_bytes()]);
    format!("{}-py{python}-{}", pins[0].replace("==", "-"), &digest[..8])
}

/// A digest of the worker and the kernels.
pub fn sources_digest() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        files::digest(&Vec::from_iter(PYTHON_FILES.iter().map(|(_, text)| text.as_bytes())))
    });
    &DIGEST
}
