//! Samples a group of jobs in turn, so that drift in clock or heat falls on all alike.

use super::statistics::Median;
use crate::gpu::{Device, Fault, Job, Sample};
use std::collections::BTreeSet;

const MIN_SAMPLES: usize = 30;
/// Past the minimum, a job is sampled until its interval is this narrow, or its time is spent.
const ENOUGH_SPREAD: f64 = 0.002;
const EXTRA_TIME_US: f64 = 15_000.0;
/// What a sample costs besides its launch: the flush, the gate and the round trip.
const OVERHEAD_US: f64 = 120.0;
/// Samples at less than this share of the group's highest clock are dropped.
const LEAST_CLOCK: f64 = 0.75;
const MAX_ROUNDS: usize = 150;
const ROUNDS_BETWEEN_HEALTH_CHECKS: usize = 25;

#[derive(Clone, Debug)]
pub struct Measured {
    pub max_error: f64,
    pub us: Vec<f64>,
    pub clock_mhz: Option<f64>,
    /// How many samples were dropped.
    pub throttled: usize,
}

#[derive(Default)]
struct Progress {
    prepared: bool,
    max_error: f64,
    samples: Vec<Sample>,
    fault: Option<Fault>,
}

impl Progress {
    fn kept(&self, top_mhz: f64) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(move |sample| sample.clock_mhz.is_none_or(|mhz| mhz >= LEAST_CLOCK * top_mhz))
    }

    fn wants_more(&self, top_mhz: f64) -> bool {
        let us: Vec<f64> = self.kept(top_mhz).map(|sample| sample.us).collect();
        let spent = us.iter().map(|us| us + OVERHEAD_US).sum::<f64>();
        self.fault.is_none()
            && (us.len() < MIN_SAMPLES || (spent < EXTRA_TIME_US && Median::of(&us).spread() > ENOUGH_SPREAD))
    }

    fn step(&mut self, device: &mut impl Device, key: usize, job: &Job) -> Result<(), Fault> {
        if self.prepared {
            self.samples.push(device.sample(key)?);
        } else {
            self.max_error = device.prepare(key, job)?;
            self.prepared = true;
        }
        Ok(())
    }

    fn finish(self, top_mhz: f64) -> Result<Measured, Fault> {
        let us: Vec<f64> = self.kept(top_mhz).map(|sample| sample.us).collect();
        let clocks: Vec<f64> = self.kept(top_mhz).filter_map(|sample| sample.clock_mhz).collect();
        let throttled = self.samples.len() - us.len();
        match self.fault {
            Some(fault) => Err(fault),
            None if us.len() < MIN_SAMPLES => Err(Fault::Refused(format!(
                "the GPU ran below 75% of its clock in {throttled} of its samples; let it cool, and measure again"
            ))),
            None => Ok(Measured {
                max_error: self.max_error,
                us,
                clock_mhz: (!clocks.is_empty()).then(|| Median::of(&clocks).value),
                throttled,
            }),
        }
    }
}

/// A result for each job, and whatever disturbed the GPU meanwhile. The first round checks each job.
pub fn interleave(
    device: &mut impl Device,
    jobs: &[Job],
    seed: u64,
) -> (Vec<Result<Measured, Fault>>, BTreeSet<String>) {
    let mut all: Vec<Progress> = jobs.iter().map(|_| Progress::default()).collect();
    let (mut random, mut disturbances) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
    let (mut top_mhz, mut round) = (0.0_f64, 0);
    loop {
        let due = |key: &usize| all[*key].wants_more(top_mhz) && all[*key].samples.len() < MAX_ROUNDS;
        let mut order: Vec<usize> = (0..jobs.len()).filter(due).collect();
        if order.is_empty() {
            break;
        }
        random.shuffle(&mut order);
        for key in order {
            if let Err(fault) = all[key].step(device, key, &jobs[key]) {
                if matches!(fault, Fault::Lost(_)) {
                    all.iter_mut().for_each(|progress| progress.prepared = false);
                }
                all[key].fault = Some(fault);
            }
            top_mhz = top_mhz.max(all[key].samples.last().and_then(|sample| sample.clock_mhz).unwrap_or(0.0));
        }
        round += 1;
        if round % ROUNDS_BETWEEN_HEALTH_CHECKS == 5 {
            disturbances.extend(device.disturbances());
        }
    }
    device.release();
    (all.into_iter().map(|progress| progress.finish(top_mhz)).collect(), disturbances)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::motif::Limit;

    /// A GPU with the faults that a real one cannot be made to show on demand.
    #[derive(Default)]
    struct Flaky {
        prepared: BTreeSet<usize>,
        sampled: Vec<usize>,
    }

    impl Device for Flaky {
        fn prepare(&mut self, key: usize, _: &Job) -> Result<f64, Fault> {
            if key == 1 {
                return Err(Fault::WrongResult("wrong".into()));
            }
            self.prepared.insert(key);
            Ok(1e-7)
        }

        fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
            assert!(self.prepared.contains(&key), "{key} was timed unchecked");
            self.sampled.push(key);
            if key == 2 && self.sampled.len() > 20 {
                self.prepared.clear();
                return Err(Fault::Lost("fault".into()));
            }
            let hot = (30..40).contains(&self.sampled.len());
            Ok(Sample {
                us: if hot { 2000.0 } else { 1000.0 },
                clock_mhz: Some(if hot { 900.0 } else { 1800.0 }),
            })
        }

        fn disturbances(&mut self) -> Vec<String> {
            vec!["heat".into()]
        }

        fn release(&mut self) {}
    }

    #[test]
    fn a_fault_costs_one_job_and_throttled_samples_are_replaced() {
        let mut device = Flaky::default();
        let (results, disturbances) = interleave(&mut device, &vec![Job::Limit(Limit::Fp32Peak); 4], 1);
        assert!(
            matches!(results[1], Err(Fault::WrongResult(_))) && matches!(results[2], Err(Fault::Lost(_)))
        );
        let good = [0, 3].map(|key| results[key].clone().unwrap());
        assert!(good.iter().all(|measured| measured.us == [1000.0; MIN_SAMPLES]));
        assert_eq!((good[0].throttled + good[1].throttled, disturbances.len()), (10, 1));
        // In turn: the first rounds each hold every job once.
        assert!(device.sampled[..18].chunks(3).all(|round| round.iter().collect::<BTreeSet<_>>().len() == 3));
    }
}
