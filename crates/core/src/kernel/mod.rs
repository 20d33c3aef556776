//! The record of one kernel, whatever it was read from. The field names are a contract.

pub mod brief_names;
pub mod choice;
pub mod names;
pub mod read;
pub mod substitution;

use crate::cost::{assumed::Assumed, spill_cost::SpillCost};
use crate::occupancy::{Sm, largest_block};
use crate::stored::{HasFigures, Visit};
use crate::tool_output::metrics::{self, Profile};
use crate::tool_output::ptxas_log::{Notice, Reported};
use crate::triton_cache::entry::Entry;
use crate::{Figure, Figures, Prices, triton_cache::config::Config};
use choice::{Candidate, Choice};
use names::demangle;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use tilespill_cubin::{Space, Traffic, sass::Access};
use tilespill_language::Language;
use tilespill_ptx::{Arch, setmaxnreg::Split};
use tilespill_why::{Pressure, frame};

/// Before Maxwell, the limits on registers were others.
const FIRST_MODERN_SM: u32 = 50;

/// What a kernel's figures were taken from, which decides what they can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Cubin,
    /// PTX that was assembled here.
    Ptx,
    Log,
    /// A profiler's export.
    Export,
    /// A row of a run folder.
    Row,
    /// An entry of a Triton cache that was built again here.
    Rebuilt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    pub name: String,
    pub demangled: String,
    pub arch: Option<Arch>,
    pub target: Option<Arch>,
    pub source: String,
    /// The folder or wheel that was named, if `source` lies within one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The object that holds it, if `source` is an archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// The oldest target of the PTX that comes with it, from which later GPUs get their code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptx_target: Option<Arch>,
    /// The other files of a folder that have the same content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
    /// What it was written in, if the input tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// `None` in a listing of the first release.
    pub form: Option<Form>,
    /// Of its machine code; for a log or an export, of that whole text. Equal ones mean one build.
    pub digest: Option<String>,
    /// For a Triton kernel, of the PTX that it was assembled from.
    pub ptx_digest: Option<String>,
    /// For an entry of a Triton cache, of its TTIR and options.
    pub ttir_digest: Option<String>,
    /// The same of its TTIR alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bare_ttir_digest: Option<String>,
    /// For such an entry, what tells it from the other builds of its name.
    pub config: Option<Config>,
    pub rebuilt: Option<Rebuilt>,

    #[serde(flatten)]
    pub figures: Figures,
    /// Whether the frame holds something other than spills: a local array or a call's arguments.
    pub local_array_or_call: Figure<bool>,
    /// The parts of its local memory, the largest first. It is empty too where the input does not hold its code.
    pub frame: Vec<frame::Part>,
    /// Functions that it calls, and that are known to spill.
    pub callees: Vec<Callee>,
    /// Callees whose local accesses are not marked: saved registers, or arrays. Only a log tells which.
    pub callees_using_local_memory: Vec<Callee>,
    pub recursive: bool,
    /// The register cap that it was compiled under, if lower than the hardware's.
    pub max_regs: Option<u32>,
    pub largest_block: Option<u32>,
    pub next_cliff: Option<Cliff>,
    pub spills_by_loop_depth: BTreeMap<String, Spilled>,
    pub spills_by_line: BTreeMap<String, Spilled>,
    /// What a warp spills, where the input shows its instructions and there is any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumed_traffic: Option<Assumed>,
    /// Nsight Compute's metrics, from an export.
    pub profile: Option<Profile>,
    pub notices: Vec<Notice>,
    pub notes: Vec<String>,
    /// What it holds at its peaks, if a command asked.
    #[serde(skip)]
    pub pressure: Figure<Arc<Pressure>>,
    /// Its `setmaxnreg` trades, if it makes any and its block size is known.
    #[serde(skip)]
    pub split: Option<Split>,
    /// By loop depth: its spills, and whatever else it moves to or from local memory inside loops.
    #[serde(skip)]
    pub memory_by_depth: BTreeMap<u32, Spilled>,
    /// All it does is to print that it was not compiled for this GPU, or to trap.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stub: bool,
    /// It spills, and its code waits on mbarriers, as warps with roles do.
    #[serde(skip)]
    pub spills_beside_mbarriers: bool,
    /// For an entry of a Triton cache, or a point of a `[source]` sweep.
    #[serde(skip)]
    pub choice: Option<Choice>,
    /// The file behind each key of `spills_by_line`. A listing leaves it out, since it holds the builder's folders.
    #[serde(skip)]
    pub paths_of_lines: BTreeMap<String, PathBuf>,
}

impl HasFigures for Kernel {
    fn each_figure(&mut self, visit: &mut Visit<'_>) {
        self.figures.each_figure(visit);
        visit("local_array_or_call", &mut self.local_array_or_call);
        if let Some(profile) = &mut self.profile {
            metrics::each_metric(profile, visit);
        }
    }
}

