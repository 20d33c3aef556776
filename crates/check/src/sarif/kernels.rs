//! What `inspect` found.

use super::log::{self, Alert, SarifRule, UNREAD};
use super::place::SarifLocation;
use crate::diagnostics::{self, Diagnostic};
use crate::inspect::short_configs::ShortConfigs;
use serde_json::Value;
use std::path::Path;
use tilespill_core::{Kernel, Skipped, kernel::Spilled};

const SPILL: SarifRule = SarifRule {
    id: "spill",
    level: "warning",
    meaning: "A kernel keeps values in memory for lack of registers",
    help: "`tilespill advise` tries changes that reduce it. Build with -lineinfo to see the source lines.",
};
const ARRAY_IN_LOOP: SarifRule = SarifRule {
    id: "array-in-loop",
    level: "warning",
    meaning: "An array lives in local memory inside a loop",
    help: "That costs as much as a spill. Index it by constants alone, as by unrolling its loops.",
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
    log::of(&[&SPILL, &ARRAY_IN_LOOP, &CANNOT_LAUNCH, &UNKNOWN, &UNREAD], alerts, root)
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
        at_its_file(&ARRAY_IN_LOOP, diagnostics::array_in_loop(kernel)),
        at_its_file(&SPILL, spills.filter(|_| lines.is_empty())),
        at_its_file(&UNKNOWN, diagnostics::unknown_spills(kernel)),
    ];
    let at_its_line = |(place, Spilled { traffic, .. })| {
        let (stores, loads, in_all) = (traffic.store_bytes, traffic.load_bytes, kernel.all_spill_bytes());
        let says = format!(
            "it spills here: {stores} bytes of stores and {loads} of loads, out of {in_all} in each thread"
        );
        Alert::about(kernel, configs, &SPILL, &says, place)
    };
    of_the_whole.into_iter().flatten().chain(lines.into_iter().map(at_its_line)).collect()
}
