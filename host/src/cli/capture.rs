//! `tilespill capture`, and the part of `tune` that captures.

use super::run::{CuptiArg, warn_of_troubles};
use super::terminal::{Terminal, print_aside, print_error};
use super::{outcome::Outcome, shared_flags::seconds};
use anyhow::Result;
use bytesize::ByteSize;
use clap::{Args, value_parser};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tilespill_core::{Toolchain, events::Listener};
use tilespill_report::programs;
use tilespill_store::{Run, captured::Capture};
use tilespill_tune::capture::{self, Budget, destination};
use tilespill_tune::program::{Ended, Program, signals};

#[derive(Args)]
#[command(after_help = "Examples:\n  tilespill capture --out runs/train -- python train.py\n  \
    tilespill capture --out runs/norms --kernel norm --max-disk 32GiB -- ./app\n\n\
    The folder holds the program's data, and only you can read it. The exit status is the program's.")]
pub struct CaptureArgs {
    /// The run folder [default: runs/PROGRAM]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    recording: RecordingArgs,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

#[derive(Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordingArgs {
    /// Record only kernels whose name contains this
    #[arg(long, value_name = "TEXT")]
    pub kernel: Option<String>,
    /// The most kernels to record, counting each launch shape
    #[arg(long, default_value_t = 256, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_kernels: u32,
    /// The most disk for their buffers
    #[arg(long, default_value = "8GiB", value_name = "SIZE", value_parser = size)]
    max_disk: u64,
    /// How long a recording may hold the program up while it waits for the GPU
    #[arg(long, default_value = "5", value_name = "SECONDS", value_parser = seconds)]
    wait: Duration,
    /// Record also the configs that an autotuner seems to have discarded
    #[arg(long)]
    keep_discarded: bool,
    #[command(flatten)]
    pub cupti: CuptiArg,
}

impl RecordingArgs {
    pub fn budget(&self, takes_those_without_ptx: bool) -> Budget {
        Budget {
            kernels: self.max_kernels as usize,
            disk_bytes: self.max_disk,
            name: self.kernel.clone(),
            takes_those_without_ptx,
            passes_over_clean_kernels: false,
            keeps_discarded: self.keep_discarded,
        }
    }
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<ByteSize>().ok().map(|size| size.0).filter(|&bytes| bytes > 0);
    bytes.ok_or("write a size such as 500MB or 8GiB".into())
}

pub fn run(args: &CaptureArgs, tools: &Toolchain) -> Result<Outcome> {
    let program = args.recording.cupti.program(&args.program)?;
    let root = args.out.clone().unwrap_or_else(|| destination::first_free(&program, |_| false));
    let (ended, captured) = record(&root, &program, &args.recording, args.recording.budget(true), tools)?;
    if let Some((capture, run)) = &captured {
        print_aside(&programs::captured(capture, run).terminal());
        if capture.kernels.iter().any(|kernel| kernel.recording.is_some() && kernel.source.is_some()) {
            Terminal.note(&format!("To find faster builds of them: tilespill tune {}", root.display()));
        }
    }
    Ok(Outcome::AsProgram(ended.status))
}

/// Once the program has started, whatever goes wrong is only reported. There is then no capture.
pub fn record(
    root: &Path,
    program: &Program,
    args: &RecordingArgs,
    budget: Budget,
    tools: &Toolchain,
) -> Result<(Ended, Option<(Capture, Run)>)> {
    let mut folder = destination::create(root, program, &budget, tools)?;
    Terminal.note(&format!(
        "capturing into {}: it will hold the program's data, and only you can read it",
        root.display()
    ));
    // An interrupt ends the program, and what was recorded until then is still written.
    let _interrupts = signals::leave_to_the_program();
    let ran = capture::run(&mut folder, program, budget, args.wait, tools);
    let closed = folder.close();
    let (ended, capture) = ran.inspect_err(|_| destination::remove(root))?;
    warn_of_troubles(&ended);
    match capture.and_then(|capture| Ok((capture, closed?))) {
        Ok((capture, run)) if !capture.kernels.is_empty() => return Ok((ended, Some((capture, run)))),
        Ok(_) => {
            let cause = if ended.status.success() {
                "`tilespill doctor` shows whether there is a GPU that works".into()
            } else {
                format!("the program failed ({}), so see that it runs by itself", ended.status)
            };
            Terminal.warn(&format!(
                "no launch of a kernel was seen, so nothing was captured and no folder is left; {cause}"
            ));
            destination::remove(root);
        }
        Err(error) => print_error(error),
    }
    Ok((ended, None))
}
