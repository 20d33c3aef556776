//! The measuring stage: compiles the JIT points, then checks and times all that this GPU can run.

mod jit;
mod rounds;
mod statistics;

use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::cubin::Cubin;
use crate::gpu::{Device, Fault, GpuInfo, Job, isolated::Isolated, launcher::Settings};
use crate::motif::params::NUM_CTAS;
use crate::motif::{Limit, Workload};
use crate::occupancy::Sm;
use crate::run::{Folder, Row, Samples, Status, Timing, environment::Stage, folder::locate};
use crate::toolchain::Toolchain;
use rounds::Measured;
use std::collections::{BTreeMap, BTreeSet};

/// About how many points are sampled in turn. A kill loses at most one such group.
const GROUP_POINTS: usize = 96;
/// With fewer waves than this, the last one's idle SMs can pass for a cost of spilling.
const FEW_WAVES: f64 = 3.0;
const LEAST_DATA_PER_L2: u64 = 8;

/// Refuses a GPU other than the one that the folder's measurements came from.
pub fn check_same_gpu(folder: &Folder, gpu: &GpuInfo) -> Result<()> {
    match folder.manifest.gpu().filter(|earlier| earlier.model() != gpu.model()) {
        Some(earlier) => Err(Error::input(
            folder.root.display(),
            format!("it was measured on {}, and this is {}", earlier.model(), gpu.model()),
            "measure into another folder: tilespill measure DIR --out NEW_DIR",
        )),
        None => Ok(()),
    }
}

/// Whether the row has a kernel that this GPU can launch.
pub fn runs_on(row: &Row, gpu: &GpuInfo) -> bool {
    row.launch.is_some() && row.target.is_some_and(|target| target.cubin_loads_on(gpu.arch))
}

/// The job for a row, if its cubin is still the one that was built.
pub fn job_for(folder: &Folder, row: &Row) -> Result<Job, (Status, String)> {
    let damaged = |problem: &str| {
        (Status::LaunchFailed, format!("its cubin {problem}; run the sweep again to restore it"))
    };
    let (stored, launch) =
        row.cubin.as_ref().zip(row.launch.clone()).ok_or_else(|| damaged("is not named"))?;
    let cubin = locate(&folder.root, stored).map_err(|_| damaged("is not in the folder"))?;
    if !folder.holds(stored) {
        let bytes = files::read(&cubin).unwrap_or_default();
        let mislabel = Cubin::parse(&bytes).ok().and_then(|parsed| row.mislabel(parsed.kernels.first()?));
        return Err(mislabel.map_or_else(|| damaged("has changed"), |why| (Status::Mislabelled, why)));
    }
    Ok(Job::Kernel { cubin, motif: row.point.motif.clone(), params: row.point.params.clone(), launch })
}

/// Times the rows that have no timing yet, and tries again those that failed to launch.
pub fn run(
    folder: &mut Folder,
    device: &mut Isolated,
    gpu: &GpuInfo,
    settings: Settings,
    tools: &Toolchain,
) -> Result<()> {
    check_same_gpu(folder, gpu)?;
    let rows = folder.rows();
    if !rows.iter().any(|row| runs_on(row, gpu) || jit::is_for(row, gpu)) {
        return skip(
            folder,
            &format!("no point can run on this {} ({1}); build for it with --arch {1}", gpu.name, gpu.arch),
        );
    }
    folder.begin(Stage {
        gpu: Some(gpu.clone()),
        seed: Some(settings.seed),
        ..Stage::begin("measure", tools)
    })?;
    jit::compile_all(folder, device, gpu, settings)?;
    let mut due = Vec::new();
    for mut row in folder.rows().into_iter().filter(|row| row.timing.is_none() && row.launch.is_some()) {
        match row.status {
            Status::Ok | Status::LaunchFailed if runs_on(&row, gpu) => due.push(row),
            Status::Ok => {
                row.unknown.insert("timing".into(), format!("compiled, not run: the GPU was {}", gpu.arch));
                folder.record(&row)?;
            }
            _ => {}
        }
    }
    let bar = text::progress("measuring", due.len());
    for group in groups(due) {
        bar.set_message(group[0].point.motif.clone());
        let length = group.len() as u64;
        measure_group(folder, device, gpu, group, settings.seed)?;
        bar.inc(length);
    }
    bar.finish_and_clear();
    folder.end(BTreeMap::new())
}

/// Says why nothing was timed, to the user and in the rows.
pub fn skip(folder: &Folder, reason: &str) -> Result<()> {
    text::note(format_args!("timing skipped: {reason}"));
    for mut row in
        folder.rows().into_iter().filter(|row| row.is_ok() && row.timing.is_none() && row.launch.is_some())
    {
        if !row.unknown.get("timing").is_some_and(|earlier| earlier.contains("the GPU was")) {
            row.unknown.insert("timing".into(), format!("compiled, not run: {reason}"));
            folder.record(&row)?;
        }
    }
    Ok(())
}

