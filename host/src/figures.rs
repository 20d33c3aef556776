//! The static figures of one kernel: the fields that rows and `inspect` share.

use crate::cubin::{Kernel, Origin, SpillBytes};
use crate::diagnose::report::Frame;
use crate::occupancy::{Block, Resource, Sm};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilespill_ptx::Arch;

/// For each null field, why.
pub type Unknown = BTreeMap<String, String>;

const OCCUPANCY_FIELDS: [&str; 3] = ["occupancy", "occupancy_limit", "blocks_per_sm"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub threads: Option<u32>,
    pub origin: Option<Origin>,
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub spill_store_bytes: Option<u32>,
    pub spill_load_bytes: Option<u32>,
    pub shared_spill_store_bytes: Option<u32>,
    pub shared_spill_load_bytes: Option<u32>,
    /// Static and, where it is known, dynamic.
    pub shared_bytes: Option<u32>,
    pub occupancy: Option<f64>,
    pub occupancy_limit: Option<Resource>,
    pub blocks_per_sm: Option<u32>,
    pub warp_specialised: Option<bool>,
}

impl Figures {
    pub fn of(kernel: &Kernel<'_>, arch: Arch, threads: Option<u32>, dynamic_shared_bytes: u32) -> Self {
        let spills = kernel.spill_bytes();
        let spilled = |part: fn(SpillBytes) -> u32| spills.map(part);
        let mut figures = Self {
            threads,
            origin: Some(kernel.origin),
            registers: Some(kernel.registers),
            stack_bytes: Some(kernel.stack_bytes),
            spill_store_bytes: spilled(|bytes| bytes.local_stores),
            spill_load_bytes: spilled(|bytes| bytes.local_loads),
            shared_spill_store_bytes: spilled(|bytes| bytes.shared_stores),
            shared_spill_load_bytes: spilled(|bytes| bytes.shared_loads),
            shared_bytes: Some(kernel.shared_bytes.saturating_add(dynamic_shared_bytes)),
            warp_specialised: Some(kernel.warp_specialised()),
            ..Self::default()
        };
        figures.find_occupancy(arch, kernel.barriers);
        figures
    }

    /// Where the cubin does not mark its spills, the assembler's report gives the local ones.
    /// A ptxas too old to mark any is also too old to spill to shared memory.
    pub fn take_spills_from(&mut self, frame: Frame, too_old: bool) {
        (self.spill_store_bytes, self.spill_load_bytes) =
            (Some(frame.spill_store_bytes), Some(frame.spill_load_bytes));
        (self.shared_spill_store_bytes, self.shared_spill_load_bytes) =
            (too_old.then_some(0), too_old.then_some(0));
    }

    pub fn block(&self, barriers: u32) -> Option<Block> {
        Some(Block {
            threads: self.threads?,
            registers: self.registers?,
            shared_bytes: self.shared_bytes?,
            barriers,
        })
    }

    pub fn find_occupancy(&mut self, arch: Arch, barriers: u32) {
        let found = Sm::of(arch).zip(self.block(barriers)).map(|(sm, block)| sm.occupancy(block));
        self.occupancy = found.map(|found| found.fraction);
        self.occupancy_limit = found.map(|found| found.limit);
        self.blocks_per_sm = found.map(|found| found.blocks);
    }

    /// Bytes of spill stores, to local and shared memory together.
    pub fn spill_stores(&self) -> Option<u32> {
        Some(self.spill_store_bytes?.saturating_add(self.shared_spill_store_bytes.unwrap_or(0)))
    }

    pub fn spill_loads(&self) -> Option<u32> {
        Some(self.spill_load_bytes?.saturating_add(self.shared_spill_load_bytes.unwrap_or(0)))
    }

    pub fn spills(&self) -> Option<bool> {
        Some(self.spill_stores()? > 0 || self.spill_loads()? > 0)
    }

    /// A reason for each null field. `otherwise` serves where the figures themselves show none.
    pub fn unknown(&self, arch: Option<Arch>, otherwise: &str) -> Unknown {
        let serde_json::Value::Object(fields) = serde_json::json!(self) else { unreachable!("a struct") };
        let reason = |field: &str| match arch {
            _ if self.registers.is_none() || !OCCUPANCY_FIELDS.contains(&field) && field != "threads" => {
                otherwise.into()
            }
            _ if self.threads.is_none() => "the block size is not recorded; give it with --threads".into(),
            Some(arch) if Sm::of(arch).is_none() => format!("the limits of {arch} are not known"),
            None => "the architecture is not recorded; give it with --arch".into(),
            _ => otherwise.into(),
        };
        fields
            .into_iter()
            .filter(|(_, value)| value.is_null())
            .map(|(field, _)| (field.clone(), reason(&field)))
            .collect()
    }
}

/// A kernel that spills with no more registers than this, and no cap, has collapsed.
pub const COLLAPSED_REGISTERS: u32 = 64;

/// Why a cubin's spills can be unknown.
pub const UNMARKED: &str =
    "the cubin does not mark them: ptxas before 12.6 marks no spills, and later ones lose marks past 8,191";
