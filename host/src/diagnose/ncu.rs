//! Nsight Compute's CSV exports: the raw page (a column for each metric) and the details page (a row).

use crate::base::text::pattern;
use std::collections::{BTreeMap, HashMap};

pub const SPILLS: &str = "sass__inst_executed_register_spilling";
pub const REGISTERS: &str = "launch__registers_per_thread";
pub const ACHIEVED_OCCUPANCY: &str = "sm__warps_active.avg.pct_of_peak_sustained_active";
pub const THEORETICAL_OCCUPANCY: &str = "sm__maximum_warps_per_active_cycle_pct";
pub const SPILL_REQUESTS: &str = "derived__local_spilling_requests";
pub const SPILL_REQUESTS_PCT: &str = "derived__local_spilling_requests_pct";
pub const LOCAL_LOADS: &str = "sass__inst_executed_local_loads";
pub const LOCAL_STORES: &str = "sass__inst_executed_local_stores";
pub const STATIC_SHARED: &str = "launch__shared_mem_per_block_static";
pub const DYNAMIC_SHARED: &str = "launch__shared_mem_per_block_dynamic";
pub const BLOCK_SIZE: &str = "launch__block_size";

/// The metrics that a row's `profile` holds.
pub const METRICS: [&str; 12] = [
    REGISTERS,
    "launch__registers_per_thread_allocated",
    SPILLS,
    "sass__inst_executed_register_spilling_mem_local",
    "sass__inst_executed_register_spilling_mem_shared",
    SPILL_REQUESTS,
    SPILL_REQUESTS_PCT,
    LOCAL_LOADS,
    LOCAL_STORES,
    ACHIEVED_OCCUPANCY,
    THEORETICAL_OCCUPANCY,
    "launch__stack_size",
];

/// The details page shows labels in place of these names.
const LABELS: [(&str, &str); 9] = [
    ("Registers Per Thread", REGISTERS),
    ("Block Size", BLOCK_SIZE),
    ("Static Shared Memory Per Block", STATIC_SHARED),
    ("Dynamic Shared Memory Per Block", DYNAMIC_SHARED),
    ("Theoretical Occupancy", THEORETICAL_OCCUPANCY),
    ("Achieved Occupancy", ACHIEVED_OCCUPANCY),
    ("Local Memory Spilling Requests", SPILL_REQUESTS),
    ("Local Memory Spilling Request Overhead", SPILL_REQUESTS_PCT),
    ("Stack Size", "launch__stack_size"),
];

/// One profiled launch.
#[derive(Debug, Default, PartialEq)]
pub struct Profiled {
    pub kernel: String,
    pub capability: Option<String>,
    pub threads: Option<u32>,
    /// In base units, or what stood there instead of a number.
    pub metrics: BTreeMap<String, Result<f64, String>>,
}

impl Profiled {
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric)?.as_ref().ok().copied()
    }

    /// All of [`METRICS`]. Each that is null has its reason added to `unknown`.
    pub fn contract_metrics(&self, unknown: &mut BTreeMap<String, String>) -> BTreeMap<String, Option<f64>> {
        let value = |metric: &str| {
            self.trusted(metric).map_err(|why| unknown.insert(format!("profile.{metric}"), why)).ok()
        };
        METRICS.into_iter().map(String::from).zip(METRICS.map(value)).collect()
    }

    /// One of [`METRICS`], or why it cannot be trusted.
    pub fn trusted(&self, metric: &str) -> Result<f64, String> {
        let found = self.metrics.get(metric).ok_or("Nsight Compute did not report it")?;
        let value = found.clone().map_err(|text| format!("Nsight Compute gave \"{text}\""))?;
        // Parts of the total read as zero when the metrics that they depend on were not collected.
        let sum = |a: &str, b: &str| self.value(a).unwrap_or(0.0) + self.value(b).unwrap_or(0.0);
        let by_space = sum(&format!("{SPILLS}_mem_local"), &format!("{SPILLS}_mem_shared"));
        let by_direction = sum(&format!("{SPILLS}_op_read"), &format!("{SPILLS}_op_write"));
        let parts = match metric {
            LOCAL_LOADS | LOCAL_STORES => sum(LOCAL_LOADS, LOCAL_STORES) + by_direction,
            _ if metric.contains("_mem_") && metric.starts_with(SPILLS) => by_space,
            SPILLS => return Ok(value),
            _ if metric.contains("spilling") => value,
            _ => return Ok(value),
        };
        if parts == 0.0
            && self.value(SPILLS).is_none_or(|total| total > 0.0)
            && (metric.contains("spilling") || self.value(SPILLS).is_some())
        {
            return Err(
                "Nsight Compute gave a zero that its total of spill instructions does not bear out".into()
            );
        }
        Ok(value)
    }
}

