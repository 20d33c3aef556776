//! Builds the user's kernel again as they run it, then under each variant, and keeps those that were seen to help.

mod advice;
mod advisor;
mod bytecode;
mod effects;
mod flags;
mod inputs;
mod kinds;
mod language;
mod original;
mod ranking;
mod recipe;
mod release;
mod rounding;
mod safety;
mod search;
mod track_record;
mod variant;
mod verdict;
pub mod view;
mod workshop;

use crate::inspect::reading::Skipped;
use inputs::{Code, Input};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::path::Path;
use tilespill_core::{Error, Result, toolchain::Toolchain};

pub use advice::{Advice, Advised};
pub use advisor::{Advisor, Wishes};
pub use flags::Flags;
pub use ranking::Route;
pub use safety::Launches;
pub use variant::Reach;
pub use workshop::{ChangedModule, Launched, Workshop};

pub use bytecode::Bytecode;

#[derive(Default)]
pub struct Report {
    /// Worst first.
    pub kernels: Vec<Advised>,
    pub skipped: Vec<Skipped>,
    /// For [`Route::PtxFile`], the user's module with each kernel's first choice applied.
    pub changed_ptx: Option<String>,
}

pub fn advise(path: &Path, wishes: &Wishes, tools: &Toolchain) -> Result<Report> {
    let mut report = Report::default();
    let mut modules = Vec::new();
    for part in inputs::read(path, &wishes.options, tools)? {
        match part {
            Ok(input) => modules.push(input),
            Err(skipped) => report.skipped.push(skipped),
        }
    }
    if modules.len() > 1 {
        modules.retain(|input| input.may_have_a_kernel_for(&wishes.options));
    }
    if wishes.route == Route::PtxFile && !modules.is_empty() {
        require_one_ptx_module(path, &modules)?;
    }

    let advisor = Advisor::new(wishes, tools);
    let progress = tools.listener.begin("trying changes", Some(modules.len()));
    let advise_on = |input| {
        let outcome = advisor.on_module(input);
        progress.advance(1);
        outcome
    };
    let outcomes: Vec<_> = modules.par_iter().map(advise_on).collect();
    for (input, outcome) in modules.iter().zip(outcomes) {
        match outcome {
            Ok((kernels, changed_ptx)) => {
                report.kernels.extend(kernels);
                report.changed_ptx = changed_ptx;
            }
            Err(error @ Error::Input { .. }) => report.skipped.push(Skipped::of(&input.source, &error, None)),
            Err(error) => return Err(error),
        }
    }
    if let Some(first) = report.skipped.first().filter(|_| report.kernels.is_empty()) {
        return Err(Error::input(&first.source, &first.why, &first.fix));
    }
    report.kernels.sort_by_cached_key(|Advised { kernel, .. }| {
        (
            !kernel.figures.launches.is_false(),
            Reverse(kernel.spill_cycles(&tools.prices) as u64),
            kernel.name.clone(),
        )
    });
    Ok(report)
}

fn require_one_ptx_module(path: &Path, modules: &[Input]) -> Result<()> {
    if let [Input { code: Code::Ptx(_), .. }] = modules {
        return Ok(());
    }
    let fix = "narrow it down with --kernel and --arch, or save cubins with --cubins";
    Err(Error::input(path.display(), "--write needs an input that holds exactly one PTX module", fix))
}
