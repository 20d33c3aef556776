//! Commands and flags.  Their names are a contract.

use super::shared_flags::{self, GpuArgs};
use super::{advise::AdviseArgs, backends::BackendsArgs, capture::CaptureArgs, diff::DiffArgs};
use super::{explain::ExplainArgs, inspect::InspectArgs, lower::LowerArgs, prune::PruneArgs};
use super::{reproduce::ReproduceArgs, run::RunArgs, sweep::SweepArgs, tune::TuneArgs, why::WhyArgs};
use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;
use tilespill_ptx::Arch;
use tilespill_suite::sweep;

/// Finds where GPU kernels start to spill registers, what that costs, and which change fixes it.
#[derive(Parser)]
#[command(
    name = "tilespill",
    version,
    after_help = "\
Examples:
  tilespill inspect libmine.so        registers and spills of your own kernels
  tilespill why kernel.cu             the variables that fill the registers
  tilespill tune -- python train.py   faster kernels, checked and timed on its own data
  tilespill sweep quick               spill onsets and curves; timed too if there is a GPU

Exit status: 0 done; 1 a check failed; 2 bad input or a missing tool."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build a sweep's points, time them if there is a GPU, and report
    #[command(
        after_help = "Examples:\n  tilespill sweep quick\n  tilespill sweep onset --arch sm_100 --no-gpu\n  tilespill sweep mine.toml --shard 2/8 --out runs/part2"
    )]
    #[command(args = shared_flags::of_builds(), arg = shared_flags::triton_tileir_python())]
    Sweep(SweepArgs),
    /// Check and time the points of a run folder that this GPU can run
    #[command(
        after_help = "Examples:\n  tilespill measure runs/quick\n  tilespill measure runs/quick --device 1 --out runs/quick-b200"
    )]
    #[command(args = [shared_flags::prices()])]
    Measure(MeasureArgs),
    /// Add Nsight Compute's metrics to a run folder
    #[command(
        after_help = "Examples:\n  tilespill profile runs/quick\n  tilespill profile runs/quick --live-registers --no-gpu"
    )]
    #[command(args = [shared_flags::compile_timeout(), shared_flags::jobs()])]
    Profile(ProfileArgs),
    /// Join the shards of one sweep
    #[command(after_help = "Example:\n  tilespill merge runs/part* --out runs/whole")]
    Merge(MergeArgs),
    /// Write the page, figures and tables of one run, or of several side by side
    #[command(
        after_help = "Examples:\n  tilespill report runs/quick\n  tilespill report runs/h100 runs/b200 --out runs/both\n  tilespill report results runs/study"
    )]
    Report(ReportArgs),
    /// Write the study that the runs in a folder support
    #[command(after_help = "Example:\n  tilespill study results")]
    Study(StudyArgs),
    /// Run the whole study on the GPU at hand, into one folder
    #[command(args = shared_flags::of_builds(), arg = shared_flags::triton_tileir_python())]
    Reproduce(ReproduceArgs),
    /// Show the registers, spills and occupancy of your own kernels
    #[command(args = shared_flags::of_builds())]
    Inspect(InspectArgs),
    /// Name the values that fill a kernel's registers and its frame, and say what to change
    #[command(args = [shared_flags::ptxas(), shared_flags::tileiras(), shared_flags::python(), shared_flags::compile_timeout(), shared_flags::jobs()])]
    Why(WhyArgs),
    /// Build your kernels again under other settings, and show those that helped
    #[command(args = shared_flags::of_builds())]
    Advise(AdviseArgs),
    /// Say which configs of one kernel an autotuner need not time
    #[command(args = [shared_flags::prices()])]
    Prune(PruneArgs),
    /// Run a program, and find faster builds of its kernels on their own data
    #[command(args = shared_flags::of_builds())]
    Tune(TuneArgs),
    /// Run a program with the kernels that `tune` found
    Run(RunArgs),
    /// Run a program, and record its kernels and their data into a run folder
    Capture(CaptureArgs),
    /// Build a capture's Triton kernels through PTX and through Tile IR, and time both
    #[command(args = shared_flags::of_builds())]
    Backends(BackendsArgs),
    /// Compare two builds kernel by kernel; exit 1 on a regression, or if one cannot be ruled out
    #[command(args = shared_flags::of_builds())]
    Diff(DiffArgs),
    /// Build Triton's TTIR through TileSpill's lowering into NVIDIA's tileiras
    #[command(args = [shared_flags::tileiras(), shared_flags::compile_timeout()])]
    Lower(LowerArgs),
    /// Give the cause and the fix of an error, from a file or from pasted output
    #[command(args = [shared_flags::ptxas(), shared_flags::tileiras(), shared_flags::python(), shared_flags::compile_timeout(), shared_flags::jobs()])]
    Explain(ExplainArgs),
    /// Check that ptxas and the driver still refuse and accept what they should
    #[command(after_help = "Examples:\n  tilespill jit-check\n  tilespill jit-check --junit > jit.xml")]
    #[command(args = [shared_flags::ptxas(), shared_flags::compile_timeout()])]
    JitCheck(JitCheckArgs),
    /// Show the driver, GPUs and compilers here, and where they do not fit together
    #[command(after_help = "Example:\n  tilespill doctor --json")]
    #[command(args = shared_flags::of_every_tool())]
    Doctor(JsonArg),
    /// Fetch the tools ahead of time
    #[command(
        after_help = "Examples:\n  tilespill setup\n  tilespill setup --frontend rust,ptx --assembler ptxas@13.0.88"
    )]
    #[command(args = shared_flags::of_every_tool())]
    Setup(SetupArgs),
    /// Show or clear the cache of tools and builds
    #[command(after_help = "Examples:\n  tilespill cache\n  tilespill cache clear --tools")]
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
    },
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  tilespill completions bash > ~/.local/share/bash-completion/completions/tilespill"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct JsonArg {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct MeasureArgs {
    /// A run folder
    pub dir: PathBuf,
    /// Measure a copy in this folder, and leave DIR as it is
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub gpu: GpuArgs,
}

