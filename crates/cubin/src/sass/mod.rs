//! Just enough of the 16-byte machine instructions of sm_70 and later.

mod census;
mod constants;
mod operands;
mod word;

pub(crate) use census::Census;
pub(crate) use constants::{Clobbered, Constants};
pub use operands::{Guard, Operands, Register, STACK_POINTER, Work};
use std::ops::Range;
use tilespill_ptx::setmaxnreg::Trade;
pub(crate) use word::Word;

/// The size of every instruction.
pub const INSTRUCTION_BYTES: u32 = 16;

/// The content of one code section.
#[derive(Clone, Copy)]
pub struct MachineCode<'a> {
    bytes: &'a [u8],
    sm: u32,
}

impl<'a> MachineCode<'a> {
    /// Code for this architecture, as the 90 of sm_90.
    pub fn new(bytes: &'a [u8], sm: u32) -> Self {
        Self { bytes, sm }
    }

    /// As it lies in the cubin.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// In bytes.
    pub fn size(self) -> u32 {
        self.bytes.len() as u32
    }

    /// Before Volta, instructions had another form, and none is read.
    pub fn readable(self) -> bool {
        self.sm >= 70
    }

    /// The instruction that starts at `offset`.
    pub fn at(self, offset: u32) -> Option<Instruction> {
        if !self.readable() || !offset.is_multiple_of(INSTRUCTION_BYTES) {
            return None;
        }
        let word = self.bytes.get(offset as usize..)?.first_chunk()?;
        Some(Instruction { bits: u128::from_le_bytes(*word), sm: self.sm })
    }

    /// The instructions in `range`, with their offsets.
    pub fn instructions(self, range: Range<u32>) -> impl Iterator<Item = (u32, Instruction)> + use<'a> {
        range.step_by(INSTRUCTION_BYTES as usize).map_while(move |offset| Some((offset, self.at(offset)?)))
    }

    /// The load or store at `offset`.
    pub fn access_at(self, offset: u32) -> Option<Access> {
        self.at(offset)?.access(offset)
    }

    /// The loads and stores in `range`.
    pub fn accesses(self, range: Range<u32>) -> impl Iterator<Item = Access> + use<'a> {
        self.instructions(range).filter_map(|(offset, instruction)| instruction.access(offset))
    }
}

/// The memory that a load or a store goes to. Those that go to global memory are not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The thread's own frame.
    Local,
    /// The block's shared memory.
    Shared,
    /// Wherever its pointer leads, which may be either of those.
    Generic,
}

/// One load or store instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Where it stands in its section.
    pub offset: u32,
    /// What it reads or writes.
    pub space: Space,
    /// False for a load.
    pub stores: bool,
    /// For each thread.
    pub bytes: u32,
}

/// Where an instruction can send the warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// To this offset.
    Branch(u32),
    /// To the function at this offset.
    Call(u32),
    /// An exit or a return.
    Leave,
}

/// One machine instruction.
#[derive(Clone, Copy)]
pub struct Instruction {
    bits: u128,
    sm: u32,
}

// The low nine bits name the operation; the three above them give the kinds of its operands.
const OPERATION_BITS: u32 = 9;
const FMUL: u32 = 0x020;
const FADD: u32 = 0x021;
const FFMA: u32 = 0x023;
const FFMA2: u32 = 0x049;
const FMUL2: u32 = 0x04a;
const FADD2: u32 = 0x04b;
const HMMA: u32 = 0x03c;
const UVIRTCOUNT: u32 = 0x04c;
const UMOV: u32 = 0x082;
const CALL_REL: u32 = 0x144;
const BRA: u32 = 0x147;
const BRX: u32 = 0x149;
const EXIT: u32 = 0x14d;
const RET: u32 = 0x150;
const BRXU: u32 = 0x158;
const BPT: u32 = 0x15c;
const NANOSLEEP: u32 = 0x15d;
const LDG_256: u32 = 0x17e;
const LD: u32 = 0x180;
const LDG: u32 = 0x181;
const LDL: u32 = 0x183;
const LDS: u32 = 0x184;
const ST: u32 = 0x185;
const STG: u32 = 0x186;
const STL: u32 = 0x187;
const STS: u32 = 0x188;
const SYNCS: u32 = 0x1a7;
/// sm_107 waits so on uniform registers.
const USYNCS: u32 = 0x1bf;
/// `cp.async`.
const LDGSTS: u32 = 0x1ae;
const UTMALDG: u32 = 0x1b4;
const USETMAXREG: u32 = 0x1c8;
const UTCATOMSWS: u32 = 0x1e3;
/// `tcgen05.mma` of every type.
const UTCMMA: u32 = 0x1ea;
const HGMMA: u32 = 0x1f0;
/// The kind of operands with which `UMOV` takes a constant, and that with which `UTCATOMSWS` is `FIND_AND_SET`.
const WITH_A_CONSTANT: u32 = 4;
const FIND_AND_SET: u32 = 2;
/// The predicate that is always true, not negated.
const ALWAYS: u32 = 7;

