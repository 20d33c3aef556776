//! Removes what TileSpill put into its cache. The cache may have been pointed at a folder that holds more.

use super::cache::Cache;
use crate::{Result, error::At, files, pattern};
use std::fs;
use std::path::{Path, PathBuf};

impl Cache {
    pub fn clear_builds(&self) -> Result<()> {
        let root = self.builds_folder();
        for (group, _) in named(&root).filter(|(_, name)| pattern!(r"\A[0-9a-f]{2}\z").is_match(name)) {
            let ours = Vec::from_iter(named(&group).filter(|(path, name)| is_a_build(path, name)));
            for (path, _) in &ours {
                fs::remove_file(path).at("remove", path)?;
            }
            if !ours.is_empty() {
                remove_if_empty(&group);
            }
        }
        remove_if_empty(&root);
        Ok(())
    }

    /// Each tool is a folder that is named for a release or a digest, beside the empty file that locked it.
    pub fn clear_tools(&self) -> Result<()> {
        let root = self.tools_folder();
        let our_lock = pattern!(
            r"\A((?:cuda-tile|kernels|nvcc|nvidia-[a-z0-9-]+|nvptx-core|py-rattler|python|record|tileiras|triton)-(?:[0-9]+\.[0-9][\w.-]*|[0-9a-f]{12,}))\.lock\z"
        );
        for (lock, name) in named(&root) {
            let is_empty = lock.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let Some(found) = our_lock.captures(&name).filter(|_| is_empty) else { continue };
            for folder in ["", files::PARTIAL].map(|prefix| root.join(format!("{prefix}{}", &found[1]))) {
                if folder.is_dir() {
                    fs::remove_dir_all(&folder).at("remove", &folder)?;
                }
            }
            fs::remove_file(&lock).at("remove", &lock)?;
        }
        remove_if_empty(&root);
        Ok(())
    }
}

/// What is in a folder, each with its name.
fn named(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.path(), entry.file_name().into_string().ok()?)))
}

fn is_a_build(path: &Path, name: &str) -> bool {
    let starts_with_a_checksum = || {
        files::start_of(path)
            .is_ok_and(|start| pattern!(r"\A[0-9a-f]{64}\n").is_match(&files::decode(&start)))
    };
    let is_named_by_a_key = pattern!(r"\A[0-9a-f]{62}\z").is_match(name);
    path.is_file() && (name.starts_with(files::PARTIAL) || (is_named_by_a_key && starts_with_a_checksum()))
}

fn remove_if_empty(folder: &Path) {
    let _ = fs::remove_dir(folder);
}
