//! GPU architectures and PTX versions.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Text that names no architecture or PTX version.
#[derive(Debug, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

/// How widely code for a target may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    /// No suffix: portable features only.
    Plain,
    /// `f`: features of this GPU's family.
    Family,
    /// `a`: features of this one GPU.
    Specific,
}

/// A compilation target such as `sm_90a`, or a GPU's compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arch {
    /// Ten times the major version plus the minor: 90, 103.
    pub sm: u32,
    /// The letter after the number.
    pub suffix: Suffix,
}

impl Arch {
    /// The target with no suffix.
    pub const fn plain(sm: u32) -> Self {
        Self { sm, suffix: Suffix::Plain }
    }

    /// Whether NVIDIA defines this suffix for this generation.
    pub fn suffix_exists(self) -> bool {
        match self.suffix {
            Suffix::Plain => true,
            Suffix::Family => self.sm >= 100,
            Suffix::Specific => self.sm >= 90,
        }
    }

    /// Whether a cubin for this target loads on a GPU of capability `gpu`.
    pub fn cubin_loads_on(self, gpu: Self) -> bool {
        // Tegra parts share a major version with discrete GPUs, but not their machine code.
        let tegra = [self.sm, gpu.sm].iter().any(|sm| matches!(sm, 72 | 87 | 88 | 101));
        if self.suffix == Suffix::Specific || tegra {
            return self.sm == gpu.sm;
        }
        self.sm / 10 == gpu.sm / 10 && self.sm <= gpu.sm
    }

    /// Whether PTX with this `.target` can be compiled for a GPU of capability `gpu`.
    pub fn ptx_compiles_for(self, gpu: Self) -> bool {
        if self.suffix == Suffix::Plain { self.sm <= gpu.sm } else { self.cubin_loads_on(gpu) }
    }

    /// What rustc and libnvvm compile for in its place. Neither knows sm_107, and LLVM would silently write PTX for its oldest GPU.
    pub fn for_llvm(self) -> Self {
        if self.sm == 107 { Self { sm: 103, ..self } } else { self }
    }

    /// The first PTX version that can name this target.
    pub fn first_ptx_version(self) -> PtxVersion {
        let (major, minor) = match (self.sm, self.suffix) {
            (..=75, _) => (6, 3),
            (..=80, _) => (7, 0),
            (..=86, _) => (7, 1),
            (87, _) => (7, 4),
            (89 | 90, Suffix::Plain) => (7, 8),
            (90, _) => (8, 0),
            (103 | 121, _) | (100 | 101 | 120, Suffix::Family) => (8, 8),
            (100 | 101, _) => (8, 6),
            (107, _) => (9, 4),
            (120, _) => (8, 7),
            _ => (9, 0),
        };
        PtxVersion { major, minor }
    }
}

impl FromStr for Arch {
    type Err = ParseError;

    /// Reads `sm_90`, `SM_90`, `sm90`, `compute_90`, `90` and `9.0` alike.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.strip_prefix("sm").or(lower.strip_prefix("compute")).unwrap_or(&lower);
        let bare = bare.trim_start_matches(['_', '-', ' ']);
        let (number, suffix) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(number), _) => (number, Suffix::Specific),
            (_, Some(number)) => (number, Suffix::Family),
            _ => (bare, Suffix::Plain),
        };
        let digits = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => number.to_owned(),
        };
        match digits.parse() {
            Ok(sm @ 10..=999) if !digits.starts_with('+') => Ok(Self { sm, suffix }),
            _ => Err(ParseError {
                text: text.into(),
                expected: "an architecture; write it as sm_90 (H100), sm_100 (B200), sm_120 (RTX 5090) or sm_100a",
            }),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::Plain => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)
    }
}

/// The number in a `.version` directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PtxVersion {
    /// The 8 of 8.7.
    pub major: u32,
    /// The 7 of 8.7.
    pub minor: u32,
}

impl FromStr for PtxVersion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parts = text.trim().split_once('.');
        parts
            .and_then(|(major, minor)| Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? }))
            .ok_or_else(|| ParseError { text: text.into(), expected: "a PTX version such as 8.7" })
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Lets serde store a type as the text that it displays and parses.
#[macro_export]
macro_rules! stored_as_text {
    ($($kind:ty),*) => {$(
        impl TryFrom<String> for $kind {
            type Error = <$kind as std::str::FromStr>::Err;
            fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
                text.parse()
            }
        }
        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.to_string()
            }
        }
    )*};
}
stored_as_text!(Arch, PtxVersion);

#[cfg(test)]
mod tests {
    use super::*;

    fn arch(text: &str) -> Arch {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_architecture_agree() {
        for text in ["sm_90", "SM_90", "sm90", "90", "9.0", " compute_90 "] {
            assert_eq!(arch(text), Arch::plain(90), "{text}");
        }
        assert_eq!(arch("10.0A").to_string(), "sm_100a");
        for text in ["", "sm_", "9", "hopper", "sm_90x", "9.00", "+90", "sm_9000"] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn each_blackwell_card_loads_these_targets() {
        let targets: Vec<Arch> = [90, 100, 103, 110, 120, 121]
            .iter()
            .flat_map(|sm| ["", "f", "a"].map(|suffix| arch(&format!("{sm}{suffix}"))))
            .filter(|target| target.suffix_exists())
            .collect();
        let loads = |gpu| {
            let loadable = targets.iter().filter(|target| target.cubin_loads_on(Arch::plain(gpu)));
            loadable.map(Arch::to_string).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(loads(90), "sm_90 sm_90a");
        assert_eq!(loads(100), "sm_100 sm_100f sm_100a");
        assert_eq!(loads(103), "sm_100 sm_100f sm_103 sm_103f sm_103a");
        assert_eq!(loads(110), "sm_110 sm_110f sm_110a");
        assert_eq!(loads(120), "sm_120 sm_120f sm_120a");
        assert_eq!(loads(121), "sm_120 sm_120f sm_121 sm_121f sm_121a");
    }

    #[test]
    fn only_plain_ptx_moves_to_a_later_generation() {
        assert!(arch("sm_90").ptx_compiles_for(arch("sm_120")));
        assert!(!arch("sm_90a").ptx_compiles_for(arch("sm_100")));
        assert!(!arch("sm_100f").ptx_compiles_for(arch("sm_120")));
        assert!(!arch("sm_89").ptx_compiles_for(arch("sm_80")));
    }
}
