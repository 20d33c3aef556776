//! Finds out in a few small launches what would otherwise stop the study hours later.

use super::ReproduceArgs;
use crate::cli::sweep::{carry_out, is_required};
use crate::cli::{stages::profile_folder, terminal::Terminal};
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::path::Path;
use tilespill_core::{Error, GpuInfo, Scratch, Toolchain, events::Listener, files, text::size_in_words};
use tilespill_store::{Folder, MANIFEST, Manifest, Row, Run, Status};
use tilespill_suite::profile::ncu::Ncu;
use tilespill_suite::sweep::{Sweep, study};

/// What all the sweeps leave in the folder, with some room to spare.
const STUDY_BYTES: u64 = 256 << 20;

/// Fails with all the faults that it finds. Gives Nsight Compute, if that is wanted and works.
pub fn check(
    args: &ReproduceArgs,
    sweeps: &[Sweep],
    gpu: Option<&GpuInfo>,
    tools: &Toolchain,
) -> Result<Option<Ncu>> {
    check_the_folder(&args.out, sweeps, gpu)?;

    Terminal.note("trying each compiler on one small kernel");
    let arch = gpu.map_or(sweeps[0].parts[0].archs[0], |gpu| gpu.arch);
    let scratch = Scratch::new()?;
    let trial = carry_out(
        study::trial_of(sweeps, arch)?,
        Some(&scratch.join("trial")),
        None,
        &args.how,
        &tools.prices,
        tools,
    )?;
    require_every_front_end(&trial, gpu.is_some(), &args.how.frontend, tools)?;
    if let Some(why) = trial.rows.iter().find_map(|row| row.timing.known()?.limit_fraction.why()) {
        Terminal.warn(&format!("the products will be timed with nothing to hold them against: {why}"));
    }

    if gpu.is_none() || !sweeps.iter().any(study::is_profiled) {
        return Ok(None);
    }
    match working_ncu(args, &trial, tools) {
        Ok(ncu) => Ok(Some(ncu)),
        Err(error) if args.ncu.is_some() => Err(error.into()),
        Err(error) => {
            let cost = "the study will show predicted spills in place of executed ones";
            Terminal.warn(&format!("{cost}, since {}", error.one_line()));
            Ok(None)
        }
    }
}

/// It must be new, or hold a study that was begun on this very GPU.
fn check_the_folder(out: &Path, sweeps: &[Sweep], gpu: Option<&GpuInfo>) -> tilespill_core::Result<()> {
    tilespill_report::study::check_destination(out)?;
    files::create_folder(out)?;
    if let Some(free) = files::free_bytes(out).filter(|&free| free < STUDY_BYTES) {
        let [free, needed] = [free, STUDY_BYTES].map(size_in_words);
        Terminal
            .warn(&format!("{} has {free} free, and the whole study takes up to {needed}", out.display()));
    }
    let Some(gpu) = gpu else { return Ok(()) };
    for root in sweeps.iter().map(|sweep| out.join(&sweep.name)).filter(|root| root.join(MANIFEST).exists()) {
        if let Some(problem) = Manifest::read(&root)?.why_not_of(gpu) {
            return Err(Error::input(root.display(), problem, "choose another folder with --out"));
        }
    }
    Ok(())
}

fn require_every_front_end(trial: &Run, has_gpu: bool, named: &[String], tools: &Toolchain) -> Result<()> {
    let mut rows_of = BTreeMap::<&str, Vec<&Row>>::new();
    for row in trial.rows.iter().filter(|row| is_required(&row.point.frontend, named, tools)) {
        rows_of.entry(&row.point.frontend).or_default().push(row);
    }
    let mut working = Vec::new();
    let mut faults = String::new();
    for (frontend, rows) in rows_of {
        match fault_of(&rows, has_gpu) {
            Some(fault) => faults += &format!("\n  {frontend}: {fault}"),
            None => working.push(frontend),
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    let mut fix = "mend these, with the help of `tilespill doctor`".to_owned();
    if !working.is_empty() {
        fix += &format!(", or go on without them: --frontend {}", working.join(","));
    }
    bail!("this machine is not ready for the study:{faults}\n  fix: {fix}")
}

/// One front end's rows. An assembler whose cubins the driver does not load is no fault, if another's do.
fn fault_of(rows: &[&Row], has_gpu: bool) -> Option<String> {
    if let Some(row) = rows.iter().find(|row| row.status.is_failure() || row.status == Status::Unavailable) {
        let message = row.message.as_deref().unwrap_or_default();
        return Some(format!("{} through {}: {message}", row.status, row.point.assembler));
    }
    if !has_gpu || rows.iter().any(|row| row.timing.is_known()) {
        return None;
    }
    rows.iter().find_map(|row| row.message.as_deref().or(row.timing.why())).map(String::from)
}

fn working_ncu(args: &ReproduceArgs, trial: &Run, tools: &Toolchain) -> tilespill_core::Result<Ncu> {
    let ncu = Ncu::find(args.ncu.as_deref(), tools.probe_limit())?;
    let mut folder = Folder::open(&trial.root)?;
    profile_folder(&mut folder, &ncu, args.how.gpu.settings(), &Default::default(), tools)?;
    if !folder.rows().iter().any(|row| row.profile.is_known()) {
        let fix = "use a release at least as new as the driver and the GPU";
        return Err(Error::tool("Nsight Compute", "it profiled none of the small kernels", fix));
    }
    Ok(ncu)
}
