//! `prices.json`.

use super::Format;
use std::path::Path;
use tilespill_core::{Error, Prices, Result, files, prices::FILE};
/// From a file, or from the run folder that holds one.
pub fn read(path: &Path) -> Result<Prices> {
    let path = if path.is_dir() { &path.join(FILE) } else { path };
    let refusal = |problem: String| {
        Error::input(
            path.display(),
            problem,
            "name the prices.json that `tilespill sweep cost` writes on a GPU",
        )
    };
    let damaged = |error| refusal(format!("it holds no prices ({error})"));
    let value: serde_json::Value = serde_json::from_str(&files::read_text(path)?).map_err(damaged)?;
    Format::Prices.refuse_if_newer(value["schema"].as_u64(), path.display())?;
    let prices: Prices = serde_json::from_value(value).map_err(damaged)?;
    prices.check().map_err(|problem| refusal(problem.into()))?;
    Ok(prices)
}
