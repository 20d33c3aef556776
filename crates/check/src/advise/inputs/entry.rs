//! An entry of a Triton or Inductor cache, named by any of its files.

use super::input::{Code, Input};
use crate::inspect::ptx::{embedded_in, modules};
use crate::{advise::language::Language, inspect::cubin::damaged, inspect::input::Options};
use std::path::Path;
use tilespill_core::{Result, figures::launchable::Stated, files, triton_cache::entry::Entry};
use tilespill_cubin::Cubin;

pub fn read(entry: Entry, named_by: &Path, options: &Options) -> Result<Input> {
    let source = named_by.display().to_string();
    let mut ptx = None;
    let mut cubin = None;
    let is_for_the_gpu = options.arch.is_none_or(|gpu| gpu.sm == entry.sm);
    if is_for_the_gpu && entry.has("ptx") {
        ptx = modules(&entry.text("ptx")?).pop();
    }
    if is_for_the_gpu && entry.has("cubin") {
        let path = entry.file("cubin");
        let bytes = files::read(&path)?;
        let parsed = Cubin::parse(&bytes).map_err(|problem| damaged(&path.display().to_string(), problem))?;
        ptx = ptx.or_else(|| embedded_in(&parsed));
        cubin = Some(bytes);
    }
    let stated = Stated {
        dynamic_shared_bytes: options.stated.dynamic_shared_bytes.or(entry.stated.dynamic_shared_bytes),
        ..entry.stated
    };
    let code = ptx.map_or(Code::Ttir, Code::Ptx);
    Ok(Input { source, code, language: Language::Triton, cubin, entry: Some(entry), stated })
}
