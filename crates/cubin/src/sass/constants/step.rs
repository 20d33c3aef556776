//! What one instruction writes, given what is known before it.

use super::{Constants, Place};
use crate::sass::{
    ALWAYS, BRA, Instruction, LDG, LDL, LDS, Operands, Register, ST, STL, SYNCS, Space, Work, word::Word,
};
use crate::trips::Inputs;
use smallvec::{SmallVec, smallvec};

const MOV: u32 = 0x002;
const P2R: u32 = 0x003;
const R2P: u32 = 0x004;
const CS2R: u32 = 0x005;
const SEL: u32 = 0x007;
const ISETP: u32 = 0x00c;
const IADD3: u32 = 0x010;
const LEA: u32 = 0x011;
const IABS: u32 = 0x013;
/// `UIADD3.64` on uniform registers, and `IMNMX` on the others.
const IADD3_64_OR_IMNMX: u32 = 0x017;
const SHF: u32 = 0x019;
const LOP3: u32 = 0x012;
const PLOP3: u32 = 0x01c;
const IMAD: u32 = 0x024;
const IMAD_WIDE: u32 = 0x025;
const UIMAD_HI: u32 = 0x026;
const IMAD_HI: u32 = 0x027;
const ELECT: u32 = 0x02f;
const HFMA2: u32 = 0x031;
/// `HFMA2.MMA` before Blackwell, and `IADD` on sm_120.
const HFMA2_OR_IADD: u32 = 0x035;
const VIADD: u32 = 0x036;
const VIADDMNMX: u32 = 0x046;
const VIMNMX: u32 = 0x048;
/// From sm_120 on, these three stand apart from the other operations on uniform registers.
const UVIMNMX: u32 = 0x04a;
const UI2F: u32 = 0x05a;
const UF2I: u32 = 0x05c;
const VOTEU: u32 = 0x086;
const ULDC: u32 = 0x0b9;
const F2I: u32 = 0x105;
const I2F: u32 = 0x106;
const MUFU: u32 = 0x108;
const S2R: u32 = 0x119;
const LDC: u32 = 0x182;
const SHFL: u32 = 0x189;
const LDCU: u32 = 0x1ac;
const S2UR: u32 = 0x1c3;
/// Added to an operation, it gives the one on uniform registers and predicates.
const UNIFORM: u32 = 0x080;
const R2UR: [u32; 2] = [0x0ca, 0x1c2];

/// FSEL, FMNMX, PRMT, SGXT, FMUL, FADD, FFMA, HADD2, HMUL2, F2FP and I2FP write one register.
const WRITE_A_WORD: [u32; 11] = [0x008, 0x009, 0x016, 0x01a, 0x020, 0x021, 0x023, 0x030, 0x032, 0x03e, 0x045];
/// FSETP, DSETP and HSETP2.
const WRITE_PREDICATES: [u32; 3] = [0x00b, 0x02a, 0x034];
/// STSM, NOP, DEPBAR, BAR, BSYNC, BREAK, CALL, BSSY, YIELD, BRA, WARPSYNC, BRX, EXIT, RET, NANOSLEEP, STG, STS, CCTL, MEMBAR, ERRBAR, LDGSTS,
/// LDGDEPBAR, SYNCS.CCTL, UTMALDG, UTMASTG, UTMACMDFLUSH, UTMACCTL, WARPGROUP, FENCE, UTCBAR, UTCMMA and STTM.
const WRITE_NOTHING: [u32; 32] = [
    0x044, 0x118, 0x11a, 0x11d, 0x141, 0x142, 0x144, 0x145, 0x146, 0x147, 0x148, 0x149, 0x14d, 0x150, 0x15d,
    0x186, 0x188, 0x18f, 0x192, 0x1ab, 0x1ae, 0x1af, 0x1b1, 0x1b4, 0x1b5, 0x1b7, 0x1b9, 0x1c5, 0x1c6, 0x1e9,
    0x1ea, 0x1ed,
];

