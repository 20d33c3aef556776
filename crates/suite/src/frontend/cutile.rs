//! `tileir`: cuTile, and then tileiras.
//!
//! Under tileiras 13.2 the motifs check their bounds, and under cuda-tile 1.3 `softmax` has no `approx`. Tile
//! IR's exact `exp` cannot flush denormals, so `softmax` with `ftz` gets a warning about its math mode.

use super::interface::{Compiled, Context, Emitted, Frontend, Order, SourceBuilder};
use super::{language::SourceLanguage, language::python::Importer, source::order::SourceOrder};
use super::{source::signature::Type, tiled};
use serde_json::json;
use std::sync::Arc;
use tilespill_core::workload::argument::{Argument, Content, Field};
use tilespill_core::{Failure, Toolchain, toolchain::interpreter::Versions, toolchain::python::Python};
use tilespill_core::{toolchain::python_worker::Task, toolchain::tileiras, workload::Workload};
use tilespill_motifs::{Axis, launch::Arg, params as axis, problem::Shapes};
use tilespill_ptx::Suffix;

const PINNED: [&str; 2] = ["cuda-tile==1.9.0", "typing-extensions==4.16.0"];
const OPTIONS: [(&str, Axis); 3] = [
    ("num_worker_warps", axis::NUM_WORKER_WARPS),
    ("occupancy", axis::OCCUPANCY_HINT),
    ("num_ctas", axis::NUM_CTAS),
];

const NAME: &str = "tileir";
const AXES: &[Axis] = &[axis::NUM_WORKER_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS];

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: AXES,
    shapes: Shapes::Tiles,
    ends_in_tileiras: true,
    set_up: |tools| python(tools).map(drop),
    emit,
    for_sources: Some(SourceBuilder {
        language: SourceLanguage::Python(importer),
        axes: AXES,
        emit: emit_source,
    }),
};

fn python(tools: &Toolchain) -> tilespill_core::Result<Arc<Python>> {
    let mut pins = PINNED.map(String::from).to_vec();
    pins.extend(tileiras::pins());
    tiled::stock_python(tools, NAME, pins, Versions::OF_CUTILE)
}

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let problem = order.problem.ok_or_else(|| order.not_written_for(NAME))?;
    tiled::check_arch(NAME, order.arch, order.params, &[Suffix::Plain])?;
    let python = python(context.tools)?;
    let mut request = tiled::request(order, problem, &OPTIONS);
    // In cuTile, each operation says whether it flushes denormals.
    request["constants"]["FTZ"] = json!(order.params.flag(axis::FTZ));
    let task = Task { name: NAME, python: &python, variables: Vec::new(), request };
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

fn importer(tools: &Toolchain) -> tilespill_core::Result<Importer> {
    Ok(Importer { name: NAME, python: python(tools)?, options: &OPTIONS })
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    tiled::check_arch(NAME, order.arch, &order.knobs, &[Suffix::Plain])?;
    let importer = importer(context.tools)?;
    let (built, cubin) = importer.compile(context, importer.request(order)?)?;

    let mut workload = tiled::tile_ir_workload(order)?;
    if let Some(workload) = &mut workload {
        workload.arguments = with_array_shapes(workload, &built.arguments, order)?;
    }
    let compiler = importer.python.version.clone();
    let flags = tiled::tileiras_flags(&built);
    let emitted = Emitted::of_source(Compiled::Cubin(cubin), &built.symbol, workload, compiler, flags);
    Ok(Emitted { stated_dynamic_shared: Some(0), ..emitted })
}

/// A user's workload passes an array as a pointer to a buffer. The kernel wants its sides and strides after that.
fn with_array_shapes(
    workload: &Workload,
    names: &[String],
    order: &SourceOrder<'_>,
) -> Result<Vec<Argument>, Failure> {
    if workload.arguments.len() != names.len() {
        let given = workload.arguments.len();
        return Err(Failure::Build(format!(
            "the kernel takes {}, and its workload gives {given} arguments",
            names.join(", ")
        )));
    }
    let types = order.types()?;
    let mut arguments = Vec::new();
    for (argument, name) in workload.arguments.iter().zip(names) {
        arguments.push(argument.clone());
        if let Some(&Type::Pointer { rank, alignment, .. }) = types.get(name.as_str()) {
            let numbers = sides_and_strides(workload, argument, rank, alignment)
                .map_err(|needed| Failure::Build(format!("its workload must give `{name}` {needed}")))?;
            arguments
                .extend(numbers.into_iter().map(|number| Content::Bytes(number.to_le_bytes().into()).into()));
        }
    }
    Ok(arguments)
}

/// An error says what the argument would have to be.
fn sides_and_strides(
    workload: &Workload,
    argument: &Argument,
    rank: usize,
    alignment: u32,
) -> Result<Vec<i32>, String> {
    let buffer = match &argument.fields[..] {
        [Field { content: Content::Pointer(pointer), .. }] if pointer.offset == 0 => {
            workload.buffers.iter().find(|buffer| buffer.name == pointer.buffer)
        }
        _ => None,
    };
    let sides = &buffer.ok_or("a pointer to the start of a buffer")?.shape;
    if sides.len() != rank {
        return Err(format!("a buffer whose shape has {rank} sides, as the signature says"));
    }
    if !sides[rank - 1].is_multiple_of(alignment.into()) {
        return Err(format!("rows of a multiple of {alignment} elements, unless its type ends in `:1`"));
    }
    let strides = (1..=rank).map(|inner| sides[inner..].iter().product());
    let numbers = sides.iter().copied().chain(strides).map(i32::try_from);
    numbers.collect::<Result<_, _>>().map_err(|_| "a buffer whose sides and strides fit 32 bits".into())
}
