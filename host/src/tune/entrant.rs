//! A variant, as it is launched in the original's place.

use super::replay::Replay;
use crate::advise::{Advice, Advisor, Reach, Workshop};
use crate::base::error::Result;
use crate::base::files;
use crate::figures::{Figures, launchable::Stated};
use crate::gpu::device::KernelJob;
use crate::gpu::info::GpuInfo;
use crate::inspect::input::Options;
use crate::motif::params::{THREADS, Value};
use crate::run::captured::{CHANGE, CapturedKernel, Identity};
use crate::run::tuned::{Blocks, Swap};
use crate::run::{Folder, Row};
use crate::workload::Workload;
use std::path::Path;
use tilespill_cubin::{Cubin, Origin};
use tilespill_ptx::scan::threads_in;

pub struct Entrant {
    pub advice: Advice,
    pub workload: Workload,
    unsafe_grids: Option<Blocks>,
}

/// What the variants of one kernel are held against.
pub struct Baseline<'a> {
    pub replay: &'a Replay<'a>,
    pub row: &'a Row,
    /// The workload for variants that round differently, if they are allowed.
    pub tolerant: Option<Workload>,
    pub gpu: &'a GpuInfo,
}

impl Baseline<'_> {
    /// The workload of another build, and the grids that it must not be given. Fails with the reason why it is not launched.
    pub fn launch_of(
        &self,
        after: &Figures,
        cubin: &[u8],
        reorders_sums: bool,
    ) -> Result<(Workload, Option<Blocks>), &'static str> {
        let Baseline { replay, row, tolerant, gpu } = self;
        let mut workload = match (reorders_sums, tolerant) {
            (false, _) => replay.job.workload.clone(),
            (true, Some(tolerant)) => tolerant.clone(),
            (true, None) => return Err("it rounds differently, and is tried only with --tolerance"),
        };
        let before = &row.figures;
        let launch = &mut workload.launch;
        launch.dynamic_shared_bytes =
            after.dynamic_shared_bytes.value().unwrap_or(launch.dynamic_shared_bytes);
        if reorders_sums && after.origin.value() == Some(Origin::TileIr) {
            launch.block = [1; 3];
            // Triton passes two pointers more than its source names.
            let cubin = Cubin::parse(cubin).map_err(|_| "its cubin is unreadable")?;
            let kernel = cubin.kernel(&replay.job.symbol).ok_or("its cubin lacks the kernel")?;
            workload.arguments.truncate(kernel.parameter_bytes.len());
        } else if let Some(threads) = after.threads.value().filter(|_| after.threads != before.threads) {
            launch.block = [threads, 1, 1];
        }

        let may_wait = replay.traits.may_hear_from_other_blocks || workload.launch.attributes.cooperative;
        let unsafe_grids = no_longer_resident(before, after, gpu).filter(|_| may_wait);
        if unsafe_grids.is_some_and(|grids| grids.hold(workload.launch.grid)) {
            return Err("its blocks may wait for each other, and would no longer be resident all at once");
        }
        Ok((workload, unsafe_grids))
    }

    /// Builds the kernel again as the program launched it, and lets `work` vary it.
    pub fn with_workshop<T>(
        &self,
        kernel: &CapturedKernel,
        advisor: &Advisor<'_>,
        reach: Reach,
        folder: &Folder,
        work: impl FnOnce(&Workshop<'_>) -> Result<T>,
    ) -> Result<T> {
        let source = folder.artifacts().locate(kernel.source.as_deref().unwrap_or_default())?;
        let Identity { symbol, launch, .. } = &kernel.identity;
        let stated = Stated {
            threads: self.row.figures.threads.value(),
            dynamic_shared_bytes: Some(launch.dynamic_shared_bytes),
            tensor_memory_columns: None,
        };
        let options = Options { arch: Some(self.row.point.arch), stated, name: None };
        advisor.with_workshop(&source, symbol, &options, reach, work)
    }
}

impl Entrant {
    /// Fails with the reason why the variant is not launched.
    pub fn new(advice: Advice, baseline: &Baseline<'_>) -> Result<Self, &'static str> {
        let (workload, unsafe_grids) =
            baseline.launch_of(&advice.after, &advice.code, advice.reorders_sums)?;
        Ok(Self { advice, workload, unsafe_grids })
    }

    /// The same for two variants that would run alike.
    pub fn digest(&self) -> String {
        files::short_digest(&[files::json_line(&(&self.advice.digest, self.workload.launch)).as_bytes()])
    }

    /// Its cubin is written into `scratch`, since only those that are timed well are kept.
    pub fn job(&self, original: &KernelJob, scratch: &Path) -> Result<KernelJob> {
        let cubin = scratch.join(format!("{}.cubin", self.digest()));
        files::write(&cubin, &self.advice.code)?;
        Ok(KernelJob {
            cubin: cubin.to_string_lossy().into_owned(),
            workload: self.workload.clone(),
            ..original.clone()
        })
    }

    /// A row beside the original's, with the change as a parameter.
    pub fn row(&self, original: &Row, folder: &Folder) -> Result<Row> {
        let mut point = original.point.clone();
        let threads = Value::Number(threads_in(self.workload.launch.block).into());
        point.params =
            point.params.with(CHANGE, Value::Word(self.advice.change.clone())).with(THREADS.name, threads);
        let mut row = Row::new(point);
        row.symbol.clone_from(&original.symbol);
        row.flags.clone_from(&self.advice.ptxas_flags);
        row.workload = Some(folder.artifacts().keep_own_workload(&self.workload)?);
        folder.attach(&mut row, &self.advice.code, None)?;
        Ok(row)
    }

    pub fn swap(&self, cubin: String) -> Swap {
        let launch = self.workload.launch;
        Swap {
            cubin,
            block: launch.block,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            unsafe_grids: self.unsafe_grids,
        }
    }
}

/// Where occupancy is not known, the worst is assumed.
fn no_longer_resident(before: &Figures, after: &Figures, gpu: &GpuInfo) -> Option<Blocks> {
    let on_all_sms = |blocks: u32| u64::from(blocks) * u64::from(gpu.sms);
    let above = on_all_sms(after.blocks_per_sm.least());
    let up_to = before.blocks_per_sm.most().map_or(u64::MAX, on_all_sms);
    (above < up_to).then_some(Blocks { above, up_to })
}
