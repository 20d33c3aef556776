//! A stand-in for a GPU, with the faults that a real one cannot be made to show on demand.

use std::collections::HashMap;
use tilespill_core::{GpuInfo, Toolchain, build::ptxas::assemble};
use tilespill_gpu::device::{Checked, Device, Fault, Jit, JitOutput, Job, Sample, Settings};
use tilespill_ptx::Arch;

pub const FULL_CLOCK_MHZ: f64 = 1800.0;

pub fn gpu(name: &str) -> GpuInfo {
    let stored = serde_json::json!({
        "name": name, "arch": "sm_90", "pci_bus": "", "sms": 2, "l2_bytes": 1024, "memory_bytes": 1, "cuda": "13.4",
    });
    serde_json::from_value(stored).unwrap()
}

/// One call, as the script sees it.
pub struct Call<'a> {
    /// The stored path of the job's cubin, or the name of its limit.
    pub job: &'a str,
    /// How many samples of it came before; `None` for its check.
    pub nth_sample: Option<usize>,
}

type Script = Box<dyn FnMut(Call<'_>) -> Result<Sample, Fault> + Send>;

pub struct Scripted {
    script: Script,
    prepared: HashMap<usize, String>,
    /// The job of each check and of each sample, in order.
    pub checks: Vec<String>,
    pub samples: Vec<String>,
    pub groups: usize,
    pub disturbances: Vec<String>,
}

pub fn takes(us: f64) -> Result<Sample, Fault> {
    Ok(Sample { us, clock_mhz: Some(FULL_CLOCK_MHZ) })
}

impl Scripted {
    pub fn new(script: impl FnMut(Call<'_>) -> Result<Sample, Fault> + Send + 'static) -> Self {
        Self {
            script: Box::new(script),
            prepared: HashMap::new(),
            checks: Vec::new(),
            samples: Vec::new(),
            groups: 0,
            disturbances: Vec::new(),
        }
    }

    fn play(&mut self, job: &str, nth_sample: Option<usize>) -> Result<Sample, Fault> {
        let result = (self.script)(Call { job, nth_sample });
        if matches!(result, Err(Fault::Lost(_))) {
            self.prepared.clear();
        }
        result
    }
}

impl Device for Scripted {
    fn prepare(&mut self, key: usize, job: &Job) -> Result<Checked, Fault> {
        let name = match job {
            Job::Kernel(job) => {
                job.workload.validate().unwrap();
                job.cubin.clone()
            }
            Job::Limit(limit) => limit.name().into(),
        };
        self.checks.push(name.clone());
        self.play(&name, None)?;
        self.prepared.insert(key, name);
        Ok(Checked::default())
    }

    fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
        let name = self.prepared.get(&key).expect("a job was timed unchecked").clone();
        let earlier = self.samples.iter().filter(|job| **job == name).count();
        self.samples.push(name.clone());
        self.play(&name, Some(earlier))
    }

    fn disturbances(&mut self) -> Vec<String> {
        self.disturbances.clone()
    }

    fn release(&mut self) {
        self.prepared.clear();
        self.groups += 1;
    }
}

/// A real ptxas stands in for the driver's.
impl Jit for Scripted {
    fn compile(&mut self, ptx: &str) -> Result<JitOutput, Fault> {
        let tools = Toolchain::for_tests();
        let ptxas = tools.ptxas(Some("13.0.88")).unwrap();
        let assembled = assemble(tools, &ptxas, ptx.as_bytes(), Arch::plain(90), &[]).unwrap();
        let (cubin, log) = assembled.accepted().unwrap();
        Ok(JitOutput { cubin: Some(cubin), log })
    }

    fn another(_: Settings) -> Option<Self> {
        None
    }
}
