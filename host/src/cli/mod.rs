//! The command line: the only place that chains the stages.

mod args;
mod kernels;
mod machine;
mod stages;

use crate::base::{files, process, text};
use crate::toolchain::Toolchain;
use crate::{gpu, profile};
use args::{Cli, Command};
use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{ErrorKind, Write};
use std::{path::Path, process::ExitCode};

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    CheckFailed,
}

impl Outcome {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::CheckFailed } else { Self::Done }
    }
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    serve_if_child();
    let cli = Cli::parse();
    // A hang-up is left alone, so that `nohup` works. Without a handler the children still end, only later.
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
        std::thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                process::exit_with_children(128 + signal)
            }
        });
    }
    match dispatch(cli) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::CheckFailed) => ExitCode::from(1),
        Err(error) => {
            text::note(format_args!("error: {}", text::printable(&format!("{error:#}"))));
            ExitCode::from(2)
        }
    }
}

fn dispatch(cli: Cli) -> anyhow::Result<Outcome> {
    rayon::ThreadPoolBuilder::new().num_threads(cli.tools.jobs.map_or(0, usize::from)).build_global()?;
    let tools = Toolchain::new(cli.tools.choices())?;
    match cli.command {
        Command::Sweep(args) => stages::sweep(&args, &tools),
        Command::Measure(args) => stages::measure(&args, &tools),
        Command::Profile(args) => stages::profile(&args, &tools),
        Command::Merge(args) => stages::merge(&args),
        Command::Report(args) => stages::report(&args),
        Command::Study(args) => stages::study(&args),
        Command::Inspect(args) => kernels::inspect(&args, &tools),
        Command::Advise(args) => kernels::advise(&args, &tools),
        Command::Diff(args) => kernels::diff(&args, &tools),
        Command::Explain(args) => kernels::explain(&args, &tools),
        Command::JitCheck(args) => machine::jit_check(&args, &tools),
        Command::Doctor(args) => machine::doctor(args.json, &tools),
        Command::Setup(args) => machine::setup(&args, &tools),
        Command::Cache { action } => machine::cache(action, &tools),
        Command::Completions { shell } => machine::completions(shell),
    }
}

/// If this process was started as one of TileSpill's own children, plays that role and exits.
fn serve_if_child() {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let served = match (words.first().and_then(|role| role.to_str()), words.get(1..).unwrap_or_default()) {
        (Some(gpu::isolated::ROLE), []) => gpu::isolated::serve().map_err(|error| error.to_string()),
        (Some(gpu::probe::ROLE), []) => process::serve(gpu::probe::run).map_err(|error| error.to_string()),
        (Some(profile::ROLE), [list]) => profile::launch_all(Path::new(list)),
        (Some(gpu::nvvm::ROLE), [library, input, options @ ..]) => {
            let options: Vec<_> =
                options.iter().map(|option| option.to_string_lossy().into_owned()).collect();
            let ir = files::read(Path::new(input)).map_err(|error| error.one_line());
            ir.and_then(|ir| gpu::nvvm::compile(Path::new(library), &ir, &options)).map(|ptx| print!("{ptx}"))
        }
        _ => return,
    };
    let _ = std::io::stdout().flush();
    std::process::exit(
        served.map_err(|problem| text::note(format_args!("error: {problem}"))).map_or(1, |()| 0),
    );
}

/// Writes a result. A reader that has gone away, as `head` does, is no error.
fn print(result: impl AsRef<str>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text::printable(result.as_ref()).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}
