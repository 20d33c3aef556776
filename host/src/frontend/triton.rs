//! `triton`: stock Triton as far as PTX, which then goes through the sweep's assemblers.

use super::interface::{Compiled, Context, Emitted, Frontend, Order};
use super::python_worker::{Built, Task, without_folders};
use super::{tiled, tuning};
use crate::assemble::Failure;
use crate::base::files;
use crate::motif::launch::{Arg, Launch};
use crate::motif::params::{self as axis, Axis, Params};
use crate::motif::problem::{Problem, Shapes};
use crate::occupancy::register_budget;
use crate::toolchain::{Toolchain, python::Python};
use serde_json::{Value, json};
use std::sync::Arc;
use tilespill_ptx::{Suffix, scan::Module};

const PINNED: &str = "triton==3.9.0";

pub struct Triton;

/// Stock Triton, for the front end of this name.
pub fn python(tools: &Toolchain, frontend: &'static str) -> crate::Result<Arc<Python>> {
    tiled::stock_python(tools, frontend, vec![PINNED.into()])
}

impl Frontend for Triton {
    fn name(&self) -> &'static str {
        "triton"
    }

    fn axes(&self) -> &'static [Axis] {
        &[axis::NUM_WARPS, axis::MAX_REGS, axis::MIN_BLOCKS_UNSET, axis::NUM_CTAS, axis::OWN_FLAGS]
    }

    fn shapes(&self) -> Shapes {
        Shapes::Tiles
    }

    fn set_up(&self, tools: &Toolchain) -> crate::Result<()> {
        python(tools, self.name()).map(drop)
    }

    fn emit(&self, context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
        let problem = order.problem.ok_or_else(|| order.not_written_for(self))?;
        let params = order.params;
        tiled::check_target(self.name(), order, &[Suffix::Plain, Suffix::Specific])?;
        let python = python(context.tools, self.name())?;
        let task = Task {
            name: self.name(),
            python: &python,
            variables: Vec::new(),
            request: request(order, problem),
        };
        let (built, ptx) = context.workers.compile(&task, context.tools)?;
        tiled::check_tensor_memory(&built)?;

        let mut text = without_folders(&files::decode(&ptx));
        let target =
            Module::new(&text).target().ok_or_else(|| Failure::Build("Triton wrote no PTX".into()))?;
        // Triton has no switch for `min_blocks` or `ftz`. Its own `maxnreg` has already been applied.
        if params.get(axis::MIN_BLOCKS).is_some() || params.flag(axis::FTZ) {
            text = tuning::with_limits(&text, params, order.arch)?;
        }
        let launch = launch(&built, problem, params);
        let ptxas_flags = if params.flag(axis::OWN_FLAGS) { built.flags } else { Vec::new() };
        let compiled = Compiled::Ptx { text, target, ptxas_flags };
        let emitted = Emitted::of_motif(compiled, launch, python.version.clone(), Vec::new());
        Ok(Emitted { ttir_hash: built.ttir_hash, ..emitted })
    }
}

fn request(order: &Order<'_>, problem: &Problem) -> Value {
    let params = order.params;
    let mut request =
        tiled::request(order, problem, &[("num_warps", axis::NUM_WARPS), ("num_ctas", axis::NUM_CTAS)]);
    if let Some(cap) = params.get(axis::MAX_REGS) {
        // `maxnreg` overrides the launch bounds, so a cap above their budget would not launch.
        request["options"]["maxnreg"] = json!(cap.min(register_budget(params.nominal_threads(), 1)));
    }
    if params.has(axis::APPROX) {
        // Left alone, Triton takes the forms of libdevice's functions that flush denormals.
        request["options"]["enable_reflect_ftz"] = json!(params.flag(axis::FTZ));
    }
    request
}

fn launch(built: &Built, problem: &Problem, params: &Params) -> Launch {
    let mut args = Vec::new();
    for (index, array) in problem.arrays.iter().enumerate() {
        if !params.uses_descriptors() {
            args.push(Arg::Array(index));
        } else if let Some(map) = built.tensor_maps.get(index) {
            // Without a map the arguments will not fit the kernel, and the row will say so.
            args.push(Arg::TensorMap { array: index, tile: map.block_size.clone(), swizzle: map.swizzle });
            args.extend(tiled::descriptor_shape(array));
        }
    }
    let mut launch = Launch::with_arrays(&built.symbol, problem, 32 * built.warps, args);
    // Two hidden scratch pointers, which these kernels do not use.
    launch.args.extend([Arg::U64(0), Arg::U64(0)]);
    launch.dynamic_shared_bytes = built.shared_bytes;
    launch.cluster = params.number(axis::NUM_CTAS);
    launch.grid[0] *= launch.cluster;
    launch
}
