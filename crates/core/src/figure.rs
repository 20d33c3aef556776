//! A figure that is known, bounded or unknown.
//!
//! It has no order and no arithmetic operators on purpose. Whoever wants a plain number must say which:
//! the exact one, the least that it can be, or the most.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Figure<T> {
    Known(T),
    /// From `least` to `most`, or to no limit, with the reason why it is not exact.
    Bounded {
        least: T,
        most: Option<T>,
        why: String,
    },
    /// With the reason.
    Unknown(String),
}

impl<T> Figure<T> {
    pub fn unknown(why: impl ToString) -> Self {
        Self::Unknown(why.to_string())
    }

    /// `value`, or if there is none, unknown for this reason.
    pub fn or_unknown(value: Option<T>, why: impl ToString) -> Self {
        value.map_or_else(|| Self::unknown(why), Self::Known)
    }

    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_known(&self) -> bool {
        self.known().is_some()
    }

    /// The reason why it is not known, if it is not.
    pub fn why(&self) -> Option<&str> {
        match self {
            Self::Known(_) => None,
            Self::Bounded { why, .. } | Self::Unknown(why) => Some(why),
        }
    }

    /// The figure, or the reason why it is not known.
    pub fn require(&self) -> Result<&T, &str> {
        match self {
            Self::Known(value) => Ok(value),
            Self::Bounded { why, .. } | Self::Unknown(why) => Err(why),
        }
    }
}

impl<T: Copy> Figure<T> {
    /// The exact value.
    pub fn value(&self) -> Option<T> {
        self.known().copied()
    }

    /// The most that it can be, if there is a limit.
    pub fn most(&self) -> Option<T> {
        match *self {
            Self::Known(value) => Some(value),
            Self::Bounded { most, .. } => most,
            Self::Unknown(_) => None,
        }
    }
}

/// For amounts, none of which is below zero.
impl<T: Copy + Default + PartialOrd> Figure<T> {
    /// Known after all, if the bounds meet.
    pub fn between(least: T, most: Option<T>, why: impl ToString) -> Self {
        match most {
            Some(most) if most <= least => Self::Known(least),
            None if least == T::default() => Self::unknown(why),
            _ => Self::Bounded { least, most, why: why.to_string() },
        }
    }

    pub fn at_most(most: T, why: impl ToString) -> Self {
        Self::between(T::default(), Some(most), why)
    }

    /// The least that it can be, which for an unknown amount is zero.
    pub fn least(&self) -> T {
        match *self {
            Self::Known(least) | Self::Bounded { least, .. } => least,
            Self::Unknown(_) => T::default(),
        }
    }

    /// Whether there is any of it.
    pub fn is_positive(&self) -> Figure<bool> {
        match self.why() {
            Some(why) if self.least() == T::default() => Figure::unknown(why),
            _ => Figure::Known(self.least() > T::default()),
        }
    }

    /// Whether the two could be the same amount.
    pub fn may_equal(&self, other: &Self) -> bool {
        let reaches = |one: &Self, other: &Self| one.most().is_none_or(|most| most >= other.least());
        reaches(self, other) && reaches(other, self)
    }
}

impl Figure<u32> {
    /// The sum, whose bounds are the sums of the bounds.
    pub fn plus(&self, other: &Self) -> Self {
        let least = self.least().saturating_add(other.least());
        let most = self.most().zip(other.most()).map(|(one, other)| one.saturating_add(other));
        Self::between(least, most, self.why().or(other.why()).unwrap_or_default())
    }
}

impl Figure<bool> {
    pub fn is_true(&self) -> bool {
        *self == Self::Known(true)
    }

    pub fn is_false(&self) -> bool {
        *self == Self::Known(false)
    }

    /// True if either is, and false only if both are.
    pub fn or(self, other: Self) -> Self {
        if self.is_false() || other.is_true() { other } else { self }
    }
}

impl<T, E: ToString> From<Result<T, E>> for Figure<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(Self::unknown, Self::Known)
    }
}

/// What a field is when a stored record lacks it.
impl<T> Default for Figure<T> {
    fn default() -> Self {
        Self::unknown("it was not recorded")
    }
}

impl fmt::Display for Figure<u32> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(value) => write!(f, "{value}"),
            Self::Bounded { least, most: None, .. } => write!(f, "≥ {least}"),
            Self::Bounded { least: 0, most: Some(most), .. } => write!(f, "≤ {most}"),
            Self::Bounded { least, most: Some(most), .. } => write!(f, "{least} to {most}"),
            Self::Unknown(_) => f.write_str("unknown"),
        }
    }
}

/// The value or null. [`crate::stored::Stored`] adds the reason and the bounds beside it.
impl<T: Serialize> Serialize for Figure<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.known().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Figure<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or_else(Self::default, Self::Known))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_never_adds_up_to_none() {
        let unknown = Figure::<u32>::unknown("why");
        assert_eq!(Figure::Known(0).plus(&unknown), unknown);
        assert_eq!(Figure::Known(8).plus(&unknown).to_string(), "≥ 8");
        assert_eq!(Figure::Known(8).plus(&Figure::at_most(4, "why")).to_string(), "8 to 12");
        assert_eq!(Figure::Known(8).plus(&Figure::at_most(0, "why")), Figure::Known(8));
    }

    #[test]
    fn a_question_is_answered_only_where_the_bounds_settle_it() {
        assert!(Figure::between(8, None, "why").is_positive().is_true());
        assert!(Figure::Known(0).is_positive().is_false());
        let open = Figure::at_most(8, "why").is_positive();
        assert_eq!(open, Figure::unknown("why"));
        assert_eq!(open.clone().or(Figure::Known(false)), open);
        assert_eq!(Figure::Known(false).or(open.clone()), open);
        assert!(open.or(Figure::Known(true)).is_true());
    }
}
