//! The stage in which `tune` and `backends` launch other builds on a capture's data.

use super::{NotReplayed, Replay, baseline::Baseline};
use tilespill_check::advise::{AdviseOptions, Advisor};
use tilespill_core::{GpuInfo, Result, Toolchain};
use tilespill_gpu::{device::Device, isolated::Isolated};
use tilespill_store::{Folder, Row, captured::CapturedKernel, environment::Stage};
use tilespill_suite::measure::{check_same_gpu, group};

pub struct Replayer<'a> {
    pub folder: &'a Folder,
    pub device: &'a mut Isolated,
    pub gpu: &'a GpuInfo,
    pub advisor: &'a Advisor<'a>,
    seed: u32,
}

/// Records a stage of this name round `work`. The `options` say which variants may be built.
pub fn in_stage(
    name: &str,
    folder: &mut Folder,
    (mut device, gpu): (Isolated, GpuInfo),
    seed: u32,
    options: &AdviseOptions,
    tools: &Toolchain,
    work: impl FnOnce(&mut Replayer<'_>) -> Result<()>,
) -> Result<()> {
    check_same_gpu(folder, &gpu)?;
    folder.begin(Stage { gpu: Some(gpu.clone()), seed: Some(seed), ..Stage::begin(name, tools) })?;

    work(&mut Replayer {
        folder,
        device: &mut device,
        gpu: &gpu,
        advisor: &Advisor::new(options, tools),
        seed,
    })?;
    folder.end(tools.versions())
}

impl<'a> Replayer<'a> {
    /// With a `tolerance`, builds that round differently can be held against it too.
    pub fn baseline<'k>(
        &mut self,
        kernel: &'k CapturedKernel,
        row: &Row,
        tolerance: Option<f64>,
    ) -> Result<Baseline<'k>, NotReplayed>
    where
        'a: 'k,
    {
        let replay = Replay::of(kernel, row, self.folder, self.device, self.gpu)?;
        let tolerant = tolerance
            .map(|most| replay.workload_within(most))
            .transpose()
            .map_err(NotReplayed::NotReplayable)?;
        Ok(Baseline { replay, row: row.clone(), tolerant, gpu: self.gpu, share: 1.0 })
    }

    /// Checks the rows, times them in turn and records them.
    pub fn measure(&mut self, rows: Vec<Row>) -> Result<()> {
        group::measure(self.folder, self.device, self.gpu, rows, self.seed)?;
        self.device.release();
        Ok(())
    }
}
