//! Fills a row from its cubin, or failing that from its assembler's log.

use crate::row::{Row, Status};
use crate::{artifacts::Artifacts, confirm, predict};
use tilespill_core::figures::{digest, local_memory};
use tilespill_core::tool_output::ptxas_log::{self, Reported};
use tilespill_core::{Figure, Figures, Kernel, Stated, cost::assumed::Assumed, files, workload::Workload};
use tilespill_cubin::{Cubin, DynamicShared, Kernel as KernelCode, lines::Lines};
use tilespill_motifs::params as axis;
use tilespill_ptx::scan::{Module, threads_in};

/// A message lists at most this many of a cubin's kernels.
const NAMES_SHOWN: usize = 20;

const NO_WORKLOAD: &str = "it is not a built-in motif, and its sweep file names no `workload`";
const NO_CUBIN: &str =
    "the driver's JIT gave no cubin, only its log; install CUPTI, or name it in TILESPILL_CUPTI";

/// The status that a row ends with, and why.
type Stop = (Status, String);

/// `log` is the assembler's own report, where it gives one.
pub fn describe(row: &mut Row, cubin: &[u8], log: Option<&str>, artifacts: Artifacts<'_>) {
    if let Err((status, message)) = try_describe(row, cubin, log, artifacts) {
        row.stop(status, message);
    }
}

fn try_describe(
    row: &mut Row,
    bytes: &[u8],
    log: Option<&str>,
    artifacts: Artifacts<'_>,
) -> Result<(), Stop> {
    let cubin = Cubin::parse(bytes)
        .map_err(|error| (Status::BuildFailed, format!("the cubin is unreadable: {error}")))?;
    let kernel = choose_kernel(row, &cubin).map_err(|why| (Status::BuildFailed, why))?;
    row.symbol = Some(kernel.name.into());
    if let Some(launch) = &mut row.launch {
        launch.symbol = kernel.name.into();
    }
    row.target = Some(cubin.target);
    row.digest = Some(digest(kernel));
    row.assembler_version.clone_from(&cubin.assembler_version);
    row.figures.origin = Figure::Known(kernel.origin);
    if let Some(why) = confirm::mislabel(&row.point, kernel) {
        return Err((Status::Mislabelled, why));
    }
    if cubin.target.sm != row.point.arch.sm {
        return Err((
            Status::Mislabelled,
            format!("the cubin is for {}, not {}", cubin.target, row.point.arch),
        ));
    }

    let is_users = row.point.is_users_code();
    let workload = usable_workload(row, kernel, is_users, artifacts);
    // A user's kernel may well differ from its motif's. A workload that was written for it must fit.
    let is_written_for_it = row.launch.is_none() && row.workload.is_some();
    if is_written_for_it && let Err(why) = &workload {
        return Err((Status::BuildFailed, why.clone()));
    }
    let stated = stated(row, workload.as_ref().ok(), is_users);
    let mut read = Kernel::of(kernel, cubin.target, "", stated, &Lines::default());
    add_roles(&mut read, row, artifacts);
    if let Some(log) = log {
        match ptxas_log::parse(log).into_iter().find(|entry| entry.name == kernel.name) {
            Some(reported) => {
                read.add_report(&reported);
                cross_check(row, &read.figures, reported);
            }
            None => row.warn("the assembler's log has no report on this kernel to compare with".into()),
        }
    }
    row.figures = read.figures;

    row.status = Status::Ok;
    row.message = None;
    row.timing = Figure::unknown(workload.as_ref().err().map_or("not measured", String::as_str));
    row.profile = Figure::unknown("not profiled");
    if !row.peak_live_registers.is_known() {
        row.peak_live_registers = Figure::unknown("not asked for");
    }
    if workload.is_err() {
        row.launch = None;
        row.workload = None;
    }
    add_prediction(row, kernel, workload.as_ref().ok());

    if is_users {
        warn_of_callees(row, kernel);
    } else {
        for warning in confirm::departures_in_code(kernel, &row.point.params) {
            row.warn(warning);
        }
    }
    require_what_was_asked(row)
}

