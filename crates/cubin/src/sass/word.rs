//! A register of which only some bits may be known, since ptxas packs spilled predicates into one, and the lanes of a
//! warp differ in the last bits of their index.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Word {
    may_be_one: u32,
    may_be_zero: u32,
}

impl Word {
    pub const UNKNOWN: Self = Self { may_be_one: u32::MAX, may_be_zero: u32::MAX };
    pub const ZERO: Self = Self { may_be_one: 0, may_be_zero: u32::MAX };

    /// Any number from `first` on that is less than `first + count`, where `first` is a multiple of the next power of two.
    pub fn among(first: u32, count: u32) -> Self {
        let varying = u32::MAX.checked_shr(count.saturating_sub(1).leading_zeros()).unwrap_or(0);
        Self { may_be_one: first | varying, may_be_zero: !first | varying }
    }

    pub fn of(value: Option<u32>) -> Self {
        value.map_or(Self::UNKNOWN, |value| Self { may_be_one: value, may_be_zero: !value })
    }

    pub fn value(self) -> Option<u32> {
        (self.may_be_one & self.may_be_zero == 0).then_some(self.may_be_one)
    }

    /// Whether any of the bits in `mask` is set.
    pub fn has_any(self, mask: u32) -> Option<bool> {
        if mask & !self.may_be_zero != 0 {
            Some(true)
        } else {
            (mask & self.may_be_one == 0).then_some(false)
        }
    }

    pub fn with_bit(self, place: u32, is_set: Option<bool>) -> Self {
        let put = |bits: u32, is_possible: bool| bits & !(1 << place) | u32::from(is_possible) << place;
        Self {
            may_be_one: put(self.may_be_one, is_set != Some(false)),
            may_be_zero: put(self.may_be_zero, is_set != Some(true)),
        }
    }

    /// It is one of the two.
    pub fn or_else(self, other: Self) -> Self {
        Self {
            may_be_one: self.may_be_one | other.may_be_one,
            may_be_zero: self.may_be_zero | other.may_be_zero,
        }
    }

    /// The least and the most that it may be.
    pub fn bounds(self, is_signed: bool) -> [i64; 2] {
        let (least, most) = (!self.may_be_zero, self.may_be_one);
        if !is_signed {
            return [least.into(), most.into()];
        }
        let with_sign_of =
            |bits: u32, sign: u32| (bits & i32::MAX.cast_unsigned() | sign >> 31 << 31).cast_signed();
        [with_sign_of(least, most).into(), with_sign_of(most, least).into()]
    }

    pub fn inverted_if(self, inverts: bool) -> Self {
        if inverts { Self { may_be_one: self.may_be_zero, may_be_zero: self.may_be_one } } else { self }
    }

    /// Its highest bit in every place.
    pub fn sign(self) -> Self {
        let spread = |bits: u32| (bits.cast_signed() >> 31).cast_unsigned();
        Self { may_be_one: spread(self.may_be_one), may_be_zero: spread(self.may_be_zero) }
    }

    /// The 32 bits from bit `start` on, of a number whose lowest word comes first.
    pub fn window(words: [Self; 4], start: u32) -> Self {
        let cut = |bits: fn(&Self) -> u32| {
            (words.iter().rev().fold(0, |all, word| all << 32 | u128::from(bits(word))) >> start) as u32
        };
        Self { may_be_one: cut(|word| word.may_be_one), may_be_zero: cut(|word| word.may_be_zero) }
    }

    /// The sum and its carry. A bit is known if both its operands are, and the least and the greatest sum carry the same into it.
    pub fn plus(self, other: Self, carry: Option<bool>) -> (Self, Option<bool>) {
        let add = |one: u32, other: u32, carry: bool| {
            let sum = u64::from(one) + u64::from(other) + u64::from(carry);
            (sum, sum ^ u64::from(one ^ other))
        };
        let (least, least_carries) = add(!self.may_be_zero, !other.may_be_zero, carry == Some(true));
        let (_, most_carries) = add(self.may_be_one, other.may_be_one, carry != Some(false));
        let unknown_carries = least_carries ^ most_carries;
        let unknown = unknown_carries as u32
            | self.may_be_one & self.may_be_zero
            | other.may_be_one & other.may_be_zero;
        let sum = Self { may_be_one: least as u32 | unknown, may_be_zero: !(least as u32) | unknown };
        (sum, (unknown_carries >> 32 == 0).then_some(least >> 32 == 1))
    }

    /// The lower word of the product. ptxas also moves and shifts by multiplying, which keeps the bits that are known.
    pub fn times(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(0), _) | (_, Some(0)) => Self::ZERO,
            (Some(one), Some(other)) => Self::of(Some(one.wrapping_mul(other))),
            (None, Some(factor)) if factor.is_power_of_two() => {
                Self::window([Self::ZERO, self, Self::ZERO, Self::ZERO], 32 - factor.ilog2())
            }
            _ => Self::UNKNOWN,
        }
    }

    /// A function of three inputs, bit by bit. The first input is the highest bit of a row's number in `table`.
    pub fn logic(table: u32, inputs: [Self; 3]) -> Self {
        let mut result = Self { may_be_one: 0, may_be_zero: 0 };
        for row in 0..8 {
            let fits = |(input, bit): (&Self, u32)| {
                if row & bit == 0 { input.may_be_zero } else { input.may_be_one }
            };
            let possible = inputs.iter().zip([4, 2, 1]).map(fits).fold(u32::MAX, |all, one| all & one);
            *if table >> row & 1 == 1 { &mut result.may_be_one } else { &mut result.may_be_zero } |= possible;
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(word: Word, value: u32) -> bool {
        word.or_else(Word::of(Some(value))) == word
    }

    #[test]
    fn a_sum_covers_every_value_of_its_operands_and_keeps_the_bits_that_no_carry_reaches() {
        for addend in [0, 1, 31, 32, 100, u32::MAX, u32::MAX - 70] {
            let (sum, carry) = Word::among(64, 32).plus(Word::of(Some(addend)), Some(false));
            for (value, carries) in (64..96_u32).map(|value| value.overflowing_add(addend)) {
                assert!(covers(sum, value) && carry != Some(!carries), "{value} with {addend}");
            }
        }
        assert_eq!(
            Word::among(64, 32).plus(Word::of(Some(256)), Some(false)),
            (Word::among(320, 32), Some(false))
        );
    }

    #[test]
    fn bounds_follow_the_sign() {
        assert_eq!(Word::among(64, 20).bounds(true), [64, 95]);
        assert_eq!(Word::among(0, 1).bounds(false), [0, 0]);
        assert_eq!(Word::among(0, 4).inverted_if(true).bounds(true), [-4, -1]);
        assert_eq!(Word::UNKNOWN.bounds(true), [i32::MIN.into(), i32::MAX.into()]);
    }
}
