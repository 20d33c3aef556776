//! The flags that choose a GPU or a tool. Each command lists those that it takes.

use clap::{Arg, ArgMatches, Args, value_parser};
use std::path::PathBuf;
use std::time::Duration;
use tilespill_core::{Result, toolchain::ToolChoices};
use tilespill_gpu::device::Settings;
use tilespill_store::formats::prices;

const PYTHON_VARIABLE: &str = "TILESPILL_PYTHON";

fn flag(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value_name).help(help).help_heading("Tools")
}

fn path(name: &'static str, variable: &'static str, help: &'static str) -> Arg {
    flag(name, "PATH", help).env(variable).value_parser(value_parser!(PathBuf))
}

pub fn ptxas() -> Arg {
    path("ptxas", "TILESPILL_PTXAS", "Your own ptxas, in place of the pinned one")
}

pub fn tileiras() -> Arg {
    path("tileiras", "TILESPILL_TILEIRAS", "Your own tileiras, 13.4 or later, for lowered TTIR")
}

pub fn python() -> Arg {
    path("python", PYTHON_VARIABLE, "Your own Python with Triton or cuTile, in place of the pinned packages")
}

pub fn triton_tileir_python() -> Arg {
    let help = "A Python with Triton's Tile IR back end, for `triton-tileir`";
    path("triton-tileir-python", "TILESPILL_TRITON_TILEIR_PYTHON", help)
}

pub fn prices() -> Arg {
    let help = "What spills cost on your card, from `sweep cost` [default: an H100's]";
    path("prices", "TILESPILL_PRICES", help).value_name("FILE")
}

pub fn compile_timeout() -> Arg {
    flag("compile-timeout", "SECONDS", "How long one compiler call may take [default: 300]")
        .value_parser(seconds)
}

pub fn jobs() -> Arg {
    let arg = flag("jobs", "N", "Builds at a time [default: the number of cores]");
    arg.short('j').value_parser(value_parser!(u16).range(1..=1024))
}

/// For the commands that build users' kernels.
pub fn of_builds() -> [Arg; 6] {
    [ptxas(), tileiras(), python(), prices(), compile_timeout(), jobs()]
}

/// For those that fetch or look at every tool.
pub fn of_every_tool() -> [Arg; 5] {
    [ptxas(), tileiras(), python(), triton_tileir_python(), compile_timeout()]
}

/// `None` if it was not given, or the command has no such flag.
fn value<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, flag: Arg) -> Option<T> {
    matches.try_get_one(flag.get_id().as_str()).ok()?.cloned()
}

/// `matches` are those of a command.
pub fn choices(matches: &ArgMatches) -> Result<ToolChoices> {
    Ok(ToolChoices {
        ptxas: value(matches, ptxas()),
        tileiras: value(matches, tileiras()),
        // Any command may have to fetch a tool, and does so with this Python's pip.
        python: value(matches, python()).or_else(|| std::env::var_os(PYTHON_VARIABLE).map(PathBuf::from)),
        triton_tileir_python: value(matches, triton_tileir_python()),
        compile_limit: value(matches, compile_timeout()),
        prices: value(matches, prices()).map(|path: PathBuf| prices::read(&path)).transpose()?,
    })
}

/// 0 for the number of cores.
pub fn threads(matches: &ArgMatches) -> usize {
    value::<u16>(matches, jobs()).map_or(0, usize::from)
}

#[derive(Args)]
pub struct GpuArgs {
    /// Which GPU, as CUDA numbers them
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub device: u32,
    /// The seed of the random inputs [default: a fresh one, which run.json records]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// How long one launch may run
    #[arg(long, default_value = "20", value_name = "SECONDS", value_parser = seconds)]
    launch_timeout: Duration,
}

impl GpuArgs {
    pub fn settings(&self) -> Settings {
        Settings {
            device: self.device,
            seed: self.seed.unwrap_or(Settings::default().seed),
            launch_limit: self.launch_timeout,
        }
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write a number of seconds from 0.001 to 1000000".into())
}
