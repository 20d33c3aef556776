//! Nsight Compute's metrics: their names, and when a value can be trusted.

use crate::{Figure, pattern, stored::Visit};
use std::collections::BTreeMap;

pub const SPILLS: &str = "sass__inst_executed_register_spilling";
pub const SPILLS_TO_LOCAL: &str = "sass__inst_executed_register_spilling_mem_local";
pub const SPILLS_TO_SHARED: &str = "sass__inst_executed_register_spilling_mem_shared";
const SPILL_READS: &str = "sass__inst_executed_register_spilling_op_read";
const SPILL_WRITES: &str = "sass__inst_executed_register_spilling_op_write";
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
pub const STACK_SIZE: &str = "launch__stack_size";

/// The metrics that a row's `profile` holds.
pub const STORED: [&str; 12] = [
    REGISTERS,
    "launch__registers_per_thread_allocated",
    SPILLS,
    SPILLS_TO_LOCAL,
    SPILLS_TO_SHARED,
    SPILL_REQUESTS,
    SPILL_REQUESTS_PCT,
    LOCAL_LOADS,
    LOCAL_STORES,
    ACHIEVED_OCCUPANCY,
    THEORETICAL_OCCUPANCY,
    STACK_SIZE,
];

/// A `profile`: metrics by name.
pub type Profile = BTreeMap<String, Figure<f64>>;

pub fn each_metric(profile: &mut Profile, visit: &mut Visit<'_>) {
    for (name, value) in profile {
        visit(&format!("profile.{name}"), value);
    }
}

/// Whether a metric counts traffic to local memory: instructions, requests, sectors or bytes.
pub fn counts_local_traffic(name: &str) -> bool {
    let is_a_count = !pattern!(r"pct|rate|ratio|per_|lookup|peak").is_match(name);
    is_a_count && pattern!(r"mem_local_op_(?:ld|st)|op_local_(?:ld|st)|local_(?:loads|stores)").is_match(name)
}

/// What Nsight Compute printed for one launch: each metric in base units, or what stood there instead.
#[derive(Debug, Default, PartialEq)]
pub struct Readings(pub BTreeMap<String, Result<f64, String>>);

impl Readings {
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.0.get(metric)?.as_ref().ok().copied()
    }

    /// All of [`STORED`].
    pub fn profile(&self) -> Profile {
        STORED.into_iter().map(|metric| (metric.into(), self.trusted(metric))).collect()
    }

    pub fn trusted(&self, metric: &str) -> Figure<f64> {
        match self.0.get(metric) {
            None => Figure::unknown("Nsight Compute did not report it"),
            Some(Err(text)) => Figure::unknown(format!("Nsight Compute gave \"{text}\"")),
            Some(Ok(value)) if *value < 0.0 => Figure::unknown(format!("Nsight Compute gave {value}")),
            Some(Ok(value)) if *value == 0.0 && !self.zero_is_borne_out(metric) => Figure::unknown(
                "Nsight Compute gave a zero that its total of spill instructions does not bear out",
            ),
            Some(Ok(value)) => Figure::Known(*value),
        }
    }

    /// Parts of the total of spills read as zero when the metrics that they depend on were not collected.
    fn zero_is_borne_out(&self, metric: &str) -> bool {
        let any_positive = |names: &[&str]| names.iter().any(|name| self.value(name) > Some(0.0));
        match metric {
            LOCAL_LOADS | LOCAL_STORES => {
                any_positive(&[LOCAL_LOADS, LOCAL_STORES, SPILL_READS, SPILL_WRITES])
                    || !any_positive(&[SPILLS])
            }
            _ if self.value(SPILLS) == Some(0.0) => true,
            SPILLS_TO_LOCAL | SPILLS_TO_SHARED => any_positive(&[SPILLS_TO_LOCAL, SPILLS_TO_SHARED]),
            // The details page gives requests with no total beside them.
            SPILL_REQUESTS | SPILL_REQUESTS_PCT | SPILL_READS | SPILL_WRITES => !self.0.contains_key(SPILLS),
            _ => true,
        }
    }
}
