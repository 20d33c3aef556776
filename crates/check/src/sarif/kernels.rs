//! What `inspect` found.

use super::log::{self, Alert, SarifRule, UNREAD};
use super::place::SarifLocation;
use crate::diagnostics::{self, Diagnostic};
use crate::inspect::short_configs::ShortConfigs;
use serde_json::Value;
use std::path::Path;
use tilespill_core::{Kernel, Skipped};

const SPILL: SarifRule = SarifRule {
    id: "spill",
    level: "warning",
    meaning: "A kernel keeps values in memory for lack of registers",
    help: "`tilespill why` shows all that it holds, and `tilespill advise` tries changes. Build with -lineinfo to see the source lines.",
};
const ARRAY_IN_LOOP: SarifRule = SarifRule {
    id: "array-in-loop",
    level: "warning",
    meaning: "An array lives in local memory inside a loop",
    help: "That costs as much as a spill. The message says why it is there, and what ends that.",
};
const FRAME: SarifRule = SarifRule {
    id: "frame",
    level: "note",
    meaning: "Local memory holds an array, a copy of a parameter, or what a call needs",
    help: "More registers will not remove it. The message says why it is there, and what ends that.",
};
const CANNOT_LAUNCH: SarifRule = SarifRule {
    id: "cannot-launch",
    level: "error",
    meaning: "A kernel cannot launch on its architecture, or does not compile for it",
    help: "Use a smaller block or tile, or less shared memory.",
};
const UNKNOWN: SarifRule = SarifRule {
    id: "spills-unknown",
    level: "note",
    meaning: "The input does not show whether a kernel spills",
    help: "Inspect a cubin from ptxas 12.6 or later, or the PTX.",
};

/// `root` is the checkout.
pub fn of_kernels(kernels: &[&Kernel], configs: &ShortConfigs, skipped: &[Skipped], root: &Path) -> Value {
    let alerts = skipped
        .iter()
        .map(Alert::unread)
        .chain(kernels.iter().flat_map(|kernel| alerts_of(kernel, configs)))
        .collect();
    log::of(&[&SPILL, &ARRAY_IN_LOOP, &FRAME, &CANNOT_LAUNCH, &UNKNOWN, &UNREAD], alerts, root)
}

fn alerts_of(kernel: &Kernel, configs: &ShortConfigs) -> Vec<Alert> {
    let at_its_file = |rule, found: Option<Diagnostic>| {
        Some(Alert::about(kernel, configs, rule, &found?.says, SarifLocation::of_input(&kernel.source)))
    };
    if let Some(refused) = at_its_file(&CANNOT_LAUNCH, diagnostics::does_not_compile(kernel)) {
        return vec![refused];
    }
    let lines = SarifLocation::of_spills(kernel);
    let spills = diagnostics::spills(kernel).or_else(|| diagnostics::callee_spills(kernel));
    let of_the_whole = [
        at_its_file(&CANNOT_LAUNCH, diagnostics::cannot_launch(kernel)),
        at_its_file(&SPILL, spills.filter(|_| lines.is_empty())),
        at_its_file(&UNKNOWN, diagnostics::unknown_spills(kernel)),
    ];
    let of_the_frame =
        diagnostics::of_the_frame(kernel).into_iter().map(|Diagnostic { id, says, fix, at, .. }| {
            let place =
                SarifLocation::of_line(&at).unwrap_or_else(|| SarifLocation::of_input(&kernel.source));
            let rule = if id == diagnostics::ARRAY_IN_LOOP { &ARRAY_IN_LOOP } else { &FRAME };
            Alert::about(kernel, configs, rule, &format!("{says}; {fix}"), place)
        });
    let of_lines = lines.into_iter().map(|(place, says)| Alert::about(kernel, configs, &SPILL, &says, place));
    of_the_whole.into_iter().flatten().chain(of_the_frame).chain(of_lines).collect()
}
