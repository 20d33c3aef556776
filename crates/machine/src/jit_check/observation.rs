//! What one tool did with one case.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseVerdict {
    Pass,
    Surprise,
    Skipped,
}

pub struct Observation {
    pub verdict: CaseVerdict,
    /// What happened, or why the case was skipped.
    pub got: String,
    pub log: String,
}

impl Observation {
    pub fn new(is_as_expected: bool, got: String, log: String) -> Self {
        let verdict = if is_as_expected { CaseVerdict::Pass } else { CaseVerdict::Surprise };
        Self { verdict, got, log }
    }

    pub fn skipped(why: impl ToString) -> Self {
        Self { verdict: CaseVerdict::Skipped, got: why.to_string(), log: String::new() }
    }

    /// The check itself broke down, which no case expects.
    pub fn broken(why: String) -> Self {
        Self { verdict: CaseVerdict::Surprise, got: why, log: String::new() }
    }
}
