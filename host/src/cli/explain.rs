//! `tilespill explain`.

use super::{outcome::Outcome, terminal::print};
use anyhow::Result;
use clap::Args;
use std::io::IsTerminal;
use std::path::PathBuf;
use tilespill_check::explain::{self, Question, Severity};
use tilespill_core::files::{self, pretty_json};
use tilespill_core::toolchain::Toolchain;
use tilespill_ptx::Arch;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill explain kernel.ptx --arch sm_80\n  python train.py 2>&1 | tilespill explain\n  tilespill explain 218"
)]
pub struct ExplainArgs {
    /// Anything that `inspect` reads, a tool's output, an error code or message, or - for standard input
    #[arg(default_value = "-", value_name = "FILE")]
    pub input: PathBuf,
    /// The GPU that it should run on [default: the file's own target]
    #[arg(long, value_name = "A")]
    pub arch: Option<Arch>,
    /// A register cap that your build passes to ptxas
    #[arg(long, value_name = "N")]
    pub maxrregcount: Option<u32>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &ExplainArgs, tools: &Toolchain) -> Result<Outcome> {
    let question = Question { gpu: args.arch, maxrregcount: args.maxrregcount, tools };
    let given = args.input.to_string_lossy();
    // What is no file and does not look like a path is the message itself.
    let is_message = !args.input.exists() && (given.contains(' ') || !given.contains(['.', '/']));
    let explanations = if given == "-" {
        if std::io::stdin().is_terminal() {
            tools.listener.note("paste the output, then press Ctrl-D");
        }
        question.about_bytes(&files::read_all(std::io::stdin(), &args.input)?, "standard input")?
    } else if is_message {
        question.about_bytes(given.as_bytes(), "the argument")?
    } else {
        question.about_path(&args.input)?
    };
    print(if args.json {
        pretty_json(&serde_json::json!({"schema": 1, "findings": explanations}))
    } else if explanations.is_empty() {
        "No fault found.\n".into()
    } else {
        explain::render(&explanations)
    })?;
    Ok(Outcome::failed_if(explanations.iter().any(|one| one.severity != Severity::Note)))
}
