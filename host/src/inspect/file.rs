//! One file. Its format is told by its content, never by its name.

use super::input::{Content, Options, Request};
use super::reading::Reading;
use super::{baseline, cubin, export, fatbin, log, ptx, triton};
use crate::base::error::{At, Error, Result};
use crate::base::files;
use crate::toolchain::Toolchain;
use std::{fs::File, io::Read, path::Path};
use tilespill_cubin::host_file::is_host_file;

const KINDS: &str = "give PTX, a cubin, a fatbin, an object, program or library with device code, a Triton or \
    Inductor cache, a build log made with `-Xptxas -v`, or an `ncu --csv` export";
/// Enough of a file to tell the binary formats.
const START_BYTES: u64 = 4096;

/// What a format holds, for commands that do more with it than list its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    MachineCode,
    Ptx,
    /// Figures that another tool, or this one, has found.
    Figures,
    /// A tool's messages, with figures among them.
    Messages,
}

pub struct Format {
    pub holds: Holds,
    recognises: fn(&Content<'_>) -> bool,
    read: fn(&Content<'_>, &Request<'_>) -> Result<Reading>,
}

/// The first that recognises a file reads it.
const FORMATS: [Format; 7] = [
    Format { holds: Holds::MachineCode, recognises: cubin::recognises, read: cubin::read },
    Format { holds: Holds::MachineCode, recognises: fatbin::recognises, read: fatbin::read },
    Format {
        holds: Holds::MachineCode,
        recognises: fatbin::recognises_host_file,
        read: fatbin::read_host_content,
    },
    Format { holds: Holds::Ptx, recognises: ptx::recognises, read: ptx::read },
    Format { holds: Holds::Figures, recognises: baseline::recognises, read: baseline::read },
    Format { holds: Holds::Figures, recognises: export::recognises, read: export::read },
    Format { holds: Holds::Messages, recognises: log::recognises, read: log::read },
];

pub fn format_of(content: &Content<'_>) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(content))
}

pub fn read_content(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    if let Some(format) = format_of(content) {
        return (format.read)(content, request);
    }
    let is_empty = content.text().trim().is_empty();
    let problem = if is_empty { "it is empty" } else { "it holds no device code and no report on any" };
    Err(Error::input(request.source, problem, KINDS))
}

pub fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).at("read", path)?.take(START_BYTES).read_to_end(&mut start).at("read", path)?;
    Ok(start)
}

/// Whether it is a regular file for the host, which may be too large to read whole.
pub fn is_host_file_at(path: &Path) -> Result<bool> {
    Ok(path.is_file() && is_host_file(&start_of(path)?))
}

pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let found = read_if_device_code(path, options, tools)?;
    found.ok_or_else(|| fatbin::no_device_code(&path.display().to_string()))
}

/// `None` for a host file with no device code.
pub fn read_if_device_code(path: &Path, options: &Options, tools: &Toolchain) -> Result<Option<Reading>> {
    let options = Options { stated: triton::with_metadata(options.stated, path), ..options.clone() };
    let request = Request { source: &path.display().to_string(), options: &options, tools };
    if is_host_file_at(path)? {
        // A library can be gigabytes, of which only the device code is read.
        let file = object::ReadCache::new(File::open(path).at("read", path)?);
        return fatbin::read_host_file(&file, &request);
    }
    read_content(&Content::new(&files::read(path)?), &request).map(Some)
}
