//! A run folder as it was when read. Reading takes no lock and changes nothing.

use crate::artifacts::{Artifacts, points_outside, stays_inside};
use crate::{formats::rows, journal, manifest::Manifest, row::Row, timing::Samples};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use tilespill_core::{Result, stored::Stored};

pub const POINTS: &str = "points.jsonl";
pub const FLAT_POINTS: &str = "points.csv";
pub const SAMPLES: &str = "samples.jsonl";

pub struct Run {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// By series, then by size.
    pub rows: Vec<Row>,
}

pub fn in_order(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut rows: Vec<Row> = rows.into_iter().collect();
    rows.sort_by_cached_key(Row::order);
    rows
}

impl Run {
    pub fn read(root: &Path) -> Result<Self> {
        let mut manifest = Manifest::read(root)?;
        rows::upgrade_manifest(&mut manifest, root);
        // A later line for a point replaces an earlier one.
        let mut latest = HashMap::new();
        journal::read(&root.join(POINTS), |stored: Stored<Row>| {
            let mut row = stored.into_record();
            rows::upgrade_row(&mut row, &manifest);
            latest.insert(row.id.clone(), row);
        })?;
        if let Some(path) = latest.values().flat_map(Row::paths).find(|path| !stays_inside(path)) {
            return Err(points_outside(&root.join(POINTS), path));
        }
        Ok(Self { root: root.into(), manifest, rows: in_order(latest.into_values()) })
    }

    pub fn artifacts(&self) -> Artifacts<'_> {
        Artifacts(&self.root)
    }

    /// By the id of their row.
    pub fn samples(&self) -> Result<BTreeMap<String, Samples>> {
        Self::samples_in(&self.root)
    }

    pub(super) fn samples_in(root: &Path) -> Result<BTreeMap<String, Samples>> {
        let mut latest = BTreeMap::new();
        journal::read(&root.join(SAMPLES), |samples: Samples| {
            latest.insert(samples.id.clone(), samples);
        })?;
        Ok(latest)
    }

    /// Why the rows are not all that the run should hold, if they are not.
    pub fn why_incomplete(&self) -> Option<String> {
        let manifest = &self.manifest;
        if !manifest.built {
            return Some("its sweep did not finish".into());
        }
        if let Some(expected) = manifest.rows.filter(|&expected| self.rows.len() < expected) {
            return Some(format!(
                "its {POINTS} has been cut: it holds {} of {expected} points",
                self.rows.len()
            ));
        }
        let unfinished = manifest.stages.last().filter(|_| manifest.in_progress)?;
        Some(format!("its {} stage did not finish", unfinished.name))
    }
}
