//! The launcher for benchmark harnesses, which bring their own statistics.

use crate::base::error::{Error, Result};
use crate::gpu::launcher::{Launcher, Settings};
use crate::gpu::{Device, Fault};
use crate::run::{Folder, Row};
use crate::sweep::{self, Plan, Sweep};
use crate::toolchain::{Choices, Toolchain};
use crate::{measure, motif::Limit};
use std::{path::Path, time::Duration};

/// A GPU, and the points of a run folder that it can launch.
pub struct Bench {
    launcher: Launcher,
    folder: Folder,
    checked: Option<String>,
}

/// One kernel to benchmark.
#[non_exhaustive]
pub struct Case {
    /// Such as `unroll`.
    pub motif: String,
    /// The front end, the assembler and the parameters: different for each case of a motif.
    pub name: String,
    /// Floating-point operations in one launch.
    pub flops: u64,
    /// Bytes that one launch must move, if memory is what bounds it.
    pub bytes: Option<u64>,
    row: Row,
}

impl Bench {
    /// Opens the first GPU and a built run folder.
    pub fn open(run: &Path) -> Result<Self> {
        Ok(Self { launcher: open_gpu()?, folder: Folder::open(run)?, checked: None })
    }

    /// Opens the first GPU, and builds the `bench` sweep for it under `scratch`.
    pub fn build(scratch: &Path) -> Result<Self> {
        let launcher = open_gpu()?;
        let own = |name| std::env::var_os(name).map(Into::into);
        let tools = Toolchain::new(Choices {
            ptxas: own("TILESPILL_PTXAS"),
            python: own("TILESPILL_PYTHON"),
            ..Choices::default()
        })?;
        let mut sweep = Sweep::load(Path::new("bench"))?;
        sweep.narrow(&[launcher.gpu.arch], &[])?;
        let mut folder = Folder::create(
            &scratch.join(format!("bench-{}", launcher.gpu.arch)),
            sweep.manifest(None, &tools),
        )?;
        sweep::run(&Plan::of(&sweep, None)?, &mut folder, &tools)?;
        Ok(Self { launcher, folder, checked: None })
    }

    /// The kernels, by series and size.
    pub fn cases(&self) -> Vec<Case> {
        let case = |row: Row| {
            let workload = row.point.workload()?;
            let name = format!("{}/{}", crate::report::series_name(&row.point), row.size());
            let bytes = matches!(workload.limit, Some(Limit::Copy(_))).then(|| workload.bytes());
            Some(Case { motif: row.point.motif.clone(), name, flops: workload.flops, bytes, row })
        };
        let runnable = |row: &Row| {
            row.is_ok()
                && row.point.arch.sm == self.launcher.gpu.arch.sm
                && measure::runs_on(row, &self.launcher.gpu)
        };
        self.folder.rows().into_iter().filter(runnable).filter_map(case).collect()
    }

    /// The GPU time of `launches` launches, each from a cold L2. The output is checked before the first.
    pub fn time(&mut self, case: &Case, launches: u64) -> Result<Duration> {
        let failed = |problem: String| {
            Error::input(
                &case.row.point,
                problem,
                "run `tilespill measure` on the folder, which survives a fault",
            )
        };
        let fault = |fault: Fault| failed(fault.to_string());
        if self.checked.as_ref() != Some(&case.row.id) {
            let job = measure::job_for(&self.folder, &case.row).map_err(|(_, why)| failed(why))?;
            self.launcher.prepare(0, &job).map_err(fault)?;
            self.checked = Some(case.row.id.clone());
        }
        let us = (0..launches)
            .map(|_| self.launcher.sample(0).map(|sample| sample.us))
            .sum::<Result<f64, _>>()
            .map_err(fault)?;
        Ok(Duration::from_secs_f64(us / 1e6))
    }
}

fn open_gpu() -> Result<Launcher> {
    Launcher::open(Settings::default())
        .map_err(|problem| Error::tool(NO_GPU, problem, "run this on a machine with an NVIDIA GPU"))
}

const NO_GPU: &str = "a GPU";

/// Whether an error from [`Bench::open`] or [`Bench::build`] means only that there is no GPU.
pub fn is_missing_gpu(error: &Error) -> bool {
    matches!(error, Error::Tool { tool, .. } if tool == NO_GPU)
}
