//! Random inputs as a function of the seed and the index. The GPU fills gigabytes with the same
//! function (`fill` in support.ptx), and a reference computes only the elements that it needs.

use serde::{Deserialize, Serialize};

/// Values spread evenly from `low` to `low + width`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uniform {
    /// What sets these values apart from others of the same seed.
    pub stream: u32,
    pub low: f32,
    pub width: f32,
}

impl Uniform {
    /// What the stream and the seed together give the hash.
    pub fn key(self, seed: u32) -> u32 {
        mix(self.stream, seed)
    }

    /// As a buffer's element number `index`. A shorter buffer is the start of a longer one.
    pub fn element(self, seed: u32, index: u32) -> f32 {
        self.scale(mix(index, self.key(seed)))
    }

    /// As a single number, such as a kernel's argument.
    pub fn scalar(self, seed: u32) -> f32 {
        self.scale(mix(self.stream, !seed))
    }

    fn scale(self, hash: u32) -> f32 {
        let unit = (hash >> 8) as f32 / (1 << 24) as f32;
        unit.mul_add(self.width, self.low)
    }
}

/// A multiplicative step followed by MurmurHash3's mixing rounds.
fn mix(index: u32, key: u32) -> u32 {
    let hash = index.wrapping_mul(0x9E37_79B1).wrapping_add(key);
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35)
}