/// They only say which operands stay in a cache.
const REUSE_FLAGS: u128 = 0xf << 122;

/// Where an operand's fields begin.
#[derive(Clone, Copy)]
struct Factor {
    register: u32,
    sign: u32,
    absolute: u32,
}

impl Factor {
    const FIRST: Self = Self { register: 24, sign: 72, absolute: 73 };
    const MIDDLE: Self = Self { register: 32, sign: 63, absolute: 62 };
    const UPPER: Self = Self { register: 64, sign: 75, absolute: 74 };
}

impl Instruction {
    fn field(self, first: u32, width: u32) -> u32 {
        ((self.bits >> first) & ((1 << width) - 1)) as u32
    }

    fn operation(self) -> u32 {
        self.field(0, OPERATION_BITS)
    }

    fn access(self, offset: u32) -> Option<Access> {
        let (space, stores) = match self.operation() {
            STL => (Space::Local, true),
            LDL => (Space::Local, false),
            STS => (Space::Shared, true),
            LDS => (Space::Shared, false),
            ST => (Space::Generic, true),
            LD => (Space::Generic, false),
            _ => return None,
        };
        Some(Access { offset, space, stores, bytes: self.width() })
    }

    fn width(self) -> u32 {
        // Unsigned and signed bytes and halves, then 32, 64 and 128 bits.
        [1, 1, 2, 2, 4, 8, 16, 16][self.field(73, 3) as usize]
    }

    /// The bytes that it moves to or from global memory for each thread. What TMA moves is not in the code.
    pub fn global_bytes(self) -> u32 {
        if matches!(self.operation(), LDG | STG | LDGSTS) { self.width() } else { 0 }
    }

    /// Or may, through a generic pointer.
    pub fn loads_global_memory(self) -> bool {
        matches!(self.operation(), LDG | LDG_256 | LD)
    }

    /// The constant that a load or a store adds to its base register. For a spill, that is its place in the frame.
    pub fn displacement(self) -> u32 {
        self.field(40, 24)
    }

    /// The transfer of an instruction at `offset`, and whether it is always taken.
    pub fn transfer(self, offset: u32) -> Option<(Transfer, bool)> {
        let target = || {
            // A signed count of words from the next instruction. From Hopper on, its low byte lies apart.
            let high = ((self.bits << 46) as i128 >> 80) as i64;
            let words = if self.sm >= 90 { high << 8 | i64::from(self.field(16, 8)) } else { high };
            u32::try_from(i64::from(offset) + i64::from(INSTRUCTION_BYTES) + 4 * words).ok()
        };
        let transfer = match self.operation() {
            BRA => Transfer::Branch(target()?),
            CALL_REL => Transfer::Call(target()?),
            EXIT | RET => Transfer::Leave,
            _ => return None,
        };
        // Besides its guard, a branch may test a second predicate, a uniform one, or divergence.
        let plain_branch = self.field(9, 3) == 4 && self.field(32, 2) == 0;
        let unguarded = self.field(12, 4) == ALWAYS && self.field(87, 4) == ALWAYS;
        Some((transfer, unguarded && (self.operation() != BRA || plain_branch)))
    }

