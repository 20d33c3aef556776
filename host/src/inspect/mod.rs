//! Reads other people's kernels, from whatever they have. Only device code is read; nothing is run.

mod binary;
pub mod ptx;
mod sources;
mod text;
pub mod view;

use crate::cubin::{Kernel as CubinKernel, SpillBytes, flow::Flow, lines::Lines, sass::Space};
use crate::diagnose::report::{Notice, Reported};
use crate::figures::{COLLAPSED_REGISTERS, Figures, UNMARKED, Unknown};
use crate::occupancy::{Sm, largest_block};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilespill_ptx::Arch;

pub use binary::kernels_of_cubin;
pub use sources::{read, read_bytes};
pub use text::kernels_of_log;

pub const SCHEMA: u64 = 1;

/// What the user says of kernels whose files do not.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub arch: Option<Arch>,
    pub threads: Option<u32>,
    pub dynamic_shared: Option<u32>,
    /// Keeps the kernels whose name contains this.
    pub name: Option<String>,
}

impl Options {
    pub fn wants(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|part| name.contains(part) || demangle(name).contains(part))
    }
}

/// What `inspect --json` prints, and `diff` reads back.
#[derive(Serialize, Deserialize)]
pub struct Listing<K> {
    pub schema: u64,
    pub kernels: Vec<K>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    pub name: String,
    pub demangled: String,
    pub arch: Option<Arch>,
    pub target: Option<Arch>,
    pub source: String,
    #[serde(flatten)]
    pub figures: Figures,
    /// Where spills are not marked: all local stores and loads, of which spills are a part.
    pub spill_store_bytes_at_most: Option<u32>,
    pub spill_load_bytes_at_most: Option<u32>,
    /// Whether the frame holds something other than spills: a local array or a call's arguments.
    pub local_array_or_call: Option<bool>,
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
    /// Nsight Compute's metrics, from an export.
    pub profile: Option<BTreeMap<String, Option<f64>>>,
    pub notices: Vec<Notice>,
    pub notes: Vec<String>,
    pub unknown: Unknown,
}

/// A function that the kernel calls, and that spills.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Callee {
    pub name: String,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
}

impl Callee {
    /// `None` if it moves no bytes.
    fn of(name: &str, spill_store_bytes: u32, spill_load_bytes: u32) -> Option<Self> {
        (spill_store_bytes > 0 || spill_load_bytes > 0).then(|| Self {
            name: demangle(name),
            spill_store_bytes,
            spill_load_bytes,
        })
    }

    fn all_in(entry: &Reported) -> Vec<Self> {
        entry
            .callees
            .iter()
            .filter_map(|(name, frame)| Self::of(name, frame.spill_store_bytes, frame.spill_load_bytes))
            .collect()
    }
}

/// With this many registers or fewer, occupancy rises to this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cliff {
    pub registers: u32,
    pub occupancy: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spilled {
    pub instructions: u32,
    pub store_bytes: u32,
    pub load_bytes: u32,
    /// The part of both that goes to shared memory.
    pub shared_bytes: u32,
}

pub fn demangle(name: &str) -> String {
    let rust = || rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
    // A plain name such as `f` is also the mangling of a type.
    name.starts_with('_').then(|| rust().or_else(cpp)).flatten().unwrap_or(name.into())
}

impl Kernel {
    fn named(name: &str, target: Option<Arch>, source: &str) -> Self {
        let arch = target.map(|target| Arch::plain(target.sm));
        Self {
            name: name.into(),
            demangled: demangle(name),
            arch,
            target,
            source: source.into(),
            ..Self::default()
        }
    }

