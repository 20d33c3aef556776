//! Folders: compilers' caches and build trees, with the folders that they link to.

use super::reading::{Reading, Skipped};
use super::triton_cache::{entry::Entry, tell_apart};
use super::{file, input::Options, triton};
use crate::base::error::{At, Error, Result};
use crate::base::files;
use crate::toolchain::Toolchain;
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use tilespill_cubin::{fatbin::is_fatbin, host_file::is_host_file, is_cubin};

/// Files of these names are meant to hold device code, so one that does not is worth a word.
const DEVICE_EXTENSIONS: [&str; 3] = ["ptx", "cubin", "fatbin"];

/// Every distinct file of device code. PTX is read only where it has no cubin beside it.
pub fn read(root: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let search = Search::of(root, options)?;
    let read_one = |path: &PathBuf| match file::read_if_device_code(path, options, tools) {
        Ok(reading) => reading,
        Err(error) => Some(skipped(path, &error).into()),
    };
    let parts: Vec<Reading> = search.found.par_iter().filter_map(read_one).collect();
    if parts.is_empty() && search.skipped.is_empty() {
        let problem = "it holds no cubin, fatbin or PTX file, and no object or library with device code";
        return Err(Error::input(
            root.display(),
            problem,
            "name a Triton or Inductor cache, a build folder, or the files themselves",
        ));
    }
    let mut reading: Reading = parts.into_iter().collect();
    reading.skipped.extend(search.skipped);
    Ok(reading)
}

/// The distinct entries of the Triton caches in a folder, each with a config that tells it from the others.
pub fn entries(root: &Path) -> Result<Vec<Entry>> {
    let found = Search::of(root, &Options::default())?.found;
    let mut entries: Vec<Entry> = found.iter().filter_map(|path| Entry::beside(path)).collect();
    tell_apart(&mut entries);
    Ok(entries)
}

fn skipped(path: &Path, error: &Error) -> Skipped {
    let content = if path.is_file() { files::read(path).ok() } else { target_of_dangling_link(path) };
    Skipped::of(&path.display().to_string(), error, content.map(|bytes| files::short_digest(&[&bytes])))
}

/// A link to nothing holds only the name that it points to.
fn target_of_dangling_link(path: &Path) -> Option<Vec<u8>> {
    if !matches!(path.try_exists(), Ok(false)) {
        return None;
    }
    Some(path.read_link().ok()?.into_os_string().into_encoded_bytes())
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
                self.skipped.push(skipped(&path, &error));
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
        let start = file::start_of(path)?;
        // Any data may begin as a COFF object does, so on its own that counts only under an object's name.
        let is_unix_binary = start.starts_with(b"\x7fELF") || start.starts_with(b"!<");
        if is_host_file(&start)
            && (is_unix_binary || ["obj", "lib", "dll", "exe", "pyd"].contains(&extension))
        {
            return Ok(self.places.insert(path.canonicalize().at("read", path)?));
        }
        if !is_cubin(&start) && !is_fatbin(&start) && !DEVICE_EXTENSIONS.contains(&extension) {
            return Ok(false);
        }
        let stated = format!("{:?}", triton::with_metadata(self.options.stated, path));
        Ok(self.contents.insert(files::digest(&[&files::read(path)?, stated.as_bytes()])))
    }
}