    /// The f32 products that it computes in each thread, fused or not.
    pub fn products(self) -> u32 {
        match self.operation() {
            FMUL | FFMA => 1,
            FMUL2 | FFMA2 if self.sm >= 100 => 2,
            _ => 0,
        }
    }

    /// Its bits, with a fused product spelt in one way whichever factor comes first and whichever has the sign.
    pub fn in_normal_form(self) -> u128 {
        if self.operation() != FFMA {
            return self.bits;
        }
        // A constant or a uniform register always takes the middle of the instruction, and a register that it displaces moves up.
        let (second, second_is_register) = match self.field(9, 3) {
            1 => (Factor::MIDDLE, true),
            2 | 3 | 7 => (Factor::UPPER, true),
            _ => (Factor::MIDDLE, false),
        };
        let first = Factor::FIRST;
        let bit = |place: u32| self.bits >> place & 1;
        let mut bits = self.bits & !(REUSE_FLAGS | 1 << first.sign | 1 << second.sign);
        bits |= (bit(first.sign) ^ bit(second.sign)) << second.sign;
        let registers = [first.register, second.register].map(|place| u128::from(self.field(place, 8)));
        if second_is_register && bit(first.absolute) == bit(second.absolute) && registers[0] > registers[1] {
            let difference = registers[0] ^ registers[1];
            bits ^= difference << first.register | difference << second.register;
        }
        bits
    }

    /// Whether its GPU has integer operations on pairs of registers, and the uniform operations that came with them.
    fn has_wide_integers(self) -> bool {
        self.sm == 107 || self.sm >= 120
    }

    /// For f32 arithmetic, whether it flushes denormals to zero.
    pub fn flushes_to_zero(self) -> Option<bool> {
        let adds = self.operation() == FADD || (self.operation() == FADD2 && self.sm >= 100);
        (adds || self.products() > 0).then(|| self.field(80, 1) == 1)
    }

    /// Whether it is a product on the tensor cores: of fp16 into registers, or of any type into tensor memory.
    pub fn is_matrix_product(self) -> bool {
        match self.operation() {
            HMMA => true,
            HGMMA => self.sm == 90,
            UTCMMA => self.sm >= 100,
            _ => false,
        }
    }

    /// If it tries to allocate tensor memory, the uniform register that says how much.
    pub(crate) fn allocates_by(self) -> Option<u32> {
        let allocates = self.sm >= 100 && self.operation() == UTCATOMSWS && self.field(9, 3) == FIND_AND_SET;
        allocates.then(|| self.field(32, 8))
    }

    /// If it sets a uniform register to a constant, the two of them.
    pub(crate) fn uniform_constant(self) -> Option<(u32, u32)> {
        let sets_one = self.operation() == UMOV && self.field(9, 3) == WITH_A_CONSTANT;
        sets_one.then(|| (self.field(16, 8), self.field(32, 32)))
    }

    pub(crate) fn branches_indirectly(self) -> bool {
        matches!(self.operation(), BRX | BRXU)
    }

    pub(crate) fn traps(self) -> bool {
        self.operation() == BPT
    }

    pub(crate) fn sleeps(self) -> bool {
        self.operation() == NANOSLEEP
    }

    pub(crate) fn frees_virtual_resources(self) -> bool {
        self.sm >= 100 && self.operation() == UVIRTCOUNT
    }

    /// Whether it arrives at an mbarrier or waits for one.
    pub fn uses_mbarrier(self) -> bool {
        self.sm >= 90 && matches!(self.operation(), SYNCS | USYNCS)
    }

    /// Whether it loads a tile through a tensor map.
    pub fn loads_through_tma(self) -> bool {
        self.sm >= 90 && self.operation() == UTMALDG
    }

    /// What it does, if it is a `setmaxnreg`.
    pub fn register_trade(self) -> Option<Trade> {
        if self.sm < 90 || self.operation() != USETMAXREG {
            return None;
        }
        let registers = self.field(32, 10);
        let takes = self.field(73, 1) == 1;
        Some(if takes { Trade::RaiseTo(registers) } else { Trade::LowerTo(registers) })
    }
}