/// What is recorded of an entry of a Triton cache that was built again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuilt {
    /// The GPU that the entry was written for.
    pub cached_arch: Arch,
    /// What built it, such as "Triton 3.6.0 and ptxas 12.9.86". `None` if nothing did.
    pub by: Option<String>,
    /// False if a compiler found fault with the kernel, and `None` if it could not be tried to the end.
    pub compiles: Option<bool>,
    /// Why it was not built.
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Callee {
    pub name: String,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
}

impl Callee {
    /// `None` if it moves no bytes.
    pub(super) fn of(symbol: &str, traffic: Traffic) -> Option<Self> {
        let Traffic { store_bytes, load_bytes } = traffic;
        (traffic.bytes() > 0).then(|| Self {
            name: demangle(symbol),
            spill_store_bytes: store_bytes,
            spill_load_bytes: load_bytes,
        })
    }

    pub fn spilling_in(reported: &Reported) -> Vec<Self> {
        reported.callees.iter().filter_map(|(name, frame)| Self::of(name, frame.spills?)).collect()
    }

    pub fn total(callees: &[Self]) -> Traffic {
        let mut total = Traffic::default();
        for callee in callees {
            total.store_bytes = total.store_bytes.saturating_add(callee.spill_store_bytes);
            total.load_bytes = total.load_bytes.saturating_add(callee.spill_load_bytes);
        }
        total
    }
}

/// Its bytes of stores and of loads.
impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.spill_store_bytes, self.spill_load_bytes)
    }
}

/// With this many registers or fewer, occupancy rises to this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cliff {
    pub registers: u32,
    pub occupancy: f64,
}

/// The spill instructions in one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spilled {
    pub instructions: u32,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The part of the traffic that goes to shared memory.
    pub shared_bytes: u32,
}

impl Spilled {
    pub(super) fn add(&mut self, access: Access) {
        self.instructions += 1;
        self.traffic.add(access);
        if access.space == Space::Shared {
            self.shared_bytes += access.bytes;
        }
    }

    fn add_all(&mut self, other: &Self) {
        self.instructions = self.instructions.saturating_add(other.instructions);
        self.traffic.store_bytes = self.traffic.store_bytes.saturating_add(other.traffic.store_bytes);
        self.traffic.load_bytes = self.traffic.load_bytes.saturating_add(other.traffic.load_bytes);
        self.shared_bytes = self.shared_bytes.saturating_add(other.shared_bytes);
    }

    /// The bytes to local memory that would cost as much.
    pub fn weighted_bytes(&self, shared_per_local: f64) -> f64 {
        let local = self.traffic.bytes().saturating_sub(self.shared_bytes);
        f64::from(local) + f64::from(self.shared_bytes) / shared_per_local
    }
}

impl Kernel {
    /// A kernel of which nothing is known but its name, for this reason.
    pub fn named(name: &str, target: Option<Arch>, source: &str, form: Form, why_unknown: &str) -> Self {
        Self {
            name: name.into(),
            demangled: demangle(name),
            arch: target.map(|target| Arch::plain(target.sm)),
            target,
            source: source.into(),
            form: Some(form),
            language: Language::of_symbol(name).told(),
            figures: Figures::unknown(why_unknown),
            local_array_or_call: Figure::unknown(why_unknown),
            ..Self::default()
        }
    }

    /// Gives it the config and the digests of the entry that it comes from.
    pub fn describe_by(&mut self, entry: &Entry) {
        self.config = Some(entry.config.clone());
        self.language = Some(entry.language());
        self.choice = entry.config.as_a_choice(&entry.name);
        self.ttir_digest = entry.ttir_digest();
        self.bare_ttir_digest.clone_from(&entry.bare_ttir_digest);
    }

    /// In whose terms it is spoken of.
    pub fn language(&self) -> Language {
        self.language.unwrap_or_default()
    }

