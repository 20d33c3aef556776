//! `tilespill sweep`: builds a sweep's points, and times them if there is a GPU.

use super::{conclusion::conclude, outcome::Outcome, shared_flags::GpuArgs, terminal::Terminal};
use anyhow::{Result, bail};
use clap::Args;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tilespill_core::{Assembler, Prices, Toolchain, events::Listener, text::count};
use tilespill_gpu::{device::Settings, isolated::Isolated};
use tilespill_ptx::Arch;
use tilespill_report::TableLength;
use tilespill_store::{Folder, Manifest, Row, Run, Shard, Status, pricing};
use tilespill_suite::sweep::{self, Sweep};
use tilespill_suite::{frontend, measure, profile::live_registers};

#[derive(Args)]
pub struct SweepArgs {
    #[arg(help = format!("A sweep file, or a built-in: {}", tilespill_sweeps::ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")))]
    sweep: PathBuf,
    /// The run folder [default: runs/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Build only part K of N, counted from 1
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Print the figures of every point, however many there are
    #[arg(long)]
    table: bool,
    #[command(flatten)]
    how: HowToSweep,
}

/// The flags that any number of sweeps can share.
#[derive(Args)]
pub struct HowToSweep {
    /// Architectures, in place of the sweep's
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = sweep::parse_arch)]
    pub arch: Vec<Arch>,
    /// Front ends, in place of the sweep's
    #[arg(long, value_delimiter = ',', value_name = "F,G", value_parser = sweep::check_frontend)]
    pub frontend: Vec<String>,
    /// Assemblers of PTX, in place of the sweep's: ptxas, ptxas@VERSION or jit
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = assembler_of_ptx)]
    pub assembler: Vec<Assembler>,
    /// Only compile, even if there is a GPU
    #[arg(long)]
    pub no_gpu: bool,
    /// Add the most words that a thread holds at once, in registers or spilled
    #[arg(long)]
    pub live_registers: bool,
    #[command(flatten)]
    pub gpu: GpuArgs,
}

pub fn run(args: &SweepArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut sweep = Sweep::load(&args.sweep)?;
    for warning in &sweep.warnings {
        Terminal.warn(warning);
    }
    sweep.narrow(&args.how.arch, &args.how.frontend)?;
    sweep.assemble_with(&args.how.assembler);
    let run = carry_out(sweep, args.out.as_deref(), args.shard, &args.how, &tools.prices, tools)?;
    let outcome = conclude(&run, if args.table { TableLength::Any } else { TableLength::Short })?;
    require_every_tool(&run, &args.how.frontend, tools)?;
    Ok(outcome)
}

/// Builds and times a sweep that has been narrowed.
pub fn carry_out(
    mut sweep: Sweep,
    out: Option<&Path>,
    shard: Option<Shard>,
    how: &HowToSweep,
    prices: &Prices,
    tools: &Toolchain,
) -> Result<Run> {
    let context = sweep::Context::new(tools);
    for warning in sweep.examine_sources(&context)? {
        Terminal.warn(&warning);
    }
    // A wrong path should stop the command, not mark each point.
    if tools.choices.ptxas.is_some() {
        tools.ptxas(None)?;
    }
    let settings = how.gpu.settings();
    // Shards must be the same sweep on every machine, or they could not be merged.
    if !how.no_gpu && shard.is_none() && !is_begun_as_written(&sweep, out, tools) {
        fit_to_the_gpu(&mut sweep, settings, tools)?;
    }
    let plan = sweep.plan(shard)?;
    let manifest = sweep.manifest(shard, tools);
    let root = out.map_or_else(|| default_folder(&manifest), Path::to_path_buf);
    let mut folder = Folder::create(&root, manifest)?;
    Terminal.note(&format!("building {} into {}", count(plan.point_count(), "point"), root.display()));
    sweep::run_in(context, &plan, &mut folder)?;
    if how.live_registers {
        live_registers::add(&folder, tools)?;
    }
    let measured = if how.no_gpu {
        measure::skip(&folder, "--no-gpu was given", tools)
    } else {
        measure_if_there_is_a_gpu(&mut folder, settings, tools)
    };
    pricing::apply(&folder, prices, &Terminal)?;
    // What was built is put in order even if the GPU fails.
    let run = folder.close()?;
    measured?;
    Ok(run)
}

/// A run that was begun with no GPU is resumed as it is.
fn is_begun_as_written(sweep: &Sweep, out: Option<&Path>, tools: &Toolchain) -> bool {
    let manifest = sweep.manifest(None, tools);
    let root = out.map_or_else(|| default_folder(&manifest), Path::to_path_buf);
    Manifest::read(&root).is_ok_and(|existing| existing.same_sweep(&manifest))
}

/// A GPU that does not open is left for the measuring stage to report, once the points are built.
fn fit_to_the_gpu(sweep: &mut Sweep, settings: Settings, tools: &Toolchain) -> Result<()> {
    if let Ok((_, gpu)) = Isolated::open(settings) {
        for note in sweep::fit(sweep, &gpu, tools)? {
            Terminal.note(&note);
        }
    }
    Ok(())
}

/// Only a machine with no GPU is a reason to skip. A GPU that is there and does not open is an error.
fn measure_if_there_is_a_gpu(
    folder: &mut Folder,
    settings: Settings,
    tools: &Toolchain,
) -> tilespill_core::Result<()> {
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
        name += &format!("-{}", manifest.digest());
    }
    runs.join(name)
}

/// All front ends are, but for one that hardly anyone has. `named` are those of `--frontend`, which count in any case.
pub fn is_required(name: &str, named: &[String], tools: &Toolchain) -> bool {
    named.iter().any(|it| it == name) || !frontend::is_optional(name, &tools.choices)
}

/// A missing tool is an error even if the other points were built.
pub fn require_every_tool(run: &Run, named: &[String], tools: &Toolchain) -> Result<()> {
    let mut blocked: Vec<&Row> = run.rows.iter().filter(|row| row.status == Status::Unavailable).collect();
    blocked.retain(|row| is_required(&row.point.frontend, named, tools));
    let Some(first) = blocked.first() else { return Ok(()) };
    let frontends: BTreeSet<&str> = blocked.iter().map(|row| row.point.frontend.as_str()).collect();
    bail!(
        "{} of {} could not be built: {}",
        count(blocked.len(), "point"),
        Vec::from_iter(frontends).join(", "),
        first.message.as_deref().unwrap_or_default()
    )
}

fn assembler_of_ptx(text: &str) -> Result<Assembler, String> {
    match text.parse()? {
        Assembler::TileIrAs | Assembler::Command => Err("choose ptxas, ptxas@VERSION or jit".into()),
        assembler => Ok(assembler),
    }
}

fn shard(text: &str) -> Result<Shard, String> {
    if let Some((index, count)) = text.split_once('/')
        && let (Ok(index), Ok(count)) = (index.parse(), count.parse())
        && (1..=count).contains(&index)
    {
        return Ok(Shard { index, count });
    }
    Err("write K/N with K from 1 to N, such as 2/8".into())
}
