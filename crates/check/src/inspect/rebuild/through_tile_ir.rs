//! Building an entry again through Tile IR.

use super::build::{Built, Job};
use crate::inspect::cubin;
use tilespill_core::triton_cache::rebuilder::text_of;
use tilespill_core::triton_cache::{compiled::NotBuilt, entry::Entry, options::CompileOptions};
use tilespill_core::{assemble::tile_ir, figures::launchable::Stated, pattern};
use tilespill_cubin::Cubin;
use tilespill_ttir::{Flush, Options, Padding, Rule};

pub const ROUTE: &str = "TileSpill's lowering into NVIDIA's tileiras";
const CAVEAT: &str = "tileiras chooses the warps and registers itself, so `num_warps`, `maxnreg` and `ptx_options` \
    do not apply, and NVIDIA's own Tile IR back end for Triton may give other figures";
const OTHER_THREADS: &str = "where tileiras gave a block other threads, spills are shown for each thread and compared for the whole block";

/// Whatever fails here may be the lowering's fault, so it is never a verdict on the kernel.
pub(super) fn build(job: &Job<'_>) -> Result<Built, NotBuilt> {
    build_with(job, |_| ())
}

pub fn build_with(job: &Job<'_>, change: fn(&mut Options)) -> Result<Built, NotBuilt> {
    let mut options = options_like(&job.entry.options, job.sm);
    change(&mut options);
    let tools = job.rebuilder.tools;
    let ttir = text_of(job.entry, "ttir")?;
    let outcome = tile_ir::build(tools, &ttir, &options);
    let tile_ir::Built { cubin: bytes, warnings, .. } = outcome.map_err(|failure| match failure.into() {
        NotBuilt::Unknown(why) => NotBuilt::Unknown(format!("{ROUTE}: {why}")),
        other => other,
    })?;
    let parsed = Cubin::parse(&bytes).map_err(|problem| NotBuilt::Unknown(format!("{ROUTE}: {problem}")))?;
    // Its cubin states its block size, and all its shared memory is static.
    let stated = Stated { dynamic_shared_bytes: Some(0), ..Stated::default() };
    let kernels = cubin::kernels(&parsed, &job.entry.source(), |_| stated);
    let mut built =
        Built::of(&bytes, kernels, "TTIR", format!("{ROUTE} {}", tools.tileiras()?.version), job)?;
    built.kernel.notes.push(CAVEAT.into());
    built.kernel.notes.extend(warnings);
    let figures = &built.kernel.figures;
    if figures.threads.value() != job.entry.stated.threads && figures.warp_specialised.is_false() {
        built.kernel.notes.push(OTHER_THREADS.into());
    }
    Ok(built)
}

/// With clusters or with descriptors from the host, Tile IR takes another grid or other arguments.
pub fn takes_the_same_launch(entry: &Entry) -> bool {
    let is_one_block = entry.options.number("num_ctas").is_none_or(|blocks| blocks == 1);
    let host_descriptor = pattern!(r"tt\.func public .*!tt\.tensordesc");
    is_one_block && entry.text("ttir").is_ok_and(|ttir| !host_descriptor.is_match(&ttir))
}

/// The entry's options, as far as Tile IR has them.
fn options_like(triton: &CompileOptions, sm: u32) -> Options {
    // A build with descriptors from the host is only read, and never launched.
    let mut options = Options { host_padding: Some(Padding::Zero), ..Options::for_sm(sm) };
    options.num_ctas = triton.number("num_ctas").unwrap_or(options.num_ctas);
    options.num_stages = triton.number("num_stages").unwrap_or(options.num_stages);
    if triton.is_off("enable_reflect_ftz") {
        options.flush = Flush::Nowhere;
    }
    if triton.is_off("enable_fp_fusion") {
        options.left_out.push(Rule::Fusion);
    }
    options
}
