//! A kernel's arguments: bytes, with the places of whatever can be filled in only at launch.

use super::random::Uniform;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const TENSOR_MAP_BYTES: u32 = 128;

/// One parameter's value: `size` zero bytes, over which the fields are written in turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub size: u32,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Field {
    /// Its offset in the argument.
    pub at: u32,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Bytes(#[serde(with = "hex")] Vec<u8>),
    Pointer(Pointer),
    TensorMap(TensorMap),
    /// An f32 that follows the seed.
    Random(Uniform),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    pub buffer: String,
    /// In bytes.
    #[serde(default)]
    pub offset: u64,
}

/// A TMA descriptor, as `cuTensorMapEncodeTiled` takes it. Dimensions go innermost first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMap {
    /// Its elements are those of this buffer.
    pub base: Pointer,
    pub dimensions: Vec<u64>,
    /// In bytes, for all dimensions but the first.
    pub strides: Vec<u64>,
    pub tile: Vec<u32>,
    /// The step between the elements that are taken, in each dimension. All are 1 if it is empty.
    #[serde(default)]
    pub element_steps: Vec<u32>,
    /// This and the next two are the numbers of the driver's enums.
    #[serde(default)]
    pub swizzle: u32,
    #[serde(default)]
    pub interleave: u32,
    #[serde(default)]
    pub l2_promotion: u32,
    /// Elements out of bounds read as NaN rather than zero.
    #[serde(default)]
    pub nan_fill: bool,
}

/// A derived reader would pass over a misspelt `at`, and the field would land at the start of its argument.
impl TryFrom<Map<String, Value>> for Field {
    type Error = String;

    fn try_from(mut keys: Map<String, Value>) -> Result<Self, String> {
        let at = keys.remove("at").unwrap_or(0.into());
        let at = serde_json::from_value(at).map_err(|error| format!("`at`: {error}"))?;
        if keys.len() != 1 {
            let found: Vec<&String> = keys.keys().collect();
            return Err(format!(
                "besides `at`, a field has one of `bytes`, `pointer`, `tensor_map` and `random`, not {found:?}"
            ));
        }
        let content = serde_json::from_value(Value::Object(keys)).map_err(|error| error.to_string())?;
        Ok(Self { at, content })
    }
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Pointer(_) => 8,
            Self::TensorMap(_) => TENSOR_MAP_BYTES.into(),
            Self::Random(_) => 4,
        }
    }
}

impl Argument {
    /// Its bytes, with `None` for those that are filled in only at launch.
    pub fn known_bytes(&self) -> Vec<Option<u8>> {
        let mut bytes = vec![Some(0); self.size as usize];
        for Field { at, content } in &self.fields {
            let given = if let Content::Bytes(given) = content { &given[..] } else { &[] };
            for (index, byte) in bytes.iter_mut().skip(*at as usize).take(content.size() as usize).enumerate()
            {
                *byte = given.get(index).copied();
            }
        }
        bytes
    }
}

/// An argument that is this one thing.
impl From<Content> for Argument {
    fn from(content: Content) -> Self {
        Self { size: content.size() as u32, fields: vec![Field { at: 0, content }] }
    }
}
