//! A listing that can be reviewed: a line for each kernel, in the order of their names, with only what `diff` compares.

use super::{Format, listing::Listed, listing::Listing};
use serde_json::{Map, Value, json};
use tilespill_core::{files, stored::Stored};

/// They follow from the others, or only say more of a kernel than `diff` asks.
const LEFT_OUT: [&str; 14] = [
    "demangled",
    "language",
    "origin",
    "frame",
    "spills_by_line",
    "notes",
    "next_cliff",
    "largest_block",
    "occupancy_limit",
    "recursive",
    "against_cached",
    "cost",
    "cost_range",
    "unknown",
];
const WHY_UNKNOWN: &str = "the baseline does not give it";

/// The fields of a kernel that keeps all in its registers. A line has only those that differ. They are part of the format.
fn usual() -> Map<String, Value> {
    let zero = [
        "stack_bytes",
        "call_stack_bytes",
        "spill_store_bytes",
        "spill_load_bytes",
        "shared_spill_store_bytes",
        "shared_spill_load_bytes",
        "loop_array_bytes",
        "tensor_memory_columns",
        "virtual_resources",
    ];
    let others =
        [("local_array_or_call", json!(false)), ("warp_specialised", json!(false)), ("form", json!("cubin"))];
    zero.map(|field| (field, json!(0)))
        .into_iter()
        .chain(others)
        .map(|(field, value)| (field.into(), value))
        .collect()
}

pub fn json(listing: Listing<Listed>) -> String {
    let Listing { mut kernels, totals, skipped, not_loadable, .. } = listing;
    kernels.sort_by_cached_key(|Listed { kernel, .. }| {
        (
            kernel.demangled.clone(),
            kernel.arch,
            kernel.config.as_ref().map(ToString::to_string),
            kernel.source.clone(),
        )
    });
    let usual = usual();
    let lines = Vec::from_iter(kernels.into_iter().map(|listed| line(json!(Stored::new(listed)), &usual)));
    let head = json!({"schema": Format::Baseline.schema(), "totals": totals, "skipped": skipped, "not_loadable": not_loadable});
    let head = files::json_line(&head);
    format!(
        "{},\"kernels\":[\n{}\n]}}\n",
        head.trim_end().strip_suffix('}').unwrap_or_default(),
        lines.join(",\n")
    )
}

/// Its name comes first.
fn line(kernel: Value, usual: &Map<String, Value>) -> String {
    let Value::Object(mut fields) = kernel else { return String::new() };
    let is_nothing = |value: &Value| [json!(null), json!([]), json!({})].contains(value);
    fields.retain(|field, value| match usual.get(field) {
        Some(usual) => value != usual,
        None => !LEFT_OUT.contains(&field.as_str()) && (field == "registers" || !is_nothing(value)),
    });
    let first = ["name", "arch", "registers"].map(|field| fields.remove_entry(field)).into_iter().flatten();
    let pairs = Vec::from_iter(first.chain(fields).map(|(field, value)| format!("\"{field}\": {value}")));
    format!("{{{}}}", pairs.join(", "))
}

/// The fields of a line, as a listing would have them.
pub(super) fn in_full(line: Map<String, Value>) -> Value {
    let mut fields = usual();
    let bounded = line.get("bounds").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let reasons = Map::from_iter(bounded.map(|field| (field.clone(), json!(WHY_UNKNOWN))));
    fields.extend(line);
    fields.insert("unknown".into(), reasons.into());
    fields.into()
}
