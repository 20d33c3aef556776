//! The rows as one flat table, for `points.csv`.

use crate::row::Row;
use rayon::prelude::*;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use tilespill_core::{Table, stored::Stored};

/// The other columns follow in the order of their names.
const FIRST_COLUMNS: [&str; 8] =
    ["id", "motif", "frontend", "arch", "assembler", "params.size", "status", "registers"];
const LEFT_OUT: [&str; 6] =
    ["launch", "predicted_traffic", "assumed_traffic", "notices", "unknown", "bounds"];

/// A column for each field, with `params`, `timing` and `profile` spread out as `timing.median_us` and so on.
pub fn table(rows: &[Row]) -> Table {
    let flat: Vec<HashMap<String, String>> = rows.par_iter().map(cells_by_column).collect();
    let mut others: BTreeSet<&str> = flat.iter().flat_map(HashMap::keys).map(String::as_str).collect();
    others.retain(|name| !FIRST_COLUMNS.contains(name));
    let columns: Vec<String> = FIRST_COLUMNS.into_iter().chain(others).map(String::from).collect();
    let mut table = Table::new(&columns);
    for mut cells in flat {
        table.add(columns.iter().map(|name| cells.remove(name).unwrap_or_default()));
    }
    table
}

fn cells_by_column(row: &Row) -> HashMap<String, String> {
    let Value::Object(fields) = serde_json::json!(Stored::new(row.clone())) else { unreachable!("a struct") };
    let mut cells = HashMap::new();
    for (name, value) in fields {
        match value {
            _ if LEFT_OUT.contains(&name.as_str()) => {}
            Value::Null if name == "timing" || name == "profile" => {}
            Value::Object(inner) => {
                for (key, value) in inner {
                    cells.insert(format!("{name}.{key}"), cell(value));
                }
            }
            value => {
                cells.insert(name, cell(value));
            }
        }
    }
    cells
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}
