//! Gives each operator a row for each back end and architecture. That needs no GPU.

use super::operator::{BACK_ENDS, Operator};
use crate::base::{error::Result, figure::Figure, files};
use crate::inspect::rebuild::{self, Job, wanted::BackEnd, wanted::Wanted};
use crate::inspect::triton_cache::{compiled::NotBuilt, rebuilder::Rebuilder};
use crate::run::{Folder, Row, Status, environment::Stage};
use crate::toolchain::Toolchain;
use rayon::prelude::*;
use std::collections::BTreeSet;
use tilespill_ptx::Arch;

/// `others` are architectures beside the one that each kernel ran on. A row that has its cubin is kept.
pub fn build(
    folder: &mut Folder,
    operators: &[Operator<'_>],
    others: &[Arch],
    tools: &Toolchain,
) -> Result<()> {
    let mut due = Vec::new();
    for operator in operators {
        let archs: BTreeSet<Arch> = others.iter().copied().chain([operator.row.point.arch]).collect();
        for arch in archs {
            for back_end in &BACK_ENDS {
                let earlier = folder.row(&operator.point(back_end, arch).id());
                if earlier.is_none_or(|row| row.cubin.is_none()) {
                    due.push((operator, back_end, arch));
                }
            }
        }
    }

    folder.begin(Stage::begin("backends", tools))?;
    let rebuilder = Rebuilder::new(tools);
    let progress = tools.listener.begin("building", Some(due.len()));
    due.into_par_iter().with_max_len(1).try_for_each(|(operator, back_end, arch)| {
        let row = row_of(operator, back_end, arch, folder, &rebuilder)?;
        progress.advance(1);
        folder.record(&row)
    })?;
    folder.end(tools.versions())
}

fn row_of(
    operator: &Operator<'_>,
    back_end: &BackEnd,
    arch: Arch,
    folder: &Folder,
    rebuilder: &Rebuilder<'_>,
) -> Result<Row> {
    let Operator { entry, .. } = operator;
    let mut row = Row::new(operator.point(back_end, arch));
    row.symbol = Some(entry.name.clone());
    row.ttir_hash = entry.text("ttir").ok().map(|ttir| files::digest(&[ttir.as_bytes()]));

    let job = Job { entry, sm: arch.sm, options: &Default::default(), rebuilder };
    match rebuild::through(&job, &Wanted { back_end: back_end.clone(), ..Wanted::default() }) {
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
