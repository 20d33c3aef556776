//! How a program has used each of its kernels so far.

use std::collections::{HashMap, HashSet};
use tilespill_core::files;
use tilespill_record::protocol::Shape;
use tilespill_store::captured::Recording;

/// An autotuner launches each config at least this often in a row.
const LEAST_TRIALS: u64 = 5;
/// A tensor map holds a tile's shape, which differs from config to config.
const TENSOR_MAP_BYTES: usize = tilespill_core::workload::argument::TENSOR_MAP_BYTES as usize;

/// One kernel in one shape, in whichever process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ShapeKey {
    pub symbol: String,
    /// The hash of its module, or why that is not known.
    pub code: Result<String, String>,
    pub gpu: String,
    pub sm: u32,
    pub shape: Shape,
}

pub struct KernelUsage {
    pub key: ShapeKey,
    pub has_ptx: bool,
    pub calls: u64,
    /// The calls that the GPU gave a time for, and the sum of those times.
    timed: u64,
    nanoseconds: u64,
    pub recording: Option<Recording>,
    /// A later launch than its first few has been recorded, or was found to be no better.
    pub is_steady: bool,
    pub is_being_recorded: bool,
    /// Why it was not recorded, the last time that it could have been.
    pub why_not: Option<String>,
    /// It is not tried again.
    pub is_excluded: bool,
    /// It does not spill, and so is recorded only if it takes much of the time.
    pub may_be_passed_over: bool,
    /// The digest of its name and first arguments, which an autotuner's configs share.
    contest: Option<String>,
    /// How many times it has taken over from another kernel of that contest.
    stints: u32,
}

impl KernelUsage {
    /// Of all its calls. Those that were not timed are taken to be like the others.
    pub fn gpu_us(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.nanoseconds as f64 / 1e3 * self.calls as f64 / self.timed as f64)
    }

    pub fn add_time(&mut self, nanoseconds: u64) {
        self.timed += 1;
        self.nanoseconds += nanoseconds;
    }
}

#[derive(Default)]
pub struct ProgramUsage {
    pub kernels: Vec<KernelUsage>,
    by_key: HashMap<ShapeKey, usize>,
    /// The kernel of each contest that was launched last.
    latest: HashMap<String, usize>,
    /// Of kernels whose launch was not seen.
    pub other_nanoseconds: u64,
    /// The symbols whose occupancy the program has asked for.
    pub occupancy_asked: HashSet<String>,
}

impl ProgramUsage {
    /// The kernel's place in `kernels`.
    pub fn enter(&mut self, key: ShapeKey, has_ptx: bool) -> usize {
        *self.by_key.entry(key.clone()).or_insert_with(|| {
            self.kernels.push(KernelUsage {
                key,
                has_ptx,
                calls: 0,
                timed: 0,
                nanoseconds: 0,
                recording: None,
                is_steady: false,
                is_being_recorded: false,
                why_not: None,
                is_excluded: false,
                may_be_passed_over: false,
                contest: None,
                stints: 0,
            });
            self.kernels.len() - 1
        })
    }

    /// The kernel is about to be launched with these. Only the first that are seen count.
    pub fn note_arguments(&mut self, index: usize, arguments: &[Vec<u8>]) {
        let kernel = &mut self.kernels[index];
        let mut parts = vec![kernel.key.symbol.as_bytes()];
        parts.extend(arguments.iter().map(Vec::as_slice).filter(|bytes| bytes.len() != TENSOR_MAP_BYTES));
        let contest = files::short_digest(&parts);
        kernel.contest.get_or_insert(contest);
        self.take_turn(index);
    }

    pub fn count_call(&mut self, index: usize) {
        self.kernels[index].calls += 1;
        self.take_turn(index);
    }

    fn take_turn(&mut self, index: usize) {
        let kernel = &mut self.kernels[index];
        if let Some(contest) = &kernel.contest
            && self.latest.get(contest) != Some(&index)
        {
            kernel.stints += 1;
            self.latest.insert(contest.clone(), index);
        }
    }

    /// That of all its shapes, in the time of all kernels. `None` until one of them has been timed.
    pub fn share_so_far(&self, index: usize) -> Option<f64> {
        let ShapeKey { symbol, code, .. } = &self.kernels[index].key;
        let shapes =
            self.kernels.iter().filter(|other| (&other.key.symbol, &other.key.code) == (symbol, code));
        let own_us = shapes.filter_map(KernelUsage::gpu_us).reduce(|sum, us| sum + us)?;
        let all_us: f64 = self.kernels.iter().filter_map(KernelUsage::gpu_us).sum();
        Some(own_us / (all_us + self.other_nanoseconds as f64 / 1e3))
    }

    /// Whether it ran several times in a row, and never again once other code of its name had taken over
    /// on the same arguments. The config that an autotuner chooses comes back, or was the last.
    pub fn is_discarded(&self, index: usize) -> bool {
        let kernel = &self.kernels[index];
        let Some(&latest) = kernel.contest.as_ref().and_then(|contest| self.latest.get(contest)) else {
            return false;
        };
        kernel.stints == 1 && kernel.calls >= LEAST_TRIALS && self.kernels[latest].key.code != kernel.key.code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is one launch of that code. A capital has other arguments.
    fn discarded(launches: &str) -> String {
        let mut usage = ProgramUsage::default();
        for letter in launches.chars() {
            let shape = Shape {
                grid: [1; 3],
                block: [1; 3],
                dynamic_shared_bytes: 0,
                cluster: None,
                cooperative: false,
            };
            let key =
                ShapeKey { symbol: "k".into(), code: Ok(letter.into()), gpu: "G".into(), sm: 90, shape };
            let index = usage.enter(key, true);
            usage.note_arguments(index, &[vec![u8::from(letter.is_uppercase())]]);
            usage.count_call(index);
        }
        let losers = (0..usage.kernels.len()).filter(|&index| usage.is_discarded(index));
        losers.map(|index| usage.kernels[index].key.code.clone().unwrap()).collect()
    }

    #[test]
    fn only_the_configs_that_an_autotuner_left_behind_are_discarded() {
        assert_eq!(discarded("aaaaabbbbbcccccb"), "ac");
        assert_eq!(discarded("aaaaabbbbbcccccc"), "ab");
        // Two that alternate, two that run once, and one on other data.
        assert_eq!(discarded("abababababab"), "");
        assert_eq!(discarded("ab"), "");
        assert_eq!(discarded("aaaaaBBBBB"), "");
    }
}
