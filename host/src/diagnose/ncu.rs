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
        let any =
            |names: &[&str]| names.iter().any(|name| self.value(&name.replace('*', SPILLS)) > Some(0.0));
        let borne_out = match metric {
            LOCAL_LOADS | LOCAL_STORES => {
                any(&[LOCAL_LOADS, LOCAL_STORES, "*_op_read", "*_op_write"]) || !any(&[SPILLS])
            }
            _ if metric == SPILLS || !metric.contains("spilling") || self.value(SPILLS) == Some(0.0) => true,
            _ if metric.contains("_mem_") => any(&["*_mem_local", "*_mem_shared"]),
            // The details page gives requests with no total beside them.
            _ => !self.metrics.contains_key(SPILLS),
        };
        if value == 0.0 && !borne_out {
            return Err(
                "Nsight Compute gave a zero that its total of spill instructions does not bear out".into()
            );
        }
        Ok(value)
    }
}

/// Where the header starts, and its separator. Whatever the program printed may stand above it.
fn header(text: &str) -> Option<(usize, u8)> {
    let names = pattern!(r#"(?i)(?:^|[,;\t\n\r])"?(?:Kernel|Function) Name"? ?([,;\t\r\n])"#);
    // Each try scans a line, so their number is bounded.
    names.captures_iter(text).take(16).find_map(|found| {
        let end = found.get(1)?.start();
        let start = text[..end].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line = text[start..].split(['\n', '\r']).next()?;
        let has_id = |separator: &char| {
            line.split(*separator).any(|name| name.trim_matches(['"', ' ']).eq_ignore_ascii_case("ID"))
        };
        Some((start, [',', ';', '\t'].into_iter().find(has_id)? as u8))
    })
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
    // Whether 1,234 is a fraction is settled by the numbers that can be read only one way.
    let shown = |mark| rows.iter().flatten().any(|cell| decimal_mark(cell) == Some(mark));
    let decimal_comma = shown(',') && !shown('.');
    let column = |name: &str| names.iter().position(|found| found.eq_ignore_ascii_case(name));
    let id = column("ID").unwrap_or(0);
    let [kernel, function, capability, block] =
        ["Kernel Name", "Function Name", "CC", "Block Size"].map(column);
    let details = column("Metric Name")
        .zip(column("Metric Value"))
        .map(|(name, value)| (name, value, column("Metric Unit")));
    let process = column("Process ID");
    let units = rows.first().filter(|row| row.get(id) == Some(""));

    let (mut launches, mut by_id) = (Vec::<Profiled>::new(), HashMap::new());
    for row in rows.iter().filter(|row| row.get(id).is_some_and(|id| id.parse::<f64>().is_ok())) {
        let cell = |at: Option<usize>| at.and_then(|at| row.get(at)).unwrap_or("");
        let index = *by_id.entry((&row[id], cell(process), cell(kernel.or(function)))).or_insert_with(|| {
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

/// The decimal mark that a number implies, unless its only mark could also group thousands.
fn decimal_mark(number: &str) -> Option<char> {
    let (last, digits) = pattern!(r"^-?[0-9.,]*([.,])([0-9]+)$")
        .captures(number)
        .map(|found| (found[1] == *",", found[2].len()))?;
    let (mark, other) = if last { (',', '.') } else { ('.', ',') };
    match number.matches(mark).count() {
        1 => (digits != 3 || number.contains(other)).then_some(mark),
        // Repeated, it groups thousands, unless this is an address or a version.
        _ => pattern!(r"^-?[0-9]{1,3}(?:[.,][0-9]{3})+$").is_match(number).then_some(other),
    }
}

fn number(text: &str, unit: &str, decimal_comma: bool) -> Result<f64, String> {
    // An instanced metric lists its instances in brackets after the total.
    let total = text.split(" (").next().unwrap_or(text).replace([' ', '\u{a0}', '\u{202f}', '\'', '%'], "");
    let comma = decimal_mark(&total).map_or(decimal_comma, |mark| mark == ',');
    let plain = if comma { total.replace('.', "").replace(',', ".") } else { total.replace(',', "") };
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
        let edited = "Kernel Name;id;a__x;b__x;c__x\nk;0;12,5;12.5;1,234,567\n";
        assert_eq!(
            parse(edited).unwrap()[0].metrics.values().cloned().collect::<Vec<_>>(),
            [Ok(12.5), Ok(12.5), Ok(1_234_567.0)]
        );
    }
}
