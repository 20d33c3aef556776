//! `triton-tileir`: the Triton kernels through NVIDIA's own Tile IR back end, for those who have it.

use super::interface::{Context, Emitted, Frontend, Order};
use super::{settings::Tables, tiled};
use serde_json::json;
use std::sync::Arc;
use tilespill_core::toolchain::python::{Packages, Python, Requirement};
use tilespill_core::toolchain::python_worker::Task;
use tilespill_core::{Assembler, Error, Failure, Toolchain, toolchain::ToolChoices};
use tilespill_motifs::{Axis, launch::Arg, params as axis, problem::Shapes};
use tilespill_ptx::Suffix;

const HOW_TO_GET_IT: &str = "take the nvtriton wheel from the releases of \
    github.com/triton-lang/Triton-to-tile-IR, and name a Python that imports it with --triton-tileir-python; \
    that needs torch, a C compiler and the driver. ttir-tileir needs none of these";
const OPTIONS: [(&str, Axis); 2] = [("num_warps", axis::NUM_WARPS), ("num_ctas", axis::NUM_CTAS)];

pub struct TritonTileIr;

impl TritonTileIr {
    fn python(&self, tools: &Toolchain) -> tilespill_core::Result<Arc<Python>> {
        let choices = &tools.choices;
        let Some(interpreter) = choices.triton_tileir_python.as_ref().or(choices.python.as_ref()) else {
            return Err(Error::tool(self.name(), "stock Triton has no Tile IR back end", HOW_TO_GET_IT));
        };
        tools.python(&Requirement {
            worker: self.name(),
            packages: Packages::Of(interpreter),
            environment: &[("ENABLE_TILE", "1")],
            fix: HOW_TO_GET_IT,
        })
    }
}

impl Frontend for TritonTileIr {
    fn name(&self) -> &'static str {
        "triton-tileir"
    }

    fn axes(&self) -> &'static [Axis] {
        &[axis::NUM_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS]
    }

    fn shapes(&self) -> Shapes {
        Shapes::Tiles
    }

    fn is_optional(&self, choices: &ToolChoices) -> bool {
        choices.triton_tileir_python.is_none()
    }

    fn own_assembler(&self, _: &Tables) -> Option<Assembler> {
        Some(Assembler::TileIrAs)
    }

    fn set_up(&self, tools: &Toolchain) -> tilespill_core::Result<()> {
        self.python(tools).map(drop)
    }

    fn emit(&self, context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
        let problem = order.problem.ok_or_else(|| order.not_written_for(self))?;
        tiled::check_target(self.name(), order, &[Suffix::Plain])?;
        let python = self.python(context.tools)?;
        // This back end takes its math mode from the environment.
        let switch = |axis| if order.params.flag(axis) { "1" } else { "0" };
        let variables =
            vec![("TILEIR_ENABLE_APPROX", switch(axis::APPROX)), ("TILEIR_ENABLE_FTZ", switch(axis::FTZ))];
        let mut request = tiled::request(order, problem, &OPTIONS);
        // It has no way to give no hint: its default is 1. Stating that keeps it so in every release.
        request["options"]["occupancy"] = json!(order.params.get(axis::OCCUPANCY_HINT).unwrap_or(1));
        let task = Task { name: self.name(), python: &python, variables, request };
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
}
