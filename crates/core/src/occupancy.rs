//! Theoretical occupancy: how many blocks of a kernel fit on one SM, and what stops one more.

use serde::{Deserialize, Serialize};
use tilespill_ptx::Arch;

pub const MAX_REGISTERS: u32 = 255;
pub const MAX_THREADS: u32 = 1024;
/// The tensor memory of an SM of sm_100 and its kin.
pub const TENSOR_MEMORY_COLUMNS: u32 = 512;
/// What an SM has from sm_100 on of NVIDIA's virtual resources.
const VIRTUAL_RESOURCES: u32 = 128;
/// An SM's registers lie in four partitions, and a warp lives in one of them.
const PARTITIONS: u32 = 4;
const PARTITION_REGISTERS: u32 = 16384;
/// Registers go to a warp 256 at a time, which is 8 to a thread.
const REGISTER_STEP: u32 = 8;

/// The amounts of its cache that an SM can set aside as shared memory.
const CARVE_OUTS_KIB: [u32; 9] = [8, 16, 32, 64, 100, 132, 164, 196, 228];

/// What one SM of an architecture holds.
#[derive(Clone, Copy, Debug)]
pub struct Sm {
    pub sm: u32,
    pub warps: u32,
    pub blocks: u32,
    pub shared_kib: u32,
    /// L1 and shared memory together.
    cache_kib: u32,
    /// `None` where NVIDIA has not published them.
    pub fp32_lanes: Option<u32>,
    /// Named barriers, where they are a limit.
    barriers: Option<u32>,
}

const fn sm(
    sm: u32,
    warps: u32,
    blocks: u32,
    [shared_kib, cache_kib]: [u32; 2],
    fp32_lanes: u32,
    barriers: Option<u32>,
) -> Sm {
    Sm { sm, warps, blocks, shared_kib, cache_kib, fp32_lanes: Some(fp32_lanes), barriers }
}

pub const HOPPER: Sm = sm(90, 64, 32, [228, 256], 128, Some(64));

/// The supported architectures.
pub const SMS: &[Sm] = &[
    sm(75, 32, 16, [64, 96], 64, None),
    sm(80, 64, 32, [164, 192], 64, None),
    sm(86, 48, 16, [100, 128], 128, None),
    sm(87, 48, 16, [164, 192], 128, None),
    sm(88, 48, 16, [100, 128], 128, None),
    sm(89, 48, 24, [100, 128], 128, None),
    HOPPER,
    sm(100, 64, 32, [228, 256], 128, Some(64)),
    sm(103, 64, 32, [228, 256], 128, Some(32)),
    // A kernel may also ask for an oversized 328 KiB, which leaves 8 KiB of L1. No cubin shows that, so it is not counted.
    Sm { fp32_lanes: None, ..sm(107, 32, 16, [228, 336], 0, Some(16)) },
    sm(110, 48, 24, [228, 256], 128, Some(24)),
    sm(120, 48, 24, [100, 128], 128, Some(24)),
    sm(121, 48, 24, [100, 128], 128, Some(24)),
];

/// What one block needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockNeeds {
    pub threads: u32,
    pub registers: u32,
    /// Static and dynamic, without what the driver reserves.
    pub shared_bytes: u32,
    pub barriers: u32,
    pub tensor_memory_columns: u32,
    /// Those that it holds while it computes.
    pub virtual_resources: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
    Barriers,
    TensorMemory,
    VirtualResources,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Barriers => "barriers",
            Self::TensorMemory => "tensor memory",
            Self::VirtualResources => "virtual resources",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    pub blocks: u32,
    pub fraction: f64,
    /// On a tie, the resource that the kernel can do least about.
    pub limit: Resource,
}

impl Sm {
    pub fn of(arch: Arch) -> Option<Self> {
        SMS.iter().copied().find(|known| known.sm == arch.sm)
    }

