//! What keeps a kernel from launching, in words.

use crate::Figure;
use crate::occupancy::{MAX_THREADS, Sm, TENSOR_MEMORY_COLUMNS, largest_block};
use tilespill_cubin::Kernel;
use tilespill_ptx::Arch;
use tilespill_ptx::setmaxnreg::{Fit, Split};

/// What is known of a launch besides its cubin: from the user, a sweep, or Triton's metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stated {
    pub threads: Option<u32>,
    pub dynamic_shared_bytes: Option<u32>,
    pub tensor_memory_columns: Option<u32>,
}

/// Where one block needs more than an SM has.
pub fn problem_with_resources(
    target: Option<Arch>,
    threads: Option<u32>,
    registers: &Figure<u32>,
    shared_bytes: &Figure<u32>,
) -> Option<String> {
    if let Some(target) = target
        && let Some(sm) = Sm::of(target)
        && shared_bytes.least() > sm.most_shared_bytes()
    {
        let most = sm.most_shared_bytes();
        return Some(format!(
            "one block needs more shared memory than sm_{} has: {shared_bytes} bytes against {most}",
            target.sm
        ));
    }
    let threads = threads?;
    if threads > MAX_THREADS {
        return Some(format!("its block has {threads} threads, and the limit is {MAX_THREADS}"));
    }
    let registers = registers.value()?;
    let largest = largest_block(registers, target);
    (threads > largest).then(|| {
        format!(
            "{registers} registers leave room for {largest} threads in a block, not {threads} (error 701)"
        )
    })
}

/// Where the launch is not one that the kernel's code allows.
pub fn problem_in_code(kernel: &Kernel<'_>, stated: Stated) -> Option<String> {
    let threads = kernel.threads_when_asked(stated.threads);
    if let (Some(threads), Some(most)) = (threads, kernel.max_threads)
        && threads > most
    {
        return Some(format!("its launch bounds allow {most} threads in a block, not {threads}"));
    }
    if let Some(columns) = stated.tensor_memory_columns.filter(|&columns| columns > TENSOR_MEMORY_COLUMNS) {
        return Some(format!(
            "it needs {columns} columns of tensor memory, and an SM has {TENSOR_MEMORY_COLUMNS}"
        ));
    }
    starvation(&split_of(kernel, threads)?, kernel.registers)
}

/// What a cubin shows of a kernel's `setmaxnreg` split: the trades, but not which warps make them.
pub fn split_of(kernel: &Kernel<'_>, threads: Option<u32>) -> Option<Split> {
    let trades = kernel.register_trades();
    if trades.is_empty() {
        return None;
    }
    Some(Split::of_any(&trades, threads?))
}

/// Why a kernel that starts with `registers` would never end, if its split proves that.
pub fn starvation(split: &Split, registers: u32) -> Option<String> {
    let Fit::Starves { needs, has } = split.fit(registers) else { return None };
    Some(format!(
        "its `setmaxnreg` split needs at least {needs} registers and the block has {has}, so it asks for registers that \
         no warp gives up, and should wait for ever"
    ))
}