const ZERO_REGISTER: u32 = 255;
pub(super) const STACK_POINTER: u32 = 1;

impl Instruction {
    /// Whether it loads or stores a fixed place of the frame, with no register but the stack pointer in its address.
    fn addresses_a_slot(self) -> bool {
        matches!(self.operation(), LDL | STL) && self.field(24, 8) == STACK_POINTER && self.field(91, 1) == 0
    }

    /// Through a pointer, which may be a generic one.
    pub(super) fn may_store_anywhere_in_the_frame(self) -> bool {
        matches!(self.operation(), ST | STL) && !self.addresses_a_slot()
    }
}

pub(super) fn and(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    if one == Some(false) || other == Some(false) { Some(false) } else { one.and(other) }
}

fn as_word(predicate: Option<bool>) -> Word {
    Word::of(predicate.map(u32::from))
}

pub(super) type Writes = SmallVec<[(Place, Word); 4]>;

/// One instruction, and what is known before it.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    known: &'a Constants,
    inputs: &'a Inputs<'a>,
    instruction: Instruction,
    uniform: bool,
}

impl<'a> Step<'a> {
    pub(super) fn new(known: &'a Constants, inputs: &'a Inputs<'a>, instruction: Instruction) -> Self {
        let uniform = (UNIFORM..UNIFORM + 0x30).contains(&instruction.operation());
        Self { known, inputs, instruction, uniform }
    }

    /// Whether its guard lets it make these writes.
    pub(super) fn runs(self, writes: &Writes) -> Option<bool> {
        // Where another operation writes a uniform register, its guard may be of either kind.
        let is_in_doubt = || !self.uniform && writes.iter().any(|(place, _)| place.is_uniform());
        self.predicate(12).filter(|_| self.field(12, 3) == ALWAYS || !is_in_doubt())
    }

    /// Whether it is taken, if it is a branch, an exit or a call at `offset`.
    pub(super) fn takes(self, offset: u32) -> Option<bool> {
        let third = match (self.instruction.operation(), self.field(9, 3), self.field(32, 2)) {
            (BRA, 4, 0) => Some(true),
            (BRA, 2, 1) => self.on_uniforms().predicate(24),
            (BRA, ..) => None,
            _ => Some(true),
        };
        let (_, is_always_taken) = self.instruction.transfer(offset)?;
        if is_always_taken { Some(true) } else { and(and(self.predicate(12), self.predicate(87)), third) }
    }

    fn on_uniforms(self) -> Self {
        Self { uniform: true, ..self }
    }

    pub(super) fn field(self, first: u32, width: u32) -> u32 {
        self.instruction.field(first, width)
    }

