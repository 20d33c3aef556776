//! Recompiles the user's PTX under candidate changes, and keeps those that were seen to help.

mod advice;
mod kinds;
mod language;
mod ranking;
mod variant;
pub mod view;

use crate::assemble::{Failure, within_version};
use crate::base::error::{Error, Result};
use crate::inspect::input::Request;
use crate::inspect::ptx::Prepared;
use crate::inspect::record::{Inspected, worst_first};
use crate::toolchain::ptxas::Ptxas;
use language::Language;
use rayon::prelude::*;
use std::{collections::HashMap, sync::Arc};
use tilespill_ptx::{edit::Tuning, scan::Module};
use variant::{Subject, Variant};

pub use advice::Advised;

pub struct Advisor<'a> {
    original: &'a str,
    prepared: Prepared,
    request: Request<'a>,
    ptxas: Arc<Ptxas>,
}

impl<'a> Advisor<'a> {
    pub fn new(modules: &'a [String], request: Request<'a>) -> Result<Self> {
        let [original] = modules else {
            let problem = if modules.is_empty() {
                "it is not PTX, and only PTX can be compiled again"
            } else {
                "it holds several PTX modules"
            };
            let fix = "give one module, from `nvcc -ptx`, `cuobjdump -xptx all` or Triton's cache";
            return Err(Error::input(request.source, problem, fix));
        };
        let ptxas = request.tools.ptxas(None)?;
        Ok(Self { original, prepared: Prepared::new(original, &request, &ptxas)?, request, ptxas })
    }

    /// `releases` are other ptxas versions to try.
    pub fn advise(&self, releases: &[String]) -> Result<Vec<Advised>> {
        let built = self.prepared.kernels(&self.prepared.text, &[], &self.request, &self.ptxas);
        let mut kernels = built.map_err(|failure| failure.into_error(self.request.source))?;
        kernels.retain(|kernel| self.request.options.wants(kernel));
        worst_first(&mut kernels);
        let other_releases =
            if kernels.iter().any(Inspected::may_spill) { self.fetch(releases) } else { Vec::new() };

        let module = Module::new(&self.prepared.text);
        let tunings: HashMap<String, Tuning> = module
            .entries()
            .into_iter()
            .map(|entry| (entry.name.clone(), Tuning::of(&module, &entry)))
            .collect();
        let language = Language::of(self.original);
        let has_dynamic_shared = module.has_dynamic_shared();
        let advise_one = |kernel: &Inspected| {
            self.advise_on(&Subject {
                kernel,
                tuning: tunings.get(&kernel.name).copied().unwrap_or_default(),
                language,
                has_dynamic_shared,
                other_releases: &other_releases,
            })
        };
        kernels.par_iter().map(advise_one).collect()
    }

    /// A release that cannot be had is left out with a warning.
    fn fetch(&self, releases: &[String]) -> Vec<Arc<Ptxas>> {
        let tools = self.request.tools;
        let mut fetched = Vec::new();
        for release in releases.iter().filter(|release| **release != self.ptxas.version) {
            match tools.ptxas(Some(release)) {
                Ok(ptxas) => fetched.push(ptxas),
                Err(error) => {
                    tools.listener.warn(&format!("ptxas {release} is not tried: {}", error.one_line()))
                }
            }
        }
        fetched
    }

    fn advise_on(&self, subject: &Subject<'_>) -> Result<Advised> {
        let variants = kinds::all_for(subject);
        let built: Vec<Option<Inspected>> =
            variants.par_iter().map(|variant| self.build(subject, variant)).collect::<Result<_>>()?;
        let tried = variants.len();
        let trials =
            variants.into_iter().zip(built).filter_map(|(variant, after)| Some((variant, after?))).collect();
        Ok(Advised::new(subject, ranking::best_first(subject.kernel, trials), tried))
    }

    /// The kernel under one change, unless ptxas refuses it.
    fn build(&self, subject: &Subject<'_>, variant: &Variant) -> Result<Option<Inspected>> {
        let name = &subject.kernel.name;
        let ptxas = variant.release.as_ref().unwrap_or(&self.ptxas);
        let (text, _) = within_version(&variant.apply(&self.prepared.text, name), ptxas.abilities().max_ptx);
        match self.prepared.kernels(&text, &[format!("--entry={name}")], &self.request, ptxas) {
            Ok(kernels) => Ok(kernels.into_iter().find(|kernel| kernel.name == *name)),
            Err(Failure::Fatal(error)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// The user's module with each kernel's first choice applied.
    pub fn changed_ptx(&self, advised: &[Advised]) -> String {
        let mut text = self.original.to_owned();
        for one in advised.iter().filter(|one| !one.leave_it) {
            if let Some(first) = one.advice.first() {
                text = first.variant.apply(&text, &one.kernel.name);
            }
        }
        text
    }
}
