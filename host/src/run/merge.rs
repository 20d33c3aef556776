//! New run folders made from others: shards joined, or a copy for another GPU.

use super::folder::locate;
use super::{Folder, Manifest, Row, Run, Status};
use crate::assemble::Assembler;
use crate::base::error::{Error, Result};
use crate::base::files;
use std::path::Path;

/// Copies a row and its files. A published run has no files, and its rows are copied alone.
fn copy_row(from: &Run, row: &Row, to: &Folder) -> Result<()> {
    for stored in row.paths().filter(|stored| from.root.join(stored).exists()) {
        files::write(&to.root.join(stored), files::read(&locate(&from.root, stored)?)?)?;
    }
    to.record(row)
}

/// Joins all the shards of one sweep into the rows that one run gives.
pub fn merge(shards: &[Run], out: &Path) -> Result<Run> {
    let first = &shards[0];
    let count = first.manifest.shard.map_or(1, |shard| shard.count);
    let gpu = shards.iter().find_map(|run| Some((run, run.manifest.gpu()?.model())));
    let mut seen = std::collections::BTreeSet::new();
    for run in shards {
        let refuse = |problem: String, fix| Err(Error::input(run.root.display(), problem, fix));
        let (index, of) = run.manifest.shard.map_or((1, 1), |shard| (shard.index, shard.count));
        if run.manifest.sweep != first.manifest.sweep || of != count {
            return refuse(
                format!("it is not a shard of the same sweep as {}", first.root.display()),
                "compare different runs with `tilespill report`",
            );
        }
        if let Some((own, (other, model))) =
            run.manifest.gpu().zip(gpu.as_ref()).filter(|(own, (_, model))| own.model() != *model)
        {
            let problem =
                format!("it was measured on {}, and {} on {model}", own.model(), other.root.display());
            return refuse(problem, "compare different GPUs with `tilespill report`");
        }
        if !run.manifest.built {
            return refuse("its sweep did not finish".into(), "run that shard's command again");
        }
        if !seen.insert(index) {
            return refuse(format!("shard {index}/{count} is given twice"), "name each shard once");
        }
    }
    if let Some(missing) = (1..=count).find(|index| !seen.contains(index)) {
        return Err(Error::input(
            first.root.display(),
            format!("shard {missing}/{count} of its sweep is missing"),
            "name every shard",
        ));
    }
    let stages = shards.iter().flat_map(|run| run.manifest.stages.clone()).collect();
    let manifest = Manifest { shard: None, stages, ..first.manifest.clone() };
    let mut folder = Folder::create(out, manifest.clone())?;
    if folder
        .manifest
        .gpu()
        .is_some_and(|there| gpu.as_ref().is_none_or(|(_, model)| there.model() != *model))
    {
        return Err(Error::input(
            out.display(),
            "it holds other measurements",
            "choose another folder with --out; nothing was changed",
        ));
    }
    for run in shards {
        run.rows.iter().try_for_each(|row| copy_row(run, row, &folder))?;
        run.samples()?.values().try_for_each(|samples| folder.record_samples(samples))?;
    }
    folder.manifest = manifest;
    files::write_json(&out.join(super::folder::MANIFEST), &folder.manifest)?;
    folder.close()
}

/// `run` as its build stage left it, in another folder. Rows already there are kept.
pub fn unmeasured_copy(run: &Run, out: &Path) -> Result<Folder> {
    let stages = run.manifest.stages.iter().filter(|stage| stage.gpu.is_none()).cloned().collect();
    let folder = Folder::create(out, Manifest { stages, ..run.manifest.clone() })?;
    for row in run.rows.iter().filter(|row| folder.row(&row.id).is_none()) {
        let mut fresh = Row { timing: None, profile: None, ..row.clone() };
        if row.point.assembler == Assembler::Jit && row.ptx.is_some() {
            fresh = row.awaiting_jit();
        } else if let Some(cubin) = row
            .cubin
            .as_ref()
            .filter(|_| row.timing.is_some() || row.profile.is_some() || row.status >= Status::LaunchFailed)
        {
            // Reading the cubin again clears the other GPU's verdicts and warnings.
            let log = row.log.as_ref().map(|log| files::read_text(&locate(&run.root, log)?)).transpose()?;
            fresh.warnings.clear();
            fresh.describe(&files::read(&locate(&run.root, cubin)?)?, log.as_deref());
        }
        copy_row(run, &fresh, &folder)?;
    }
    Ok(folder)
}
