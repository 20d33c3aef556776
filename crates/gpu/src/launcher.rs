//! The one launcher: loads a job, checks its output, and times that same launch.

use crate::device::{Checked, Device, Fault, JitOutput, Job, KernelJob, Sample, Settings};
use crate::driver::{self, Driver, During, OpenError, Stream};
use crate::pool::{Pool, recorded_bytes};
use crate::{arguments, cublas::Cublas, health, identity, jit, limits, loading, module::Function};
use crate::{support::Support, timer::Timer};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use tilespill_core::workload::buffer::{Buffer, Reference, Role};
use tilespill_core::workload::check::{Spots, compare_whole, is_met};
use tilespill_core::workload::trusted::TrustedCubin;
use tilespill_core::{GpuInfo, files, workload::Limit, workload::formula::Formula};

/// A job that has been checked.
enum Prepared {
    Kernel(Function, Box<KernelJob>),
    Limit(Limit),
}

/// A GPU in this process. After [`Fault::Lost`] it is of no further use.
pub struct Launcher {
    pub gpu: GpuInfo,
    stream: Stream,
    seed: u32,
    support: Rc<Support>,
    pool: Pool,
    timer: Timer,
    cublas: Option<Cublas>,
    prepared: HashMap<usize, Rc<Prepared>>,
}

impl Launcher {
    pub fn open(settings: Settings) -> Result<Self, OpenError> {
        let driver = Driver::start()?;
        let stream = driver.open(settings.device)?;
        let gpu = identity::describe(&driver, &stream)?;
        let not_starting =
            |error| OpenError::Broken(format!("the timer's own kernels do not start: {error}"));
        let support = Rc::new(Support::load(&stream, gpu.sms).map_err(not_starting)?);
        let timer = Timer::new(&stream, Rc::clone(&support), gpu.l2_bytes as usize, settings.launch_limit);
        Ok(Self {
            timer: timer.map_err(not_starting)?,
            pool: Pool::new(&stream, Rc::clone(&support), settings.seed),
            gpu,
            stream,
            seed: settings.seed,
            support,
            cublas: None,
            prepared: HashMap::new(),
        })
    }

    pub fn compile(&self, ptx: &str) -> Result<JitOutput, Fault> {
        jit::compile(&self.stream, &self.gpu.cuda, ptx).map_err(Fault::Refused)
    }

    /// Launches a kernel once between the profiler's marks, unchecked and untimed.
    pub fn profile(&mut self, job: &KernelJob) -> Result<(), Fault> {
        job.workload.validate().map_err(Fault::Refused)?;
        let function = self.load(job)?;
        self.pool.set_up(&job.workload.buffers, &job.folder)?;
        driver::synchronize(&self.stream)?;
        cudarc::driver::profiler_start().during("cuProfilerStart")?;
        let launched = queue(&function, job, &self.pool, self.seed);
        let ended = driver::synchronize(&self.stream);
        cudarc::driver::profiler_stop().during("cuProfilerStop")?;
        launched?;
        ended?;
        self.pool.discard_changed_inputs()?;
        Ok(())
    }

    /// Launches a kernel once, unchecked, and saves each written buffer in `folder` under its position.
    pub fn save_outputs(&mut self, job: &KernelJob, folder: &Path) -> Result<(), Fault> {
        job.workload.validate().map_err(Fault::Refused)?;
        let ran = self.load(job).and_then(|function| self.run_once(&function, job));
        ran.map_err(|fault| self.judge(fault))?;
        for (position, output) in job.workload.buffers.iter().enumerate().filter(|(_, it)| it.is_written()) {
            files::write(&folder.join(position.to_string()), self.content(position, output)?)?;
        }
        Ok(())
    }

    fn load(&self, job: &KernelJob) -> Result<Function, Fault> {
        loading::load(&self.stream, &self.gpu, job)
    }

    /// Launches from the workload's first content, and waits. Gives the positions of any inputs that it wrote.
    fn run_once(&mut self, function: &Function, job: &KernelJob) -> Result<Vec<usize>, Fault> {
        self.pool.set_up(&job.workload.buffers, &job.folder)?;
        queue(function, job, &self.pool, self.seed)?;
        self.timer.finish()?;
        Ok(self.pool.discard_changed_inputs()?)
    }