    pub(super) fn has(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    fn register_at(self, field: u32, word: u32) -> Place {
        Place::Register { uniform: self.uniform, number: self.field(field, 8) + word }
    }

    fn predicate_numbered(self, number: u32) -> Place {
        Place::Predicate { uniform: self.uniform, number }
    }

    /// The predicate whose number stands at `field`, followed by the bit that negates it.
    pub(super) fn predicate(self, field: u32) -> Option<bool> {
        let number = self.field(field, 3);
        Some(
            (number == ALWAYS || self.known.get(self.predicate_numbered(number)).has_any(1)?)
                != self.has(field + 3),
        )
    }

    /// The register whose number stands at `field`, or one of those after it.
    fn register(self, field: u32, word: u32) -> Word {
        let zero = if self.uniform && self.instruction.sm < 100 { 63 } else { ZERO_REGISTER };
        if self.field(field, 8) == zero { Word::ZERO } else { self.known.get(self.register_at(field, word)) }
    }

    /// One word of each of the three operands, with the bit that negates it. What is no plain register takes the middle of the instruction.
    pub(super) fn operands(self, word: u32) -> [(Word, bool); 3] {
        let kind = self.field(9, 3);
        let constant = i64::from(self.field(32, 32).cast_signed());
        let middle = match kind {
            1 => (self.register(32, word), self.has(63)),
            2 | 4 => (Word::of(Some((constant >> (32 * word)) as u32)), false),
            // sm_120 has no operands in a bank, and gives these forms other meanings.
            3 | 5 if self.instruction.sm < 100 && !self.has(91) => (self.in_the_bank(word), self.has(63)),
            6 | 7 => (self.on_uniforms().register(32, word), self.has(63)),
            _ => (Word::UNKNOWN, false),
        };
        let (first, upper) =
            ((self.register(24, word), self.has(72)), (self.register(64, word), self.has(75)));
        if self.has_c_in_the_middle() { [first, upper, middle] } else { [first, middle, upper] }
    }

    pub(super) fn has_c_in_the_middle(self) -> bool {
        matches!(self.field(9, 3), 2 | 3 | 7)
    }

    /// The word of constant bank 0 that it names, or one of those after it.
    fn in_the_bank(self, word: u32) -> Word {
        let offset = self.instruction.parameter_offset();
        Word::of(offset.and_then(|offset| self.inputs.in_the_bank(offset + 4 * word)))
    }

    /// An operand of one or two words.
    pub(super) fn value(self, operand: usize, words: u32) -> Option<u64> {
        let part = |word: u32| Some(u64::from(self.operands(word)[operand].0.value()?) << (32 * word));
        (0..words).map(part).sum()
    }

    pub(super) fn result(self, words: u32, value: Option<u64>) -> Writes {
        let part = |word: u32| Word::of(value.map(|value| (value >> (32 * word)) as u32));
        (0..words).map(|word| (self.register_at(16, word), part(word))).collect()
    }

    /// The two predicates that it sets, where it has fields for them.
    pub(super) fn predicates(self, first: Option<bool>) -> Writes {
        let place = |field| self.predicate_numbered(self.field(field, 3));
        smallvec![(place(81), as_word(first)), (place(84), Word::UNKNOWN)]
    }

    pub(super) fn word(self, word: Word) -> Writes {
        smallvec![(self.register_at(16, 0), word)]
    }

    /// Adds the first of its predicates.
    fn with_predicate(self, mut writes: Writes, predicate: Option<bool>) -> Writes {
        writes.push(self.predicates(predicate)[0]);
        writes
    }

    /// A wider result than a word starts at a multiple of its size.
    fn up_to(self, words: u32) -> Writes {
        self.result(words.min(1 << self.field(16, 8).trailing_zeros().min(2)), None)
    }

    pub(super) fn writes(self) -> Writes {
        let operation = self.instruction.operation() - if self.uniform { UNIFORM } else { 0 };
        if WRITE_A_WORD.contains(&operation) {
            return self.word(Word::UNKNOWN);
        }
        let of_uniforms = self.on_uniforms();
        let [first, second, third] = self.operands(0).map(|(word, _)| word);
        let only = |word| self.word(word);
        let words_if = |bit| if self.instruction.has_wide_integers() && self.has(bit) { 2 } else { 1 };
        match operation {
            // There the constant has 64 bits, and starts a byte lower.
            MOV if self.field(9, 3) == 2 => self.result(2, Some((self.instruction.bits >> 24) as u64)),
            MOV => {
                (0..words_if(80)).map(|word| (self.register_at(16, word), self.operands(word)[1].0)).collect()
            }
            CS2R if !self.uniform => {
                self.result(1 + self.field(80, 1), (self.field(72, 8) == ZERO_REGISTER).then_some(0))
            }
            // These forms select a pair.
            SEL if self.has_c_in_the_middle() => self.result(2, None),
            SEL => only(
                self.predicate(87).map_or(first.or_else(second), |picks| if picks { first } else { second }),
            ),
            ISETP => self.predicates(self.comparison(words_if(80))),
            IADD3 => self.sum(1, 3),
            IADD3_64_OR_IMNMX if self.uniform => self.sum(2, 3),
            IADD3_64_OR_IMNMX if self.instruction.sm < 90 => {
                self.result(1, self.extreme(self.value(0, 1), self.value(1, 1), self.has(73)))
            }
            VIMNMX => self.least_or_most(),
            UVIMNMX if self.instruction.sm >= 120 => of_uniforms.least_or_most(),
            VIADDMNMX => self.result(1, self.extreme_of_a_sum()),
            IABS => self.result(1, self.magnitude()),
            SHF => only(self.funnel_shift()),
            LEA => {
                let (sum, carry) = self.shifted_sum();
                self.with_predicate(only(sum), carry)
            }
            HFMA2_OR_IADD if self.instruction.has_wide_integers() => self.sum(words_if(73), 2),
            VIADD => only(if self.field(73, 8) == 0 { self.sum_of_words(2) } else { Word::UNKNOWN }),
            IMAD => self.with_predicate(only(self.product()), None),
            IMAD_WIDE => self.with_predicate(self.result(2, self.wide_product()), None),
            _ if operation == if self.uniform { UIMAD_HI } else { IMAD_HI } => {
                self.with_predicate(self.result(1, self.wide_product().map(|product| product >> 32)), None)
            }
            I2F => only(self.float_rounded_up()),
            UI2F if self.instruction.sm >= 120 && self.field(75, 2) != 3 => {
                of_uniforms.word(of_uniforms.float_rounded_up())
            }
            UF2I if self.instruction.sm >= 120 && self.field(75, 2) != 3 => {
                of_uniforms.word(of_uniforms.truncated())
            }
            MUFU => only(self.reciprocal()),
            F2I => only(self.truncated()),
            // ptxas also moves a constant with 0 × 0 + c.
            HFMA2 | HFMA2_OR_IADD => {
                only(if [first, second] == [Word::ZERO; 2] { third } else { Word::UNKNOWN })
            }
            LOP3 => {
                let word = Word::logic(self.field(72, 8), [first, second, third]);
                let is_set =
                    word.has_any(u32::MAX).filter(|_| self.predicate(87) == Some(false) && !self.has(80));
                self.with_predicate(only(word), is_set)
            }
            PLOP3 => self.predicates(self.predicate_logic()),
            P2R => only(
                self.packed_predicates()
                    .fold(first, |word, (place, bit)| word.with_bit(bit, self.known.get(place).has_any(1))),
            ),
            R2P => self
                .packed_predicates()
                .map(|(place, bit)| (place, as_word(first.has_any(1 << bit))))
                .collect(),
            LDL | STL => self.frame_access(),
            LDG => self.with_predicate(self.result(self.instruction.width().div_ceil(4), None), None),
            LDS => self.result(self.instruction.width().div_ceil(4), None),
            LDC => self.bank_load(self.field(24, 8) == ZERO_REGISTER && self.field(78, 2) == 0),
            ULDC => of_uniforms.bank_load(self.field(9, 3) == 5 && !self.has(91)),
            LDCU => of_uniforms.bank_load(self.field(9, 3) == 3 && self.field(24, 8) == ZERO_REGISTER),
            S2R => only(self.inputs.special_register(self.field(72, 8))),
            S2UR => of_uniforms.word(self.inputs.special_register(self.field(72, 8))),
            // What is known holds in every lane. Warps are given their roles through a shuffle of their number.
            SHFL => self.with_predicate(only(first), None),
            // `try_wait` suspends the warp, and seldom has to be tried again. ptxas often gives that retry the head of the loop round it.
            SYNCS if self.field(9, 3) == 2 && self.has(72) => self.with_predicate(Writes::new(), Some(true)),
            _ if R2UR.contains(&operation) => self.with_predicate(of_uniforms.word(first), None),
            _ if WRITE_NOTHING.contains(&operation) => Writes::new(),
            _ if WRITE_PREDICATES.contains(&operation) => self.predicates(None),
            _ => self.forgotten(),
        }
    }

    /// For an operation that is not followed: the registers that the decoder of operands names, and the predicates that it may set.
    fn forgotten(self) -> Writes {
        let of_uniforms = self.on_uniforms();
        let forget = |register| match register {
            Register::General(number) => Place::Register { uniform: false, number: number.into() },
            Register::Uniform(number) => Place::Register { uniform: true, number: number.into() },
        };
        let any_predicates = || self.predicates(None).into_iter().chain(of_uniforms.predicates(None));
        let Some(Operands { work, writes: results, .. }) = self.instruction.operands() else {
            return self.up_to(4).into_iter().chain(of_uniforms.up_to(4)).chain(any_predicates()).collect();
        };
        let mut writes = Writes::from_iter(results.iter().map(|&register| (forget(register), Word::UNKNOWN)));
        match (self.instruction.operation(), work, results.first()) {
            (_, Work::Float | Work::MatrixProduct | Work::Load(Some(Space::Shared)), Some(_)) => {}
            // Only its test of an mbarrier sets a predicate.
            (SYNCS, ..) if self.field(9, 3) == 4 => {}
            (SYNCS | ELECT, ..) => writes.push(self.predicates(None)[0]),
            (VOTEU, ..) => writes.push(of_uniforms.predicates(None)[0]),
            (.., Some(Register::General(_))) => writes.extend(self.predicates(None)),
            (.., Some(Register::Uniform(_))) => writes.extend(any_predicates()),
            // The decoder is held to general registers only.
            (.., None) => writes.extend(of_uniforms.up_to(4).into_iter().chain(any_predicates())),
        }
        writes
    }

    /// `VIMNMX`, whose other forms work on halves or cut off at zero.
    fn least_or_most(self) -> Writes {
        let extreme = self.extreme(self.value(0, 1), self.value(1, 1), self.has(72));
        let mut writes = self.result(1, extreme.filter(|_| self.field(73, 8) == 0));
        writes.extend(self.predicates(None));
        writes
    }

    /// `is_direct` if no register adds to its offset.
    fn bank_load(self, is_direct: bool) -> Writes {
        let bytes = self.instruction.width();
        let load = |word| {
            (
                self.register_at(16, word),
                if is_direct && bytes >= 4 { self.in_the_bank(word) } else { Word::UNKNOWN },
            )
        };
        (0..bytes.div_ceil(4)).map(load).collect()
    }

    fn predicate_logic(self) -> Option<bool> {
        let third = Step { uniform: self.uniform || self.has(67), ..self }.predicate(68);
        let inputs = [self.predicate(87), self.predicate(77), third];
        Word::logic(self.field(72, 5) << 3 | self.field(64, 3), inputs.map(as_word)).has_any(1)
    }

    /// The predicates that its mask names, each with its bit in the register.
    fn packed_predicates(self) -> impl Iterator<Item = (Place, u32)> {
        let named = (0..ALWAYS).filter(move |number| self.has(32 + number));
        named.map(move |number| (self.predicate_numbered(number), 8 * self.field(76, 2) + number))
    }

    fn frame_access(self) -> Writes {
        let (bytes, start) = (self.instruction.width(), self.instruction.displacement());
        let is_a_slot = self.instruction.addresses_a_slot() && bytes >= 4;
        let copy = |word: u32| {
            let slot = Place::Frame(start / 4 + word);
            let (to, content) = if self.instruction.operation() == STL {
                (slot, self.register(32, word))
            } else {
                (self.register_at(16, word), self.known.get(slot))
            };
            (to, if is_a_slot { content } else { Word::UNKNOWN })
        };
        (0..bytes.div_ceil(4)).map(copy).collect()
    }
}
