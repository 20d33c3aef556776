//! The constants that a thread holds, as far as loops count with them. Whatever else an instruction may write is forgotten.

use super::word::Word;
use super::{ALWAYS, BRA, Instruction, LDG, LDL, LDS, STL};
use std::collections::BTreeMap;

const MOV: u32 = 0x002;
const P2R: u32 = 0x003;
const R2P: u32 = 0x004;
const CS2R: u32 = 0x005;
const SEL: u32 = 0x007;
const ISETP: u32 = 0x00c;
const IADD3: u32 = 0x010;
const IADD3_64: u32 = 0x017;
const LOP3: u32 = 0x012;
const PLOP3: u32 = 0x01c;
const IMAD: u32 = 0x024;
const HFMA2: u32 = 0x031;
/// `HFMA2.MMA` before Blackwell, and `IADD` on sm_120.
const HFMA2_OR_IADD: u32 = 0x035;
const VIADD: u32 = 0x036;
/// Added to an operation, it gives the one on uniform registers and predicates.
const UNIFORM: u32 = 0x080;
const R2UR: [u32; 2] = [0x0ca, 0x1c2];

/// FSEL, FMNMX, IABS, PRMT, SHF, SGXT, FMUL, FADD, FFMA, HADD2, HMUL2, F2FP, I2FP, MUFU and S2R write one register.
const WRITE_A_WORD: [u32; 15] =
    [0x008, 0x009, 0x013, 0x016, 0x019, 0x01a, 0x020, 0x021, 0x023, 0x030, 0x032, 0x03e, 0x045, 0x108, 0x119];
/// LEA and SHFL write a predicate too, and FSETP, DSETP and HSETP2 only predicates.
const WRITE_A_WORD_AND_A_PREDICATE: [u32; 2] = [0x011, 0x189];
const WRITE_PREDICATES: [u32; 3] = [0x00b, 0x02a, 0x034];
/// IMAD.WIDE, F2F and LDC write up to two registers, and LDSM, HMMA and HGMMA several.
const WRITE_TWO_WORDS: [u32; 3] = [0x025, 0x104, 0x182];
const WRITE_A_FRAGMENT: [u32; 3] = [0x03b, 0x03c, 0x1f0];
/// ULDC, S2UR and LDCU.
const LOAD_UNIFORMS: [u32; 3] = [0x0b9, 0x1c3, 0x1ac];
/// STSM, NOP, DEPBAR, BAR, BSYNC, BREAK, CALL, BSSY, BRA, WARPSYNC, EXIT, STG, STS, MEMBAR, LDGSTS, LDGDEPBAR, WARPGROUP and FENCE.
const WRITE_NOTHING: [u32; 18] = [
    0x044, 0x118, 0x11a, 0x11d, 0x141, 0x142, 0x144, 0x145, 0x147, 0x148, 0x14d, 0x186, 0x188, 0x192, 0x1ae,
    0x1af, 0x1c5, 0x1c6,
];

const ZERO_REGISTER: u32 = 255;
const STACK_POINTER: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register {
        uniform: bool,
        number: u32,
    },
    Predicate {
        uniform: bool,
        number: u32,
    },
    /// A word of the frame, since a counter may be spilled too.
    Frame(u32),
}

/// What is known at one place in the code. A predicate is a word of 0 or 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Constants(BTreeMap<Place, Word>);

impl Constants {
    fn get(&self, place: Place) -> Word {
        self.0.get(&place).copied().unwrap_or(Word::UNKNOWN)
    }

    /// Keeps what holds on both paths.
    pub(crate) fn meet(&mut self, other: &Self) {
        self.0.retain(|&place, word| {
            *word = word.or_else(other.get(place));
            *word != Word::UNKNOWN
        });
    }

    /// Whether the branch, exit or call at `offset` is taken.
    pub(crate) fn takes(&self, instruction: Instruction, offset: u32) -> Option<bool> {
        let step = Step { known: self, instruction, uniform: false };
        let third = match (instruction.operation(), instruction.field(9, 3), instruction.field(32, 2)) {
            (BRA, 4, 0) => Some(true),
            (BRA, 2, 1) => Step { uniform: true, ..step }.predicate(24),
            (BRA, ..) => None,
            _ => Some(true),
        };
        let (_, is_always_taken) = instruction.transfer(offset)?;
        if is_always_taken { Some(true) } else { and(and(step.predicate(12), step.predicate(87)), third) }
    }

