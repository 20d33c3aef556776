//! One row of `points.jsonl`. The field names are a contract; docs/results.md defines them.

use crate::assemble::Assembler;
use crate::base::files;
use crate::figures::{Figures, Unknown};
use crate::motif::params::{Params, SIZE};
use crate::motif::{self, Workload, launch::Launch};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};
use tilespill_ptx::Arch;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    pub motif: String,
    pub frontend: String,
    pub arch: Arch,
    pub assembler: Assembler,
    pub params: Params,
}

impl Point {
    pub fn id(&self) -> String {
        files::digest(&[files::json_line(self).as_bytes()])[..16].into()
    }

    /// What the points of its series have in common.
    pub fn series(&self) -> Self {
        Self { params: self.params.clone().without(SIZE.name), ..self.clone() }
    }

    pub fn at_size(&self, size: u32) -> Self {
        Self { params: self.params.clone().with_size(size), ..self.clone() }
    }

    pub fn through(&self, assembler: Assembler) -> Self {
        Self { assembler, ..self.clone() }
    }

    pub fn workload(&self) -> Option<Workload> {
        motif::workload_of(motif::find(&self.motif)?, &self.params).ok()
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {} {}", self.motif, self.frontend, self.arch, self.assembler, self.params)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Pending,
    Unsupported,
    Unavailable,
    BuildFailed,
    Mislabelled,
    LaunchFailed,
    WrongResult,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Self::BuildFailed
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub device: String,
    pub median_us: f64,
    /// With `high_us`, a 95% interval of the median.
    pub low_us: f64,
    pub high_us: f64,
    pub samples: usize,
    pub gflops: f64,
    pub gbytes_per_s: f64,
    pub max_error: f64,
    pub clock_mhz: Option<f64>,
    /// How many times over the grid fills the GPU.
    pub waves: Option<f64>,
    /// Rows with the same group were sampled in turn, so their times may be compared.
    pub group: String,
    pub limit: Option<String>,
    /// Its rate as a share of the limit's, measured in the same group.
    pub limit_fraction: Option<f64>,
}

impl Timing {
    /// Medians closer than this are called the same, however narrow their intervals.
    pub const LEAST_REAL_RATIO: f64 = 1.02;

    /// The same timing, scaled to a fixed number of operations.
    pub fn per_operation(&self) -> Self {
        let scale = |us: f64| us / (self.gflops * self.median_us);
        Self {
            median_us: scale(self.median_us),
            low_us: scale(self.low_us),
            high_us: scale(self.high_us),
            ..self.clone()
        }
    }

    /// Whether the two really differ: same group, intervals apart, and medians at least 2% apart.
    /// `None` if they were not sampled in turn.
    pub fn differs_from(&self, other: &Self) -> Option<bool> {
        let (fast, slow) = if self.median_us < other.median_us { (self, other) } else { (other, self) };
        (self.group == other.group).then_some(
            fast.high_us < slow.low_us && slow.median_us >= Self::LEAST_REAL_RATIO * fast.median_us,
        )
    }
}

/// One line of `samples.jsonl`: the times behind a row's median, in the order taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub id: String,
    pub us: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    #[serde(flatten)]
    pub point: Point,
    pub target: Option<Arch>,
    pub live_values: Option<u32>,
    pub status: Status,
    pub message: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    pub timing: Option<Timing>,
    pub profile: Option<BTreeMap<String, Option<f64>>>,
    pub predicted_spill_instructions: Option<u64>,
    pub peak_live_registers: Option<u32>,
    #[serde(default)]
    pub unknown: Unknown,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub compiler: Option<String>,
    pub assembler_version: Option<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    pub cubin: Option<String>,
    pub ptx: Option<String>,
    pub log: Option<String>,
    pub symbol: Option<String>,
    pub launch: Option<Launch>,
}

impl Row {
    /// A row of which nothing is known yet.
    pub fn new(point: Point) -> Self {
        Self {
            id: point.id(),
            point,
            target: None,
            live_values: None,
            status: Status::Pending,
            message: None,
            figures: Figures::default(),
            timing: None,
            profile: None,
            predicted_spill_instructions: None,
            peak_live_registers: None,
            unknown: Unknown::new(),
            warnings: Vec::new(),
            compiler: None,
            assembler_version: None,
            flags: Vec::new(),
            cubin: None,
            ptx: None,
            log: None,
            symbol: None,
            launch: None,
        }
    }

    pub fn size(&self) -> u32 {
        self.point.params.size()
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    /// Ends the row with a status other than `ok`.
    pub fn stop(&mut self, status: Status, message: impl ToString) {
        (self.status, self.message, self.timing) = (status, Some(message.to_string()), None);
        self.give_reasons(&format!("the point is {status}"));
    }

    /// This JIT point with nothing but what the driver will be given.
    pub fn awaiting_jit(&self) -> Self {
        let Self { ptx, symbol, launch, compiler, flags, .. } = self.clone();
        let mut row = Self { ptx, symbol, launch, compiler, flags, ..Self::new(self.point.clone()) };
        row.stop(
            Status::Pending,
            format!("the driver compiles it when `measure` runs on a GPU of sm_{}", self.point.arch.sm),
        );
        row
    }

    /// Takes what later stages added to a row of the same cubin.
    pub fn inherit_measurements(&mut self, earlier: Self) {
        let added_later = |field: &String| {
            ["timing", "profile", "peak_live_registers"].iter().any(|name| field.starts_with(name))
        };
        self.unknown.retain(|field, _| !added_later(field));
        self.unknown.extend(earlier.unknown.into_iter().filter(|(field, _)| added_later(field)));
        earlier.warnings.into_iter().for_each(|warning| self.warn(warning));
        (self.timing, self.profile, self.peak_live_registers) =
            (earlier.timing, earlier.profile, earlier.peak_live_registers);
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Makes `reason` the reason for each null figure.
    pub(super) fn give_reasons(&mut self, reason: &str) {
        let mut reasons = self.figures.unknown(self.target, reason);
        let others = [
            ("live_values", self.live_values.is_none()),
            ("timing", self.timing.is_none()),
            ("profile", self.profile.is_none()),
            ("predicted_spill_instructions", self.predicted_spill_instructions.is_none()),
            ("peak_live_registers", self.peak_live_registers.is_none()),
        ];
        reasons.extend(
            others.into_iter().filter(|(_, null)| *null).map(|(field, _)| (field.into(), reason.into())),
        );
        self.unknown = reasons;
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        *self.profile.as_ref()?.get(name)?
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [&self.cubin, &self.ptx, &self.log].into_iter().flatten().map(String::as_str)
    }

    /// The order of rows in a finished folder: by series, then by size.
    pub fn order(&self) -> (Point, u32) {
        (self.point.series(), self.size())
    }
}
