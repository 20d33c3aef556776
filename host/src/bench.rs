//! The launcher for benchmark harnesses, which bring their own statistics.

use std::path::Path;
use std::time::Duration;
use tilespill_core::{Error, Result, Toolchain, events::Silent, toolchain::ToolChoices, workload::Limit};
use tilespill_gpu::device::{Device, Job, Settings};
use tilespill_gpu::launcher::Launcher;
use tilespill_store::{Folder, Row};
use tilespill_suite::measure::job::{job_for, runs_on};
use tilespill_suite::sweep::{self, Sweep};

/// The launcher holds one case at a time, under this number.
const KEY: usize = 0;

/// A GPU, and the points of a run folder that it can launch.
pub struct Bench {
    launcher: Launcher,
    folder: Folder,
    /// The id of the row that the launcher holds.
    checked: Option<String>,
}

/// One kernel to benchmark.
#[non_exhaustive]
pub struct Case {
    /// Such as `unroll`.
    pub motif: String,
    /// The front end, the assembler and the parameters: different for each case of a motif.
    pub name: String,
    /// Floating-point operations in one launch; 0 for a kernel whose workload does not count them.
    pub flops: u64,
    /// Bytes that one launch must move, if memory is what bounds it.
    pub bytes: Option<u64>,
    row: Row,
}

impl Bench {
    /// Opens the first GPU and a built run folder.
    pub fn open(run: &Path) -> Result<Self> {
        Ok(Self { launcher: Launcher::open(Settings::default())?, folder: Folder::open(run)?, checked: None })
    }

    /// Opens the first GPU, and builds the `bench` sweep for it under `scratch`.
    /// The first time, that fetches the compilers. It prints nothing meanwhile.
    pub fn build(scratch: &Path) -> Result<Self> {
        let launcher = Launcher::open(Settings::default())?;
        let arch = launcher.gpu.arch;
        let named = |variable| std::env::var_os(variable).map(Into::into);
        let choices = ToolChoices {
            ptxas: named("TILESPILL_PTXAS"),
            tileiras: named("TILESPILL_TILEIRAS"),
            python: named("TILESPILL_PYTHON"),
            ..ToolChoices::default()
        };
        let tools = Toolchain::new(choices, &Silent)?;
        let mut sweep = Sweep::load(Path::new("bench"))?;
        sweep.narrow(&[arch], &[])?;
        sweep::fit(&mut sweep, &launcher.gpu, &tools)?;
        let manifest = sweep.manifest(None, &tools);
        let mut folder =
            Folder::create(&scratch.join(format!("bench-{arch}-{}", manifest.digest())), manifest)?;
        sweep::run(&sweep.plan(None)?, &mut folder, &tools)?;
        Ok(Self { launcher, folder, checked: None })
    }

    /// The kernels, by series and size.
    pub fn cases(&self) -> Vec<Case> {
        let gpu = &self.launcher.gpu;
        let mut cases = Vec::new();
        for row in self.folder.rows() {
            if !row.is_ok() || row.point.arch.sm != gpu.arch.sm || !runs_on(&row, gpu) {
                continue;
            }
            // A case whose workload is damaged stays, so that timing it says what is wrong.
            let workload = row.workload.as_ref().and_then(|stored| self.folder.artifacts().workload(stored));
            let memory_bound =
                workload.as_ref().filter(|it| it.limit.is_some_and(Limit::is_memory_bandwidth));
            cases.push(Case {
                motif: row.point.motif.clone(),
                name: format!("{}/{}", tilespill_report::series_name(&row.point), row.size()),
                flops: workload.as_ref().and_then(|workload| workload.flops).unwrap_or(0),
                bytes: memory_bound.and_then(|workload| workload.bytes),
                row,
            });
        }
        cases
    }

    /// The GPU time of `launches` launches, each from a cold L2. The output is checked before the first.
    pub fn time(&mut self, case: &Case, launches: u64) -> Result<Duration> {
        self.time_row(&case.row, launches).map_err(|problem| {
            Error::input(
                &case.row.point,
                problem,
                "run `tilespill measure` on the folder, which survives a fault",
            )
        })
    }

    fn time_row(&mut self, row: &Row, launches: u64) -> Result<Duration, String> {
        if self.checked.as_ref() != Some(&row.id) {
            self.checked = None;
            let job = job_for(&self.folder, row).map_err(|(_, why)| why)?;
            self.launcher.prepare(KEY, &Job::Kernel(Box::new(job))).map_err(|fault| fault.to_string())?;
            self.checked = Some(row.id.clone());
        }
        let mut us = 0.0;
        for _ in 0..launches {
            us += self.launcher.sample(KEY).map_err(|fault| fault.to_string())?.us;
        }
        Ok(Duration::from_secs_f64(us / 1e6))
    }
}

/// Whether an error from [`Bench::open`] or [`Bench::build`] means only that there is no GPU.
/// A GPU that is there and does not open is no such case.
pub fn is_missing_gpu(error: &Error) -> bool {
    error.why_no_gpu().is_some()
}
