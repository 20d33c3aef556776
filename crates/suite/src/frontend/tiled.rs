//! What the front ends that write whole tiles in Python have in common.

use super::interface::{Compiled, Emitted, Order};
use super::source::{order::SourceOrder, workload};
use serde_json::{Value, json};
use std::sync::Arc;
use tilespill_core::toolchain::python::{Packages, Python, Requirement};
use tilespill_core::toolchain::{interpreter::Versions, python_worker::WorkerOutput};
use tilespill_core::workload::{Workload, shape::Shape};
use tilespill_core::{Failure, Toolchain, occupancy::TENSOR_MEMORY_COLUMNS};
use tilespill_motifs::launch::{Arg, Launch};
use tilespill_motifs::problem::{Array, Scalar};
use tilespill_motifs::{Axis, Params, Problem, params as axis};
use tilespill_ptx::{Arch, Suffix};

/// The user's interpreter if they named one, and else these pinned packages.
pub fn stock_python(
    tools: &Toolchain,
    worker: &'static str,
    pins: Vec<String>,
    versions: Versions,
) -> tilespill_core::Result<Arc<Python>> {
    tools.python(&Requirement {
        worker,
        packages: tools.choices.python.as_deref().map_or(Packages::Pinned(pins, versions), Packages::Of),
        // Set before Triton is imported, ENABLE_TILE=1 turns even an explicit CUDA target into Tile IR.
        environment: &[("ENABLE_TILE", "0")],
        fix: "install it for the interpreter that --python names, or leave --python out",
    })
}

/// `suffixes` are those that the compiler lets a sweep ask for.
pub fn check_arch(name: &str, arch: Arch, params: &Params, suffixes: &[Suffix]) -> Result<(), Failure> {
    let sm = arch.sm;
    let problem = if sm < 80 {
        format!("{name} needs sm_80 or later")
    } else if !suffixes.contains(&arch.suffix) {
        format!("{name} chooses its own suffix; write sm_{sm}")
    } else if sm < 90 && params.number(axis::NUM_CTAS) > 1 {
        "clusters need sm_90 or later".into()
    } else if sm < 90 && params.uses_descriptors() {
        "descriptors need TMA, which came with sm_90".into()
    } else {
        return Ok(());
    };
    Err(Failure::Unsupported(problem))
}

pub fn check_tensor_memory(built: &WorkerOutput) -> Result<(), Failure> {
    let columns = built.tensor_memory_columns;
    if columns > TENSOR_MEMORY_COLUMNS {
        return Err(Failure::CannotLaunch(format!("it needs {columns} columns of tensor memory")));
    }
    Ok(())
}

/// A request to a worker. Each of `options` is a compiler's option, with the axis that sets it.
pub fn request(order: &Order<'_>, problem: &Problem, options: &[(&str, Axis)]) -> Value {
    let params = order.params;
    let mut constants = json!(problem.constants);
    constants["APPROX"] = json!(params.flag(axis::APPROX));
    constants["DESCRIPTOR"] = json!(params.uses_descriptors());
    constants["FTZ"] = json!(false);
    let array = |array: &Array| json!({"element": array.element, "tile": array.tile});
    let scalar = |scalar: &Scalar| match scalar {
        Scalar::Count(count) => json!({"kind": "u32", "multiple_of_16": count.is_multiple_of(16)}),
        Scalar::Random(_) => json!({"kind": "f32", "multiple_of_16": false}),
    };
    json!({
        "motif": order.motif,
        "sm": order.arch.sm,
        "constants": constants,
        "options": self::options(params, options),
        "arrays": problem.arrays.iter().map(array).collect::<Value>(),
        "scalars": problem.scalars.iter().map(scalar).collect::<Value>(),
    })
}

/// Those of a compiler's options whose axes the point sets.
pub fn options(params: &Params, all: &[(&str, Axis)]) -> Value {
    let mut set = json!({});
    for &(option, axis) in all {
        if let Some(value) = params.get(axis) {
            set[option] = json!(value);
        }
    }
    set
}

/// What follows a descriptor among Triton's arguments: 32-bit sides, then 64-bit strides.
pub fn descriptor_shape(array: &Array) -> impl Iterator<Item = Arg> {
    let sides = array.shape.iter().copied().map(Arg::U32);
    sides.chain(array.strides().into_iter().map(|stride| Arg::U64(stride.into())))
}

/// A cubin of tileiras, which is launched with a block of 1. `args` are those of the arrays.
pub fn from_tileiras(
    built: WorkerOutput,
    cubin: Vec<u8>,
    problem: &Problem,
    args: Vec<Arg>,
    python: &Python,
) -> Emitted {
    let launch = Launch::with_arrays(&built.symbol, problem, 1, args);
    let flags = tileiras_flags(&built);
    let emitted = Emitted::of_motif(Compiled::Cubin(cubin), launch, python.version.clone(), flags);
    Emitted { ttir_hash: built.ttir_hash, ..emitted }
}

/// Remarks go to a scratch file, and do not shape the code.
pub fn tileiras_flags(built: &WorkerOutput) -> Vec<String> {
    built.flags.iter().filter(|flag| !flag.starts_with("--remark")).cloned().collect()
}

/// A user's workload for a cubin of tileiras, which is launched with a block of 1 whatever the file says.
pub fn tile_ir_workload(order: &SourceOrder<'_>) -> Result<Option<Workload>, Failure> {
    let Some(mut workload) = workload::read(order, Some(1))? else { return Ok(None) };
    workload.launch = Shape { block: [1, 1, 1], cluster: None, dynamic_shared_bytes: 0, ..workload.launch };
    Ok(Some(workload))
}