    pub fn occupancy(&self, block: BlockNeeds) -> Occupancy {
        let warps = block.threads.div_ceil(32).max(1);
        let by_warps = if block.threads > MAX_THREADS { 0 } else { self.warps / warps };
        // `None` where the block needs none of the resource.
        let others = [
            (Resource::Blocks, Some(self.blocks)),
            (
                Resource::VirtualResources,
                VIRTUAL_RESOURCES.checked_div(block.virtual_resources).filter(|_| self.sm >= 100),
            ),
            // More blocks may be resident, but they wait in their allocation until one has ended.
            (Resource::TensorMemory, TENSOR_MEMORY_COLUMNS.checked_div(block.tensor_memory_columns)),
            (Resource::SharedMemory, self.blocks_by_shared_memory(block.shared_bytes)),
            (
                Resource::Registers,
                warps_in(PARTITION_REGISTERS, block.registers).map(|fitting| fitting / warps),
            ),
            (Resource::Barriers, self.barriers.and_then(|barriers| barriers.checked_div(block.barriers))),
        ];
        let mut limit = Resource::Warps;
        let mut blocks = by_warps;
        for (resource, fitting) in others {
            if let Some(fewer) = fitting.filter(|&fitting| fitting < blocks) {
                limit = resource;
                blocks = fewer;
            }
        }
        Occupancy { blocks, fraction: f64::from(blocks * warps) / f64::from(self.warps), limit }
    }

    /// The shared memory that the driver takes from each block.
    fn reserved_shared_bytes(&self) -> u32 {
        if self.sm >= 80 { 1024 } else { 0 }
    }

    /// The most shared memory that one block can have.
    pub fn most_shared_bytes(&self) -> u32 {
        1024 * self.shared_kib - self.reserved_shared_bytes()
    }

    /// The L1 that is left once the driver has set aside the least shared memory that these blocks fit in.
    pub fn l1_kib_beside(&self, blocks: u32, shared_bytes: u32) -> u32 {
        let needed = u64::from(blocks) * (u64::from(shared_bytes) + u64::from(self.reserved_shared_bytes()));
        let enough = CARVE_OUTS_KIB.into_iter().find(|&kib| 1024 * u64::from(kib) >= needed);
        self.cache_kib - enough.unwrap_or(self.shared_kib).min(self.shared_kib)
    }

    fn blocks_by_shared_memory(&self, bytes: u32) -> Option<u32> {
        let step = if self.sm >= 80 { 128 } else { 256 };
        let allocated = (u64::from(bytes) + u64::from(self.reserved_shared_bytes())).next_multiple_of(step);
        let blocks = (1024 * u64::from(self.shared_kib)).checked_div(allocated)?;
        Some(blocks as u32)
    }

    /// The warps that fit if only registers count.
    pub fn warps_by_registers(&self, registers: u32) -> u32 {
        warps_in(PARTITION_REGISTERS, registers).map_or(self.warps, |warps| warps.min(self.warps))
    }

    /// The most registers at which more blocks fit than now, if registers alone can do it.
    pub fn next_cliff(&self, block: BlockNeeds) -> Option<(u32, Occupancy)> {
        let wanted = self.occupancy(block).blocks + 1;
        let registers = register_budget(block.threads, wanted);
        let better = self.occupancy(BlockNeeds { registers, ..block });
        (registers > 0 && better.blocks >= wanted).then_some((registers, better))
    }
}

/// How many warps fit in four partitions of this size, unless they need no registers.
fn warps_in(partition: u32, registers: u32) -> Option<u32> {
    let per_warp = 32 * registers.min(partition).next_multiple_of(REGISTER_STEP);
    Some(PARTITIONS * partition.checked_div(per_warp)?)
}

/// The most registers that a thread may use if `blocks` blocks of `threads` are to fit on an SM.
pub fn register_budget(threads: u32, blocks: u32) -> u32 {
    let warps = threads.div_ceil(32).saturating_mul(blocks);
    let warps_per_partition = warps.div_ceil(PARTITIONS).max(1);
    let per_thread = PARTITION_REGISTERS / warps_per_partition / 32;
    (per_thread - per_thread % REGISTER_STEP).min(MAX_REGISTERS)
}

