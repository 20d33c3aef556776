//! The cache folder. A tool is installed in it once, whole or not at all, however many runs ask at a time.

use crate::{Error, Result, error::At, events::Listener, files, process, text};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The fix for a fetched tool that does not work.
pub const FETCH_AGAIN: &str = "run `tilespill cache clear --tools` to have it fetched again";
const FETCH_LIMIT: Duration = Duration::from_secs(3600);

pub struct Cache {
    pub root: PathBuf,
    /// The interpreter that the user named, whose pip is tried first.
    pub(super) python: Option<PathBuf>,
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

    /// Runs one step of an installation, and gives its last words if it fails.
    pub fn run_slow_step(&self, activity: &str, command: &mut Command) -> Result<(), String> {
        self.listener.note(&format!("{activity} (once)"));
        let _waiting = self.listener.begin(activity, None);
        let output = process::run(command, FETCH_LIMIT).map_err(|error| error.to_string())?;
        if output.success { Ok(()) } else { Err(text::last_lines(&output.all(), 1)) }
    }
}
