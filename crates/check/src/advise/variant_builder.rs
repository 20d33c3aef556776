//! The variants of one kernel, unranked, for a caller that can time them.

use super::{advice::Advice, advisor::Advisor, ranking::Delivery, search::Search};
use crate::variants::subject::{Subject, VariantScope};
use crate::variants::{
    kinds::assembler::least_optimised, original::Original, original::Reproducer, rounding::Rounding,
};
use crate::walk::module::{self, UserModule};
use crate::walk::selection::Selection;
use std::path::Path;
use tilespill_core::{Error, Kernel, Result, build::Recipe, figures::digest, workload::Workload};
use tilespill_cubin::{Cubin, contents};
use tilespill_language::Language;

const MOST_PARTNERS: usize = 4;
const MOST_LESS_OPTIMISED: usize = 6;

/// A kernel as a program launches it.
pub struct Launched<'a> {
    /// The file from which it is built again.
    pub source: &'a Path,
    pub symbol: &'a str,
    /// The module that the driver ran.
    pub cubin: &'a [u8],
    /// They state what all its launches have in common.
    pub options: Selection,
    pub is_cooperative: bool,
    /// One of its launches.
    pub workload: &'a Workload,
}

/// All the kernels and variables of a program's module, with some kernels changed.
pub struct ChangedModule {
    pub ptx: String,
    pub cubin: Vec<u8>,
}

pub struct VariantBuilder<'a> {
    advisor: &'a Advisor<'a>,
    original: &'a Original,
    subject: Subject<'a>,
    /// The same kernel, as `advise` sees it.
    untimed: Subject<'a>,
    /// The unchanged build has all the code, constants and variables of the module that the program ran.
    pub is_reproduced: bool,
}

impl Advisor<'_> {
    /// Builds the kernel again as the user runs it, and then lets `work` vary it.
    pub fn with_variant_builder<T>(
        &self,
        launched: &Launched<'_>,
        scope: VariantScope,
        work: impl FnOnce(&VariantBuilder<'_>) -> Result<T>,
    ) -> Result<T> {
        let Launched { source, symbol, cubin, options, is_cooperative, workload } = launched;
        let lacks_it = || {
            Error::input(source.display(), format!("it has no kernel {symbol}"), "capture the program again")
        };
        let found =
            module::find(source, std::slice::from_ref(options), self.tools)?.pop().ok_or_else(lacks_it)?;
        let module = UserModule {
            cubin: Some(cubin.to_vec()),
            launch: Some((symbol.to_string(), Workload::clone(workload))),
            ..found.map_err(|skipped| skipped.as_error())?
        };
        let mut original =
            Reproducer { needs_the_whole_module: true, ..self.reproducer(&module) }.original()?;
        // For the names of its values.
        original.analyse(&module);
        let subject = |scope| -> Result<Subject<'_>> {
            let subjects = self.subjects(&module, &original, scope);
            let subject =
                subjects.into_iter().find(|subject| subject.kernel.name == *symbol).ok_or_else(lacks_it)?;
            Ok(Subject { may_wait: subject.may_wait || *is_cooperative, ..subject })
        };
        let (subject, untimed) =
            (subject(scope)?, Subject { tries_rewrites: false, ..subject(VariantScope::Readable)? });
        let is_reproduced =
            contents(cubin).is_ok_and(|theirs| contents(&original.cubin).is_ok_and(|ours| ours == theirs));
        work(&VariantBuilder { advisor: self, original: &original, subject, untimed, is_reproduced })
    }
}