    pub fn as_a_candidate(&self) -> Option<Candidate<'_>> {
        Some(Candidate { choice: self.choice.clone()?, arch: self.arch, figures: &self.figures })
    }

    /// Adds what follows from the figures.
    pub fn find_limits(&mut self, barriers: u32) {
        if let (Some(sm), Ok(block)) = (self.target.and_then(Sm::of), self.figures.least_needs(barriers)) {
            let cliff = sm.next_cliff(block);
            self.next_cliff =
                cliff.map(|(registers, better)| Cliff { registers, occupancy: better.fraction });
        }
        if self.target.is_none_or(|target| target.sm >= FIRST_MODERN_SM) {
            self.largest_block =
                self.figures.registers.value().map(|registers| largest_block(registers, self.target));
        }
    }

    /// Bytes of spill stores and loads, its callees' too.
    pub fn all_spill_bytes(&self) -> Figure<u32> {
        let own = self.figures.spill_stores().plus(&self.figures.spill_loads());
        let of_callees = Figure::Known(Callee::total(&self.callees).bytes());
        let unmarked = Callee::total(&self.callees_using_local_memory).bytes();
        own.plus(&of_callees)
            .plus(&Figure::at_most(unmarked, "a cubin does not tell saved registers from arrays"))
    }

    /// The profiler's count of spills, with the name of the metric that gives it.
    pub fn executed_spills(&self) -> Option<(&'static str, f64)> {
        let profile = self.profile.as_ref()?;
        [metrics::SPILLS, metrics::SPILL_REQUESTS]
            .into_iter()
            .find_map(|name| Some((name, profile.get(name)?.value()?)))
    }

    /// The profiler's counts of traffic to local memory, of which local spills are a part.
    pub fn executed_local_traffic(&self) -> BTreeMap<&str, f64> {
        let mut counts = BTreeMap::new();
        for (name, count) in self.profile.iter().flatten() {
            if let Some(count) = count.value().filter(|_| metrics::counts_local_traffic(name)) {
                counts.insert(name.as_str(), count);
            }
        }
        counts
    }

    /// Whether it or a callee spills: from its code, or else from what the profiler counted.
    pub fn spills(&self) -> Figure<bool> {
        let in_code = self.all_spill_bytes().is_positive();
        if in_code.is_known() || self.form == Some(Form::Row) {
            return in_code;
        }
        if let Some((_, count)) = self.executed_spills() {
            return Figure::Known(count > 0.0);
        }
        let local_traffic = self.executed_local_traffic();
        let stays_out_of_local =
            !local_traffic.is_empty() && local_traffic.values().all(|&count| count == 0.0);
        if stays_out_of_local && self.static_shared_bytes() == 0 { Figure::Known(false) } else { in_code }
    }

    /// What `--spilling` keeps.
    pub fn may_spill(&self) -> bool {
        !self.spills().is_false()
            || self.figures.has_array_in_loop().is_true()
            || self.array_doubt().is_some()
    }

    /// Why its frame may be an array inside a loop, where its code has accesses that could be to one.
    pub fn array_doubt(&self) -> Option<&str> {
        let bytes = &self.figures.loop_array_bytes;
        let is_in_doubt = bytes.least() == 0 && bytes.most() > Some(0) && self.local_array_or_call.is_true();
        bytes.why().filter(|_| is_in_doubt)
    }

    /// The shared memory that it is seen to have, apart from any that a launch adds.
    pub fn static_shared_bytes(&self) -> u32 {
        self.figures.shared_bytes.least().saturating_sub(self.figures.dynamic_shared_bytes.least())
    }

    /// Its spills inside at least `depth` loops. `None` if the input does not show loops.
    pub fn spills_from_depth(&self, depth: u32) -> Option<Spilled> {
        if self.spills_by_loop_depth.is_empty() && !self.figures.spills().is_false() {
            return None;
        }
        let mut deep = Spilled::default();
        for (key, spilled) in &self.spills_by_loop_depth {
            if key.parse::<u32>().is_ok_and(|found| found >= depth) {
                deep.add_all(spilled);
            }
        }
        Some(deep)
    }

    /// What the cost model gives for the spills of one block, as far as they are known.
    pub fn spill_cost<'a>(&'a self, prices: &'a Prices) -> SpillCost<'a> {
        let of_bytes = || Assumed::of_bytes(&self.figures, Callee::total(&self.callees));
        SpillCost {
            traffic: self.assumed_traffic.unwrap_or_else(of_bytes),
            figures: &self.figures,
            arch: self.arch,
            prices,
        }
    }

    /// Its cycles for one warp, in which different kernels compare. `None` if nothing shows what it spills.
    pub fn cycles_of_a_warp(&self, prices: &Prices) -> Option<f64> {
        let cost = self.spill_cost(prices);
        let is_shown = self.assumed_traffic.is_some() || self.figures.spill_store_bytes.is_known();
        is_shown.then(|| cost.cycles() / cost.warps())
    }

    /// The least and the most of that, if it rests on loops that have no count.
    pub fn range_of_a_warp(&self, prices: &Prices) -> Option<[f64; 2]> {
        let cost = Some(self.spill_cost(prices)).filter(|cost| cost.traffic.is_nominal())?;
        Some(cost.range()?.map(|cycles| cycles / cost.warps()))
    }

    /// For a rebuild that could not be tried to the end, why not.
    pub fn why_untried(&self) -> Option<&str> {
        self.rebuilt.as_ref().filter(|rebuilt| rebuilt.compiles.is_none())?.message.as_deref()
    }

    pub fn has_collapsed(&self) -> bool {
        // Up to sm_30 a thread has no more than 63 registers.
        let has_all_there_are =
            self.figures.registers.value() == Some(63) && self.arch.is_none_or(|arch| arch.sm <= 30);
        self.figures.has_collapsed(self.max_regs) && !has_all_there_are
    }
}
