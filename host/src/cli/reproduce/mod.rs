//! `tilespill reproduce`: the whole study on the GPU at hand.

mod readiness;

use super::sweep::{HowToSweep, carry_out, require_every_tool};
use super::terminal::{Terminal, print};
use super::{conclusion::account_for_stopped_rows, outcome::Outcome, stages::profile_folder};
use anyhow::{Result, bail};
use clap::Args;
use clap::builder::PossibleValuesParser;
use std::path::PathBuf;
use tilespill_core::{Error, GpuInfo, Prices, Toolchain, events::Listener, prices, text::count};
use tilespill_gpu::{device::Device, isolated::Isolated};
use tilespill_report::RowCounts;
use tilespill_store::{Folder, formats};
use tilespill_suite::profile::ncu::Ncu;
use tilespill_suite::sweep::{Sweep, study};

#[derive(Args)]
#[command(after_help = "\
Examples:
  tilespill reproduce --check
  tilespill reproduce --device 1 --out runs/b200
  tilespill report results runs/b200")]
pub struct ReproduceArgs {
    /// The study's folder; run the command again to resume it
    #[arg(long, default_value = "runs/study", value_name = "DIR")]
    out: PathBuf,
    /// Only these of the study's sweeps
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = PossibleValuesParser::new(study::SWEEPS))]
    sweep: Vec<String>,
    /// Only see whether this machine is ready
    #[arg(long)]
    check: bool,
    /// The ncu program
    #[arg(long, env = "TILESPILL_NCU", value_name = "PATH")]
    ncu: Option<PathBuf>,
    #[command(flatten)]
    how: HowToSweep,
}

pub fn run(args: &ReproduceArgs, tools: &Toolchain) -> Result<Outcome> {
    let gpu = if args.how.no_gpu { None } else { Some(detect_the_card(args)?) };
    let sweeps = chosen_sweeps(args, gpu.as_ref())?;
    let ncu = readiness::check(args, &sweeps, gpu.as_ref(), tools)?;
    if args.check {
        print("This machine is ready for the study.\n")?;
        return Ok(Outcome::Done);
    }

    let mut has_failures = false;
    let mut broken = Vec::new();
    let total = sweeps.len();
    for (number, sweep) in (1..).zip(sweeps) {
        let name = sweep.name.clone();
        Terminal.note(&format!("sweep {number} of {total}: {name}"));
        match complete(sweep, args, ncu.as_ref(), tools) {
            Ok(outcome) => has_failures |= matches!(outcome, Outcome::CheckFailed),
            Err(error) => {
                Terminal.warn(&format!("{name} is not complete: {error:#}"));
                broken.push(name);
            }
        }
    }
    // The sweeps that are whole still make a study, if the others left no half run behind.
    let written = tilespill_report::study::write(&args.out);
    if !broken.is_empty() {
        bail!(
            "{} could not be completed: {}\n  fix: mend the causes above and run the same command again; \
             finished work is kept",
            count(broken.len(), "sweep"),
            broken.join(", ")
        );
    }
    print(format!("Study: {}\n", written?.display()))?;
    Ok(Outcome::failed_if(has_failures))
}

fn detect_the_card(args: &ReproduceArgs) -> tilespill_core::Result<GpuInfo> {
    let (mut device, gpu) =
        Isolated::open(args.how.gpu.settings()).map_err(|error| match error.why_no_gpu() {
            Some(why) => {
                Error::tool("a GPU", why, "see `tilespill doctor`, or pass --no-gpu to only compile")
            }
            None => error,
        })?;
    Terminal.note(&format!("GPU {}: {}, {}, CUDA {}", args.how.gpu.device, gpu.model(), gpu.arch, gpu.cuda));
    for disturbance in device.disturbances() {
        Terminal.warn(&disturbance);
    }
    Ok(gpu)
}

/// They are built for the card alone, unless `--arch` says otherwise.
fn chosen_sweeps(args: &ReproduceArgs, gpu: Option<&GpuInfo>) -> tilespill_core::Result<Vec<Sweep>> {
    let mut archs = args.how.arch.clone();
    if let Some(gpu) = gpu {
        if archs.is_empty() {
            archs.push(gpu.arch);
        } else if !archs.iter().any(|arch| arch.cubin_loads_on(gpu.arch)) {
            let problem = format!("this {} is {}, and could run none of it", gpu.name, gpu.arch);
            return Err(Error::input(
                "--arch",
                problem,
                "leave --arch out, or pass --no-gpu to only compile",
            ));
        }
    }
    let mut names = study::SWEEPS.to_vec();
    names.retain(|name| args.sweep.is_empty() || args.sweep.iter().any(|wanted| wanted == name));
    let mut sweeps = study::sweeps(&names, &archs, &args.how.frontend)?;
    if sweeps.is_empty() {
        return Err(Error::input(
            "--frontend",
            "no chosen sweep has any of these",
            "name others, or leave it out",
        ));
    }
    for sweep in &mut sweeps {
        sweep.assemble_with(&args.how.assembler);
    }
    Ok(sweeps)
}

/// The card's own once its microkernels have been timed, unless the user names others.
fn prices_for(args: &ReproduceArgs, tools: &Toolchain) -> tilespill_core::Result<Prices> {
    let own = args.out.join(study::COST).join(prices::FILE);
    if own.exists() && tools.choices.prices.is_none() {
        formats::prices::read(&own)
    } else {
        Ok(tools.prices.clone())
    }
}

/// Builds, times, profiles and reports one sweep, as far as that is still to do.
fn complete(sweep: Sweep, args: &ReproduceArgs, ncu: Option<&Ncu>, tools: &Toolchain) -> Result<Outcome> {
    let root = args.out.join(&sweep.name);
    let ncu = ncu.filter(|_| study::is_profiled(&sweep));
    let mut run = carry_out(sweep, Some(&root), None, &args.how, &prices_for(args, tools)?, tools)?;
    let mut profiled_all = Ok(true);
    if let Some(ncu) = ncu {
        let mut folder = Folder::open(&root)?;
        profiled_all = profile_folder(&mut folder, ncu, args.how.gpu.settings(), &Default::default(), tools);
        run = folder.close()?;
    }
    tilespill_report::write(std::slice::from_ref(&run), &root)?;
    account_for_stopped_rows(&run.rows);
    let RowCounts { points, built, timed, profiled, failed } = RowCounts::of(&run.rows);
    let name = &run.manifest.name;
    print(format!(
        "{name}: {points} points, {built} compiled, {timed} timed, {profiled} profiled, {failed} failed\n"
    ))?;
    require_every_tool(&run, &args.how.frontend, tools)?;
    Ok(Outcome::failed_if(!profiled_all? || failed > 0))
}
