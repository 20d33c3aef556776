//! Installs a tool once, whole or not at all, however many runs ask at the same time.

use super::Toolchain;
use crate::base::error::{At, Error, Result};
use crate::base::{files, process, text};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const FETCH_LIMIT: Duration = Duration::from_secs(3600);

impl Toolchain {
    /// The tool's folder. If there is none yet, `fill` makes its contents in another one first.
    pub(super) fn install(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let tools = self.tools_folder();
        let folder = tools.join(name);
        if folder.is_dir() {
            return Ok(folder);
        }
        files::create_folder(&tools)?;
        let lock_path = tools.join(format!("{name}.lock"));
        let lock = File::create(&lock_path).at("create", &lock_path)?;
        if lock.try_lock().is_err() {
            text::note(format_args!("waiting for another run to fetch {name}"));
            lock.lock().at("lock", &lock_path)?;
        }
        if !folder.is_dir() {
            // The lock is ours, so a partial folder is what a killed run left.
            let partial = tools.join(format!("{}{name}", files::PARTIAL));
            let _ = fs::remove_dir_all(&partial);
            files::create_folder(&partial)?;
            fill(&partial).inspect_err(|_| _ = fs::remove_dir_all(&partial))?;
            fs::rename(&partial, &folder).at("create", &folder)?;
        }
        Ok(folder)
    }

    /// The files of one PyPI package, without its dependencies.
    pub fn pypi(&self, package: &str, version: &str) -> Result<PathBuf> {
        self.install(&format!("{package}-{version}"), |folder| {
            self.pip(&[format!("{package}=={version}")], folder)
        })
    }

    /// Installs exactly these requirements. pip finds its index as the machine has it set up.
    pub(super) fn pip(&self, requirements: &[String], folder: &Path) -> Result<()> {
        let (what, python) =
            (requirements.join(" "), self.choices.python.as_deref().unwrap_or(Path::new("python3")));
        // An interpreter that the user names may come from a tool that leaves pip out.
        let with_pip = [python, Path::new("python3")]
            .into_iter()
            .find(|python| process::ask(Command::new(python).args(["-m", "pip", "--version"])).is_ok());
        let Some(python) = with_pip else {
            let fix = "install Python 3.10 or later with pip, or name tools that you have with --ptxas and --python";
            return Err(Error::tool(what, "it comes from PyPI, and there is no python3 with pip", fix));
        };
        let mut pip = Command::new(python);
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-input",
            "--no-deps",
            "--only-binary=:all:",
            "--retries=2",
            "--target",
        ]);
        fetch(&format!("fetching {what}"), pip.arg(folder).args(requirements)).map_err(|problem| {
            let fix = "check the version, the network and pip's settings; with no network, copy a filled cache folder here or use --ptxas";
            Error::tool(what, format!("pip failed: {problem}"), fix)
        })
    }
}

/// Runs a slow step behind a spinner, and gives its last words if it fails.
pub(super) fn fetch(activity: &str, command: &mut Command) -> Result<(), String> {
    text::note(format_args!("{activity} (once)"));
    let style = indicatif::ProgressStyle::with_template("{spinner} {elapsed}").expect("a valid template");
    let spinner = indicatif::ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(150));
    let output = process::run(command, FETCH_LIMIT);
    spinner.finish_and_clear();
    let output = output.map_err(|fault| fault.to_string())?;
    if output.success { Ok(()) } else { Err(text::last_lines(&output.all(), 1)) }
}
