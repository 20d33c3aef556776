//! The cache folder. A tool is installed in it once, whole or not at all, however many runs ask at a time.

use crate::base::error::{At, Error, Result};
use crate::base::events::Listener;
use crate::base::{files, process, text};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The fix for a fetched tool that does not work.
pub const FETCH_AGAIN: &str = "run `tilespill cache clear --tools` to have it fetched again";
const FETCH_LIMIT: Duration = Duration::from_secs(3600);
const PIP_START_LIMIT: Duration = Duration::from_secs(60);

pub struct Cache {
    pub root: PathBuf,
    /// The interpreter that the user named, whose pip is tried first.
    python: Option<PathBuf>,
    listener: &'static dyn Listener,
}

impl Cache {
    pub fn new(python: Option<PathBuf>, listener: &'static dyn Listener) -> Result<Self> {
        let root = match (std::env::var_os("TILESPILL_CACHE"), dirs::cache_dir()) {
            (Some(named), _) if !named.is_empty() => PathBuf::from(named),
            (_, Some(usual)) => usual.join("tilespill"),
            _ => return Err(Error::tool("a cache folder", "there is no home folder", "set TILESPILL_CACHE")),
        };
        Ok(Self { root: std::path::absolute(&root).at("find", &root)?, python, listener })
    }

    pub fn builds_folder(&self) -> PathBuf {
        self.root.join("builds")
    }

    pub fn tools_folder(&self) -> PathBuf {
        self.root.join("tools")
    }

    /// The tool's folder. If there is none yet, `fill` makes its contents in another one first.
    pub fn install(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let tools = self.tools_folder();
        let folder = tools.join(name);
        if folder.is_dir() {
            return Ok(folder);
        }
        files::create_folder(&tools)?;
        let lock_path = tools.join(format!("{name}.lock"));
        let lock = File::create(&lock_path).at("create", &lock_path)?;
        if lock.try_lock().is_err() {
            self.listener.note(&format!("waiting for another run to fetch {name}"));
            lock.lock().at("lock", &lock_path)?;
        }
        if folder.is_dir() {
            return Ok(folder);
        }
        // The lock is ours, so a partial folder is what a killed run left.
        let partial = tools.join(format!("{}{name}", files::PARTIAL));
        let _ = fs::remove_dir_all(&partial);
        files::create_folder(&partial)?;
        if let Err(error) = fill(&partial) {
            let _ = fs::remove_dir_all(&partial);
            return Err(error);
        }
        fs::rename(&partial, &folder).at("create", &folder)?;
        Ok(folder)
    }

    /// The files of one PyPI package, without its dependencies.
    pub fn pypi(&self, package: &str, version: &str) -> Result<PathBuf> {
        let requirement = format!("{package}=={version}");
        self.install(&format!("{package}-{version}"), |folder| self.pip(&[requirement], folder))
    }

    /// Installs exactly these requirements. pip finds its index as the machine has it set up.
    pub fn pip(&self, requirements: &[String], folder: &Path) -> Result<()> {
        let what = requirements.join(" ");
        // An interpreter that the user names may come from a tool that leaves pip out.
        let mut interpreters = self.python.as_deref().into_iter().chain([Path::new("python3")]);
        let Some(python) = interpreters.find(|python| has_pip(python)) else {
            let fix = "install Python 3.10 or later with pip, or name tools that you have with --ptxas and --python";
            return Err(Error::tool(what, "it comes from PyPI, and there is no python3 with pip", fix));
        };
        let mut pip = Command::new(python);
        pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--retries=2"]);
        pip.args(["--no-deps", "--only-binary=:all:", "--target"]).arg(folder).args(requirements);
        self.run_slow_step(&format!("fetching {what}"), &mut pip).map_err(|problem| {
            let fix = "check the version, the network and pip's settings; with no network, copy a filled cache folder here or use --ptxas";
            Error::tool(what, format!("pip failed: {problem}"), fix)
        })
    }

    /// Runs one step of an installation, and gives its last words if it fails.
    pub fn run_slow_step(&self, activity: &str, command: &mut Command) -> Result<(), String> {
        self.listener.note(&format!("{activity} (once)"));
        let _waiting = self.listener.begin(activity, None);
        let output = process::run(command, FETCH_LIMIT).map_err(|error| error.to_string())?;
        if output.success { Ok(()) } else { Err(text::last_lines(&output.all(), 1)) }
    }
}

fn has_pip(python: &Path) -> bool {
    process::ask(Command::new(python).args(["-m", "pip", "--version"]), PIP_START_LIMIT).is_ok()
}