    /// Goes past the instruction. What a callee writes is left to the caller to forget.
    pub(crate) fn execute(&mut self, instruction: Instruction) {
        let operation = instruction.operation();
        if operation == STL && instruction.field(24, 8) != STACK_POINTER {
            return self.0.retain(|place, _| !matches!(place, Place::Frame(_)));
        }
        let uniform = (UNIFORM..UNIFORM + 0x30).contains(&operation);
        let step = Step { known: self, instruction, uniform };
        let runs = step.predicate(12);
        if runs == Some(false) && !LOAD_UNIFORMS.contains(&operation) {
            return;
        }
        for (place, word) in step.writes() {
            match if runs == Some(true) { word } else { word.or_else(self.get(place)) } {
                Word::UNKNOWN => self.0.remove(&place),
                word => self.0.insert(place, word),
            };
        }
    }
}

fn and(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    if one == Some(false) || other == Some(false) { Some(false) } else { one.and(other) }
}

fn as_word(predicate: Option<bool>) -> Word {
    Word::of(predicate.map(u32::from))
}

type Writes = Vec<(Place, Word)>;

/// One instruction, and what is known before it.
#[derive(Clone, Copy)]
struct Step<'a> {
    known: &'a Constants,
    instruction: Instruction,
    uniform: bool,
}

