//! What check_advice.py, check_tuning.py and measure_rewrites.py in scripts/ record, for a study that has those files beside its runs.

use serde::Deserialize;
use std::path::Path;
use tilespill_core::{Figures, Result, statistics::Median, workload::shape::Shape};
use tilespill_motifs::Params;
use tilespill_ptx::Arch;
use tilespill_store::tuned::{TimedAdvice, Verdict};
use tilespill_store::{Status, journal};

pub const ADVICE: &str = "advice.jsonl";
pub const TUNING: &str = "tuning.jsonl";
pub const REWRITES: &str = "rewrites.jsonl";

#[derive(Default)]
pub struct Records {
    pub advised: Vec<AdvisedPoint>,
    pub kernels: Vec<ProgramKernel>,
    pub programs: Vec<ProgramRuns>,
    pub overheads: Vec<LaunchOverhead>,
    pub rewritten: Vec<RewrittenKernel>,
    pub rewritten_programs: Vec<RewrittenProgram>,
    pub compiled: Vec<CompiledRewrite>,
}

/// A point of the suite that spills, with the changes that were timed against it.
#[derive(Deserialize)]
pub struct AdvisedPoint {
    pub motif: String,
    pub frontend: String,
    pub params: Params,
    pub held_out: bool,
    pub spill_store_bytes: u32,
    pub reproduced: bool,
    pub leave_it: bool,
    pub changes: Vec<TimedChange>,
}

#[derive(Deserialize)]
pub struct TimedChange {
    pub change: String,
    pub can_be_written: bool,
    pub recommended: bool,
    pub before: TimedBuild,
    pub after: TimedBuild,
}

#[derive(Deserialize)]
pub struct TimedBuild {
    pub status: Status,
    pub timing: Option<Interval>,
}

#[derive(Deserialize)]
pub struct Interval {
    pub device: String,
    pub group: String,
    median_us: f64,
    low_us: f64,
    high_us: f64,
}

impl Interval {
    pub fn median(&self) -> Median {
        Median { value: self.median_us, low: self.low_us, high: self.high_us }
    }
}

/// One shape of a kernel, as `tune` left it.
#[derive(Deserialize)]
pub struct ProgramKernel {
    pub program: String,
    pub name: String,
    pub gpu: String,
    pub launch: Shape,
    pub status: Verdict,
    pub message: Option<String>,
    pub baseline_us: Option<f64>,
    pub gain: f64,
    pub change: Option<String>,
    pub identical: Option<bool>,
    pub seconds: f64,
    pub advice: Option<TimedAdvice>,
    pub swap: Option<SwappedChange>,
    pub before: Figures,
    pub after: Figures,
}

#[derive(Deserialize)]
pub struct SwappedChange {
    pub change: String,
}

#[derive(Deserialize)]
pub struct ProgramRuns {
    pub program: String,
    /// Otherwise all its kernels were tuned, with flags alone.
    #[serde(default)]
    pub under_the_defaults: bool,
    /// Of the folder that `tune` left.
    pub folder_bytes: Option<u64>,
    pub expected_gain: Option<f64>,
    pub tune: Execution,
    pub alone: Execution,
    pub run: Execution,
}

impl ProgramRuns {
    pub fn gain(&self) -> f64 {
        self.alone.ms / self.run.ms
    }
}

#[derive(Deserialize)]
pub struct LaunchOverhead {
    pub program: String,
    pub launches: u32,
    pub alone: Execution,
    pub run: Execution,
}

#[derive(Deserialize)]
pub struct Execution {
    /// One for each result.
    pub checksums: Vec<String>,
    /// What the program timed itself, and the whole command.
    pub ms: f64,
    pub seconds: f64,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum TuningLine {
    Kernel(Box<ProgramKernel>),
    Program(ProgramRuns),
    Overhead(LaunchOverhead),
}

/// A kernel that spills, tuned with rewrites.
#[derive(Deserialize)]
pub struct RewrittenKernel {
    #[serde(flatten)]
    pub tuned: ProgramKernel,
    pub held_out: bool,
    /// Without them. `None` if no variant was timed so.
    pub flags_gain: Option<f64>,
}

#[derive(Deserialize)]
pub struct RewrittenProgram {
    pub program: String,
    pub expected_gain: Option<f64>,
    pub alone: Execution,
    pub run: Execution,
}

/// A kernel that was built for a GPU and not run.
#[derive(Deserialize)]
pub struct CompiledRewrite {
    pub arch: Arch,
    pub name: String,
    pub threads: u32,
    pub launches: Option<bool>,
    pub spill_store_bytes: u32,
    /// `None` if no rewrite helps.
    pub rewritten_bytes: Option<u32>,
    pub refusal: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum RewritesLine {
    Kernel(Box<RewrittenKernel>),
    Program(RewrittenProgram),
    Compiled(CompiledRewrite),
}

impl Records {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut records = Self::default();
        journal::read(&folder.join(ADVICE), |point| records.advised.push(point))?;
        journal::read(&folder.join(TUNING), |line| match line {
            TuningLine::Kernel(kernel) if kernel.status == Verdict::Discarded => {}
            TuningLine::Kernel(kernel) => records.kernels.push(*kernel),
            TuningLine::Program(runs) => records.programs.push(runs),
            TuningLine::Overhead(overhead) => records.overheads.push(overhead),
        })?;
        journal::read(&folder.join(REWRITES), |line| match line {
            RewritesLine::Kernel(kernel) => records.rewritten.push(*kernel),
            RewritesLine::Program(runs) => records.rewritten_programs.push(runs),
            RewritesLine::Compiled(kernel) => records.compiled.push(kernel),
        })?;
        Ok(records)
    }
}
