//! Tells inputs apart by their content.

use super::{Kernel, Listing, Options, SCHEMA, binary, ptx, text};
use crate::base::error::{At, Error, Result};
use crate::base::files;
use crate::diagnose::ncu;
use crate::run::{Run, folder::MANIFEST};
use crate::toolchain::Toolchain;
use rayon::prelude::*;
use std::io::Read;
use std::{collections::HashSet, fs::File, path::Path};

const KINDS: &str = "give PTX, a cubin, a fatbin, an object, program or library with device code, a Triton or Inductor cache, \
    a build log made with `-Xptxas -v`, or an `ncu --csv` export";

/// The kernels of a file or folder, or of standard input for `-`.
pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Vec<Kernel>> {
    let mut kernels = if path == Path::new("-") {
        read_bytes(&files::read_all(std::io::stdin(), path)?, "standard input", options, tools)?
    } else if path.join(MANIFEST).is_file() {
        text::kernels_of_run(&Run::read(path)?)
    } else if path.is_dir() {
        read_folder(path, options, tools)?
    } else if path.is_file() && binary::is_host_file(&start_of(path)?) {
        // A library can be gigabytes, of which only the device code is read.
        let cache = object::ReadCache::new(File::open(path).at("read", path)?);
        binary::kernels_of_host_file(&cache, &path.display().to_string(), options, tools)?
    } else {
        read_bytes(&files::read(path)?, &path.display().to_string(), options, tools)?
    };
    kernels.retain(|kernel| options.wants(&kernel.name));
    Ok(kernels)
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).at("read", path)?;
    Ok(start)
}

pub fn read_bytes(bytes: &[u8], source: &str, options: &Options, tools: &Toolchain) -> Result<Vec<Kernel>> {
    if binary::is_device_file(bytes) {
        return binary::kernels_of_device_file(bytes, source, options, tools);
    }
    if binary::is_host_file(bytes) {
        return binary::kernels_of_host_file(bytes, source, options, tools);
    }
    let text = files::decode(bytes);
    let modules = ptx::modules(&text);
    if !modules.is_empty() {
        return ptx::kernels_of_modules(&modules, source, options, tools);
    }
    let mut kernels = if text.trim_start().starts_with('{') && text.contains("\"schema\"") {
        baseline(&text, source)?
    } else if ncu::is_export(&text) {
        text::kernels_of_export(&text, source, options)?
    } else {
        Some(text::kernels_of_log(&text, source, options)).filter(|kernels| !kernels.is_empty()).ok_or_else(
            || {
                Error::input(
                    source,
                    if text.trim().is_empty() {
                        "it is empty"
                    } else {
                        "it holds no device code and no report on any"
                    },
                    KINDS,
                )
            },
        )?
    };
    kernels.retain(|kernel| options.arch.zip(kernel.arch).is_none_or(|(wanted, arch)| wanted.sm == arch.sm));
    Ok(kernels)
}

fn baseline(text: &str, source: &str) -> Result<Vec<Kernel>> {
    let damaged = |error| {
        Error::input(source, format!("it is not a whole `inspect --json` listing ({error})"), "save it again")
    };
    let listing: Listing<serde_json::Value> = serde_json::from_str(text).map_err(damaged)?;
    if listing.schema > SCHEMA {
        return Err(Error::input(
            source,
            format!("its schema is {}, and this release reads up to {SCHEMA}", listing.schema),
            "upgrade tilespill",
        ));
    }
    let kernel = |value| {
        serde_json::from_value(value)
            .map(|kernel: Kernel| Kernel { demangled: super::demangle(&kernel.name), ..kernel })
    };
    listing.kernels.into_iter().map(kernel).collect::<Result<_, _>>().map_err(damaged)
}

/// A compiler's cache: every distinct cubin and fatbin, and PTX that has no cubin beside it.
fn read_folder(root: &Path, options: &Options, tools: &Toolchain) -> Result<Vec<Kernel>> {
    let (mut paths, mut seen) = (Vec::new(), HashSet::new());
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let path = entry.map_err(std::io::Error::from).at("read", root)?.into_path();
        let lone_ptx = || {
            path.extension().is_some_and(|extension| extension == "ptx")
                && !path.with_extension("cubin").exists()
        };
        if path.is_file()
            && (lone_ptx() || binary::is_device_file(&start_of(&path)?))
            && seen.insert(files::digest(&[&files::read(&path)?]))
        {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return Err(Error::input(
            root.display(),
            "it holds no cubin, fatbin or PTX file",
            "name a Triton or Inductor cache, or the files themselves",
        ));
    }
    let read_one = |path: &std::path::PathBuf| {
        // Triton keeps a kernel's dynamic shared memory, and its block size, in a file beside it.
        let metadata = files::read_text(&path.with_extension("json"))
            .ok()
            .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
        let number = |key: &str| u32::try_from(metadata.as_ref()?[key].as_u64()?).ok();
        let threads = options.threads.or(number("num_warps").map(|warps| warps.saturating_mul(32)));
        let options = Options {
            threads,
            dynamic_shared: options.dynamic_shared.or(number("shared")),
            ..options.clone()
        };
        read_bytes(&files::read(path)?, &path.display().to_string(), &options, tools)
    };
    Ok(paths.par_iter().map(read_one).collect::<Result<Vec<_>>>()?.concat())
}
