//! Sweeps: from a TOML file to the rows of a run folder, with no GPU.

mod axes;
mod build;
mod examine;
mod file;
mod fit;
mod parse;
mod part;
mod plan;
mod refine;
mod source_table;
pub mod study;
mod toml_reader;

use rayon::prelude::*;
use tilespill_core::{Result, Toolchain};
use tilespill_store::{Folder, environment::Stage};

pub use crate::frontend::interface::Context;
pub use file::Sweep;
pub use fit::fit;
pub use part::{check_frontend, parse_arch};
pub use plan::Plan;

/// Builds every point of the plan. What an earlier run did comes from the cache, and its timings stay.
pub fn run(plan: &Plan<'_>, folder: &mut Folder, tools: &Toolchain) -> Result<()> {
    run_in(Context::new(tools), plan, folder)
}

/// The same with the workers that have examined the sweep's sources.
pub fn run_in(context: Context<'_>, plan: &Plan<'_>, folder: &mut Folder) -> Result<()> {
    let tools = context.tools;
    folder.begin(Stage::begin("build", tools))?;
    build_all(context, plan, folder)?;
    folder.mark_as_built();
    folder.end(tools.versions())
}

fn build_all(context: Context<'_>, plan: &Plan<'_>, folder: &Folder) -> Result<()> {
    let progress = context.tools.listener.begin("building", Some(plan.point_count()));
    let builder = build::Builder::new(context, folder, &*progress);
    // In the order of their hashes, slow points spread out and those that share a build seldom meet.
    let mut points = plan.points();
    points.sort_by_cached_key(|(_, point)| point.id());
    points.into_iter().par_bridge().try_for_each(|(part, point)| builder.build(part, &point).map(drop))?;
    plan.families.iter().par_bridge().try_for_each(|family| refine::refine(&builder, family))?;
    builder.drop_stale_rows()
}