    fn prepare_kernel(&mut self, mut job: KernelJob) -> Result<(Prepared, Checked), Fault> {
        job.workload.validate().map_err(Fault::Refused)?;
        let function = self.load(&job)?;
        let references = self.trusted_outputs(&job)?;
        if self.is_met_by_doing_nothing(&job, &references)? {
            let why = "every output meets its reference before the launch, so the check proves nothing";
            return Err(Fault::Refused(why.into()));
        }
        let inputs_written = self.run_once(&function, &job)?;

        let mut checked = Checked::default();
        for (position, output) in job.workload.buffers.iter().enumerate() {
            let Some(expect) = &output.expect else { continue };
            let error = match &expect.reference {
                Reference::Formula(formula) => {
                    self.check_formula(&job, position, formula, expect.tolerance)?
                }
                Reference::Recorded(file) => self.check_recorded(&job, position, file, expect.tolerance)?,
                Reference::Cubin(_) => {
                    let got = self.content(position, output)?;
                    compare_whole(&got, &references[&position], output, expect.tolerance)
                        .map_err(Fault::WrongResult)?
                }
            };
            checked.max_error = checked.max_error.max(error);
        }
        // From here on, such an input is restored before each launch like any written buffer.
        for position in inputs_written {
            let input = &mut job.workload.buffers[position];
            input.role = Role::Scratch;
            checked.inputs_written.push(input.name.clone());
        }
        Ok((Prepared::Kernel(function, Box::new(job)), checked))
    }

    /// By position, the right content of each output that is compared with a trusted kernel's.
    fn trusted_outputs(&mut self, job: &KernelJob) -> Result<HashMap<usize, Vec<u8>>, Fault> {
        let mut references = HashMap::new();
        let mut last_run = None;
        for (position, output) in job.workload.buffers.iter().enumerate() {
            if let Some(Reference::Cubin(trusted)) = output.expect.as_ref().map(|expect| &expect.reference) {
                if last_run != Some(trusted) {
                    self.run_trusted(job, trusted)?;
                    last_run = Some(trusted);
                }
                references.insert(position, self.content(position, output)?);
            }
        }
        Ok(references)
    }

    fn check_recorded(
        &mut self,
        job: &KernelJob,
        position: usize,
        file: &str,
        tolerance: f64,
    ) -> Result<f64, Fault> {
        let output = &job.workload.buffers[position];
        // An output with no fill starts as poison, which its reference must be seen to differ from.
        if output.fill.is_some() && self.pool.holds(position, output, file, &job.folder)? {
            return Ok(0.0);
        }
        let wanted = recorded_bytes(&job.folder, file, output)?;
        compare_whole(&self.content(position, output)?, &wanted, output, tolerance)
            .map_err(Fault::WrongResult)
    }

    /// A failure says that it is the reference's, lest the kernel that is checked take the blame.
    fn run_trusted(&mut self, job: &KernelJob, trusted: &TrustedCubin) -> Result<(), Fault> {
        let workload = job.workload.for_trusted(trusted);
        let job = KernelJob { cubin: trusted.file.clone(), workload, ..job.clone() };
        let ran = self.load(&job).and_then(|function| self.run_once(&function, &job));
        ran.map(drop).map_err(|fault| fault.within("its reference"))
    }

