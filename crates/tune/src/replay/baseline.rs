//! One recorded shape of a kernel, and how other builds are launched in it.

use super::Replay;
use tilespill_check::advise::{Advice, Advisor, Launched, VariantBuilder};
use tilespill_check::{variants::subject::VariantScope, walk::selection::Selection};
use tilespill_core::{Figures, GpuInfo, Result, Stated, workload::Workload};
use tilespill_cubin::{Cubin, Origin};
use tilespill_motifs::params::{THREADS, Value};
use tilespill_ptx::scan::threads_in;
use tilespill_store::captured::{ADVISED, CHANGE, CapturedKernel};
use tilespill_store::{Folder, Point, Row};

/// What the variants of a kernel are held against.
pub struct Baseline<'a> {
    pub replay: Replay<'a>,
    pub row: Row,
    /// The workload for variants that round differently, if they are allowed.
    pub tolerant: Option<Workload>,
    pub gpu: &'a GpuInfo,
    /// Its part of the time of all the kernel's recorded shapes.
    pub share: f64,
}

impl Baseline<'_> {
    /// Fails with the reason why the variant is not launched.
    pub fn workload_of(&self, advice: &Advice) -> Result<Workload, &'static str> {
        let Advice { before, after, .. } = advice;
        if before.threads == after.threads && before.dynamic_shared_bytes == after.dynamic_shared_bytes {
            self.workload(advice.may_round_differently)
        } else {
            self.workload_with_its_own_launch(after, &advice.code, advice.may_round_differently)
        }
    }

    fn workload(&self, may_round_differently: bool) -> Result<Workload, &'static str> {
        if !may_round_differently {
            return Ok(self.replay.job.workload.clone());
        }
        self.tolerant.clone().ok_or("it may round differently, and is tried only with --tolerance")
    }

    /// For a build whose compiler has chosen the block and the shared memory anew.
    pub fn workload_with_its_own_launch(
        &self,
        after: &Figures,
        cubin: &[u8],
        may_round_differently: bool,
    ) -> Result<Workload, &'static str> {
        let mut workload = self.workload(may_round_differently)?;
        let before = &self.row.figures;
        let launch = &mut workload.launch;
        launch.dynamic_shared_bytes =
            after.dynamic_shared_bytes.value().unwrap_or(launch.dynamic_shared_bytes);
        if after.origin.value() == Some(Origin::TileIr) {
            launch.block = [1; 3];
            // Triton passes two pointers more than its source names.
            let cubin = Cubin::parse(cubin).map_err(|_| "its cubin is unreadable")?;
            let kernel = cubin.kernel(&self.replay.job.symbol).ok_or("its cubin lacks the kernel")?;
            workload.arguments.truncate(kernel.parameter_bytes.len());
        } else if let Some(threads) = after.threads.value().filter(|_| after.threads != before.threads) {
            launch.block = [threads, 1, 1];
        }

        // Where occupancy is not known, the worst is assumed.
        let all_fit =
            |blocks_an_sm: u32| workload.launch.blocks() <= f64::from(blocks_an_sm) * f64::from(self.gpu.sms);
        let is_no_longer_resident =
            before.blocks_per_sm.most().is_none_or(all_fit) && !all_fit(after.blocks_per_sm.least());
        let may_wait =
            self.replay.memory_use.may_hear_from_other_blocks || workload.launch.attributes.cooperative;
        if may_wait && is_no_longer_resident {
            return Err("its blocks may wait for each other, and would no longer be resident all at once");
        }
        Ok(workload)
    }

    /// A row beside the original's, with the change as a parameter. `is_advised` marks the first choice of `advise`.
    pub fn row_of(
        &self,
        advice: &Advice,
        workload: &Workload,
        is_advised: bool,
        folder: &Folder,
    ) -> Result<Row> {
        let threads = Value::Number(threads_in(workload.launch.block).into());
        let mut point = Point {
            params: self.row.point.params.clone().with(THREADS.name, threads),
            ..self.row.point.clone()
        };
        if is_advised {
            point.params = point.params.with(ADVISED, Value::Flag(true));
        }
        let mut row = row_of_change(point, &advice.key, &advice.change, folder);
        row.symbol.clone_from(&self.row.symbol);
        row.flags.clone_from(&advice.ptxas_flags);
        row.workload = Some(folder.artifacts().keep_own_workload(workload)?);
        folder.attach(&mut row, &advice.code, None)?;
        Ok(row)
    }

    /// Builds the kernel again as the program launched it in all these `shapes`, and lets `work` vary it.
    pub fn with_variant_builder<T>(
        &self,
        shapes: &[&CapturedKernel],
        advisor: &Advisor<'_>,
        scope: VariantScope,
        folder: &Folder,
        work: impl FnOnce(&VariantBuilder<'_>) -> Result<T>,
    ) -> Result<T> {
        let launch = self.replay.job.workload.launch;
        let launches = || shapes.iter().map(|shape| shape.identity.launch);
        let has_one_block = launches().all(|other| threads_in(other.block) == threads_in(launch.block));
        let has_one_amount =
            launches().all(|other| other.dynamic_shared_bytes == launch.dynamic_shared_bytes);
        let stated = Stated {
            threads: self.row.figures.threads.value().filter(|_| has_one_block),
            dynamic_shared_bytes: has_one_amount.then_some(launch.dynamic_shared_bytes),
            tensor_memory_columns: None,
        };
        let source = shapes.iter().find_map(|shape| shape.source.as_deref());
        let launched = Launched {
            source: &folder.artifacts().locate(source.unwrap_or_default())?,
            symbol: &self.replay.job.symbol,
            cubin: &folder.artifacts().read(&self.replay.job.cubin)?,
            options: Selection { arch: Some(self.row.point.arch), stated, ..Selection::default() },
            is_cooperative: launches().any(|launch| launch.attributes.cooperative),
            workload: &self.replay.job.workload,
        };
        advisor.with_variant_builder(&launched, scope, work)
    }
}

/// A blank row for the kernel at `point`, changed as `key` says.
pub fn row_of_change(point: Point, key: &str, in_words: &str, folder: &Folder) -> Row {
    let point = Point { params: point.params.with(CHANGE, Value::Word(key.into())), ..point };
    Row { change_in_words: Some(in_words.into()), ..folder.blank_row(point) }
}
