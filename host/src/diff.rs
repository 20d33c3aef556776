//! Compares two builds kernel by kernel, for a gate in CI.

use crate::base::text::{Table, count, or_dash, pattern, percent};
use crate::inspect::{Kernel, worst_first};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tilespill_ptx::Arch;

/// How much worse a kernel may get.
#[derive(Clone, Copy, Default)]
pub struct Thresholds {
    pub spill_bytes: u32,
    pub stack_bytes: u32,
    /// `None` allows any growth that costs no occupancy.
    pub registers: Option<u32>,
    pub occupancy_points: u32,
    pub allow_notices: bool,
}

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub arch: Option<Arch>,
    /// `regressed`, `changed`, `added` or `removed`.
    pub status: &'static str,
    /// Each threshold that was passed.
    pub regressions: Vec<String>,
    pub old: Option<Kernel>,
    pub new: Option<Kernel>,
}

#[derive(Serialize)]
pub struct Diff {
    pub schema: u64,
    pub regressed: usize,
    pub unchanged: usize,
    /// Pairs whose spills could not be compared, since one side does not give them.
    pub spills_unknown: usize,
    pub kernels: Vec<Change>,
}

/// Stores and loads, with those of the kernel's callees.
fn spills(kernel: &Kernel) -> [Option<u64>; 2] {
    let with = |own: Option<u32>, part: fn(&crate::inspect::Callee) -> u32| {
        Some(kernel.callees.iter().map(part).chain([own?]).map(u64::from).sum())
    };
    [
        with(kernel.figures.spill_stores(), |callee| callee.spill_store_bytes),
        with(kernel.figures.spill_loads(), |callee| callee.spill_load_bytes),
    ]
}

/// A notice without its line number, which moves with every edit.
fn notices(kernel: &Kernel) -> BTreeSet<String> {
    kernel
        .notices
        .iter()
        .map(|notice| {
            notice
                .code
                .clone()
                .unwrap_or_else(|| pattern!(r"line [0-9]+").replace_all(&notice.text, "line N").into())
        })
        .collect()
}

