//! The commands that make and extend run folders.

use super::args::{MeasureArgs, MergeArgs, ProfileArgs, ReportArgs, StudyArgs, SweepArgs};
use super::{Outcome, print};
use crate::base::error::Error;
use crate::base::{files, text};
use crate::gpu::isolated::Isolated;
use crate::run::{Folder, Manifest, Row, Run, Status, merge};
use crate::sweep::{self, Plan, Sweep};
use crate::toolchain::Toolchain;
use crate::{measure, profile, report};
use anyhow::Result;
use std::{collections::BTreeMap, path::Path, path::PathBuf};

/// How many distinct reasons are shown for each status.
const REASONS_SHOWN: usize = 4;

pub fn sweep(args: &SweepArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut sweep = Sweep::load(&args.sweep)?;
    sweep.narrow(&args.arch, &args.frontend)?;
    let (plan, manifest) = (Plan::of(&sweep, args.shard)?, sweep.manifest(args.shard, tools));
    if tools.choices.ptxas.is_some() {
        tools.ptxas(None)?;
    }
    let mut folder =
        Folder::create(&args.out.clone().unwrap_or_else(|| default_folder(&manifest)), manifest)?;
    text::note(format_args!("building {} into {}", text::count(plan.len(), "point"), folder.root.display()));
    sweep::run(&plan, &mut folder, tools)?;
    if args.live_registers {
        profile::add_live_registers(&folder, tools)?;
    }
    let settings = args.gpu.settings();
    match (!args.no_gpu).then(|| Isolated::open(settings)) {
        Some(Ok((mut device, gpu))) => measure::run(&mut folder, &mut device, &gpu, settings, tools)?,
        Some(Err(Error::Tool { problem, .. })) => measure::skip(&folder, &problem)?,
        Some(Err(error)) => return Err(error.into()),
        None => measure::skip(&folder, "--no-gpu was given")?,
    }
    conclude(&folder.close()?)
}

/// `runs/NAME`, or with a digest added if that holds another sweep of the same name.
fn default_folder(manifest: &Manifest) -> PathBuf {
    let shard = manifest.shard.map_or(String::new(), |shard| format!("-{}-of-{}", shard.index, shard.count));
    let plain = Path::new("runs").join(format!("{}{shard}", manifest.name));
    if Manifest::read(&plain).is_ok_and(|existing| !existing.same_sweep(manifest)) {
        let digest = files::digest(&[manifest.sweep.to_string().as_bytes()]);
        return Path::new("runs").join(format!("{}{shard}-{}", manifest.name, &digest[..8]));
    }
    plain
}

pub fn measure(args: &MeasureArgs, tools: &Toolchain) -> Result<Outcome> {
    let (source, settings) = (Run::read(&args.dir)?, args.gpu.settings());
    let (mut device, gpu) = Isolated::open(settings)?;
    let mut folder = match &args.out {
        Some(out) => merge::unmeasured_copy(&source, out)?,
        None => Folder::open(&args.dir)?,
    };
    measure::run(&mut folder, &mut device, &gpu, settings, tools)?;
    conclude(&folder.close()?)
}

pub fn profile(args: &ProfileArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut folder = Folder::open(&args.dir)?;
    let mut missed = false;
    if !args.no_gpu {
        let (ncu, settings) = (profile::Ncu::find(args.ncu.as_deref())?, args.gpu.settings());
        let (_, gpu) = Isolated::open(settings)?;
        profile::run(
            &mut folder,
            &ncu,
            &gpu,
            &profile::Options { settings, lock_clocks: args.lock_clocks },
            tools,
        )?;
        missed = folder
            .rows()
            .iter()
            .any(|row| row.is_ok() && row.profile.is_none() && measure::runs_on(row, &gpu));
    }
    if args.live_registers {
        profile::add_live_registers(&folder, tools)?;
    }
    Ok(Outcome::failed_if(conclude(&folder.close()?)? == Outcome::CheckFailed || missed))
}

pub fn merge(args: &MergeArgs) -> Result<Outcome> {
    conclude(&merge::merge(&read_runs(&args.dirs)?, &args.out)?)
}

pub fn report(args: &ReportArgs) -> Result<Outcome> {
    let usual = if let [only] = &args.dirs[..] { only } else { Path::new("runs/comparison") };
    print(report::write(&read_runs(&args.dirs)?, args.out.as_deref().unwrap_or(usual))?)?;
    Ok(Outcome::Done)
}

pub fn study(args: &StudyArgs) -> Result<Outcome> {
    print(format!("{}\n", report::study::write(&args.dir)?.display()))?;
    Ok(Outcome::Done)
}

fn read_runs(dirs: &[PathBuf]) -> crate::Result<Vec<Run>> {
    dirs.iter().map(|dir| Run::read(dir)).collect()
}

/// Reports on a run, and accounts for every row that is not `ok`.
fn conclude(run: &Run) -> Result<Outcome> {
    print(report::write(std::slice::from_ref(run), &run.root)?)?;
    let mut reasons = BTreeMap::<Status, BTreeMap<&str, Vec<&Row>>>::new();
    for row in run.rows.iter().filter(|row| !row.is_ok()) {
        reasons
            .entry(row.status)
            .or_default()
            .entry(row.message.as_deref().unwrap_or_default())
            .or_default()
            .push(row);
    }
    for (status, by_message) in &reasons {
        text::warn(format_args!(
            "{} {status}",
            text::count(by_message.values().map(Vec::len).sum(), "point")
        ));
        for (message, rows) in by_message.iter().take(REASONS_SHOWN) {
            let Row { point, .. } = rows[0];
            let example =
                format!("{} {} {} size {}", point.motif, point.frontend, point.arch, rows[0].size());
            text::note(text::printable(&format!("  {} like {example}: {message}", rows.len())));
        }
    }
    let warned = run.rows.iter().filter(|row| !row.warnings.is_empty()).count();
    if warned > 0 {
        text::warn(format_args!("{} with warnings, which the report lists", text::count(warned, "point")));
    }
    // Hardly anyone has `triton-tileir`. Any other missing tool that left nothing at all to show is an error.
    let blocked = run
        .rows
        .iter()
        .find(|row| row.status == Status::Unavailable && row.point.frontend != "triton-tileir");
    if let Some(row) = blocked.filter(|_| !run.rows.iter().any(|row| row.is_ok() || row.status.is_failure()))
    {
        anyhow::bail!("no point could be built: {}", row.message.as_deref().unwrap_or_default());
    }
    Ok(Outcome::failed_if(reasons.keys().any(|status| status.is_failure())))
}
