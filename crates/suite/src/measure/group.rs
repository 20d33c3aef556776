//! A group: the rows that are sampled in turn, and whose times may therefore be compared.
//!
//! What a process has allocated decides where its local memory lies, which moves the time of a kernel that
//! spills heavily: on one H100, `cargo bench` with different filters timed `unroll/ptx/288` at 36.9 to 39.8
//! ms.

use super::{job::job_for, rounds, timing};
use std::collections::BTreeSet;
use tilespill_core::{GpuInfo, Result, workload::Limit};
use tilespill_gpu::device::{Device, Fault, Job};
use tilespill_store::{Folder, Row, Samples, Status};

/// About how many points are sampled in turn. A kill loses at most one such group.
pub const GROUP_POINTS: usize = 96;

/// Points of one motif and one size always share a group: they are the ones that get compared.
pub fn split(mut rows: Vec<Row>) -> Vec<Vec<Row>> {
    rows.sort_by_key(|row| (row.point.motif.clone(), row.size()));
    let mut groups: Vec<Vec<Row>> = Vec::new();
    for row in rows {
        match groups.last_mut() {
            Some(group) if takes(group, &row) => group.push(row),
            _ => groups.push(vec![row]),
        }
    }
    groups
}

fn takes(group: &[Row], next: &Row) -> bool {
    let Some(last) = group.last() else { return true };
    let has_room = group.len() < GROUP_POINTS;
    last.point.motif == next.point.motif && (has_room || last.size() == next.size())
}

/// Checks and times the rows, with the limits that they are held against, and records them.
pub fn measure(
    folder: &Folder,
    device: &mut impl Device,
    gpu: &GpuInfo,
    rows: Vec<Row>,
    seed: u32,
) -> Result<()> {
    for (row, samples) in time(folder, device, gpu, rows, seed) {
        samples.iter().try_for_each(|samples| folder.record_samples(samples))?;
        folder.record(&row)?;
    }
    Ok(())
}

/// The same, with the folder left as it is. It gives each row as it is afterwards, with its samples if it was timed.
pub fn time(
    folder: &Folder,
    device: &mut impl Device,
    gpu: &GpuInfo,
    rows: Vec<Row>,
    seed: u32,
) -> Vec<(Row, Option<Samples>)> {
    let mut done = Vec::new();
    let mut runnable = Vec::new();
    let mut jobs = Vec::new();
    for mut row in rows {
        match job_for(folder, &row) {
            Ok(job) => {
                runnable.push((row, job.workload.clone()));
                jobs.push(Job::Kernel(Box::new(job)));
            }
            Err((status, why)) => {
                row.stop(status, why);
                done.push((row, None));
            }
        }
    }
    let mut limits: BTreeSet<Limit> = runnable.iter().filter_map(|(_, workload)| workload.limit).collect();
    // The peak follows from the clock, and needs no launch.
    limits.remove(&Limit::Fp32Peak);
    jobs.extend(limits.iter().copied().map(Job::Limit));

    let (mut results, disturbances) = rounds::interleave(device, &jobs, seed.into());
    let setting = timing::Setting {
        gpu,
        // With the same seed, another sitting must still give another name.
        group: format!("{seed:08x}-{:06x}", fastrand::u32(..1 << 24)),
        limits: limits.into_iter().zip(results.split_off(runnable.len())).collect(),
        disturbances,
    };
    for ((mut row, workload), result) in runnable.into_iter().zip(results) {
        let mut samples = None;
        match result {
            Ok(measured) => {
                setting.add_timing(&mut row, &workload, &measured);
                let us = measured.us.iter().map(|&us| us as f32).collect();
                samples = Some(Samples { id: row.id.clone(), us });
            }
            // The launcher's words quote the data.
            Err(Fault::WrongResult(_)) if folder.manifest.is_of_a_program() => {
                row.stop(Status::WrongResult, "its output is not the recorded one");
            }
            Err(Fault::WrongResult(why)) => row.stop(Status::WrongResult, why),
            Err(fault) => row.stop(Status::LaunchFailed, fault),
        }
        done.push((row, samples));
    }
    done
}
