//! Reads a folder of runs, and writes the study beside them.

use super::render::render;
use crate::base::error::{At, Error, Result};
use crate::base::files;
use crate::report::named_run::HOW_TO_COMPLETE;
use crate::run::{MANIFEST, Run};
use std::path::{Path, PathBuf};

const PAGE: &str = "README.md";
/// The first line of a study, by which it is told from a README that someone wrote.
const MARK: &str = "<!-- Written by `tilespill study` from the rows beside it. -->";

/// Writes `README.md` into a folder of runs, and gives its path.
pub fn write(folder: &Path) -> Result<PathBuf> {
    let runs: Vec<Run> =
        run_folders(folder)?.iter().map(|root| read_whole_run(root)).collect::<Result<_>>()?;
    check_destination(folder)?;
    let path = folder.join(PAGE);
    let study = render(&runs.iter().collect::<Vec<_>>());
    files::write(&path, format!("{MARK}\n{study}\n"))?;
    Ok(path)
}

/// Refuses a folder whose README someone wrote.
pub fn check_destination(folder: &Path) -> Result<()> {
    let path = folder.join(PAGE);
    if path.exists() && !files::read_text(&path)?.starts_with(MARK) {
        return Err(Error::input(path.display(), "it is not a study", "move it away; nothing was changed"));
    }
    Ok(())
}

/// Whether the folder holds runs, and is none itself.
pub fn is_study(folder: &Path) -> bool {
    !folder.join(MANIFEST).exists() && run_folders(folder).is_ok()
}

pub fn run_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).at("read", folder)?;
    let mut roots: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    roots.retain(|root| root.join(MANIFEST).exists());
    roots.sort();
    if roots.is_empty() {
        let fix = "name the folder above the runs, such as results";
        return Err(Error::input(folder.display(), "it holds no run folders", fix));
    }
    Ok(roots)
}

/// A verdict such as "it is never slower" would be false of a run that lacks the slower rows.
fn read_whole_run(root: &Path) -> Result<Run> {
    let run = Run::read(root)?;
    if run.manifest.is_of_a_program() {
        let fix = "move it out of this folder; `tilespill report` shows it";
        return Err(Error::input(
            root.display(),
            "it is a program's capture, and a study is made of sweeps",
            fix,
        ));
    }
    if let Some(why) = run.why_incomplete() {
        let fix = format!("{HOW_TO_COMPLETE}, or move it out of this folder; nothing was changed");
        return Err(Error::input(root.display(), format!("the run is incomplete: {why}"), fix));
    }
    Ok(run)
}
