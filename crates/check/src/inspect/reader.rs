//! The visitor that reads the kernels of each part.

use super::{export, log, neighbours, reading::Reading, row};
use crate::walk::format::{FileContent, ToolReport};
use crate::walk::part::{Holds, Part, Place};
use crate::walk::selection::Selection;
use crate::walk::{Findings, Walker};
use crate::why::analysis::{Build, analyse_built};
use std::path::{Path, PathBuf};
use tilespill_core::build::flags::{Flag, LINE_INFO, REG_ALLOC};
use tilespill_core::build::{Assembly, Built, Recipe};
use tilespill_core::kernel::read::{Extras, of_part_of_cubin};
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::{Error, Kernel, Result, Skipped, Toolchain, files, text::count, toolchain::ncu};
use tilespill_cubin::{Cubin, fatbin::Kind};
use tilespill_language::Language;
use tilespill_ptx::scan::Module;
use tilespill_store::formats::listing;

const SMALL_BINARY_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub struct KernelReader<'a> {
    pub selection: &'a Selection,
    pub tools: &'a Toolchain,
}

impl KernelReader<'_> {
    /// All that `walk` comes upon.
    pub fn read(
        self,
        walk: impl FnOnce(Walker<'_, Reading>) -> Result<Findings<Reading>>,
    ) -> Result<Reading> {
        let findings = walk(Walker { selection: self.selection, visitor: &|part| self.part(part) })?;
        Ok(findings.into_iter().map(|found| found.unwrap_or_else(Reading::from)).collect())
    }

    fn part(self, Part { holds, place }: &Part<'_>) -> Result<Reading> {
        let mut reading = self.code_or_report(holds, place)?;
        for kernel in &mut reading.kernels {
            note_its_place(kernel, place);
        }
        if let Some(file) = place.file {
            reading.skipped.extend(neighbours::lost_metadata(
                file,
                place.source,
                &reading,
                self.selection.arch.is_some(),
            ));
        }
        if let Some(ptx) = neighbours::ptx_that_may_be_loaded(place) {
            self.add_ptx_beside(&mut reading, &ptx, place);
        }
        Ok(reading)
    }

    fn code_or_report(self, holds: &Holds<'_>, place: &Place<'_>) -> Result<Reading> {
        let Place { source, stated, .. } = *place;
        let gpu = self.selection.arch;
        let not_loadable = |target| Reading { not_loadable: [target].into(), ..Reading::default() };
        Ok(match *holds {
            Holds::NotLoadable(target) => not_loadable(target),
            Holds::Cubin(cubin) if gpu.is_some_and(|gpu| !cubin.target.cubin_loads_on(gpu)) => {
                not_loadable(cubin.target)
            }
            Holds::Cubin(cubin) => self.cubin(cubin, place).into(),
            Holds::Ptx(text) => self.ptx(text, place)?.into(),
            Holds::TileIr(bytecode) => {
                self.build(&Recipe::of_tile_ir(bytecode, source, gpu)?, &[], place)?.into()
            }
            Holds::Ttir => {
                return Err(Error::input(
                    source,
                    "its entry has neither a cubin nor PTX",
                    "name a GPU with --arch",
                ));
            }
            Holds::Row(run, row) => row::read(run, row, source, self.selection),
            Holds::Report(ToolReport::Listing, content) => self.listing(content, source)?,
            Holds::Report(ToolReport::Export, content) => {
                self.reported(export::kernels(content.text(), source, gpu, stated)?)
            }
            Holds::Report(ToolReport::Profile, content) => {
                let text = ncu::export(content.bytes, source, self.tools.probe_limit())?;
                self.reported(export::kernels(&text, source, gpu, stated)?)
            }
            Holds::Report(ToolReport::Log, content) => {
                self.reported(log::kernels(content.text(), source, gpu, stated))
            }
        })
    }

    fn cubin(self, cubin: &Cubin<'_>, place: &Place<'_>) -> Vec<Kernel> {
        // A cubin on its own is held against the files beside it, which takes all its kernels and their digests.
        let stands_alone = place.fatbin.is_none();
        let is_small = || std::fs::metadata(place.source).is_ok_and(|it| it.len() <= SMALL_BINARY_BYTES);
        let is_of_a_large_library = !stands_alone && !is_small();
        let extras = Extras {
            digests: stands_alone || !self.selection.is_only_for_a_table,
            trip_counts: !is_of_a_large_library || self.selection.name.is_some(),
        };
        let is_wanted = |symbol: &str| stands_alone || self.selection.wants_symbol(symbol);
        let mut kernels = of_part_of_cubin(cubin, place.source, |_| place.stated, is_wanted, extras);
        kernels.iter_mut().for_each(|kernel| take_its_language(kernel, place));
        let build = Build { is_of_a_large_library, ..Build::of(cubin, place.source) };
        build.analyse(&mut kernels, self.selection, || neighbours::ptx_of(cubin, place));
        kernels
    }

    /// If `entries` names any, only those are built.
    fn build(self, recipe: &Recipe, entries: &[&str], place: &Place<'_>) -> Result<Vec<Kernel>> {
        let Built { cubin, mut kernels } = recipe.build_input_entries(entries, place.source, self.tools)?;
        kernels.iter_mut().for_each(|kernel| take_its_language(kernel, place));
        analyse_built(&mut kernels, &cubin, recipe, place.source, place.compiled.is_some(), self.selection);
        Ok(kernels)
    }

    fn ptx(self, text: &str, place: &Place<'_>) -> Result<Vec<Kernel>> {
        let mut assembly =
            Assembly::of_users_ptx(text, place.source, self.selection.arch, self.tools.ptxas(None)?)?;
        assembly.stated = place.stated;
        if assembly.flags.has(REG_ALLOC) {
            assembly.notes.push(format!(
                "it was assembled with Triton's flag {}, by ptxas {}; Triton's own may be another release",
                Flag::of_the_allocator(),
                assembly.ptxas.version
            ));
        }
        assembly.notes.extend(place.compiled.map(String::from));
        let module = Module::new(text);
        let mut entries = Vec::new();
        if self.selection.depth.is_for_peaks() {
            // It leaves the code as it is, and leads from each instruction to its line of the PTX.
            assembly.flags.set(Flag::switch(LINE_INFO));
        }
        if self.selection.name.is_some() {
            entries = module.entries();
            entries.retain(|entry| self.selection.wants_symbol(&entry.name));
            if entries.is_empty() {
                return Ok(Vec::new());
            }
        }
        let entries = Vec::from_iter(entries.iter().map(|entry| entry.name.as_str()));
        let mut kernels = self.build(&Recipe::Ptx(assembly), &entries, place)?;
        let written_for = module.target();
        kernels.iter_mut().for_each(|kernel| kernel.ptx_target = written_for);
        Ok(kernels)
    }

    /// A cubin brings the kernels of that PTX which it does not stand for.
    fn add_ptx_beside(self, reading: &mut Reading, ptx: &Path, place: &Place<'_>) {
        let source = Path::new(place.source).with_extension("ptx").display().to_string();
        let copies: Vec<PathBuf> = place.copies.iter().map(|copy| copy.with_extension("ptx")).collect();
        // Where no GPU is named, the cubin says which it is meant for.
        let gpu = self.selection.arch.or(reading.kernels.first().and_then(|kernel| kernel.target));
        let reader = KernelReader { selection: &self.selection.for_gpu(gpu), ..self };
        match reader.read(|walker| walker.file(ptx, Place { copies: &copies, ..walker.place(&source) })) {
            Ok(mut of_ptx) => {
                if let Some(first) = of_ptx.kernels.first() {
                    reading.not_loadable.clear();
                    reading.kernels.iter_mut().for_each(|kernel| kernel.ptx_target = first.ptx_target);
                }
                of_ptx.kernels.retain(|kernel| !neighbours::is_covered_by(&reading.kernels, kernel));
                reading.add(of_ptx);
            }
            Err(error) => reading.skipped.push(Skipped { source, ..Skipped::of_path(ptx, &error) }),
        }
    }

    fn reported(self, mut kernels: Vec<Kernel>) -> Reading {
        kernels.retain(|kernel| self.selection.allows_report_for(kernel.arch));
        kernels.into()
    }

    fn listing(self, content: &FileContent<'_>, source: &str) -> Result<Reading> {
        let saved = listing::read(content.text(), source)?;
        let mut skipped = saved.skipped;
        let left_out = saved.totals.map_or(0, |totals| totals.kernels.saturating_sub(saved.kernels.len()));
        if left_out > 0 {
            skipped.push(Skipped {
                source: source.into(),
                why: format!("it leaves out {} of its input", count(left_out, "kernel")),
                fix: "save it without --top and --spilling".into(),
                digest: Some(files::short_digest(&[content.bytes])),
            });
        }
        let (kernels, mut without_figures): (_, Vec<Kernel>) =
            saved.kernels.into_iter().partition(|kernel| self.selection.allows_report_for(kernel.arch));
        without_figures.retain(|kernel| {
            self.selection.arch.zip(kernel.ptx_target).is_some_and(|(gpu, ptx)| ptx.ptx_compiles_for(gpu))
        });
        let hides_code = !saved.not_loadable.is_empty();
        Ok(Reading { kernels, skipped, without_figures, hides_code, ..Reading::default() })
    }
}

/// Its place may tell what its code does not.
fn take_its_language(kernel: &mut Kernel, place: &Place<'_>) {
    let of_a_fatbin = place.fatbin.map(|_| Language::Cuda);
    kernel.language = place.entry.map(Entry::language).or(kernel.language).or(of_a_fatbin);
}

/// A kernel of a listing has its own already.
fn note_its_place(kernel: &mut Kernel, place: &Place<'_>) {
    kernel.copies.extend(place.copies.iter().map(|copy| copy.display().to_string()));
    if let Some(object) = place.object {
        kernel.member = Some(files::decode(object));
    }
    if let Some((container, _)) = place.fatbin {
        let of_ptx = container.members.iter().filter(|member| member.kind == Kind::Ptx);
        kernel.ptx_target = of_ptx.map(|member| member.target).min();
    }
    if let Some(entry) = place.entry {
        kernel.describe_by(entry);
    }
}
