//! `tilespill inspect`.

use super::kernels::{CompilerArgs, LaunchArgs, read, require_an_answer, warn_of_unused_ptxas};
use super::{outcome::Outcome, terminal::print};
use anyhow::Result;
use clap::Args;
use std::collections::BTreeSet;
use std::path::PathBuf;
use tilespill_check::inspect::reading::{Reading, Skipped};
use tilespill_check::inspect::record::{Inspected, worst_first};
use tilespill_check::inspect::{self, Listing, Totals, rebuild};
use tilespill_check::{diff, inspect::rebuild::wanted::Wanted, sarif};
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{files::pretty_json, stored::Stored, text::one_line, toolchain::Toolchain};
use tilespill_ptx::Arch;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  tilespill inspect kernel.ptx --arch sm_100\n  tilespill inspect libmine.so --spilling\n  tilespill inspect ~/.triton/cache --arch sm_100,sm_120\n  make 2>&1 | tilespill inspect -"
)]
pub struct InspectArgs {
    /// PTX, cubins, fatbins, objects, programs, libraries, wheels, folders, build logs or ncu exports; - for standard input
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
    /// Print JSON, which `diff` takes as a baseline
    #[arg(long)]
    pub json: bool,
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
    let Reading { mut kernels, skipped, not_loadable, .. } = reading;
    if is_an_answer.is_ok() || !kernels.is_empty() {
        diff::compare_with_cached(&mut kernels, &tools.prices);
        worst_first(&mut kernels);
        print(if args.json {
            listing(args, kernels, skipped, not_loadable)
        } else if args.sarif {
            let kernels =
                chosen(args, kernels, |kernel| kernel.may_spill() || kernel.figures.launches.is_false());
            pretty_json(&sarif::of_kernels(&kernels, &skipped, &std::env::current_dir()?))
        } else {
            tables(args, &wanted, kernels, &skipped)
        })?;
    }
    is_an_answer.map(|()| Outcome::Done)
}

/// A pattern such as `lib/*` names files with no device code too. They are an error only if there are no others.
fn read_all(
    args: &InspectArgs,
    wanted: &Wanted,
    rebuilder: &Rebuilder<'_>,
) -> tilespill_core::Result<Reading> {
    let mut reading = Reading::default();
    let mut without_code = Vec::new();
    for path in &args.paths {
        match read(path, &args.launch.options(), wanted, rebuilder) {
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

fn listing(
    args: &InspectArgs,
    kernels: Vec<Inspected>,
    skipped: Vec<Skipped>,
    not_loadable: BTreeSet<Arch>,
) -> String {
    let totals = Totals::of(&kernels);
    let kernels = chosen(args, kernels, Inspected::may_spill).into_iter().map(Stored::new).collect();
    pretty_json(&Listing { totals: Some(totals), skipped, not_loadable, ..Listing::new(kernels) })
}

/// A cache with builds to compare has a table of its own, after that of any other kernels.
fn tables(args: &InspectArgs, wanted: &Wanted, kernels: Vec<Inspected>, skipped: &[Skipped]) -> String {
    let asks_for_others = !wanted.gpus.is_empty() || wanted.changes_a_compiler();
    let has_other_builds = asks_for_others
        && kernels.iter().any(|kernel| kernel.cached.is_some() && !kernel.is_the_cached_build());
    let (of_caches, others): (Vec<_>, Vec<_>) =
        kernels.into_iter().partition(|kernel| has_other_builds && kernel.cached.is_some());

    let mut text = if others.is_empty() && !of_caches.is_empty() {
        inspect::view::list_skipped(skipped)
    } else {
        let totals = Totals::of(&others);
        inspect::view::render(&chosen(args, others, Inspected::may_spill), totals, skipped)
    };
    if !of_caches.is_empty() {
        let rows = rebuild::view::rows(&of_caches);
        text += &rebuild::view::render(&chosen(args, &rows, |row| row.may_spill()), &rows);
    }
    text
}
