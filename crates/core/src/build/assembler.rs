//! The assemblers, by the names that sweeps and rows give them.

use crate::{pattern, text};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Assembler {
    /// A published release, or for `None` the pinned one or the user's own.
    Ptxas(Option<String>),
    Jit,
    TileIrAs,
    /// Whatever the user's command ran.
    Command,
}

impl FromStr for Assembler {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "ptxas" => Ok(Self::Ptxas(None)),
            "jit" => Ok(Self::Jit),
            "tileiras" => Ok(Self::TileIrAs),
            "command" => Ok(Self::Command),
            _ => {
                match pattern!(r"^ptxas@([0-9]{2}\.[0-9]+(?:\.[0-9]+)?)$").captures(name) {
                    Some(found) => Ok(Self::Ptxas(Some(found[1].into()))),
                    None => Err(text::suggest(name, ["ptxas", "jit", "ptxas@13.0.88"])
                        + " (or any published version)"),
                }
            }
        }
    }
}

impl fmt::Display for Assembler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptxas(None) => f.write_str("ptxas"),
            Self::Ptxas(Some(version)) => write!(f, "ptxas@{version}"),
            Self::Jit => f.write_str("jit"),
            Self::TileIrAs => f.write_str("tileiras"),
            Self::Command => f.write_str("command"),
        }
    }
}

tilespill_ptx::stored_as_text!(Assembler);
