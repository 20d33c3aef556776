//! `ptx`: the motifs written through the typed builder.

use super::{Context, Emitted, Frontend, Job, tuning};
use crate::assemble::Failure;
use crate::motif::params::Axis;

pub struct HandBuilt;

impl Frontend for HandBuilt {
    fn name(&self) -> &'static str {
        "ptx"
    }

    fn axes(&self) -> &'static [Axis] {
        tuning::PER_THREAD_AXES
    }

    fn emit(&self, _: &Context<'_>, job: &Job<'_>) -> Result<Emitted, Failure> {
        let generator = tilespill_ptx::motifs::ALL.iter().find(|(name, _)| *name == job.motif);
        let ((_, generate), workload) = generator.zip(job.workload).ok_or_else(|| job.lacking(self))?;
        let compiler = concat!("tilespill-ptx ", env!("CARGO_PKG_VERSION")).into();
        tuning::finish(&generate(job.arch, &workload.constants), job, workload, compiler, Vec::new())
    }
}
