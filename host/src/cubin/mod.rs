//! Reads cubins in process: resources from their attributes, spills from their marks and code.
//!
//! NVIDIA does not publish the format. What is relied on here is tested against ptxas, nvdisasm and
//! cuobjdump, and described in docs/cubins.md.

mod attributes;
mod elf;
pub mod fatbin;
pub mod flow;
pub mod lines;
pub mod sass;
#[cfg(test)]
mod tests;

use sass::{Access, Code, Space};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use tilespill_ptx::{Arch, scan::threads_in};

pub use elf::is_cubin;

/// Why bytes could not be read as device code.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl From<object::Error> for Malformed {
    fn from(error: object::Error) -> Self {
        Self(format!("it is cut off or damaged ({error})"))
    }
}

/// What a kernel was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Ptx,
    TileIr,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::TileIr => "tileir",
        }
    }
}

pub struct Cubin<'a> {
    pub target: Arch,
    /// The version of the ptxas that made it, where the cubin says.
    pub assembler_version: Option<String>,
    /// Whether that ptxas marks spills at all.
    pub marks_spills: bool,
    pub kernels: Vec<Kernel<'a>>,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        elf::parse(bytes)
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel<'a>> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

/// An entry function.
pub struct Kernel<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub registers: u32,
    pub stack_bytes: u32,
    /// Static, without what the driver reserves.
    pub shared_bytes: u32,
    pub barriers: u32,
    pub required_block: Option<[u32; 3]>,
    pub max_threads: Option<u32>,
    /// The register cap that ptxas was given.
    pub max_regs: Option<u32>,
    pub parameter_bytes: Vec<u32>,
    /// The index of its code's section.
    pub section: usize,
    /// The entry's own code and, after it, that of the functions compiled with it.
    pub code: Code<'a>,
    /// Where in `code` those functions lie.
    pub subroutines: Vec<Range<u32>>,
    /// The entry's own spill instructions. `None` if the assembler was too old to mark them.
    pub spills: Option<Vec<Spill>>,
    pub callees: Vec<Callee<'a>>,
    pub recursive: bool,
}

/// A function that a kernel calls.
#[derive(Clone)]
pub struct Callee<'a> {
    pub name: &'a str,
    pub spills: Option<SpillBytes>,
    /// All its local accesses. ptxas counts the saving of registers round a call as spills, but does not mark it.
    pub local: SpillBytes,
}

/// One instruction that the register allocator added.
#[derive(Clone, Copy, Debug)]
pub struct Spill {
    pub offset: u32,
    pub access: Access,
}

/// Static spill traffic: each instruction once, whatever loop it is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpillBytes {
    pub local_stores: u32,
    pub local_loads: u32,
    pub shared_stores: u32,
    pub shared_loads: u32,
}

impl SpillBytes {
    pub fn stores(self) -> u32 {
        self.local_stores + self.shared_stores
    }

    pub fn loads(self) -> u32 {
        self.local_loads + self.shared_loads
    }
}

impl FromIterator<Access> for SpillBytes {
    fn from_iter<I: IntoIterator<Item = Access>>(accesses: I) -> Self {
        let mut total = Self::default();
        for access in accesses {
            *match (access.space, access.stores) {
                (Space::Local, true) => &mut total.local_stores,
                (Space::Local, false) => &mut total.local_loads,
                (Space::Shared, true) => &mut total.shared_stores,
                (Space::Shared, false) => &mut total.shared_loads,
            } += access.bytes;
        }
        total
    }
}

impl Kernel<'_> {
    pub fn spill_bytes(&self) -> Option<SpillBytes> {
        Some(self.spills.as_ref()?.iter().map(|spill| spill.access).collect())
    }

    /// The block size that the kernel is compiled for.
    pub fn threads(&self) -> Option<u32> {
        self.required_block.map(threads_in).or(self.max_threads)
    }

    /// Where the entry's own code ends.
    pub fn own_end(&self) -> u32 {
        self.subroutines.iter().map(|range| range.start).min().unwrap_or(self.code.bytes())
    }

    /// The entry's own instructions, with their offsets.
    pub fn own_instructions(&self) -> impl Iterator<Item = (u32, sass::Instruction)> {
        self.code.instructions(0..self.own_end())
    }

    /// All of the entry's local-memory accesses: spills, arrays and call frames alike.
    pub fn local_accesses(&self) -> impl Iterator<Item = Spill> {
        let access = |(offset, instruction): (u32, sass::Instruction)| {
            Some(Spill { offset, access: instruction.access()? })
        };
        self.own_instructions().filter_map(access).filter(|found| found.access.space == Space::Local)
    }

    /// Whether its warps trade registers at run time, so that the count at entry misleads.
    pub fn warp_specialised(&self) -> bool {
        self.own_instructions().any(|(_, instruction)| instruction.sets_register_count())
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
