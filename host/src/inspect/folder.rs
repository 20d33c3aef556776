//! Folders: compilers' caches and build trees, with the folders that they link to.

use super::candidate::Candidate;
use super::reading::{Reading, Skipped};
use super::triton_cache::{entry::Entry, tell_apart};
use super::{entries, file, input::Options, triton};
use crate::base::error::{At, Error, Result};
use crate::base::files;
use crate::toolchain::Toolchain;
use rayon::{iter::Either, prelude::*};
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use tilespill_cubin::host_file::device_code;

/// Every distinct file of device code. PTX counts only where it has no cubin beside it.
#[derive(Default)]
pub struct Found {
    /// Each has a config that tells it from the others of its name.
    pub entries: Vec<Entry>,
    /// Those that belong to no entry of a Triton cache.
    pub files: Vec<PathBuf>,
    pub skipped: Vec<Skipped>,
}

impl Found {
    pub fn in_folder(root: &Path, options: &Options) -> Result<Self> {
        let search = Search::of(root, options)?;
        let sort = |path: PathBuf| Entry::beside(&path).map_or(Either::Right(path), Either::Left);
        let (mut entries, files): (Vec<Entry>, Vec<PathBuf>) =
            search.found.into_par_iter().partition_map(sort);
        tell_apart(&mut entries);
        if entries.is_empty()
            && search.skipped.is_empty()
            && !files.par_iter().any(|path| may_hold_device_code(path))
        {
            let problem = "it holds no cubin, fatbin or PTX file, and no object or library with device code";
            let fix = "name a Triton or Inductor cache, a build folder, or the files themselves";
            return Err(Error::no_code(root.display(), problem, fix));
        }
        Ok(Self { entries, files, skipped: search.skipped })
    }

    pub fn read(&self, options: &Options, tools: &Toolchain) -> Reading {
        let of_entries = self.entries.par_iter().map(|entry| entries::read(entry, options, tools));
        let of_files = self.files.par_iter().map(|path| read_file(path, options, tools));
        let parts: Vec<Reading> = of_entries.chain(of_files).collect();
        let mut reading: Reading = parts.into_iter().collect();
        reading.skipped.extend_from_slice(&self.skipped);
        reading
    }
}

/// False only for a host file that is seen to have none.
fn may_hold_device_code(path: &Path) -> bool {
    let (Ok(true), Ok(host_file)) = (file::is_host_file_at(path), File::open(path)) else { return true };
    !device_code(&object::ReadCache::new(host_file)).is_ok_and(|parts| parts.is_empty())
}

fn read_file(path: &Path, options: &Options, tools: &Toolchain) -> Reading {
    let outcome = file::read_if_device_code(path, options, tools).map(Option::unwrap_or_default);
    let does_not_serve =
        options.arch.is_some() && !outcome.as_ref().is_ok_and(|read| read.not_loadable.is_empty());
    // Left out in silence, such an entry would pass a gate on the other GPU.
    if does_not_serve
        && path.with_extension("ttir").is_file()
        && let Err(fault) = Entry::id_beside(path)
    {
        let why = format!("Triton's metadata beside it {fault}, so it cannot be built for another GPU");
        let fix = "copy the entry's .json file too; if Triton did not finish the entry, remove its folder";
        return Skipped { source: path.display().to_string(), why, fix: fix.into(), digest: None }.into();
    }
    outcome.unwrap_or_else(|error| Skipped::of_path(path, &error).into())
}

struct Search<'a> {
    options: &'a Options,
    found: Vec<PathBuf>,
    skipped: Vec<Skipped>,
    /// The real path of all that has been visited, so that links lead nowhere twice.
    places: HashSet<PathBuf>,
    /// The digest of each device file, with its metadata.
    contents: HashSet<String>,
}

impl<'a> Search<'a> {
    fn of(root: &Path, options: &'a Options) -> Result<Self> {
        let mut search = Self {
            options,
            found: Vec::new(),
            skipped: Vec::new(),
            places: HashSet::new(),
            contents: HashSet::new(),
        };
        search.visit_folder(root)?;
        Ok(search)
    }

    /// An error is about the folder itself. Whatever inside it cannot be read is named as skipped.
    fn visit_folder(&mut self, folder: &Path) -> Result<()> {
        if !self.places.insert(folder.canonicalize().at("read", folder)?) {
            return Ok(());
        }
        let mut paths = Vec::new();
        for entry in std::fs::read_dir(folder).at("read", folder)? {
            paths.push(entry.at("read", folder)?.path());
        }
        paths.sort();
        for path in paths {
            if let Err(error) = self.visit(&path) {
                self.skipped.push(Skipped::of_path(&path, &error));
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &Path) -> Result<()> {
        let kind = std::fs::metadata(path).at("follow", path)?.file_type();
        if kind.is_dir() {
            return self.visit_folder(path);
        }
        if kind.is_file() && self.is_new_device_code(path)? {
            self.found.push(path.into());
        }
        Ok(())
    }

    fn is_new_device_code(&mut self, path: &Path) -> Result<bool> {
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        if extension == "ptx" && path.with_extension("cubin").exists() {
            return Ok(false);
        }
        if extension == "ttir" {
            // An entry that has lost its code can still be built.
            let has_code = ["cubin", "ptx"].iter().any(|code| path.with_extension(code).exists());
            return Ok(!has_code && Entry::id_beside(path).is_ok_and(|id| self.contents.insert(id)));
        }
        let start = files::start_of(path)?;
        match Candidate::of(&start, extension) {
            Some(Candidate::HostFile) => {
                return Ok(self.places.insert(path.canonicalize().at("read", path)?));
            }
            Some(Candidate::DeviceFile) => {}
            None => {
                return Ok(extension == "whl" && self.places.insert(path.canonicalize().at("read", path)?));
            }
        }
        let stated = format!("{:?}", triton::with_metadata(self.options.stated, path));
        // Two configs may give one cubin here, and different ones on another GPU.
        let entry = Entry::id_beside(path).unwrap_or_default();
        Ok(self.contents.insert(files::digest(&[&files::read(path)?, stated.as_bytes(), entry.as_bytes()])))
    }
}
