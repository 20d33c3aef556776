//! The types of a buffer's elements, and their bytes.

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    F8E4M3,
    F8E5M2,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    /// Also for booleans, packed types and structs, which are compared byte for byte.
    U8,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F8E4M3 | Self::F8E5M2 | Self::I8 | Self::U8 => 1,
        }
    }

    /// Appends the nearest float, or the integer below.
    pub fn encode(self, value: f32, bytes: &mut Vec<u8>) {
        let whole = value.floor();
        match self {
            Self::F64 => bytes.extend(f64::from(value).to_le_bytes()),
            Self::F32 => bytes.extend(value.to_le_bytes()),
            Self::F16 => bytes.extend(f16::from_f32(value).to_le_bytes()),
            Self::Bf16 => bytes.extend(bf16::from_f32(value).to_le_bytes()),
            Self::F8E4M3 => bytes.push(F8E4M3::from_f32(value).to_bits()),
            Self::F8E5M2 => bytes.push(F8E5M2::from_f32(value).to_bits()),
            Self::I64 => bytes.extend((whole as i64).to_le_bytes()),
            Self::I32 => bytes.extend((whole as i32).to_le_bytes()),
            Self::I16 => bytes.extend((whole as i16).to_le_bytes()),
            Self::I8 => bytes.extend((whole as i8).to_le_bytes()),
            Self::U64 => bytes.extend((whole as u64).to_le_bytes()),
            Self::U32 => bytes.extend((whole as u32).to_le_bytes()),
            Self::U16 => bytes.extend((whole as u16).to_le_bytes()),
            Self::U8 => bytes.push(whole as u8),
        }
    }

    /// `bytes` are those of one element.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(padded);
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::F8E4M3 => F8E4M3::from_bits(bits as u8).to_f64(),
            Self::F8E5M2 => F8E5M2::from_bits(bits as u8).to_f64(),
            Self::I64 => bits as i64 as f64,
            Self::I32 => (bits as i32).into(),
            Self::I16 => (bits as i16).into(),
            Self::I8 => (bits as i8).into(),
            Self::U64 | Self::U32 | Self::U16 | Self::U8 => bits as f64,
        }
    }

    /// What `value` becomes when it is stored as this type.
    pub fn round(self, value: f32) -> f64 {
        match self {
            // References draw millions of these, so they take no detour through bytes.
            Self::F32 => value.into(),
            Self::F16 => f16::from_f32(value).into(),
            _ => {
                let mut bytes = Vec::new();
                self.encode(value, &mut bytes);
                self.decode(&bytes)
            }
        }
    }

    /// For floats of two or four bytes: the exponent bits of each element of a 32-bit word.
    pub fn exponent_masks(self) -> Option<[u32; 2]> {
        match self {
            Self::F32 => Some([0x7f80_0000; 2]),
            Self::F16 => Some([0x7c00_0000, 0x7c00]),
            Self::Bf16 => Some([0x7f80_0000, 0x7f80]),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Element::*;

    #[test]
    fn each_type_has_its_own_bits() {
        let cases: [(_, &[u8], f64); 8] = [
            (F32, &[0, 0, 0xc0, 0xbf], -1.5),
            (F16, &[0, 0xbe], -1.5),
            (Bf16, &[0xc0, 0xbf], -1.5),
            (F8E4M3, &[0xbc], -1.5),
            (F8E5M2, &[0xbe], -1.5),
            (I8, &[0xfe], -2.0),
            (I64, &[0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff], -2.0),
            (U16, &[0, 0], 0.0),
        ];
        for (element, bits, value) in cases {
            let mut bytes = Vec::new();
            element.encode(-1.5, &mut bytes);
            assert_eq!((&bytes[..], element.bytes(), element.round(-1.5)), (bits, bits.len(), value));
        }
    }

    #[test]
    fn a_float_of_all_ones_is_not_a_number() {
        for element in [F64, F32, F16, Bf16, F8E4M3, F8E5M2] {
            assert!(element.decode(&[0xff; 8][..element.bytes()]).is_nan(), "{element:?}");
        }
    }
}
