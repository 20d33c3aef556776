//! The types in a `signature`, which are spelled as Triton spells them.

use serde::Serialize;
use tilespill_core::pattern;

/// What Triton finds of torch's tensors.
const USUAL_ALIGNMENT: u32 = 16;

/// Triton's name for each element type, and the other names that it goes by.
const ELEMENTS: [(&str, &[&str]); 15] = [
    ("fp64", &["f64", "float64"]),
    ("fp32", &["f32", "float32"]),
    ("fp16", &["f16", "float16"]),
    ("bf16", &["bfloat16"]),
    ("fp8e4nv", &["f8e4m3", "float8_e4m3fn"]),
    ("fp8e5", &["f8e5m2", "float8_e5m2"]),
    ("i64", &["int64"]),
    ("i32", &["int32"]),
    ("i16", &["int16"]),
    ("i8", &["int8"]),
    ("u64", &["uint64"]),
    ("u32", &["uint32"]),
    ("u16", &["uint16"]),
    ("u8", &["uint8"]),
    ("u1", &["i1", "bool"]),
];

pub const HOW_TO_WRITE_TYPES: &str = "a type is such as \"*bf16\" (a pointer), \"*fp32[:,:]\" (a matrix in cuTile), \
    \"fp32\", \"i32\", \"i32:16\" (a multiple of 16) or \"none\"";

/// In the form that the Python worker reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Type {
    Scalar {
        element: &'static str,
        multiple_of: u32,
    },
    /// Only cuTile's arrays have a rank.
    Pointer {
        element: &'static str,
        rank: usize,
        alignment: u32,
    },
    Descriptor {
        element: &'static str,
        tile: Vec<u32>,
    },
}

impl Type {
    pub fn parse(text: &str) -> Option<Self> {
        let text = pattern!(r"\s").replace_all(text, "").to_lowercase();
        if let Some(found) = pattern!(r"^tensordesc<(\w+)\[([0-9,]+)\]>$").captures(&text) {
            let tile = found[2].split(',').map(|side| side.parse().ok()).collect::<Option<_>>()?;
            return Some(Self::Descriptor { element: element(&found[1])?, tile });
        }
        let plain =
            pattern!(r"^(?<star>\*)?(?<element>\w+)(?:\[(?<sides>:(?:,:)*)\])?(?::(?<divisor>[0-9]+))?$");
        let found = plain.captures(&text)?;
        let element = element(&found["element"])?;
        let divisor = match found.name("divisor") {
            Some(digits) => {
                Some(digits.as_str().parse().ok().filter(|divisor: &u32| divisor.is_power_of_two())?)
            }
            None => None,
        };
        let rank = found.name("sides").map(|sides| sides.as_str().matches(':').count());
        Some(if found.name("star").is_some() || rank.is_some() {
            Self::Pointer { element, rank: rank.unwrap_or(1), alignment: divisor.unwrap_or(USUAL_ALIGNMENT) }
        } else {
            Self::Scalar { element, multiple_of: divisor.unwrap_or(1) }
        })
    }
}

fn element(name: &str) -> Option<&'static str> {
    let found = ELEMENTS.iter().find(|(own, others)| *own == name || others.contains(&name));
    found.map(|(own, _)| *own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_are_aligned_unless_the_type_says_otherwise() {
        let pointer = |element, rank, alignment| Some(Type::Pointer { element, rank, alignment });
        assert_eq!(Type::parse("*bf16"), pointer("bf16", 1, 16));
        assert_eq!(Type::parse("* Float32[:, :]:1"), pointer("fp32", 2, 1));
        assert_eq!(Type::parse("i32"), Some(Type::Scalar { element: "i32", multiple_of: 1 }));
        assert_eq!(
            Type::parse("tensordesc<f16[64, 32]>"),
            Some(Type::Descriptor { element: "fp16", tile: vec![64, 32] })
        );
        for wrong in ["", "?", "**f32", "bf16*", "*f32:0", "i32:24", "*f32[4]", "tensordesc<f16[,]>"] {
            assert_eq!(Type::parse(wrong), None, "{wrong}");
        }
    }
}
