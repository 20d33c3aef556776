//! `tune` with rewrites of the PTX, against `tune` with flags alone.

use crate::quantities::range_of_gains;
use crate::study::programs::{TIME_HEADINGS, by_program, geometric_mean, name, outcome_in_words, time_cells};
use crate::study::records::{CompiledRewrite, REWRITES, Records, RewrittenKernel, RewrittenProgram};
use crate::study::section::{Appendix, StudySection};
use crate::study::{evidence::Evidence, scores::times};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::text::{count, list, or_dash};
use tilespill_core::{Table, table::markdown_text};
use tilespill_ptx::{Arch, scan::threads_in};

const PAGE: &str = "rewrites.md";
/// The sets of row kernels start so. Their blocks grow with their rows.
const ROW_KERNELS: &str = "liger";

fn mean_gain(kernels: &[&RewrittenKernel]) -> Option<f64> {
    geometric_mean(kernels.iter().map(|kernel| kernel.tuned.gain))
}

/// Unknown if the set was not tuned with flags alone.
fn flags_gain(kernels: &[&RewrittenKernel]) -> String {
    let mean = geometric_mean(kernels.iter().map(|kernel| kernel.flags_gain.unwrap_or(1.0)));
    times(mean.filter(|_| kernels.iter().any(|kernel| kernel.flags_gain.is_some())))
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let records = &evidence.records;
    let sets = by_program(&records.rewritten, |kernel| &kernel.tuned.program);
    if sets.is_empty() {
        return None;
    }
    let mut table =
        Table::new(["set", "sample", "kernels", "flags alone", "with rewrites", "range", "longest search"]);
    for (set, kernels) in &sets {
        let longest = kernels.iter().map(|kernel| kernel.tuned.seconds).fold(0.0, f64::max);
        table.add([
            set.to_string(),
            if kernels.iter().all(|kernel| kernel.held_out) { "held out" } else { "in-sample" }.into(),
            kernels.len().to_string(),
            flags_gain(kernels),
            times(mean_gain(kernels)),
            range_of_gains(kernels.iter().map(|kernel| kernel.tuned.gain)),
            format!("{longest:.1} s"),
        ]);
    }
    let paragraphs = [
        kernels_in_words(&sets),
        programs_in_words(&records.rewritten_programs),
        compiled_in_words(&records.compiled),
    ];
    let answer = Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n");
    let mut section = StudySection::new("What does rewriting the PTX gain?", answer, table);
    section.notes.push(format!(
        "Gains are measured as for `tune`: means are geometric, and a kernel that was not changed counts as 1. The rewrites were \
         developed on the in-sample sets. A search covers one kernel, on 16 cores. Its time is a lower bound, since builds of earlier \
         searches came from the cache. [Each kernel, and Blackwell]({PAGE}) are on a page of their own."
    ));
    section.appendix = Some(Appendix { file_name: PAGE, markdown: page(records) });
    Some(section)
}

fn kernels_in_words(sets: &[(&str, Vec<&RewrittenKernel>)]) -> Option<String> {
    let gains = Vec::from_iter(sets.iter().flat_map(|(_, kernels)| kernels).map(|kernel| kernel.tuned.gain));
    let mut means =
        Vec::from_iter(sets.iter().filter_map(|(set, kernels)| Some((mean_gain(kernels)?, *set))));
    means.sort_by(|one, other| one.0.total_cmp(&other.0));
    let in_words = |&(mean, set): &(f64, &str)| format!("{mean:.2}× ({})", markdown_text(set));
    let means = match &means[..] {
        [] => return None,
        [only] => format!("The mean is {}", in_words(only)),
        [least, .., most] => format!(
            "The means of the {} sets run from {} to {}",
            means.len(),
            in_words(least),
            in_words(most)
        ),
    };
    let kernels = count(gains.len(), "spilling kernel");
    Some(format!("With rewrites, `tune` gains {} on {kernels}. {means}.", range_of_gains(gains)))
}

fn programs_in_words(programs: &[RewrittenProgram]) -> Option<String> {
    let outcome = |it: &RewrittenProgram| {
        format!("{} {}", markdown_text(&it.program), outcome_in_words(&it.alone, &it.run))
    };
    let outcomes = Vec::from_iter(programs.iter().map(outcome));
    (!outcomes.is_empty()).then(|| format!("As a whole program, {}.", list(&outcomes)))
}

/// Of the kernels that spill and can launch, how many a rewrite leaves with no spills.
fn compiled_in_words(kernels: &[CompiledRewrite]) -> Option<String> {
    let mut by_arch = BTreeMap::<Arch, Vec<&CompiledRewrite>>::new();
    for kernel in kernels.iter().filter(|it| it.spill_store_bytes > 0 && it.launches != Some(false)) {
        by_arch.entry(kernel.arch).or_default().push(kernel);
    }
    let share = |(arch, spilling): (Arch, Vec<&CompiledRewrite>)| {
        let cured = spilling.iter().filter(|kernel| kernel.rewritten_bytes == Some(0)).count();
        format!("{cured} of {} on {arch}", count(spilling.len(), "spilling kernel"))
    };
    let shares = Vec::from_iter(by_arch.into_iter().map(share));
    (!shares.is_empty())
        .then(|| format!("Compiled, not run: a rewrite removes every spill from {}.", list(&shares)))
}