/// For a JIT that compiled the row's PTX, and whose cubin could not be had.
pub fn describe_from_log(row: &mut Row, log: &str, artifacts: Artifacts<'_>) {
    let mut reports = ptxas_log::parse(log);
    reports.retain(|report| row.symbol.as_ref().is_none_or(|symbol| *symbol == report.name));
    let only = if reports.len() == 1 { reports.pop() } else { None };
    if let Some(report) = &only {
        row.symbol = Some(report.name.clone());
    }
    if row.symbol.is_none() {
        return row.stop(Status::BuildFailed, format!("its kernel is not named, and {NO_CUBIN}"));
    }
    let workload = row.workload.as_ref().and_then(|stored| artifacts.workload(stored));
    row.target = Some(row.point.arch);
    row.figures = Figures::unknown(NO_CUBIN);
    if let Some(report) = only {
        let stated = stated(row, workload.as_ref(), row.point.is_users_code());
        row.figures.take_from_log(&report, row.target, stated);
        row.set_notices(report.notices);
    }
    row.status = Status::Ok;
    row.message = None;
    row.timing = Figure::unknown(if workload.is_some() { "not measured" } else { NO_WORKLOAD });
    row.profile = Figure::unknown("not profiled");
    row.peak_live_registers = Figure::unknown(NO_CUBIN);
    row.live_values = Figure::unknown(NO_CUBIN);
    row.predicted_spill_instructions = Figure::unknown(NO_CUBIN);
    row.warn(NO_CUBIN.into());
    if let Err((status, message)) = require_what_was_asked(row) {
        row.stop(status, message);
    }
}

/// The kernel must be able to launch, and its limits must have taken effect.
fn require_what_was_asked(row: &Row) -> Result<(), Stop> {
    if let Some(problem) = &row.figures.launch_problem {
        return Err((Status::Unsupported, format!("it cannot launch: {problem}")));
    }
    let were_limits_applied = !row.point.is_built_by_a_command();
    match confirm::limit_without_effect(&row.figures, &row.point.params) {
        Some(problem) if were_limits_applied => Err((Status::Unsupported, problem)),
        _ => Ok(()),
    }
}

fn choose_kernel<'c, 'a>(row: &Row, cubin: &'c Cubin<'a>) -> Result<&'c KernelCode<'a>, String> {
    if let Some(named) = row.symbol.as_ref().and_then(|symbol| cubin.kernel(symbol)) {
        return Ok(named);
    }
    // A lone kernel of the wrong origin is taken too, so that the row can say what is really wrong.
    if let [only] = &cubin.kernels[..]
        && (row.symbol.is_none() || confirm::mislabel(&row.point, only).is_some())
    {
        return Ok(only);
    }
    let names: Vec<&str> = cubin.kernels.iter().map(|kernel| kernel.name).take(NAMES_SHOWN).collect();
    Err(format!("the cubin's kernels are [{}]; name one with `kernel` in [command]", names.join(", ")))
}

/// The row's workload, or why this kernel cannot be run on it.
fn usable_workload(
    row: &Row,
    kernel: &KernelCode<'_>,
    is_users: bool,
    artifacts: Artifacts<'_>,
) -> Result<Workload, String> {
    let stored = row.workload.as_ref().ok_or(NO_WORKLOAD)?;
    let workload =
        artifacts.workload(stored).ok_or("its workload is missing; run the sweep again to restore it")?;
    workload.fits(&kernel.parameter_bytes)?;
    let lacks_its_shared_memory =
        kernel.dynamic_shared == DynamicShared::Used && workload.launch.dynamic_shared_bytes == 0;
    if is_users && lacks_its_shared_memory {
        return Err(
            "it uses dynamic shared memory, and is given none; state that in its sweep file or its workload"
                .into(),
        );
    }
    Ok(workload)
}

