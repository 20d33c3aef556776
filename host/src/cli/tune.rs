//! `tilespill tune`.

use super::capture::{RecordingArgs, record};
use super::terminal::{Terminal, print};
use super::{advise::ReleaseArgs, outcome::Outcome, shared_flags::GpuArgs};
use anyhow::Result;
use clap::Args;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use tilespill_check::advise::AdviseOptions;
use tilespill_core::{Error, Toolchain, events::Listener};
use tilespill_gpu::isolated::Isolated;
use tilespill_report::programs;
use tilespill_store::tuned::{Tuned, Verdict};
use tilespill_store::{Folder, captured::Capture};
use tilespill_tune::capture::no_ptx::switches_for_ptx;
use tilespill_tune::search::{self, TuneOptions};
use tilespill_tune::{capture::Budget, capture::destination, program::Program};

#[derive(Args)]
#[command(after_help = "Examples:\n  tilespill tune -- python train.py\n  \
    tilespill tune --out runs/app --tolerance 0.01 -- ./app --steps 20\n  \
    tilespill tune runs/app\n\n\
    The folder holds the program's data, and only you can read it. If `tune` is stopped, the same command goes on.")]
pub struct TuneArgs {
    /// A folder that was captured earlier, in place of a program
    #[arg(required_unless_present = "program", conflicts_with_all = ["program", "out", "kernel", "max_kernels", "max_disk", "wait", "keep_discarded"])]
    dir: Option<PathBuf>,
    /// The run folder [default: runs/PROGRAM]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also try changes that may round differently, such as other warps; floats may then differ by this share, such as 0.01
    #[arg(long, value_name = "SHARE", value_parser = tolerance)]
    tolerance: Option<f64>,
    #[command(flatten)]
    releases: ReleaseArgs,
    /// Also tune the kernels that do not spill and take under 2% of the time; --kernel, --tolerance and --score-advice do too
    #[arg(long)]
    all: bool,
    /// Leave the instructions of the PTX as they are, and try only flags, bounds and the like
    #[arg(long)]
    no_rewrite: bool,
    /// Also time what `advise` would have chosen with no GPU
    #[arg(long)]
    score_advice: bool,
    /// Print JSON; the program's own output then goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gpu: GpuArgs,
    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    #[command(flatten)]
    recording: RecordingArgs,
}

pub fn tolerance(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|&share| share > 0.0 && share < 1.0);
    share.ok_or("write the largest relative error, above 0 and below 1, such as 0.01".into())
}

impl TuneArgs {
    /// The program, if it is a Python. It then has the Triton that built its kernels.
    pub fn programs_python(&self) -> Option<PathBuf> {
        tilespill_tune::program::as_a_python(self.program.first()?)
    }
}

pub fn run(args: &TuneArgs, tools: &Toolchain) -> Result<Outcome> {
    let choices = TuneOptions {
        tolerance: args.tolerance,
        variants: AdviseOptions {
            releases: args.releases.checked()?,
            rewrites: !args.no_rewrite,
            ..AdviseOptions::default()
        },
        scores_advice: args.score_advice,
        tunes_all: args.all
            || args.recording.kernel.is_some()
            || args.tolerance.is_some()
            || args.score_advice,
        settings: args.gpu.settings(),
    };
    if let Some(root) = &args.dir {
        return tune_folder(root, &choices, args.json, tools);
    }
    let program = Program { yields_stdout: args.json, ..args.recording.cupti.program(&args.program)? };
    let budget = Budget { passes_over_clean_kernels: !choices.tunes_all, ..args.recording.budget(false) };
    let is_finished =
        |root: &Path| Tuned::read(root).is_ok_and(|tuned| tuned.is_some_and(|tuned| tuned.finished));
    let can_resume = |root: &Path| destination::holds(root, &program, &budget, tools) && !is_finished(root);
    let root = args.out.clone().unwrap_or_else(|| destination::first_free(&program, can_resume));
    if can_resume(&root) {
        Terminal.note(&format!(
            "{} holds a capture of this command, so the program is not run again",
            root.display()
        ));
        return tune_folder(&root, &choices, args.json, tools);
    }

    // A wrong --device should be known before the program has run for an hour. With no GPU at all, it still runs.
    if let Err(error) = Isolated::open(choices.settings)
        && error.why_no_gpu().is_none()
    {
        return Err(error.into());
    }
    let (ended, captured) = record(&root, &program, &args.recording, budget, tools)?;
    let as_the_program = Outcome::AsProgram(ended.status);
    if captured.is_none() {
        return Ok(if ended.status.success() { Outcome::CheckFailed } else { as_the_program });
    }
    if ended.was_interrupted {
        Terminal.note(&format!(
            "The program was stopped. To tune what was captured: tilespill tune {}",
            root.display()
        ));
        return Ok(as_the_program);
    }
    if !ended.status.success() {
        Terminal
            .warn(&format!("the program failed ({}); what it launched until then is tuned", ended.status));
    }
    let outcome = tune_folder(&root, &choices, args.json, tools)?;
    Ok(if ended.status.success() { outcome } else { as_the_program })
}

