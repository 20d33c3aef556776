//! The measuring stage: compiles the JIT points, then checks and times all that this GPU can run.

pub mod group;
mod jit;
pub mod job;
mod rounds;
#[cfg(test)]
mod scripted;
#[cfg(test)]
mod tests;
mod timing;

use job::{runs_on, why_the_driver_refuses};
use std::collections::BTreeMap;
use tilespill_core::{Error, Figure, GpuInfo, Result, Toolchain, text::count};
use tilespill_gpu::device::{Device, Jit, Settings};
use tilespill_store::{Folder, Row, Status, environment::Stage};

/// Refuses a GPU other than the one that the folder's measurements came from.
pub fn check_same_gpu(folder: &Folder, gpu: &GpuInfo) -> Result<()> {
    let Some(problem) = folder.manifest.why_not_of(gpu) else { return Ok(()) };
    let fix = "measure into another folder: tilespill measure DIR --out NEW_DIR";
    Err(Error::input(folder.root.display(), problem, fix))
}

/// Times the rows that have no timing yet, and tries again those that failed to launch.
pub fn run(
    folder: &mut Folder,
    device: &mut (impl Device + Jit),
    gpu: &GpuInfo,
    settings: Settings,
    tools: &Toolchain,
) -> Result<()> {
    check_same_gpu(folder, gpu)?;
    let can_run_any = folder.rows().iter().any(|row| runs_on(row, gpu) || jit::is_for(row, gpu));
    let refusals: Vec<String> = untimed(folder).filter_map(|row| why_the_driver_refuses(&row, gpu)).collect();
    if let Some(why) = refusals.first() {
        let problem = format!("{} cannot be timed, since {why}", count(refusals.len(), "point"));
        let fix = format!("upgrade the driver; PTX can also be swept with --assembler ptxas@{}", gpu.cuda);
        let refusal = Error::input(folder.root.display(), problem, fix);
        if !can_run_any {
            return Err(refusal);
        }
        tools.listener.warn(&refusal.one_line());
    }
    if !can_run_any {
        let reason =
            format!("no point can run on this {} ({1}); build for it with --arch {1}", gpu.name, gpu.arch);
        return skip(folder, &reason, tools);
    }
    folder.begin(Stage {
        gpu: Some(gpu.clone()),
        seed: Some(settings.seed),
        ..Stage::begin("measure", tools)
    })?;
    jit::compile_all(folder, device, gpu, settings, tools.listener)?;

    let mut due = Vec::new();
    for row in untimed(folder) {
        match (row.status, runs_on(&row, gpu)) {
            (Status::Ok | Status::LaunchFailed, true) => due.push(row),
            (Status::Ok, false) => record_as_not_for(gpu, folder, row)?,
            _ => {}
        }
    }
    let progress = tools.listener.begin("measuring", Some(due.len()));
    for rows in group::split(due) {
        let length = rows.len();
        group::measure(folder, device, gpu, rows, settings.seed)?;
        progress.advance(length);
    }
    folder.end(BTreeMap::new())
}

/// Says why nothing was timed, to the user and in the rows.
pub fn skip(folder: &Folder, reason: &str, tools: &Toolchain) -> Result<()> {
    tools.listener.note(&format!("timing skipped: {reason}"));
    for row in untimed(folder).filter(Row::is_ok) {
        // A row that the folder's own GPU cannot run has a better reason than today's.
        match folder.manifest.gpu().filter(|gpu| !runs_on(&row, gpu)) {
            Some(gpu) => record_as_not_for(gpu, folder, row)?,
            None => record_as_not_run(folder, row, reason)?,
        }
    }
    Ok(())
}

/// The rows that have a workload and no timing.
fn untimed(folder: &Folder) -> impl Iterator<Item = Row> {
    folder.rows().into_iter().filter(|row| row.workload.is_some() && !row.timing.is_known())
}

fn record_as_not_for(gpu: &GpuInfo, folder: &Folder, row: Row) -> Result<()> {
    let reason = why_the_driver_refuses(&row, gpu).unwrap_or(format!("the GPU was {}", gpu.arch));
    record_as_not_run(folder, row, &reason)
}

fn record_as_not_run(folder: &Folder, mut row: Row, reason: &str) -> Result<()> {
    row.timing = Figure::unknown(format!("compiled, not run: {reason}"));
    folder.record(&row)
}
