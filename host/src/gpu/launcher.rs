//! The one launcher: loads a job, checks its output, and times that same launch.

use super::driver::{self, DriverError, STREAM, cuda};
use super::kernel::{Function, Module, Shape};
use super::{Device, Fault, GpuInfo, Job, Sample, arrays::Arrays, cublas::Cublas, timer::Timer};
use crate::base::files;
use crate::cubin::Cubin;
use crate::motif::inputs::{Array, Element, Inputs, Uniform};
use crate::motif::{self, Limit, Motif, Workload, check::check, launch::Launch};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, time::Duration};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub device: u32,
    pub seed: u32,
    /// How long one launch may run.
    pub launch_limit: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { device: 0, seed: fastrand::u32(..), launch_limit: Duration::from_secs(20) }
    }
}

impl From<DriverError> for Fault {
    /// Some errors poison the context. After those, even a synchronisation fails.
    fn from(error: DriverError) -> Self {
        if driver::synchronize().is_ok() {
            Self::Refused(error.to_string())
        } else {
            Self::Lost(error.to_string())
        }
    }
}

enum Loaded {
    Kernel {
        _module: Module,
        function: Function,
        motif: &'static dyn Motif,
        workload: Box<Workload>,
        launch: Launch,
    },
    Limit(Limit),
}

/// A GPU in this process. After [`Fault::Lost`] it is of no further use.
pub struct Launcher {
    pub gpu: GpuInfo,
    jobs: HashMap<usize, Loaded>,
    arrays: Arrays,
    timer: Timer,
    cublas: Option<Cublas>,
    _support: Module,
}

impl Launcher {
    pub fn open(settings: Settings) -> Result<Self, String> {
        let gpu = driver::open(settings.device)?;
        let build = || {
            let support = Module::load(tilespill_ptx::SUPPORT_KERNELS.as_bytes()).0?;
            let (arrays, timer) = (
                Arrays::new(&support, Inputs { seed: settings.seed })?,
                Timer::new(&support, &gpu, settings.launch_limit)?,
            );
            Ok(Self { gpu, jobs: HashMap::new(), arrays, timer, cublas: None, _support: support })
        };
        build().map_err(|error: DriverError| {
            format!("the timer's own kernels do not start: {error}; `tilespill doctor` may say why")
        })
    }

    fn load(&mut self, job: &Job) -> Result<Loaded, Fault> {
        match job {
            Job::Kernel { cubin, motif, params, launch } => {
                let motif =
                    motif::find(motif).ok_or_else(|| Fault::Refused(format!("there is no motif {motif}")))?;
                let workload = Box::new(motif::workload_of(motif, params).map_err(Fault::Refused)?);
                let image = files::read(cubin).map_err(|error| Fault::Refused(error.one_line()))?;
                let parsed = Cubin::parse(&image).map_err(|error| Fault::Refused(error.to_string()))?;
                let kernel = parsed
                    .kernel(&launch.symbol)
                    .ok_or_else(|| Fault::Refused(format!("the cubin lacks {}", launch.symbol)))?;
                launch.fits(&kernel.parameter_bytes, &workload).map_err(Fault::Refused)?;
                let module = Module::load(&image).0?;
                let function = module.function(&launch.symbol)?;
                if launch.dynamic_shared_bytes > 0 {
                    function.allow_dynamic_shared(launch.dynamic_shared_bytes)?;
                }
                Ok(Loaded::Kernel { _module: module, function, motif, workload, launch: launch.clone() })
            }
            Job::Limit(limit) => {
                if matches!(limit, Limit::Sgemm(_)) && self.cublas.is_none() {
                    self.cublas = Some(Cublas::new().map_err(Fault::Refused)?);
                }
                Ok(Loaded::Limit(*limit))
            }
        }
    }

    /// Launches a job once between the profiler's marks, unchecked and untimed.
    pub fn profile(&mut self, job: &Job) -> Result<(), Fault> {
        let loaded = self.load(job)?;
        let launch = bind(&loaded, &mut self.arrays, self.cublas.as_ref())?;
        driver::synchronize()?;
        cuda!(cuProfilerStart())?;
        let launched = launch().and_then(|()| Ok(driver::synchronize()?));
        cuda!(cuProfilerStop())?;
        launched
    }
}

type Queue<'a> = Box<dyn Fn() -> Result<(), Fault> + 'a>;

/// Makes the job's arrays, and returns the call that queues it.
fn bind<'a>(loaded: &'a Loaded, arrays: &mut Arrays, cublas: Option<&'a Cublas>) -> Result<Queue<'a>, Fault> {
    let random = Some(Uniform { low: -1.0, width: 2.0 });
    let mut floats = |index, count: u32, values| {
        arrays
            .memory(index, &Array { element: Element::F32, shape: vec![count], tile: Vec::new(), values })
            .map(|memory| memory.address)
    };
    Ok(match (loaded, cublas) {
        (Loaded::Kernel { function, workload, launch, .. }, _) => {
            let Launch { grid, block, dynamic_shared_bytes, cluster, .. } = *launch;
            let args = arrays.bind(workload, &launch.args)?;
            Box::new(
                move || Ok(function.launch(Shape { grid, block, dynamic_shared_bytes, cluster }, &args)?),
            )
        }
        (&Loaded::Limit(Limit::Copy(bytes)), _) => {
            let (from, to) = (floats(0, (bytes / 4) as u32, random)?, floats(1, (bytes / 4) as u32, None)?);
            Box::new(move || Ok(cuda!(cuMemcpyDtoDAsync_v2(to, from, bytes as usize, STREAM))?))
        }
        (&Loaded::Limit(Limit::Sgemm([m, n, k])), Some(cublas)) => {
            let matrices = [floats(0, m * k, random)?, floats(1, k * n, random)?, floats(2, m * n, None)?];
            Box::new(move || cublas.sgemm([m, n, k], matrices).map_err(Fault::Refused))
        }
        (Loaded::Limit(limit), _) => {
            return Err(Fault::Refused(format!("{} cannot be launched", limit.name())));
        }
    })
}

impl Device for Launcher {
    fn prepare(&mut self, key: usize, job: &Job) -> Result<f64, Fault> {
        let loaded = self.load(job)?;
        if let Loaded::Kernel { workload, .. } = &loaded {
            self.arrays.poison(workload.output())?;
        }
        bind(&loaded, &mut self.arrays, self.cublas.as_ref())?()?;
        self.timer.finish()?;
        let mut max_error = 0.0;
        if let Loaded::Kernel { motif, workload, .. } = &loaded {
            let (inputs, output) = (self.arrays.inputs, workload.output());
            max_error = check(*motif, workload, inputs, |row| self.arrays.output_row(output, row))?
                .map_err(Fault::WrongResult)?;
            if !self.arrays.all_finite(output)? {
                return Err(Fault::WrongResult(
                    "part of the output was not written, or is not finite".into(),
                ));
            }
        }
        self.jobs.insert(key, loaded);
        Ok(max_error)
    }

    fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
        let loaded =
            self.jobs.get(&key).ok_or_else(|| Fault::Refused("the job was not checked first".into()))?;
        self.timer.time(bind(loaded, &mut self.arrays, self.cublas.as_ref())?)
    }

    fn disturbances(&mut self) -> Vec<String> {
        super::health::disturbances(&self.gpu.pci_bus)
    }

    fn release(&mut self) {
        self.jobs.clear();
        self.arrays.release();
    }
}
