//! Applies a point's limits and math mode to PTX, the same way for every front end that emits it.

use super::interface::{Compiled, Emitted, Order};
use tilespill_core::Failure;
use tilespill_core::occupancy::{Sm, register_budget};
use tilespill_motifs::params::{APPROX, FTZ, MAX_REGS, MIN_BLOCKS, REWRITE, SMEM_SPILLING, THREADS};
use tilespill_motifs::{Axis, Params, Problem, launch::Launch};
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::{Arch, scan::Module};

/// The axes of front ends that write code for one thread.
pub const PER_THREAD_AXES: &[Axis] = &[THREADS, MAX_REGS, MIN_BLOCKS, SMEM_SPILLING, REWRITE];

/// Limits go in as directives, because ptxas ignores `--maxrregcount` beside launch bounds.
pub fn with_limits(ptx: &str, params: &Params, arch: Arch) -> Result<String, Failure> {
    let threads = params.nominal_threads();
    let min_blocks = params.get(MIN_BLOCKS);
    check_room(arch, min_blocks, threads)?;
    // `.maxnreg` overrides the launch bounds, so it must be the tighter of the two.
    let max_regs = params.get(MAX_REGS).map(|cap| cap.min(register_budget(threads, min_blocks.unwrap_or(1))));
    let tuned = edit::tune(ptx, |_, mut tuning| {
        tuning.bounds.required_block = Some([threads, 1, 1]);
        tuning.bounds.min_blocks = min_blocks;
        tuning.bounds.max_regs = max_regs;
        tuning.smem_spilling = params.flag(SMEM_SPILLING);
        Some(tuning)
    });
    Ok(if params.flag(FTZ) { edit::with_ftz(&tuned) } else { tuned })
}

/// For a user's kernel, which keeps its own directives but for those that the sweep names.
pub fn with_named_limits(ptx: &str, symbol: &str, knobs: &Params, arch: Arch) -> Result<String, Failure> {
    let module = Module::new(ptx);
    let entry = module.entry(symbol).ok_or_else(|| Failure::Build(format!("{symbol} is no kernel")))?;
    let mut tuning = Tuning::of(&module, &entry);
    let bounds = &mut tuning.bounds;
    if bounds.threads().is_none() && knobs.has(THREADS) {
        bounds.max_threads = knobs.get(THREADS);
        // As for the motifs, since bounds with no minimum of blocks invite a collapse.
        bounds.min_blocks = (!knobs.has(MIN_BLOCKS)).then_some(1);
    }
    bounds.min_blocks = knobs.get(MIN_BLOCKS).or(bounds.min_blocks);
    bounds.max_regs = knobs.get(MAX_REGS).or(bounds.max_regs);
    tuning.smem_spilling |= knobs.flag(SMEM_SPILLING);

    if let Some(threads) = bounds.threads() {
        check_room(arch, knobs.get(MIN_BLOCKS), threads)?;
        if knobs.get(MAX_REGS).or(knobs.get(MIN_BLOCKS)).is_some() {
            let budget = register_budget(threads, bounds.min_blocks.unwrap_or(1));
            bounds.max_regs = bounds.max_regs.map(|cap| cap.min(budget));
        }
    } else if knobs.get(MIN_BLOCKS).is_some() || knobs.flag(SMEM_SPILLING) {
        let why = "`min_blocks` and `smem_spilling` need launch bounds; add a `threads` axis";
        return Err(Failure::Unsupported(why.into()));
    }
    Ok(edit::tune(ptx, |other, _| (other.name == symbol).then_some(tuning)))
}

fn check_room(arch: Arch, min_blocks: Option<u32>, threads: u32) -> Result<(), Failure> {
    if let (Some(sm), Some(blocks)) = (Sm::of(arch), min_blocks)
        && (blocks > sm.blocks || blocks * threads > 32 * sm.warps)
    {
        return Err(Failure::Unsupported(format!(
            "an SM of {arch} cannot hold {blocks} blocks of {threads} threads"
        )));
    }
    Ok(())
}

/// Finishes the untuned PTX of a per-thread kernel that has the motif's plain signature.
pub fn finish(
    ptx: &str,
    order: &Order<'_>,
    problem: &Problem,
    compiler: String,
    flags: Vec<String>,
) -> Result<Emitted, Failure> {
    if ptx.contains("__local_depot") {
        return Err(Failure::Build(
            "the compiler kept the values in a local array, so there is no register pressure to measure"
                .into(),
        ));
    }
    let mut text = with_limits(ptx, order.params, order.arch)?;
    if order.params.flag(APPROX) {
        text = edit::with_approx(&text);
    }
    let compiled = Compiled::Ptx { text, target: order.arch, ptxas_flags: Vec::new() };
    let mut launch = Launch::plain(order.motif, problem, order.params.nominal_threads());
    launch.dynamic_shared_bytes = problem.dynamic_shared_bytes;
    Ok(Emitted::of_motif(compiled, launch, compiler, flags))
}
