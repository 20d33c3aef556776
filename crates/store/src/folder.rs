//! A run folder that this process alone may write.

use crate::artifacts::{self, Artifacts, points_outside};
use crate::describe::{describe, describe_from_log};
use crate::manifest::{MANIFEST, Manifest};
use crate::row::{Row, Status};
use crate::snapshot::{FLAT_POINTS, POINTS, Run, SAMPLES, in_order};
use crate::superseded::{SUPERSEDED, Superseded};
use crate::{Point, environment::Stage, flat, journal, onset, timing::Samples};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;
use tilespill_core::{Error, Result, error::At, files, stored::Stored, sync::lock};

pub struct Folder {
    pub root: PathBuf,
    pub manifest: Manifest,
    rows: Mutex<HashMap<String, Row>>,
    superseded: Mutex<Superseded>,
    /// The artifacts that have been found intact.
    verified: Mutex<HashSet<String>>,
    stage_began: Instant,
    _lock: fs::File,
}

impl Folder {
    /// Starts a run in a new or empty folder, or resumes the same sweep.
    pub fn create(root: &Path, manifest: Manifest) -> Result<Self> {
        files::create_folder(root)?;
        let lock = take_lock(root)?;
        let refusal = |problem: &str| {
            Error::input(root.display(), problem, "choose another folder with --out; nothing was changed")
        };
        if root.join(MANIFEST).exists() {
            let existing = Manifest::read(root)?;
            if !existing.same_sweep(&manifest) {
                return Err(refusal(&format!("it holds another sweep or shard ({})", existing.name)));
            }
        } else {
            let is_empty = fs::read_dir(root).at("read", root)?.flatten().all(|entry| is_partial(&entry));
            if !is_empty {
                return Err(refusal("it holds other files"));
            }
            manifest.write(root)?;
        }
        Self::locked(root, lock)
    }

    pub fn open(root: &Path) -> Result<Self> {
        Manifest::read(root)?;
        Self::locked(root, take_lock(root)?)
    }

    fn locked(root: &Path, lock: fs::File) -> Result<Self> {
        for name in [POINTS, SAMPLES, SUPERSEDED, artifacts::FOLDER] {
            if root.join(name).is_symlink() {
                return Err(points_outside(root, name));
            }
        }
        let mut run = Run::read(root)?;
        for row in &mut run.rows {
            store_motifs_workload(row, Artifacts(root))?;
        }
        // Rewriting drops any half line, to which the next row would otherwise be joined.
        rewrite_rows(root, &run.rows)?;
        journal::rewrite(&root.join(SAMPLES), run.samples()?.into_values())?;
        let rows = Mutex::new(run.rows.into_iter().map(|row| (row.id.clone(), row)).collect());
        Ok(Self {
            root: run.root,
            manifest: run.manifest,
            rows,
            superseded: Mutex::new(Superseded::open(root)?),
            verified: Mutex::default(),
            stage_began: Instant::now(),
            _lock: lock,
        })
    }