impl Step<'_> {
    fn field(self, first: u32, width: u32) -> u32 {
        self.instruction.field(first, width)
    }

    fn has(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    fn register_at(self, field: u32, word: u32) -> Place {
        Place::Register { uniform: self.uniform, number: self.field(field, 8) + word }
    }

    fn predicate_numbered(self, number: u32) -> Place {
        Place::Predicate { uniform: self.uniform, number }
    }

    /// The predicate whose number stands at `field`, followed by the bit that negates it.
    fn predicate(self, field: u32) -> Option<bool> {
        let number = self.field(field, 3);
        Some(
            (number == ALWAYS || self.known.get(self.predicate_numbered(number)).has_any(1)?)
                != self.has(field + 3),
        )
    }

    /// The register whose number stands at `field`, or one of those after it.
    fn register(self, field: u32, word: u32) -> Word {
        let zero = if self.uniform && self.instruction.sm < 100 { 63 } else { ZERO_REGISTER };
        if self.field(field, 8) == zero {
            Word::of(Some(0))
        } else {
            self.known.get(self.register_at(field, word))
        }
    }

    /// One word of each of the three operands, with the bit that negates it. What is no plain register takes the middle of the instruction.
    fn operands(self, word: u32) -> [(Word, bool); 3] {
        let kind = self.field(9, 3);
        let constant = i64::from(self.field(32, 32).cast_signed());
        let middle = match kind {
            1 => (self.register(32, word), self.has(63)),
            2 | 4 => (Word::of(Some((constant >> (32 * word)) as u32)), false),
            6 | 7 => (Step { uniform: true, ..self }.register(32, word), self.has(63)),
            _ => (Word::UNKNOWN, false),
        };
        let (first, upper) =
            ((self.register(24, word), self.has(72)), (self.register(64, word), self.has(75)));
        if matches!(kind, 2 | 3 | 7) { [first, upper, middle] } else { [first, middle, upper] }
    }

    /// An operand of one or two words.
    fn value(self, operand: usize, words: u32) -> Option<u64> {
        let part = |word: u32| Some(u64::from(self.operands(word)[operand].0.value()?) << (32 * word));
        (0..words).map(part).sum()
    }

    fn result(self, words: u32, value: Option<u64>) -> Writes {
        let part = |word: u32| Word::of(value.map(|value| (value >> (32 * word)) as u32));
        (0..words).map(|word| (self.register_at(16, word), part(word))).collect()
    }

    /// The two predicates that it sets, where it has fields for them.
    fn predicates(self, first: Option<bool>) -> Writes {
        let place = |field| self.predicate_numbered(self.field(field, 3));
        vec![(place(81), as_word(first)), (place(84), Word::UNKNOWN)]
    }

    fn result_and_predicate(self, words: u32, value: Option<u64>) -> Writes {
        [&self.result(words, value)[..], &self.predicates(None)[..1]].concat()
    }

    /// A wider result than a word starts at a multiple of its size.
    fn up_to(self, words: u32) -> Writes {
        self.result(words.min(1 << self.field(16, 8).trailing_zeros().min(2)), None)
    }

    fn writes(self) -> Writes {
        let operation = self.instruction.operation() - if self.uniform { UNIFORM } else { 0 };
        let of_uniforms = Step { uniform: true, ..self };
        let [first, second, third] = self.operands(0).map(|(word, _)| word);
        let only = |word| vec![(self.register_at(16, 0), word)];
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
            SEL => only(self.predicate(87).map_or(Word::UNKNOWN, |picks| if picks { first } else { second })),
            ISETP => self.predicates(self.comparison(words_if(80))),
            IADD3 => self.sum(1, 3),
            IADD3_64 if self.uniform => self.sum(2, 3),
            HFMA2_OR_IADD if self.instruction.has_wide_integers() => self.sum(words_if(73), 2),
            VIADD => self.result(1, self.total(1, 2).filter(|_| self.field(73, 8) == 0).map(|it| it as u64)),
            IMAD if self.value(0, 1) == Some(0) && !self.has(74) && !self.operands(0)[2].1 => only(third),
            IMAD => self.result_and_predicate(1, self.product()),
            // ptxas also moves a constant with 0 × 0 + c.
            HFMA2 | HFMA2_OR_IADD => {
                only(if [first, second] == [Word::of(Some(0)); 2] { third } else { Word::UNKNOWN })
            }
            LOP3 => {
                let word = Word::logic(self.field(72, 8), [first, second, third]);
                let is_set =
                    word.has_any(u32::MAX).filter(|_| self.predicate(87) == Some(false) && !self.has(80));
                vec![(self.register_at(16, 0), word), self.predicates(is_set)[0]]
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
            LDG => self.result_and_predicate(self.instruction.width().div_ceil(4), None),
            LDS => self.result(self.instruction.width().div_ceil(4), None),
            _ if R2UR.contains(&operation) => vec![(of_uniforms.register_at(16, 0), first)],
            _ if LOAD_UNIFORMS.contains(&operation) => {
                of_uniforms.up_to(self.instruction.width().div_ceil(4))
            }
            _ if WRITE_NOTHING.contains(&operation) => Vec::new(),
            _ if WRITE_A_WORD.contains(&operation) => self.result(1, None),
            _ if WRITE_A_WORD_AND_A_PREDICATE.contains(&operation) => self.result_and_predicate(1, None),
            _ if WRITE_PREDICATES.contains(&operation) => self.predicates(None),
            _ if WRITE_TWO_WORDS.contains(&operation) => self.up_to(2),
            _ if WRITE_A_FRAGMENT.contains(&operation) => self.up_to(4),
            _ => [self.up_to(4), of_uniforms.up_to(4), self.predicates(None), of_uniforms.predicates(None)]
                .concat(),
        }
    }

    /// With `.X`, carries come in, and a negated operand is inverted.
    fn total(self, words: u32, terms: usize) -> Option<u128> {
        let mask = u64::MAX >> (64 - 32 * words);
        let is_extended = self.has(74);
        let mut total = 0;
        for operand in 0..terms {
            let (value, (_, is_negated)) = (self.value(operand, words)?, self.operands(0)[operand]);
            let term = if is_negated { !value } else { value } & mask;
            total += u128::from(term) + u128::from(is_negated && !is_extended);
        }
        for &carry in &[87, 77][..if is_extended { terms - 1 } else { 0 }] {
            total += u128::from(self.predicate(carry)?);
        }
        Some(total)
    }

    fn sum(self, words: u32, terms: usize) -> Writes {
        let total = self.total(words, terms);
        let has_two_carries = terms == 3 && self.field(84, 3) != ALWAYS;
        let carry = total.map(|total| total >> (32 * words) > 0).filter(|_| !has_two_carries);
        let mut writes = self.result(words, total.map(|total| total as u64));
        writes.extend(&self.predicates(carry)[..terms - 1]);
        writes
    }

    fn product(self) -> Option<u64> {
        let (addend, (_, is_negated)) = (self.value(2, 1)?, self.operands(0)[2]);
        let carry = if self.has(74) { self.predicate(87)? } else { is_negated };
        let addend = if is_negated { !addend } else { addend }.wrapping_add(carry.into());
        Some((self.value(0, 1)? * self.value(1, 1)?).wrapping_add(addend))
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

    fn comparison(self, words: u32) -> Option<bool> {
        let widened = |value: u64| {
            let value = value << (64 - 32 * words);
            if self.has(73) { i128::from(value.cast_signed()) } else { i128::from(value) }
        };
        let order = widened(self.value(0, words)?).cmp(&widened(self.value(1, words)?));
        // Three bits say whether it holds for less, equal and greater. With `.EX`, the lower words decide between equals.
        let holds = if order.is_eq() && self.has(72) {
            self.predicate(68)?
        } else {
            self.has(77_u32.wrapping_add_signed(order as i32))
        };
        match self.field(74, 2) {
            0 => and(Some(holds), self.predicate(87)),
            1 => Some(holds || self.predicate(87)?),
            _ => Some(holds != self.predicate(87)?),
        }
    }

    fn frame_access(self) -> Writes {
        let (bytes, start) = (self.instruction.width(), self.instruction.displacement());
        let is_a_slot = self.field(24, 8) == STACK_POINTER && bytes >= 4;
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
