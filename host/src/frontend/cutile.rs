//! `tileir`: cuTile, and then tileiras.

use super::interface::{Context, Emitted, Frontend, Order};
use super::{python_worker::Task, settings::Tables, tiled};
use crate::assemble::{Assembler, Failure};
use crate::motif::params::{self as axis, Axis};
use crate::motif::{launch::Arg, problem::Shapes};
use crate::toolchain::{Toolchain, python::Python, tileiras};
use serde_json::json;
use std::sync::Arc;
use tilespill_ptx::Suffix;

const PINNED: [&str; 2] = ["cuda-tile==1.7.0", "typing-extensions==4.16.0"];
const OPTIONS: [(&str, Axis); 3] = [
    ("num_worker_warps", axis::NUM_WORKER_WARPS),
    ("occupancy", axis::OCCUPANCY_HINT),
    ("num_ctas", axis::NUM_CTAS),
];

pub struct CuTile;

impl CuTile {
    fn python(&self, tools: &Toolchain) -> crate::Result<Arc<Python>> {
        let mut pins = PINNED.map(String::from).to_vec();
        pins.extend(tileiras::pins());
        tiled::stock_python(tools, self.name(), pins)
    }
}

impl Frontend for CuTile {
    fn name(&self) -> &'static str {
        "tileir"
    }

    fn axes(&self) -> &'static [Axis] {
        &[axis::NUM_WORKER_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS]
    }

    fn shapes(&self) -> Shapes {
        Shapes::Tiles
    }

    fn own_assembler(&self, _: &Tables) -> Option<Assembler> {
        Some(Assembler::TileIrAs)
    }

    fn set_up(&self, tools: &Toolchain) -> crate::Result<()> {
        self.python(tools).map(drop)
    }

    fn emit(&self, context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
        let problem = order.problem.ok_or_else(|| order.not_written_for(self))?;
        tiled::check_target(self.name(), order, &[Suffix::Plain])?;
        let python = self.python(context.tools)?;
        let mut request = tiled::request(order, problem, &OPTIONS);
        // In cuTile, each operation says whether it flushes denormals.
        request["constants"]["FTZ"] = json!(order.params.flag(axis::FTZ));
        let task = Task { name: self.name(), python: &python, variables: Vec::new(), request };
        let (built, cubin) = context.workers.compile(&task, context.tools)?;

        // An array is its pointer, its sides and its strides, with descriptors or without.
        let mut args = Vec::new();
        for (index, array) in problem.arrays.iter().enumerate() {
            args.push(Arg::Array(index));
            args.extend(array.shape.iter().copied().map(Arg::U32));
            args.extend(array.strides().into_iter().map(Arg::U32));
        }
        Ok(tiled::from_tileiras(built, cubin, problem, args, &python))
    }
}
