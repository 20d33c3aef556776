//! Arithmetic on up to three operands, of which one may be a constant or a uniform register.

use super::{Decoder, FIRST, File, Instruction, MIDDLE, RESULT, UPPER, Work, ZERO};
use Work::{Float, Integer, Move, Select};

const MOV: u32 = 0x002;
const IADD3: u32 = 0x010;
const LEA: u32 = 0x011;
const LOP3: u32 = 0x012;
const SHF: u32 = 0x019;
const PRMT: u32 = 0x016;
const IMAD: u32 = 0x024;

const HADD2: u32 = 0x030;
/// `HFMA2.MMA` before sm_120.
const IADD: u32 = 0x035;
/// Volta's `HMMA` before sm_90.
const VIADD: u32 = 0x036;
const F2FP: u32 = 0x03e;
const UFADD: u32 = 0x054;
const UIADD3_64: u32 = 0x097;
/// Added to an operation, it gives the one on uniform registers.
const UNIFORM: u32 = 0x080;

/// What a form puts in the middle of the instruction. A register that it displaces moves up.
const REGISTER_AS_B: u32 = 1;
const NUMBER_AS_C: u32 = 2;
const BANK_AS_C: u32 = 3;
const NUMBER_AS_B: u32 = 4;
const BANK_AS_B: u32 = 5;
const UNIFORM_AS_B: u32 = 6;
const UNIFORM_AS_C: u32 = 7;

/// The words of the result, and of the operands A, B and C. It is 0 for one that the operation lacks.
type Widths = [u32; 4];

impl Decoder {
    pub(super) fn arithmetic(&mut self) -> Option<Work> {
        let (file, operation) = self.file_and_operation();
        let (work, [result, a, b, c]) = self.widths(operation)?;
        self.write_in(file, RESULT, result);
        self.read_in(file, FIRST, a);

        // With only two operands, the second lies in the middle whatever the form calls it.
        let has_c_in_the_middle = c > 0 && matches!(self.form(), NUMBER_AS_C | BANK_AS_C | UNIFORM_AS_C);
        let (middle, upper) = if has_c_in_the_middle { (c, b) } else { (b, c) };
        match self.form() {
            REGISTER_AS_B => self.read_in(file, MIDDLE, middle),
            // No operand of sm_120 lies in a bank, and it uses these forms for selecting pairs.
            BANK_AS_C if work == Select => self.read_in(file, MIDDLE, middle),
            UNIFORM_AS_B | UNIFORM_AS_C => self.read_in(File::Uniform, MIDDLE, middle),
            _ => {}
        }
        if !self.fills_a_half_with_junk(operation) {
            self.read_in(file, UPPER, upper);
        }
        let copies = work == Move || self.only_passes_on(operation);
        Some(if copies && self.found.reads.len() == self.found.writes.len() {
            Move
        } else if work == Move {
            Integer
        } else {
            self.widening(operation).unwrap_or(work)
        })
    }

    /// An operation on uniform registers is given as the one on general registers that has its operands.
    fn file_and_operation(&self) -> (File, u32) {
        let uniform = match self.instruction.operation() {
            operation @ (UIADD3_64 | UFADD) => operation,
            // UIMAD.HI
            0x0a6 => 0x027,
            // UF2FP, UFLO, UBREV, UPOPC
            0x0ba => F2FP,
            0x0bd..=0x0bf => 0x100,
            // sm_120's UVIMNMX, UFMNMX, UFSEL, UFSET, UFSETP, UFFMA, UFMUL, its conversions, and UIMNMX
            0x04a if self.instruction.sm >= 120 => 0x020,
            0x050..=0x052 | 0x056 if self.instruction.has_wide_integers() => 0x020,
            0x053 => 0x00b,

            0x055 => 0x023,
            0x05a..=0x05e => 0x045,
            0x085 => 0x017,
            operation @ (0x082 | 0x087..=0x0a5) => operation - UNIFORM,
            operation => return (File::General, operation),
        };
        (File::Uniform, uniform)
    }

