//! What the releases of Nsight Compute say of spills, as their section files define it.

use super::metrics::{self, Profile};
use crate::Figure;

/// The year, and the number within it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Release(u32, u32);

const FIRST_TO_COUNT_SPILLS: Release = Release(2025, 3);
/// From this one on, `derived__local_spilling_requests` leaves out spills to shared memory, and its `_pct`
/// is 0 or 100.
const FIRST_WITH_LOCAL_REQUESTS: Release = Release(2025, 4);

impl Release {
    /// Of a version such as 2025.3.1.0.
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version.split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Why it gives no count of spills, if it gives none.
    pub fn why_no_spills(self) -> Option<String> {
        let Self(year, number) = self;
        (self < FIRST_TO_COUNT_SPILLS)
            .then(|| format!("Nsight Compute {year}.{number} does not count spills; 2025.3 and later do"))
    }

    /// Whether asking for a metric by name can give anything.
    pub fn has(self, metric: &str) -> bool {
        !is_of_spills(metric) || self >= FIRST_TO_COUNT_SPILLS
    }

    /// What a launch's readings mean under this release.
    pub fn profile(self, readings: &metrics::Readings) -> Profile {
        let mut profile = readings.profile();
        if let Some(why) = self.why_no_spills() {
            for (_, figure) in profile.iter_mut().filter(|(metric, _)| is_of_spills(metric)) {
                *figure = Figure::unknown(&why);
            }
        }
        if self >= FIRST_WITH_LOCAL_REQUESTS {
            let why = "from Nsight Compute 2025.4 on it is 0 or 100, and no share of the requests";
            profile.insert(metrics::SPILL_REQUESTS_PCT.into(), Figure::unknown(why));
            // No requests beside some spills is right here, if all the spills go to shared memory.
            let has_none_to_local = readings.trusted(metrics::SPILLS_TO_LOCAL).value() == Some(0.0);
            if has_none_to_local && readings.value(metrics::SPILL_REQUESTS) == Some(0.0) {
                profile.insert(metrics::SPILL_REQUESTS.into(), Figure::Known(0.0));
            }
        }
        profile
    }
}

fn is_of_spills(metric: &str) -> bool {
    metric.contains("spilling")
}

#[cfg(test)]
mod tests {
    use super::*;
    use metrics::*;

    fn under(version: &str, values: &[(&str, f64)]) -> Profile {
        let readings = Readings(values.iter().map(|&(metric, value)| (metric.into(), Ok(value))).collect());
        Release::of(version).unwrap().profile(&readings)
    }

    #[test]
    fn the_same_readings_mean_what_their_release_defines() {
        let all_to_shared = [
            (REGISTERS, 128.0),
            (SPILLS, 640.0),
            (SPILLS_TO_SHARED, 640.0),
            (SPILLS_TO_LOCAL, 0.0),
            (SPILL_REQUESTS, 0.0),
            (SPILL_REQUESTS_PCT, 0.0),
        ];
        assert_eq!(under("2026.1.0.0", &all_to_shared)[SPILL_REQUESTS].value(), Some(0.0));
        assert!(!under("2025.3.1.0", &all_to_shared)[SPILL_REQUESTS].is_known());

        let share = [(SPILLS, 640.0), (SPILL_REQUESTS_PCT, 100.0)];
        assert_eq!(under("2025.3.1.0", &share)[SPILL_REQUESTS_PCT].value(), Some(100.0));
        assert!(under("2025.4.0.0", &share)[SPILL_REQUESTS_PCT].why().unwrap().contains("0 or 100"));

        let old = under("2025.1.1.0", &all_to_shared);
        assert!(old[SPILLS].why().unwrap().contains("2025.1 does not count spills"));
        assert_eq!(old[REGISTERS].value(), Some(128.0));
    }
}
