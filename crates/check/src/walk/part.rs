//! What a visitor is given.

use super::format::{FileContent, ToolReport};
use std::path::{Path, PathBuf};
use tilespill_core::{Stated, triton_cache::entry::Entry};
use tilespill_cubin::Cubin;
use tilespill_cubin::fatbin::{Container, Member};
use tilespill_motifs::params::Value;
use tilespill_ptx::Arch;
use tilespill_store::{Point, Row, Run, captured::CHANGE};

pub struct Part<'a> {
    pub holds: Holds<'a>,
    pub place: Place<'a>,
}

pub enum Holds<'a> {
    Cubin(&'a Cubin<'a>),
    /// One module.
    Ptx(&'a str),
    TileIr(&'a [u8]),
    /// An entry of a Triton cache that has lost its cubin and its PTX.
    Ttir,
    Row(&'a Run, &'a Row),
    Report(ToolReport, &'a FileContent<'a>),
    /// Code for this target, which the selected GPU cannot load.
    NotLoadable(Arch),
}

/// Where a part lies, and what is known of it from there.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    /// The name of its input, for its kernels and for messages.
    pub source: &'a str,
    /// The file that holds it and nothing else, beside which others may say more of it.
    pub file: Option<&'a Path>,
    /// The user named that very file.
    pub is_named: bool,
    /// How its source was compiled, if that was done here.
    pub compiled: Option<&'a str>,
    /// The other files of a folder that have the same content.
    pub copies: &'a [PathBuf],
    /// The object that holds it, if the file is an archive.
    pub object: Option<&'a [u8]>,
    pub fatbin: Option<(&'a Container<'a>, &'a Member<'a>)>,
    pub entry: Option<&'a Entry>,
    /// By the user, or else by Triton's metadata.
    pub stated: Stated,
}

impl Place<'_> {
    /// The file of the same name with this extension, if there is one.
    pub fn beside(&self, extension: &str) -> Option<PathBuf> {
        self.file.map(|file| file.with_extension(extension)).filter(|path| path.is_file())
    }
}

/// The name of a row's kernel, which tells it from the others of its run.
pub fn name_of(row: &Row) -> String {
    let Point { motif, frontend, assembler, mut params, .. } = row.point.clone();
    if let Some(words) = &row.change_in_words {
        params = params.with(CHANGE, Value::Word(words.clone()));
    }
    format!("{motif} {frontend} {assembler} {params}")
}
