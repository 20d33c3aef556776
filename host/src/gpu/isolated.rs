//! A [`Launcher`] in a child process. A fault poisons a CUDA context for good, so the child is
//! replaced after one, and the run goes on.

use super::launcher::{Launcher, Settings};
use super::{Device, Fault, GpuInfo, Job, Sample, driver, jit};
use crate::base::error::{Error, Result};
use crate::base::{files, process};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use std::{path::PathBuf, time::Duration};

/// The hidden command that runs [`serve`].
pub const ROLE: &str = "__gpu";
/// What a request may take beyond its launch: starting the driver, the JIT, loading cuBLAS.
const SLACK: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
enum Request {
    Open(Settings),
    Jit { ptx: String, cubin: PathBuf },
    Prepare(usize, Job),
    Sample(usize),
    Disturbances,
    Release,
}

pub struct Isolated {
    settings: Settings,
    worker: Option<process::Worker>,
    scratch: tempfile::TempDir,
}

impl Isolated {
    pub fn open(settings: Settings) -> Result<(Self, GpuInfo)> {
        let missing = |problem: String| {
            Error::tool(
                "a GPU",
                problem,
                "run this on a machine with an NVIDIA GPU; `tilespill doctor` shows what is here",
            )
        };
        if !driver::installed() {
            return Err(missing(driver::NO_DRIVER.into()));
        }
        let mut device = Self { settings, worker: None, scratch: files::scratch()? };
        let gpu = device.start().map_err(|fault| missing(fault.to_string()))?;
        Ok((device, gpu))
    }

    fn start(&mut self) -> Result<GpuInfo, Fault> {
        let lost = |fault: process::Fault| Fault::Lost(format!("the GPU process: {fault}"));
        let mut command = process::myself(ROLE).map_err(|error| lost(error.into()))?;
        command.env(jit::CACHE_VARIABLE, self.scratch.path().join("jit")).env("CUDA_CACHE_DISABLE", "0");
        // A blocking launch would wait for the gate, which waits for the launch.
        command
            .env_remove("CUDA_LAUNCH_BLOCKING")
            .env_remove("CUDA_CACHE_MAXSIZE")
            .env("NVIDIA_TF32_OVERRIDE", "0");
        self.worker = Some(process::Worker::start(&mut command).map_err(lost)?);
        self.call(&Request::Open(self.settings))
    }

    fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Fault> {
        if self.worker.is_none() {
            self.start()?;
        }
        let worker = self.worker.as_mut().expect("it has just been started");
        let reply = worker.call(request, self.settings.launch_limit.saturating_add(SLACK));
        let reply = reply.unwrap_or_else(|fault| Err(Fault::Lost(format!("the GPU process: {fault}"))));
        if matches!(reply, Err(Fault::Lost(_))) {
            self.worker = None;
        }
        reply
    }

    /// The driver's cubin and log for some PTX.
    pub fn jit(&mut self, ptx: &str) -> Result<(Vec<u8>, String), Fault> {
        let cubin = self.scratch.path().join("jit.cubin");
        let log = self.call(&Request::Jit { ptx: ptx.into(), cubin: cubin.clone() })?;
        Ok((files::read(&cubin).map_err(|error| Fault::Refused(error.one_line()))?, log))
    }
}

impl Device for Isolated {
    fn prepare(&mut self, key: usize, job: &Job) -> Result<f64, Fault> {
        self.call(&Request::Prepare(key, job.clone()))
    }

    fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
        self.call(&Request::Sample(key))
    }

    fn disturbances(&mut self) -> Vec<String> {
        self.call(&Request::Disturbances).unwrap_or_default()
    }

    fn release(&mut self) {
        // If it fails, the child is gone and so is what it held.
        let _ = self.call::<()>(&Request::Release);
    }
}

/// The child's side.
pub fn serve() -> std::io::Result<()> {
    let mut launcher = None;
    process::serve(|request| -> Result<serde_json::Value, Fault> {
        match (request, &mut launcher) {
            (Request::Open(settings), _) => {
                Ok(json!(launcher.insert(Launcher::open(settings).map_err(Fault::Lost)?).gpu))
            }
            (_, None) => Err(Fault::Lost("no GPU is open".into())),
            (Request::Jit { ptx, cubin }, _) => {
                let (bytes, log) = jit::compile(ptx.as_bytes()).map_err(Fault::Refused)?;
                files::write(&cubin, bytes)
                    .map(|()| json!(log))
                    .map_err(|error| Fault::Refused(error.one_line()))
            }
            (Request::Prepare(key, job), Some(launcher)) => {
                launcher.prepare(key, &job).map(|error| json!(error))
            }
            (Request::Sample(key), Some(launcher)) => launcher.sample(key).map(|sample| json!(sample)),
            (Request::Disturbances, Some(launcher)) => Ok(json!(launcher.disturbances())),
            (Request::Release, Some(launcher)) => {
                launcher.release();
                Ok(json!(null))
            }
        }
    })
}
