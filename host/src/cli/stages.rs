//! The commands that make and extend run folders.

use super::args::{MeasureArgs, MergeArgs, ProfileArgs, ReportArgs, StudyArgs, SweepArgs};
use super::outcome::Outcome;
use super::terminal::{Terminal, print};
use crate::base::events::Listener;
use crate::base::{files, text::count};
use crate::gpu::{device::Settings, isolated::Isolated};
use crate::profile::{self, live_registers, ncu::Ncu};
use crate::run::{Folder, Manifest, Row, Run, Status, captured::Capture, merge};
use crate::sweep::{self, Sweep};
use crate::toolchain::Toolchain;
use crate::{frontend, measure, report, tune};
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// How many distinct reasons are shown for each status.
const REASONS_SHOWN: usize = 4;

pub fn sweep(args: &SweepArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut sweep = Sweep::load(&args.sweep)?;
    for warning in &sweep.warnings {
        Terminal.warn(warning);
    }
    sweep.narrow(&args.arch, &args.frontend)?;
    let context = sweep::Context::new(tools);
    for warning in sweep.examine_sources(&context)? {
        Terminal.warn(&warning);
    }
    let plan = sweep.plan(args.shard)?;
    let manifest = sweep.manifest(args.shard, tools);
    // A wrong path should stop the command, not mark each point.
    if tools.choices.ptxas.is_some() {
        tools.ptxas(None)?;
    }
    let root = args.out.clone().unwrap_or_else(|| default_folder(&manifest));
    let mut folder = Folder::create(&root, manifest)?;
    Terminal.note(&format!("building {} into {}", count(plan.len(), "point"), root.display()));
    sweep::run_in(context, &plan, &mut folder)?;
    if args.live_registers {
        live_registers::add(&folder, tools)?;
    }
    let measured = if args.no_gpu {
        measure::skip(&folder, "--no-gpu was given", tools)
    } else {
        measure_if_there_is_a_gpu(&mut folder, args.gpu.settings(), tools)
    };
    // What was built is put in order even if the GPU fails.
    let run = folder.close()?;
    measured?;
    let outcome = conclude(&run)?;
    require_every_tool(&run, &args.frontend, tools)?;
    Ok(outcome)
}

/// Only a machine with no GPU is a reason to skip. A GPU that is there and does not open is an error.
fn measure_if_there_is_a_gpu(
    folder: &mut Folder,
    settings: Settings,
    tools: &Toolchain,
) -> crate::Result<()> {
    match Isolated::open(settings) {
        Ok((mut device, gpu)) => measure::run(folder, &mut device, &gpu, settings, tools),
        Err(error) => match error.why_no_gpu() {
            Some(why) => measure::skip(folder, why, tools),
            None => Err(error),
        },
    }
}

/// `runs/NAME`, or with a digest added if that holds another sweep of the same name.
fn default_folder(manifest: &Manifest) -> PathBuf {
    let mut name = manifest.name.clone();
    if let Some(shard) = manifest.shard {
        name += &format!("-{}-of-{}", shard.index, shard.count);
    }
    let runs = Path::new("runs");
    if Manifest::read(&runs.join(&name)).is_ok_and(|existing| !existing.same_sweep(manifest)) {
        name += &format!("-{}", &files::digest(&[manifest.sweep.to_string().as_bytes()])[..8]);
    }
    runs.join(name)
}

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

fn write_report(runs: &[Run], out: &Path) -> Result<()> {
    let written = report::write(runs, out)?;
    for note in &written.notes {
        Terminal.note(note);
    }
    print(&written.terminal)?;
    for warning in &written.warnings {
        Terminal.warn(warning);
    }
    Ok(())
}

/// Reports on a run, and accounts for every row that is not `ok`.
fn conclude(run: &Run) -> Result<Outcome> {
    write_report(std::slice::from_ref(run), &run.root)?;
    account_for_stopped_rows(&run.rows);
    let warned = run.rows.iter().filter(|row| !row.warnings.is_empty()).count();
    if warned > 0 {
        Terminal.warn(&format!("{} with warnings, which the report lists", count(warned, "point")));
    }
    Ok(Outcome::failed_if(run.rows.iter().any(|row| row.status.is_failure())))
}

/// A missing tool is an error even if the other points were built, unless hardly anyone has it.
/// `named` are the front ends of `--frontend`, which count in any case.
fn require_every_tool(run: &Run, named: &[String], tools: &Toolchain) -> Result<()> {
    let is_wanted = |name: &String| {
        named.contains(name) || frontend::find(name).is_none_or(|it| !it.is_optional(&tools.choices))
    };
    let mut blocked: Vec<&Row> = run.rows.iter().filter(|row| row.status == Status::Unavailable).collect();
    blocked.retain(|row| is_wanted(&row.point.frontend));
    let Some(first) = blocked.first() else { return Ok(()) };
    let frontends: BTreeSet<&str> = blocked.iter().map(|row| row.point.frontend.as_str()).collect();
    bail!(
        "{} of {} could not be built: {}",
        count(blocked.len(), "point"),
        Vec::from_iter(frontends).join(", "),
        first.message.as_deref().unwrap_or_default()
    )
}

fn account_for_stopped_rows(rows: &[Row]) {
    let mut by_status = BTreeMap::<Status, BTreeMap<&str, Vec<&Row>>>::new();
    for row in rows.iter().filter(|row| !row.is_ok()) {
        let by_message = by_status.entry(row.status).or_default();
        by_message.entry(row.message.as_deref().unwrap_or_default()).or_default().push(row);
    }
    for (status, by_message) in &by_status {
        let total = by_message.values().map(Vec::len).sum();
        Terminal.warn(&format!("{} {status}", count(total, "point")));
        for (message, rows) in by_message.iter().take(REASONS_SHOWN) {
            let point = &rows[0].point;
            let example =
                format!("{} {} {} size {}", point.motif, point.frontend, point.arch, rows[0].size());
            Terminal.note(&format!("  {} like {example}: {message}", rows.len()));
        }
    }
}
