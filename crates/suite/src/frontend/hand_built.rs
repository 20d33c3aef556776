//! `ptx`: the motifs written through the typed builder.

use super::interface::{Context, Emitted, Frontend, Order};
use super::tuning;
use tilespill_core::Failure;
use tilespill_motifs::Axis;

pub struct HandBuilt;

impl Frontend for HandBuilt {
    fn name(&self) -> &'static str {
        "ptx"
    }

    fn axes(&self) -> &'static [Axis] {
        tuning::PER_THREAD_AXES
    }

    fn emit(&self, _: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
        let generator = tilespill_ptx::motifs::ALL.iter().find(|(name, _)| *name == order.motif);
        let (Some((_, generate)), Some(problem)) = (generator, order.problem) else {
            return Err(order.not_written_for(self));
        };
        let compiler = concat!("tilespill-ptx ", env!("CARGO_PKG_VERSION")).into();
        tuning::finish(&generate(order.arch, &problem.constants), order, problem, compiler, Vec::new())
    }
}
