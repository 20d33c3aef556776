//! A [`Launcher`] in a child process. A fault poisons a CUDA context for good, so the child is
//! replaced after one, and the run goes on.

use crate::device::{Checked, Device, Fault, Jit, JitOutput, Job, KernelJob, Sample, Settings};
use crate::driver::{self, OpenError};
use crate::{jit, launcher::Launcher};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tilespill_core::process::{self, ChildError, Worker};
use tilespill_core::{GpuInfo, Result, Scratch, error::At, files};

/// The hidden command that runs [`serve`].
pub const ROLE: &str = "__gpu";
/// What a request may take beyond its launch: starting the driver, the JIT, loading cuBLAS.
const SLACK: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
enum DeviceRequest {
    Open(Settings),
    Compile { ptx: String, cubin: PathBuf },
    Prepare(usize, Job),
    Sample(usize),
    SaveOutputs { job: Box<KernelJob>, folder: PathBuf },
    Disturbances,
    Release,
}

pub struct Isolated {
    child: Command,
    settings: Settings,
    worker: Option<Worker>,
    /// The worker has compiled, and so may have CUPTI attached.
    has_compiled: bool,
    scratch: Scratch,
}

fn of_the_process(error: ChildError) -> String {
    format!("the GPU process: {error}")
}

impl Isolated {
    pub fn open(settings: Settings) -> Result<(Self, GpuInfo)> {
        driver::require_library()?;
        Self::open_in(process::myself(ROLE).at("find", Path::new("tilespill"))?, settings)
    }

    /// `child` is a program that answers as [`serve`] does.
    fn open_in(mut child: Command, settings: Settings) -> Result<(Self, GpuInfo)> {
        let scratch = Scratch::new()?;
        child.env(jit::CACHE_VARIABLE, scratch.join("jit")).env("CUDA_CACHE_DISABLE", "0");
        child.env_remove("CUDA_CACHE_MAXSIZE").env("NVIDIA_TF32_OVERRIDE", "0");
        // A blocking launch would wait for the gate, which waits for the launch.
        child.env_remove("CUDA_LAUNCH_BLOCKING");
        let mut device = Self { child, settings, worker: None, has_compiled: false, scratch };
        let (worker, gpu) = device.start()?;
        device.worker = Some(worker);
        Ok((device, gpu))
    }

    /// What one launch leaves in each written buffer, by position. Nothing is checked.
    pub fn outputs(&mut self, job: &KernelJob) -> Result<HashMap<usize, Vec<u8>>, Fault> {
        let scratch = Scratch::new()?;
        self.call::<()>(&DeviceRequest::SaveOutputs {
            job: Box::new(job.clone()),
            folder: scratch.path().into(),
        })?;
        let mut outputs = HashMap::new();
        for (position, _) in job.workload.buffers.iter().enumerate().filter(|(_, it)| it.is_written()) {
            let path = scratch.join(&position.to_string());
            outputs.insert(position, std::fs::read(&path).at("read", &path)?);
        }
        Ok(outputs)
    }

    fn start(&mut self) -> Result<(Worker, GpuInfo), OpenError> {
        let broken = |error| OpenError::Broken(of_the_process(error));
        let mut worker = Worker::start(&mut self.child).map_err(broken)?;
        let opened: Result<GpuInfo, OpenError> =
            worker.call(&DeviceRequest::Open(self.settings), SLACK).map_err(broken)?;
        Ok((worker, opened?))
    }

    fn call<T: DeserializeOwned>(&mut self, request: &DeviceRequest) -> Result<T, Fault> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start().map_err(|error| Fault::Lost(error.to_string()))?.0,
        };
        let limit = self.settings.launch_limit.saturating_add(SLACK);
        let reply =
            worker.call(request, limit).unwrap_or_else(|error| Err(Fault::Lost(of_the_process(error))));
        if !matches!(reply, Err(Fault::Lost(_))) {
            self.worker = Some(worker);
        }
        reply
    }
}

