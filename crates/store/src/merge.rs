//! New run folders made from others: shards joined, or a copy for another GPU.

use crate::captured::{Capture, Recording};
use crate::manifest::{Manifest, Shard};
use crate::{describe::describe, folder::Folder, row::Row, snapshot::Run};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tilespill_core::{Assembler, Error, Result, files};

/// Copies the files of a row. A published run has none, and its rows are copied alone.
fn copy_files(from: &Run, row: &Row, to: &Folder) -> Result<()> {
    if from.manifest.is_of_a_program() {
        files::make_private(&to.root)?;
    }
    let mut paths: Vec<String> = row.paths().map(String::from).collect();
    if let Some(workload) = row.workload.as_ref().and_then(|stored| from.artifacts().workload(stored)) {
        paths.extend(workload.files());
    }
    copy_stored(from, &paths, to)
}

fn copy_stored(from: &Run, paths: &[String], to: &Folder) -> Result<()> {
    for stored in paths.iter().filter(|stored| from.root.join(stored).exists()) {
        let bytes = from.artifacts().read(stored)?;
        files::write(&to.root.join(stored), bytes)?;
    }
    Ok(())
}

/// The stored paths of all files in the folder of this one.
fn files_beside(run: &Run, stored: &str) -> Vec<String> {
    let folder = Path::new(stored).with_file_name("");
    let entries = std::fs::read_dir(run.root.join(&folder)).into_iter().flatten().flatten();
    entries.map(|entry| folder.join(entry.file_name()).to_string_lossy().into_owned()).collect()
}

/// Joins all the shards of one sweep into the rows that one run gives. There must be at least one.
pub fn merge(shards: &[Run], out: &Path) -> Result<Run> {
    check_one_whole_sweep(shards)?;
    check_same_tools(shards)?;
    let gpu = check_same_gpu(shards)?;
    let stages = shards.iter().flat_map(|run| run.manifest.stages.clone()).collect();
    let manifest = Manifest { shard: None, stages, built: false, ..shards[0].manifest.clone() };
    let mut folder = Folder::create(out, manifest.clone())?;
    let already_measured_on = folder.manifest.gpu().map(|gpu| gpu.model());
    if already_measured_on.is_some() && already_measured_on != gpu {
        let fix = "choose another folder with --out; nothing was changed";
        return Err(Error::input(out.display(), "it holds other measurements", fix));
    }
    for run in shards {
        for row in &run.rows {
            copy_files(run, row, &folder)?;
            folder.record(row)?;
        }
        for samples in run.samples()?.values() {
            folder.record_samples(samples)?;
        }
    }
    folder.manifest = manifest;
    folder.mark_as_built();
    folder.close()
}

fn check_one_whole_sweep(shards: &[Run]) -> Result<()> {
    let first = &shards[0];
    let count = first.manifest.shard.unwrap_or(Shard::WHOLE).count;
    let mut seen = BTreeSet::new();
    for run in shards {
        let refuse = |problem: String, fix: &str| Err(Error::input(run.root.display(), problem, fix));
        let shard = run.manifest.shard.unwrap_or(Shard::WHOLE);
        if run.manifest.sweep != first.manifest.sweep || shard.count != count {
            let problem = format!("it is not a shard of the same sweep as {}", first.root.display());
            return refuse(problem, "compare different runs with `tilespill report`");
        }
        if let Some(problem) = run.why_incomplete() {
            return refuse(problem, "run that shard's command again");
        }
        if !seen.insert(shard.index) {
            return refuse(format!("shard {shard} is given twice"), "name each shard once");
        }
    }
    if let Some(missing) = (1..=count).find(|index| !seen.contains(index)) {
        let problem = format!("shard {missing}/{count} of its sweep is missing");
        return Err(Error::input(first.root.display(), problem, "name every shard"));
    }
    Ok(())
}

