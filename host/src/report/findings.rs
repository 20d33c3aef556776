//! "If you see X, do Y, and gain Z", for each rule that the rows hold evidence on.

use super::pairs::{self, Pair, Tally};
use crate::assemble::Assembler;
use crate::figures::COLLAPSED_REGISTERS;
use crate::motif::params::{self as axis, Axis, Value};
use crate::run::{Point, Row, Run, onset};
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub struct Finding {
    pub headline: String,
    pub evidence: Vec<String>,
}

struct Rule<'a> {
    see: &'static str,
    advice: &'static str,
    pairs: Vec<Pair<'a>>,
}

/// The row's point with each of `values` for `axis`, if it has that axis.
pub fn vary(row: &Row, axis: Axis, values: impl IntoIterator<Item = Value>) -> Vec<Point> {
    let change =
        |value| Point { params: row.point.params.clone().with(axis.name, value), ..row.point.clone() };
    values.into_iter().filter(|_| row.point.params.0.contains_key(axis.name)).map(change).collect()
}

pub fn numbers(values: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Value> {
    values.into_iter().map(|value| Value::Number(value.into()))
}

fn spills(row: &Row) -> bool {
    row.figures.spills() == Some(true)
}

fn has_loop(row: &Row) -> bool {
    row.point.workload().is_some_and(|workload| workload.trips.is_some())
}

/// Each spilling row of a series with its last clean one.
fn back_below_onset<'a>(runs: &[&'a Run], wanted: impl Fn(&Row, &Row) -> bool) -> Vec<Pair<'a>> {
    let mut last_clean = HashMap::new();
    for (_, rows) in runs.iter().flat_map(|run| onset::by_series(run.rows.iter().filter(|row| row.is_ok()))) {
        let (clean, rest) = rows.split_at(rows.iter().position(|row| spills(row)).unwrap_or(rows.len()));
        let targets = rest
            .iter()
            .filter_map(|row| Some((*row, *clean.last()?)))
            .filter(|(row, clean)| spills(row) && wanted(row, clean));
        targets.for_each(|(row, clean)| _ = last_clean.entry(&row.id).or_insert(clean));
    }
    pairs::find(runs, |row| last_clean.get(&row.id).map(|clean| clean.point.clone()).into_iter().collect())
}

fn rules<'a>(runs: &[&'a Run]) -> Vec<Rule<'a>> {
    let when = |applies: fn(&Row) -> bool, changes: &dyn Fn(&Row) -> Vec<Point>| {
        pairs::find(runs, |row| if applies(row) { changes(row) } else { Vec::new() })
    };
    let keep = |pairs: Vec<Pair<'a>>, wanted: fn(&Pair<'a>) -> bool| {
        pairs.into_iter().filter(wanted).collect::<Vec<_>>()
    };
    let doubled = |row: &Row| {
        let axes = [axis::THREADS, axis::NUM_WARPS, axis::NUM_WORKER_WARPS];
        axes.into_iter()
            .flat_map(|axis| vary(row, axis, numbers(row.point.params.get(axis).map(|count| 2 * count))))
            .collect()
    };
    let tighter = |row: &Row| {
        let uncapped = row.point.params.get(axis::MAX_REGS).is_none()
            && row.point.params.get(axis::MIN_BLOCKS).is_none_or(|blocks| blocks == 1);
        let caps = [
            vary(row, axis::MAX_REGS, numbers((16..=248).step_by(8))),
            vary(row, axis::MIN_BLOCKS, numbers(2..=8)),
        ]
        .concat();
        if uncapped { caps } else { Vec::new() }
    };
    let releases: std::collections::BTreeSet<_> = runs
        .iter()
        .flat_map(|run| &run.rows)
        .map(|row| &row.point.assembler)
        .filter(|assembler| matches!(assembler, Assembler::Ptxas(_)))
        .collect();
    vec![
        Rule {
            see: "few registers and heavy spills under launch bounds with no minimum of blocks",
            advice: "add `.minnctapersm 1`, the 1 of `__launch_bounds__(threads, 1)`",
            pairs: when(
                |row| {
                    spills(row)
                        && row.figures.registers <= Some(COLLAPSED_REGISTERS)
                        && [axis::MIN_BLOCKS, axis::MAX_REGS]
                            .iter()
                            .all(|axis| row.point.params.get(*axis).is_none())
                },
                &|row| vary(row, axis::MIN_BLOCKS, numbers([1])),
            ),
        },
        Rule {
            see: "spills in a kernel whose values live across its hot loop",
            advice: "give each thread fewer values, down to the last size that is clean",
            pairs: back_below_onset(runs, |row, _| has_loop(row)),
        },
        Rule {
            see: "spills to local memory under launch bounds",
            advice: "add `.pragma \"enable_smem_spilling\"`",
            pairs: when(spills, &|row| vary(row, axis::SMEM_SPILLING, [Value::Flag(true)])),
        },
        Rule {
            see: "a long row that spills",
            advice: "double the warps that share the row",
            pairs: when(|row| spills(row) && !has_loop(row), &doubled),
        },
        Rule {
            see: "spills outside any loop, with at most 5% more values than fit",
            advice: "look elsewhere first: removing them is worth little",
            pairs: back_below_onset(runs, |row, clean| {
                !has_loop(row) && 100 * row.size() <= 105 * clean.size()
            }),
        },
        Rule {
            see: "spills that a register cap or a minimum of blocks causes, for the sake of occupancy",
            advice: "lift the limit, and time both",
            pairs: keep(when(|row| !spills(row), &tighter), |pair| {
                spills(pair.after) && pair.after.figures.occupancy > pair.before.figures.occupancy
            })
            .into_iter()
            .map(|Pair { before, after }| Pair { before: after, after: before })
            .collect::<Vec<_>>(),
        },
        Rule {
            see: "a tile that spills in Triton or Tile IR",
            advice: "split it over a cluster with `num_ctas = 2`",
            pairs: when(spills, &|row| vary(row, axis::NUM_CTAS, numbers([2]))),
        },
        Rule {
            see: "spills that another ptxas release makes fewer of",
            advice: "time that release before you switch",
            pairs: keep(
                when(|row| spills(row) && matches!(row.point.assembler, Assembler::Ptxas(_)), &|row| {
                    releases.iter().map(|&release| row.point.through(release.clone())).collect()
                }),
                Pair::spills_fall,
            ),
        },
    ]
}

