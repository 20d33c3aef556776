//! Tile IR bytecode, as cuTile exports it and `tilespill lower --bytecode` writes it.

use super::input::{Code, Input, Part};
use crate::advise::bytecode::{Bytecode, is_bytecode};
use crate::advise::language::Language;
use crate::inspect::input::{Content, Request};
use tilespill_core::{Error, Result};

pub fn recognises(content: &Content<'_>) -> bool {
    is_bytecode(content.bytes)
}

pub fn read(content: &Content<'_>, request: &Request<'_>) -> Result<Vec<Part>> {
    let fix = "export it again as bytecode of version 13.4 or earlier, or give its cubin";
    let bytecode =
        Bytecode::parse(content.bytes).map_err(|problem| Error::input(request.source, problem, fix))?;
    Ok(vec![Ok(Input {
        source: request.source.into(),
        code: Code::TileIr(bytecode),
        language: Language::TileIr,
        cubin: None,
        entry: None,
        stated: request.options.stated,
    })])
}
