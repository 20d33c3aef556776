//! The parts of one file.

use super::format::{DEVICE_EXTENSIONS, FileContent, InputFormat};
use super::part::{Holds, Part, Place};
use super::{fatbin, selection::Selection, tritonparse, wheel};
use rayon::prelude::*;
use std::fs::File;
use std::io::Cursor;
use std::path::Path;
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::{Error, Result, Skipped, error::At, files, kernel, ptx_text, triton};
use tilespill_cubin::Extent;
use tilespill_ptx::scan::Module;

const KINDS: &str = "give PTX, a .cu or .rs file, a cubin, a fatbin, an object, program or library with device code, a wheel, \
                     a Triton or Inductor cache, Tile IR bytecode, TTIR, a build log made with `-Xptxas -v`, or the output of ncu or `cuobjdump -res-usage`";

/// What a visitor made of each part, and the parts that were skipped, in the order of the input.
pub type Findings<T> = Vec<Result<T, Skipped>>;

pub struct Walker<'a, T> {
    pub selection: &'a Selection,
    /// It is called on several threads.
    pub visitor: &'a (dyn Fn(&Part<'_>) -> Result<T> + Sync),
}

impl<T> Clone for Walker<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Walker<'_, T> {}

impl<T: Send> Walker<'_, T> {
    pub fn place(self, source: &str) -> Place<'_> {
        Place { source, stated: self.selection.stated, ..Place::default() }
    }

    pub(super) fn visit(self, holds: Holds<'_>, place: Place<'_>) -> Result<T> {
        (self.visitor)(&Part { holds, place })
    }

    pub fn file(self, path: &Path, place: Place<'_>) -> Result<Findings<T>> {
        let place = Place { stated: triton::with_metadata(place.stated, path), ..place };
        // A library or a wheel can be gigabytes, of which only the device code is read.
        let open = || File::open(path).at("read", path);
        match format_at(path)? {
            Some(InputFormat::Wheel) => wheel::walk(open()?, place.source, self),
            Some(InputFormat::HostFile) => {
                fatbin::walk_host_file(Extent::of_file(&open()?).at("read", path)?, place, self)
            }
            _ => self.content(&FileContent::new(&files::read(path)?), Place { file: Some(path), ..place }),
        }
    }

    /// Its cubin, or its PTX if it has no cubin.
    pub fn entry(self, entry: &Entry) -> Findings<T> {
        let source = entry.source();
        let place = Place { entry: Some(entry), ..self.place(&source) };
        let outcome = match entry.code_file() {
            Some(path) => self.file(&path, place),
            None => self.visit(Holds::Ttir, place).map(|found| vec![Ok(found)]),
        };
        outcome.unwrap_or_else(|error| vec![Err(Skipped::of_path(Path::new(&source), &error))])
    }

    /// One of many in a folder or a wheel, most of whose programs and libraries have no device code.
    pub(super) fn file_among_others(self, path: &Path, place: Place<'_>) -> Result<Findings<T>> {
        let is_meant_to_have_some =
            DEVICE_EXTENSIONS.iter().any(|it| place.source.ends_with(&format!(".{it}")));
        match self.file(path, place) {
            Err(error) if error.is_for_lack_of_code() && !is_meant_to_have_some => Ok(Vec::new()),
            findings => findings,
        }
    }

    pub fn content(self, content: &FileContent<'_>, place: Place<'_>) -> Result<Findings<T>> {
        let only = |holds| Ok(vec![Ok(self.visit(holds, place)?)]);
        match InputFormat::of(content) {
            Some(InputFormat::Wheel) => wheel::walk(Cursor::new(content.bytes), place.source, self),
            Some(InputFormat::Cubin) => {
                only(Holds::Cubin(&kernel::read::parse(content.bytes, place.source)?))
            }
            Some(InputFormat::Fatbin) => fatbin::walk(content.bytes.into(), place, self),
            Some(InputFormat::HostFile) => fatbin::walk_host_file(content.bytes.into(), place, self),
            Some(InputFormat::TileIr) => only(Holds::TileIr(content.bytes)),
            Some(InputFormat::Ptx) => self.ptx(&ptx_text::modules(content.text()), place),
            Some(InputFormat::Tritonparse) => tritonparse::walk(content.bytes, place.source, self),
            Some(InputFormat::TritonIr) => Err(Error::input(
                place.source,
                "it is Triton's IR, which is compiled only from a file that is named as such",
                "save it as kernel.ttir, or as kernel.ttgir if it has layouts, and name that file",
            )),
            Some(InputFormat::Report(report)) => only(Holds::Report(report, content)),
            None if content.text().trim().is_empty() => {
                Err(Error::no_code(place.source, "it is empty", KINDS))
            }
            None => Err(Error::no_code(place.source, "it holds no device code and no report on any", KINDS)),
        }
    }

    pub(super) fn ptx(self, modules: &[String], place: Place<'_>) -> Result<Findings<T>> {
        if let [only] = modules {
            return Ok(vec![Ok(self.visit(Holds::Ptx(only), place)?)]);
        }
        // Of several modules, those written for a later GPU than the one asked for are not for it.
        let visit = |text: &String| {
            let holds = match Module::new(text).target().zip(self.selection.arch) {
                Some((target, gpu)) if !target.ptx_compiles_for(gpu) => Holds::NotLoadable(target),
                _ => Holds::Ptx(text),
            };
            self.visit(holds, Place { file: None, ..place }).map(Ok)
        };
        modules.par_iter().map(visit).collect()
    }
}

/// That of a regular file, if it is a binary one. A pipe can be read only once.
pub fn format_at(path: &Path) -> Result<Option<InputFormat>> {
    Ok(if path.is_file() { InputFormat::of_start(&files::start_of(path)?) } else { None })
}
