//! `tilespill inspect`.

use super::kernels::{KernelArgs, read};
use super::{outcome::Outcome, terminal::print};
use crate::base::{files::pretty_json, stored::Stored};
use crate::inspect::reading::Reading;
use crate::inspect::record::{Inspected, worst_first};
use crate::inspect::{self, Listing, Totals};
use crate::toolchain::Toolchain;
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill inspect kernel.ptx --arch sm_100\n  tilespill inspect libmine.so --spilling\n  tilespill inspect ~/.triton/cache --kernel attn\n  make 2>&1 | tilespill inspect -"
)]
pub struct InspectArgs {
    /// PTX, cubins, fatbins, objects, programs, libraries, folders, build logs or ncu exports; - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub kernels: KernelArgs,
    /// Only kernels that spill or may, or keep an array in local memory inside a loop
    #[arg(long)]
    pub spilling: bool,
    /// Only the worst N
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Print JSON, which `diff` takes as a baseline
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &InspectArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut reading = Reading::default();
    for path in &args.paths {
        reading.add(read(path, &args.kernels.options(), tools)?);
    }
    let Reading { mut kernels, skipped, .. } = reading;
    let totals = Totals::of(&kernels);
    if args.spilling {
        kernels.retain(Inspected::may_spill);
    }
    worst_first(&mut kernels);
    kernels.truncate(args.top.unwrap_or(usize::MAX));
    if args.json {
        let kernels = kernels.into_iter().map(Stored::new).collect();
        print(pretty_json(&Listing { totals: Some(totals), skipped, ..Listing::new(kernels) }))?;
    } else {
        print(inspect::view::render(&kernels, totals, &skipped))?;
    }
    Ok(Outcome::Done)
}
