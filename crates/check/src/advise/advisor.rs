//! From one module to the advice on each of its kernels.

use super::advice::{Advised, Build};
use super::ranking::{self, Delivery};
use super::search::Search;
use crate::variants::original::{Original, Reproducer};
use crate::variants::subject::{Subject, VariantScope};
use crate::variants::{change::BuildStep, rounding::Rounding, variant::BuiltVariant};
use crate::walk::module::{Code, UserModule};
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};
use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::events::{Progress, Silent};
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Kernel, Result, Toolchain, build::flags::Flags, build::ptxas::FIX};
use tilespill_core::{ptx_text::embedded_in, toolchain::ptxas::Ptxas, toolchain::published};
use tilespill_cubin::Cubin;
use tilespill_language::Language;
use tilespill_ptx::{edit::Tuning, memory, scan::Module};

const HINT_AS_A_CAP: &str =
    "the hint `occupancy` was tried as the cap that it sets; give the bytecode to try every hint";

#[derive(Default)]
pub struct AdviseOptions {
    /// What their build passes to ptxas, beyond what the module shows.
    pub flags: Flags,
    /// Other releases of ptxas to try.
    pub releases: Vec<String>,
    pub delivery: Delivery,
    /// Also build the rewrites of the PTX.
    pub rewrites: bool,
}

pub struct Advisor<'a> {
    options: &'a AdviseOptions,
    pub(super) tools: &'a Toolchain,
    rebuilder: Rebuilder<'a>,
    /// It gains a step for each variant that is built.
    pub(super) progress: Box<dyn Progress>,
    /// Those of the options, fetched once a kernel needs them.
    releases: OnceLock<Vec<Arc<Ptxas>>>,
}

impl<'a> Advisor<'a> {
    pub fn new(options: &'a AdviseOptions, tools: &'a Toolchain) -> Self {
        Self {
            options,
            tools,
            rebuilder: Rebuilder::new(tools),
            progress: Box::new(Silent),
            releases: OnceLock::new(),
        }
    }

    /// For [`Delivery::PtxFile`], also gives the user's module with each kernel's first choice applied.
    pub(super) fn on_module(&self, module: &UserModule) -> Result<(Vec<Advised>, Option<String>)> {
        let options = self.options;
        let mut original = self.reproducer(module).original()?;
        original.analyse(module);
        let subjects = self.subjects(module, &original, VariantScope::Readable);
        let advise_on = |subject| self.on_kernel(subject, &original);
        let kernels: Vec<Advised> = subjects.par_iter().map(advise_on).collect::<Result<_>>()?;

        let mut changed_ptx = None;
        if let (Delivery::PtxFile, Recipe::Ptx(assembly)) = (options.delivery, &original.recipe) {
            let ptx = if let Code::Ptx(theirs) = &module.code { theirs } else { &assembly.ptx };

            let as_given = Assembly { ptx: ptx.clone(), ..assembly.clone() };
            changed_ptx = Some(self.with_first_choices(as_given, &subjects, &kernels)?);
        }
        Ok((kernels, changed_ptx))
    }

    pub(super) fn reproducer<'r>(&'r self, module: &'r UserModule) -> Reproducer<'r> {
        let Self { options, tools, rebuilder, .. } = self;
        Reproducer { module, typed_flags: &options.flags, needs_the_whole_module: false, rebuilder, tools }
    }