/// Where the header starts, and its separator. Whatever the program printed may stand above it.
fn header(text: &str) -> Option<(usize, u8)> {
    let found = pattern!(r#"(?m)(?:^|\r)("?ID"? ?([,;\t])[^\n]*(?:Kernel|Function) Name)"#).captures(text)?;
    Some((found.get(1)?.start(), found[2].as_bytes()[0]))
}

pub fn is_export(text: &str) -> bool {
    header(text).is_some()
}

pub fn parse(text: &str) -> Result<Vec<Profiled>, String> {
    let (start, separator) = header(text).ok_or("it has no header line with ID and Kernel Name")?;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(&text.as_bytes()[start..]);
    let names = reader.headers().map_err(|error| error.to_string())?.clone();
    let rows: Vec<_> = reader.records().collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    // A decimal comma shows in any number whose last group is not three digits long.
    let cells = || rows.iter().flatten();
    let decimal_comma = cells().any(|cell| pattern!(r"^-?[0-9.]+,(?:[0-9]{1,2}|[0-9]{4,})$").is_match(cell));
    let column = |name: &str| names.iter().position(|found| found == name);
    let [kernel, function, capability, block] =
        ["Kernel Name", "Function Name", "CC", "Block Size"].map(column);
    let details = column("Metric Name")
        .zip(column("Metric Value"))
        .map(|(name, value)| (name, value, column("Metric Unit")));
    let process = column("Process ID");
    let units = rows.first().filter(|row| row.get(0) == Some(""));

    let (mut launches, mut by_id) = (Vec::<Profiled>::new(), HashMap::new());
    for row in rows.iter().filter(|row| row.get(0).is_some_and(|id| id.parse::<f64>().is_ok())) {
        let cell = |at: Option<usize>| at.and_then(|at| row.get(at)).unwrap_or("");
        let index = *by_id.entry((&row[0], cell(process), cell(kernel.or(function)))).or_insert_with(|| {
            let sides =
                pattern!("[0-9]+").find_iter(cell(block)).filter_map(|side| side.as_str().parse().ok());
            // A spreadsheet saves 9.0 as 9.
            let capability =
                number(cell(capability), "", decimal_comma).ok().map(|version| format!("{version:.1}"));
            let threads = sides.reduce(u32::saturating_mul);
            launches.push(Profiled {
                kernel: cell(kernel.or(function)).into(),
                capability,
                threads,
                metrics: BTreeMap::new(),
            });
            launches.len() - 1
        });
        let metrics = &mut launches[index].metrics;
        if let Some((name, value, unit)) = details {
            let label = cell(Some(name));
            let name = LABELS.iter().find(|(known, _)| *known == label).map_or(label, |(_, name)| name);
            metrics.insert(name.into(), number(cell(Some(value)), cell(unit), decimal_comma));
        } else {
            for (at, (name, value)) in
                names.iter().zip(row).enumerate().filter(|(_, (name, _))| name.contains("__"))
            {
                metrics.insert(
                    name.into(),
                    number(value, units.and_then(|units| units.get(at)).unwrap_or(""), decimal_comma),
                );
            }
        }
    }
    Ok(launches)
}

fn number(text: &str, unit: &str, decimal_comma: bool) -> Result<f64, String> {
    // An instanced metric lists its instances in brackets after the total.
    let total = text.split(" (").next().unwrap_or(text).replace([' ', '\u{a0}', '\u{202f}', '\'', '%'], "");
    let plain = if decimal_comma { total.replace('.', "").replace(',', ".") } else { total.replace(',', "") };
    let scale = match pattern!(r"^([KMG])(i?)(?:byte|B\b|inst|request)").captures(unit) {
        Some(found) => (if found[2].is_empty() { 1000_f64 } else { 1024.0 })
            .powi(1 + "KMG".find(&found[1]).unwrap_or(0) as i32),
        None => 1.0,
    };
    plain
        .parse::<f64>()
        .ok()
        .map(|value| value * scale)
        .filter(|value| value.is_finite())
        .ok_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complete_export_gives_counts_and_no_data_is_not_zero() {
        let launches = parse(include_str!("../../tests/fixtures/ncu/ncu_raw_complete.csv")).unwrap();
        assert_eq!(launches.len(), 3);
        assert_eq!(launches[0].trusted(SPILLS), Ok(0.0));
        assert_eq!(launches[0].trusted(LOCAL_LOADS), Ok(0.0));
        assert!(launches[1].trusted(SPILLS).unwrap() > 1e5);
        assert!(launches[1].trusted(METRICS[3]).unwrap_err().contains("no data"));
    }

    #[test]
    fn false_zeros_are_refused() {
        let launches = parse(include_str!("../../tests/fixtures/ncu/ncu_raw_false_zeros.csv")).unwrap();
        let (spilling, reads) = (&launches[1], format!("{SPILLS}_op_read"));
        assert_eq!(spilling.value(&reads), Some(0.0));
        assert!(spilling.trusted(SPILLS).unwrap() > 0.0);
        assert!(spilling.trusted(&reads).is_err());
        let alone = parse(include_str!("../../tests/fixtures/ncu/ncu_details_metric_alone.csv")).unwrap();
        assert!(alone[1].trusted(SPILLS).unwrap_err().contains("n/a"));
    }

    #[test]
    fn spreadsheets_and_scaled_units_give_the_same_numbers() {
        let original = "hello\n\"ID\",\"Kernel Name\",\"CC\",\"Metric Name\",\"Metric Unit\",\"Metric Value\",\"Rule\"\n\
            \"0\",\"k(a, b)\",\"9.0\",\"Static Shared Memory Per Block\",\"Kbyte/block\",\"1.50\"\n\
            \"0\",\"k(a, b)\",\"9.0\",\"Local Memory Spilling Requests\",\"\",\"241,824\"\n";
        let german = "ID;Kernel Name;CC;Metric Name;Metric Unit;Metric Value;Rule\r\n\
            0;k(a, b);9;Static Shared Memory Per Block;Kbyte/block;1,5;\r\n;;;;;;\r\n\
            0;k(a, b);9;Local Memory Spilling Requests;;241.824;\r\n";
        let launches = parse(original).unwrap();
        assert_eq!(
            (launches[0].value(STATIC_SHARED), launches[0].value(SPILL_REQUESTS)),
            (Some(1500.0), Some(241_824.0))
        );
        assert_eq!(parse(german).unwrap(), launches);
    }
}
