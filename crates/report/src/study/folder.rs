//! Reads a folder of runs, and writes the study beside them.

use super::render::{FIGURES, Study, figure_path};
use super::{evidence::Evidence, records::Records};
use crate::{named_run::HOW_TO_COMPLETE, operators};
use std::path::{Path, PathBuf};
use tilespill_core::{Error, Result, error::At, files};
use tilespill_store::{MANIFEST, Run};

const PAGE: &str = "README.md";
/// The first line of a study, by which it is told from a README that someone wrote.
const MARK: &str = "<!-- Written by `tilespill study` from the rows beside it. -->";

/// Writes `README.md` and its figures into a folder of runs, and gives its path. A folder of runs inside that
/// one is a repeat on another card.
pub fn write(folder: &Path) -> Result<PathBuf> {
    let runs = read_runs(folder)?;
    let repeats: Vec<Vec<Run>> = subfolders(folder)?
        .iter()
        .filter(|it| is_study(it))
        .map(|it| read_runs(it))
        .collect::<Result<_>>()?;
    check_destination(folder)?;
    let study = Study::of(&Evidence { records: Records::read(folder)?, ..Evidence::of(&runs, &repeats) });
    let mut written = Vec::new();
    for section in &study.sections {
        if let Some(figure) = &section.figure {
            refuse_unless_its_own_figure(folder, &figure_path(figure), &figure.svg)?;
            written.push((folder.join(figure_path(figure)), figure.svg.clone()));
        }
        if let Some(appendix) = &section.appendix {
            let path = folder.join(appendix.file_name);
            refuse_if_someones_own(&path)?;
            written.push((path, format!("{MARK}\n{}", appendix.markdown)));
        }
    }
    for (path, text) in written {
        files::write(&path, text)?;
    }
    let path = folder.join(PAGE);
    files::write(&path, format!("{MARK}\n{}\n", study.markdown))?;
    Ok(path)
}

/// Refuses a folder whose README someone wrote, or whose figures would land elsewhere.
pub fn check_destination(folder: &Path) -> Result<()> {
    let figures = folder.join(FIGURES);
    if figures.is_symlink() {
        return Err(refusal(&figures, "it is a link to somewhere else"));
    }
    refuse_if_someones_own(&folder.join(PAGE))
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::input(path.display(), problem, "move it away; nothing was changed")
}

fn refuse_if_someones_own(path: &Path) -> Result<()> {
    if path.is_symlink() || (path.exists() && !files::read_text(path)?.starts_with(MARK)) {
        return Err(refusal(path, "it is not a study"));
    }
    Ok(())
}

/// A figure is the study's own if its page shows it, or if it is what would be written.
fn refuse_unless_its_own_figure(folder: &Path, name: &str, svg: &str) -> Result<()> {
    let path = folder.join(name);
    let is_shown =
        || files::read_text(&folder.join(PAGE)).is_ok_and(|page| page.contains(&format!("]({name})")));
    if path.is_symlink() || (path.exists() && !is_shown() && files::read_text(&path)? != svg) {
        return Err(refusal(&path, "it is no figure of the study in this folder"));
    }
    Ok(())
}

/// Whether the folder holds runs, and is none itself.
pub fn is_study(folder: &Path) -> bool {
    !folder.join(MANIFEST).exists() && run_folders(folder).is_ok()
}

pub fn run_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut roots = subfolders(folder)?;
    roots.retain(|root| root.join(MANIFEST).exists());
    if roots.is_empty() {
        let fix = "name the folder above the runs, such as results";
        return Err(Error::input(folder.display(), "it holds no run folders", fix));
    }
    Ok(roots)
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).at("read", folder)?;
    let mut paths: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    paths.sort();
    Ok(paths)
}

fn read_runs(folder: &Path) -> Result<Vec<Run>> {
    run_folders(folder)?.iter().map(|root| read_whole_run(root)).collect()
}

/// A verdict such as "it is never slower" would be false of a run that lacks the slower rows.
fn read_whole_run(root: &Path) -> Result<Run> {
    let run = Run::read(root)?;
    if run.manifest.is_of_a_program() && operators::twins(&run).is_empty() {
        let fix = "run `tilespill backends` on it, or move it out of this folder";
        return Err(Error::input(
            root.display(),
            "it is a program's capture, with no kernel built through both back ends",
            fix,
        ));
    }
    if let Some(why) = run.why_incomplete() {
        let fix = format!("{HOW_TO_COMPLETE}, or move it out of this folder; nothing was changed");
        return Err(Error::input(root.display(), format!("the run is incomplete: {why}"), fix));
    }
    Ok(run)
}
