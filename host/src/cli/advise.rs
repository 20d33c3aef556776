//! `tilespill advise`.

use super::{kernels::KernelArgs, outcome::Outcome, terminal::print};
use crate::advise::{self, Advisor};
use crate::assemble::Assembler;
use crate::base::files::{self, pretty_json};
use crate::base::{error::Error, stored::Stored};
use crate::inspect::{self, Listing, input::Request, triton};
use crate::toolchain::Toolchain;
use anyhow::{Result, bail};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill advise kernel.ptx\n  tilespill advise kernel.ptx --threads 256 --write better.ptx"
)]
pub struct AdviseArgs {
    /// A PTX file
    pub file: PathBuf,
    #[command(flatten)]
    pub kernels: KernelArgs,
    /// Other ptxas releases to try, or "none"
    #[arg(long, value_delimiter = ',', default_value = "13.0.88", value_name = "V,W")]
    pub try_ptxas: Vec<String>,
    /// Write the PTX with each kernel's first choice applied
    #[arg(long, value_name = "FILE")]
    pub write: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &AdviseArgs, tools: &Toolchain) -> Result<Outcome> {
    let releases: Vec<String> = args.try_ptxas.iter().filter(|release| *release != "none").cloned().collect();
    if let Some(wrong) =
        releases.iter().find(|release| format!("ptxas@{release}").parse::<Assembler>().is_err())
    {
        let fix = "write a full version such as 13.0.88, or none";
        bail!(Error::input("--try-ptxas", format!("`{wrong}` is not a release"), fix));
    }
    let modules = inspect::ptx::modules(&files::read_text(&args.file)?);
    let source = args.file.display().to_string();
    let mut options = args.kernels.options();
    options.stated = triton::with_metadata(options.stated, &args.file);

    let advisor = Advisor::new(&modules, Request { source: &source, options: &options, tools })?;
    let advised = advisor.advise(&releases)?;
    if advised.is_empty() {
        tools.listener.warn(&format!("{source} has no kernels to advise on"));
    }
    if let Some(path) = &args.write {
        files::write_through(path, advisor.changed_ptx(&advised))?;
    }
    if args.json {
        print(pretty_json(&Listing::new(advised.into_iter().map(Stored::new).collect())))?;
    } else {
        print(advise::view::render(&advised))?;
    }
    Ok(Outcome::Done)
}