    fn widths(&self, operation: u32) -> Option<(Work, Widths)> {
        let (sm, form) = (self.instruction.sm, self.form());
        let has_pairs = self.instruction.has_wide_integers();

        let pair = |is_wide: bool| 1 + u32::from(is_wide && has_pairs);
        let moved = pair(self.has(80) || (form == NUMBER_AS_C && operation == MOV));
        let selected = pair(matches!(form, NUMBER_AS_C | BANK_AS_C | UNIFORM_AS_C));
        let (added, least) = (pair(self.has(73)), pair(self.has(74)));
        // An operand of FFMA2 and its kin is one word if it serves both halves.
        let [a, b, c] = [82, 88, 85].map(|bit| 2 - self.field(bit, 1));
        let is_64 = |field: u32| 1 + u32::from(self.field(field, 2) == 3);
        Some(match operation {
            MOV => (Move, [moved, 0, moved, 0]),
            // SEL
            0x007 => (Select, [selected, selected, selected, 0]),
            // FSEL
            0x008 => (Select, [1, 1, 1, 0]),
            // ISETP, IMNMX
            0x00c => (Integer, [0, moved, moved, 0]),
            0x017 => (Integer, [least, least, least, 0]),
            // VIMNMX3, VABSDIFF, VABSDIFF4, IDP, I2IP, VIADDMNMX
            IADD3 | LOP3 | SHF | PRMT | IMAD | 0x00f | 0x014 | 0x015 | 0x026 | 0x039 | 0x046 => {
                (Integer, [1, 1, 1, 1])
            }
            // Only LEA.HI without SX32 has C.
            LEA => (Integer, [1, 1, 1, u32::from(self.has(80) && !self.has(73))]),
            // IMAD.WIDE, IMAD.HI
            0x025 => (Integer, [2, 1, 1, 2]),
            0x027 => (Integer, [1, 1, 1, 2]),
            UIADD3_64 => (Integer, [2, 2, 2, 2]),
            UFADD => (Float, [1, 1, 0, 1]),
            IADD if has_pairs => (Integer, [added, added, added, 0]),
            VIADD if sm >= 90 => (Integer, [1, 1, 1, 0]),
            // SGXT, BMSK, VIMNMX
            0x01a | 0x01b | 0x048 => (Integer, [1, 1, 1, 0]),
            // IABS, I2I, FLO, BREV, POPC
            0x013 | 0x038 | 0x100 | 0x101 | 0x109 => (Integer, [1, 0, 1, 0]),
            // FMNMX, FSET, FMUL, FADD, HMUL2, HSET2, HMNMX2
            0x009 | 0x00a | 0x020 | 0x021 | HADD2 | 0x032 | 0x033 | 0x040 => (Float, [1, 1, 1, 0]),
            // FSETP, HSETP2, FCHK
            0x00b | 0x034 | 0x102 => (Float, [0, 1, 1, 0]),
            // FFMA, HFMA2, F2IP, FMNMX3
            0x023 | 0x031 | IADD | 0x043 | 0x076 => (Float, [1, 1, 1, 1]),
            F2FP => (Float, [1, 1, 1, u32::from(sm >= 89)]),
            // I2FP, and F2F, F2I, I2F, FRND and MUFU on words
            0x045 | 0x104..=0x108 => (Float, [1, 0, 1, 0]),
            // Those with 64 bits on either side
            0x110..=0x113 => (Float, [is_64(75), 0, is_64(84), 0]),
            // DMUL, DADD, DSETP, DFMA
            0x028 => (Float, [2, 2, 2, 0]),
            0x029 => (Float, [2, 2, 0, 2]),
            0x02a => (Float, [0, 2, 2, 0]),
            0x02b => (Float, [2, 2, 2, 2]),
            // FFMA2, FMUL2, FADD2
            0x049 => (Float, [2, a, b, c]),
            0x04a => (Float, [2, a, b, 0]),
            0x04b => (Float, [2, a, c, 0]),
            _ => return None,
        })
    }

    /// ptxas spreads moves over the multiplier and the adder, as `0 × 0 + c`, `a × 1 + 0` and `a + 0 + 0`.
    fn only_passes_on(&self, operation: u32) -> bool {
        let instruction = self.instruction;
        match operation {
            IMAD => self.field(FIRST, 8) == ZERO || instruction.number(NUMBER_AS_B) == Some(1),
            IADD3 => self.form() == REGISTER_AS_B && self.field(87, 3) == 7 && self.field(81, 3) == 7,
            _ => false,
        }
    }

    /// To bring an upper half down, `PRMT d, a, 0x7632, d` takes the other half from whatever `d` held.
    fn fills_a_half_with_junk(&self, operation: u32) -> bool {
        operation == PRMT
            && self.instruction.number(NUMBER_AS_B) == Some(0x7632)
            && self.field(UPPER, 8) == self.field(RESULT, 8)
    }

    fn widening(&self, operation: u32) -> Option<Work> {
        match (operation, self.instruction.number(NUMBER_AS_B)) {
            _ if self.found.reads.len() != 1 => None,
            (HADD2, _) if self.has(78) => Some(Work::WidenF16),
            (IMAD, Some(0x1_0000)) | (LOP3, Some(0xffff_0000)) => Some(Work::WidenBf16),
            (SHF, Some(16)) if !self.has(76) => Some(Work::WidenBf16),
            _ => None,
        }
    }
}

impl Instruction {
    /// The number that stands in place of a register, if the instruction has this form.
    fn number(self, form: u32) -> Option<u32> {
        (self.field(9, 3) == form).then(|| self.field(MIDDLE, 32))
    }

    /// The number that it adds to a register, if it is an integer sum with one.
    pub fn added_number(self) -> Option<i32> {
        let number = match self.operation() {
            IADD3 | IADD | VIADD | 0x090 | UIADD3_64 => self.number(NUMBER_AS_B),
            IMAD | 0x0a4 => self.number(NUMBER_AS_C),
            _ => None,
        };
        number.map(u32::cast_signed)
    }

    /// Whether it compares an f32 with this constant.
    pub fn compares_with(self, constant: f32) -> bool {
        const FSETP: u32 = 0x00b;
        self.operation() == FSETP && self.number(NUMBER_AS_B) == Some(constant.to_bits())
    }

    /// The offset that it reads in constant bank 0, which holds the kernel's parameters and the driver's.
    pub fn parameter_offset(self) -> Option<u32> {
        const LDCU: u32 = 0x1ac;
        let offset = match (self.operation(), self.field(9, 3)) {
            (LDCU, _) => self.field(37, 17),
            (..=0x113 | 0x182, BANK_AS_B) | (0x008..=0x113, BANK_AS_C) => self.field(38, 16),
            _ => return None,
        };
        (self.field(54, 5) == 0).then_some(offset)
    }
}
