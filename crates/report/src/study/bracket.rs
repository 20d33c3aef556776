//! Onsets as brackets between two sizes, and how far apart several of them lie.

use crate::quantities::range;
use tilespill_store::onset::Onset;

/// Onsets that lie closer than this share differ by only a few values.
pub const FEW: f64 = 0.05;

/// The last clean size and the first that spills. An end that the sizes do not show is `None`.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub clean: Option<u32>,
    pub spilling: Option<u32>,
}

impl Bracket {
    pub fn in_sizes(onset: &Onset) -> Self {
        Self { clean: onset.last_clean, spilling: onset.onset }
    }

    pub fn in_live_values(onset: &Onset) -> Self {
        Self { clean: onset.last_clean_live_values, spilling: onset.onset_live_values }
    }
}

/// "251" or "220 to 251".
pub fn range_in_words(onsets: impl IntoIterator<Item = u32>) -> String {
    range(onsets.into_iter().map(f64::from), |onset| onset.to_string())
}

/// How far apart the earliest and the latest of some onsets lie.
#[derive(Clone, Copy)]
pub struct Gap {
    pub least: u32,
    /// `None` if some bracket is open.
    most: Option<u32>,
    /// The least that the latest onset can be.
    latest: u32,
}

impl Gap {
    /// Only brackets of different groups are compared. `None` with one group, or if the brackets say nothing of it.
    pub fn among<Group: PartialEq>(brackets: &[(Group, Bracket)]) -> Option<Self> {
        let mut gaps = Vec::new();
        for (group, later) in brackets {
            let others = brackets.iter().filter(|(other, _)| other != group);
            gaps.extend(others.map(|(_, earlier)| Self::between(earlier, later)));
        }
        let widest = *gaps.iter().max_by_key(|gap| gap.least)?;
        let most = gaps.iter().try_fold(0, |most, gap| Some(gap.most?.max(most)));
        (widest.least > 0 || most.is_some()).then_some(Self { most, ..widest })
    }

    fn between(earlier: &Bracket, later: &Bracket) -> Self {
        let latest = later.clean.map_or(1, |clean| clean.saturating_add(1));
        let least = earlier.spilling.map_or(0, |spilling| latest.saturating_sub(spilling));
        let most = later
            .spilling
            .zip(earlier.clean)
            .map(|(spilling, clean)| spilling.saturating_sub(clean).saturating_sub(1));
        Self { least, most, latest }
    }

    fn share(self, values: u32) -> f64 {
        f64::from(values) / f64::from(self.latest)
    }

    pub fn is_wide(self) -> bool {
        self.share(self.least) >= FEW
    }

    pub fn is_narrow(self) -> bool {
        self.most.is_some_and(|most| self.share(most) < FEW)
    }

    /// "3", "1 to 127" or "177 or more".
    pub fn in_words(self) -> String {
        match self {
            Self { least, most: Some(most), .. } if least == most => least.to_string(),
            Self { least, most: Some(most), .. } => format!("{least} to {most}"),
            Self { least, .. } => format!("{least} or more"),
        }
    }
}
