//! `triton-tileir`: the Triton kernels through NVIDIA's own Tile IR back end, for those who have it.
//!
//! It has not run against the real build, and follows the source of Triton-to-tile-IR: `compiler.py` at
//! 139b40b8 and `driver.py` at 1bd89c0d. That back end chooses its own tileiras, whose release a row's
//! `compiler` names, and its `num_warps` does not directly set the warps.

use super::interface::{Context, Emitted, Frontend, Order};
use super::tiled;
use serde_json::json;
use std::sync::Arc;
use tilespill_core::toolchain::python::{Packages, Python, Requirement};
use tilespill_core::{Error, Failure, Toolchain, toolchain::python_worker::Task};
use tilespill_motifs::{Axis, launch::Arg, params as axis, problem::Shapes};
use tilespill_ptx::Suffix;

const HOW_TO_GET_IT: &str = "take the nvtriton wheel from the releases of \
    github.com/triton-lang/Triton-to-tile-IR, and name a Python that imports it with --triton-tileir-python; \
    that needs torch, a C compiler and the driver. ttir-tileir needs none of these";
const OPTIONS: [(&str, Axis); 2] = [("num_warps", axis::NUM_WARPS), ("num_ctas", axis::NUM_CTAS)];

const NAME: &str = "triton-tileir";

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: &[axis::NUM_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS],
    shapes: Shapes::Tiles,
    ends_in_tileiras: true,
    set_up: |tools| python(tools).map(drop),
    emit,
    for_sources: None,
};

fn python(tools: &Toolchain) -> tilespill_core::Result<Arc<Python>> {
    let choices = &tools.choices;
    let Some(interpreter) = choices.triton_tileir_python.as_ref().or(choices.python.as_ref()) else {
        return Err(Error::tool(NAME, "stock Triton has no Tile IR back end", HOW_TO_GET_IT));
    };
    tools.python(&Requirement {
        worker: NAME,
        packages: Packages::Of(interpreter),
        environment: &[("ENABLE_TILE", "1")],
        fix: HOW_TO_GET_IT,
    })
}

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let problem = order.problem.ok_or_else(|| order.not_written_for(NAME))?;
    tiled::check_arch(NAME, order.arch, order.params, &[Suffix::Plain])?;
    let python = python(context.tools)?;
    // This back end takes its math mode from the environment.
    let switch = |axis| if order.params.flag(axis) { "1" } else { "0" };
    let variables =
        vec![("TILEIR_ENABLE_APPROX", switch(axis::APPROX)), ("TILEIR_ENABLE_FTZ", switch(axis::FTZ))];
    let mut request = tiled::request(order, problem, &OPTIONS);
    // It has no way to give no hint: its default is 1. Stating that keeps it so in every release.
    request["options"]["occupancy"] = json!(order.params.get(axis::OCCUPANCY_HINT).unwrap_or(1));
    let task = Task { name: NAME, python: &python, variables, request };
    let (built, cubin) = context.workers.compile(&task, context.tools)?;
    tiled::check_tensor_memory(&built)?;

    let mut args = Vec::new();
    for (index, array) in problem.arrays.iter().enumerate() {
        if order.params.uses_descriptors() {
            // A placeholder stands where the descriptor was; the compiler makes its own.
            args.extend([Arg::U32(0), Arg::Array(index)]);
            args.extend(tiled::descriptor_shape(array));
        } else {
            args.push(Arg::Array(index));
        }
    }
    Ok(tiled::from_tileiras(built, cubin, problem, args, &python))
}
