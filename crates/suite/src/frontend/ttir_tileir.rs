//! `ttir-tileir`: stock Triton as far as TTIR, then TileSpill's lowering into NVIDIA's tileiras.

use super::interface::{Compiled, Context, Emitted, Frontend, Order, SourceBuilder};
use super::triton;
use super::{language::SourceLanguage, language::python::Importer, source::order::SourceOrder, tiled};
use tilespill_core::{Failure, Toolchain, build::tile_ir, files, toolchain::python_worker::Task};
use tilespill_motifs::launch::{Arg, Launch};
use tilespill_motifs::params::{self as axis, Domain};
use tilespill_motifs::{Axis, Params, problem::Shapes};
use tilespill_ptx::Suffix;
use tilespill_ttir::{Flush, Options, Padding, Rule};

const LEAVE_OUT: Axis = Axis::new(
    "leave_out",
    Domain::Words(&[
        "nothing",
        Rule::NAMES[0],
        Rule::NAMES[1],
        Rule::NAMES[2],
        Rule::NAMES[3],
        Rule::NAMES[4],
    ]),
)
.only_if_named();
const NO_ALIAS: Axis = Axis::new("no_alias", Domain::Flag { default: false }).only_if_named();
const PADDING: Axis = Axis::new("padding", Domain::Words(&Padding::NAMES)).only_if_named();
const OPTIONS: [(&str, Axis); 1] = [("num_stages", triton::NUM_STAGES)];

const NAME: &str = "ttir-tileir";
const AXES: &[Axis] = &[
    axis::NUM_WORKER_WARPS,
    axis::OCCUPANCY_HINT,
    axis::NUM_CTAS,
    LEAVE_OUT,
    NO_ALIAS,
    PADDING,
    triton::NUM_STAGES,
];

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: AXES,
    shapes: Shapes::Tiles,
    ends_in_tileiras: true,
    set_up: |tools| {
        triton::python(tools, NAME)?;
        tools.tileiras().map(drop)
    },
    emit,
    for_sources: Some(SourceBuilder {
        language: SourceLanguage::Python(importer),
        axes: AXES,
        emit: emit_source,
    }),
};

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let problem = order.problem.ok_or_else(|| order.not_written_for(NAME))?;
    tiled::check_arch(NAME, order.arch, order.params, &[Suffix::Plain])?;
    let python = triton::python(context.tools, NAME)?;
    let request = tiled::request(order, problem, &OPTIONS);
    let task = Task { name: NAME, python: &python, variables: Vec::new(), request };
    let (built, ttir) = context.workers.compile(&task, context.tools)?;
    let options = Options {
        num_stages: built.stages,
        // Each array of a motif is an allocation of its own.
        no_alias: !order.params.has(NO_ALIAS) || order.params.flag(NO_ALIAS),
        host_padding: padding(order.params).or(Some(Padding::Zero)),
        ..options(order.params, order.arch.sm)
    };
    let tile_ir::LoweredCubin { symbol, cubin, warnings } =
        tile_ir::build(context.tools, &files::decode(&ttir), &options)?;

    let mut args = Vec::new();
    for (index, array) in problem.arrays.iter().enumerate() {
        args.push(Arg::Array(index));
        if order.params.uses_descriptors() {
            args.extend(tiled::descriptor_shape(array));
        }
    }
    let launch = Launch::with_arrays(&symbol, problem, 1, args);
    let compiler = format!("{}, tileiras {}", python.version, context.tools.tileiras()?.version);
    let flags = tile_ir::FLAGS.map(String::from).into();
    let emitted = Emitted::of_motif(Compiled::Cubin(cubin), launch, compiler, flags);
    Ok(Emitted { ttir_hash: built.ttir_hash, warnings, ..emitted })
}

fn importer(tools: &Toolchain) -> tilespill_core::Result<Importer> {
    Ok(Importer { name: NAME, python: triton::python(tools, NAME)?, options: &OPTIONS })
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    tiled::check_arch(NAME, order.arch, &order.knobs, &[Suffix::Plain])?;
    let importer = importer(context.tools)?;
    let (built, ttir) = importer.compile(context, importer.request(order)?)?;
    let workload = tiled::tile_ir_workload(order)?;
    let options = Options {
        num_stages: built.stages,
        no_alias: order.knobs.flag(NO_ALIAS),
        // With no workload it is never launched.
        host_padding: padding(&order.knobs).or(workload.is_none().then_some(Padding::Zero)),
        ..options(&order.knobs, order.arch.sm)
    };
    let tile_ir::LoweredCubin { symbol, cubin, warnings } =
        tile_ir::build(context.tools, &files::decode(&ttir), &options)?;

    let compiler = format!("{}, tileiras {}", importer.python.version, context.tools.tileiras()?.version);
    let flags = tile_ir::FLAGS.map(String::from).into();
    let emitted = Emitted::of_source(Compiled::Cubin(cubin), &symbol, workload, compiler, flags);
    Ok(Emitted { ttir_hash: built.ttir_hash, warnings, stated_dynamic_shared: Some(0), ..emitted })
}

fn padding(params: &Params) -> Option<Padding> {
    params.word(PADDING).and_then(Padding::named)
}

/// A point with no axis for the math mode gets Triton's default, as its PTX twin does.
fn options(params: &Params, sm: u32) -> Options {
    let mut options = Options {
        occupancy: params.get(axis::OCCUPANCY_HINT),
        num_ctas: params.number(axis::NUM_CTAS),
        worker_warps: params.get(axis::NUM_WORKER_WARPS),
        left_out: params.word(LEAVE_OUT).and_then(Rule::named).into_iter().collect(),
        ..Options::for_sm(sm)
    };
    if params.has(axis::APPROX) {
        options.approx = params.flag(axis::APPROX);
    }
    if params.has(axis::FTZ) {
        options.flush = if params.flag(axis::FTZ) { Flush::Everywhere } else { Flush::Nowhere };
    }
    options
}