    pub fn artifacts(&self) -> Artifacts<'_> {
        Artifacts(&self.root)
    }

    /// A recorded buffer may take gigabytes and serve many rows, so each artifact is read only once.
    pub fn is_intact(&self, stored: &str) -> bool {
        let mut verified = lock(&self.verified);
        if !verified.contains(stored) && self.artifacts().is_intact(stored) {
            verified.insert(stored.into());
        }
        verified.contains(stored)
    }

    pub fn row(&self, id: &str) -> Option<Row> {
        lock(&self.rows).get(id).cloned()
    }

    /// A stored row keeps its id, which need not be the one that its point gives today.
    pub fn row_at(&self, point: &Point) -> Option<Row> {
        self.row(&point.id()).or_else(|| lock(&self.rows).values().find(|row| row.point == *point).cloned())
    }

    /// A row of which nothing is known yet, to take the place of any that the point has.
    pub fn blank_row(&self, point: Point) -> Row {
        Row { id: self.row_at(&point).map_or_else(|| point.id(), |earlier| earlier.id), ..Row::new(point) }
    }

    pub fn rows(&self) -> Vec<Row> {
        in_order(lock(&self.rows).values().cloned())
    }

    /// Stores a row at once, in place of any earlier one for its point.
    pub fn record(&self, row: &Row) -> Result<()> {
        let mut rows = lock(&self.rows);
        if rows.get(&row.id) != Some(row) {
            // The times of a kernel that has given a wrong result must not come back.
            let is_superseded = |earlier: &&Row| {
                (!row.is_ok() || (&earlier.cubin, &earlier.workload) != (&row.cubin, &row.workload))
                    && row.status != Status::WrongResult
            };
            if let Some(earlier) = rows.get(&row.id).filter(is_superseded) {
                lock(&self.superseded).keep(earlier)?;
            }
            journal::append(&self.root.join(POINTS), &Stored::new(row.clone()))?;
            rows.insert(row.id.clone(), row.clone());
        }
        Ok(())
    }

    /// The measured rows that a point has had before, the latest last, each with its samples.
    pub fn superseded(&self, id: &str) -> Vec<(Row, Option<Samples>)> {
        lock(&self.superseded).of(id).to_vec()
    }

    /// Drops every row but those of these ids, and their samples.
    pub fn keep_only(&self, ids: &HashSet<String>) -> Result<()> {
        let (rows, dropped): (Vec<Row>, Vec<Row>) =
            self.rows().into_iter().partition(|row| ids.contains(&row.id));
        if dropped.is_empty() {
            return Ok(());
        }
        dropped.iter().try_for_each(|row| lock(&self.superseded).keep(row))?;
        lock(&self.rows).retain(|id, _| ids.contains(id));
        rewrite_rows(&self.root, &rows)?;
        let mut samples = Run::samples_in(&self.root)?;
        samples.retain(|id, _| ids.contains(id));
        journal::rewrite(&self.root.join(SAMPLES), samples.into_values())
    }

    pub fn record_samples(&self, samples: &Samples) -> Result<()> {
        journal::append(&self.root.join(SAMPLES), samples)
    }

    /// Stores the workload that follows from a row's `launch`, unless the row has one.
    pub fn store_motifs_workload(&self, row: &mut Row) -> Result<()> {
        store_motifs_workload(row, self.artifacts())
    }

    /// Stores a row's cubin and its assembler's log, and fills the row from them.
    pub fn attach(&self, row: &mut Row, cubin: &[u8], log: Option<&str>) -> Result<()> {
        let log = log.map(without_compile_times);
        row.cubin = Some(self.artifacts().keep(cubin, "cubin")?);
        row.log = match &log {
            Some(log) => Some(self.artifacts().keep(log.as_bytes(), "log")?),
            None => None,
        };
        describe(row, cubin, log.as_deref(), self.artifacts());
        Ok(())
    }

    /// Stores the log of a JIT that gave no cubin, and fills the row from that alone.
    pub fn attach_log(&self, row: &mut Row, log: &str) -> Result<()> {
        let log = without_compile_times(log);
        row.log = Some(self.artifacts().keep(log.as_bytes(), "log")?);
        describe_from_log(row, &log, self.artifacts());
        Ok(())
    }

    /// Records a stage before its first row, so that even a killed run says where its rows came from.
    pub fn begin(&mut self, stage: Stage) -> Result<()> {
        self.stage_began = Instant::now();
        self.manifest.stages.push(stage);
        self.manifest.in_progress = true;
        self.manifest.write(&self.root)
    }

    /// Ends the stage that was begun last.
    pub fn end(&mut self, tools: BTreeMap<String, String>) -> Result<()> {
        if let Some(stage) = self.manifest.stages.last_mut() {
            let tenths = (10.0 * self.stage_began.elapsed().as_secs_f64()).round();
            stage.seconds = tenths / 10.0;
            stage.tools.extend(tools);
        }
        self.manifest.in_progress = false;
        self.manifest.write(&self.root)
    }

    /// Says that the rows which it holds now are all the points of its sweep.
    pub fn mark_as_built(&mut self) {
        self.manifest.built = true;
        self.manifest.rows = Some(lock(&self.rows).len());
    }

    /// Puts the rows in order, writes what follows from them, and gives up the lock.
    pub fn close(self) -> Result<Run> {
        let rows = in_order(std::mem::take(&mut *lock(&self.rows)).into_values());
        self.manifest.write(&self.root)?;
        rewrite_rows(&self.root, &rows)?;
        files::write(&self.root.join(FLAT_POINTS), flat::table(&rows).csv())?;
        files::write(&self.root.join("onsets.json"), files::pretty_json(&onset::all(&rows)))?;
        remove_partial_files(&self.root);
        remove_partial_files(&self.root.join(artifacts::FOLDER));
        Ok(Run { root: self.root, manifest: self.manifest, rows })
    }
}

fn store_motifs_workload(row: &mut Row, artifacts: Artifacts<'_>) -> Result<()> {
    if row.workload.is_none()
        && let Some(launch) = &row.launch
        && let Some(problem) = row.point.problem()
        && let Some(workload) = launch.workload(&problem)
    {
        row.workload = Some(artifacts.keep_workload(workload)?);
    }
    Ok(())
}

fn rewrite_rows(root: &Path, rows: &[Row]) -> Result<()> {
    journal::rewrite(&root.join(POINTS), rows.iter().cloned().map(Stored::new))
}

/// The time taken would make the same build differ from run to run.
fn without_compile_times(log: &str) -> String {
    log.lines().filter(|line| !line.contains("Compile time")).map(|line| format!("{line}\n")).collect()
}

fn is_partial(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(files::PARTIAL)
}

/// They are what a killed run left.
fn remove_partial_files(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten().filter(is_partial) {
        let _ = fs::remove_file(entry.path());
    }
}

/// Locks the folder itself, so that no lock file is left in it. The system lets go when the process ends.
fn take_lock(root: &Path) -> Result<fs::File> {
    let folder = fs::File::open(root).at("open", root)?;
    match folder.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Err(Error::input(
            root.display(),
            "another tilespill is working in this folder",
            "wait for it, or choose another folder with --out",
        )),
        // Some network file systems have no locks; a run there is unguarded, not impossible.
        _ => Ok(folder),
    }
}
