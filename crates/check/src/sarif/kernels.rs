//! What `inspect` found.

use super::log::{self, Alert, Rule, UNREAD};
use super::place::Place;
use crate::inspect::{reading::Skipped, record::Inspected};
use serde_json::Value;
use std::path::Path;

const SPILL: Rule = Rule {
    id: "spill",
    level: "warning",
    meaning: "A kernel keeps values in memory for lack of registers",
    help: "`tilespill advise` tries changes that reduce it. Build with -lineinfo to see the source lines.",
};
const ARRAY_IN_LOOP: Rule = Rule {
    id: "array-in-loop",
    level: "warning",
    meaning: "An array lives in local memory inside a loop",
    help: "That costs as much as a spill. Index it by constants alone, as by unrolling its loops.",
};
const CANNOT_LAUNCH: Rule = Rule {
    id: "cannot-launch",
    level: "error",
    meaning: "A kernel cannot launch on its architecture, or does not compile for it",
    help: "Use a smaller block or tile, or less shared memory.",
};
const UNKNOWN: Rule = Rule {
    id: "spills-unknown",
    level: "note",
    meaning: "The input does not show whether a kernel spills",
    help: "Inspect a cubin from ptxas 12.6 or later, or the PTX.",
};

/// `root` is the checkout.
pub fn of_kernels(kernels: &[Inspected], skipped: &[Skipped], root: &Path) -> Value {
    let alerts = skipped.iter().map(Alert::unread).chain(kernels.iter().flat_map(alerts_of)).collect();
    log::of(&[&SPILL, &ARRAY_IN_LOOP, &CANNOT_LAUNCH, &UNKNOWN, &UNREAD], alerts, root)
}

fn alerts_of(kernel: &Inspected) -> Vec<Alert> {
    let figures = &kernel.figures;
    let at_its_file = |rule, says: String| Alert::about(kernel, rule, &says, Place::of_input(&kernel.source));
    let mut alerts = Vec::new();
    if let Some(problem) = &figures.launch_problem {
        alerts.push(at_its_file(&CANNOT_LAUNCH, format!("cannot launch: {problem}.")));
    }
    if let Some(refused) = kernel.rebuilt.as_ref().filter(|rebuilt| rebuilt.compiles == Some(false)) {
        let why = refused.message.as_deref().unwrap_or_default();
        return vec![at_its_file(&CANNOT_LAUNCH, format!("does not compile: {why}"))];
    }
    if figures.has_array_in_loop().is_true() {
        let bytes = &figures.loop_array_bytes;
        alerts
            .push(at_its_file(&ARRAY_IN_LOOP, format!("moves {bytes} bytes of a local array inside loops.")));
    }

    let lines = Place::of_spills(kernel);
    let in_all = kernel.all_spill_bytes();
    match kernel.spills().require() {
        Ok(true) if lines.is_empty() => alerts.push(at_its_file(&SPILL, how_much(kernel))),
        Ok(_) => {}
        Err(why) => alerts.push(at_its_file(&UNKNOWN, format!("may spill: {why}."))),
    }
    for (place, spilled) in lines {
        let (stores, loads) = (spilled.traffic.store_bytes, spilled.traffic.load_bytes);
        let says = format!(
            "spills here: {stores} bytes of stores and {loads} of loads, out of {in_all} in each thread."
        );
        alerts.push(Alert::about(kernel, &SPILL, &says, place));
    }
    alerts
}

fn how_much(kernel: &Inspected) -> String {
    match kernel.executed_spills() {
        Some((_, count)) if kernel.all_spill_bytes().least() == 0 => format!("executed {count} spills."),
        _ => format!("spills {} bytes of stores and loads in each thread.", kernel.all_spill_bytes()),
    }
}