    pub(super) fn subjects<'s>(
        &'s self,
        module: &'s UserModule,
        original: &'s Original,
        scope: VariantScope,
    ) -> Vec<Subject<'s>> {
        let assembly = original.recipe.assembly();
        let ptx = Module::new(assembly.map_or("", |assembly| &assembly.ptx));
        let entries = ptx.entries();
        let mut subjects = Vec::new();
        for kernel in original.kernels.iter().filter(|kernel| module.selection.wants(kernel)) {
            let entry = entries.iter().find(|entry| entry.name == kernel.name);
            let mut other_releases = Vec::new();
            if let Some(own) = assembly.filter(|_| scope != VariantScope::Readable || kernel.may_spill()) {
                other_releases.extend(
                    self.releases().iter().filter(|other| other.version != own.ptxas.version).cloned(),
                );
            }
            let tuning = entry.map(|entry| Tuning::of(&ptx, entry)).unwrap_or_default();
            let may_wait = match &original.recipe {
                Recipe::Ptx(_) => entry.is_none_or(|entry| memory::may_wait_for_other_blocks(&ptx, entry)),
                Recipe::TileIr { .. } => may_wait_by_its_embedded_ptx(&original.cubin, &kernel.name),
            };
            subjects.push(Subject {
                kernel,
                recipe: &original.recipe,
                tuning,
                language: original.language,
                scope,
                holds_rounding: scope != VariantScope::Readable || self.options.delivery == Delivery::PtxFile,
                tries_rewrites: self.options.rewrites,
                is_their_build: original.reproduces(kernel) != Some(false),
                rounding: OnceLock::new(),
                may_wait,
                block_is_known: assembly.is_none_or(|assembly| assembly.stated.threads.is_some())
                    || tuning.bounds.required_block.is_some(),
                workload: module.workload_of(&kernel.name),
                entry: module.entry.as_ref(),
                other_releases,
                rebuilder: &self.rebuilder,
                progress: &*self.progress,
                tools: self.tools,
            });
        }
        subjects
    }

    /// Oldest first. A release that cannot be had is left out with a warning.
    fn releases(&self) -> &[Arc<Ptxas>] {
        self.releases.get_or_init(|| {
            let mut fetched = Vec::new();
            for release in &self.options.releases {
                match self.tools.ptxas(Some(release)) {
                    Ok(ptxas) => fetched.push(ptxas),
                    Err(error) => {
                        let warning = format!("ptxas {release} is not tried: {}", error.one_line());
                        self.tools.listener.warn(&warning);
                    }
                }
            }
            fetched.sort_by_key(|ptxas| published::numbers(&ptxas.version));
            fetched
        })
    }

    pub(super) fn on_kernel(&self, subject: &Subject<'_>, original: &Original) -> Result<Advised> {
        let search = Search::of(subject, self.options.delivery)?;
        let has_rewrites = |trials: &[BuiltVariant]| trials.iter().any(|trial| trial.variant.is_a_rewrite());
        let tried_rewrites = has_rewrites(&search.trials);
        let helpful = ranking::best_first(subject, search.trials, self.options.delivery);
        let rewrites_failed = tried_rewrites && subject.kernel.may_spill() && !has_rewrites(&helpful);

        let mut advised =
            Advised::new(subject, self.build_of(subject.kernel, original)?, helpful, search.tried);
        let kernel = &mut advised.kernel;
        if let Some(entry) = subject.entry {
            (kernel.config, kernel.choice) =
                (Some(entry.config.clone()), entry.config.as_a_choice(&entry.name));
        }
        kernel.notes.extend(search.missing.iter().map(|why| format!("some changes were not tried: {why}")));
        kernel.notes.extend(search.hazards.iter().filter_map(|hazard| hazard.note()).map(String::from));
        kernel.notes.extend(rewrites_failed.then(|| "no rewrite of its PTX spilled clearly less".into()));
        let is_tile_ir_cubin = subject.language == Language::TileIr && subject.recipe.assembly().is_some();
        if is_tile_ir_cubin && subject.has_a_fault() {
            kernel.notes.push(HINT_AS_A_CAP.into());
        }
        // PTX from inside a cubin has no line information.
        if let Some(theirs) = original.their(kernel).filter(|theirs| theirs.digest == kernel.digest) {
            kernel.spills_by_line.clone_from(&theirs.spills_by_line);
        }
        Ok(advised)
    }

    fn build_of(&self, kernel: &Kernel, original: &Original) -> Result<Build> {
        let assembler = original.recipe.assembler(self.tools)?;
        let flags = original.recipe.assembly().map(|assembly| assembly.flags.words()).unwrap_or_default();
        let reproduced = original.reproduces(kernel);
        let yours = original.their(kernel).filter(|_| reproduced == Some(false));
        Ok(Build { assembler, flags, reproduced, yours: yours.map(|yours| yours.figures.clone()) })
    }

    /// `assembly` holds the user's own text. Each of `subjects` has its advice at the same place in `advised`.
    fn with_first_choices(
        &self,
        assembly: Assembly,
        subjects: &[Subject<'_>],
        advised: &[Advised],
    ) -> Result<String> {
        let mut recipe = Recipe::Ptx(assembly);
        for (subject, advised) in subjects.iter().zip(advised) {
            let Kernel { demangled, source, .. } = subject.kernel;
            let rewrite = advised.advice.iter().find(|advice| advice.variant.is_a_rewrite());
            let why_not = match rewrite.or(advised.first_choice()) {
                Some(rewrite) if rewrite.variant.is_a_rewrite() => {
                    recipe = rewrite
                        .variant
                        .apply(recipe, subject)
                        .map_err(|failure| failure.into_error(source, FIX))?;
                    let change = &rewrite.ptx_change;
                    self.tools
                        .listener
                        .warn(&format!("time {demangled} before you keep it. The change is to {change}"));
                    continue;
                }
                None if subject.tries_rewrites && subject.kernel.may_spill() => {
                    "no rewrite helps, and no other change is known to win"
                }
                _ if advised.leave_it || advised.advice.is_empty() => continue,

                _ if subject.rounding() == Rounding::Unknown => {
                    "its rounding cannot be held, so a change may alter its results"
                }
                Some(first) if first.variant.is_all_in(BuildStep::Ptx) => {
                    recipe = first
                        .variant
                        .apply(recipe, subject)
                        .map_err(|failure| failure.into_error(source, FIX))?;
                    continue;
                }
                _ => "no change to its PTX alone is known to win",
            };
            self.tools.listener.warn(&format!("{demangled} is written as it was: {why_not}"));
        }
        Ok(recipe.assembly().map(|changed| changed.ptx.clone()).unwrap_or_default())
    }
}

/// tileiras leaves its PTX in the cubin. Without that, nothing is ruled out.
fn may_wait_by_its_embedded_ptx(cubin: &[u8], symbol: &str) -> bool {
    let ptx = Cubin::parse(cubin).ok().and_then(|cubin| embedded_in(&cubin)).unwrap_or_default();
    let module = Module::new(&ptx);
    module.entry(symbol).is_none_or(|entry| memory::may_wait_for_other_blocks(&module, &entry))
}
