//! One file. Its format is told by its content, never by its name.

use super::input::{Content, Options, Request};
use super::reading::{Reading, Skipped};
use super::{baseline, cubin, export, fatbin, log, neighbours, ptx, triton, wheel};
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;
use tilespill_core::files::{self, start_of};
use tilespill_core::{Error, Result, error::At, toolchain::Toolchain, triton_cache::entry::Entry};
use tilespill_cubin::host_file::is_host_file;

const KINDS: &str = "give PTX, a cubin, a fatbin, an object, program or library with device code, a wheel, a Triton or \
    Inductor cache, a build log made with `-Xptxas -v`, or an `ncu --csv` export";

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
const FORMATS: [Format; 8] = [
    Format {
        holds: Holds::MachineCode,
        recognises: |content| wheel::recognises(content.bytes),
        read: read_wheel_content,
    },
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
    Err(Error::no_code(request.source, problem, KINDS))
}

/// Whether it is a regular file for the host, which may be too large to read whole.
pub fn is_host_file_at(path: &Path) -> Result<bool> {
    Ok(path.is_file() && is_host_file(&start_of(path)?))
}

pub fn is_wheel_at(path: &Path) -> Result<bool> {
    Ok(path.is_file() && wheel::recognises(&start_of(path)?))
}

pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    if let Some(found) = read_if_device_code(path, options, tools)? {
        return Ok(found);
    }
    let source = path.display().to_string();
    Err(if is_wheel_at(path)? { wheel::no_device_code(&source) } else { fatbin::no_device_code(&source) })
}

/// `None` for a host file or a wheel with no device code.
pub fn read_if_device_code(path: &Path, options: &Options, tools: &Toolchain) -> Result<Option<Reading>> {
    let request = Request { source: &path.display().to_string(), options, tools };
    if is_wheel_at(path)? {
        return read_wheel(File::open(path).at("read", path)?, &request);
    }
    read_with_metadata(path, &request)
}

/// One file among others, in a folder or a wheel. A cubin brings the kernels of the PTX beside it that it does not stand for.
pub fn read_with_its_ptx(path: &Path, request: &Request<'_>) -> Result<Option<Reading>> {
    let ptx = path.with_extension("ptx");
    let Some(mut reading) = read_with_metadata(path, request)? else { return Ok(None) };
    // Triton loads only an entry's cubin, and compiles anew for another GPU.
    let is_tritons = ["ttir", "ttgir"].iter().any(|extension| path.with_extension(extension).exists());
    if path.extension().is_some_and(|it| it == "cubin")
        && ptx.is_file()
        && !is_tritons
        && Entry::id_beside(path).is_err()
    {
        let source = Path::new(request.source).with_extension("ptx").display().to_string();
        // Where no GPU is named, the cubin says which it is meant for.
        let arch = request.options.arch.or(reading.kernels.first().and_then(|kernel| kernel.target));
        let options = Options { arch, ..request.options.clone() };
        match read_with_metadata(&ptx, &Request { source: &source, options: &options, ..*request }) {
            Ok(of_ptx) => {
                let mut of_ptx = of_ptx.unwrap_or_default();
                if let Some(first) = of_ptx.kernels.first() {
                    reading.not_loadable.clear();
                    reading.kernels.iter_mut().for_each(|kernel| kernel.ptx_target = first.ptx_target);
                }
                of_ptx.kernels.retain(|kernel| !neighbours::is_covered_by(&reading.kernels, kernel));
                reading.add(of_ptx);
            }
            Err(error) => reading.skipped.push(Skipped { source, ..Skipped::of_path(&ptx, &error) }),
        }
    }
    Ok(Some(reading))
}

fn read_with_metadata(path: &Path, request: &Request<'_>) -> Result<Option<Reading>> {
    let options =
        Options { stated: triton::with_metadata(request.options.stated, path), ..request.options.clone() };
    let mut found = read_one_file(path, &Request { options: &options, ..*request })?;
    if let Some(reading) = &mut found {
        reading.skipped.extend(neighbours::lost_metadata(
            path,
            request.source,
            reading,
            options.arch.is_some(),
        ));
    }
    Ok(found)
}

fn read_one_file(path: &Path, request: &Request<'_>) -> Result<Option<Reading>> {
    if is_host_file_at(path)? {
        // A library can be gigabytes, of which only the device code is read.
        let file = object::ReadCache::new(File::open(path).at("read", path)?);
        return fatbin::read_host_file(&file, request);
    }
    read_content(&Content::new(&files::read(path)?), request).map(Some)
}

fn read_wheel(file: impl Read + Seek, request: &Request<'_>) -> Result<Option<Reading>> {
    let read_member = |path: &Path, source: &str| {
        // It can only be a file that is named like device code, and archives within archives might have no end.
        if is_wheel_at(path)? {
            return Err(Error::input(source, "it is an archive within an archive", "unpack the outer one"));
        }
        let mut found = read_with_its_ptx(path, &Request { source, ..*request })?;
        if let (Some(reading), Some(entry)) = (&mut found, Entry::beside(path)) {
            neighbours::describe(&mut reading.kernels, &entry);
        }
        Ok(found)
    };
    let parts = wheel::read_members(file, request.source, read_member)?;
    let has_any = !parts.is_empty();
    Ok(has_any.then(|| parts.into_iter().map(|part| part.unwrap_or_else(Reading::from)).collect()))
}

fn read_wheel_content(content: &Content<'_>, request: &Request<'_>) -> Result<Reading> {
    read_wheel(Cursor::new(content.bytes), request)?.ok_or_else(|| wheel::no_device_code(request.source))
}
