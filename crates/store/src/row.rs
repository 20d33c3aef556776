//! One row of `points.jsonl`. The field names are a contract; docs/results.md defines them.

use crate::{point::Point, timing::Timing};
use serde::{Deserialize, Serialize};
use tilespill_core::stored::{HasFigures, Visit};
use tilespill_core::tool_output::metrics::{self, Profile};
use tilespill_core::tool_output::ptxas_log::Notice;
use tilespill_core::{Figure, Figures, cost::assumed::Assumed, cost::executed::Executed};
use tilespill_motifs::{launch::Launch, params::MAX_REGS};
use tilespill_ptx::Arch;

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
        matches!(self, Self::BuildFailed | Self::Mislabelled) || self.is_verdict_of_a_gpu()
    }

    pub fn is_verdict_of_a_gpu(self) -> bool {
        matches!(self, Self::LaunchFailed | Self::WrongResult)
    }
}

tilespill_core::display_as_stored!(Status);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    #[serde(flatten)]
    pub point: Point,
    pub target: Option<Arch>,
    pub live_values: Figure<u32>,
    pub status: Status,
    pub message: Option<String>,
    /// For a variant of a program's kernel, what the key in its point stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_in_words: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    pub timing: Figure<Timing>,
    pub profile: Figure<Profile>,
    pub predicted_spill_instructions: Figure<u64>,
    /// What one launch executes, where that can be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_traffic: Option<Executed>,
    /// For a kernel whose work is not known, what one warp spills.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assumed_traffic: Option<Assumed>,
    #[serde(default)]
    pub predicted_slowdown: Figure<f64>,
    /// The card whose prices gave that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priced_as: Option<String>,
    pub peak_live_registers: Figure<u32>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// What the assembler remarked on. Each is among the warnings too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    pub compiler: Option<String>,
    pub assembler_version: Option<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    /// The SHA-256 of the TTIR that it was built from, by which two rows are seen to share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttir_hash: Option<String>,
    /// Of its machine code, by which two rows are seen to be one kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    pub cubin: Option<String>,
    pub ptx: Option<String>,
    pub log: Option<String>,
    pub symbol: Option<String>,
    /// How a motif's kernel is called on its problem.
    pub launch: Option<Launch>,
    /// The file of its workload, if it can be launched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// The dynamic shared memory that the sweep file, the compiler or a captured launch states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_dynamic_shared: Option<u32>,
}

impl HasFigures for Row {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.figures.each_figure(visit);
        visit("live_values", &mut self.live_values);
        visit("predicted_spill_instructions", &mut self.predicted_spill_instructions);
        visit("predicted_slowdown", &mut self.predicted_slowdown);
        visit("peak_live_registers", &mut self.peak_live_registers);
        visit("timing", &mut self.timing);
        visit("profile", &mut self.profile);
        if let Figure::Known(timing) = &mut self.timing {
            timing.each_figure(visit);
        }
        if let Figure::Known(profile) = &mut self.profile {
            metrics::each_metric(profile, visit);
        }
    }
}

/// How a notice of the assembler begins among the warnings.
pub(crate) const NOTICE_PREFIX: &str = "ptxas: ";

impl Row {
    /// A row of which nothing is known yet.
    pub fn new(point: Point) -> Self {
        Self {
            id: point.id(),
            point,
            target: None,
            live_values: Figure::default(),
            status: Status::Pending,
            message: None,
            change_in_words: None,
            figures: Figures::default(),
            timing: Figure::default(),
            profile: Figure::default(),
            predicted_spill_instructions: Figure::default(),
            predicted_traffic: None,
            assumed_traffic: None,
            predicted_slowdown: Figure::default(),
            priced_as: None,
            peak_live_registers: Figure::default(),
            warnings: Vec::new(),
            notices: Vec::new(),
            compiler: None,
            assembler_version: None,
            flags: Vec::new(),
            ttir_hash: None,
            digest: None,
            cubin: None,
            ptx: None,
            log: None,
            symbol: None,
            launch: None,
            workload: None,
            stated_dynamic_shared: None,
        }
    }

    pub fn size(&self) -> u32 {
        self.point.params.size()
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    pub fn has_collapsed(&self) -> bool {
        self.figures.has_collapsed(self.point.params.get(MAX_REGS))
    }

    /// Ends the row with a status other than `ok`, which becomes the reason for all that is not known.
    pub fn stop(&mut self, status: Status, message: impl ToString) {
        self.status = status;
        self.message = Some(message.to_string());
        self.timing = Figure::default();
        let why = format!("the point is {status}");
        self.each_figure(&mut |_, figure| {
            if figure.bounds().is_none() {
                figure.explain(&why, None);
            }
        });
    }

    /// This JIT point with nothing but what the driver will be given.
    pub fn awaiting_jit(&self) -> Self {
        let Self { ptx, symbol, launch, workload, stated_dynamic_shared, compiler, flags, .. } = self.clone();
        let blank = Self::new(self.point.clone());
        let mut row = Self { ptx, symbol, launch, workload, stated_dynamic_shared, compiler, flags, ..blank };
        row.ttir_hash.clone_from(&self.ttir_hash);
        let sm = self.point.arch.sm;
        row.stop(Status::Pending, format!("the driver compiles it when `measure` runs on a GPU of sm_{sm}"));
        row
    }

    /// Takes what later stages added to a row of the same cubin and workload.
    pub fn inherit_measurements(&mut self, earlier: Self) {
        self.timing = earlier.timing;
        self.profile = earlier.profile;
        self.peak_live_registers = earlier.peak_live_registers;
        for warning in earlier.warnings {
            self.warn(warning);
        }
    }

    /// Whether a GPU has timed or profiled it.
    pub fn is_measured(&self) -> bool {
        self.timing.is_known() || self.profile.is_known()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn set_notices(&mut self, notices: Vec<Notice>) {
        for notice in &notices {
            self.warn(format!("{NOTICE_PREFIX}{}", notice.text));
        }
        self.notices = notices;
    }

    /// One of the profiler's metrics, if it is known.
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.profile.known()?.get(name)?.value()
    }

    /// The files that it names itself. Its workload may name more.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [&self.cubin, &self.ptx, &self.log, &self.workload].into_iter().flatten().map(String::as_str)
    }

    /// The order of rows in a finished folder: by series, then by size.
    pub fn order(&self) -> (Point, u32) {
        (self.point.series(), self.size())
    }
}
