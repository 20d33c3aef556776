//! Studies beside each other: a report for each sweep that they share.

use crate::write::{TableLength, write_named};
use crate::{destination::PAGE, named_run::NamedRun, study};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tilespill_core::{Error, Result, text::one_line};
use tilespill_store::{MANIFEST, Run};

/// What a comparison has written, and what it has not.
#[derive(Default)]
pub struct StudyComparison {
    pub pages: Vec<PathBuf>,
    /// The sweeps that only one study has.
    pub unshared: Vec<String>,
    /// One for each run that is incomplete.
    pub warnings: Vec<String>,
}

/// Writes each report into the folder of its sweep's name under `out`. A run goes by its study's path.
pub fn write(studies: &[PathBuf], out: &Path) -> Result<StudyComparison> {
    let mut by_sweep = BTreeMap::<String, Vec<(&Path, Run)>>::new();
    for folder in studies {
        for root in study::run_folders(folder)? {
            let sweep = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
            by_sweep.entry(sweep).or_default().push((folder, Run::read(&root)?));
        }
    }
    let mut comparison = StudyComparison::default();
    for (sweep, runs) in by_sweep {
        if runs.len() == 1 {
            comparison.unshared.push(sweep);
            continue;
        }
        let named: Vec<NamedRun<'_>> =
            runs.iter().map(|(folder, run)| NamedRun::new(study_name(folder, studies), run)).collect();
        let folder = out.join(&sweep);
        if folder.join(MANIFEST).exists() {
            let fix = "choose another folder with --out";
            return Err(Error::input(out.display(), "it is a study, whose own reports would be lost", fix));
        }
        comparison.warnings.extend(write_named(&named, &folder, TableLength::Short)?.warnings);
        comparison.pages.push(folder.join(PAGE));
    }
    if comparison.pages.is_empty() {
        let fix = "name run folders instead, to compare different sweeps";
        return Err(Error::input(studies[0].display(), "it shares no sweep with the others", fix));
    }
    Ok(comparison)
}

/// The last part of its path, or its place in the list too where that does not set it apart.
fn study_name(folder: &Path, studies: &[PathBuf]) -> String {
    let name = one_line(&folder.file_name().unwrap_or("study".as_ref()).to_string_lossy());
    if studies.iter().filter(|other| other.file_name() == folder.file_name()).count() == 1 {
        return name;
    }
    let place = studies.iter().take_while(|other| *other != folder).count() + 1;
    format!("{name} {place}")
}
