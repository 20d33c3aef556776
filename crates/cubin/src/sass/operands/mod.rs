//! The registers that an instruction reads and writes. A test holds these tables against nvdisasm's life ranges.
//!
//! They cover sm_75 to sm_121. That test has a kernel for each line of tests/reader/instructions.txt.

mod arithmetic;
mod matrix;
mod memory;

use super::{ALWAYS, Instruction, Space};

/// Where the numbers of registers stand in an instruction.
const RESULT: u32 = 16;
const FIRST: u32 = 24;
const MIDDLE: u32 = 32;
const UPPER: u32 = 64;

/// RZ, and from Blackwell on URZ.
const ZERO: u32 = 255;
const OLD_UNIFORM_ZERO: u32 = 63;

/// 32 bits of a thread, or of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Register {
    /// `R0` to `R254`.
    General(u8),
    /// `UR0` and on.
    Uniform(u8),
}

type Registers = smallvec::SmallVec<[Register; 8]>;

/// The register that points at the thread's frame.
pub const STACK_POINTER: Register = Register::General(1);

/// What an instruction does, as far as that tells what its values are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Work {
    /// Copies what it reads to what it writes, word for word.
    Move,
    /// Integer arithmetic, logic or a comparison.
    Integer,
    /// Takes one of two values by a predicate.
    Select,
    /// Makes an f32 of an f16.
    WidenF16,
    /// Puts 16 bits into the upper half of a word, which makes an f32 of a bf16.
    WidenBf16,
    /// Any other arithmetic.
    Float,
    /// An instruction of the tensor cores.
    MatrixProduct,
    /// Reads memory: of this space, or else global, constant, texture or tensor memory.
    Load(Option<Space>),
    /// Writes memory, and may return what was there.
    Store(Option<Space>),
    /// Reads a special register, such as the thread's index.
    Special,
    /// Copies predicates into a register.
    PackPredicates,
    /// Waits for other warps.
    Barrier,
    /// Calls a function.
    Call,
    /// Anything else, such as a branch or a shuffle.
    #[default]
    Other,
}

/// The predicate under which an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// Its number.
    pub predicate: u8,
    /// The instruction runs if it is false.
    pub negated: bool,
}

/// What one instruction does with registers. The zero registers are left out.
#[derive(Clone, Debug, Default)]
pub struct Operands {
    /// What it does.
    pub work: Work,
    /// Its results.
    pub writes: Registers,
    /// The data that it takes.
    pub reads: Registers,
    /// The registers that say where in memory it goes.
    pub address: Registers,
}

impl Instruction {
    /// `None` for an operation that is not known here.
    pub fn operands(self) -> Option<Operands> {
        let mut decoder = Decoder { instruction: self, found: Operands::default() };
        decoder.found.work = decoder
            .arithmetic()
            .or_else(|| decoder.memory())
            .or_else(|| decoder.matrix())
            .or_else(|| decoder.control())?;
        Some(decoder.found)
    }

    /// `None` if it always runs.
    pub fn guard(self) -> Option<Guard> {
        let guard = Guard { predicate: self.field(12, 3) as u8, negated: self.field(15, 1) == 1 };
        (self.field(12, 4) != ALWAYS).then_some(guard)
    }

    /// Whether it is `MOV.SPILL`, which parks a uniform register in a general one. `None` before Blackwell, which has no such mark.
    pub fn spills_a_uniform(self) -> Option<bool> {
        (self.sm >= 100).then(|| self.field(0, 12) == 0xc02 && self.field(88, 1) == 1)
    }

    /// For [`Work::PackPredicates`], how many.
    pub fn packed_predicates(self) -> u32 {
        self.field(MIDDLE, 7).count_ones()
    }

    /// Whether the other has the same operation, whatever its operands are.
    pub fn does_the_same_as(self, other: Self) -> bool {
        self.operation() == other.operation()
    }
}

struct Decoder {
    instruction: Instruction,
    found: Operands,
}

/// The register file that a field names.
#[derive(Clone, Copy, PartialEq)]
enum File {
    General,
    Uniform,
}

impl Decoder {
    fn field(&self, first: u32, width: u32) -> u32 {
        self.instruction.field(first, width)
    }