/// Each tool that shaped a run's rows, with its version: as its last build found it, and as the cubins say.
fn tools_of(run: &Run) -> BTreeSet<(String, &str)> {
    let mut tools = BTreeSet::new();
    if let Some(build) = run.manifest.stages.iter().rfind(|stage| stage.gpu.is_none()) {
        tools.extend(build.tools.iter().map(|(name, version)| (name.clone(), version.as_str())));
    }
    // A user's command may choose its assembler by an axis.
    for row in run.rows.iter().filter(|row| row.point.assembler != Assembler::Command) {
        if let Some(version) = &row.assembler_version {
            tools.insert((format!("{} for {}", row.point.assembler, row.point.arch), version));
        }
    }
    tools
}

fn check_same_tools(shards: &[Run]) -> Result<()> {
    let mut first_seen = BTreeMap::new();
    for run in shards {
        for (tool, version) in tools_of(run) {
            let (other, other_version) = *first_seen.entry(tool.clone()).or_insert((run, version));
            if version != other_version {
                let problem = format!(
                    "it was built with {tool} {version}, and {} with {other_version}",
                    other.root.display()
                );
                let fix =
                    "build every shard with the same tools, or compare releases with `tilespill report`";
                return Err(Error::input(run.root.display(), problem, fix));
            }
        }
    }
    Ok(())
}

/// The model of the GPU that any shard was measured on.
fn check_same_gpu(shards: &[Run]) -> Result<Option<String>> {
    let mut measured = shards.iter().filter_map(|run| Some((run, run.manifest.gpu()?.model())));
    let Some((first, model)) = measured.next() else { return Ok(None) };
    if let Some((run, other)) = measured.find(|(_, other)| *other != model) {
        let problem = format!("it was measured on {other}, and {} on {model}", first.root.display());
        return Err(Error::input(
            run.root.display(),
            problem,
            "compare different GPUs with `tilespill report`",
        ));
    }
    Ok(Some(model))
}

/// `run` as its build stage left it, in another folder. Rows already there are kept.
pub fn unmeasured_copy(run: &Run, out: &Path) -> Result<Folder> {
    let stages = run.manifest.stages.iter().filter(|stage| stage.gpu.is_none()).cloned().collect();
    let folder = Folder::create(out, Manifest { stages, ..run.manifest.clone() })?;
    if let Some(capture) = Capture::read(&run.root)? {
        files::make_private(out)?;
        let recordings = capture.kernels.iter().filter_map(|kernel| kernel.recording.as_ref());
        let sources = capture.kernels.iter().filter_map(|kernel| kernel.source.as_deref());
        let mut paths: Vec<String> = recordings.flat_map(Recording::files).collect();
        paths.extend(sources.flat_map(|source| files_beside(run, source)));
        copy_stored(run, &paths, &folder)?;
        capture.write(out)?;
    }
    for row in run.rows.iter().filter(|row| folder.row(&row.id).is_none()) {
        let awaits_jit = row.point.assembler == Assembler::Jit && row.ptx.is_some();
        let mut fresh = if awaits_jit { row.awaiting_jit() } else { row.clone() };
        copy_files(run, &fresh, &folder)?;
        folder.store_motifs_workload(&mut fresh)?;
        let has_met_a_gpu =
            row.timing.is_known() || row.profile.is_known() || row.status.is_verdict_of_a_gpu();
        if let Some(cubin) = fresh.cubin.as_ref().filter(|_| has_met_a_gpu) {
            // Reading the cubin again clears the other GPU's verdicts and warnings.
            let cubin = folder.artifacts().read(cubin)?;
            let log = match &fresh.log {
                Some(log) => Some(files::decode(&folder.artifacts().read(log)?)),
                None => None,
            };
            fresh.warnings.clear();
            describe(&mut fresh, &cubin, log.as_deref(), folder.artifacts());
        }
        folder.record(&fresh)?;
    }
    Ok(folder)
}
