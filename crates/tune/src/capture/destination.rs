//! The folder of a capture, which is private to its user.

use super::budget::Budget;
use crate::program::Program;
use serde_json::json;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use tilespill_core::{Error, Result, Toolchain, error::At, files};
use tilespill_store::captured::{CAPTURE, Capture, KERNELS};
use tilespill_store::tuned::{TUNED, Tuned};
use tilespill_store::{Folder, MANIFEST, Manifest, environment};

fn manifest(program: &Program, budget: &Budget, tools: &Toolchain) -> Manifest {
    Manifest {
        name: program.name(),
        sweep: json!({ "program": program.digest(), "budget": budget }),
        shard: None,
        built: false,
        in_progress: false,
        rows: None,
        command_line: environment::command_line(tools),
        stages: Vec::new(),
    }
}

/// Whether it holds a finished capture of this very program under this very budget.
pub fn holds(root: &Path, program: &Program, budget: &Budget, tools: &Toolchain) -> bool {
    root.join(CAPTURE).exists()
        && !is_worth_making_again(root)
        && Manifest::read(root).is_ok_and(|it| it.same_sweep(&manifest(program, budget, tools)))
}

/// Whether its capture was cut short by the disk, and no winner rests on it.
fn is_worth_making_again(root: &Path) -> bool {
    let has_a_winner = |tuned: Tuned| tuned.kernels.iter().any(|kernel| kernel.change.is_some());
    matches!(Capture::read(root), Ok(Some(Capture { cut_short: Some(_), .. })))
        && Tuned::read(root).is_ok_and(|tuned| !tuned.is_some_and(has_a_winner))
}

/// `runs/PROGRAM`, or else `runs/PROGRAM-2` and so on: the first that is not there, or that `will_do`.
pub fn first_free(program: &Program, will_do: impl Fn(&Path) -> bool) -> PathBuf {
    let name = program.name();
    let mut root = Path::new("runs").join(&name);
    for number in 2.. {
        if !root.exists() || will_do(&root) {
            break;
        }
        root.set_file_name(format!("{name}-{number}"));
    }
    root
}

/// Empties a folder that [`create`] gave and in which nothing was captured, so that any command can take it.
pub fn remove(root: &Path) {
    for name in [".gitignore", MANIFEST, "points.jsonl", "points.csv", "samples.jsonl", "onsets.json"] {
        let _ = std::fs::remove_file(root.join(name));
    }
    // It stays if the program has put files of its own there.
    let _ = std::fs::remove_dir(root);
}

/// A new folder, or that of a capture that was killed or cut short, emptied.
pub fn create(root: &Path, program: &Program, budget: &Budget, tools: &Toolchain) -> Result<Folder> {
    if root.join(CAPTURE).exists() && !is_worth_making_again(root) {
        let fix =
            format!("tune it with `tilespill tune {}`, remove it, or choose another --out", root.display());
        return Err(Error::input(root.display(), "it holds a capture already", fix));
    }
    let is_begun = Manifest::read(root)
        .is_ok_and(|begun| begun.is_of_a_program() && (!begun.built || root.join(CAPTURE).exists()));
    let manifest = manifest(program, budget, tools);
    let mut folder = if is_begun { Folder::open(root)? } else { Folder::create(root, manifest.clone())? };
    folder.manifest = manifest;
    files::make_private(root)?;
    files::write(&root.join(".gitignore"), "# A capture holds a program's data.\n*\n")?;
    if is_begun {
        for left in [TUNED, CAPTURE].map(|name| root.join(name)).iter().filter(|file| file.exists()) {
            std::fs::remove_file(left).at("remove", left)?;
        }
        folder.keep_only(&HashSet::new())?;
        for left in [tilespill_store::ARTIFACTS, KERNELS].map(|name| root.join(name)) {
            if left.exists() {
                std::fs::remove_dir_all(&left).at("remove", &left)?;
            }
        }
    }
    Ok(folder)
}
