//! Which launches are recorded, and which recordings make room for them.

use super::buffer_store::BufferStore;
use super::pending::PendingRecording;
use super::usage::{KernelUsage, ProgramUsage};
use crate::prospect;
use tilespill_check::walk::selection::Selection;
use tilespill_core::{pattern, text::size_in_words};

/// A launch from this one on counts as steady. Triton's and Inductor's autotuners size their benchmark from the
/// second launch to the sixth, which a recording among those would spoil.
pub const STEADY_FROM: u64 = 8;
/// A kernel takes another's place only if it has taken this much more time, lest two trade places for ever.
const LEAD_TO_DISPLACE: f64 = 1.5;
/// A recording of no more than this costs too little to wait for.
const TRIFLING_BYTES: u64 = 8 << 20;
/// A share can still rise after the last launch that is offered, as the program's start-up comes to count for less.
const MAY_YET_GROW: f64 = 1.25;

pub const DISPLACED: &str =
    "kernels that took more time took its place; raise --max-kernels or --max-disk, or name it with --kernel";

#[derive(serde::Serialize)]
pub struct Budget {
    pub kernels: usize,
    pub disk_bytes: u64,
    /// Only kernels whose name contains this are recorded.
    pub name: Option<String>,
    /// Kernels that cannot be built again get what the others leave.
    pub takes_those_without_ptx: bool,
    /// A kernel that does not spill is recorded only once it has shown that it matters.
    pub passes_over_clean_kernels: bool,
    /// Configs that an autotuner seems to have discarded are treated as any other kernel.
    pub keeps_discarded: bool,
}

/// What the budget has been spent on.
#[derive(Clone, Copy)]
pub struct Spent<'a> {
    pub usage: &'a ProgramUsage,
    pub buffers: &'a BufferStore,
    /// For the recordings that are under way.
    pub promised_bytes: u64,
}

impl Budget {
    /// Why this kernel is never recorded, if it is not.
    pub fn excludes(&self, kernel: &KernelUsage) -> Option<String> {
        let symbol = &kernel.key.symbol;
        if !(Selection { name: self.name.clone(), ..Selection::default() }).wants_symbol(symbol) {
            return Some("its name does not match --kernel".into());
        }
        if pattern!(r"(?i)nccl|nvshmem").is_match(symbol) {
            return Some("it is a collective, which waits for other GPUs".into());
        }
        if let Err(why) = &kernel.key.code {
            return Some(why.clone());
        }
        (!kernel.has_ptx && !self.takes_those_without_ptx).then(|| super::no_ptx::why_not_built(symbol))
    }

    pub fn is_discarded(&self, usage: &ProgramUsage, index: usize) -> bool {
        !self.keeps_discarded && usage.is_discarded(index)
    }

    /// The kernels whose recordings must go, so that one of `bytes` fits; or why it does not.
    pub fn make_room(&self, index: usize, bytes: u64, spent: Spent<'_>) -> Result<Vec<usize>, String> {
        if bytes > self.disk_bytes {
            let (needed, allowed) = (size_in_words(bytes), size_in_words(self.disk_bytes));
            return Err(format!(
                "its buffers may take {needed}, and the budget is {allowed}; raise --max-disk"
            ));
        }
        let kernels = &spent.usage.kernels;
        let takes_a_place =
            |other: &usize| kernels[*other].recording.is_some() || kernels[*other].is_being_recorded;
        let others: Vec<usize> =
            (0..kernels.len()).filter(|&other| other != index).filter(takes_a_place).collect();

        let own_rank = self.rank(spent.usage, index, 1.0 / LEAD_TO_DISPLACE);
        let mut weaker = others.clone();
        weaker.retain(|&other| {
            !kernels[other].is_being_recorded && self.rank(spent.usage, other, 1.0) < own_rank
        });
        weaker.sort_by_key(|&other| self.rank(spent.usage, other, 1.0));
        // A second recording of a kernel is not worth another kernel's only one.
        if kernels[index].recording.is_some() {
            weaker.clear();
        }

        let mut released = Vec::new();
        for leaving in 0..=weaker.len() {
            let on_disk = spent.buffers.bytes_without(&released) + spent.promised_bytes;
            if others.len() - leaving < self.kernels && on_disk + bytes <= self.disk_bytes {
                return Ok(weaker[..leaving].to_vec());
            }
            if let Some(recording) = weaker.get(leaving).and_then(|&next| kernels[next].recording.as_ref()) {
                released.extend(recording.files());
            }
        }
        Err("the budget was spent on other kernels; raise --max-kernels or --max-disk, or name it with --kernel".into())
    }

    /// Kernels in use come first, then those that can be built again, and then those that took more time.
    fn rank(&self, usage: &ProgramUsage, index: usize, weight: f64) -> (bool, bool, u64) {
        let kernel = &usage.kernels[index];
        let nanoseconds = 1e3 * kernel.gpu_us().unwrap_or(0.0);
        (!self.is_discarded(usage, index), kernel.has_ptx, (weight * nanoseconds) as u64)
    }
}

/// Why this launch of a kernel that does not spill is not recorded, if it is not. Before it is steady, its share is not known.
pub fn why_passed_over(usage: &ProgramUsage, launch: &PendingRecording) -> Option<String> {
    if !usage.kernels[launch.kernel].may_be_passed_over || launch.most_bytes() <= TRIFLING_BYTES {
        None
    } else if launch.nth < STEADY_FROM {
        Some(format!(
            "it does not spill, and was launched fewer than {STEADY_FROM} times; --all records it all the same"
        ))
    } else {
        prospect::why_too_small(usage.share_so_far(launch.kernel).map(|share| share * MAY_YET_GROW))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::usage::ShapeKey;
    use tilespill_record::protocol::{Offer, Shape, Span};

    /// For a kernel that has taken `share` of the time, and is launched for the `nth` time on a buffer of `mib`.
    fn is_passed_over(is_clean: bool, share: f64, nth: u64, mib: u64) -> bool {
        let shape =
            Shape { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, cluster: None, cooperative: false };
        let mut usage = ProgramUsage::default();
        let index = usage.enter(
            ShapeKey { symbol: "k".into(), code: Ok("c".into()), gpu: "G".into(), sm: 90, shape },
            true,
        );
        usage.count_call(index);
        usage.kernels[index].add_time((1e6 * share) as u64);
        usage.kernels[index].may_be_passed_over = is_clean;
        usage.other_nanoseconds = (1e6 * (1.0 - share)) as u64;
        let memory = vec![Span { start: 512, end: 512 + (mib << 20) }];
        let offer = Offer { site: 0, nth, arguments: vec![512_u64.to_le_bytes().into()], memory };
        why_passed_over(&usage, &PendingRecording::new(index, offer, &[])).is_some()
    }

    #[test]
    fn much_data_is_recorded_for_a_clean_kernel_only_once_its_share_is_seen_to_be_large() {
        assert!(is_passed_over(true, 0.5, 1, 100));
        assert!(is_passed_over(true, 0.01, STEADY_FROM, 100));
        assert!(!is_passed_over(true, 0.019, STEADY_FROM, 100));
        assert!(!is_passed_over(true, 0.01, 1, 4));
        assert!(!is_passed_over(false, 0.01, 1, 100));
    }
}
