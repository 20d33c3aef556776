//! The rules, and the file that holds their results.

use super::place::SarifLocation;
use crate::inspect::short_configs::ShortConfigs;
use serde_json::{Value, json};
use std::path::Path;
use tilespill_core::text::{count, one_line, or_dash};
use tilespill_core::{Kernel, Skipped};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub shows no more than this many.
const MOST_RESULTS: usize = 5000;

pub struct SarifRule {
    pub id: &'static str,
    /// "error", "warning" or "note".
    pub level: &'static str,
    pub meaning: &'static str,
    pub help: &'static str,
}

pub const UNREAD: SarifRule = SarifRule {
    id: "unread",
    level: "warning",
    meaning: "A part of the input could not be read",
    help: "It may hold kernels that spill. The message says what to do.",
};

pub struct Alert {
    pub rule: &'static SarifRule,
    pub text: String,
    pub place: SarifLocation,
    /// More places that bear on it.
    pub related: Vec<SarifLocation>,
}

impl Alert {
    /// `says` calls the kernel "it".
    pub fn about(
        kernel: &Kernel,
        configs: &ShortConfigs,
        rule: &'static SarifRule,
        says: &str,
        place: SarifLocation,
    ) -> Self {
        let config = configs.of(kernel).map_or(String::new(), |config| format!(", {config}"));
        let text = format!("{} ({}{config}): {says}.", kernel.demangled, or_dash(kernel.arch));
        Self { rule, text, place, related: Vec::new() }
    }

    pub fn unread(Skipped { source, why, fix, .. }: &Skipped) -> Self {
        let text = format!("{source} was not read: {why}. Fix: {fix}");
        Self { rule: &UNREAD, text, place: SarifLocation::of_input(source), related: Vec::new() }
    }

    fn to_sarif(&self, root: &Path) -> Value {
        let mut related = Vec::new();
        for (id, place) in self.related.iter().enumerate() {
            let mut location = place.to_sarif(root);
            location["id"] = json!(id);
            related.push(location);
        }
        json!({
            "ruleId": self.rule.id,
            "level": self.rule.level,
            "message": message(&self.text),
            "locations": [self.place.to_sarif(root)],
            "relatedLocations": related,
        })
    }
}

/// In SARIF's plain text, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = one_line(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": escaped.replace('{', "{{").replace('}', "}}") })
}

/// Errors come first, so that they are never among those left out.
pub fn of(rules: &[&SarifRule], mut alerts: Vec<Alert>, root: &Path) -> Value {
    alerts.sort_by_key(|alert| alert.rule.level != "error");
    let mut notifications = Vec::new();
    if alerts.len() > MOST_RESULTS {
        let text =
            format!("{} left out; --json has them all", count(alerts.len() - MOST_RESULTS, "more result"));
        notifications.push(json!({ "level": "warning", "message": message(&text) }));
        alerts.truncate(MOST_RESULTS);
    }
    let described = |rule: &&SarifRule| {
        json!({
            "id": rule.id,
            "shortDescription": { "text": rule.meaning },
            "fullDescription": { "text": format!("{}. {}", rule.meaning, rule.help) },
            "help": { "text": rule.help },
            "defaultConfiguration": { "level": rule.level },
        })
    };
    let driver = json!({
        "name": "TileSpill",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.iter().map(described)),
    });
    let run = json!({
        "tool": { "driver": driver },
        "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": notifications }],
        "results": Vec::from_iter(alerts.iter().map(|alert| alert.to_sarif(root))),
    });
    json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })
}
