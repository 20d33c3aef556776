//! The workload of a user's source. It gives the arguments as the source declares them, and may hold expressions.

use super::expression::{self, Values};
use super::{order::SourceOrder, table::SourceTable};
use serde_json::{Value as Json, json};
use std::path::Path;
use tilespill_core::{Failure, files, workload::Workload};

/// The point's workload, if the sweep names one. `threads` is the block where the file states none.
pub fn read(order: &SourceOrder<'_>, threads: Option<u32>) -> Result<Option<Workload>, Failure> {
    let Some(template) = &order.table.workload else { return Ok(None) };
    let name = order.fill_in(template)?;
    let path = order.table.folder.join(&name);
    let text = files::read_text(&path).map_err(|error| Failure::Build(error.one_line()))?;
    let workload = parse(&text, &order.values, threads).map_err(|problem| {
        Failure::Build(format!(
            "{name}: {problem}; fix: see docs/workloads.md and docs/sources.md for the format"
        ))
    })?;
    Ok(Some(with_files_beside(workload, &path)))
}

/// The files that a workload names are relative to its own.
pub fn with_files_beside(mut workload: Workload, path: &Path) -> Workload {
    for named in workload.files_mut() {
        *named = path.with_file_name("").join(&named).display().to_string();
    }
    workload
}

fn parse(text: &str, values: &Values, threads: Option<u32>) -> Result<Workload, String> {
    let mut json: Json = serde_json::from_str(text).map_err(|error| error.to_string())?;
    for string in strings_of(&mut json) {
        *string = expression::json_of(string.as_str().unwrap_or_default(), values)?;
    }
    if let (Some(launch), Some(threads)) = (json.get_mut("launch").and_then(Json::as_object_mut), threads) {
        launch.entry("block").or_insert(json!([threads, 1, 1]));
    }
    // Through a value rather than text, so that an error gives no line of a file that the user never saw.
    let workload: Workload = serde_json::from_value(json).map_err(|error| error.to_string())?;
    workload.validate()?;
    Ok(workload)
}

fn strings_of(json: &mut Json) -> Vec<&mut Json> {
    match json {
        Json::String(_) => vec![json],
        Json::Array(items) => items.iter_mut().flat_map(strings_of).collect(),
        Json::Object(fields) => fields.values_mut().flat_map(strings_of).collect(),
        _ => Vec::new(),
    }
}

/// The names that its expressions use, if all points share one file. What is wrong with it is left to [`read`].
pub fn names_in(table: &SourceTable) -> Vec<String> {
    let text = table.workload.as_ref().and_then(|name| files::read_text(&table.folder.join(name)).ok());
    let mut json = serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
    let strings = strings_of(&mut json);
    strings.iter().filter_map(|string| string.as_str()).flat_map(expression::names_in).collect()
}