/// Points of one motif and one size always share a group: they are the ones that get compared.
fn groups(mut rows: Vec<Row>) -> Vec<Vec<Row>> {
    rows.sort_by_key(|row| (row.point.motif.clone(), row.size()));
    let mut groups: Vec<Vec<Row>> = Vec::new();
    for row in rows {
        let joins = |group: &&mut Vec<Row>| {
            let last = &group[group.len() - 1];
            last.point.motif == row.point.motif && (group.len() < GROUP_POINTS || last.size() == row.size())
        };
        match groups.last_mut().filter(joins) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

fn measure_group(
    folder: &Folder,
    device: &mut impl Device,
    gpu: &GpuInfo,
    group: Vec<Row>,
    seed: u32,
) -> Result<()> {
    let name = format!(
        "{seed:08x}-{}",
        &files::digest(&[group[0].id.as_bytes(), &fastrand::u64(..).to_le_bytes()])[..6]
    );
    let (mut rows, mut jobs) = (Vec::new(), Vec::new());
    for mut row in group {
        let workload = row
            .point
            .workload()
            .ok_or((Status::LaunchFailed, "its parameters are not valid for its motif".to_owned()));
        match workload.and_then(|workload| Ok((job_for(folder, &row)?, workload))) {
            Ok((job, workload)) => {
                jobs.push(job);
                rows.push((row, workload));
            }
            Err((status, why)) => {
                row.stop(status, why);
                folder.record(&row)?;
            }
        }
    }
    let limits: BTreeSet<Limit> = rows
        .iter()
        .filter_map(|(_, workload)| workload.limit)
        .filter(|limit| *limit != Limit::Fp32Peak)
        .collect();
    jobs.extend(limits.iter().copied().map(Job::Limit));
    let (mut results, disturbances) = rounds::interleave(device, &jobs, seed.into());
    let limits: BTreeMap<_, _> = limits.into_iter().zip(results.split_off(rows.len())).collect();
    for ((mut row, workload), result) in rows.into_iter().zip(results) {
        match result {
            Ok(measured) => {
                add_timing(&mut row, &workload, &measured, gpu, &name, &limits);
                disturbances
                    .iter()
                    .for_each(|disturbance| row.warn(format!("while its group was timed, {disturbance}")));
                folder.record_samples(&Samples {
                    id: row.id.clone(),
                    us: measured.us.iter().map(|&us| us as f32).collect(),
                })?;
            }
            Err(Fault::WrongResult(why)) => row.stop(Status::WrongResult, why),
            Err(fault) => row.stop(Status::LaunchFailed, fault),
        }
        folder.record(&row)?;
    }
    Ok(())
}

fn add_timing(
    row: &mut Row,
    workload: &Workload,
    measured: &Measured,
    gpu: &GpuInfo,
    group: &str,
    limits: &BTreeMap<Limit, Result<Measured, Fault>>,
) {
    let median = statistics::Median::of(&measured.us);
    let gflops = workload.flops as f64 / median.value / 1e3;
    let limit_us = |limit| match &limits[&limit] {
        Ok(measured) => Ok(statistics::Median::of(&measured.us).value),
        Err(fault) => Err(fault.to_string()),
    };
    let fraction = match workload.limit {
        Some(Limit::Fp32Peak) => (Sm::of(gpu.arch).zip(measured.clock_mhz))
            .map(|(sm, mhz)| gflops / (f64::from(gpu.sms * sm.fp32_lanes) * 2.0 * mhz / 1e3))
            .ok_or("the clock under load was not read".into()),
        Some(limit @ Limit::Copy(_)) => limit_us(limit).map(|us| us / median.value),
        Some(limit @ Limit::Sgemm(sides)) => {
            limit_us(limit).map(|us| gflops / (2.0 * sides.map(f64::from).iter().product::<f64>() / us / 1e3))
        }
        None => Err("this motif is compared with no limit".into()),
    };
    let blocks = f64::from(workload.grid[0])
        * f64::from(workload.grid[1])
        * f64::from(row.point.params.number(NUM_CTAS));
    let waves = row
        .figures
        .blocks_per_sm
        .filter(|&resident| resident > 0)
        .map(|resident| blocks / f64::from(resident) / f64::from(gpu.sms));
    if let Some(waves) = waves.filter(|&waves| waves < FEW_WAVES) {
        row.warn(format!("the grid is only {waves:.1} waves on this GPU, so its tail weighs on the time"));
    }
    if matches!(workload.limit, Some(Limit::Copy(_))) && workload.bytes() < LEAST_DATA_PER_L2 * gpu.l2_bytes {
        row.warn(format!("the data is less than {LEAST_DATA_PER_L2} times this GPU's L2; raise `elements`"));
    }
    if measured.throttled > 0 {
        row.warn(format!(
            "{} taken at a lowered clock were dropped",
            text::count(measured.throttled, "sample")
        ));
    }
    (row.status, row.message) = (Status::Ok, None);
    row.unknown.remove("timing");
    row.unknown.extend(fraction.clone().err().map(|why: String| ("timing.limit_fraction".into(), why)));
    let round = statistics::significant;
    row.timing = Some(Timing {
        device: gpu.name.clone(),
        median_us: round(median.value),
        low_us: round(median.low),
        high_us: round(median.high),
        samples: measured.us.len(),
        gflops: round(gflops),
        gbytes_per_s: round(workload.bytes() as f64 / median.value / 1e3),
        max_error: round(measured.max_error),
        clock_mhz: measured.clock_mhz.map(f64::round),
        waves: waves.map(round),
        group: group.into(),
        limit: workload.limit.map(|limit| limit.name().into()),
        limit_fraction: fraction.ok().map(round),
    });
}