    fn has(&self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    /// Two words if the bit is set, and else one.
    fn words_by(&self, bit: u32) -> u32 {
        1 + self.field(bit, 1)
    }

    /// The three bits above the operation, which give the kinds of its operands.
    fn form(&self) -> u32 {
        self.field(9, 3)
    }

    fn registers(&self, file: File, field: u32, words: u32) -> impl Iterator<Item = Register> + use<> {
        let (first, zero, named): (_, _, fn(u8) -> Register) = match file {
            File::General => (self.field(field, 8), ZERO, Register::General),
            File::Uniform if self.instruction.sm >= 100 => (self.field(field, 8), ZERO, Register::Uniform),
            File::Uniform => (self.field(field, 6), OLD_UNIFORM_ZERO, Register::Uniform),
        };
        (first..zero.min(first + words)).map(move |number| named(number as u8))
    }

    fn write_in(&mut self, file: File, field: u32, words: u32) {
        self.found.writes.extend(self.registers(file, field, words));
    }

    fn read_in(&mut self, file: File, field: u32, words: u32) {
        self.found.reads.extend(self.registers(file, field, words));
    }

    fn write(&mut self, words: u32) {
        self.write_in(File::General, RESULT, words);
    }

    fn read(&mut self, field: u32, words: u32) {
        self.read_in(File::General, field, words);
    }

    fn address(&mut self, file: File, field: u32, words: u32) {
        self.found.address.extend(self.registers(file, field, words));
    }

    /// Branches, barriers, special registers, and what passes between the threads of a warp.
    fn control(&mut self) -> Option<Work> {
        let form = self.form();
        let mut work = Work::Other;
        match self.instruction.operation() {
            // P2R, R2P
            0x003 => {
                self.write(1);
                self.read(FIRST, 1);
                work = Work::PackPredicates;
            }
            0x004 => {
                self.read(FIRST, 1);
                work = Work::Integer;
            }
            // CS2R, which also clears a pair
            0x005 => {
                self.write(self.words_by(80));
                work = if self.field(72, 8) == ZERO { Work::Integer } else { Work::Special };
            }
            // VOTE, B2R, S2R, RPCMOV, BMOV
            0x006 | 0x11c | 0x119 | 0x153 | 0x155 => {
                self.write(1);
                work = Work::Special;
            }
            // ELECT, UP2UR, VOTEU, CS2UR, S2UR, UTCATOMSWS
            0x02f | 0x083 | 0x086 | 0x0cb | 0x1c3 | 0x1e3 => {
                self.write_in(File::Uniform, RESULT, 1);
                work = Work::Special;
            }
            // R2UR, CREDUX, REDUX
            operation @ (0x0ca | 0x1c2 | 0x0cc | 0x1c4) => {
                self.write_in(File::Uniform, RESULT, 1);
                self.read(FIRST, 1);
                work = if matches!(operation, 0x0ca | 0x1c2) { Work::Move } else { Work::Other };
            }
            // SHFL. Its lane and its mask may each be a register.
            0x189 => {
                self.write(1);
                self.read(FIRST, 1);
                self.address(File::General, MIDDLE, u32::from(matches!(form, 1 | 2)));
                self.address(File::General, UPPER, u32::from(matches!(form, 1 | 4)));
            }
            // MOVM, MATCH
            operation @ (0x03a | 0x1a1) => {
                self.write(1);
                self.read(FIRST, if operation == 0x1a1 { self.words_by(73) } else { 1 });
            }
            // BAR
            0x11d => {
                self.address(File::General, MIDDLE, u32::from(form != 5));
                work = Work::Barrier;
            }
            // WARPSYNC, RPCMOV, BMOV, NANOSLEEP
            0x148 if form == 1 => {
                self.address(File::General, if self.instruction.sm >= 90 { FIRST } else { MIDDLE }, 1);
            }
            0x152 | 0x156 | 0x15d if form == 1 => self.address(File::General, MIDDLE, 1),
            // CALL, BRX, RET, LEPC
            0x143 | 0x144 => {
                self.address(File::General, FIRST, if form == 1 { 2 } else { 0 });
                work = Work::Call;
            }
            0x149 | 0x150 => self.address(File::General, FIRST, 2),
            0x14e => {
                self.write(2);
                work = Work::Integer;
            }
            operation if WITHOUT_GENERAL_REGISTERS.iter().any(|range| range.contains(&operation)) => {}
            _ => return None,
        }
        Some(work)
    }
}

/// Operations on predicates, branches, fences, and what TMA and `tcgen05` do through uniform registers.
const WITHOUT_GENERAL_REGISTERS: [std::ops::RangeInclusive<u32>; 17] = [
    0x01c..=0x01c,
    0x02d..=0x02e,
    0x04c..=0x04c,
    0x084..=0x084,
    0x09c..=0x09c,
    0x118..=0x118,
    0x11a..=0x11b,
    0x140..=0x15d,
    0x192..=0x192,
    0x1ab..=0x1ab,
    0x1af..=0x1b0,
    0x1b2..=0x1b2,
    0x1b4..=0x1bc,
    0x1bf..=0x1bf,
    0x1c5..=0x1ca,
    0x1e7..=0x1e7,
    0x1e9..=0x1ea,
];
