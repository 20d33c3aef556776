//! Temporary folders, which go when they are dropped or when the process is interrupted.

use crate::{Result, error::At, files, sync::lock};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub const PREFIX: &str = "tilespill-";
/// A child that has just been killed may still add a file while its folder is being removed.
const REMOVAL_TRIES: usize = 5;

static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut live = lock(&LIVE);
        let made = tempfile::Builder::new().prefix(PREFIX).tempdir();
        let folder = made.at("create a folder in", &std::env::temp_dir())?;
        // A program's data passes through some.
        files::make_private(folder.path())?;
        live.insert(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// Writes a file in it, and gives the file's path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        // Writing makes folders, so it must not run beside an interrupt that removes them.
        let _live = lock(&LIVE);
        let path = self.join(name);
        files::write(&path, bytes)?;
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut live = lock(&LIVE);
        remove(self.path());
        live.remove(self.path());
    }
}

fn remove(folder: &Path) {
    for _ in 0..REMOVAL_TRIES {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
    }
}

/// Removes every scratch folder and exits. The lock stays held, so no new one appears.
pub fn remove_all_and_exit(status: i32) -> ! {
    let live = lock(&LIVE);
    for folder in live.iter() {
        remove(folder);
    }
    std::process::exit(status)
}
