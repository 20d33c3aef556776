//! Samples a group of jobs in turn, so that drift in clock or heat falls on all alike.

use std::collections::BTreeSet;
use tilespill_core::statistics::Median;
use tilespill_gpu::device::{Checked, Device, Fault, Job, Sample};

pub const MIN_SAMPLES: usize = 30;
pub const MAX_SAMPLES: usize = 150;
/// Past the minimum, a job is sampled until its interval is this narrow, or its time is spent.
const ENOUGH_SPREAD: f64 = 0.002;
const TIME_FOR_A_JOB_US: f64 = 15_000.0;
/// What a sample costs besides its launch: the flush, the gate and the round trip.
const OVERHEAD_US: f64 = 120.0;
/// Samples at less than this share of the group's highest clock are dropped.
const LEAST_CLOCK: f64 = 0.75;
/// The GPU is asked about its health once it is warm, and then at intervals.
const FIRST_HEALTH_CHECK: usize = 5;
const ROUNDS_BETWEEN_HEALTH_CHECKS: usize = 25;

#[derive(Clone, Debug)]
pub struct Measured {
    pub checked: Checked,
    pub us: Vec<f64>,
    pub median: Median,
    pub clock_mhz: Option<f64>,
    /// How many samples were dropped.
    pub throttled: usize,
}

/// How far one job has got.
#[derive(Default)]
struct Sampling {
    is_prepared: bool,
    checked: Checked,
    samples: Vec<Sample>,
    fault: Option<Fault>,
}

impl Sampling {
    /// The samples that were not taken at a lowered clock.
    fn kept(&self, top_mhz: f64) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(move |sample| sample.clock_mhz.is_none_or(|mhz| mhz >= LEAST_CLOCK * top_mhz))
    }

    fn kept_us(&self, top_mhz: f64) -> Vec<f64> {
        self.kept(top_mhz).map(|sample| sample.us).collect()
    }

    /// The stopping rule.
    fn wants_more(&self, top_mhz: f64) -> bool {
        if self.fault.is_some() || self.samples.len() >= MAX_SAMPLES {
            return false;
        }
        let us = self.kept_us(top_mhz);
        if us.len() < MIN_SAMPLES {
            return true;
        }
        let spent_us: f64 = us.iter().map(|us| us + OVERHEAD_US).sum();
        let is_precise = Median::of(&us).is_some_and(|median| median.spread() <= ENOUGH_SPREAD);
        spent_us < TIME_FOR_A_JOB_US && !is_precise
    }

    fn step(&mut self, device: &mut impl Device, key: usize, job: &Job) -> Result<(), Fault> {
        if self.is_prepared {
            self.samples.push(device.sample(key)?);
        } else {
            self.checked = device.prepare(key, job)?;
            self.is_prepared = true;
        }
        Ok(())
    }

    fn finish(self, top_mhz: f64) -> Result<Measured, Fault> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let us = self.kept_us(top_mhz);
        let throttled = self.samples.len() - us.len();
        let Some(median) = Median::of(&us).filter(|_| us.len() >= MIN_SAMPLES) else {
            let share = tilespill_core::text::percent(LEAST_CLOCK);
            let why = format!(
                "the GPU ran below {share} of its clock in {throttled} of its samples; let it cool, and measure again"
            );
            return Err(Fault::Refused(why));
        };
        let clocks: Vec<f64> = self.kept(top_mhz).filter_map(|sample| sample.clock_mhz).collect();
        let clock_mhz = Median::of(&clocks).map(|clock| clock.value);
        Ok(Measured { checked: self.checked, us, median, clock_mhz, throttled })
    }
}

/// A result for each job, and whatever disturbed the GPU meanwhile. The first round checks each job.
pub fn interleave(
    device: &mut impl Device,
    jobs: &[Job],
    seed: u64,
) -> (Vec<Result<Measured, Fault>>, BTreeSet<String>) {
    let mut all: Vec<Sampling> = jobs.iter().map(|_| Sampling::default()).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut disturbances = BTreeSet::new();
    let mut top_mhz = 0.0_f64;
    for round in 1.. {
        let mut order: Vec<usize> = (0..jobs.len()).filter(|&key| all[key].wants_more(top_mhz)).collect();
        if order.is_empty() {
            break;
        }
        random.shuffle(&mut order);
        for key in order {
            if let Err(fault) = all[key].step(device, key, &jobs[key]) {
                // In the new context, every job must be loaded and checked again.
                if matches!(fault, Fault::Lost(_)) {
                    for sampling in &mut all {
                        sampling.is_prepared = false;
                    }
                }
                all[key].fault = Some(fault);
            }
            if let Some(Sample { clock_mhz: Some(mhz), .. }) = all[key].samples.last() {
                top_mhz = top_mhz.max(*mhz);
            }
        }
        if round % ROUNDS_BETWEEN_HEALTH_CHECKS == FIRST_HEALTH_CHECK {
            disturbances.extend(device.disturbances());
        }
    }
    device.release();
    (all.into_iter().map(|sampling| sampling.finish(top_mhz)).collect(), disturbances)
}
