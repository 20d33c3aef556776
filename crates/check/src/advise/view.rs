//! Advice as the terminal shows it.

use super::advice::{Advice, Advised, Build};
use super::verdict;
use crate::diagnostics;
use std::collections::HashSet;
use tilespill_core::cost::assumed::MANY_TRIPS;
use tilespill_core::kernel::{brief_names, choice::LargestClean};
use tilespill_core::text::{count, or_dash, percent};
use tilespill_core::{Figures, Skipped};

/// More kernels with nothing to do are only counted.
const MOST_CLEAN_SHOWN: usize = 3;

fn in_brief(figures: &Figures) -> String {
    let Figures { registers, spill_store_bytes: local, shared_spill_store_bytes: shared, .. } = figures;
    let mut text = format!("{registers} registers, spill stores {local} bytes local and {shared} shared");
    if figures.has_array_in_loop().is_true() {
        text += &format!(", {} bytes of local array traffic in loops", figures.loop_array_bytes);
    }
    text + &figures.occupancy_in_words().map_or(String::new(), |share| format!(", occupancy {share}"))
}

pub fn render(advised: &[Advised], skipped: &[Skipped]) -> String {
    let names = brief_names::told_apart(advised.iter().map(|it| it.kernel.demangled.as_str()));
    let (mut clean, mut others): (Vec<_>, Vec<_>) =
        advised.iter().partition(|it| it.verdict == verdict::NOTHING_TO_DO);
    if clean.len() <= MOST_CLEAN_SHOWN {
        others.append(&mut clean);
    }
    let mut said = HashSet::new();
    let mut shown = String::from_iter(
        others.iter().map(|it| of_kernel(it, &names[it.kernel.demangled.as_str()], &mut said)),
    );
    if !clean.is_empty() {
        shown += &format!(
            "nothing to do for {} that do not spill, which --json lists\n",
            count(clean.len(), "kernel")
        );
    }
    for Skipped { source, why, .. } in skipped {
        shown += &format!("skipped {source}: {why}\n");
    }
    if advised.iter().any(|it| !it.advice.is_empty() && !it.leave_it) {
        shown += "Next: `tilespill tune -- PROGRAM` times these changes on a GPU, on your program's own launches.\n";
    }
    shown
}

/// `said` are the notes that earlier kernels have had.
fn of_kernel<'a>(advised: &'a Advised, name: &str, said: &mut HashSet<&'a str>) -> String {
    let Advised { kernel, build, leave_it, verdict, advice, .. } = advised;
    let language = kernel.language.map_or(String::new(), |language| format!(", {}", language.table().name));
    let mut shown = format!("{name} ({}{language}): {verdict}\n", or_dash(kernel.target));
    if let Some(config) = &kernel.config {
        shown += &format!("  config: {config}\n");
    }
    shown += &of_build(build);
    shown += &format!("  now: {}\n", in_brief(&kernel.figures));
    shown.extend(
        diagnostics::spilled_values(kernel)
            .map(|spilled| format!("  why: {spilled}; `tilespill why` has the rest\n")),
    );
    let notes = kernel.notes.iter().map(String::as_str).chain(kernel.figures.occupancy.why());
    for note in notes.filter(|note| said.insert(note)) {
        shown += &format!("  note: {note}\n");
    }
    for alike in kernel.notices.chunk_by(|one, other| one.text == other.text) {
        shown += &format!("  note: ptxas said: {}\n", alike[0].text);
    }
    if kernel.figures.warp_specialised.is_true() {
        shown += "  note: its warps trade registers, so only changes that keep its `setmaxnreg` split served are shown\n";
    }
    let sure_ones = usize::from(advised.first_choice().is_some());
    for (place, advice) in advice.iter().enumerate() {
        if place == sure_ones {
            shown += match (leave_it, sure_ones) {
                (true, _) => "  If a profile says otherwise, these are worth timing:\n",
                (false, 0) => "  No change is known to win on such a kernel. These are worth timing:\n",
                (false, _) => "  These are worth timing too:\n",
            };
        }
        shown += &format!("  {}. {}", place + 1, of_advice(advice, advised.spill_cycles));
    }
    shown.extend(advised.largest_clean.as_ref().map(of_other_configs));
    shown
}

fn of_other_configs(LargestClean { config, registers, configs, .. }: &LargestClean) -> String {
    let all = count(*configs, "config");
    match config {
        Some(config) => format!(
            "  Of your {all}, the largest that is clean here is `{config}`, at {} registers. Time it, if that size is yours to choose.\n",
            or_dash(*registers)
        ),
        None => format!("  None of your {all} is clean here; try a smaller one.\n"),
    }
}

fn of_build(build: &Build) -> String {
    let command = [std::slice::from_ref(&build.assembler), &build.flags].concat().join(" ");
    let outcome = match build.reproduced {
        Some(true) => "which gives the very code of your cubin",
        Some(false) => {
            "which does not give the code of your cubin; name yours with --ptxas and --ptxas-flags"
        }
        None => "with no cubin of yours to compare with",
    };
    let yours = build.yours.as_ref().map(|yours| format!("  yours: {}\n", in_brief(yours)));
    format!("  build: {command}, {outcome}\n{}", yours.unwrap_or_default())
}

fn share(share: f64) -> String {
    if share > 0.0 && share < 0.01 { "under 1%".into() } else { percent(share) }
}

fn of_advice(advice: &Advice, cycles_before: f64) -> String {
    let mut lines = vec![advice.change.clone()];
    if !advice.can_be_written {
        let saves =
            if advice.variant.is_a_rewrite() { "--write saves its PTX" } else { "--cubins saves its cubin" };
        lines.push(format!(
            "its compiler has no setting for this: `tilespill tune` and `run` can apply it, and {saves}"
        ));
    }
    let threads = &advice.after.threads;
    let block =
        if *threads == advice.before.threads { String::new() } else { format!("{threads} threads, ") };
    lines.push(format!("after: {block}{}", in_brief(&advice.after)));
    if advice.variant.is_a_rewrite() {
        lines.push(
            "proved: it stores what it does now; what it computes again or parks takes time too, so time it"
                .into(),
        );
    } else if cycles_before > 0.0 {
        let mut line = format!(
            "predicted: its spills cost {} of what they do now",
            share(advice.spill_cycles / cycles_before)
        );
        if let Some([short, long]) =
            advice.shares_left.map(|ends| ends.map(share)).filter(|[short, long]| short != long)
        {
            line += &format!(" ({short} at 1 trip of a loop with no known count, {long} at {MANY_TRIPS})");
        }
        lines.push(line);
    }
    if !advice.gains.is_empty() {
        lines.push(format!("gains: {}", advice.gains.join("; ")));
    }
    let losses = if advice.gives_up.is_empty() {
        "nothing that the cubin shows".into()
    } else {
        advice.gives_up.join("; ")
    };
    lines.push(format!("gives up: {losses}"));
    lines.extend(advice.cubin.iter().map(|path| format!("cubin: {path}")));
    lines.join("\n     ") + "\n"
}
