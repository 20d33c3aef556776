//! `tune` and `run` on whole programs.

use crate::study::programs::{
    TIME_HEADINGS, by_program, fall, geometric_mean, name, outcome_in_words, time_cells,
};
use crate::study::records::{Execution, LaunchOverhead, ProgramKernel, ProgramRuns, Records, TUNING};
use crate::study::scores::{Gains, times};
use crate::study::section::{Appendix, StudySection};
use crate::{names::label, quantities::range_of_gains, study::evidence::Evidence};
use std::collections::BTreeSet;
use tilespill_core::statistics::{LEAST_REAL_DIFFERENCE, Median};
use tilespill_core::text::{count, or_dash, percent, size_in_words};
use tilespill_core::{Figures, Table, table::markdown_text};

use tilespill_store::{Comparison, tuned::Verdict};

const PAGE: &str = "tuning.md";
/// Its kernels were timed to choose which changes `advise` recommends.
const IN_SAMPLE: &str = "liger";

fn spills(kernel: &ProgramKernel) -> bool {
    kernel.before.spill_store_bytes.is_positive().is_true()
}

fn was_replayed(kernel: &ProgramKernel) -> bool {
    matches!(kernel.status, Verdict::Tuned | Verdict::Kept)
}

fn mean_gain(kernels: &[&ProgramKernel]) -> String {
    times(geometric_mean(kernels.iter().map(|kernel| kernel.gain)))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    Some(Median::of(&Vec::from_iter(values))?.value)
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let records = &evidence.records;
    let replayed = Vec::from_iter(records.kernels.iter().filter(|kernel| was_replayed(kernel)));
    let had_flags_alone = |kernel: &&ProgramKernel| {
        !records.programs.iter().any(|it| it.program == kernel.program && it.under_the_defaults)
    };
    let paragraphs = [
        programs_in_words(records, false, "Whole programs, tuned with compiler flags alone"),
        kernels_in_words(&Vec::from_iter(replayed.into_iter().filter(had_flags_alone))),
        programs_in_words(
            records,
            true,
            "Whole models' training steps, under the defaults of `tune`, rewrites included",
        ),
    ];
    let paragraphs = Vec::from_iter(paragraphs.into_iter().flatten());
    if paragraphs.is_empty() {
        return None;
    }

    let mut table = Table::new([
        "program",
        "its time saved",
        "kernels",
        "replayed",
        "faster",
        "that spill",
        "their gain",
        "gain of the others",
        "median search",
    ]);
    for (program, kernels) in by_program(&records.kernels, |kernel| &kernel.program) {
        let whole = records.programs.iter().find(|runs| runs.program == program);
        table.add(summary(program, whole, &kernels));
    }
    let mut section = StudySection::new("Does `tune` make programs faster?", paragraphs.join("\n\n"), table);
    section.notes.push(format!(
        "The table counts the kernels that came with PTX, once for each shape of launch. A kernel's gain is its original time over its \
         tuned time, on fresh samples, and 1 if it was not changed. Means are geometric. A search builds, checks and times one \
         kernel's variants. [The whole programs and each kernel]({PAGE}) are on a page of their own."
    ));
    section.appendix = Some(Appendix { file_name: PAGE, markdown: page(records) });
    Some(section)
}

/// A line for each program, from the greatest gain to the least.
fn programs_in_words(records: &Records, under_the_defaults: bool, opening: &str) -> Option<String> {
    let mut programs =
        Vec::from_iter(records.programs.iter().filter(|it| it.under_the_defaults == under_the_defaults));
    programs.sort_by(|one, other| other.gain().total_cmp(&one.gain()));
    let mut lines = Vec::new();
    for ProgramRuns { program, alone, run, expected_gain, .. } in programs {
        let its_kernels = Vec::from_iter(records.kernels.iter().filter(|kernel| kernel.program == *program));
        let all = count(its_kernels.len(), "kernel");
        let spilling = match its_kernels.iter().filter(|kernel| spills(kernel)).count() {
            _ if its_kernels.is_empty() => "None of its kernels came with PTX".into(),
            0 => format!("None of its {all} with PTX spills"),
            some => format!("It spills in {some} of its {all} with PTX"),
        };
        let expected = expected_gain
            .map_or(String::new(), |gain| format!(", where `tune` expected to save {}", fall(gain)));
        lines.push(format!(
            "- {} {}{expected}. {spilling}.",
            markdown_text(program),
            outcome_in_words(alone, run)
        ));
    }
    (!lines.is_empty()).then(|| format!("{opening}:\n\n{}", lines.join("\n")))
}

