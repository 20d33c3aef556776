//! What a path holds. It is opened once, and may then be read for several GPUs.

use super::input::{Content, Options, Request};
use super::{file, folder::Found, neighbours, reading::Reading, run};
use std::path::Path;
use tilespill_core::{Result, files, toolchain::Toolchain, triton_cache::entry::Entry};
use tilespill_store::{MANIFEST, Run};

/// Naming one of these files of a cache entry names the entry. Its PTX is read as any other PTX is.
const ENTRY_EXTENSIONS: [&str; 3] = ["cubin", "json", "ttir"];

pub enum Opened<'a> {
    StandardInput(Vec<u8>),
    Run(Box<Run>),
    /// A folder, or one entry of a Triton cache.
    Found(Found),
    File(&'a Path),
}

impl<'a> Opened<'a> {
    pub fn at(path: &'a Path, options: &Options) -> Result<Self> {
        Ok(if path == Path::new("-") {
            Self::StandardInput(files::read_all(std::io::stdin(), path)?)
        } else if path.join(MANIFEST).is_file() {
            Self::Run(Box::new(Run::read(path)?))
        } else if path.is_dir() {
            Self::Found(Found::in_folder(path, options)?)
        } else if let Some(entry) = entry_named_by(path) {
            Self::Found(Found { entries: vec![entry], ..Found::default() })
        } else {
            Self::File(path)
        })
    }

    /// Its entries of a Triton cache, which [`Self::read`] then leaves out.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        match self {
            Self::Found(found) => std::mem::take(&mut found.entries),
            _ => Vec::new(),
        }
    }

    pub fn read(&self, options: &Options, tools: &Toolchain) -> Result<Reading> {
        match self {
            Self::StandardInput(bytes) => file::read_content(
                &Content::new(bytes),
                &Request { source: "standard input", options, tools },
            ),
            Self::Run(run) => Ok(run::read(run, options)),
            Self::Found(found) => Ok(found.read(options, tools)),
            Self::File(path) => {
                let mut reading = file::read(path, options, tools)?;
                if let Some(entry) = Entry::beside(path) {
                    neighbours::describe(&mut reading.kernels, &entry);
                }
                Ok(reading)
            }
        }
    }
}

fn entry_named_by(path: &Path) -> Option<Entry> {
    let extension = path.extension()?.to_str()?;
    if path.is_file() && ENTRY_EXTENSIONS.contains(&extension) { Entry::beside(path) } else { None }
}
