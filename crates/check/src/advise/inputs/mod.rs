//! What `advise` takes. Each kind of input gives code that can be built again, and the user's own build of it.

mod binary;
mod cubin;
mod entry;
mod input;
mod ptx;
mod tile_ir;

use crate::inspect::input::{Content, Options, Request};
use crate::inspect::reading::Skipped;
use crate::inspect::{file, folder, triton, wheel};
use std::fs::File;
use std::path::Path;
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::{Error, Result, error::At, files, toolchain::Toolchain};
use tilespill_store::{MANIFEST, captured::KERNELS};

pub use input::{Code, Input, Part};

const KINDS: &str = "give PTX, a Triton or Inductor cache, a cubin made with -lineinfo, a binary that embeds PTX, \
    or Tile IR bytecode, which `tilespill lower --bytecode` makes of TTIR";

struct Format {
    recognises: fn(&Content<'_>) -> bool,
    read: fn(&Content<'_>, &Request<'_>) -> Result<Vec<Part>>,
}

/// The first that recognises a file reads it.
const FORMATS: [Format; 4] = [
    Format { recognises: cubin::recognises, read: cubin::read },
    Format { recognises: binary::recognises, read: binary::read },
    Format { recognises: tile_ir::recognises, read: tile_ir::read },
    Format { recognises: ptx::recognises, read: ptx::read },
];

pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Vec<Part>> {
    if path.join(MANIFEST).is_file() && path.join(KERNELS).is_dir() {
        return read_folder(&path.join(KERNELS), options, tools);
    }
    if path.join(MANIFEST).is_file() {
        let fix = "name the `ptx` of one of its rows, which lies under artifacts/";
        return Err(Error::input(path.display(), "it is a run folder", fix));
    }
    if path.is_dir() {
        return read_folder(path, options, tools);
    }
    if let Some(entry) = Entry::beside(path) {
        return Ok(vec![Ok(entry::read(entry, path, options)?)]);
    }
    let parts = read_file(path, options, tools)?;
    parts.ok_or_else(|| Error::input(path.display(), "it has no section of device code", KINDS))
}

fn read_folder(root: &Path, options: &Options, tools: &Toolchain) -> Result<Vec<Part>> {
    let found = folder::Found::in_folder(root, options)?;
    let mut parts: Vec<Part> = found.skipped.into_iter().map(Err).collect();
    for entry in found.entries.into_iter().filter(|entry| options.wants_symbol(&entry.name)) {
        let path = entry.file(if entry.has("cubin") { "cubin" } else { "json" });
        parts.push(entry::read(entry, &path, options).map_err(|error| Skipped::of_path(&path, &error)));
    }
    for path in found.files {
        match read_file(&path, options, tools) {
            Ok(of_file) => parts.extend(of_file.into_iter().flatten()),
            Err(error) => parts.push(Err(Skipped::of_path(&path, &error))),
        }
    }
    Ok(parts)
}

/// `None` for a host file or a wheel with no device code.
fn read_file(path: &Path, options: &Options, tools: &Toolchain) -> Result<Option<Vec<Part>>> {
    let options = Options { stated: triton::with_metadata(options.stated, path), ..options.clone() };
    let request = Request { source: &path.display().to_string(), options: &options, tools };
    if !file::is_wheel_at(path)? {
        return read_one_file(path, &request);
    }
    let read_member = |path: &Path, source: &str| read_one_file(path, &Request { source, ..request });
    let members = wheel::read_members(File::open(path).at("read", path)?, request.source, read_member)?;
    let has_any = !members.is_empty();
    let parts = members.into_iter().flat_map(|member| member.unwrap_or_else(|skipped| vec![Err(skipped)]));
    Ok(has_any.then(|| parts.collect()))
}

fn read_one_file(path: &Path, request: &Request<'_>) -> Result<Option<Vec<Part>>> {
    if file::is_host_file_at(path)? {
        // A library can be gigabytes, of which only the device code is read.
        return binary::read_host_file(&object::ReadCache::new(File::open(path).at("read", path)?), request);
    }
    let bytes = files::read(path)?;
    let content = Content::new(&bytes);
    let Some(format) = FORMATS.iter().find(|format| (format.recognises)(&content)) else {
        return Err(Error::input(request.source, "it holds no code that can be compiled again", KINDS));
    };
    (format.read)(&content, request).map(Some)
}