impl VariantBuilder<'_> {
    /// The build that all changes start from.
    pub fn kernel(&self) -> &Kernel {
        self.subject.kernel
    }

    /// Whether its compiler sets its block and its dynamic shared memory.
    pub fn has_one_launch(&self) -> bool {
        (self.subject.compiler_sets_its_launch() || self.subject.language == Language::TileIr)
            && self.subject.tuning.bounds.required_block.is_some()
    }

    pub fn may_wait(&self) -> bool {
        self.subject.may_wait
    }

    pub fn can_hold_its_rounding(&self) -> bool {
        self.subject.rounding() != Rounding::Unknown
    }

    /// Each kind's variants, and the pairs that spill less than their parts. Also why any were not built.
    pub fn variants(&self) -> Result<(Vec<Advice>, Vec<String>)> {
        let Search { trials, missing, .. } = Search::of(&self.subject, Delivery::Source)?;
        Ok((trials.into_iter().map(|trial| Advice::new(&self.subject, trial)).collect(), missing))
    }

    /// The first of the `ranking` with each of the next few that set something else. The best rewrites are also built with `-O1`,
    /// under which ptxas keeps closer to their order.
    pub fn pairs(&self, ranking: &[Advice]) -> Result<Vec<Advice>> {
        let Some((leader, others)) = ranking.split_first() else { return Ok(Vec::new()) };
        let partners =
            others.iter().filter(|other| !other.variant.is_a_rewrite() || !leader.variant.is_a_rewrite());
        let with_partners = partners.map(|partner| leader.variant.and(&partner.variant));
        let with_partners =
            with_partners.filter(|pair| pair.changes() > leader.variant.changes()).take(MOST_PARTNERS);
        let rewrites =
            ranking.iter().filter(|advice| advice.variant.is_a_rewrite()).take(MOST_LESS_OPTIMISED);
        let less_optimised = rewrites.map(|rewrite| rewrite.variant.and(&least_optimised()));
        let pairs = with_partners.chain(less_optimised).map(|pair| ((), pair)).collect();
        let built = Search::default().build(&self.subject, pairs)?;
        Ok(built.into_iter().map(|(_, trial)| Advice::new(&self.subject, trial)).collect())
    }

    /// What `advise` tells the user to do. `None` if that is nothing.
    pub fn first_choice(&self) -> Result<Option<Advice>> {
        Ok(self.advisor.on_kernel(&self.untimed, self.original)?.first_choice().cloned())
    }

    /// Whether it was only the pinned PTX that kept the bits, so that the change alone may not.
    pub fn needs_its_rounding_held(&self, advice: &Advice) -> bool {
        matches!(self.subject.rounding(), Rounding::Pinned(_))
            && !advice.may_round_differently
            && !advice.variant.is_the_same_pinned_or_not(&self.subject)
    }

    /// Why the change cannot be made to this kernel alone, in the module that the program loads.
    pub fn why_not_in_its_module(&self, advice: &Advice) -> Option<&'static str> {
        if advice.variant.reorders_sums() {
            return Some("it needs another launch");
        }
        let has_neighbours = self.original.kernels.len() > 1;
        (has_neighbours && advice.variant.is_module_wide())
            .then_some("it would change the other kernels of its module too")
    }

    /// The whole module with this change, on top of the `earlier` changes to other kernels. `None` unless those kernels keep
    /// their machine code, and this one the resources that it had alone.
    pub fn module_with(&self, advice: &Advice, earlier: Option<&ChangedModule>) -> Option<ChangedModule> {
        let Subject { kernel, tools, .. } = self.subject;
        let mut recipe = self.original.recipe.clone();
        if let (Some(earlier), Recipe::Ptx(assembly)) = (earlier, &mut recipe) {
            assembly.ptx.clone_from(&earlier.ptx);
        }
        let recipe = advice.variant.apply(recipe, &self.subject).ok()?;
        let built = recipe.build(&kernel.source, tools).ok()?;
        let before = Cubin::parse(earlier.map_or(&self.original.cubin, |earlier| &earlier.cubin)).ok()?;
        let is_as_it_should_be = |after: &Kernel| {
            if after.name == kernel.name {
                after.figures == advice.after
            } else {
                after.digest == before.kernel(&after.name).map(digest)
            }
        };
        let is_sound =
            built.kernels.len() == before.kernels.len() && built.kernels.iter().all(is_as_it_should_be);
        is_sound.then_some(ChangedModule { ptx: recipe.assembly()?.ptx.clone(), cubin: built.cubin })
    }
}
