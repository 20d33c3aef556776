//! Checks each operator's builds against its recording, and times them in turn.

use super::operator::{Operator, routes};
use crate::search::{baseline::Baseline, replay::Replay};
use std::collections::HashSet;
use tilespill_check::advise::{Advisor, Flags, Reach, Route, Wishes, Workshop};
use tilespill_check::inspect::rebuild::{through_tile_ir::takes_the_same_launch, wanted::BackEnd};
use tilespill_core::workload::Workload;
use tilespill_core::{Error, Figure, Result, gpu_info::GpuInfo, toolchain::Toolchain};
use tilespill_gpu::device::{Device, Settings};
use tilespill_gpu::isolated::Isolated;
use tilespill_motifs::params::Value;
use tilespill_store::captured::{CHANGE, NO_CHANGE};
use tilespill_store::{Folder, Point, Row, environment::Stage};
use tilespill_suite::measure::{check_same_gpu, group};

const OTHER_LAUNCH: &str = "with clusters or descriptors from the host, Tile IR takes another launch";

pub struct Choices {
    /// The largest relative error of a float.
    pub tolerance: f64,
    /// Also time all that `advise` tries on the operators that spill.
    pub with_variants: bool,
    pub settings: Settings,
}

struct Timer<'a> {
    folder: &'a Folder,
    device: &'a mut Isolated,
    gpu: &'a GpuInfo,
    advisor: &'a Advisor<'a>,
    choices: &'a Choices,
}

pub fn time(
    folder: &mut Folder,
    operators: &[Operator<'_>],
    (device, gpu): (&mut Isolated, &GpuInfo),
    choices: &Choices,
    tools: &Toolchain,
) -> Result<()> {
    check_same_gpu(folder, gpu)?;
    let seed = Some(choices.settings.seed);
    folder.begin(Stage { gpu: Some(gpu.clone()), seed, ..Stage::begin("measure", tools) })?;
    let wishes = Wishes {
        options: Default::default(),
        flags: Flags::default(),
        releases: Vec::new(),
        route: Route::Source,
    };
    let advisor = Advisor::new(&wishes, tools);
    let mut timer = Timer { folder, device, gpu, advisor: &advisor, choices };
    let progress = tools.listener.begin("measuring", Some(operators.len()));
    for operator in operators {
        timer.time(operator, tools)?;
        timer.device.release();
        progress.advance(1);
    }
    folder.end(tools.versions())
}

impl Timer<'_> {
    fn time(&mut self, operator: &Operator<'_>, tools: &Toolchain) -> Result<()> {
        let folder = self.folder;
        let mut twins = Vec::new();
        for route in routes(true) {
            let row = folder.row(&operator.point(route, self.gpu.arch).id());
            twins.extend(row.filter(Row::is_ok).map(|row| (&route.back_end, row)));
        }
        let wants_variants = self.choices.with_variants && operator.row.figures.spills().is_true();
        let lacks_variants = wants_variants && folder.row(&unchanged(&operator.row).id).is_none();
        if twins.iter().all(|(_, row)| row.timing.is_known()) && !lacks_variants {
            return Ok(());
        }

        let (replay, tolerant) = match self.replay(operator) {
            Ok(settled) => settled,
            Err(why) => return twins.into_iter().try_for_each(|(_, row)| leave_untimed(folder, row, &why)),
        };
        let baseline = Baseline {
            replay,
            row: operator.row.clone(),
            tolerant: Some(tolerant),
            gpu: self.gpu,
            share: 1.0,
        };
        let mut group = Vec::new();
        for (back_end, mut row) in twins {
            let cubin = folder.artifacts().read(row.cubin.as_deref().unwrap_or_default())?;
            let can_be_launched = *back_end != BackEnd::TileIr || takes_the_same_launch(&operator.entry);
            let launch = if can_be_launched {
                baseline.workload_with_its_own_launch(&row.figures, &cubin, true)
            } else {
                Err(OTHER_LAUNCH)
            };
            match launch {
                Ok(workload) => {
                    row.workload = Some(folder.artifacts().keep_own_workload(&workload)?);
                    group.push(row);
                }
                Err(why) => leave_untimed(folder, row, why)?,
            }
        }
        if wants_variants {
            match self.variants(operator, &baseline) {
                Ok(variants) => group.extend(variants),
                Err(error @ (Error::Input { .. } | Error::Tool { .. })) => {
                    tools.listener.warn(&error.one_line())
                }
                Err(error) => return Err(error),
            }
        }
        group::measure(folder, self.device, self.gpu, group, self.choices.settings.seed)
    }

    /// With the workload that allows for other rounding. Fails with the reason why it cannot be timed.
    fn replay<'o>(&mut self, operator: &'o Operator<'_>) -> Result<(Replay<'o>, Workload), String>
    where
        Self: 'o,
    {
        let Operator { kernel, row, .. } = operator;
        if row.point.arch != self.gpu.arch {
            return Err(format!("it was recorded on {}, and the GPU was {}", row.point.arch, self.gpu.arch));
        }
        let why_not_recorded =
            || format!("it was not recorded: {}", kernel.message.as_deref().unwrap_or_default());
        let mut replay = Replay::of(kernel, row, self.folder).ok_or_else(why_not_recorded)?;
        replay.settle(self.device).map_err(|why| format!("it is not replayable: {why}"))?;
        let tolerant = replay.workload_within(self.choices.tolerance)?;
        Ok((replay, tolerant))
    }

    /// The program's own build, and each other machine code that `advise` makes of it.
    fn variants(&self, operator: &Operator<'_>, baseline: &Baseline<'_>) -> Result<Vec<Row>> {
        let build_all = |workshop: &Workshop<'_>| Ok((workshop.first_choice()?, workshop.variants()?.0));
        let (first_choice, others) = baseline.with_workshop(
            &[operator.kernel],
            self.advisor,
            Reach::Readable,
            self.folder,
            build_all,
        )?;
        let mut own = unchanged(&operator.row);
        own.workload = Some(self.folder.artifacts().keep_own_workload(&baseline.replay.job.workload)?);
        self.folder.attach(&mut own, &self.folder.artifacts().read(&baseline.replay.job.cubin)?, None)?;

        let mut seen = HashSet::from([own.digest.clone()]);
        let mut rows = vec![own];
        for (advice, is_advised) in
            first_choice.iter().map(|it| (it, true)).chain(others.iter().map(|it| (it, false)))
        {
            if let Ok(workload) = baseline.workload_of(advice)
                && seen.insert(advice.kernel.digest.clone())
            {
                rows.push(baseline.row_of(advice, &workload, is_advised, self.folder)?);
            }
        }
        rows.retain(Row::is_ok);
        Ok(rows)
    }
}

/// A row of its own for the program's build, since `tune` may time the captured one in another group.
fn unchanged(captured: &Row) -> Row {
    let params = captured.point.params.clone().with(CHANGE, Value::Word(NO_CHANGE.into()));
    Row { symbol: captured.symbol.clone(), ..Row::new(Point { params, ..captured.point.clone() }) }
}

fn leave_untimed(folder: &Folder, mut row: Row, why: &str) -> Result<()> {
    row.timing = Figure::unknown(format!("compiled, not run: {why}"));
    folder.record(&row)
}
