//! What the measuring stage asks of a GPU.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;
use tilespill_core::workload::{Limit, Workload};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub device: u32,
    /// Of every random input.
    pub seed: u32,
    /// How long one launch may run.
    pub launch_limit: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { device: 0, seed: fastrand::u32(..), launch_limit: Duration::from_secs(20) }
    }
}

/// Something to time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Kernel(Box<KernelJob>),
    /// A copy or a cuBLAS call, to compare kernels with.
    Limit(Limit),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelJob {
    /// What the paths of the cubin and of the workload's files start from.
    pub folder: PathBuf,
    /// Or a `.ptx` file for the driver's JIT, where that gave no cubin.
    pub cubin: String,
    pub symbol: String,
    pub workload: Workload,
}

/// What the first launch of a job showed, besides that its output is right.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub max_error: f64,
    /// Buffers that the kernel wrote, though its workload says that it only reads them.
    pub inputs_written: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub us: f64,
    /// The SM clock while it ran.
    pub clock_mhz: Option<f64>,
}

/// Why a job gave no result.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Fault {
    #[error("{0}")]
    WrongResult(String),
    /// The context still works.
    #[error("{0}")]
    Refused(String),
    /// The context is gone, and with it every job that had been prepared.
    #[error("{0}")]
    Lost(String),
}

impl Fault {
    /// The same fault, with what it happened in before its text.
    pub fn within(mut self, what: &str) -> Self {
        let (Self::WrongResult(why) | Self::Refused(why) | Self::Lost(why)) = &mut self;
        *why = format!("{what}: {why}");
        self
    }
}

impl From<crate::driver::DriverError> for Fault {
    /// Whether the context has survived is for the launcher to find out.
    fn from(error: crate::driver::DriverError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<tilespill_core::Error> for Fault {
    fn from(error: tilespill_core::Error) -> Self {
        Self::Refused(error.one_line())
    }
}

/// A GPU that runs jobs. Each is prepared once, under a number of the caller's choice.
pub trait Device {
    /// Loads the job, launches it and checks its output.
    fn prepare(&mut self, key: usize, job: &Job) -> Result<Checked, Fault>;

    /// Times one more launch of a job, on the same inputs.
    fn sample(&mut self, key: usize) -> Result<Sample, Fault>;

    /// What is disturbing the GPU now.
    fn disturbances(&mut self) -> Vec<String>;

    /// Forgets all jobs and frees their memory.
    fn release(&mut self);
}

/// What the driver's JIT made of some PTX.
pub struct JitOutput {
    /// `None` if neither CUPTI nor the JIT's cache gave it up.
    pub cubin: Option<Vec<u8>>,
    pub log: String,
}

/// The driver's compiler.
pub trait Jit: Sized + Send {
    fn compile(&mut self, ptx: &str) -> Result<JitOutput, Fault>;

    /// One more that can work beside this one. A GPU in exclusive mode has none.
    fn another(settings: Settings) -> Option<Self>;
}