fn kernels_in_words(replayed: &[&ProgramKernel]) -> Option<String> {
    let mut words = format!(
        "Flags made {} of {} faster.",
        replayed.iter().filter(|kernel| kernel.status == Verdict::Tuned).count(),
        count(replayed.len(), "replayed kernel"),
    );
    let (spilling, others): (Vec<_>, Vec<_>) = replayed.iter().partition(|kernel| spills(kernel));
    for (which, kernels) in [("that spill", spilling), ("others", others)] {
        if !kernels.is_empty() {
            let range = range_of_gains(kernels.iter().map(|kernel: &&ProgramKernel| kernel.gain));
            words += &format!(
                " The {} {which} gained {range}, with a mean of {}.",
                kernels.len(),
                mean_gain(&kernels)
            );
        }
    }
    (!replayed.is_empty()).then_some(words)
}

fn summary(program: &str, whole: Option<&ProgramRuns>, kernels: &[&ProgramKernel]) -> Vec<String> {
    let replayed = Vec::from_iter(kernels.iter().copied().filter(|kernel| was_replayed(kernel)));
    let (spilling, others): (Vec<_>, Vec<_>) = replayed.iter().partition(|kernel| spills(kernel));
    let faster = replayed.iter().filter(|kernel| kernel.status == Verdict::Tuned).count();
    let counts = [kernels.len(), replayed.len(), faster, spilling.len()].map(|count| count.to_string());
    let search =
        median(replayed.iter().map(|kernel| kernel.seconds)).map(|seconds| format!("{seconds:.1} s"));
    let first = [program.into(), or_dash(whole.map(|runs| fall(runs.gain())))];
    [&first[..], &counts, &[mean_gain(&spilling), mean_gain(&others), or_dash(search)]].concat()
}

fn page(records: &Records) -> String {
    let devices = BTreeSet::from_iter(records.kernels.iter().map(|kernel| kernel.gpu.as_str()));
    let mut not_replayed = Table::new(["program", "kernel", "why"]);
    for kernel in records
        .kernels
        .iter()
        .filter(|kernel| !was_replayed(kernel) && kernel.status != Verdict::NothingToGain)
    {
        not_replayed.add([kernel.program.clone(), name(kernel), or_dash(kernel.message.as_ref())]);
    }
    let or_none =
        |table: Table| if table.is_empty() { "There were none.\n".into() } else { table.markdown() };
    format!(
        "# What `tune` did to each program\n\n\
         These are the programs behind [the study's answer](README.md#does-tune-make-programs-faster), from [their rows]({TUNING}), on the {}.\n\n\
         ## Whole programs\n\n\
         Each program times its steps with events, in a CUDA graph unless it is a whole model. A result is one output tensor, compared by a checksum of \
         its bits. One that differs between two runs of the original is left out.\n\n{}\n\
         ## What `advise` chose\n\n\
         Its first choice for each kernel was timed beside the original. A difference under {} counts as none.\n\n{}\n\
         ## What `run` costs\n\n\
         The program in CUDA C++ launches a swapped kernel that ends at once, and that in PyTorch adds to a small tensor. These are medians and \
         ranges of runs made in turn.\n\n{}\n\
         ## Kernels that spill, or were made faster\n\n\
         \"Before\" and \"after\" are registers / bytes of local spill stores. ‡ marks a kernel whose original does not repeat its own bits, and § a \
         change that can be made only in the source.\n\n{}\n\
         ## Kernels that were not replayed\n\n\
         Those that `tune` passes over, which do not spill and take little time, are left out.\n\n{}",
        markdown_text(&Vec::from_iter(devices).join(" and the ")),
        or_none(whole_programs(&records.programs)),
        percent(LEAST_REAL_DIFFERENCE),
        or_none(first_choices(&records.kernels)),
        or_none(overheads(&records.overheads)),
        or_none(winners_and_spillers(&records.kernels)),
        or_none(not_replayed),
    )
}