pub fn all(runs: &[&Run]) -> Vec<Finding> {
    rules(runs).iter().filter_map(finding).collect()
}

fn finding(rule: &Rule<'_>) -> Option<Finding> {
    let (tally, mut timed) =
        (Tally::of(&rule.pairs), rule.pairs.iter().filter(|pair| pair.gain().is_some()).collect::<Vec<_>>());
    timed.sort_by(|a, b| a.gain().partial_cmp(&b.gain()).unwrap_or(std::cmp::Ordering::Equal));
    // The example is the median pair, not the best; among the profiled ones, if there are any.
    let profiled: Vec<_> = timed
        .iter()
        .copied()
        .filter(|pair| pair.before.profile.is_some() && pair.after.profile.is_some())
        .collect();
    let examples = if profiled.is_empty() { &timed } else { &profiled };
    let typical = examples.get(examples.len() / 2).copied().or(rule.pairs.first())?;
    let gain = match (
        tally.median,
        timed.first().and_then(|pair| pair.gain()),
        timed.last().and_then(|pair| pair.gain()),
    ) {
        (Some(median), Some(least), Some(most)) => {
            format!("Gain: {median:.2}× (from {least:.2}× to {most:.2}×).")
        }
        _ => "The gain in time was not measured.".into(),
    };
    let mut evidence =
        Vec::from_iter((tally.timed() > 0).then(|| format!("{} timed pairs: {tally}.", tally.timed())));
    evidence.push(typical.describe());
    if let Some(worst) = timed.first().filter(|pair| pair.real_gain().is_some_and(|gain| gain < 1.0)) {
        evidence.push(format!("The worst case. {}", worst.describe()));
    }
    // The same change on each architecture that was only compiled, at the nearest size.
    let mut others: Vec<_> = rule
        .pairs
        .iter()
        .filter(|pair| pair.gain().is_none() && pair.before.point.arch != typical.before.point.arch)
        .collect();
    let (point, size) = (&typical.before.point, typical.before.size());
    others.sort_by_key(|Pair { before, .. }| {
        let unlike = [
            before.point.motif != point.motif,
            before.point.frontend != point.frontend,
            super::variant(&before.point) != super::variant(point),
        ];
        (before.point.arch, unlike, before.size().abs_diff(size))
    });
    others.dedup_by_key(|pair| pair.before.point.arch.sm / 10);
    evidence.extend(others.iter().map(|pair| pair.describe()));
    Some(Finding { headline: format!("If you see {}, {}. {gain}", rule.see, rule.advice), evidence })
}
