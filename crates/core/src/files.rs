//! Reading and writing files so that a crash never leaves half of one.

use crate::{Error, Result, error::At};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// The most bytes of one text file, cubin or unpacked fatbin member.
pub const MAX_INPUT_BYTES: u64 = 1 << 30;
/// Enough of a file to tell its format.
pub const START_BYTES: u64 = 4096;
/// How the names of files that are still being written begin.
pub const PARTIAL: &str = ".partial-";

/// Reads a whole file, within [`MAX_INPUT_BYTES`].
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).at("read", path)?;
    if file.metadata().at("read", path)?.len() > MAX_INPUT_BYTES {
        return Err(too_large(path));
    }
    read_all(file, path)
}

/// Its first [`START_BYTES`].
pub fn start_of(path: &Path) -> Result<Vec<u8>> {
    read_all(File::open(path).at("read", path)?.take(START_BYTES), path)
}

/// What this user may still write to the disk that holds `folder`, if it says.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Reads a stream to its end, within [`MAX_INPUT_BYTES`].
pub fn read_all(source: impl Read, name: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes).at("read", name)?;
    if bytes.len() as u64 > MAX_INPUT_BYTES { Err(too_large(name)) } else { Ok(bytes) }
}

fn too_large(path: &Path) -> Error {
    Error::input(
        path.display(),
        "it is larger than the limit of 1 GiB",
        "split it, or pass only the part that matters",
    )
}

/// Text as editors and shells save it: UTF-8, or UTF-16 behind a byte-order mark.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read(path)?))
}

/// Writes `path` whole or not at all, and makes its folder if need be.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(PARTIAL).permissions(fs::Permissions::from_mode(0o666));
    let mut partial = builder.tempfile_in(folder).at("write", path)?;
    partial.as_file_mut().write_all(bytes.as_ref()).at("write", path)?;
    partial.persist(path).map_err(io::Error::from).at("write", path)?;
    Ok(())
}

/// Writes to a place that the user named. A link there stays, and the file that it leads to is replaced as [`write`] does it.
/// A pipe or a device is written to.
pub fn write_through(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    // Such a link stands for a stream, even where that goes to a file.
    let is_a_stream =
        ["/dev/std", "/dev/fd/", "/proc/"].iter().any(|start| path.to_string_lossy().starts_with(start));
    match fs::metadata(path) {
        Ok(existing) if existing.is_file() && !is_a_stream => {
            let file = path.canonicalize().at("write", path)?;
            write(&file, bytes)?;
            fs::set_permissions(&file, existing.permissions()).at("write", path)
        }
        Err(_) if !path.is_symlink() => write(path, bytes),
        _ => fs::write(path, bytes).at("write", path),
    }
}

pub fn are_one_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

pub fn pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys") + "\n"
}

/// `value` as JSON on one line, with the line's end.
pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys") + "\n"
}

pub fn create_folder(path: &Path) -> Result<()> {
    // Once `new` was made, `new/..` would lead to files that no check has seen.
    for way_back in path.ancestors().filter(|folder| folder.ends_with("..")) {
        fs::metadata(way_back).at("create", path)?;
    }
    fs::create_dir_all(path).at("create", path)
}

/// Closes a folder, and so all that is in it, to other users.
pub fn make_private(folder: &Path) -> Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).at("make private", folder)
}

/// The SHA-256 of several parts, in hex. Lengths are hashed too, so parts cannot run together.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The start of [`digest`], which is enough to tell builds apart.
pub fn short_digest(parts: &[&[u8]]) -> String {
    digest(parts)[..16].into()
}
