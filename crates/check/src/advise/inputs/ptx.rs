//! PTX, also several modules from `cuobjdump -ptx`. A cubin of the same name beside it is taken for its build.

use super::input::{Code, Input, Part};
use crate::inspect::input::{Content, Request};
use crate::{advise::language::Language, inspect::ptx::modules};
use std::path::Path;
use tilespill_core::{Result, files};
use tilespill_ptx::scan::Module;

pub use crate::inspect::ptx::recognises;

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Vec<Part>> {
    let mut modules = modules(content.text());
    let beside = Path::new(request.source).with_extension("cubin");
    if let [only] = &modules[..]
        && beside.is_file()
        && let Ok(input) =
            crate::advise::inputs::cubin::input(&files::read(&beside)?, Some(only.clone()), request)
    {
        return Ok(vec![Ok(input)]);
    }
    // Of several modules, those written for a later GPU than the one asked for are not for it.
    if let Some(gpu) = request.options.arch.filter(|_| modules.len() > 1) {
        modules.retain(|ptx| Module::new(ptx).target().is_none_or(|stated| stated.ptx_compiles_for(gpu)));
    }
    Ok(modules.into_iter().map(|ptx| Ok(input(ptx, request))).collect())
}

pub fn input(ptx: String, request: &Request<'_>) -> Input {
    Input {
        source: request.source.into(),
        language: Language::of(&ptx),
        code: Code::Ptx(ptx),
        cubin: None,
        entry: None,
        stated: request.options.stated,
    }
}