    fn of_cubin(
        kernel: &CubinKernel<'_>,
        target: Arch,
        lines: &Lines,
        source: &str,
        options: &Options,
    ) -> Self {
        let mut found = Self::named(kernel.name, Some(target), source);
        let threads = if kernel.required_block.is_some() {
            kernel.threads()
        } else {
            options.threads.or(kernel.threads())
        };
        found.figures = Figures::of(kernel, target, threads, options.dynamic_shared.unwrap_or(0));
        (found.recursive, found.max_regs) =
            (kernel.recursive, kernel.max_regs.filter(|&cap| cap < crate::occupancy::MAX_REGISTERS));
        for callee in &kernel.callees {
            let listed = |bytes: SpillBytes| Callee::of(callee.name, bytes.stores(), bytes.loads());
            match callee.spills.and_then(listed) {
                Some(marked) => found.callees.push(marked),
                None => found.callees_using_local_memory.extend(listed(callee.local)),
            }
        }
        let all_local = || kernel.local_accesses().map(|found| found.access).collect::<SpillBytes>();
        match kernel.spill_bytes() {
            Some(spilled) => {
                let marked = spilled.local_stores + spilled.local_loads;
                let more = |all: SpillBytes| all.stores() + all.loads() > marked;
                found.local_array_or_call =
                    Some(kernel.stack_bytes > 0 && (marked == 0 || more(all_local())));
            }
            None if kernel.code.readable() => {
                let all = all_local();
                (found.spill_store_bytes_at_most, found.spill_load_bytes_at_most) =
                    (Some(all.stores()), Some(all.loads()));
            }
            None => {}
        }
        if let Some(spills) = kernel.spills.as_ref().filter(|spills| !spills.is_empty()) {
            let flow = Flow::of(kernel);
            for spill in spills {
                let by_depth =
                    found.spills_by_loop_depth.entry(flow.depth_at(spill.offset).to_string()).or_default();
                let by_line = lines
                    .at(kernel.section, spill.offset)
                    .map(|line| found.spills_by_line.entry(line).or_default());
                for total in [by_depth].into_iter().chain(by_line) {
                    total.instructions += 1;
                    *(if spill.access.stores { &mut total.store_bytes } else { &mut total.load_bytes }) +=
                        spill.access.bytes;
                    total.shared_bytes +=
                        if spill.access.space == Space::Shared { spill.access.bytes } else { 0 };
                }
            }
        }
        found.finish(kernel.barriers, UNMARKED);
        found.largest_block =
            found.largest_block.map(|largest| largest.min(kernel.threads().unwrap_or(largest)));
        found
    }

    /// Adds what follows from the figures. `missing` is why the source lacks some of them.
    fn finish(&mut self, barriers: u32, missing: &str) {
        let sm = self.target.and_then(Sm::of);
        let cliff = sm.zip(self.figures.block(barriers)).and_then(|(sm, block)| sm.next_cliff(block));
        self.next_cliff = cliff.map(|(registers, better)| Cliff { registers, occupancy: better.fraction });
        self.largest_block = self
            .figures
            .registers
            .filter(|_| self.target.is_none_or(|target| target.sm >= 50))
            .map(largest_block);
        self.unknown.extend(self.figures.unknown(self.target, missing));
    }

    /// Bytes of spill stores and loads, its callees' too; the upper bound where they are unknown.
    pub fn all_spill_bytes(&self) -> u64 {
        let own = [
            self.figures.spill_stores().or(self.spill_store_bytes_at_most),
            self.figures.spill_loads().or(self.spill_load_bytes_at_most),
        ];
        let callees =
            self.callees.iter().flat_map(|callee| [callee.spill_store_bytes, callee.spill_load_bytes]);
        own.into_iter().flatten().chain(callees).map(u64::from).sum()
    }

    pub fn executed_spills(&self) -> Option<f64> {
        let profile = self.profile.as_ref()?;
        [crate::diagnose::ncu::SPILLS, crate::diagnose::ncu::SPILL_REQUESTS]
            .iter()
            .find_map(|metric| *profile.get(*metric)?)
    }

    pub fn may_spill(&self) -> bool {
        let unknown_frame = self.figures.spills().is_none() && self.figures.stack_bytes > Some(0);
        self.all_spill_bytes() > 0 || self.executed_spills() > Some(0.0) || unknown_frame
    }

    pub fn spills_in_loops(&self) -> bool {
        self.spills_by_loop_depth.keys().any(|depth| depth != "0")
    }

    /// Whether it spills heavily with far fewer registers than its block size allows.
    pub fn looks_collapsed(&self) -> bool {
        let Some((registers, stores)) = self.figures.registers.zip(self.figures.spill_stores()) else {
            return false;
        };
        let budget = self
            .figures
            .threads
            .map_or(crate::occupancy::MAX_REGISTERS, |threads| crate::occupancy::register_budget(threads, 1));
        registers <= COLLAPSED_REGISTERS
            && 2 * registers <= budget
            && stores > 4 * registers
            && self.max_regs.is_none_or(|cap| cap > registers)
    }
}

/// Spills first, then frames, then registers.
pub fn worst_first(kernels: &mut [Kernel]) {
    kernels.sort_by_cached_key(|kernel| {
        let badness = (
            kernel.all_spill_bytes(),
            kernel.executed_spills().map(|count| count as u64),
            kernel.figures.stack_bytes.unwrap_or(0),
            kernel.figures.registers,
        );
        (std::cmp::Reverse(badness), kernel.name.clone(), kernel.arch)
    });
}
