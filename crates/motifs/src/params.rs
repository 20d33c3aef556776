//! Axes and their values.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use tilespill_core::text::one_line;

/// One value of an axis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// The limit or hint is not given to the compiler: `"none"` in a sweep file, null in a row.
    Unset,
    Flag(bool),
    Number(i64),
    Word(String),
}

impl Value {
    pub fn number(&self) -> Option<u32> {
        if let Self::Number(number) = self { u32::try_from(*number).ok() } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("none"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => f.write_str(word),
        }
    }
}

/// The values that an axis takes.
#[derive(Clone, Copy)]
pub enum Domain {
    /// From `least` to `most`, and unset too if `optional`.
    Number {
        least: u32,
        most: u32,
        steps: Steps,
        optional: bool,
        default: Option<u32>,
    },
    Flag {
        default: bool,
    },
    /// The first word is the default.
    Words(&'static [&'static str]),
}

#[derive(Clone, Copy)]
pub enum Steps {
    MultiplesOf(u32),
    PowersOfTwo,
}

impl Steps {
    fn reach(self, number: u32) -> bool {
        match self {
            Self::MultiplesOf(step) => number.is_multiple_of(step),
            Self::PowersOfTwo => number.is_power_of_two(),
        }
    }
}

/// A parameter that a sweep may vary.
#[derive(Clone, Copy)]
pub struct Axis {
    pub name: &'static str,
    pub domain: Domain,
    /// Whether points have it only if their sweep names it. Then adding it changes no other point's id.
    pub is_only_if_named: bool,
}

const ANY: Steps = Steps::MultiplesOf(1);

pub const SIZE: Axis = Axis::number("size", 1, 1 << 20, ANY, 1);
pub const THREADS: Axis = Axis::number("threads", 32, 1024, Steps::PowersOfTwo, DEFAULT_THREADS);
pub const MAX_REGS: Axis = Axis::optional("max_regs", 16, 255, ANY, None);
/// Without `.minnctapersm`, ptxas may collapse a kernel that spills to 32 registers.
pub const MIN_BLOCKS: Axis = Axis::optional("min_blocks", 1, 32, ANY, Some(1));
/// The same axis where the compiler's own choice is what is being studied.
pub const MIN_BLOCKS_UNSET: Axis = Axis::optional("min_blocks", 1, 32, ANY, None);
pub const SMEM_SPILLING: Axis = Axis::new("smem_spilling", Domain::Flag { default: false });
pub const REWRITE: Axis = Axis::new("rewrite", Domain::Flag { default: false }).only_if_named();
pub const NUM_WARPS: Axis = Axis::number("num_warps", 1, 32, Steps::PowersOfTwo, DEFAULT_THREADS / 32);
pub const NUM_WORKER_WARPS: Axis = Axis::optional("num_worker_warps", 4, 8, Steps::PowersOfTwo, None);
pub const OCCUPANCY_HINT: Axis = Axis::optional("occupancy_hint", 1, 32, ANY, None);
pub const NUM_CTAS: Axis = Axis::number("num_ctas", 1, 2, ANY, 1);
pub const OWN_FLAGS: Axis = Axis::new("own_flags", Domain::Flag { default: true });
pub const ACCESS: Axis = Axis::new("access", Domain::Words(&["pointer", "descriptor"]));
pub const APPROX: Axis = Axis::new("approx", Domain::Flag { default: false });
pub const FTZ: Axis = Axis::new("ftz", Domain::Flag { default: false });

const DEFAULT_THREADS: u32 = 128;

impl Axis {
    pub const fn new(name: &'static str, domain: Domain) -> Self {
        Self { name, domain, is_only_if_named: false }
    }

    pub const fn only_if_named(self) -> Self {
        Self { is_only_if_named: true, ..self }
    }

    pub const fn number(name: &'static str, least: u32, most: u32, steps: Steps, default: u32) -> Self {
        Self::new(name, Domain::Number { least, most, steps, optional: false, default: Some(default) })
    }

