//! The measuring stage on real run folders, against a scripted device.

use super::group::GROUP_POINTS;
use super::rounds::{MAX_SAMPLES, MIN_SAMPLES};
use super::scripted::{self, FULL_CLOCK_MHZ, Scripted, takes};
use crate::sweep::{self, Sweep};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tempfile::TempDir;
use tilespill_core::{Toolchain, events::Silent, toolchain::ToolChoices};
use tilespill_gpu::device::{Fault, Sample, Settings};
use tilespill_store::{Folder, Row, Run, Status, Timing, merge};

const FOUR: &str = "motif = 'unroll'\naxes.size = [4, 5, 6, 7]";

fn build_into(root: &Path, sweep: &Sweep) -> Run {
    build_with(Toolchain::for_tests(), root, sweep)
}

fn build_with(tools: &Toolchain, root: &Path, sweep: &Sweep) -> Run {
    let mut folder = Folder::create(root, sweep.manifest(None, tools)).unwrap();
    sweep::run(&sweep.plan(None).unwrap(), &mut folder, tools).unwrap();
    folder.close().unwrap()
}

/// A built run folder, and the cubins of its rows.
fn built(parts: &str) -> (TempDir, Vec<String>) {
    let root = tempfile::tempdir().unwrap();
    let sweep = Sweep::parse(Path::new("test"), &format!("frontends = 'ptx'\narchs = 90\n{parts}")).unwrap();
    let cubins = build_into(root.path(), &sweep).rows.into_iter().filter_map(|row| row.cubin).collect();
    (root, cubins)
}

fn measure_on(name: &str, mut folder: Folder, device: &mut Scripted) -> tilespill_core::Result<Vec<Row>> {
    crate::measure::run(
        &mut folder,
        device,
        &scripted::gpu(name),
        Settings::default(),
        Toolchain::for_tests(),
    )?;
    let root = folder.close()?.root;
    Ok(Run::read(&root)?.rows)
}

fn measure(root: &TempDir, device: &mut Scripted) -> Vec<Row> {
    measure_on("G", Folder::open(root.path()).unwrap(), device).unwrap()
}

fn timing(row: &Row) -> &Timing {
    row.timing.require().unwrap()
}

fn statuses(rows: &[Row]) -> Vec<Status> {
    rows.iter().map(|row| row.status).collect()
}

#[test]
fn a_group_is_one_motif_and_never_splits_a_size() {
    let parts = "part = [
        { motif = 'unroll', axes = { size = [4, 5, 6], trips = { from = 1, to = 60 } } },
        { motif = 'reduction', axes = { size = 512, elements = 1024 } }]";
    let (root, _) = built(parts);
    let mut device = Scripted::new(|call| takes(if call.job == "device_copy" { 900.0 } else { 1000.0 }));
    let rows = measure(&root, &mut device);
    let mut groups = BTreeMap::<&str, Vec<(&str, u32)>>::new();
    for row in &rows {
        groups.entry(&timing(row).group).or_default().push((&row.point.motif, row.size()));
    }
    let contents: BTreeSet<(usize, BTreeSet<_>)> =
        groups.into_values().map(|members| (members.len(), members.into_iter().collect())).collect();
    let expected = [
        (1, [("reduction", 512)].into()),
        (60, [("unroll", 6)].into()),
        (120, [("unroll", 4), ("unroll", 5)].into()),
    ];
    assert!((60..120).contains(&GROUP_POINTS));
    assert_eq!((contents, device.groups), (expected.into(), 3));
    // The copy was sampled in the same group as the row that is held against it.
    assert_eq!(timing(&rows[0]).limit_fraction.value(), Some(0.9));
}

#[test]
fn every_round_takes_each_job_once_in_a_new_order() {
    let (root, _) = built(FOUR);
    let mut device = Scripted::new(|_| takes(1000.0));
    measure(&root, &mut device);
    let rounds: Vec<&[String]> = device.samples.chunks(4).collect();
    assert!(rounds.iter().all(|round| round.iter().collect::<BTreeSet<_>>().len() == 4));
    assert!(rounds.iter().collect::<BTreeSet<_>>().len() > 4);
}

#[test]
fn sampling_stops_when_the_interval_is_narrow_or_the_time_is_spent() {
    let (root, cubins) = built(FOUR);
    let mut device = Scripted::new(move |call| {
        let nth = call.nth_sample.unwrap_or(0);
        let noise = 1.0 + 0.05 * (nth % 2) as f64;
        match cubins.iter().position(|cubin| cubin == call.job).unwrap() {
            0 => takes(10.0),
            1 => takes(1000.0 * noise),
            2 => takes(180.0 * noise),
            _ => takes(if nth < 12 { 11.0 } else { 10.0 }),
        }
    });
    let samples: Vec<usize> = measure(&root, &mut device).iter().map(|row| timing(row).samples).collect();
    // Steady; noisy but slow; noisy until its 15 ms are spent; noisy until the odd samples leave the interval.
    assert_eq!(samples, [MIN_SAMPLES, MIN_SAMPLES, 50, 37]);
    assert_eq!(Run::read(root.path()).unwrap().samples().unwrap().len(), 4);
}

