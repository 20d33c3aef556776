//! The commands that extend, join and report on run folders.

use super::args::{MeasureArgs, MergeArgs, ProfileArgs, ReportArgs, StudyArgs};
use super::conclusion::{conclude, write_report};
use super::{outcome::Outcome, terminal::print};
use crate::gpu::isolated::Isolated;
use crate::profile::{self, live_registers, ncu::Ncu};
use crate::run::{Folder, Run, captured::Capture, merge};
use crate::toolchain::Toolchain;
use crate::{measure, report, tune};
use anyhow::Result;
use std::path::{Path, PathBuf};

pub fn measure(args: &MeasureArgs, tools: &Toolchain) -> Result<Outcome> {
    let source = Run::read(&args.dir)?;
    let settings = args.gpu.settings();
    let (mut device, gpu) = Isolated::open(settings)?;
    let mut folder = match &args.out {
        Some(out) => merge::unmeasured_copy(&source, out)?,
        None => Folder::open(&args.dir)?,
    };
    if let Some(capture) = Capture::read(&folder.root)? {
        tune::replay::settle_untimed(&capture, &folder, &mut device, &gpu)?;
    }
    measure::run(&mut folder, &mut device, &gpu, settings, tools)?;
    conclude(&folder.close()?)
}

pub fn profile(args: &ProfileArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut folder = Folder::open(&args.dir)?;
    let mut missed_some = false;
    if !args.no_gpu {
        let ncu = Ncu::find(args.ncu.as_deref(), tools.probe_limit())?;
        let settings = args.gpu.settings();
        let (_, gpu) = Isolated::open(settings)?;
        profile::run(&mut folder, &ncu, &gpu, settings, args.lock_clocks, tools)?;
        missed_some = folder.rows().iter().any(|row| profile::is_due(row, &gpu));
    }
    if args.live_registers {
        live_registers::add(&folder, tools)?;
    }
    let outcome = conclude(&folder.close()?)?;
    Ok(if missed_some { Outcome::CheckFailed } else { outcome })
}

pub fn merge(args: &MergeArgs) -> Result<Outcome> {
    conclude(&merge::merge(&read_runs(&args.dirs)?, &args.out)?)
}

pub fn report(args: &ReportArgs) -> Result<Outcome> {
    let usual = if let [only] = &args.dirs[..] { only } else { Path::new("runs/comparison") };
    let runs = read_runs(&args.dirs)?;
    write_report(&runs, args.out.as_deref().unwrap_or(usual))?;
    Ok(Outcome::failed_if(runs.iter().any(|run| run.why_incomplete().is_some())))
}

pub fn study(args: &StudyArgs) -> Result<Outcome> {
    print(format!("{}\n", report::study::write(&args.dir)?.display()))?;
    Ok(Outcome::Done)
}

fn read_runs(dirs: &[PathBuf]) -> crate::Result<Vec<Run>> {
    dirs.iter().map(|dir| Run::read(dir)).collect()
}
