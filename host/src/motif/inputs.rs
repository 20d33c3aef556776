//! Random inputs as a function of the seed and the index. The GPU fills gigabytes with the same
//! function (`fill` in support.ptx), and the reference computes only the elements that it needs.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F32,
    F16,
}

impl Element {
    pub fn bytes(self) -> u32 {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
        }
    }
}

/// Uniform from `low` to `low + width`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uniform {
    pub low: f32,
    pub width: f32,
}

/// A dense, row-major array of one or two dimensions.
#[derive(Clone, Debug)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<u32>,
    /// The part that a block moves at once.
    pub tile: Vec<u32>,
    /// `None` for the output.
    pub values: Option<Uniform>,
}

impl Array {
    pub fn elements(&self) -> u32 {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.elements()) * u64::from(self.element.bytes())
    }

    pub fn columns(&self) -> u32 {
        *self.shape.last().expect("an array has a dimension")
    }

    pub fn rows(&self) -> u32 {
        self.elements() / self.columns()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Count(u32),
    Random(Uniform),
}

/// One seed's inputs. Arrays and scalars are numbered as in their workload.
#[derive(Clone, Copy)]
pub struct Inputs {
    pub seed: u32,
}

impl Inputs {
    /// What sets one array's values apart from another's.
    pub fn key(self, array: usize) -> u32 {
        mix(array as u32, self.seed)
    }

    pub fn element(self, arrays: &[Array], array: usize, index: u32) -> f64 {
        let value = draw(arrays[array].values.expect("only inputs are read"), index, self.key(array));
        match arrays[array].element {
            Element::F32 => value.into(),
            Element::F16 => half::f16::from_f32(value).into(),
        }
    }

    pub fn scalar(self, scalars: &[Scalar], scalar: usize) -> f64 {
        match scalars[scalar] {
            Scalar::Count(count) => count.into(),
            Scalar::Random(range) => draw(range, scalar as u32, !self.seed).into(),
        }
    }
}

/// A multiplicative step followed by MurmurHash3's mixing rounds.
fn mix(index: u32, key: u32) -> u32 {
    let hash = index.wrapping_mul(0x9E37_79B1).wrapping_add(key);
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35)
}

fn draw(range: Uniform, index: u32, key: u32) -> f32 {
    let unit = (mix(index, key) >> 8) as f32 / (1 << 24) as f32;
    unit.mul_add(range.width, range.low)
}