    pub const fn optional(
        name: &'static str,
        least: u32,
        most: u32,
        steps: Steps,
        default: Option<u32>,
    ) -> Self {
        Self::new(name, Domain::Number { least, most, steps, optional: true, default })
    }

    pub fn default(&self) -> Value {
        match self.domain {
            Domain::Number { default, .. } => {
                default.map_or(Value::Unset, |number| Value::Number(number.into()))
            }
            Domain::Flag { default } => Value::Flag(default),
            Domain::Words(words) => Value::Word(words[0].into()),
        }
    }

    pub fn allows(&self, value: &Value) -> bool {
        match (self.domain, value) {
            (Domain::Number { optional, .. }, Value::Unset) => optional,
            (Domain::Number { least, most, steps, .. }, _) => {
                value.number().is_some_and(|number| (least..=most).contains(&number) && steps.reach(number))
            }
            (Domain::Flag { .. }, Value::Flag(_)) => true,
            (Domain::Words(words), Value::Word(word)) => words.contains(&word.as_str()),
            _ => false,
        }
    }

    /// The allowed values, in words.
    pub fn expected(&self) -> String {
        match self.domain {
            Domain::Number { least, most, steps, optional, .. } => {
                let noun = match steps {
                    Steps::MultiplesOf(1) => "a whole number".into(),
                    Steps::MultiplesOf(step) => format!("a multiple of {step}"),
                    Steps::PowersOfTwo => "a power of two".into(),
                };
                format!("{noun} from {least} to {most}{}", if optional { ", or \"none\"" } else { "" })
            }
            Domain::Flag { .. } => "true or false".into(),
            Domain::Words(words) => format!("\"{}\"", words.join("\" or \"")),
        }
    }
}

/// A value for each axis of one point.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Params(pub BTreeMap<String, Value>);

impl Params {
    pub fn with(mut self, axis: &str, value: Value) -> Self {
        self.0.insert(axis.into(), value);
        self
    }

    pub fn with_size(self, size: u32) -> Self {
        self.with(SIZE.name, Value::Number(size.into()))
    }

    pub fn without(mut self, axis: &str) -> Self {
        self.0.remove(axis);
        self
    }

    pub fn has(&self, axis: Axis) -> bool {
        self.0.contains_key(axis.name)
    }

    /// The axis's number, if this point has the axis and it is set.
    pub fn get(&self, axis: Axis) -> Option<u32> {
        self.0.get(axis.name)?.number()
    }

    /// The number of an axis that always has one.
    pub fn number(&self, axis: Axis) -> u32 {
        self.get(axis).or(axis.default().number()).expect("the axis has a default")
    }

    pub fn flag(&self, axis: Axis) -> bool {
        self.0.get(axis.name) == Some(&Value::Flag(true))
    }

    pub fn word(&self, axis: Axis) -> Option<&str> {
        if let Value::Word(word) = self.0.get(axis.name)? { Some(word) } else { None }
    }

    pub fn size(&self) -> u32 {
        self.number(SIZE)
    }

    pub fn uses_descriptors(&self) -> bool {
        self.word(ACCESS) == Some("descriptor")
    }

    /// The threads that a block's work is sized for. Tile IR may launch another number.
    pub fn nominal_threads(&self) -> u32 {
        let warps = self.get(NUM_WARPS).or(self.get(NUM_WORKER_WARPS));
        self.get(THREADS).or(warps.map(|warps| 32 * warps)).unwrap_or(DEFAULT_THREADS)
    }

    /// Whether every one of `axes` that has a value here has an allowed one.
    pub fn within(&self, axes: &[Axis]) -> bool {
        axes.iter().all(|axis| self.0.get(axis.name).is_none_or(|value| axis.allows(value)))
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<String> = self.0.iter().map(|(axis, value)| format!("{axis}={value}")).collect();
        f.write_str(&one_line(&settings.join(" ")))
    }
}
