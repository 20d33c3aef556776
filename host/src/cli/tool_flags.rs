//! The flags that choose tools. Each command lists those that it takes.

use super::gpu_args::seconds;
use clap::{Arg, ArgMatches, value_parser};
use std::path::PathBuf;
use tilespill_core::{Result, toolchain::Choices};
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
pub fn choices(matches: &ArgMatches) -> Result<Choices> {
    Ok(Choices {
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
