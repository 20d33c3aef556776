//! Checks each operator's builds against its recording, and times them in turn.

use super::operator::{Operator, Route, routes};
use crate::replay::NotReplayed;
use crate::replay::baseline::{Baseline, row_of_change};
use crate::replay::replayer::{self, Replayer};
use std::collections::HashSet;
use tilespill_check::{advise::VariantBuilder, variants::subject::VariantScope};
use tilespill_core::{Error, Figure, GpuInfo, Result, Toolchain};
use tilespill_gpu::{device::Settings, isolated::Isolated};
use tilespill_store::{Folder, Row, captured::NO_CHANGE};

const OTHER_LAUNCH: &str = "with clusters or descriptors from the host, Tile IR takes another launch";

pub struct BackendsOptions {
    /// The largest relative error of a float.
    pub tolerance: f64,
    /// Also time all that `advise` tries on the operators that spill.
    pub with_variants: bool,
    pub settings: Settings,
}

pub fn time(
    folder: &mut Folder,
    operators: &[Operator<'_>],
    opened: (Isolated, GpuInfo),
    choices: &BackendsOptions,
    tools: &Toolchain,
) -> Result<()> {
    replayer::in_stage(
        "measure",
        folder,
        opened,
        choices.settings.seed,
        &Default::default(),
        tools,
        |replayer| {
            let progress = tools.listener.begin("measuring", Some(operators.len()));
            for operator in operators {
                time_one(operator, replayer, choices, tools)?;
                progress.advance(1);
            }
            Ok(())
        },
    )
}

fn time_one(
    operator: &Operator<'_>,
    replayer: &mut Replayer<'_>,
    choices: &BackendsOptions,
    tools: &Toolchain,
) -> Result<()> {
    let folder = replayer.folder;
    let mut builds = Vec::new();
    for route in routes(true) {
        let row = folder.row(&operator.blank_row(&route, replayer.gpu.arch, folder).id);
        builds.extend(row.filter(Row::is_ok).map(|row| (route, row)));
    }
    let wants_variants = choices.with_variants && operator.row.figures.spills().is_true();
    let lacks_variants = wants_variants && folder.row(&unchanged(&operator.row, folder).id).is_none();
    if builds.iter().all(|(_, row)| row.timing.is_known()) && !lacks_variants {
        return Ok(());
    }

    // Triton specialises its TTIR for one GPU, even where the cubin would load on another.
    let (there, here) = (operator.row.point.arch, replayer.gpu.arch);
    let replayed = if there == here {
        replayer.baseline(operator.kernel, &operator.row, Some(choices.tolerance))
    } else {
        Err(NotReplayed::OtherGpu { there, here })
    };
    let baseline = match replayed {
        Ok(baseline) => baseline,
        Err(why) => {
            return builds.into_iter().try_for_each(|(_, row)| leave_untimed(folder, row, &why.to_string()));
        }
    };

    let mut group = Vec::new();
    for (route, mut row) in builds {
        let cubin = folder.artifacts().read(row.cubin.as_deref().unwrap_or_default())?;
        let launch = if matches!(route, Route::Ptx) || operator.has_the_same_launch_in_tile_ir() {
            baseline.workload_with_its_own_launch(&row.figures, &cubin, true)
        } else {
            Err(OTHER_LAUNCH)
        };
        match launch {
            Ok(workload) => {
                // It was described without its launch, which gives the trips of its loops.
                let earlier = row.clone();
                row.workload = Some(folder.artifacts().keep_own_workload(&workload)?);
                folder.attach(&mut row, &cubin, None)?;
                row.inherit_measurements(earlier);
                group.push(row);
            }
            Err(why) => leave_untimed(folder, row, why)?,
        }
    }
    if wants_variants {
        match variants(operator, &baseline, replayer) {
            Ok(variants) => group.extend(variants),
            Err(error @ (Error::Input { .. } | Error::Tool { .. })) => tools.listener.warn(&error.one_line()),
            Err(error) => return Err(error),
        }
    }
    replayer.measure(group)
}

/// The program's own build, and each other machine code that `advise` makes of it.
fn variants(operator: &Operator<'_>, baseline: &Baseline<'_>, replayer: &Replayer<'_>) -> Result<Vec<Row>> {
    let folder = replayer.folder;
    let build_all = |builder: &VariantBuilder<'_>| Ok((builder.first_choice()?, builder.variants()?.0));
    let (first_choice, others) = baseline.with_variant_builder(
        &[operator.kernel],
        replayer.advisor,
        VariantScope::Readable,
        folder,
        build_all,
    )?;
    let mut own = unchanged(&operator.row, folder);
    own.workload = Some(folder.artifacts().keep_own_workload(&baseline.replay.job.workload)?);
    folder.attach(&mut own, &folder.artifacts().read(&baseline.replay.job.cubin)?, None)?;

    let mut seen = HashSet::from([own.digest.clone()]);
    let mut rows = vec![own];
    for (advice, is_advised) in
        first_choice.iter().map(|it| (it, true)).chain(others.iter().map(|it| (it, false)))
    {
        if let Ok(workload) = baseline.workload_of(advice)
            && seen.insert(advice.kernel.digest.clone())
        {
            rows.push(baseline.row_of(advice, &workload, is_advised, folder)?);
        }
    }
    rows.retain(Row::is_ok);
    Ok(rows)
}

/// A row of its own for the program's build, since `tune` may time the captured one in another group.
fn unchanged(captured: &Row, folder: &Folder) -> Row {
    Row {
        symbol: captured.symbol.clone(),
        ..row_of_change(captured.point.clone(), NO_CHANGE, NO_CHANGE, folder)
    }
}

/// A row that an earlier run has timed keeps its time.
fn leave_untimed(folder: &Folder, mut row: Row, why: &str) -> Result<()> {
    if row.timing.is_known() {
        return Ok(());
    }
    row.timing = Figure::unknown(format!("compiled, not run: {why}"));
    folder.record(&row)
}
