//! `tilespill diff`.

use super::kernels::{KernelArgs, read};
use super::{outcome::Outcome, terminal::print};
use crate::base::{error::Error, files::pretty_json};
use crate::diff::{self, Thresholds};
use crate::toolchain::Toolchain;
use anyhow::{Result, bail};
use clap::{Args, value_parser};
use std::path::PathBuf;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill inspect build/libmine.so --json > baseline.json\n  tilespill diff baseline.json build/libmine.so --markdown"
)]
pub struct DiffArgs {
    /// Anything that `inspect` reads, a saved `inspect --json`, or a run folder
    pub old: PathBuf,
    /// The same, for the new build
    pub new: PathBuf,
    #[command(flatten)]
    pub kernels: KernelArgs,
    /// Allowed growth in bytes of spill stores, and of spill loads
    #[arg(long, default_value_t = 0, value_name = "BYTES")]
    pub max_spill_increase: u32,
    /// Allowed growth of the stack frame
    #[arg(long, default_value_t = 0, value_name = "BYTES")]
    pub max_stack_increase: u32,
    /// Allowed growth in registers [default: any that costs no occupancy]
    #[arg(long, value_name = "N")]
    pub max_register_increase: Option<u32>,
    /// Allowed loss of occupancy, in percentage points
    #[arg(long, default_value_t = 0, value_name = "POINTS", value_parser = value_parser!(u32).range(0..=100))]
    pub max_occupancy_drop: u32,
    /// Let new ptxas notices pass
    #[arg(long)]
    pub allow_notices: bool,
    /// Pass where a regression can be neither shown nor ruled out
    #[arg(long)]
    pub allow_unknown: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
    /// Print Markdown, for a pull request
    #[arg(long)]
    pub markdown: bool,
}

pub fn run(args: &DiffArgs, tools: &Toolchain) -> Result<Outcome> {
    let options = args.kernels.options();
    let old = read(&args.old, &options, tools)?;
    let new = read(&args.new, &options, tools)?;
    if new.kernels.is_empty() {
        let problem = "there is nothing to compare, and a gate must not pass on that";
        bail!(Error::input(args.new.display(), problem, "check the path and the filters"));
    }
    let thresholds = Thresholds {
        spill_bytes: args.max_spill_increase,
        stack_bytes: args.max_stack_increase,
        registers: args.max_register_increase,
        occupancy_points: args.max_occupancy_drop,
        allow_notices: args.allow_notices,
    };
    let diff = diff::compare(old, new, thresholds);
    print(if args.json {
        pretty_json(&diff)
    } else if args.markdown {
        diff::view::markdown(&diff, args.allow_unknown)
    } else {
        diff::view::terminal(&diff, args.allow_unknown)
    })?;
    Ok(Outcome::failed_if(diff.regressed > 0 || (diff.is_in_doubt() && !args.allow_unknown)))
}
