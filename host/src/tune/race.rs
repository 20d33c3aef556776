//! Checks builds and times them roughly, to find the one that is worth timing well.

use crate::base::statistics::Median;
use crate::gpu::device::{Device, Fault, Job, KernelJob};

/// After so many samples each, a build that takes so many times the best one's time is out.
const HEATS: [(usize, f64); 3] = [(3, 1.25), (7, 1.08), (15, 1.01)];

struct Runner {
    job: Job,
    is_prepared: bool,
    us: Vec<f64>,
    is_out: bool,
    fault: Option<Fault>,
}

impl Runner {
    fn median_us(&self) -> Option<f64> {
        Median::of(&self.us).filter(|_| self.fault.is_none()).map(|median| median.value)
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

/// Builds are known by the order in which they entered.
#[derive(Default)]
pub struct Race {
    runners: Vec<Runner>,
}

impl Race {
    pub fn enter(&mut self, job: KernelJob) {
        let job = Job::Kernel(Box::new(job));
        self.runners.push(Runner { job, is_prepared: false, us: Vec::new(), is_out: false, fault: None });
    }

    /// Runs those that have entered since the last time against that time's best.
    pub fn run(&mut self, device: &mut impl Device) {
        for runner in self.runners.iter_mut().filter(|runner| !runner.is_out) {
            runner.us.clear();
        }
        for (samples, most_behind) in HEATS {
            while let Some(key) = self.next_to_sample(samples) {
                self.sample(key, device);
            }
            let still_in = self.runners.iter().filter(|runner| !runner.is_out);
            let best_us = still_in.filter_map(Runner::median_us).fold(f64::INFINITY, f64::min);
            for runner in &mut self.runners {
                runner.is_out |= runner.median_us().is_none_or(|us| us > most_behind * best_us);
            }
        }
    }

    /// They take turns, so that drift falls on all alike.
    fn next_to_sample(&self, samples: usize) -> Option<usize> {
        let wants_more = |key: &usize| !self.runners[*key].is_out && self.runners[*key].us.len() < samples;
        (0..self.runners.len()).filter(wants_more).min_by_key(|&key| self.runners[key].us.len())
    }

    fn sample(&mut self, key: usize, device: &mut impl Device) {
        let Err(fault) = self.runners[key].sample(key, device) else { return };
        // In the new context, every build must be loaded and checked again.
        if matches!(fault, Fault::Lost(_)) {
            for runner in &mut self.runners {
                runner.is_prepared = false;
            }
        }
        self.runners[key].is_out = true;
        self.runners[key].fault = Some(fault);
    }

    pub fn fault(&self, key: usize) -> Option<&Fault> {
        self.runners[key].fault.as_ref()
    }

    /// Those that ran well, best first. Of those that are level with the best, the first to enter wins.
    pub fn standings(&self) -> Vec<usize> {
        let mut standings: Vec<usize> =
            (0..self.runners.len()).filter(|&key| self.fault(key).is_none()).collect();
        let behind_us = |key: &usize| {
            let runner = &self.runners[*key];
            runner.median_us().filter(|_| runner.is_out).unwrap_or(0.0)
        };
        standings.sort_by(|one, other| behind_us(one).total_cmp(&behind_us(other)));
        standings
    }
}
