//! `tilespill run`, and what all commands that run a program have in common.

use super::outcome::Outcome;
use super::terminal::{Terminal, print};
use anyhow::{Context, Result};
use clap::Args;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use tilespill_core::{Toolchain, error::At, events::Listener, files, kernel::names::demangle};
use tilespill_gpu::driver;
use tilespill_record::protocol::{Gpu, Loading};
use tilespill_report::programs::short_name;
use tilespill_tune::program::{Ended, Program, signals};
use tilespill_tune::swap::{self, Decision, SwapPlan, SwapReport};

#[derive(Args)]
#[command(after_help = "Example:\n  tilespill run --with runs/python -- python train.py\n\n\
    The exit status is the program's.")]
pub struct RunArgs {
    /// A folder that `tilespill tune` has written
    #[arg(long, value_name = "DIR")]
    with: PathBuf,
    #[command(flatten)]
    cupti: CuptiArg,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

#[derive(Args)]
pub struct CuptiArg {
    /// The libcupti for a program that has none of its own [default: the machine's, or a fetched one]
    #[arg(long, env = tilespill_gpu::cupti::VARIABLE, value_name = "PATH")]
    cupti: Option<PathBuf>,
}

impl CuptiArg {
    pub fn program(&self, words: &[OsString]) -> Result<Program> {
        let (path, arguments) = words.split_first().context("name a program after `--`")?;
        let cupti = self.cupti.as_ref().map(|path| path.canonicalize().at("read", path)).transpose()?;
        Ok(Program { path: path.clone(), arguments: arguments.to_vec(), cupti, yields_stdout: false })
    }
}

pub fn warn_of_troubles(ended: &Ended) {
    for trouble in &ended.troubles {
        Terminal.warn(trouble);
    }
    if ended.processes == 0 {
        Terminal.warn(&match driver::require_library() {
            Ok(()) => "the program did not start the CUDA driver, or did so with another environment".into(),
            Err(why) => why.to_string(),
        });
    }
}

pub fn run(args: &RunArgs, tools: &Toolchain) -> Result<Outcome> {
    let program = args.cupti.program(&args.program)?;
    let plan = SwapPlan::read(&args.with)?;
    warn_of(&plan, &args.with);
    let _interrupts = signals::leave_to_the_program();
    let (ended, account) = swap::run(&plan, &program, tools)?;
    warn_of_troubles(&ended);
    tell_what_was_swapped(&plan, &account);
    Ok(Outcome::AsProgram(ended.status))
}

fn warn_of(plan: &SwapPlan, folder: &Path) {
    let tune = format!("`tilespill tune {}`", folder.display());
    if !plan.is_finished {
        Terminal.warn(&format!("tuning has not finished; {tune} goes on with it"));
    }
    for (kernel, why) in &plan.withheld {
        let name = short_name(&kernel.name);
        Terminal.warn(&format!("the winner that an earlier release found for {name} is not swapped in, since {why}; {tune} finds one that can be"));
    }
}

fn warn_of_mismatch(symbol: &str, why: &str) {
    Terminal.warn(&format!("{} no longer matches, and ran as it is: {why}", short_name(&demangle(symbol))));
}

fn tell_what_was_swapped(plan: &SwapPlan, account: &SwapReport) {
    for (place, winner) in plan.winners.iter().enumerate() {
        for kernel in &winner.kernels {
            let name = short_name(&kernel.identity.name);
            if let Some(swap) = kernel.swap.as_ref().filter(|_| account.swapped.contains(&place)) {
                Terminal.note(&format!("swapped {name}: {}", swap.change));
            } else if account.left.iter().all(|(symbol, _)| *symbol != kernel.identity.symbol) {
                Terminal.note(&format!("not loaded: {name}"));
            }
        }
    }
    for (symbol, why) in &account.left {
        warn_of_mismatch(symbol, why);
    }
    if account.swapped.is_empty() {
        Terminal.warn(if plan.winners.is_empty() {
            "the folder has no winner to swap in"
        } else {
            "nothing was swapped"
        });
    }
}

/// The role in which the Python module asks what `run` would do.
pub const WINNER_ROLE: &str = "__winner";

/// Writes the module that is to be loaded in the place of the image on standard input, if there is one. With no image, it only
/// checks the folder.
pub fn write_winner(folder: &Path, gpu: Option<(Gpu, u32)>) -> Result<()> {
    let plan = SwapPlan::read(folder)?;
    let Some((gpu, cuda)) = gpu else {
        warn_of(&plan, folder);
        return print(plan.wanted().symbols.join("\n"));
    };
    let bytes = files::read_all(std::io::stdin(), Path::new("standard input"))?;
    match plan.choose(&Loading { bytes, jit_options: Vec::new(), gpus: vec![gpu], cuda }) {
        Decision::Swap(place) => std::io::stdout().write_all(&plan.winners[place].cubin)?,
        Decision::Leave(symbols, why) => symbols.iter().for_each(|symbol| warn_of_mismatch(symbol, &why)),
    }
    Ok(())
}
