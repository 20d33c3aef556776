//! Builds the user's kernel again as they run it, then under each variant, and keeps those that were seen to help.

mod advice;
mod advisor;
mod cliff;
mod effects;
mod least_spilling;
mod ranking;
mod search;
mod track_record;
mod variant_builder;
mod verdict;
pub mod view;

use crate::walk::module::{self, Code, UserModule};
use crate::walk::selection::Selection;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::path::Path;
use tilespill_core::{Error, Result, Skipped, Toolchain, kernel::choice::largest_clean};

pub use advice::{Advice, Advised};
pub use advisor::{AdviseOptions, Advisor};
pub use least_spilling::rewrite_in_place;
pub use ranking::Delivery;
pub use variant_builder::{ChangedModule, Launched, VariantBuilder};

#[derive(Default)]
pub struct Report {
    /// Worst first.
    pub kernels: Vec<Advised>,
    pub skipped: Vec<Skipped>,
    /// For [`Delivery::PtxFile`], the user's module with each kernel's first choice applied.
    pub changed_ptx: Option<String>,
}

/// For each of the `selections`, which differ in their GPUs.
pub fn advise(
    path: &Path,
    selections: &[Selection],
    options: &AdviseOptions,
    tools: &Toolchain,
) -> Result<Report> {
    let mut report = Report::default();
    let mut modules = Vec::new();
    for part in module::find(path, selections, tools)? {
        match part {
            Ok(input) => modules.push(input),
            Err(skipped) => report.skipped.push(skipped),
        }
    }
    if modules.len() > 1 {
        modules.retain(UserModule::may_have_a_selected_kernel);
    }
    if options.delivery == Delivery::PtxFile && !modules.is_empty() {
        require_one_ptx_module(path, &modules)?;
    }

    let mut advisor = Advisor::new(options, tools);
    advisor.progress = tools.listener.begin("trying changes", Some(modules.len()));
    let advise_on = |input| {
        let outcome = advisor.on_module(input);
        advisor.progress.advance(1);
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
        return Err(first.as_error());
    }
    report.kernels.sort_by_cached_key(|Advised { kernel, .. }| {
        (
            !kernel.figures.launches.is_false(),
            Reverse(kernel.spill_cost(&tools.prices).cycles() as u64),
            kernel.name.clone(),
            kernel.arch,
        )
    });
    offer_clean_configs(&mut report.kernels);
    Ok(report)
}

/// To each kernel with a fault, the largest of the user's other configs that has none on its GPU.
fn offer_clean_configs(kernels: &mut [Advised]) {
    let found = largest_clean(kernels.iter().filter_map(|advised| advised.kernel.as_a_candidate()));
    for advised in kernels {
        let Some(own) = advised.kernel.as_a_candidate().filter(|own| !own.is_clean()) else { continue };
        advised.largest_clean = found.iter().find(|it| it.is_among(&own)).cloned();
    }
}

fn require_one_ptx_module(path: &Path, modules: &[UserModule]) -> Result<()> {
    if let [UserModule { code: Code::Ptx(_) | Code::Ttir, .. }] = modules {
        return Ok(());
    }
    let fix = "narrow it down with --kernel and --arch, or save cubins with --cubins";
    Err(Error::input(path.display(), "--write needs an input that holds exactly one PTX module", fix))
}