impl Jit for Isolated {
    fn compile(&mut self, ptx: &str) -> Result<JitOutput, Fault> {
        let file = self.scratch.join("jit.cubin");
        self.has_compiled = true;
        let (is_saved, log) = self.call(&DeviceRequest::Compile { ptx: ptx.into(), cubin: file.clone() })?;
        let cubin = if is_saved { Some(files::read(&file)?) } else { None };
        Ok(JitOutput { cubin, log })
    }

    fn another(settings: Settings) -> Option<Self> {
        Self::open(settings).ok().map(|(device, _)| device)
    }
}

impl Device for Isolated {
    fn prepare(&mut self, key: usize, job: &Job) -> Result<Checked, Fault> {
        // Nothing is timed under CUPTI.
        if std::mem::take(&mut self.has_compiled) {
            self.worker = None;
        }
        self.call(&DeviceRequest::Prepare(key, job.clone()))
    }

    fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
        self.call(&DeviceRequest::Sample(key))
    }

    fn disturbances(&mut self) -> Vec<String> {
        let unasked = |fault| vec![format!("the GPU could not be asked about throttling ({fault})")];
        self.call(&DeviceRequest::Disturbances).unwrap_or_else(unasked)
    }

    fn release(&mut self) {
        // A child that has gone holds nothing.
        if self.worker.is_some() {
            let _ = self.call::<()>(&DeviceRequest::Release);
        }
    }
}

/// The child's side.
pub fn serve() -> std::io::Result<()> {
    let mut launcher = None;
    process::serve(|request| match (request, &mut launcher) {
        (DeviceRequest::Open(settings), _) => {
            let opened = Launcher::open(settings);
            let reply = json!(opened.as_ref().map(|opened| &opened.gpu));
            launcher = opened.ok();
            reply
        }
        (request, Some(launcher)) => json!(answer(launcher, request)),
        (_, None) => json!(Err::<(), _>(Fault::Lost("no GPU is open".into()))),
    })
}

fn answer(launcher: &mut Launcher, request: DeviceRequest) -> Result<Value, Fault> {
    Ok(match request {
        DeviceRequest::Open(_) => json!(launcher.gpu),
        DeviceRequest::Compile { ptx, cubin } => {
            let compiled = launcher.compile(&ptx)?;
            if let Some(bytes) = &compiled.cubin {
                files::write(&cubin, bytes)?;
            }
            json!((compiled.cubin.is_some(), compiled.log))
        }
        DeviceRequest::Prepare(key, job) => json!(launcher.prepare(key, &job)?),
        DeviceRequest::Sample(key) => json!(launcher.sample(key)?),
        DeviceRequest::SaveOutputs { job, folder } => json!(launcher.save_outputs(&job, &folder)?),
        DeviceRequest::Disturbances => json!(launcher.disturbances()),
        DeviceRequest::Release => {
            launcher.release();
            Value::Null
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A child that gives its process id as each sample's time, faults on job 1, and dies on job 2.
    const CHILD: &str = r#"while read -r request; do case "$request" in
        *Open*) echo '{"Ok": {"name": "G", "arch": "sm_90", "pci_bus": "", "sms": 1, "l2_bytes": 1, "memory_bytes": 1, "cuda": "13.0"}}';;
        *'"Sample":1'*) echo '{"Err": {"Lost": "illegal address"}}';;
        *'"Sample":2'*) kill -SEGV $$;;
        *'"Sample":3'*) echo '{"Err": {"Refused": "out of resources"}}';;
        *) echo "{\"Ok\": {\"us\": $$}}";;
    esac; done"#;

    #[test]
    fn the_child_is_replaced_when_its_context_is_lost_and_only_then() {
        let mut child = Command::new("sh");
        child.args(["-c", CHILD]);
        let (mut device, _) = Isolated::open_in(child, Settings::default()).unwrap();
        let mut process = device.sample(0).unwrap().us;
        for (job, words, replaced) in [(3, "resources", false), (1, "illegal", true), (2, "SIGSEGV", true)] {
            assert!(device.sample(job).unwrap_err().to_string().contains(words));
            let next = device.sample(0).unwrap().us;
            assert_eq!(next != process, replaced, "{words}");
            process = next;
        }
    }
}
