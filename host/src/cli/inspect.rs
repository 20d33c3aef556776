//! `tilespill inspect`.

use super::kernels::{CompilerArgs, LaunchArgs, read, require_an_answer, warn_of_unused_ptxas};
use super::{outcome::Outcome, terminal::print};
use anyhow::Result;
use clap::Args;
use rayon::prelude::*;
use std::path::PathBuf;
use tilespill_check::inspect::reading::{Reading, costliest_first};
use tilespill_check::inspect::{self, rebuild};
use tilespill_check::{diff, inspect::rebuild::job::RebuildOptions, inspect::short_configs::ShortConfigs};
use tilespill_check::{sarif, walk::selection::Selection, why::analysis::Depth};
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Kernel, Prices, Toolchain, files::pretty_json, kernel::choice};
use tilespill_core::{statistics::significant, text::one_line};
use tilespill_ptx::Arch;
use tilespill_store::formats::baseline;
use tilespill_store::formats::listing::{Listed, Listing, Totals};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill inspect kernel.ptx --arch sm_100\n  tilespill inspect libmine.so --spilling\n  tilespill inspect ~/.triton/cache --arch sm_100,sm_120\n  make 2>&1 | tilespill inspect -"
)]
pub struct InspectArgs {
    /// PTX, .cu, .rs or .ttir files, cubins, fatbins, objects, programs, libraries, wheels, folders, build logs or ncu's output; - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The GPUs to ask about. PTX and Triton caches are built for them, and binaries read for them [default: each file's own]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arch: Vec<Arch>,
    #[command(flatten)]
    pub launch: LaunchArgs,
    /// Only kernels that spill or may, or keep an array in local memory inside a loop
    #[arg(long)]
    pub spilling: bool,
    /// Only the worst N
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print a baseline for `diff`, with a line for each kernel
    #[arg(long, conflicts_with_all = ["json", "sarif", "spilling", "top"])]
    pub baseline: bool,
    /// Print SARIF, with spills at their source lines, for a code scanner
    #[arg(long, conflicts_with = "json")]
    pub sarif: bool,
    #[command(flatten)]
    pub compilers: CompilerArgs,
}

pub fn run(args: &InspectArgs, tools: &Toolchain) -> Result<Outcome> {
    let wanted = args.compilers.for_gpus(&args.arch);
    let rebuilder = Rebuilder::new(tools);
    let reading = read_all(args, &wanted, &rebuilder)?;
    warn_of_unused_ptxas(&reading, &wanted, &rebuilder);
    let is_an_answer = require_an_answer(&reading, &wanted);
    if is_an_answer.is_ok() || !reading.kernels.is_empty() {
        print(render(args, &wanted, reading, &tools.prices)?)?;
    }
    is_an_answer.map(|()| Outcome::Done)
}

/// A pattern such as `lib/*` names files with no device code too. They are an error only if there are no others.
fn read_all(
    args: &InspectArgs,
    wanted: &RebuildOptions,
    rebuilder: &Rebuilder<'_>,
) -> tilespill_core::Result<Reading> {
    let mut reading = Reading::default();
    let depth = if args.sarif { Depth::Spills } else { Depth::Frames };
    let is_only_for_a_table = !(args.json || args.baseline || args.sarif);
    let selection = Selection { depth, is_only_for_a_table, ..args.launch.selection() };
    let mut without_code = Vec::new();
    for path in &args.paths {
        match read(path, &selection, wanted, rebuilder) {
            Ok(found) => reading.add(found),
            Err(error) if error.is_for_lack_of_code() => without_code.push((path, error)),
            Err(error) => return Err(error),
        }
    }
    if without_code.len() == args.paths.len() {
        return Err(without_code.remove(0).1);
    }
    for (path, _) in without_code {
        let note = format!("{} holds no device code, and is passed over", path.display());
        rebuilder.tools.listener.note(&one_line(&note));
    }
    Ok(reading)
}

/// What `--spilling` and `--top` leave.
fn chosen<T>(args: &InspectArgs, all: impl IntoIterator<Item = T>, may_spill: fn(&T) -> bool) -> Vec<T> {
    let kept = all.into_iter().filter(|one| !args.spilling || may_spill(one));
    kept.take(args.top.unwrap_or(usize::MAX)).collect()
}

fn render(args: &InspectArgs, wanted: &RebuildOptions, reading: Reading, prices: &Prices) -> Result<String> {
    let Reading { mut kernels, skipped, not_loadable, cached, .. } = reading;
    costliest_first(&mut kernels, prices);
    let configs = ShortConfigs::among(&kernels);
    if args.sarif {
        let kernels = chosen(args, &kernels, |kernel| {
            kernel.may_spill() || kernel.figures.launches.is_false() || !kernel.frame.is_empty()
        });
        return Ok(pretty_json(&sarif::of_kernels(&kernels, &configs, &skipped, &std::env::current_dir()?)));
    }
    let totals = Totals::of(kernels.iter());
    let largest_clean = choice::largest_clean(kernels.iter().filter_map(Kernel::as_a_candidate));
    let list = |kernel: Kernel| Listed {
        against_cached: diff::against_cached(&kernel, &cached, prices),
        cost: kernel.cycles_of_a_warp(prices).map(significant),
        cost_range: kernel.range_of_a_warp(prices).map(|range| range.map(significant)),
        kernel,
    };
    let listed = Vec::from_par_iter(kernels.into_par_iter().map(list));
    if args.json || args.baseline {
        let kernels = chosen(args, listed, |listed| listed.kernel.may_spill());
        let listing = Listing { kernels, totals: Some(totals), skipped, not_loadable, largest_clean };
        return Ok(if args.baseline { baseline::json(listing) } else { listing.json() });
    }

    // A cache with builds to compare has a table of its own, after that of any other kernels.
    let asks_for_others = !wanted.gpus.is_empty() || wanted.changes_a_compiler();
    let has_other_builds = asks_for_others && listed.iter().any(|it| it.against_cached.is_some());
    let (of_caches, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|it| has_other_builds && cached.contains_key(&it.kernel.source));
    let mut text = if others.is_empty() && !of_caches.is_empty() {
        inspect::view::list_skipped(&skipped)
    } else {
        let shown = chosen(args, others.iter().copied(), |listed| listed.kernel.may_spill());
        inspect::view::render(&shown, &configs, Totals::of(others.iter().map(|it| &it.kernel)), &skipped)
    };
    if !of_caches.is_empty() {
        let rows = rebuild::view::rows(&of_caches, &cached);
        text += &rebuild::view::render(&chosen(args, &rows, |row| row.may_spill()), &rows, &configs);
    }
    text += &choice::in_a_table(&largest_clean);
    text.extend(
        listed.first().and_then(|worst| inspect::view::next_command(&worst.kernel, &args.paths, &args.arch)),
    );
    // The process is about to end, and freeing a library's kernels one by one takes a twentieth of its time.
    std::mem::forget(listed);
    Ok(text)
}
