//! The rewrite that spills least, for a caller that takes one build and no list of changes.

use super::ranking::{self, is_clearly_less};
use super::search::Search;
use crate::variants::kinds::rewrites::{self, Rewrites};
use crate::variants::subject::{Subject, VariantScope};
use std::sync::OnceLock;
use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::events::Silent;
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Failure, Toolchain};
use tilespill_language::Language;
use tilespill_ptx::{edit::Tuning, scan::Module};

/// Rewrites a kernel that spills, with the registers, the resident blocks and the ptxas that it has. Gives what was done, or why
/// nothing was.
pub fn rewrite_in_place(
    assembly: &mut Assembly,
    symbol: &str,
    tools: &Toolchain,
) -> Result<Option<String>, Failure> {
    let recipe = Recipe::Ptx(assembly.clone());
    let (kernel, _) = recipe.build_kernel(symbol, symbol, tools)?;
    if !kernel.may_spill() {
        return Ok(None);
    }
    let module = Module::new(&assembly.ptx);
    let subject = Subject {
        kernel: &kernel,
        recipe: &recipe,
        tuning: module.entry(symbol).map(|entry| Tuning::of(&module, &entry)).unwrap_or_default(),
        language: Language::Ptx,
        scope: VariantScope::Readable,
        holds_rounding: true,
        tries_rewrites: true,
        is_their_build: true,
        rounding: OnceLock::new(),
        // So no block is lost.
        may_wait: true,
        block_is_known: kernel.figures.threads.is_known(),
        workload: None,
        entry: None,
        other_releases: Vec::new(),
        rebuilder: &Rebuilder::new(tools),
        progress: &Silent,
        tools,
    };
    let Rewrites { variants, refusals } = rewrites::for_its_own_blocks(&subject);
    let built =
        Search::default().build(&subject, variants.into_iter().map(|variant| ((), variant)).collect())?;
    let helpful =
        built.into_iter().map(|(_, trial)| trial).filter(|trial| is_clearly_less(trial.cost, subject.cost()));
    let Some(best) = helpful.min_by_key(ranking::order) else {
        return Ok(Some(refusals.into_iter().next().unwrap_or("no rewrite of its PTX spilled less".into())));
    };
    if let Recipe::Ptx(rewritten) = best.variant.apply(recipe.clone(), &subject)? {
        *assembly = rewritten;
    }
    Ok(Some(format!("its PTX was rewritten (`{}`)", best.variant.key())))
}
