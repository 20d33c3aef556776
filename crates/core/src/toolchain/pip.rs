//! Packages from PyPI. pip finds its index as the machine has it set up.

use super::{cache::Cache, published};
use crate::{Error, Result, process};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const HOW_TO_GET_PIP: &str = "install pip for Python 3.8 or later (the package python3-pip on Debian, Ubuntu \
    and Fedora), or name tools that you have with --ptxas and --python";
const START_LIMIT: Duration = Duration::from_secs(60);

/// Settings that guard or steer the user's own environments, which an install into the cache does not touch.
/// A variable overrides pip's configuration files too.
const OVERRIDDEN: [(&str, &str); 4] = [
    ("PIP_USER", "false"),
    ("PIP_REQUIRE_VIRTUALENV", "false"),
    ("PIP_REQUIRE_VENV", "false"),
    ("PIP_CONSTRAINT", "/dev/null"),
];

/// The folder of one package, without its dependencies.
pub fn package(cache: &Cache, package: &str, version: &str) -> Result<PathBuf> {
    packages(cache, &format!("{package}-{version}"), &[published::pin(package, version)], None)
}

/// The folder `name`, with exactly these requirements. `for_python` is the version of the interpreter that will
/// import them, such as 3.12, which need not be pip's own.
pub fn packages(
    cache: &Cache,
    name: &str,
    requirements: &[String],
    for_python: Option<&str>,
) -> Result<PathBuf> {
    cache.install(name, |folder| {
        let what = requirements.join(" ");
        let Some(python) = interpreter_with_pip(cache) else {
            let problem = "it comes from PyPI, and there is no python3 with pip";
            return Err(Error::tool(what, problem, HOW_TO_GET_PIP));
        };
        let mut pip = Command::new(python);
        pip.envs(OVERRIDDEN).args(["-m", "pip", "install", "--quiet", "--no-input", "--retries=2"]);
        if let Some(version) = for_python {
            // The wheels' tags still have to fit. An older pip would hold their metadata against its own Python.
            pip.args(["--python-version", version, "--ignore-requires-python"]);
        }
        pip.args(["--no-deps", "--only-binary=:all:", "--prefix=", "--root=/", "--target"]);
        pip.arg(folder).args(requirements);
        cache.run_slow_step(&format!("fetching {what}"), &mut pip).map_err(|problem| {
            let fix = "check the version, the network and pip's settings; with no network, copy a filled cache \
                folder here or use --ptxas";
            Error::tool(what, format!("pip failed: {problem}"), fix)
        })
    })
}

/// The one that the user named is tried first. It may come from a tool that leaves pip out.
pub fn interpreter_with_pip(cache: &Cache) -> Option<&Path> {
    let mut interpreters = cache.python.as_deref().into_iter().chain([Path::new("python3")]);
    interpreters.find(|python| has_pip(python))
}

fn has_pip(python: &Path) -> bool {
    process::ask(Command::new(python).args(["-m", "pip", "--version"]), START_LIMIT).is_ok()
}
