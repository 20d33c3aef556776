//! `tilespill lower`.

use super::{outcome::Outcome, terminal::Terminal};
use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use std::path::PathBuf;
use tilespill_core::{Error, Failure, Toolchain, build::tile_ir, events::Listener, files};
use tilespill_ptx::Arch;
use tilespill_suite::sweep;
use tilespill_ttir::{Flush, Options, Padding, Rule};

#[derive(Args)]
#[command(after_help = "Examples:\n  tilespill lower kernel.ttir --arch sm_100 --out kernel.cubin\n  \
    tilespill lower kernel.ttir --arch sm_90 --occupancy-hint 2 --bytecode --out kernel.tilebc")]
pub struct LowerArgs {
    /// A .ttir file, as every entry of Triton's cache has
    file: PathBuf,
    /// The architecture to build for
    #[arg(long, value_name = "A", value_parser = sweep::parse_arch)]
    arch: Arch,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Write the Tile IR bytecode, and do not run tileiras
    #[arg(long)]
    bytecode: bool,
    /// The blocks that an SM should hold [default: tileiras chooses]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=32))]
    occupancy_hint: Option<u32>,
    /// The warps that compute [default: tileiras chooses]
    #[arg(long, value_name = "N", value_parser = one_of(["4", "8"]))]
    num_worker_warps: Option<u32>,
    /// The blocks of a cluster
    #[arg(long, default_value = "1", value_name = "N", value_parser = one_of(["1", "2", "4", "8", "16"]))]
    num_ctas: u32,
    /// Triton's option of that name, which becomes the latency of loads and stores
    #[arg(long, default_value_t = 3, value_name = "N")]
    num_stages: u32,
    /// Round `/`, tl.exp and tl.sqrt fully, which Triton's PTX does not
    #[arg(long)]
    exact: bool,
    /// Flush denormals to zero in all f32 arithmetic
    #[arg(long)]
    ftz: bool,
    /// Promise that nothing is written through one parameter and read through another, so that loops can fetch ahead
    #[arg(long)]
    no_alias: bool,
    /// How the descriptors that the host makes pad, which the TTIR does not say
    #[arg(long, value_name = "WITH", value_parser = Padding::NAMES)]
    padding: Option<String>,
    /// Rules to leave out, to see their effect
    #[arg(long, value_delimiter = ',', value_name = "R,S", value_parser = Rule::NAMES)]
    leave_out: Vec<String>,
}

fn one_of<const N: usize>(numbers: [&'static str; N]) -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(numbers).try_map(|number| number.parse())
}

pub fn run(args: &LowerArgs, tools: &Toolchain) -> Result<Outcome> {
    let options = Options {
        sm: args.arch.sm,
        occupancy: args.occupancy_hint,
        num_ctas: args.num_ctas,
        worker_warps: args.num_worker_warps,
        num_stages: args.num_stages,
        approx: !args.exact,
        flush: if args.ftz { Flush::Everywhere } else { Flush::InLibdevice },
        no_alias: args.no_alias,
        host_padding: args.padding.as_deref().and_then(Padding::named),
        left_out: args.leave_out.iter().filter_map(|name| Rule::named(name)).collect(),
    };
    if args.file.is_file() && files::are_one_file(&args.file, &args.out) {
        bail!(Error::input(args.out.display(), "it is the input itself", "give --out another file"));
    }
    let ttir = files::read_text(&args.file)?;
    let made = if args.bytecode {
        tile_ir::lower(&ttir, &options).map(|lowered| (lowered.bytecode, lowered.warnings))
    } else {
        tile_ir::build(tools, &ttir, &options).map(|built| (built.cubin, built.warnings))
    };
    let (bytes, warnings) = made.map_err(|failure| match failure {
        Failure::Unsupported(_) => {
            failure.into_error(args.file.display(), "write that step another way, or keep this kernel on PTX")
        }
        _ => failure.into_error(args.file.display(), "give a .ttir file as Triton 3.6 or later wrote it"),
    })?;
    files::write_through(&args.out, bytes)?;
    for warning in &warnings {
        Terminal.warn(warning);
    }
    Ok(Outcome::Done)
}