fn page(records: &Records) -> String {
    let devices = BTreeSet::from_iter(records.rewritten.iter().map(|kernel| kernel.tuned.gpu.as_str()));
    let parts = [
        (
            "Whole programs",
            "A result is one output tensor, compared by a checksum of its bits.",
            whole_programs(&records.rewritten_programs),
        ),
        (
            "By width",
            "A row kernel's block grows with its rows, up to 1,024 threads.",
            by_width(&records.rewritten),
        ),
        (
            "Each kernel",
            "Spills are the bytes of a thread's local spill stores, before and after.",
            each_kernel(&records.rewritten),
        ),
        (
            "Compiled, not run",
            "Each cell has the bytes of spill stores as the kernel is, and in the rewrite that spills least. Otherwise it says why there is none, \
             or has a † if the kernel cannot launch on that GPU.",
            compiled(&records.compiled),
        ),
    ];
    let mut page = format!(
        "# What rewriting did to each kernel\n\n\
         These are the kernels behind [the study's answer](README.md#what-does-rewriting-the-ptx-gain), from [their rows]({REWRITES}), on the {}.\n",
        markdown_text(&Vec::from_iter(devices).join(" and the ")),
    );
    for (title, note, table) in parts.into_iter().filter(|(.., table)| !table.is_empty()) {
        page += &format!("\n## {title}\n\n{note}\n\n{}", table.markdown());
    }
    page
}

fn whole_programs(programs: &[RewrittenProgram]) -> Table {
    let mut table = Table::new(TIME_HEADINGS.into_iter().chain(["results the same"]));
    for RewrittenProgram { program, expected_gain, alone, run } in programs {
        let same = alone.checksums.iter().zip(&run.checksums).filter(|(one, other)| one == other).count();
        let results = [format!("{same} of {}", alone.checksums.len())];
        table.add(time_cells(program, alone, run, *expected_gain).into_iter().chain(results));
    }
    table
}

fn by_width(kernels: &[RewrittenKernel]) -> Table {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for kernel in kernels.iter().filter(|kernel| kernel.tuned.program.starts_with(ROW_KERNELS)) {
        groups
            .entry((&kernel.tuned.program, threads_in(kernel.tuned.launch.block)))
            .or_default()
            .push(kernel);
    }
    let mut table = Table::new(["set", "threads", "kernels", "flags alone", "with rewrites"]);
    for ((set, threads), kernels) in groups {
        table.add([
            set.clone(),
            threads.to_string(),
            kernels.len().to_string(),
            flags_gain(&kernels),
            times(mean_gain(&kernels)),
        ]);
    }
    table
}

fn each_kernel(kernels: &[RewrittenKernel]) -> Table {
    let mut table = Table::new([
        "set",
        "kernel, blocks × threads",
        "µs",
        "spills",
        "flags alone",
        "with rewrites",
        "change, or why none",
    ]);
    for RewrittenKernel { tuned, flags_gain, .. } in kernels {
        table.add([
            tuned.program.clone(),
            name(tuned),
            or_dash(tuned.baseline_us.map(f64::round)),
            format!("{} → {}", tuned.before.spill_store_bytes, tuned.after.spill_store_bytes),
            times(*flags_gain),
            times(Some(tuned.gain)),
            or_dash(tuned.change.as_ref().or(tuned.message.as_ref())).replace('`', ""),
        ]);
    }
    table
}

fn compiled(kernels: &[CompiledRewrite]) -> Table {
    let archs = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.arch));
    let mut table = Table::new(
        ["kernel".into(), "threads".into()].into_iter().chain(archs.iter().map(ToString::to_string)),
    );
    for (name, threads) in BTreeSet::from_iter(kernels.iter().map(|kernel| (&kernel.name, kernel.threads))) {
        let cells = archs.iter().map(|&arch| {
            let kernel = kernels.iter().find(|it| (&it.name, it.threads, it.arch) == (name, threads, arch));
            or_dash(kernel.map(|kernel| match (kernel.spill_store_bytes, kernel.launches) {
                (bytes, Some(false)) => format!("{bytes} †"),
                (0, _) => "0".into(),
                (bytes, _) => {
                    match kernel.refusal.as_ref().and_then(|refusal| refusal.split_once("since ")) {
                        Some((_, why)) => format!("{bytes}; {why}"),
                        None => format!("{bytes} → {}", or_dash(kernel.rewritten_bytes)),
                    }
                }
            }))
        });
        table.add(Vec::from_iter([name.clone(), threads.to_string()].into_iter().chain(cells)));
    }
    table
}
