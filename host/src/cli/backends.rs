//! `tilespill backends`.

use super::terminal::{Terminal, print};
use super::tune::{read_capture, tolerance};
use super::{outcome::Outcome, shared_flags::GpuArgs};
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;
use tilespill_core::{Error, Toolchain, events::Listener};
use tilespill_gpu::isolated::Isolated;
use tilespill_ptx::Arch;
use tilespill_report::operators;
use tilespill_store::{Folder, captured::Capture};
use tilespill_tune::backends::{self, BackendsOptions};

#[derive(Args)]
#[command(after_help = "Example:\n  tilespill capture --out runs/train -- python train.py\n  \
    tilespill backends runs/train --arch sm_100,sm_120\n  \
    tilespill profile runs/train --frontend triton,ttir-tileir")]
pub struct BackendsArgs {
    /// A folder that `capture` wrote
    dir: PathBuf,
    /// Also compile for these architectures
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = tilespill_suite::sweep::parse_arch)]
    arch: Vec<Arch>,
    /// The share by which a build's floats may differ from the recorded ones
    #[arg(long, default_value = "0.02", value_name = "SHARE", value_parser = tolerance)]
    tolerance: f64,
    /// Also time Tile IR's hints, and all that `advise` tries on the kernels that spill
    #[arg(long)]
    variants: bool,
    /// Only compile
    #[arg(long)]
    no_gpu: bool,
    #[command(flatten)]
    gpu: GpuArgs,
}

pub fn run(args: &BackendsArgs, tools: &Toolchain) -> Result<Outcome> {
    let capture = read_capture(&args.dir, "name a folder that `tilespill capture` wrote")?;
    let mut folder = Folder::open(&args.dir)?;
    let compared = compare(&mut folder, &capture, args, tools);
    // What was built is put in order even if the GPU fails.
    let runs = [folder.close()?];
    compared?;
    tilespill_report::write(&runs, &args.dir)?;
    print(operators::section(&runs[0]).terminal())?;
    print(format!("Report: {}\n", args.dir.join("report.html").display()))?;
    Ok(Outcome::Done)
}

fn compare(
    folder: &mut Folder,
    capture: &Capture,
    args: &BackendsArgs,
    tools: &Toolchain,
) -> tilespill_core::Result<()> {
    let operators = backends::operators(capture, folder)?;
    if operators.is_empty() {
        let fix = "capture a program that launches Triton kernels, or uses torch.compile";
        return Err(Error::input(
            args.dir.display(),
            "none of its kernels came with an entry of Triton's cache",
            fix,
        ));
    }
    // A missing compiler should stop the command, and not pass for kernels that cannot be lowered.
    tools.tileiras()?;
    backends::build(folder, &operators, &args.arch, args.variants, tools)?;
    if args.no_gpu {
        return Ok(());
    }
    let choices = BackendsOptions {
        tolerance: args.tolerance,
        with_variants: args.variants,
        settings: args.gpu.settings(),
    };
    match Isolated::open(choices.settings) {
        Ok(opened) => backends::time(folder, &operators, opened, &choices, tools),
        Err(error) => {
            let why = error.why_no_gpu().ok_or_else(|| Error::again(&error))?;
            Terminal.note(&format!("timing skipped: {why}"));
            Ok(())
        }
    }
}
