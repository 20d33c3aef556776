//! A run folder on disk. [`Run`] reads one; [`Folder`] holds its lock and writes.

use super::{Row, Samples, environment::Stage, flat, journal, onset};
use crate::base::error::{At, Error, Result};
use crate::base::{files, process::lock};
use crate::gpu::GpuInfo;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, sync::Mutex, time::Instant};

pub const SCHEMA: u64 = 1;
pub const MANIFEST: &str = "run.json";
const POINTS: &str = "points.jsonl";
const SAMPLES: &str = "samples.jsonl";
const ARTIFACTS: &str = "artifacts";
/// Hex digits of an artifact's digest that make its name.
const NAME_DIGITS: usize = 20;

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// `run.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u64,
    pub name: String,
    /// The sweep after parsing. It identifies the run, and is never run from here.
    pub sweep: Value,
    pub shard: Option<Shard>,
    /// Whether the build stage has come to its end.
    pub built: bool,
    pub command_line: Vec<String>,
    pub stages: Vec<Stage>,
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(MANIFEST);
        if !path.exists() {
            return Err(Error::input(
                root.display(),
                "it is not a run folder: there is no run.json",
                "name a folder that `tilespill sweep` wrote",
            ));
        }
        let damaged = |error| {
            Error::input(
                path.display(),
                format!("it is damaged ({error})"),
                "restore it, or run the sweep again into a new folder",
            )
        };
        let value: Value = serde_json::from_str(&files::read_text(&path)?).map_err(damaged)?;
        if let Some(schema) = value["schema"].as_u64().filter(|&schema| schema > SCHEMA) {
            return Err(Error::input(
                path.display(),
                format!("its schema is {schema}, and this release reads up to {SCHEMA}"),
                "upgrade tilespill",
            ));
        }
        serde_json::from_value(value).map_err(damaged)
    }

    /// The GPU that the folder's timings and profiles belong to.
    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.stages.iter().find_map(|stage| stage.gpu.as_ref())
    }

    pub fn same_sweep(&self, other: &Self) -> bool {
        self.sweep == other.sweep && self.shard == other.shard
    }
}

/// A run as it was when read.
pub struct Run {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// By series, then by size.
    pub rows: Vec<Row>,
}

impl Run {
    pub fn read(root: &Path) -> Result<Self> {
        let manifest = Manifest::read(root)?;
        // A later line for a point replaces an earlier one.
        let latest: HashMap<String, Row> =
            journal::read::<Row>(&root.join(POINTS))?.into_iter().map(|row| (row.id.clone(), row)).collect();
        let inside =
            |path: &str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        if let Some(path) = latest.values().flat_map(Row::paths).find(|path| !inside(path)) {
            return Err(outside(&root.join(POINTS), path));
        }
        Ok(Self { root: root.into(), manifest, rows: in_order(latest.into_values().collect()) })
    }

    pub fn samples(&self) -> Result<BTreeMap<String, Samples>> {
        Ok(journal::read::<Samples>(&self.root.join(SAMPLES))?
            .into_iter()
            .map(|samples| (samples.id.clone(), samples))
            .collect())
    }
}

fn in_order(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_cached_key(Row::order);
    rows
}

fn outside(place: &Path, path: &str) -> Error {
    Error::input(
        place.display(),
        format!("`{path}` points outside the run folder"),
        "use the folder as tilespill wrote it, with no links",
    )
}

/// Where a stored path leads, provided that no link takes it out of `root`.
pub fn locate(root: &Path, stored: &str) -> Result<PathBuf> {
    let path = root.join(stored);
    let real = path.canonicalize().at("read", &path)?;
    if real.starts_with(root.canonicalize().at("read", root)?) {
        Ok(real)
    } else {
        Err(outside(root, stored))
    }
}

/// The stored path of an artifact with this content.
fn artifact_name(bytes: &[u8], extension: &str) -> String {
    format!("{ARTIFACTS}/{}.{extension}", &files::digest(&[bytes])[..NAME_DIGITS])
}

/// A run folder that this process alone may write.
pub struct Folder {
    pub root: PathBuf,
    pub manifest: Manifest,
    rows: Mutex<HashMap<String, Row>>,
    stage_began: Instant,
    _lock: fs::File,
}

impl Folder {
    /// Starts a run in a new or empty folder, or resumes the same sweep.
    pub fn create(root: &Path, manifest: Manifest) -> Result<Self> {
        files::create_folder(root)?;
        let lock = take_lock(root)?;
        let refuse = |problem: String| {
            Err(Error::input(
                root.display(),
                problem,
                "choose another folder with --out; nothing was changed",
            ))
        };
        if root.join(MANIFEST).exists() {
            let existing = Manifest::read(root)?;
            if !existing.same_sweep(&manifest) {
                return refuse(format!("it holds another sweep or shard ({})", existing.name));
            }
        } else if fs::read_dir(root).at("read", root)?.flatten().all(|entry| is_partial(&entry)) {
            files::write_json(&root.join(MANIFEST), &manifest)?;
        } else {
            return refuse("it holds other files".into());
        }
        Self::locked(root, lock)
    }

