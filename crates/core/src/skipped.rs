//! What could not be read is named, and never passed over.

use crate::{Error, files};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A part of an input that may hold kernels, and was not read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub source: String,
    pub why: String,
    pub fix: String,
    /// Of its content, by which `diff` knows it to be the same on both sides.
    pub digest: Option<String>,
}

impl Skipped {
    /// The part of `source` that `error` is about.
    pub fn of(source: &str, error: &Error, digest: Option<String>) -> Self {
        let (why, fix) = error.cause_and_fix();
        Self { source: source.into(), why, fix, digest }
    }

    pub fn as_error(&self) -> Error {
        Error::input(&self.source, &self.why, &self.fix)
    }

    /// The file or link that `error` is about.
    pub fn of_path(path: &Path, error: &Error) -> Self {
        let content = if path.is_file() { files::read(path).ok() } else { target_of_dangling_link(path) };
        Self::of(&path.display().to_string(), error, content.map(|bytes| files::short_digest(&[&bytes])))
    }
}

/// A link to nothing holds only the name that it points to.
fn target_of_dangling_link(path: &Path) -> Option<Vec<u8>> {
    if !matches!(path.try_exists(), Ok(false)) {
        return None;
    }
    Some(path.read_link().ok()?.into_os_string().into_encoded_bytes())
}
