//! Whether one build of a kernel can take the place of another.

use crate::occupancy::{BlockNeeds, MAX_THREADS, Sm};
use crate::{Kernel, files};
use tilespill_cubin::DynamicShared;

/// A block has no more shared memory than this, unless the program asks for more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;

/// What holds for every launch that a program makes of a kernel, whether it was seen or not.
#[derive(Clone, Copy, Default)]
pub struct Launches {
    /// Its compiler sets the block and the dynamic shared memory, as Triton does.
    pub are_all_alike: bool,
    pub may_wait: bool,
    /// The program asks how many blocks fit, so its grid, and with that the order of its sums, may follow from the answer.
    pub follow_its_occupancy: bool,
}

impl Launches {
    /// Why `after` cannot be loaded in the place of `before` without the program's knowing.
    pub fn why_not_served(self, before: &Kernel, after: &Kernel) -> Option<&'static str> {
        let [before, after] = [before, after].map(|kernel| self.at_their_most_resident(kernel));
        let [old, new] = [&before.figures, &after.figures];
        if old.dynamic_shared_bytes != new.dynamic_shared_bytes
            || (self.are_all_alike && old.threads != new.threads)
        {
            return Some("it needs another launch");
        }
        if takes_smaller_blocks(&before, &after) {
            return Some("the original takes larger blocks");
        }
        // Triton asks for more if its dynamic shared memory alone needs that. The driver gives it unasked if the static does.
        let is_given_more = [new.dynamic_shared_bytes.least(), after.static_shared_bytes()]
            .iter()
            .any(|&it| it > DEFAULT_SHARED_BYTES);
        let has_room =
            self.are_all_alike && (new.shared_bytes.least() <= DEFAULT_SHARED_BYTES || is_given_more);
        if after.static_shared_bytes() > before.static_shared_bytes() && !has_room {
            return Some("the original takes more dynamic shared memory");
        }
        let has_fewer = fewer_blocks_fit(&before, &after, self.are_all_alike);
        if self.may_wait && has_fewer {
            return Some("its blocks may wait for each other, and fewer of them would be resident");
        }
        let has_others = has_fewer || fewer_blocks_fit(&after, &before, self.are_all_alike);
        (self.follow_its_occupancy && has_others)
            .then_some("the program asks for its occupancy, which would change")
    }

    /// A launch that was not seen may pass no dynamic shared memory.
    fn at_their_most_resident(self, kernel: &Kernel) -> Kernel {
        let mut kernel = kernel.clone();
        if !self.are_all_alike {
            let static_bytes = kernel.static_shared_bytes();
            kernel.figures.set_shared(static_bytes, DynamicShared::Unused, None);
        }
        kernel
    }
}

pub fn takes_smaller_blocks(before: &Kernel, after: &Kernel) -> bool {
    after.largest_block.unwrap_or(0) < before.largest_block.unwrap_or(MAX_THREADS)
}

/// At the block size that each has if that is known, and else at any that `before` takes. What is not known counts against `after`.
pub fn fewer_blocks_fit(before: &Kernel, after: &Kernel, block_is_known: bool) -> bool {
    let has_more_shared = after.static_shared_bytes() > before.static_shared_bytes();
    if has_more_shared && !after.figures.shared_bytes.is_known() {
        return true;
    }
    let has_fewer = |[old, new]: [u32; 2]| match (blocks_an_sm(before, old), blocks_an_sm(after, new)) {
        (Some(old), Some(new)) => new < old,
        _ => {
            has_more_shared
                || old != new
                || after.figures.registers.least() > before.figures.registers.least()
        }
    };
    match [before, after].map(|kernel| kernel.figures.threads.value()) {
        [Some(old), Some(new)] if block_is_known => has_fewer([old, new]),
        _ => (32..=before.largest_block.unwrap_or(MAX_THREADS).next_multiple_of(32))
            .step_by(32)
            .any(|threads| has_fewer([threads; 2])),
    }
}

/// The blocks that an SM would hold if the kernel had other registers and more shared memory.
pub fn blocks_with(kernel: &Kernel, registers: u32, more_shared_bytes: u32) -> Option<u32> {
    blocks_of(kernel, kernel.figures.threads.value()?, registers, more_shared_bytes)
}

fn blocks_an_sm(kernel: &Kernel, threads: u32) -> Option<u32> {
    blocks_of(kernel, threads, kernel.figures.registers.value()?, 0)
}

/// With the least shared memory that it can have. Named barriers are left out, since no change alters them.
fn blocks_of(kernel: &Kernel, threads: u32, registers: u32, more_shared_bytes: u32) -> Option<u32> {
    let figures = &kernel.figures;
    let block = BlockNeeds {
        threads,
        registers,
        shared_bytes: figures.shared_bytes.least() + more_shared_bytes,
        barriers: 0,
        tensor_memory_columns: figures.tensor_memory_columns.least(),
        virtual_resources: figures.virtual_resources.least(),
    };
    Some(Sm::of(kernel.target?)?.occupancy(block).blocks)
}

/// Unlike the hash, this tells apart modules whose variables or launch bounds differ.
pub fn digest_of_contents(cubin: &[u8]) -> String {
    let Ok(contents) = tilespill_cubin::contents(cubin) else { return files::short_digest(&[cubin]) };
    files::short_digest(&Vec::from_iter(contents.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes])))
}
