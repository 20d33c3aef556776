//! Gives each operator a row for each back end and architecture. That needs no GPU.

use super::operator::{Operator, Route, routes};
use rayon::prelude::*;
use std::collections::BTreeSet;
use tilespill_check::inspect::rebuild::wanted::Wanted;
use tilespill_check::inspect::rebuild::{self, Job, through_tile_ir};
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Figure, Result, files, toolchain::Toolchain, triton_cache::compiled::NotBuilt};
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
    let mut due = Vec::new();
    for operator in operators {
        let archs: BTreeSet<Arch> = others.iter().copied().chain([operator.row.point.arch]).collect();
        for arch in archs {
            for route in routes(with_hints && arch == operator.row.point.arch) {
                let earlier = folder.row(&operator.point(route, arch).id());
                if earlier.is_none_or(|row| row.cubin.is_none()) {
                    due.push((operator, route, arch));
                }
            }
        }
    }

    folder.begin(Stage::begin("backends", tools))?;
    let rebuilder = Rebuilder::new(tools);
    let progress = tools.listener.begin("building", Some(due.len()));
    due.into_par_iter().with_max_len(1).try_for_each(|(operator, route, arch)| {
        let row = row_of(operator, route, arch, folder, &rebuilder)?;
        progress.advance(1);
        folder.record(&row)
    })?;
    folder.end(tools.versions())
}

fn row_of(
    operator: &Operator<'_>,
    route: &Route,
    arch: Arch,
    folder: &Folder,
    rebuilder: &Rebuilder<'_>,
) -> Result<Row> {
    let Operator { entry, .. } = operator;
    let mut row = Row::new(operator.point(route, arch));
    row.symbol = Some(entry.name.clone());
    row.ttir_hash = entry.text("ttir").ok().map(|ttir| files::digest(&[ttir.as_bytes()]));

    let job = Job { entry, sm: arch.sm, options: &Default::default(), rebuilder };
    let outcome = match &route.hint {
        Some(hint) => through_tile_ir::build_with(&job, hint.apply),
        None => rebuild::through(&job, &Wanted { back_end: route.back_end.clone(), ..Wanted::default() }),
    };
    match outcome {
        Ok(built) => {
            row.compiler = Some(built.by);
            row.stated_dynamic_shared = built.kernel.figures.dynamic_shared_bytes.value();
            folder.attach(&mut row, &built.cubin, None)?;
            if row.is_ok() {
                row.timing = Figure::unknown("compiled, not run");
            }
        }
        Err(NotBuilt::Refused(why)) => row.stop(Status::BuildFailed, rebuilder.tools.scrub(&why)),
        Err(NotBuilt::Unknown(why)) => row.stop(Status::Unsupported, rebuilder.tools.scrub(&why)),
        Err(NotBuilt::Fatal(error)) => return Err(error),
    }
    Ok(row)
}
