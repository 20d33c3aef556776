//! The runs of one report, each under a name that sets it apart from the others.

use tilespill_core::text::one_line;
use tilespill_store::Run;

pub const HOW_TO_COMPLETE: &str = "run the command that wrote it again, which keeps the finished work";

#[derive(Clone)]
pub struct NamedRun<'a> {
    /// Empty if it is the only run.
    pub name: String,
    pub run: &'a Run,
    pub why_incomplete: Option<String>,
}

impl<'a> NamedRun<'a> {
    pub fn new(name: String, run: &'a Run) -> Self {
        Self { name, run, why_incomplete: run.why_incomplete().map(|why| one_line(&why)) }
    }
}

pub fn all(runs: &[Run]) -> Vec<NamedRun<'_>> {
    let folders: Vec<String> = runs.iter().map(folder_name).collect();
    let mut named = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let folder = &folders[index];
        let is_shared = folders.iter().filter(|other| *other == folder).count() > 1;
        let name = if runs.len() == 1 {
            String::new()
        } else if is_shared {
            format!("{folder} {}", index + 1)
        } else {
            folder.clone()
        };
        named.push(NamedRun::new(name, run));
    }
    named
}

/// The last part of its path, or its sweep's name for a path such as `.`.
pub fn folder_name(run: &Run) -> String {
    match run.root.file_name() {
        Some(name) => one_line(&name.to_string_lossy()),
        None => one_line(&run.manifest.name),
    }
}
