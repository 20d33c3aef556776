//! What is known of a cubin and of each kernel in it.

use crate::sass::{Access, Census, Instruction, MachineCode, Space};
use crate::{Malformed, Unmarked, flow::Flow};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::OnceLock;
use tilespill_ptx::{Arch, scan::threads_in, setmaxnreg::Trade};

const MOST_BYTES_OF_A_STUB: usize = 2048;

/// A parsed cubin. It borrows the bytes that it was read from.
pub struct Cubin<'a> {
    /// What it was compiled for.
    pub target: Arch,
    /// The version of the ptxas that made it, where the cubin says.
    pub assembler_version: Option<String>,
    /// Its command line, where the cubin says. Flags that ptxas does not document are left out.
    pub assembler_flags: Option<String>,
    /// The PTX that `-lineinfo` leaves in it, with a NUL for each line end. Empty if there is none.
    pub embedded_ptx: &'a [u8],
    /// Its entry functions.
    pub kernels: Vec<Kernel<'a>>,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Cubin<'a> {
    /// Reads a whole cubin.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        crate::read::cubin(bytes)
    }

    /// The file itself.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The kernel with this symbol.
    pub fn kernel(&self, name: &str) -> Option<&Kernel<'a>> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

/// What a kernel was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// PTX, from any language.
    Ptx,
    /// CUDA Tile IR.
    TileIr,
}

impl Origin {
    /// As it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::TileIr => "tileir",
        }
    }
}

/// What a cubin shows of shared memory whose size is given at launch. It never holds the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicShared {
    /// The kernel cannot address any.
    Unused,
    /// The kernel loads or stores shared memory, and has no static part.
    Used,
    /// The cubin looks the same with it and without.
    NotShown,
}

/// An entry function.
pub struct Kernel<'a> {
    /// The symbol.
    pub name: &'a str,
    /// What it was compiled from.
    pub origin: Origin,
    /// Registers for each thread, as the cubin states them.
    pub registers: u32,
    /// Its frame, with those of the functions compiled with it.
    pub frame_bytes: u32,
    /// That, and the frames of its deepest chain of linked calls. A recursion counts once.
    pub call_stack_bytes: u32,
    /// Without what the driver reserves.
    pub static_shared_bytes: u32,
    /// Whether a launch must add to that.
    pub dynamic_shared: DynamicShared,
    /// Named barriers.
    pub barriers: u32,
    /// NVIDIA's virtual resource count, with which each block starts.
    pub virtual_resources: u32,
    /// From `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// From `.maxntid`.
    pub max_threads: Option<u32>,
    /// The register cap that ptxas was given.
    pub max_regs: Option<u32>,
    /// The size of each parameter, in order.
    pub parameter_bytes: Vec<u32>,
    /// Where each starts in constant bank 0.
    pub parameter_offsets: Vec<u32>,
    /// The functions that it calls and that the cubin does not hold, such as `vprintf`.
    pub externs: Vec<&'a str>,

    /// Its own code, without that of its callees.
    pub body: Body<'a>,
    /// Every function that it can reach.
    pub callees: Vec<Callee<'a>>,
    /// Whether one of those calls itself.
    pub recursive: bool,
}

