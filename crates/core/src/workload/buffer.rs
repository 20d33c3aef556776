//! A workload's buffers: what each holds before a launch, and what it must hold afterwards.

use super::formula::{Formula, Operand};
use super::{element::Element, random::Uniform, trusted::TrustedCubin};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// What an output with no fill holds before a launch. In every float type it makes a NaN.
pub const POISON: u8 = 0xff;

/// A dense, row-major array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub shape: Vec<u64>,
    pub role: Role,
    /// Without one, scratch memory holds zeros and an output [`POISON`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<Fill>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expectation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Read,
    Write,
    ReadWrite,
    /// Written, and of no interest afterwards.
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fill {
    Zeros,
    Random(Uniform),
    /// The bytes of this file.
    Recorded(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub reference: Reference,
    /// The largest error allowed, relative to the size of the right value. 0 asks for the same bits.
    pub tolerance: f64,
    /// Ranges that are compared as another type, or with another tolerance. In order, and apart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<BufferPart>,
    /// Bytes of it that are of no interest afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<Range<usize>>,
}

/// A tensor within an allocation that holds several.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BufferPart {
    /// In bytes, as `end` is.
    pub start: u64,
    pub end: u64,
    pub element: Element,
    pub tolerance: f64,
}

impl Expectation {
    pub fn exactly(reference: Reference) -> Self {
        Self { reference, tolerance: 0.0, parts: Vec::new(), scratch: None }
    }

    pub fn wants_same_bits(&self) -> bool {
        self.tolerance == 0.0 && self.parts.is_empty() && self.scratch.is_none()
    }
}

impl BufferPart {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    /// Computed in f64 from the random inputs, whatever the seed.
    Formula(Formula),
    /// The bytes of this file.
    Recorded(String),
    /// What the kernel of the same name in this cubin leaves, in the same buffers.
    Cubin(TrustedCubin),
}

impl Buffer {
    pub fn elements(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.element.bytes() as u64)
    }

    /// The length of its last dimension.
    pub fn columns(&self) -> u64 {
        self.shape.last().copied().unwrap_or(1)
    }

    pub fn is_written(&self) -> bool {
        self.role != Role::Read
    }
}

/// The position of the buffer with this name.
pub fn position(buffers: &[Buffer], name: &str) -> Result<usize, String> {
    buffers
        .iter()
        .position(|buffer| buffer.name == name)
        .ok_or_else(|| format!("there is no buffer `{name}`"))
}

/// The buffer with this name, as a formula reads it.
pub fn operand(buffers: &[Buffer], name: &str) -> Result<Operand, String> {
    let buffer = &buffers[position(buffers, name)?];
    let Some(Fill::Random(values)) = buffer.fill else {
        return Err(format!("a formula reads `{name}`, which therefore needs a random fill"));
    };
    Ok(Operand { element: buffer.element, columns: buffer.columns() as u32, values })
}