/// What is known of the launch besides the cubin.
fn stated(row: &Row, workload: Option<&Workload>, is_users: bool) -> Stated {
    let mut stated = Stated {
        threads: row.point.params.get(axis::THREADS),
        dynamic_shared_bytes: row.stated_dynamic_shared,
        tensor_memory_columns: None,
    };
    match (&row.launch, workload) {
        (Some(launch), _) if !is_users || workload.is_some() => {
            stated.dynamic_shared_bytes = Some(launch.dynamic_shared_bytes);
        }
        (None, Some(own)) => {
            stated.threads = Some(threads_in(own.launch.block));
            stated.dynamic_shared_bytes = Some(own.launch.dynamic_shared_bytes);
        }
        _ => {}
    }
    stated
}

/// The PTX is read only for a kernel whose warps trade registers.
fn add_roles(kernel: &mut Kernel, row: &Row, artifacts: Artifacts<'_>) {
    let stored = row.ptx.as_ref().filter(|_| kernel.split.is_some());
    let ptx = files::decode(&stored.and_then(|stored| artifacts.intact(stored)).unwrap_or_default());
    let module = Module::new(&ptx);
    if let Some(entry) = module.entry(&kernel.name) {
        kernel.add_roles(&module, &entry);
    }
}

/// Compares what was read from the cubin with what the assembler said.
fn cross_check(row: &mut Row, figures: &Figures, reported: Reported) {
    let spills = reported.frame.and_then(|frame| frame.spills);
    let said_stack = reported.frame.map(|frame| frame.stack_bytes);
    let pairs = [
        ("registers", figures.registers.value(), reported.usage.map(|usage| usage.registers)),
        ("stack_bytes", figures.stack_bytes.value(), said_stack),
        ("spill_store_bytes", figures.spill_store_bytes.value(), spills.map(|spills| spills.store_bytes)),
        ("spill_load_bytes", figures.spill_load_bytes.value(), spills.map(|spills| spills.load_bytes)),
    ];
    for (field, read, said) in pairs {
        if let (Some(read), Some(said)) = (read, said)
            && read != said
        {
            row.warn(format!("{field} is {read} in the cubin and {said} in the assembler's report"));
        }
    }
    row.set_notices(reported.notices);
}

/// Only a motif says how many values are live, and how much work its loops do.
fn add_prediction(row: &mut Row, kernel: &KernelCode<'_>, workload: Option<&Workload>) {
    let problem = row.point.problem().filter(|_| row.launch.is_some());
    let (Some(problem), Some(threads)) = (problem, row.figures.threads.value()) else {
        row.live_values = Figure::unknown("its work is not known");
        row.predicted_spill_instructions = Figure::unknown("its work is not known");
        row.predicted_slowdown = Figure::unknown("its work is not known");
        row.assumed_traffic = Assumed::of(kernel, workload);
        return;
    };
    let warps = row.point.params.number(axis::NUM_CTAS) * predict::worker_warps(kernel, &problem, threads);
    row.live_values = Figure::Known(problem.block_values.div_ceil(32 * warps));
    let runs = predict::Runs::of(kernel, &problem, warps);
    row.predicted_spill_instructions = runs.spill_instructions().into();
    row.predicted_traffic = runs.executed(&problem).ok();
}

/// A row's spills are the entry's own, as `ptxas -v` counts them.
fn warn_of_callees(row: &mut Row, kernel: &KernelCode<'_>) {
    for callee in &kernel.callees {
        let [stores, loads] = local_memory::callee_spills(&callee.body);
        if !stores.plus(&loads).is_positive().is_false() {
            row.warn(format!(
                "its callee {} spills {stores} bytes of stores, which its own figures omit",
                callee.name
            ));
        }
    }
}
