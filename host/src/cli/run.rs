//! `tilespill run`, and what all commands that run a program have in common.

use super::outcome::Outcome;
use super::terminal::Terminal;
use crate::base::error::{At, Error};
use crate::base::events::Listener;
use crate::gpu::driver;
use crate::inspect::names::demangle;
use crate::program::{Ended, Program, signals};
use crate::report::programs::{launch_in_words, short_name};
use crate::run::Run;
use crate::run::tuned::{Tuned, TunedKernel};
use crate::swap::{self, Account, Plan};
use crate::toolchain::Toolchain;
use anyhow::{Context, Result};
use clap::Args;
use std::{ffi::OsString, path::PathBuf};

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
    #[arg(long, env = crate::gpu::cupti::VARIABLE, value_name = "PATH")]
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
    let fix = "name a folder that `tilespill tune` wrote; a capture is tuned with `tilespill tune DIR`";
    let tuned =
        Tuned::read(&args.with)?.ok_or(Error::input(args.with.display(), "it has no tuned.json", fix))?;
    if !tuned.finished {
        Terminal.warn(&format!(
            "tuning has not finished; `tilespill tune {}` goes on with it",
            args.with.display()
        ));
    }
    let plan = Plan::of(tuned, &Run::read(&args.with)?)?;
    let _interrupts = signals::leave_to_the_program();
    let (ended, account) = swap::run(&plan, &program, tools)?;
    warn_of_troubles(&ended);
    tell_what_was_swapped(&plan, &account);
    Ok(Outcome::AsProgram(ended.status))
}

fn tell_what_was_swapped(plan: &Plan, account: &Account) {
    let named = |kernel: &TunedKernel| {
        format!("{} ({})", short_name(&kernel.identity.name), launch_in_words(kernel.identity.launch))
    };
    let [swapped, unused] = account.winners(plan);
    for kernel in &swapped {
        Terminal.note(&format!(
            "swapped {}: {}",
            named(kernel),
            kernel.change.as_deref().unwrap_or_default()
        ));
    }
    for (symbol, why) in &account.left {
        Terminal
            .warn(&format!("{} no longer matches, and ran as it is: {why}", short_name(&demangle(symbol))));
    }
    let is_explained =
        |kernel: &TunedKernel| account.left.iter().any(|(symbol, _)| *symbol == kernel.identity.symbol);
    for kernel in unused.into_iter().filter(|kernel| !is_explained(kernel)) {
        Terminal.note(&format!("not launched: {}", named(kernel)));
    }
    if swapped.is_empty() {
        Terminal.warn(if plan.kernels.is_empty() {
            "the folder has no winner to swap in"
        } else {
            "nothing was swapped"
        });
    }
}
