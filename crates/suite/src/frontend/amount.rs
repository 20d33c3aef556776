//! The `dynamic_shared` of a sweep file's tables.

use serde::{Deserialize, Serialize};

/// A number of bytes, or a template that gives a product of numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Amount {
    Fixed(u32),
    Template(String),
}

impl Amount {
    pub fn bytes(&self, fill_in: impl Fn(&str) -> Result<String, String>) -> Result<u32, String> {
        let filled = match self {
            Self::Fixed(bytes) => return Ok(*bytes),
            Self::Template(template) => fill_in(template)?,
        };
        let mut bytes = 1_u32;
        for factor in filled.split('*') {
            let product = factor.trim().parse().ok().and_then(|factor| bytes.checked_mul(factor));
            bytes = product.ok_or_else(|| {
                format!("`dynamic_shared` is `{filled}`; it must be a number of bytes, or a product")
            })?;
        }
        Ok(bytes)
    }
}
