//! Finds the constants with which the model best matches some timed kernels.

use super::executed::Executed;
use super::model::{self, OwnWork, Residence};
use crate::{prices::Constants, statistics::significant};
use rmpfit::{MPConfig, MPFitter, MPResult};

/// Round figures for a recent GPU. The model has corners, so the search needs a start on the right side of them.
const START: Constants = Constants {
    instruction: 0.25,
    l1_word: 1.0,
    l2_stored_word: 8.0,
    l2_loaded_word: 4.0,
    dram_word: 11.0,
    l1_wait: 5.0,
    l2_wait: 50.0,
    dram_wait: 100.0,
    l1_misses_from: 0.75,
    l1_misses_all: 2.0,
    l2_misses_from_kib: 300.0,
    l2_misses_all_kib: 600.0,
};

/// A search can stall at a corner, so it is also started below and above those, and the best end is kept.
const FIRST_STEPS: [f64; 5] = [1.0, 0.9, 1.1, 0.75, 1.25];

/// The footprints of the microkernels lie too far apart to show a steeper rise of misses than over this factor.
const NARROWEST_RISE: f64 = 1.25;

/// One timed launch.
pub struct TimedLaunch {
    pub executed: Executed,
    pub residence: Residence,
    /// Of its inputs and outputs.
    pub bytes: f64,
    pub loaded_bytes: f64,
    pub is_a_stream: bool,
    /// Of all SMs together.
    pub cycles: f64,
}

impl TimedLaunch {
    /// The model's time over the measured one.
    pub fn ratio(&self, constants: &Constants) -> f64 {
        let own = OwnWork {
            loaded_bytes: self.loaded_bytes,
            ..OwnWork::moving(self.bytes, self.is_a_stream, constants)
        };
        model::cycles(&self.executed, self.residence, own, constants) / self.cycles
    }
}

/// Least squares on the logarithms of the times. `l2_kib` is an SM's share of the card's L2.
pub fn constants(observations: &[TimedLaunch], l2_kib: f64) -> Result<Constants, String> {
    let start = Constants { l2_misses_from_kib: 0.75 * l2_kib, l2_misses_all_kib: 1.5 * l2_kib, ..START };
    // With the usual first step, a constant can fall so far that it no longer bears on any time.
    let config = MPConfig { step_factor: 0.1, ..MPConfig::default() };
    let mut search = Fitting { observations, start, config };
    let mut ends = Vec::new();
    for first_step in FIRST_STEPS {
        let mut steps = [first_step; Constants::COUNT];
        let status = search.mpfit(&mut steps).map_err(|error| format!("the fit failed: {error}"))?;
        ends.push((status.best_norm, steps));
    }
    let (_, best) = ends.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are starts");
    Ok(Constants::from_array(search.constants_at(best).to_array().map(significant)))
}

struct Fitting<'a> {
    observations: &'a [TimedLaunch],
    start: Constants,
    config: MPConfig,
}

impl Fitting<'_> {
    /// The search moves through logarithms, which keeps every constant positive. A step of 1 is the start.
    fn constants_at(&self, steps: &[f64]) -> Constants {
        let start = self.start.to_array();
        let mut constants =
            Constants::from_array(std::array::from_fn(|index| start[index] * (steps[index] - 1.0).exp()));
        constants.l1_misses_all = constants.l1_misses_all.max(NARROWEST_RISE * constants.l1_misses_from);
        constants.l2_misses_all_kib =
            constants.l2_misses_all_kib.max(NARROWEST_RISE * constants.l2_misses_from_kib);
        constants
    }
}

impl MPFitter for Fitting<'_> {
    fn config(&self) -> &MPConfig {
        &self.config
    }

    fn eval(&mut self, steps: &[f64], deviations: &mut [f64]) -> MPResult<()> {
        let constants = self.constants_at(steps);
        for (deviation, observation) in deviations.iter_mut().zip(self.observations) {
            *deviation = observation.ratio(&constants).ln();
        }
        Ok(())
    }

    fn number_of_points(&self) -> usize {
        self.observations.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::executed::Moves;

    #[test]
    fn the_prices_of_another_card_are_found_from_its_times() {
        let truth = Constants { l1_word: 1.3, l2_stored_word: 5.0, dram_word: 7.0, l2_wait: 70.0, ..START };
        let mut observations = Vec::new();
        for [stores, loads] in [[0, 1000], [1000, 0], [1000, 1000]] {
            for warps in [4.0, 8.0, 16.0, 64.0] {
                for frames_kib in [16.0, 130.0, 200.0, 280.0, 400.0, 500.0, 2000.0] {
                    let [local_stores, local_loads] =
                        [stores, loads].map(|words| Moves { instructions: words, words });
                    let executed =
                        Executed { instructions: 2500, local_stores, local_loads, ..Executed::default() };
                    let residence = Residence { warps, frames_kib, l1_kib: 128.0 };
                    let cycles = model::cycles(&executed, residence, OwnWork::default(), &truth);
                    observations.push(TimedLaunch {
                        executed,
                        residence,
                        bytes: 0.0,
                        loaded_bytes: 0.0,
                        is_a_stream: false,
                        cycles,
                    });
                }
            }
        }
        let constants = constants(&observations, 400.0).unwrap();
        for (found, truth) in constants.to_array().into_iter().zip(truth.to_array()) {
            assert!((found / truth - 1.0).abs() < 0.01, "{found} for {truth} in {constants:?}");
        }
    }
}
