//! The integer arithmetic that leads from a kernel's parameters to the bounds of its loops.

use super::step::{Step, Writes, and};
use crate::sass::{ALWAYS, word::Word};

/// The bits from 72 on of the three steps with which ptxas starts a division of words, as `I2F.U32.RP`, `MUFU.RCP` and
/// `F2I.FTZ.U32.TRUNC.NTZ`. The first has one more bit set if it is signed.
const ROUNDED_UP: u32 = 0x2090;
const SIGNED: u32 = 0x0004;
const RECIPROCAL: u32 = 0x0010;
const TRUNCATED: u32 = 0x21f0;

impl Step<'_> {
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

    /// The bits of a plain sum that are known where its operands are known only in part, as a thread's index is.
    pub(super) fn sum_of_words(self, terms: usize) -> Word {
        let add = |sum: Word, &(word, is_negated): &(Word, bool)| {
            sum.plus(word.inverted_if(is_negated), Some(is_negated)).0
        };
        self.operands(0)[..terms].iter().fold(Word::ZERO, add)
    }

    pub(super) fn sum(self, words: u32, terms: usize) -> Writes {
        let total = self.total(words, terms);
        let has_two_carries = terms == 3 && self.field(84, 3) != ALWAYS;
        let carry = total.map(|total| total >> (32 * words) > 0).filter(|_| !has_two_carries);
        let mut writes = if words == 1 && !self.has(74) {
            self.word(self.sum_of_words(terms))
        } else {
            self.result(words, total.map(|total| total as u64))
        };
        writes.extend_from_slice(&self.predicates(carry)[..terms - 1]);
        writes
    }

    /// `first` and an operand that may be negated. With `.X`, a carry comes in, and that operand is only inverted.
    fn plus_operand(self, first: Word, (word, is_negated): (Word, bool)) -> (Word, Option<bool>) {
        let carry = if self.has(74) { self.predicate(87) } else { Some(is_negated) };
        first.plus(word.inverted_if(is_negated), carry)
    }

    /// `IMAD`: the lower word of a × b + c.
    pub(super) fn product(self) -> Word {
        let [(first, _), (second, _), addend] = self.operands(0);
        self.plus_operand(first.times(second), addend).0
    }

    /// `IMAD.WIDE` and `IMAD.HI`: a × b + c in 64 bits. Their forms with a carry or a negation are not followed.
    pub(super) fn wide_product(self) -> Option<u64> {
        if self.has(74) || self.operands(0)[2].1 {
            return None;
        }
        let factor = |operand| Some(widened(self.value(operand, 1)?, 1, self.has(73)));
        Some(((factor(0)? * factor(1)?) as u64).wrapping_add(self.value(2, 2)?))
    }

    /// `SHF`: one word of the pair c:a, shifted by b.
    pub(super) fn funnel_shift(self) -> Word {
        let [low, amount, high] = self.operands(0).map(|(word, _)| word);
        let (is_signed, bits) = (!self.has(73), if self.has(74) { 32 } else { 64 });
        let Some(amount) = amount.value().filter(|&amount| amount < bits) else { return Word::UNKNOWN };
        let start = if self.has(80) { 64 } else { 32 };
        let above = if is_signed { high.sign() } else { Word::ZERO };
        Word::window(
            [Word::ZERO, low, high, above],
            if self.has(76) { start + amount } else { start - amount },
        )
    }

    /// `LEA`: one word of the pair c:a, shifted left by a constant, plus b.
    pub(super) fn shifted_sum(self) -> (Word, Option<bool>) {
        let [(low, is_negated), addend, (high, _)] = self.operands(0);
        if is_negated || self.has_c_in_the_middle() {
            return (Word::UNKNOWN, None);
        }
        let high = if self.has(73) { low.sign() } else { high };
        let start = if self.has(80) { 64 } else { 32 };
        self.plus_operand(
            Word::window([Word::ZERO, low, high, Word::ZERO], start - self.field(75, 5)),
            addend,
        )
    }

    /// The lesser of two operands or, if its predicate is false, the greater.
    pub(super) fn extreme(self, one: Option<u64>, other: Option<u64>, is_signed: bool) -> Option<u64> {
        let [one, other] = [one?, other?].map(|value| widened(value, 1, is_signed));
        Some(if self.predicate(87)? { one.min(other) } else { one.max(other) } as u64)
    }

    /// `VIADDMNMX`: the lesser or the greater of a + b and c.
    pub(super) fn extreme_of_a_sum(self) -> Option<u64> {
        let [(first, _), (second, is_negated), (third, _)] = self.operands(0);
        let is_plain = self.field(73, 8) == 0;
        let sum = first.plus(second.inverted_if(is_negated), Some(is_negated)).0;
        let [sum, third] = [sum, third].map(|word| word.value().map(u64::from));
        self.extreme(sum, third, self.has(72)).filter(|_| is_plain)
    }

    pub(super) fn magnitude(self) -> Option<u64> {
        Some(widened(self.value(1, 1)?, 1, true).unsigned_abs() as u64)
    }

    /// The operand of a conversion with these modifiers, as an f32's or an integer's bits.
    fn converted(self, modifiers: u32) -> Option<u32> {
        let (word, is_negated) = self.operands(0)[1];
        let is_absolute = !matches!(self.field(9, 3), 2 | 4) && self.has(62);
        word.value().filter(|_| self.field(72, 16) == modifiers && !is_negated && !is_absolute)
    }

    pub(super) fn float_rounded_up(self) -> Word {
        let signed = self.converted(ROUNDED_UP | SIGNED).map(|bits| f64::from(bits.cast_signed()));
        Word::of(self.converted(ROUNDED_UP).map(f64::from).or(signed).map(|exact| {
            let nearest = exact as f32;
            if f64::from(nearest) < exact { nearest.next_up() } else { nearest }.to_bits()
        }))
    }

    /// The GPU's may differ in its last bit. A division corrects for that, and so ends with the same quotient.
    pub(super) fn reciprocal(self) -> Word {
        let divisor = self.converted(RECIPROCAL).map(f32::from_bits).filter(|&divisor| divisor >= 1.0);
        Word::of(divisor.map(|divisor| divisor.recip().to_bits()))
    }

    pub(super) fn truncated(self) -> Word {
        Word::of(self.converted(TRUNCATED).map(|bits| f32::from_bits(bits) as u32))
    }

    /// The least and the most that an operand may be.
    fn bounds(self, operand: usize, words: u32) -> Option<[i128; 2]> {
        if words == 1 {
            return Some(self.operands(0)[operand].0.bounds(self.has(73)).map(i128::from));
        }
        Some([widened(self.value(operand, words)?, words, self.has(73)); 2])
    }

    pub(super) fn comparison(self, words: u32) -> Option<bool> {
        let ([least, most], [others_least, others_most]) = (self.bounds(0, words)?, self.bounds(1, words)?);
        // Three bits say whether it holds for less, equal and greater. With `.EX`, the lower words decide between equals.
        let if_equal = if self.has(72) { self.predicate(68) } else { Some(self.has(77)) };
        let orders = [
            (least < others_most, Some(self.has(76))),
            (least <= others_most && others_least <= most, if_equal),
            (most > others_least, Some(self.has(78))),
        ];
        let outcomes = orders.into_iter().filter_map(|(is_possible, holds)| is_possible.then_some(holds));
        let holds = outcomes.reduce(|one, other| one.filter(|_| one == other)).flatten();
        let not = |predicate: Option<bool>| predicate.map(|it| !it);
        match self.field(74, 2) {
            0 => and(holds, self.predicate(87)),
            1 => not(and(not(holds), not(self.predicate(87)))),
            _ => Some(holds? != self.predicate(87)?),
        }
    }
}

/// The number that one or two words hold.
fn widened(value: u64, words: u32, is_signed: bool) -> i128 {
    let unused = 64 - 32 * words;
    if is_signed {
        ((value << unused).cast_signed() >> unused).into()
    } else {
        (value << unused >> unused).into()
    }
}
