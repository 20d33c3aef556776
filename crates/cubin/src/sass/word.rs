//! A register of which only some bits may be known, since ptxas packs spilled predicates into one.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Word {
    may_be_one: u32,
    may_be_zero: u32,
}

impl Word {
    pub const UNKNOWN: Self = Self { may_be_one: u32::MAX, may_be_zero: u32::MAX };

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
