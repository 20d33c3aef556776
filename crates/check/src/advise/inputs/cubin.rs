//! Cubins. One made with `-lineinfo` holds its PTX, as those of Triton and cuTile do.

use super::input::{Code, Input, Part};
use crate::inspect::input::{Content, Request};
use crate::inspect::ptx::{embedded_in, modules};
use crate::{advise::language::Language, inspect::cubin::damaged};
use std::path::Path;
use tilespill_core::{Error, Result, files};
use tilespill_cubin::{Cubin, Origin};

pub use crate::inspect::cubin::recognises;

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Vec<Part>> {
    let beside = Path::new(request.source).with_extension("ptx");
    let lacks_ptx = Cubin::parse(content.bytes).is_ok_and(|cubin| cubin.embedded_ptx.is_empty());
    let ptx = if lacks_ptx && beside.is_file() { modules(&files::read_text(&beside)?).pop() } else { None };
    Ok(vec![Ok(input(content.bytes, ptx, request)?)])
}

/// `ptx` is what the cubin was made from, if that is at hand. Otherwise the cubin must hold it.
pub fn input(bytes: &[u8], ptx: Option<String>, request: &Request<'_>) -> Result<Input> {
    let cubin = Cubin::parse(bytes).map_err(|problem| damaged(request.source, problem))?;
    let Some(ptx) = ptx.or_else(|| embedded_in(&cubin)) else {
        let problem =
            format!("its code for {} comes with no PTX, and only that can be compiled again", cubin.target);
        let fix = "build it with -lineinfo, or with PTX for the same architecture; or give the output of `nvcc -ptx`";
        return Err(Error::input(request.source, problem, fix));
    };
    let is_for_the_gpu = request.options.arch.is_none_or(|gpu| cubin.target.cubin_loads_on(gpu));
    Ok(Input {
        source: request.source.into(),
        language: language(&cubin, &ptx),
        code: Code::Ptx(ptx),
        cubin: is_for_the_gpu.then(|| bytes.to_vec()),
        entry: None,
        stated: request.options.stated,
    })
}

/// Embedded PTX has lost its comments and the names of its source files, but the cubin has those names.
fn language(cubin: &Cubin<'_>, ptx: &str) -> Language {
    let names = |ending: &[u8]| cubin.bytes().windows(ending.len()).any(|bytes| bytes == ending);
    let states_its_block = cubin.kernels.iter().all(|kernel| kernel.required_block.is_some());
    match Language::of(ptx) {
        _ if cubin.kernels.iter().any(|kernel| kernel.origin == Origin::TileIr) => Language::TileIr,
        Language::Ptx if states_its_block && names(b".py\0") => Language::Triton,
        Language::Ptx if names(b".cu\0") => Language::Cuda,
        shown => shown,
    }
}