    /// One output may rightly stay as it was, as an error flag does. If all do, an empty kernel would pass.
    fn is_met_by_doing_nothing(
        &mut self,
        job: &KernelJob,
        references: &HashMap<usize, Vec<u8>>,
    ) -> Result<bool, Fault> {
        let buffers = &job.workload.buffers;
        let mut expectations = buffers.iter().filter_map(|buffer| buffer.expect.as_ref());
        // A formula is never met already, so nothing need be set up to see that.
        if expectations.any(|expect| matches!(expect.reference, Reference::Formula(_))) {
            return Ok(false);
        }
        self.pool.set_up(buffers, &job.folder)?;
        for (position, output) in buffers.iter().enumerate() {
            let Some(expect) = &output.expect else { continue };
            let is_met_already = match &expect.reference {
                Reference::Formula(_) => false,
                Reference::Recorded(file) if expect.wants_same_bits() => {
                    self.pool.holds(position, output, file, &job.folder)?
                }
                Reference::Recorded(file) => {
                    let right = recorded_bytes(&job.folder, file, output)?;
                    is_met(&self.content(position, output)?, &right, output, expect.tolerance)
                }
                Reference::Cubin(_) => {
                    is_met(&self.content(position, output)?, &references[&position], output, expect.tolerance)
                }
            };
            if !is_met_already {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn content(&self, position: usize, output: &Buffer) -> driver::Result<Vec<u8>> {
        self.pool.memory(position).read(0..output.bytes() as usize)
    }

    /// A sample of the output must match the formula, and all of it must have been written.
    fn check_formula(
        &self,
        job: &KernelJob,
        position: usize,
        formula: &Formula,
        tolerance: f64,
    ) -> Result<f64, Fault> {
        let buffers = &job.workload.buffers;
        let output = &buffers[position];
        let memory = self.pool.memory(position);
        let spots = Spots::choose(output, formula, self.seed);
        let row_bytes = output.columns() as usize * output.element.bytes();
        let mut rows = Vec::new();
        for (row, _) in &spots.rows {
            let start = *row as usize * row_bytes;
            rows.push(memory.read(start..start + row_bytes)?);
        }
        let compared = spots.compare(&rows, output, formula, tolerance, buffers, self.seed);
        let max_error = compared.map_err(Fault::WrongResult)?;
        let masks = output.element.exponent_masks().expect("a valid workload's formulas give such floats");
        if !self.support.all_finite(memory, output.bytes() as usize, masks)? {
            return Err(Fault::WrongResult("part of the output was not written, or is not finite".into()));
        }
        Ok(max_error)
    }

    fn prepare_limit(&mut self, limit: Limit) -> Result<(Prepared, Checked), Fault> {
        if limit.product().is_some() && self.cublas.is_none() {
            self.cublas = Some(Cublas::new(&self.stream).map_err(Fault::Refused)?);
        }
        self.pool.set_up(&limits::buffers(limit), Path::new(""))?;
        limits::queue(limit, &mut self.pool, self.cublas.as_ref())?;
        self.timer.finish()?;
        Ok((Prepared::Limit(limit), Checked::default()))
    }

    /// The buffers are restored before the timer starts, and so before it flushes L2.
    fn time(&mut self, prepared: &Prepared) -> Result<Sample, Fault> {
        match prepared {
            Prepared::Kernel(function, job) => {
                self.pool.set_up(&job.workload.buffers, &job.folder)?;
                self.timer.time(|| queue(function, job, &self.pool, self.seed))
            }
            Prepared::Limit(limit) => {
                self.pool.set_up(&limits::buffers(*limit), Path::new(""))?;
                self.timer.time(|| limits::queue(*limit, &mut self.pool, self.cublas.as_ref()))
            }
        }
    }

    /// Some errors poison the context. After those, even a synchronisation fails.
    fn judge(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Refused(why) if driver::synchronize(&self.stream).is_err() => Fault::Lost(why),
            other => other,
        }
    }
}

/// Queues a kernel on the buffers that `pool` has just set up for it.
fn queue(function: &Function, job: &KernelJob, pool: &Pool, seed: u32) -> Result<(), Fault> {
    let arguments = arguments::bind(&job.workload, pool, seed)?;
    // SAFETY: the addresses that are filled in are all of device memory. A kernel is a program that the user
    // chose to run, and is trusted as one; the commands run it in a child process of its own besides.
    unsafe { function.launch(&job.workload.launch, &arguments) }?;
    Ok(())
}

impl Device for Launcher {
    fn prepare(&mut self, key: usize, job: &Job) -> Result<Checked, Fault> {
        self.prepared.remove(&key);
        let result = match job {
            Job::Kernel(job) => self.prepare_kernel(KernelJob::clone(job)),
            Job::Limit(limit) => self.prepare_limit(*limit),
        };
        let (prepared, checked) = result.map_err(|fault| self.judge(fault))?;
        self.prepared.insert(key, Rc::new(prepared));
        Ok(checked)
    }

    fn sample(&mut self, key: usize) -> Result<Sample, Fault> {
        let Some(prepared) = self.prepared.get(&key).cloned() else {
            return Err(Fault::Refused("the job was not checked first".into()));
        };
        self.time(&prepared).map_err(|fault| self.judge(fault))
    }

    fn disturbances(&mut self) -> Vec<String> {
        health::disturbances(&self.gpu.pci_bus)
    }

    fn release(&mut self) {
        self.prepared.clear();
        self.pool.release();
    }
}
