//! From what was heard of a program to its rows and `capture.json`.

use super::{state::CaptureState, usage::ShapeKey};
use tilespill_core::text;
use tilespill_core::workload::shape::{Attributes, Shape};
use tilespill_core::{Assembler, Figure, Result, files, kernel::names::demangle, statistics::significant};
use tilespill_motifs::Params;
use tilespill_motifs::params::{THREADS, Value};
use tilespill_ptx::{Arch, scan::threads_in};
use tilespill_record::protocol;
use tilespill_store::captured::{Capture, Captured, CapturedKernel, Identity};
use tilespill_store::{Point, Row, Status};

const FRONTEND: &str = "captured";
/// A demangled template can run to kilobytes.
const MOST_NAME_BYTES: usize = 100;
const DISCARDED: &str =
    "an autotuner tried it and chose another config; --keep-discarded treats it as any other";
const ONLY_IN_GRAPHS: &str = "it was launched only through graphs; launch it once outside them";
const NO_CUBIN: &str = "CUPTI did not hand over the cubin that the driver made of its PTX";

pub fn record_all(state: &mut CaptureState<'_>) -> Result<Capture> {
    let mut kernels = Vec::new();
    for index in 0..state.usage.kernels.len() {
        let is_discarded = state.budget.is_discarded(&state.usage, index);
        if is_discarded {
            state.replace_recording(index, None);
        }
        let mut kernel = captured(state, index);
        if is_discarded {
            kernel.status = Captured::Discarded;
            kernel.message = Some(DISCARDED.into());
        }
        state.folder.record(&row_of(&kernel, &state.usage.kernels[index].key, state)?)?;
        kernels.push(kernel);
    }
    kernels.sort_by(|one, other| other.gpu_us.least().total_cmp(&one.gpu_us.least()));
    Ok(Capture {
        kernels,
        other_us: state.usage.other_nanoseconds as f64 / 1e3,
        cut_short: state.cut_short.clone(),
    })
}

fn captured(state: &CaptureState<'_>, index: usize) -> CapturedKernel {
    let kernel = &state.usage.kernels[index];
    let key = &kernel.key;
    let code = state.code_of(key);
    let lacks_its_cubin = code.is_some_and(|code| code.cubin.is_none());
    let why_not = match &kernel.recording {
        Some(_) => lacks_its_cubin.then(|| NO_CUBIN.into()),
        None => Some(kernel.why_not.clone().unwrap_or(ONLY_IN_GRAPHS.into())),
    };
    CapturedKernel {
        identity: Identity {
            id: point_of(key).id(),
            name: demangle(&key.symbol).to_string(),
            symbol: key.symbol.clone(),
            code: key.code.clone().ok(),
            gpu: key.gpu.clone(),
            launch: launch_of(key.shape),
        },
        calls: kernel.calls,
        gpu_us: Figure::or_unknown(
            kernel.gpu_us().map(significant),
            "CUPTI gave no time for any of its launches",
        ),
        status: if why_not.is_none() { Captured::Recorded } else { Captured::Skipped },
        occupancy_asked: Some(state.usage.occupancy_asked.contains(&key.symbol)),
        recording: kernel.recording.clone().filter(|_| why_not.is_none()),
        message: why_not,
        source: code.and_then(|code| code.source_of(&key.symbol)).cloned(),
    }
}

fn launch_of(shape: protocol::Shape) -> Shape {
    let protocol::Shape { grid, block, dynamic_shared_bytes, cluster, cooperative } = shape;
    Shape {
        grid,
        block,
        cluster,
        dynamic_shared_bytes,
        attributes: Attributes { cooperative, ..Attributes::default() },
    }
}

/// Its size is its blocks. `site` tells it from all others of its name.
fn point_of(key: &ShapeKey) -> Point {
    let launch = launch_of(key.shape);
    let mut motif = text::shortened(&demangle(&key.symbol), MOST_NAME_BYTES);
    if tilespill_motifs::find(&motif).is_some() {
        motif += " (yours)";
    }
    let site =
        files::short_digest(&[files::json_line(&(&key.symbol, &key.code, &key.gpu, launch)).as_bytes()]);
    let params = Params::default()
        .with_size(launch.blocks() as u32)
        .with(THREADS.name, Value::Number(threads_in(launch.block).into()))
        .with("site", Value::Word(site[..8].into()));
    Point {
        motif,
        frontend: FRONTEND.into(),
        arch: Arch::plain(key.sm),
        assembler: Assembler::Command,
        params,
    }
}

fn row_of(kernel: &CapturedKernel, key: &ShapeKey, state: &CaptureState<'_>) -> Result<Row> {
    let folder = state.folder;
    let mut row = Row::new(point_of(key));
    row.symbol = Some(key.symbol.clone());
    row.stated_dynamic_shared = Some(key.shape.dynamic_shared_bytes);
    let code = state.code_of(key);
    let Some(cubin) = code.and_then(|code| code.cubin.as_ref()) else {
        row.stop(Status::Unsupported, key.code.as_ref().err().map_or(NO_CUBIN, String::as_str));
        return Ok(row);
    };
    row.ptx = code.and_then(|code| code.ptx.clone()).filter(|_| kernel.source.is_some());
    let workload = kernel.recording.as_ref().map(|recording| recording.workload(kernel.identity.launch));
    if let Some(workload) = workload.filter(|workload| workload.validate().is_ok()) {
        row.workload = Some(folder.artifacts().keep_own_workload(&workload)?);
    }
    folder.attach(&mut row, &folder.artifacts().read(cubin)?, None)?;
    if row.is_ok() && row.workload.is_none() {
        row.timing =
            Figure::unknown(kernel.message.as_deref().unwrap_or("its recorded launch changed nothing"));
    }
    Ok(row)
}
