//! Measured rows that a later build has replaced or dropped. A GPU's time is dear, and their code may come back.

use crate::{journal, row::Row, snapshot::Run, timing::Samples};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use tilespill_core::{Result, stored::Stored};

pub const SUPERSEDED: &str = "superseded.jsonl";

#[derive(Serialize, Deserialize)]
struct SupersededRow {
    row: Stored<Row>,
    samples: Option<Samples>,
}

pub struct Superseded {
    root: PathBuf,
    /// By id, the latest last.
    rows: HashMap<String, Vec<(Row, Option<Samples>)>>,
    /// Those of the folder's own rows, once any are needed.
    samples: Option<BTreeMap<String, Samples>>,
}

impl Superseded {
    pub fn open(root: &Path) -> Result<Self> {
        let mut lines = Vec::new();
        journal::read(&root.join(SUPERSEDED), |line: SupersededRow| lines.push(line))?;
        if root.join(SUPERSEDED).exists() {
            journal::rewrite(&root.join(SUPERSEDED), &lines)?;
        }
        let mut rows = HashMap::<_, Vec<_>>::new();
        for SupersededRow { row, samples } in lines {
            let row = row.into_record();
            rows.entry(row.id.clone()).or_default().push((row, samples));
        }
        Ok(Self { root: root.into(), rows, samples: None })
    }

    /// Keeps a row of the folder that is about to go, if anything was measured of it.
    pub fn keep(&mut self, row: &Row) -> Result<()> {
        let is_the_same = |(kept, _): &(Row, _)| (&kept.timing, &kept.profile) == (&row.timing, &row.profile);
        if !row.is_measured() || self.of(&row.id).iter().any(is_the_same) {
            return Ok(());
        }
        let all = self.samples.take().map_or_else(|| Run::samples_in(&self.root), Ok)?;
        let samples = self.samples.insert(all).get(&row.id).cloned();
        journal::append(
            &self.root.join(SUPERSEDED),
            &SupersededRow { row: Stored::new(row.clone()), samples: samples.clone() },
        )?;
        self.rows.entry(row.id.clone()).or_default().push((row.clone(), samples));
        Ok(())
    }

    pub fn of(&self, id: &str) -> &[(Row, Option<Samples>)] {
        self.rows.get(id).map_or(&[], Vec::as_slice)
    }
}