/// The largest block that can launch with this many registers a thread, on Maxwell or later.
pub fn largest_block(registers: u32, arch: Option<Arch>) -> u32 {
    // The Tegra X1 and X2 give a block half of an SM's registers at most.
    let halved = arch.is_some_and(|arch| matches!(arch.sm, 53 | 62));
    let partition = if halved { PARTITION_REGISTERS / 2 } else { PARTITION_REGISTERS };
    warps_in(partition, registers).map_or(MAX_THREADS, |warps| (32 * warps).min(MAX_THREADS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Toolchain;
    use crate::toolchain::{PINNED_CUDA, pip};
    use std::process::Command;

    #[test]
    fn budgets_and_cliffs() {
        assert_eq!(
            [register_budget(512, 1), register_budget(128, 3), register_budget(128, 1)],
            [128, 168, 255]
        );
        assert_eq!([154, 225, 64].map(|registers| largest_block(registers, None)), [384, 256, 1024]);
        assert_eq!([53, 61, 62].map(|sm| largest_block(40, Some(Arch::plain(sm)))), [768, 1024, 768]);
        let block = BlockNeeds { threads: 128, registers: 170, barriers: 1, ..BlockNeeds::default() };
        let hopper = Sm::of(Arch::plain(90)).unwrap();
        assert_eq!(
            hopper.next_cliff(block).map(|(registers, better)| (registers, better.blocks)),
            Some((168, 3))
        );
        assert_eq!(hopper.next_cliff(BlockNeeds { shared_bytes: 100_000, ..block }), None);
    }

    /// What Nsight Compute gave on a B200, as published by Deep-Learning-Profiling-Tools/Tilebench (commit 3992d1c): threads, registers,
    /// shared bytes less the driver's KiB, and the warps of an SM. Its 28 kernels have these 22 sets of figures. The columns of tensor
    /// memory, which stand before the warps, are from our builds of those kernels.
    const B200_PROFILES: [[u32; 5]; 22] = [
        [64, 255, 49208, 0, 8],
        [128, 32, 0, 0, 64],
        [128, 32, 28, 0, 64],
        [128, 64, 28, 0, 32],
        [128, 64, 18444, 0, 32],
        [128, 135, 98352, 128, 8],
        [128, 165, 65552, 64, 12],
        [128, 255, 49168, 64, 8],
        [128, 255, 98352, 128, 8],
        [128, 255, 196656, 512, 4],
        [256, 32, 32, 0, 64],
        [256, 40, 32, 0, 48],
        [256, 64, 8236, 128, 32],
        [256, 64, 53028, 128, 32],
        [256, 128, 98880, 256, 16],
        [256, 135, 147504, 256, 8],
        [256, 255, 9004, 0, 8],
        [256, 255, 57428, 32, 8],
        [256, 255, 147504, 256, 8],
        [256, 255, 229540, 512, 8],
        [256, 255, 229604, 512, 8],
        [256, 255, 229740, 512, 8],
    ];

    #[test]
    fn agrees_with_profiles_from_a_b200() {
        let b200 = Sm::of(Arch::plain(100)).unwrap();
        for profile @ [threads, registers, shared_bytes, tensor_memory_columns, warps] in B200_PROFILES {
            let block = BlockNeeds {
                threads,
                registers,
                shared_bytes,
                tensor_memory_columns,
                ..BlockNeeds::default()
            };
            assert_eq!(b200.occupancy(block).fraction, f64::from(warps) / 64.0, "{profile:?}");
        }
    }

    #[test]
    fn agrees_with_nvidias_calculator_on_every_architecture() {
        let headers =
            pip::package(&Toolchain::for_tests().cache, "nvidia-cuda-runtime", PINNED_CUDA).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let oracle = scratch.path().join("oracle");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/occupancy_oracle.cpp");
        let mut compile = Command::new("c++");
        compile
            .args(["-std=c++17", "-I"])
            .arg(headers.join("nvidia/cu13/include"))
            .arg(source)
            .arg("-o")
            .arg(&oracle);
        assert!(compile.status().unwrap().success());
        for sm in SMS {
            let output = Command::new(&oracle)
                .args([sm.sm, sm.warps, sm.shared_kib].map(|n| n.to_string()))
                .output()
                .unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.success() && text.lines().count() > 10_000, "sm_{}", sm.sm);
            for line in text.lines() {
                let numbers: Vec<u32> = line.split(' ').map(|word| word.parse().unwrap()).collect();
                let [threads, registers, shared_bytes, barriers, virtual_resources, blocks, limiters] =
                    numbers[..]
                else {
                    panic!("{line}")
                };
                let ours = sm.occupancy(BlockNeeds {
                    threads,
                    registers,
                    shared_bytes,
                    barriers,
                    virtual_resources,
                    tensor_memory_columns: 0,
                });
                assert_eq!(ours.blocks, blocks, "sm_{}: {line}", sm.sm);
                let bit = match ours.limit {
                    Resource::Warps => 1,
                    Resource::Registers => 2,
                    Resource::SharedMemory => 4,
                    Resource::Blocks => 8,
                    Resource::Barriers => 16,
                    Resource::VirtualResources => 32,
                    Resource::TensorMemory => 0,
                };
                assert!(limiters & bit != 0, "sm_{}: {line} is not limited by {:?}", sm.sm, ours.limit);
            }
        }
    }
}
