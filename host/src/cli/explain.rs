//! `tilespill explain`.

use super::{outcome::Outcome, terminal::print};
use anyhow::Result;
use clap::Args;
use std::io::IsTerminal;
use std::path::PathBuf;
use tilespill_check::explain::{self, Question, Severity};
use tilespill_check::walk::selection::each_gpu;
use tilespill_core::{Toolchain, files};
use tilespill_ptx::Arch;
use tilespill_store::formats::Format;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill explain kernel.ptx --arch sm_80\n  python train.py 2>&1 | tilespill explain\n  tilespill explain 218"
)]
pub struct ExplainArgs {
    /// Anything that `inspect` reads, a tool's output, an error code or message, or - for standard input
    #[arg(default_value = "-", value_name = "FILE")]
    pub input: PathBuf,
    /// The GPUs that it should run on [default: the file's own target]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arch: Vec<Arch>,
    /// A register cap that your build passes to ptxas
    #[arg(long, value_name = "N")]
    pub maxrregcount: Option<u32>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &ExplainArgs, tools: &Toolchain) -> Result<Outcome> {
    let given = args.input.to_string_lossy();
    // What is no file and does not look like a path is the message itself.
    let is_message = !args.input.exists() && (given.contains(' ') || !given.contains(['.', '/']));
    let pasted = if given == "-" {
        if std::io::stdin().is_terminal() {
            tools.listener.note("paste the output, then press Ctrl-D");
        }
        Some((files::read_all(std::io::stdin(), &args.input)?, "standard input"))
    } else {
        is_message.then(|| (given.as_bytes().into(), "the argument"))
    };

    let mut explanations = Vec::new();
    for gpu in each_gpu(&args.arch) {
        let question = Question { gpu, maxrregcount: args.maxrregcount, tools };
        let mut found = match &pasted {
            Some((bytes, source)) => question.about_bytes(bytes, source)?,
            None => question.about_path(&args.input)?,
        };
        found.iter_mut().for_each(|explanation| explanation.arch = gpu.filter(|_| args.arch.len() > 1));
        explanations.extend(found);
    }
    print(if args.json {
        Format::Answer.json(&serde_json::json!({"findings": explanations}))
    } else if explanations.is_empty() {
        "No fault found.\n".into()
    } else {
        explain::render(&explanations)
    })?;
    Ok(Outcome::failed_if(explanations.iter().any(|one| one.severity != Severity::Note)))
}
