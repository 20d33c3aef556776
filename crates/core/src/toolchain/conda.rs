//! Packages from conda-forge, for what PyPI lacks: an interpreter, and the source of Rust's `core`.

use super::{cache::Cache, pip};
use crate::process;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const START_LIMIT: Duration = Duration::from_secs(60);
/// The last release of rattler's bindings that runs on Python 3.8 and 3.9.
const RATTLER: &str = "0.25.0";
const THROUGH_RATTLER: &str = include_str!("conda_install.py");

/// Installs a package such as `python=3.12`, with its dependencies, into the new folder `prefix`.
pub fn install(cache: &Cache, package: &str, prefix: &Path) -> Result<(), String> {
    // Where there is a micromamba, it knows the machine's mirrors.
    let has_micromamba = process::ask(Command::new("micromamba").arg("--version"), START_LIMIT).is_ok();
    let mut installer = if has_micromamba { micromamba() } else { rattler(cache)? };
    let installed = cache.run_slow_step(&format!("fetching {package}"), installer.arg(prefix).arg(package));
    installed.map_err(|problem| format!("{package} could not be fetched from conda-forge: {problem}"))
}

fn micromamba() -> Command {
    let mut command = Command::new("micromamba");
    command.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    command
}

fn rattler(cache: &Cache) -> Result<Command, String> {
    let bindings = pip::package(cache, "py-rattler", RATTLER).map_err(|error| error.one_line())?;
    let mut command = Command::new(pip::interpreter_with_pip(cache).unwrap_or(Path::new("python3")));
    // -S hides whatever else is installed.
    command.env("PYTHONPATH", bindings).args(["-S", "-c", THROUGH_RATTLER]);
    Ok(command)
}
