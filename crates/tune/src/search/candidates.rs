//! The two variants of a kernel that are timed well: the best that `run` can swap in, and a better one that it cannot.

use super::variants::VariantSearch;
use crate::replay::{baseline::Baseline, memory_use::MemoryUse};
use tilespill_check::advise::{Advice, ChangedModule, VariantBuilder};
use tilespill_core::{Result, kernel::substitution::Launches, text::count};
use tilespill_gpu::device::Device;
use tilespill_store::{captured::CapturedKernel, tuned::Rejected};

const NOT_REPRODUCED: &str = "built again unchanged, its module does not have the program's machine code, so no variant is sure to \
    compute the same; name your ptxas with --ptxas, or build with PTX for this very GPU";
const ROUNDING_NOT_HELD: &str =
    "its rounding could not be held, so its variants are tried only with --tolerance";
const NOT_ALONE: &str = "it does not build the same beside the other kernels of its module";

pub struct Candidate {
    /// For one that can be swapped in, its `code` is the whole module.
    pub advice: Advice,
    /// Made in the source, with no pinned PTX, the change may round differently.
    pub needs_its_rounding_held: bool,
    /// The PTX of that module, or why `run` cannot swap it in.
    pub ptx: Result<String, &'static str>,
}

#[derive(Default)]
pub struct Candidates {
    pub to_swap: Option<Candidate>,
    pub in_the_source: Option<Candidate>,
    pub tried: usize,
    pub rejected: Vec<Rejected>,
    /// What is said if neither wins.
    pub otherwise: String,
    /// Why some variants were not built.
    pub missing: Vec<String>,
}

/// `shapes` are all that were seen.
pub fn launches(
    builder: &VariantBuilder<'_>,
    shapes: &[&CapturedKernel],
    memory_use: &MemoryUse,
) -> Launches {
    let are_all_alike = builder.has_one_launch() && builder.kernel().figures.dynamic_shared_bytes.is_known();
    Launches {
        are_all_alike,
        may_wait: builder.may_wait(),
        follow_its_occupancy: shapes
            .iter()
            .any(|shape| shape.may_follow_its_occupancy(memory_use.reads_its_grid_size && !are_all_alike)),
    }
}

impl Candidates {
    pub fn none(why: &str) -> Self {
        Self { otherwise: why.into(), ..Self::default() }
    }

    /// `earlier` is the kernel's module with the winners of other kernels.
    pub fn find(
        builder: &VariantBuilder<'_>,
        shapes: &[Baseline<'_>],
        launches: Launches,
        earlier: Option<&ChangedModule>,
        device: &mut impl Device,
    ) -> Result<Self> {
        if !builder.is_reproduced {
            return Ok(Self::none(NOT_REPRODUCED));
        }
        if !builder.can_hold_its_rounding() && shapes.iter().any(|shape| shape.tolerant.is_none()) {
            return Ok(Self::none(ROUNDING_NOT_HELD));
        }
        let why_not_swapped = |advice: &Advice| {
            builder
                .why_not_in_its_module(advice)
                .or_else(|| launches.why_not_served(builder.kernel(), &advice.kernel))
        };
        let (variants, missing) = builder.variants()?;
        let mut search = VariantSearch::new(builder, shapes)?;
        let to_swap = search.leader(&variants, |advice| why_not_swapped(advice).is_none(), None, device)?;
        let in_the_source =
            search.leader(&variants, |advice| advice.can_be_written, to_swap.as_ref(), device)?;

        let tried = search.tried();
        let otherwise = match tried {
            0 => "no safe change gave other machine code".into(),
            _ => format!("{} tried, and none was really faster", count(tried, "variant")),
        };
        let mut candidates = Self { tried, rejected: search.rejected, otherwise, missing, ..Self::default() };
        for mut advice in to_swap.into_iter().chain(in_the_source) {
            let module = why_not_swapped(&advice)
                .map_or_else(|| builder.module_with(&advice, earlier).ok_or(NOT_ALONE), Err);
            let needs_its_rounding_held = builder.needs_its_rounding_held(&advice);
            let ptx = module.map(|ChangedModule { ptx, cubin }| {
                advice.code = cubin;
                ptx
            });
            let place = if ptx.is_ok() { &mut candidates.to_swap } else { &mut candidates.in_the_source };
            *place = Some(Candidate { advice, needs_its_rounding_held, ptx });
        }
        candidates.in_the_source.take_if(|candidate| !candidate.advice.can_be_written);
        Ok(candidates)
    }
}
