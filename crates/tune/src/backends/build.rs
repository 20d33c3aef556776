//! Gives each operator a row for each back end and architecture. That needs no GPU.

use super::operator::{Operator, Route, routes};
use rayon::prelude::*;
use std::collections::BTreeSet;
use tilespill_check::inspect::rebuild::job::{BackEnd, RebuildJob, RebuildOptions};
use tilespill_check::variants::change::Site;
use tilespill_core::{Failure, Figure, Result, Stated, Toolchain, files, triton_cache::rebuilder::Rebuilder};
use tilespill_ptx::Arch;
use tilespill_store::{Folder, Row, Status, environment::Stage};

/// `others` are architectures beside the one that each kernel ran on. A row that has its cubin is kept.
pub fn build(
    folder: &mut Folder,
    operators: &[Operator<'_>],
    others: &[Arch],
    with_hints: bool,
    tools: &Toolchain,
) -> Result<()> {
    let rebuilder = &Rebuilder::new(tools);
    let mut due = Vec::new();
    for operator in operators {
        let archs: BTreeSet<Arch> = others.iter().copied().chain([operator.row.point.arch]).collect();
        for arch in archs {
            for route in routes(with_hints && arch == operator.row.point.arch) {
                let row = operator.blank_row(&route, arch, folder);
                if folder.row(&row.id).is_none_or(|earlier| earlier.cubin.is_none()) {
                    due.push((
                        route,
                        RebuildJob {
                            entry: &operator.entry,
                            sm: arch.sm,
                            stated: Stated::default(),
                            rebuilder,
                        },
                        row,
                    ));
                }
            }
        }
    }

    folder.begin(Stage::begin("backends", tools))?;

    let progress = tools.listener.begin("building", Some(due.len()));
    due.into_par_iter().with_max_len(1).try_for_each(|(route, job, mut row)| {
        fill(&mut row, &route, job, folder)?;
        progress.advance(1);
        folder.record(&row)
    })?;
    folder.end(tools.versions())
}

fn fill(row: &mut Row, route: &Route, job: RebuildJob<'_>, folder: &Folder) -> Result<()> {
    let RebuildJob { entry, rebuilder, .. } = job;
    row.symbol = Some(entry.name.clone());
    row.ttir_hash = entry.text("ttir").ok().map(|ttir| files::digest(&[ttir.as_bytes()]));
    let site = Site { symbol: &entry.name, entry: Some(entry), rebuilder, keeps_its_launch: false };
    let outcome = match route {
        Route::Ptx => {
            job.build(&RebuildOptions { back_end: BackEnd::Ptxas(None), ..RebuildOptions::default() })
        }
        Route::TileIr => job.through_tile_ir(|_| Ok(())),
        Route::ChangedTileIr(change) => job.through_tile_ir(|recipe| change.apply(recipe, &site)),
    };
    match outcome {
        Ok(built) => {
            row.compiler = Some(built.by);
            row.stated_dynamic_shared = built.kernel.figures.dynamic_shared_bytes.value();
            folder.attach(row, &built.cubin, None)?;
            if row.is_ok() {
                row.timing = Figure::unknown("compiled, not run");
            }
        }
        Err(Failure::Refused(why)) => row.stop(Status::BuildFailed, rebuilder.tools.scrub(&why)),
        Err(failure) => row.stop(Status::Unsupported, rebuilder.tools.scrub(&failure.reason()?)),
    }
    Ok(())
}