fn whole_programs(programs: &[ProgramRuns]) -> Table {
    let mut table = Table::new(TIME_HEADINGS.into_iter().chain([
        "results the same",
        "results that vary alone",
        "the program's process",
        "tune, with the program",
        "its folder",
    ]));
    for ProgramRuns { program, expected_gain, tune, alone, run, folder_bytes, .. } in programs {
        let steady = Vec::from_iter(
            (0..alone.checksums.len()).filter(|&at| alone.checksums.get(at) == tune.checksums.get(at)),
        );
        let same = steady.iter().filter(|&&at| alone.checksums.get(at) == run.checksums.get(at)).count();
        let others = [
            format!("{same} of {}", steady.len()),
            (alone.checksums.len() - steady.len()).to_string(),
            format!("{:.0} s", alone.seconds),
            format!("{:.0} s", tune.seconds),
            or_dash(folder_bytes.map(size_in_words)),
        ];
        table.add(time_cells(program, alone, run, *expected_gain).into_iter().chain(others));
    }
    table
}

fn first_choices(kernels: &[ProgramKernel]) -> Table {
    let mut table =
        Table::new(["program", "that spill", "with a first choice"].into_iter().chain(Gains::HEADER));
    let compare =
        |gain: f64| Comparison { gain, is_real: gain.max(1.0 / gain) >= 1.0 + LEAST_REAL_DIFFERENCE };
    for (program, kernels) in by_program(kernels, |kernel| &kernel.program) {
        if kernels.iter().all(|kernel| kernel.advice.is_none()) {
            continue;
        }
        let chosen =
            kernels.iter().flat_map(|kernel| &kernel.advice).filter(|advice| advice.change.is_some());
        let spilling = kernels.iter().filter(|kernel| kernel.advice.is_some() && spills(kernel)).count();
        let kind = if program == IN_SAMPLE { "in-sample" } else { "held out" };
        let first = [format!("{program} ({kind})"), spilling.to_string(), chosen.clone().count().to_string()];
        table.add(
            [&first[..], &Gains::from_iter(chosen.map(|advice| advice.gain.map(compare))).cells()].concat(),
        );
    }
    table
}

fn overheads(overheads: &[LaunchOverhead]) -> Table {
    let mut table =
        Table::new(["program", "launches", "a launch alone", "under run", "the rest of the process"]);
    for (program, runs) in by_program(overheads, |overhead| &overhead.program) {
        let ways: [fn(&LaunchOverhead) -> &Execution; 2] = [|it| &it.alone, |it| &it.run];
        let [alone, under_run] = ways.map(|way| {
            let us = || runs.iter().map(|run| 1000.0 * way(run).ms / f64::from(run.launches));
            let [middle, least, most] =
                [median(us()), us().reduce(f64::min), us().reduce(f64::max)].map(|us| us.unwrap_or(f64::NAN));
            format!("{middle:.2} µs ({least:.2} to {most:.2})")
        });
        let [rest_alone, rest] =
            ways.map(|way| median(runs.iter().map(|run| way(run).seconds - way(run).ms / 1000.0)));
        let added = rest.zip(rest_alone).map(|(rest, alone)| format!("{:+.2} s", rest - alone));
        table.add([program.into(), runs[0].launches.to_string(), alone, under_run, or_dash(added)]);
    }
    table
}

fn winners_and_spillers(kernels: &[ProgramKernel]) -> Table {
    let mut table =
        Table::new(["program", "kernel, blocks × threads", "µs", "before", "after", "gain", "change"]);
    let in_brief = |figures: &Figures| format!("{} / {}", figures.registers, figures.spill_store_bytes);
    for kernel in
        kernels.iter().filter(|it| it.status == Verdict::Tuned || (it.status == Verdict::Kept && spills(it)))
    {
        let is_only_for_the_source = kernel.change.is_some()
            && kernel.swap.as_ref().map(|swap| &swap.change) != kernel.change.as_ref();
        let change: [&str; 3] = [
            &kernel.change.as_deref().unwrap_or("kept").replace('`', ""),
            if kernel.identical == Some(true) { "" } else { "‡" },
            if is_only_for_the_source { "§" } else { "" },
        ];
        table.add([
            kernel.program.clone(),
            name(kernel),
            or_dash(kernel.baseline_us.map(f64::round)),
            in_brief(&kernel.before),
            or_dash(kernel.change.as_ref().map(|_| in_brief(&kernel.after))),
            times(Some(kernel.gain)),
            label(&change),
        ]);
    }
    table
}