#[test]
fn throttled_samples_are_replaced_and_a_gpu_that_stays_slow_gives_no_timing() {
    let (root, cubins) = built(FOUR);
    let hot = cubins[3].clone();
    let mut device = Scripted::new(move |call| {
        let briefly = call.job == cubins[1] && matches!(call.nth_sample, Some(10..20));
        if briefly || call.job == cubins[3] {
            return Ok(Sample { us: 2000.0, clock_mhz: Some(FULL_CLOCK_MHZ / 2.0) });
        }
        takes(1000.0)
    });
    device.disturbances = vec!["heat".into()];
    let rows = measure(&root, &mut device);
    assert_eq!((timing(&rows[1]).samples, timing(&rows[1]).high_us), (MIN_SAMPLES, 1000.0));
    let warnings = rows[1].warnings.join("\n");
    assert!(
        warnings.contains("10 samples taken at a lowered clock") && warnings.contains("timed, heat"),
        "{warnings}"
    );
    assert!(
        rows[3].status == Status::LaunchFailed && rows[3].message.as_ref().unwrap().contains("let it cool")
    );
    assert_eq!(device.samples.iter().filter(|job| **job == hot).count(), MAX_SAMPLES);
}

#[test]
fn a_fault_costs_one_row_and_only_that_row_is_tried_again() {
    let (root, cubins) = built(FOUR);
    let [good, wrong, faulting] = [0, 1, 2].map(|index| cubins[index].clone());
    let wrong_one = wrong.clone();
    let mut device = Scripted::new(move |call| match call.nth_sample {
        None if call.job == wrong => Err(Fault::WrongResult("wrong".into())),
        Some(7) if call.job == faulting => Err(Fault::Lost("illegal address".into())),
        _ => takes(1000.0),
    });
    let first = measure(&root, &mut device);
    assert_eq!(statuses(&first), [Status::Ok, Status::WrongResult, Status::LaunchFailed, Status::Ok]);
    // The others were checked again in the new context, and the wrong one was never timed.
    assert_eq!(device.checks.iter().filter(|job| **job == good).count(), 2);
    assert!(!device.samples.contains(&wrong_one) && !first[2].timing.is_known());

    let mut mended = Scripted::new(|_| takes(500.0));
    let second = measure(&root, &mut mended);
    assert_eq!(mended.checks, [cubins[2].clone()]);
    assert_eq!((&second[0], timing(&second[2]).median_us), (&first[0], 500.0));
    assert_eq!(timing(&second[0]).compared_with(timing(&second[2])), None);
}

#[test]
fn a_killed_stage_keeps_its_finished_groups_and_resumes() {
    let (root, cubins) =
        built("part = [{ motif = 'tile', axes.size = 8 }, { motif = 'unroll', axes.size = 4 }]");
    let unroll = cubins[1].clone();
    let mut dying =
        Scripted::new(move |call| if call.job == unroll { panic!("killed") } else { takes(1000.0) });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| measure(&root, &mut dying))).is_err());
    assert_eq!(Run::read(root.path()).unwrap().why_incomplete().unwrap(), "its measure stage did not finish");

    let mut device = Scripted::new(|_| takes(500.0));
    let rows = measure(&root, &mut device);
    assert_eq!([0, 1].map(|index| timing(&rows[index]).median_us), [1000.0, 500.0]);
    assert_eq!(
        (device.checks, Run::read(root.path()).unwrap().why_incomplete()),
        (vec![cubins[1].clone()], None)
    );
}

#[test]
fn another_gpu_needs_a_copy_and_a_changed_file_is_never_launched() {
    let (root, cubins) = built(FOUR);
    let rows = measure(&root, &mut Scripted::new(|_| takes(1000.0)));
    let mut other = Scripted::new(|_| takes(500.0));
    let refused = measure_on("H", Folder::open(root.path()).unwrap(), &mut other).unwrap_err();
    assert!(refused.to_string().contains("it was measured on G"));

    let copy = tempfile::tempdir().unwrap();
    let folder = merge::unmeasured_copy(&Run::read(root.path()).unwrap(), copy.path()).unwrap();
    std::fs::copy(copy.path().join(&cubins[1]), copy.path().join(&cubins[0])).unwrap();
    std::fs::write(copy.path().join(rows[2].workload.as_ref().unwrap()), "{}").unwrap();
    let again = measure_on("H", folder, &mut other).unwrap();
    assert_eq!(statuses(&again), [Status::LaunchFailed, Status::Ok, Status::LaunchFailed, Status::Ok]);
    assert_eq!((timing(&again[1]).median_us, other.checks.len()), (500.0, 2));
}

#[test]
fn a_folder_of_the_first_release_is_measured_and_then_resumes_with_its_timings() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../host/tests/fixtures/released");
    let root = tempfile::tempdir().unwrap();
    let copied =
        std::process::Command::new("cp").arg("-rT").arg(released.join("run")).arg(root.path()).status();
    assert!(copied.unwrap().success());
    let ids = |rows: &[Row]| rows.iter().map(|row| row.id.clone()).collect::<Vec<_>>();
    let before = Run::read(root.path()).unwrap();
    assert!(before.rows.iter().all(|row| row.workload.is_none()) && before.why_incomplete().is_none());

    let measured = measure(&root, &mut Scripted::new(|_| takes(1000.0)));
    assert_eq!((ids(&measured), statuses(&measured)), (ids(&before.rows), vec![Status::Ok; 5]));

    let as_then = Toolchain::for_tests().ptxas(Some("13.4.92")).unwrap().path.clone();
    let tools =
        Toolchain::new(ToolChoices { ptxas: Some(as_then), ..ToolChoices::default() }, &Silent).unwrap();
    let resumed = build_with(&tools, root.path(), &Sweep::load(&released.join("small.toml")).unwrap());
    assert_eq!(ids(&resumed.rows), ids(&before.rows));
    for (now, earlier) in resumed.rows.iter().zip(&measured) {
        assert_eq!(now.workload, earlier.workload);
        // Triton's line information holds the cache's path, so with another cache its cubin is a new one.
        if now.point.frontend == "triton" && now.cubin != earlier.cubin {
            assert!(!now.timing.is_known());
        } else {
            assert_eq!(timing(now), timing(earlier));
        }
    }
}