impl Kernel<'_> {
    /// The block size that the kernel is compiled for.
    pub fn threads(&self) -> Option<u32> {
        self.required_block.map(threads_in).or(self.max_threads)
    }

    /// The block size that it runs with, if a launch asks for `asked`. A required block overrides that.
    pub fn threads_when_asked(&self, asked: Option<u32>) -> Option<u32> {
        self.required_block.map(threads_in).or(asked).or(self.max_threads)
    }

    /// Its `setmaxnreg` instructions. With any, its count of registers holds only at its entry.
    pub fn register_trades(&self) -> Vec<Trade> {
        let trading = self.bodies().filter(|body| body.census.may_trade_registers());
        trading.flat_map(Body::instructions).filter_map(|(_, found)| found.register_trade()).collect()
    }

    /// Whether all that it does is to print a message and trap, as a template does for a GPU that it was not written for.
    pub fn is_a_stub(&self) -> bool {
        let is_short = self.bodies().map(|body| body.range.len()).sum::<usize>() <= MOST_BYTES_OF_A_STUB;
        let only_complains = !self.externs.is_empty()
            && self.externs.iter().all(|name| ["vprintf", "__assertfail"].contains(name));
        let instructions = || self.bodies().flat_map(Body::instructions).map(|(_, instruction)| instruction);
        is_short
            && only_complains
            && instructions().any(Instruction::traps)
            && instructions().all(|it| it.global_bytes() == 0 && !it.loads_global_memory())
    }

    /// Its own body, and then its callees'.
    pub fn bodies(&self) -> impl Iterator<Item = &Body<'_>> {
        std::iter::once(&self.body).chain(self.callees.iter().map(|callee| &callee.body))
    }
}

/// A function that a kernel calls.
pub struct Callee<'a> {
    /// The symbol.
    pub name: &'a str,
    /// Its code. The saving of registers round a call is not marked, though ptxas counts it as spills.
    pub body: Body<'a>,
}

/// The code of one function.
pub struct Body<'a> {
    /// The section that holds it. Offsets count from its start.
    pub code: MachineCode<'a>,
    /// The index of that section, by which source lines are looked up.
    pub section: usize,
    /// Where in the section it lies.
    pub range: Range<u32>,
    /// The loads and stores that the register allocator added, in order of address.
    pub spills: Result<Vec<Access>, Unmarked>,
    /// For each indirect branch of the section, its offset and where it may lead.
    pub(crate) jump_tables: Vec<(u32, Vec<u32>)>,
    pub(crate) census: Census,
    pub(crate) flow: OnceLock<Flow>,
    pub(crate) other_local_accesses: OnceLock<Vec<Access>>,
}

impl<'a> Body<'a> {
    /// Its blocks and loops, without its indirect branches. Triton hands each warp its role through one
    /// of those, and goes back to it in a loop that repeats no work.
    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self))
    }

    /// Its instructions, with their offsets.
    pub fn instructions(&self) -> impl Iterator<Item = (u32, Instruction)> + use<'a> {
        self.code.instructions(self.range.clone())
    }

    /// Its loads and stores to `space`, spills or not.
    pub fn accesses(&self, space: Space) -> Vec<Access> {
        if !self.census.accesses(space) {
            return Vec::new();
        }
        self.code.accesses(self.range.clone()).filter(|access| access.space == space).collect()
    }

    /// Its local accesses that are not known to be spills: arrays, call arguments and saved registers.
    pub fn other_local_accesses(&self) -> &[Access] {
        self.other_local_accesses.get_or_init(|| {
            let marked = self.spills.as_deref().unwrap_or_default();
            let mut accesses = self.accesses(Space::Local);
            accesses
                .retain(|access| marked.binary_search_by_key(&access.offset, |spill| spill.offset).is_err());
            accesses
        })
    }
}

/// Static traffic to memory: each instruction once, whatever loop it is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Traffic {
    /// Bytes that a thread stores.
    pub store_bytes: u32,
    /// Bytes that a thread loads.
    pub load_bytes: u32,
}

impl Traffic {
    /// The traffic of those `accesses` that go to `space`.
    pub fn to(space: Space, accesses: &[Access]) -> Self {
        let mut traffic = Self::default();
        for access in accesses.iter().filter(|access| access.space == space) {
            traffic.add(*access);
        }
        traffic
    }

    /// Counts one more instruction.
    pub fn add(&mut self, access: Access) {
        if access.stores {
            self.store_bytes += access.bytes;
        } else {
            self.load_bytes += access.bytes;
        }
    }

    /// Stores and loads together.
    pub fn bytes(self) -> u32 {
        self.store_bytes.saturating_add(self.load_bytes)
    }
}
