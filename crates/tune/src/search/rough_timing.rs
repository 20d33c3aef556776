//! Checks builds on one workload and times them roughly, to find those that are worth timing well.

use tilespill_core::statistics::Median;
use tilespill_gpu::device::{Device, Fault, Job, KernelJob};

/// After so many samples each, a build that takes so many times the best one's time is sampled no more.
const ROUNDS: [(usize, f64); 3] = [(3, 1.25), (7, 1.08), (15, f64::INFINITY)];

struct TimedJob {
    job: Job,
    is_prepared: bool,
    us: Vec<f64>,
    is_out: bool,
    fault: Option<Fault>,
}

impl TimedJob {
    fn median_us(&self) -> f64 {
        Median::of(&self.us).map_or(f64::INFINITY, |median| median.value)
    }

    fn sample(&mut self, key: usize, device: &mut impl Device) -> Result<(), Fault> {
        if !self.is_prepared {
            if let Some(input) = device.prepare(key, &self.job)?.inputs_written.first() {
                return Err(Fault::WrongResult(format!("it wrote {input}")));
            }
            self.is_prepared = true;
        }
        self.us.push(device.sample(key)?.us);
        Ok(())
    }
}

/// The median microseconds of each job.
pub fn run(jobs: Vec<KernelJob>, device: &mut impl Device) -> Vec<Result<f64, Fault>> {
    let enter = |job| TimedJob {
        job: Job::Kernel(Box::new(job)),
        is_prepared: false,
        us: Vec::new(),
        is_out: false,
        fault: None,
    };
    let mut runners: Vec<TimedJob> = jobs.into_iter().map(enter).collect();
    for (samples, most_behind) in ROUNDS {
        while let Some(key) = next_to_sample(&runners, samples) {
            sample(&mut runners, key, device);
        }
        let still_in = runners.iter().filter(|runner| !runner.is_out);
        let best_us = still_in.map(TimedJob::median_us).fold(f64::INFINITY, f64::min);
        for runner in &mut runners {
            runner.is_out |= runner.median_us() > most_behind * best_us;
        }
    }
    runners.into_iter().map(|runner| runner.fault.clone().map_or(Ok(runner.median_us()), Err)).collect()
}

/// They take turns, so that drift falls on all alike.
fn next_to_sample(runners: &[TimedJob], samples: usize) -> Option<usize> {
    let wants_more = |key: &usize| !runners[*key].is_out && runners[*key].us.len() < samples;
    (0..runners.len()).filter(wants_more).min_by_key(|&key| runners[key].us.len())
}

fn sample(runners: &mut [TimedJob], key: usize, device: &mut impl Device) {
    let Err(fault) = runners[key].sample(key, device) else { return };
    // In the new context, every build must be loaded and checked again.
    if matches!(fault, Fault::Lost(_)) {
        for runner in runners.iter_mut() {
            runner.is_prepared = false;
        }
    }
    runners[key].is_out = true;
    runners[key].fault = Some(fault);
}