    pub fn open(root: &Path) -> Result<Self> {
        Manifest::read(root)?;
        Self::locked(root, take_lock(root)?)
    }

    fn locked(root: &Path, lock: fs::File) -> Result<Self> {
        if let Some(link) = [POINTS, SAMPLES, ARTIFACTS].into_iter().find(|name| root.join(name).is_symlink())
        {
            return Err(outside(root, link));
        }
        let run = Run::read(root)?;
        // Rewriting drops any half line, to which the next row would otherwise be joined.
        journal::rewrite(&root.join(POINTS), &run.rows)?;
        journal::rewrite(&root.join(SAMPLES), run.samples()?.values())?;
        let rows = Mutex::new(run.rows.into_iter().map(|row| (row.id.clone(), row)).collect());
        Ok(Self { root: run.root, manifest: run.manifest, rows, stage_began: Instant::now(), _lock: lock })
    }

    pub fn row(&self, id: &str) -> Option<Row> {
        lock(&self.rows).get(id).cloned()
    }

    pub fn rows(&self) -> Vec<Row> {
        in_order(lock(&self.rows).values().cloned().collect())
    }

    /// Stores a row at once, in place of any earlier one for its point.
    pub fn record(&self, row: &Row) -> Result<()> {
        let mut rows = lock(&self.rows);
        if rows.get(&row.id) != Some(row) {
            journal::append(&self.root.join(POINTS), row)?;
            rows.insert(row.id.clone(), row.clone());
        }
        Ok(())
    }

    pub fn record_samples(&self, samples: &Samples) -> Result<()> {
        journal::append(&self.root.join(SAMPLES), samples)
    }

    /// Stores a file under the digest of its content, and gives its path within the folder.
    pub fn keep(&self, bytes: &[u8], extension: &str) -> Result<String> {
        let name = artifact_name(bytes, extension);
        let path = self.root.join(&name);
        if fs::read(&path).ok().as_deref() != Some(bytes) {
            files::write(&path, bytes)?;
        }
        Ok(name)
    }

    /// Whether an artifact is there, and has the content that its name stands for.
    pub fn holds(&self, stored: &str) -> bool {
        let extension = stored.rsplit('.').next().unwrap_or_default();
        fs::read(self.root.join(stored)).is_ok_and(|bytes| artifact_name(&bytes, extension) == stored)
    }

    /// Stores a row's cubin and its assembler's log, and fills the row from them.
    pub fn attach(&self, row: &mut Row, cubin: &[u8], log: Option<&str>) -> Result<()> {
        // The time taken would make the same build differ from run to run.
        let log = log.map(|log| {
            log.lines()
                .filter(|line| !line.contains("Compile time"))
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
        });
        row.cubin = Some(self.keep(cubin, "cubin")?);
        row.log = log.as_ref().map(|log| self.keep(log.as_bytes(), "log")).transpose()?;
        row.describe(cubin, log.as_deref());
        Ok(())
    }

    /// Records a stage before its first row, so that even a killed run says where its rows came from.
    pub fn begin(&mut self, stage: Stage) -> Result<()> {
        self.stage_began = Instant::now();
        self.manifest.stages.push(stage);
        files::write_json(&self.root.join(MANIFEST), &self.manifest)
    }

    /// Ends the stage that was begun last.
    pub fn end(&mut self, tools: BTreeMap<String, String>) -> Result<()> {
        if let Some(stage) = self.manifest.stages.last_mut() {
            stage.seconds = (10.0 * self.stage_began.elapsed().as_secs_f64()).round() / 10.0;
            stage.tools.extend(tools);
        }
        files::write_json(&self.root.join(MANIFEST), &self.manifest)
    }

    /// Puts the rows in order, writes what follows from them, and gives up the lock.
    pub fn close(self) -> Result<Run> {
        let rows = in_order(std::mem::take(&mut *lock(&self.rows)).into_values().collect());
        journal::rewrite(&self.root.join(POINTS), &rows)?;
        files::write(&self.root.join("points.csv"), flat::table(&rows).csv())?;
        files::write_json(&self.root.join("onsets.json"), &onset::all(&rows))?;
        for folder in [self.root.clone(), self.root.join(ARTIFACTS)] {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(is_partial)
                .for_each(|entry| _ = fs::remove_file(entry.path()));
        }
        Ok(Run { root: self.root, manifest: self.manifest, rows })
    }
}

fn is_partial(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(files::PARTIAL)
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
