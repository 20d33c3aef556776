//! The rows as one flat table, for `points.csv`.

use super::Row;
use crate::base::text::Table;
use rayon::prelude::*;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};

/// A column for each field, with `params`, `timing` and `profile` spread out as `timing.median_us` and so on.
pub fn table(rows: &[Row]) -> Table {
    const FIRST: [&str; 8] =
        ["id", "motif", "frontend", "arch", "assembler", "params.size", "status", "registers"];
    let cell = |value: Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    };
    let flatten = |row: &Row| {
        let Value::Object(fields) = serde_json::json!(row) else { unreachable!("a struct") };
        let mut cells = HashMap::new();
        for (name, value) in fields {
            match (name.as_str(), value) {
                ("launch" | "unknown", _) | ("timing" | "profile", Value::Null) => {}
                (_, Value::Object(inner)) => {
                    cells.extend(inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), cell(value))))
                }
                (_, value) => _ = cells.insert(name, cell(value)),
            }
        }
        cells
    };
    let flat: Vec<_> = rows.par_iter().map(flatten).collect();
    let others: BTreeSet<&str> = flat
        .iter()
        .flat_map(HashMap::keys)
        .map(String::as_str)
        .filter(|name| !FIRST.contains(name))
        .collect();
    let mut table = Table::new(FIRST.into_iter().chain(others));
    for mut cells in flat {
        table.rows.push(table.header.iter().map(|name| cells.remove(name).unwrap_or_default()).collect());
    }
    table
}
