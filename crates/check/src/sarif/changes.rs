//! What `diff` found.

use super::log::{self, Alert, SarifRule, UNREAD};
use super::place::SarifLocation;
use crate::diff::{ChangeStatus, Diff, KernelChange};
use crate::inspect::short_configs::ShortConfigs;
use serde_json::Value;
use std::path::Path;

/// A regression is shown at the line that spills most, with this many more beside it.
const MOST_RELATED: usize = 10;

const REGRESSION: SarifRule = SarifRule {
    id: "regression",
    level: "error",
    meaning: "A kernel has got worse than its baseline",
    help: "`tilespill advise` tries changes that reduce spills. If the change is meant, save a new baseline.",
};
const IN_DOUBT: SarifRule = SarifRule {
    id: "regression-unknown",
    level: "warning",
    meaning: "A regression cannot be ruled out",
    help: "That fails the gate, unless it has --allow-unknown. The message says what is not known.",
};

/// `root` is the checkout.
pub fn of_diff(diff: &Diff, root: &Path) -> Value {
    let alerts = diff
        .skipped
        .iter()
        .map(Alert::unread)
        .chain(diff.kernels.iter().filter_map(|change| alert_of(change, &diff.configs)))
        .collect();
    log::of(&[&REGRESSION, &IN_DOUBT, &UNREAD], alerts, root)
}

fn alert_of(change: &KernelChange, configs: &ShortConfigs) -> Option<Alert> {
    let (rule, says) = match change.status {
        ChangeStatus::Regressed => (&REGRESSION, format!("it has regressed: {}", change.why())),
        ChangeStatus::Unknown => (&IN_DOUBT, format!("it may have regressed: {}", change.why())),
        ChangeStatus::Changed | ChangeStatus::Improved | ChangeStatus::Added | ChangeStatus::Removed => {
            return None;
        }
    };
    let kernel = change.new.as_ref().or(change.old.as_ref())?;
    let mut lines = SarifLocation::of_spills(kernel).into_iter().map(|(place, _)| place);
    let place = lines.next().unwrap_or_else(|| SarifLocation::of_input(&kernel.source));
    Some(Alert {
        related: lines.take(MOST_RELATED).collect(),
        ..Alert::about(kernel, configs, rule, &says, place)
    })
}
