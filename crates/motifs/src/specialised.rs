//! `specialised`: `matmul` with a warpgroup that only fetches, and a `setmaxnreg` split as its axis.

use crate::problem::{Motif, Shapes};
use crate::product::{K, M, N};
use crate::{Axis, Params, Problem, matmul, params::Steps};
use tilespill_ptx::motifs::{CONSUMERS, DEPTH, PRODUCERS};
use tilespill_ptx::setmaxnreg::{LEAST, MOST, STEP};
use tilespill_ptx::{Arch, Suffix};

const BLOCK: u32 = PRODUCERS + CONSUMERS;
/// What each thread of such a block starts with. A producer can only give, and a consumer only take.
const EVEN_SHARE: u32 = 168;

const THREADS: Axis = Axis::number("threads", BLOCK, BLOCK, Steps::MultiplesOf(1), BLOCK);
const CONSUMER_REGS: Axis =
    Axis::number("consumer_regs", EVEN_SHARE, MOST, Steps::MultiplesOf(STEP), EVEN_SHARE);
/// Unset, it is what the consumers leave.
const PRODUCER_REGS: Axis =
    Axis::optional("producer_regs", LEAST, EVEN_SHARE, Steps::MultiplesOf(STEP), None);

pub const SPECIALISED: Motif = Motif {
    name: "specialised",
    axes: &[M, N, K, THREADS, CONSUMER_REGS, PRODUCER_REGS],
    check_size,
    target_of_own_kernels,
    elements_through_memory: None,
    problem,
};

fn check_size(params: &Params, shapes: Shapes) -> Result<(), String> {
    if shapes == Shapes::Tiles {
        return Err("a compiler of tiles chooses its own split, so this is written only for `ptx`".into());
    }
    matmul::check_warp_tiles(params.size(), CONSUMERS)
}

fn target_of_own_kernels(params: &Params, arch: Arch) -> Result<Arch, String> {
    if arch.sm < 90 {
        return Err("`setmaxnreg` needs sm_90".into());
    }
    matmul::check_spilling(params)?;
    let suffix = if arch.suffix == Suffix::Plain { Suffix::Specific } else { arch.suffix };
    Ok(Arch { suffix, ..arch })
}

fn problem(params: &Params) -> Problem {
    let consumer = params.number(CONSUMER_REGS);
    let left_over = (BLOCK * EVEN_SHARE).saturating_sub(CONSUMERS * consumer) / PRODUCERS;
    let producer = params.get(PRODUCER_REGS).unwrap_or(left_over.max(LEAST));
    let mut problem = matmul::problem(params, CONSUMERS, DEPTH);
    problem.constants.extend([("PRODUCER_REGS", producer), ("CONSUMER_REGS", consumer)]);
    problem.producer_warps = PRODUCERS / 32;
    problem
}
