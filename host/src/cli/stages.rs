//! The commands that extend, join and report on run folders.

use super::args::{MeasureArgs, MergeArgs, ProfileArgs, ReportArgs, StudyArgs};
use super::conclusion::{conclude, write_report};
use super::outcome::Outcome;
use super::terminal::{Terminal, print};
use anyhow::Result;
use std::path::{Path, PathBuf};
use tilespill_core::{Toolchain, events::Listener};
use tilespill_gpu::{device::Settings, isolated::Isolated};
use tilespill_report::TableLength;
use tilespill_store::{Folder, Run, captured::Capture, merge, pricing};
use tilespill_suite::profile::{self, live_registers};
use tilespill_suite::{measure, profile::ncu::Ncu};

pub fn measure(args: &MeasureArgs, tools: &Toolchain) -> Result<Outcome> {
    let source = Run::read(&args.dir)?;
    let settings = args.gpu.settings();
    let (mut device, gpu) = Isolated::open(settings)?;
    let mut folder = match &args.out {
        Some(out) => merge::unmeasured_copy(&source, out)?,
        None => Folder::open(&args.dir)?,
    };
    if let Some(capture) = Capture::read(&folder.root)? {
        tilespill_tune::replay::settle_untimed(&capture, &folder, &mut device, &gpu)?;
    }
    measure::run(&mut folder, &mut device, &gpu, settings, tools)?;
    pricing::apply(&folder, &tools.prices, &Terminal)?;
    conclude(&folder.close()?, TableLength::Short)
}

pub fn profile(args: &ProfileArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut folder = Folder::open(&args.dir)?;
    let mut missed_some = false;
    if !args.no_gpu {
        let ncu = Ncu::find(args.ncu.as_deref(), tools.probe_limit())?;
        let choices = profile::ProfileOptions {
            frontends: args.frontend.clone(),
            only_spilling: args.spilling,
            lock_clocks: args.lock_clocks,
        };
        missed_some = !profile_folder(&mut folder, &ncu, args.gpu.settings(), &choices, tools)?;
    }
    if args.live_registers {
        live_registers::add(&folder, tools)?;
    }
    let outcome = conclude(&folder.close()?, TableLength::Short)?;
    Ok(if missed_some { Outcome::CheckFailed } else { outcome })
}

/// Whether every chosen row that the GPU can run then has its profile.
pub fn profile_folder(
    folder: &mut Folder,
    ncu: &Ncu,
    settings: Settings,
    choices: &profile::ProfileOptions,
    tools: &Toolchain,
) -> tilespill_core::Result<bool> {
    let (_, gpu) = Isolated::open(settings)?;
    profile::run(folder, ncu, &gpu, settings, choices, tools)?;
    Ok(!folder.rows().iter().any(|row| choices.is_due(row, &gpu)))
}

pub fn merge(args: &MergeArgs) -> Result<Outcome> {
    conclude(&merge::merge(&read_runs(&args.dirs)?, &args.out)?, TableLength::Short)
}

pub fn report(args: &ReportArgs) -> Result<Outcome> {
    let usual = if let [only] = &args.dirs[..] { only } else { Path::new("runs/comparison") };
    let out = args.out.as_deref().unwrap_or(usual);
    if args.dirs.len() > 1 && args.dirs.iter().all(|dir| tilespill_report::study::is_study(dir)) {
        return compare_studies(&args.dirs, out);
    }
    let runs = read_runs(&args.dirs)?;
    write_report(&runs, out, TableLength::Long)?;
    Ok(Outcome::failed_if(runs.iter().any(|run| run.why_incomplete().is_some())))
}

fn compare_studies(studies: &[PathBuf], out: &Path) -> Result<Outcome> {
    let comparison = tilespill_report::comparison::write(studies, out)?;
    if !comparison.unshared.is_empty() {
        Terminal.note(&format!("in one study only: {}", comparison.unshared.join(", ")));
    }
    for page in &comparison.pages {
        print(format!("Report: {}\n", page.display()))?;
    }
    for warning in &comparison.warnings {
        Terminal.warn(warning);
    }
    Ok(Outcome::failed_if(!comparison.warnings.is_empty()))
}

pub fn study(args: &StudyArgs) -> Result<Outcome> {
    print(format!("{}\n", tilespill_report::study::write(&args.dir)?.display()))?;
    Ok(Outcome::Done)
}

fn read_runs(dirs: &[PathBuf]) -> tilespill_core::Result<Vec<Run>> {
    dirs.iter().map(|dir| Run::read(dir)).collect()
}
