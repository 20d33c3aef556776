//! Folders: compilers' caches and build trees, with the folders that they link to.

use super::file::{Findings, Walker, format_at};
use super::format::{DeviceCodeHolder, InputFormat};
use super::{part::Place, selection::Selection};
use rayon::iter::Either;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use tilespill_core::triton_cache::tell_apart;
use tilespill_core::{Error, Result, Skipped, error::At, files, triton, triton_cache::entry::Entry};
use tilespill_cubin::{Extent, host_file::device_code};

/// Every distinct file of device code. PTX with a cubin beside it is read with that.
#[derive(Default)]
pub struct FolderContents {
    /// Each has a config that tells it from the others of its name.
    pub entries: Vec<Entry>,
    /// Those that belong to no entry of a Triton cache.
    pub files: Vec<PathBuf>,
    /// For some of those, the others that have the same content.
    pub copies: HashMap<PathBuf, Vec<PathBuf>>,
    pub skipped: Vec<Skipped>,
}

impl FolderContents {
    pub fn in_folder(root: &Path, selection: &Selection) -> Result<Self> {
        let search = FolderSearch::of(root, selection)?;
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
        Ok(Self { entries, files, copies: search.copies, skipped: search.skipped })
    }

    pub fn walk<T: Send>(&self, walker: Walker<'_, T>) -> Findings<T> {
        let wanted = self.entries.par_iter().filter(|entry| walker.selection.wants_symbol(&entry.name));
        let of_entries = wanted.flat_map_iter(|entry| walker.entry(entry));
        let of_files = self.files.par_iter().flat_map_iter(|path| {
            let source = path.display().to_string();
            let copies = self.copies.get(path).map_or(&[][..], Vec::as_slice);
            let outcome = walker.file_among_others(path, Place { copies, ..walker.place(&source) });
            outcome.unwrap_or_else(|error| vec![Err(Skipped::of_path(path, &error))])
        });
        of_entries.chain(of_files).chain(self.skipped.par_iter().cloned().map(Err)).collect()
    }
}

/// False only for a host file that is seen to have none.
fn may_hold_device_code(path: &Path) -> bool {
    let (Ok(Some(InputFormat::HostFile)), Ok(host_file)) = (format_at(path), File::open(path)) else {
        return true;
    };
    !Extent::of_file(&host_file).is_ok_and(|whole| device_code(whole).is_ok_and(|parts| parts.is_empty()))
}

struct FolderSearch<'a> {
    selection: &'a Selection,
    found: Vec<PathBuf>,
    skipped: Vec<Skipped>,
    /// The real path of all that has been visited, so that links lead nowhere twice.
    places: HashSet<PathBuf>,
    /// Each host file's real path, after a folder in which it has a name.
    libraries: HashSet<(PathBuf, PathBuf)>,
    /// The first file that was found with each content, by a digest of it and of its neighbours.
    contents: HashMap<String, PathBuf>,
    copies: HashMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> FolderSearch<'a> {
    fn of(root: &Path, selection: &'a Selection) -> Result<Self> {
        let mut search = Self {
            selection,
            found: Vec::new(),
            skipped: Vec::new(),
            places: HashSet::new(),
            libraries: HashSet::new(),
            contents: HashMap::new(),
            copies: HashMap::new(),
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
            return Ok(!has_code && Entry::id_beside(path).is_ok_and(|id| self.is_the_first(id, path)));
        }
        let start = files::start_of(path)?;
        match DeviceCodeHolder::of(&start, extension) {
            Some(DeviceCodeHolder::HostFile) => {
                // A library's other names in its own folder are no other places.
                let real = path.canonicalize().at("read", path)?;
                let is_a_new_place = self.libraries.insert((path.with_file_name(""), real.clone()));
                return Ok(is_a_new_place && self.is_the_first(real.display().to_string(), path));
            }
            Some(DeviceCodeHolder::DeviceFile) => {}
            None => {
                return Ok(extension == "whl" && self.places.insert(path.canonicalize().at("read", path)?));
            }
        }
        let stated = format!("{:?}", triton::with_metadata(self.selection.stated, path));
        // Two configs may give one cubin here, and different ones on another GPU.
        let entry = Entry::id_beside(path).unwrap_or_default();
        let ptx = if entry.is_empty() {
            files::read(&path.with_extension("ptx")).unwrap_or_default()
        } else {
            Vec::new()
        };
        let has_ttir = [u8::from(path.with_extension("ttir").exists())];
        Ok(self.is_the_first(
            files::digest(&[&files::read(path)?, &ptx, &has_ttir, stated.as_bytes(), entry.as_bytes()]),
            path,
        ))
    }

    fn is_the_first(&mut self, content: String, path: &Path) -> bool {
        let first = self.contents.entry(content).or_insert(path.into());
        if first != path {
            self.copies.entry(first.clone()).or_default().push(path.into());
        }
        first == path
    }
}