pub fn read_capture(root: &Path, fix: &str) -> tilespill_core::Result<Capture> {
    let capture = Capture::read(root)?.ok_or(Error::input(root.display(), "it has no capture.json", fix))?;
    if let Some(why) = &capture.cut_short {
        if capture.kernels.iter().all(|kernel| kernel.recording.is_none()) {
            let problem = format!("its capture was cut short before anything was recorded ({why})");
            return Err(Error::input(
                root.display(),
                problem,
                "capture the program again, into the same folder",
            ));
        }
        Terminal.warn(&format!("{} lacks some kernels: {why}", root.display()));
    }
    Ok(capture)
}

fn tune_folder(root: &Path, choices: &TuneOptions, json: bool, tools: &Toolchain) -> Result<Outcome> {
    let fix = "name a folder that `tilespill capture` wrote, or put `--` before a program";
    let capture = read_capture(root, fix)?;
    let mut folder = Folder::open(root)?;
    let tuned = search::run(&mut folder, &capture, choices, tools);
    // What was timed is put in order even if the GPU fails.
    let run = folder.close()?;
    let tuned = tuned?;
    tilespill_report::write(&[run], root)?;
    if json {
        print(tuned.json())?;
    } else {
        print(programs::tuned(&tuned).terminal())?;
        print(format!("Report: {}\n", root.join("report.html").display()))?;
    }
    for kernel in &tuned.kernels {
        for rejected in &kernel.rejected {
            let name = programs::short_name(&kernel.identity.name);
            Terminal
                .warn(&format!("a variant of {name} was rejected ({}): {}", rejected.change, rejected.why));
        }
    }
    if tuned.kernels.iter().any(|kernel| kernel.swap.is_some()) {
        Terminal.note(&format!(
            "To use them with no change to your code: tilespill run --with {} -- PROGRAM",
            root.display()
        ));
    }
    let without_ptx = tuned.kernels.iter().filter(|kernel| kernel.status == Verdict::NoPtx);
    for switch in
        switches_for_ptx(without_ptx.map(|kernel| kernel.identity.symbol.as_str()), tuned.kernels.len())
    {
        Terminal.note(&switch);
    }
    let any_failed = tuned.kernels.iter().any(|kernel| kernel.status == Verdict::Failed);
    let none_was_timed = !tuned.kernels.iter().any(|kernel| kernel.baseline_us.is_known());
    let had_nothing_to_try =
        |status| matches!(status, Verdict::NoPtx | Verdict::NothingToGain | Verdict::Discarded);
    let has_missed_some = !tuned.kernels.iter().all(|kernel| had_nothing_to_try(kernel.status));
    if none_was_timed && !tuned.kernels.iter().any(|kernel| kernel.status == Verdict::NothingToGain) {
        Terminal.warn("no kernel could be timed, for the reasons given with each");
    }
    Ok(Outcome::failed_if(any_failed || (none_was_timed && has_missed_some)))
}