/// The figures that are compared, by name; occupancy in tenths of a percent.
fn compared(kernel: &Kernel) -> [(&'static str, Option<u64>); 5] {
    let ([stores, loads], figures) = (spills(kernel), &kernel.figures);
    [
        ("registers", figures.registers.map(u64::from)),
        ("spill stores", stores),
        ("spill loads", loads),
        ("frame", figures.stack_bytes.map(u64::from)),
        ("occupancy", figures.occupancy.map(|fraction| (1000.0 * fraction).round() as u64)),
    ]
}

/// A figure that only one side gives is no change.
fn same(old: &Kernel, new: &Kernel) -> bool {
    let equal = compared(old)
        .into_iter()
        .zip(compared(new))
        .all(|((_, old), (_, new))| old.zip(new).is_none_or(|(old, new)| old == new));
    equal
        && notices(old) == notices(new)
        && old.figures.registers.is_some() == new.figures.registers.is_some()
}

fn regressions(old: Option<&Kernel>, new: &Kernel, allowed: Thresholds) -> Vec<String> {
    // A new kernel is held to no spills; its registers and frame have nothing to be compared with.
    let before =
        old.map_or([None, Some(0), Some(0), None, None], |old| compared(old).map(|(_, value)| value));
    let limits = [
        allowed.registers,
        Some(allowed.spill_bytes),
        Some(allowed.spill_bytes),
        Some(allowed.stack_bytes),
        Some(10 * allowed.occupancy_points),
    ];
    let mut found = Vec::new();
    for (((name, after), before), limit) in compared(new).into_iter().zip(before).zip(limits) {
        let (Some(before), Some(after), Some(limit)) = (before, after, limit.map(u64::from)) else {
            continue;
        };
        // Spills live in the frame, so what is allowed for them is allowed for it.
        let spills_grew = old.is_some_and(|old| spills(new)[0] > spills(old)[0]);
        let limit = limit
            + if name == "frame" && spills_grew {
                u64::from(allowed.spill_bytes).next_multiple_of(8)
            } else {
                0
            };
        match name {
            "occupancy" if before > after + limit => {
                found.push(format!("occupancy fell by {} points", (before - after) as f64 / 10.0))
            }
            _ if name != "occupancy" && after > before + limit => {
                found.push(format!("{name} +{}", after - before))
            }
            _ => {}
        }
    }
    // Without a block size occupancy is unknown, but fewer warps still fit once a cliff is crossed.
    let warps = |kernel: &Kernel| {
        Some(crate::occupancy::Sm::of(kernel.target?)?.warps_by_registers(kernel.figures.registers?))
    };
    if let (Some((before, most)), Some((after, _)), None) =
        (old.and_then(warps), warps(new), new.figures.occupancy)
        && 100 * before > 100 * after + allowed.occupancy_points * most
        && allowed.registers.is_none()
    {
        found.push(format!("registers now allow {after} warps an SM, not {before}"));
    }
    if new.figures.registers.is_none() && old.is_some_and(|old| old.figures.registers.is_some()) {
        found.push("it no longer builds".into());
    }
    let known = old.map(notices).unwrap_or_default();
    found.extend(
        notices(new)
            .difference(&known)
            .filter(|_| !allowed.allow_notices)
            .map(|notice| format!("new notice {notice}")),
    );
    found
}

pub fn compare(mut old: Vec<Kernel>, mut new: Vec<Kernel>, allowed: Thresholds) -> Diff {
    // Two builds, each for one architecture, are compared across it.
    let one_arch = [&old, &new].iter().all(|side| side.iter().all(|kernel| kernel.arch == side[0].arch));
    let mut by_name = BTreeMap::<_, [Vec<Kernel>; 2]>::new();
    for (side, kernels) in [&mut old, &mut new].into_iter().enumerate() {
        worst_first(kernels);
        // Demangled names leave out the hashes that change from build to build.
        kernels.drain(..).for_each(|kernel| {
            by_name.entry((kernel.demangled.clone(), kernel.arch.filter(|_| !one_arch))).or_default()[side]
                .push(kernel)
        });
    }
    let mut diff = Diff { schema: 1, regressed: 0, unchanged: 0, spills_unknown: 0, kernels: Vec::new() };
    for [mut old, new] in by_name.into_values() {
        // Of several builds of one name, equal ones pair off first, and the rest worst with worst.
        let mut pairs = Vec::new();
        for kernel in new {
            pairs.push((
                old.iter().position(|other| same(other, &kernel)).map(|at| old.remove(at)),
                Some(kernel),
            ));
        }
        let mut left = old.into_iter();
        pairs.iter_mut().filter(|(old, _)| old.is_none()).for_each(|(old, _)| *old = left.next());
        pairs.extend(left.map(|old| (Some(old), None)));
        pairs.into_iter().for_each(|(old, new)| diff.add(old, new, allowed));
    }
    diff.kernels.sort_by_key(|change| change.regressions.is_empty());
    diff
}

impl Diff {
    fn add(&mut self, old: Option<Kernel>, new: Option<Kernel>, allowed: Thresholds) {
        let regressions = new.as_ref().map_or_else(Vec::new, |new| regressions(old.as_ref(), new, allowed));
        let both = old.as_ref().zip(new.as_ref());
        self.spills_unknown +=
            usize::from(both.is_some_and(|(old, new)| spills(old)[0].is_none() || spills(new)[0].is_none()));
        let status = match both {
            _ if !regressions.is_empty() => "regressed",
            Some((old, new)) if same(old, new) => return self.unchanged += 1,
            Some(_) => "changed",
            None if old.is_none() => "added",
            None => "removed",
        };
        self.regressed += usize::from(!regressions.is_empty());
        let Some(Kernel { name, arch, .. }) = new.as_ref().or(old.as_ref()) else { return };
        self.kernels.push(Change { name: name.clone(), arch: *arch, status, regressions, old, new });
    }

    pub fn table(&self) -> Option<Table> {
        let mut table = Table::new([
            "status",
            "arch",
            "registers",
            "spill stores",
            "spill loads",
            "frame",
            "occupancy",
            "kernel",
            "why",
        ]);
        for change in &self.kernels {
            let figure = |index: usize| {
                let [old, new] = [&change.old, &change.new].map(|side| {
                    let value = side.as_ref().and_then(|kernel| compared(kernel)[index].1);
                    or_dash(value.map(|value| {
                        if index == 4 { percent(value as f64 / 1000.0) } else { value.to_string() }
                    }))
                });
                if old == new { new } else { format!("{old} → {new}") }
            };
            let name = or_dash(change.new.as_ref().or(change.old.as_ref()).map(|kernel| &kernel.demangled));
            table.add(
                [change.status.into(), or_dash(change.arch)]
                    .into_iter()
                    .chain((0..5).map(figure))
                    .chain([name, change.regressions.join("; ")]),
            );
        }
        (!table.rows.is_empty()).then_some(table)
    }

    pub fn summary(&self) -> String {
        let unknown = if self.spills_unknown > 0 {
            format!(" The spills of {} could not be compared.", self.spills_unknown)
        } else {
            String::new()
        };
        format!(
            "{} regressed, {} changed within the thresholds, {} unchanged.{unknown}",
            count(self.regressed, "kernel"),
            self.kernels.len() - self.regressed,
            self.unchanged
        )
    }
}