#[derive(Args)]
pub struct ProfileArgs {
    /// A run folder
    pub dir: PathBuf,
    /// The ncu program
    #[arg(long, env = "TILESPILL_NCU", value_name = "PATH")]
    pub ncu: Option<PathBuf>,
    /// Only the points of these front ends
    #[arg(long, value_delimiter = ',', value_name = "F,G", value_parser = sweep::check_frontend)]
    pub frontend: Vec<String>,
    /// Only the points that spill
    #[arg(long)]
    pub spilling: bool,
    /// Let ncu hold the GPU at its base clock
    #[arg(long)]
    pub lock_clocks: bool,
    /// Add the most words that a thread holds at once, in registers or spilled
    #[arg(long)]
    pub live_registers: bool,
    /// With --live-registers: add only those
    #[arg(long, requires = "live_registers")]
    pub no_gpu: bool,
    #[command(flatten)]
    pub gpu: GpuArgs,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The shards' run folders
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// The joined run folder
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Run folders, or the folders of several studies
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// Where to write [default: the run's own folder; for several, runs/comparison]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct StudyArgs {
    /// A folder of run folders; its README.md is written
    pub dir: PathBuf,
}

#[derive(Args)]
pub struct JitCheckArgs {
    /// Which GPU, as CUDA numbers them
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub device: u32,
    /// Check only ptxas, as if for a GPU of this architecture
    #[arg(long, value_name = "A", num_args = 0..=1, default_missing_value = "sm_90", value_parser = sweep::parse_arch)]
    pub no_gpu: Option<Arch>,
    /// Check only the driver, on a machine with no ptxas
    #[arg(long, conflicts_with = "no_gpu")]
    pub no_ptxas: bool,
    /// Print JSON, with the logs
    #[arg(long, conflicts_with = "junit")]
    pub json: bool,
    /// Print JUnit XML
    #[arg(long)]
    pub junit: bool,
}

#[derive(Args)]
pub struct SetupArgs {
    /// The front ends to fetch for
    #[arg(long, value_delimiter = ',', default_value = "rust,ptx,rust-nvvm,triton,ttir-tileir,tileir", value_name = "F,G", value_parser = sweep::check_frontend)]
    pub frontend: Vec<String>,
    /// The assemblers to fetch
    #[arg(long, value_delimiter = ',', default_value = "ptxas,ptxas@13.0.88", value_name = "A,B")]
    pub assembler: Vec<tilespill_core::Assembler>,
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// List what it holds (the default)
    Show,
    /// Remove the builds
    Clear {
        /// Remove the fetched tools too
        #[arg(long)]
        tools: bool,
    },
}
