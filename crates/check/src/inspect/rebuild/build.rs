//! One entry to build for one GPU, and what comes of it.

use crate::inspect::{input::Options, record::Inspected};
use tilespill_core::triton_cache::{compiled::NotBuilt, entry::Entry, rebuilder::Rebuilder};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub entry: &'a Entry,
    pub sm: u32,
    pub options: &'a Options,
    pub rebuilder: &'a Rebuilder<'a>,
}

pub struct Built {
    pub kernel: Inspected,
    pub cubin: Vec<u8>,
    /// The compilers, with their releases.
    pub by: String,
}

impl Built {
    /// `kernels` are those of `cubin`, and `input` is what they were built from.
    pub fn of(
        cubin: &[u8],
        kernels: Vec<Inspected>,
        input: &str,
        by: String,
        job: &Job<'_>,
    ) -> Result<Self, NotBuilt> {
        let Some(mut kernel) = kernels.into_iter().find(|kernel| kernel.name == job.entry.name) else {
            return Err(NotBuilt::Unknown(format!("its {input} holds no kernel named {}", job.entry.name)));
        };
        kernel.notes.push(format!("built again for sm_{} from the cache's {input}, by {by}", job.sm));
        Ok(Self { kernel, cubin: cubin.into(), by })
    }
}
