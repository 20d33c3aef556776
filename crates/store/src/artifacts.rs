//! The files of a run folder that rows name: cubins, PTX, logs and workloads, each under its digest.

use std::fs;
use std::path::{Component, Path, PathBuf};
use tilespill_core::{Error, Result, error::At, files, workload::Workload};

pub const FOLDER: &str = "artifacts";
/// The extension of a buffer's content.
pub const BUFFER: &str = "bin";
/// Hex digits of an artifact's digest that make its name.
const NAME_DIGITS: usize = 20;

/// The artifacts of the run folder at this path.
#[derive(Clone, Copy)]
pub struct Artifacts<'a>(pub &'a Path);

/// Whether a stored path stays inside its run folder, links aside.
pub fn stays_inside(stored: &str) -> bool {
    Path::new(stored).components().all(|part| matches!(part, Component::Normal(_)))
}

pub fn points_outside(place: &Path, stored: &str) -> Error {
    let problem = format!("`{stored}` points outside the run folder");
    Error::input(place.display(), problem, "use the folder as tilespill wrote it, with no links")
}

/// The stored path of an artifact with this content.
fn name_of(bytes: &[u8], extension: &str) -> String {
    if extension == BUFFER {
        return name_of_buffer(blake3::Hasher::new().update_rayon(bytes));
    }
    format!("{FOLDER}/{}.{extension}", &files::digest(&[bytes])[..NAME_DIGITS])
}

/// A program is held up while its gigabytes are hashed, and BLAKE3 can do that on all cores.
fn name_of_buffer(content: &blake3::Hasher) -> String {
    format!("{FOLDER}/{}.{BUFFER}", &content.finalize().to_hex()[..NAME_DIGITS])
}

impl Artifacts<'_> {
    /// Where a stored path leads, provided that nothing takes it out of the run folder.
    pub fn locate(self, stored: &str) -> Result<PathBuf> {
        let path = self.0.join(stored);
        let real = path.canonicalize().at("read", &path)?;
        if !stays_inside(stored) || !real.starts_with(self.0.canonicalize().at("read", self.0)?) {
            return Err(points_outside(self.0, stored));
        }
        Ok(real)
    }

    /// Whatever is there.
    pub fn read(self, stored: &str) -> Result<Vec<u8>> {
        let path = self.locate(stored)?;
        fs::read(&path).at("read", &path)
    }

    /// An artifact's bytes, if it is there and has the content that its name stands for.
    pub fn intact(self, stored: &str) -> Option<Vec<u8>> {
        let extension = stored.rsplit('.').next()?;
        self.read(stored).ok().filter(|bytes| name_of(bytes, extension) == stored)
    }

    /// The same question, for a file that may be too large to be worth reading into memory.
    pub fn is_intact(self, stored: &str) -> bool {
        if Path::new(stored).extension() != Some(BUFFER.as_ref()) {
            return self.intact(stored).is_some();
        }
        let Ok(path) = self.locate(stored) else { return false };
        blake3::Hasher::new().update_mmap_rayon(path).is_ok_and(|content| name_of_buffer(content) == stored)
    }

    /// Stores a file, and gives its path within the run folder.
    pub fn keep(self, bytes: &[u8], extension: &str) -> Result<String> {
        let name = name_of(bytes, extension);
        if !self.is_intact(&name) {
            files::write(&self.0.join(&name), bytes)?;
        }
        Ok(name)
    }

    /// Stores a workload, with copies of the files of this machine that it names.
    pub fn keep_workload(self, mut workload: Workload) -> Result<String> {
        for file in workload.files_mut() {
            let path = Path::new(file.as_str());
            let bytes = fs::read(path).at("read", path)?;
            *file = self.keep(&bytes, if tilespill_cubin::is_cubin(&bytes) { "cubin" } else { BUFFER })?;
        }
        self.keep_own_workload(&workload)
    }

    /// Stores a workload whose files are artifacts already.
    pub fn keep_own_workload(self, workload: &Workload) -> Result<String> {
        self.keep(files::json_line(workload).as_bytes(), "json")
    }

    /// A stored workload, if it is intact. The files that it names are not looked at.
    pub fn workload(self, stored: &str) -> Option<Workload> {
        Workload::parse(&files::decode(&self.intact(stored)?)).ok()
    }
}
