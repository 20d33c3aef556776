//! The kernels of a program: as they were captured, and as they were tuned.

use super::operators;
pub use super::section::short_name;
use super::section::{Section, TERMINAL_ROWS};
use crate::{named_run::NamedRun, names::label};
use tilespill_core::text::{count, or_dash};
use tilespill_core::{Figures, Result, Table, workload::shape::Shape};
use tilespill_store::Run;
use tilespill_store::captured::{Capture, Captured};
use tilespill_store::tuned::{Tuned, TunedKernel, Verdict};

/// Those at the end of the list are left out too if they took less than this share, and nothing came of them.
const LEAST_SHARE: f64 = 0.001;

/// Each kernel comes as its share of the time, and whether something came of it.
fn rows_worth_showing(kernels: impl Iterator<Item = (Option<f64>, bool)>) -> usize {
    let mut shown = 0;
    for (place, (share, is_notable)) in kernels.enumerate().take(TERMINAL_ROWS) {
        if is_notable || share.is_none_or(|share| share >= LEAST_SHARE) {
            shown = place + 1;
        }
    }
    shown
}

pub(crate) fn sections(runs: &[NamedRun<'_>]) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for (number, NamedRun { name, run, .. }) in (1..).zip(runs) {
        let of_tuning = Tuned::read(&run.root)?.map(|it| tuned(&it));
        let has_twins = run.manifest.is_of_a_program() && !operators::twins(run).is_empty();
        let of_back_ends = has_twins.then(|| operators::section(run));
        let of_capture = Capture::read(&run.root)?.map(|it| captured(&it, run));
        for mut section in of_tuning.into_iter().chain(of_back_ends).chain(of_capture) {
            if runs.len() > 1 {
                section.title = format!("{}: {name}", section.title);
                section.file_stem += &format!("-{number}");
            }
            sections.push(section);
        }
    }
    Ok(sections)
}

/// Such as `132×2 blocks of 256`.
pub fn launch_in_words(launch: Shape) -> String {
    let sides = |sides: [u32; 3]| {
        let last = sides.iter().rposition(|&side| side > 1).unwrap_or(0);
        sides[..=last].iter().map(u32::to_string).collect::<Vec<_>>().join("×")
    };
    let noun = if launch.grid == [1; 3] { "block" } else { "blocks" };
    format!("{} {noun} of {}", sides(launch.grid), sides(launch.block))
}

fn share_in_words(share: Option<f64>) -> String {
    or_dash(share.map(|share| format!("{:.1}%", 100.0 * share)))
}

fn microseconds(us: Option<f64>) -> String {
    or_dash(us.map(|us| format!("{us:.1}")))
}

pub fn captured(capture: &Capture, run: &Run) -> Section {
    let header =
        ["kernel", "launch", "share", "calls", "µs a call", "µs alone", "registers", "spill bytes", "note"];
    let mut table = Table::new(header);
    for kernel in &capture.kernels {
        let row = run.rows.iter().find(|row| row.id == kernel.identity.id);
        let message = kernel.message.as_deref().or(row.and_then(|row| row.message.as_deref()));
        table.add([
            short_name(&kernel.identity.name),
            launch_in_words(kernel.identity.launch),
            share_in_words(capture.share(kernel).value()),
            kernel.calls.to_string(),
            microseconds(kernel.gpu_us.value().map(|us| us / kernel.calls as f64)),
            microseconds(row.and_then(|row| row.timing.known()).map(|timing| timing.median_us)),
            or_dash(row.map(|row| &row.figures.registers)),
            or_dash(row.map(|row| row.figures.spill_stores())),
            message.unwrap_or("recorded").into(),
        ]);
    }
    let recorded = capture.kernels.iter().filter(|kernel| kernel.status == Captured::Recorded).count();
    let summary =
        format!("Recorded: {recorded} of {}, counting each shape.", count(capture.kernels.len(), "kernel"));
    let shares =
        capture.kernels.iter().map(|kernel| (capture.share(kernel).value(), kernel.source.is_some()));
    let shown = rows_worth_showing(shares);
    Section { title: "Captured kernels".into(), summary, table, file_stem: "captured".into(), shown }
}

pub fn tuned(tuned: &Tuned) -> Section {
    let header =
        ["kernel", "launch", "share", "µs before", "µs after", "gain", "registers", "spill bytes", "change"];
    let mut table = Table::new(header);
    for kernel in &tuned.kernels {
        let has_won = kernel.status == Verdict::Tuned;
        let [before, after] = [&kernel.before, &kernel.after].map(|figures| figures.clone().into_record());
        let both = |figure: fn(&Figures) -> String| {
            if has_won { format!("{} → {}", figure(&before), figure(&after)) } else { figure(&before) }
        };
        table.add([
            short_name(&kernel.identity.name),
            launch_in_words(kernel.identity.launch),
            share_in_words(kernel.share.value()),
            microseconds(kernel.baseline_us.value()),
            microseconds(kernel.tuned_us.value().filter(|_| has_won)),
            or_dash(has_won.then(|| format!("{:.2}×", kernel.gain))),
            both(|figures| figures.registers.to_string()),
            both(|figures| figures.spill_stores().to_string()),
            outcome_in_words(kernel),
        ]);
    }
    let is_notable = |status| !matches!(status, Verdict::NoPtx | Verdict::Discarded | Verdict::NothingToGain);
    let shown = rows_worth_showing(tuned.kernels.iter().map(|it| (it.share.value(), is_notable(it.status))));
    Section {
        title: "Tuned kernels".into(),
        summary: summary(tuned),
        table,
        file_stem: "tuned".into(),
        shown,
    }
}

fn outcome_in_words(kernel: &TunedKernel) -> String {
    let mut words = match (&kernel.change, &kernel.message) {
        (Some(change), Some(message)) => format!("{change} ({message})"),
        (Some(change), None) => change.clone(),
        (None, message) => label(&[&format!("{}:", kernel.status), message.as_deref().unwrap_or_default()]),
    };
    if kernel.change.is_some() && kernel.identical.is_false() {
        words += "; its last bits may differ";
    }
    words
}

fn summary(tuned: &Tuned) -> String {
    let with = |status| tuned.kernels.iter().filter(|kernel| kernel.status == status).count();
    let timed = count(with(Verdict::Tuned) + with(Verdict::Kept), "kernel");
    let mut text = format!("Faster: {} of {timed} timed.", with(Verdict::Tuned));
    if let passed_over @ 1.. = with(Verdict::NothingToGain) {
        let kernels = tuned.kernels.iter().filter(|kernel| kernel.status == Verdict::NothingToGain);
        let share = share_in_words(kernels.map(|kernel| kernel.share.value()).sum());
        text += &format!(
            " Passed over: {passed_over} small ones that do not spill, with {share} of the time; --all tunes them too."
        );
    }
    match tuned.expected_gain.require() {
        Ok(gain) if *gain == 1.0 => {}
        Ok(gain) => {
            let saved = 100.0 * (1.0 - 1.0 / gain);
            text += &format!(
                " Under `run`, the program's time in kernels should fall by {saved:.1}% ({gain:.2}×)."
            );
        }
        Err(why) => text += &format!(" The gain of the whole is not known: {why}."),
    }
    if !tuned.finished {
        text += " Tuning has not finished.";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_librarys_kernels_are_told_apart_and_its_crumbs_left_out() {
        let name =
            "void at::native::(anonymous namespace)::elementwise_kernel<4, at::native::FillFunctor<int> >";
        assert_eq!(short_name(name), "elementwise_kernel<4, FillFunctor<int> >");
        assert_eq!(short_name(&format!("__main__::stir[abi:v1][abi:{}](int)", "c".repeat(60))), "stir");
        assert_eq!(short_name("mine::norm"), "mine::norm");
        let kernels = [(Some(0.9), false), (Some(0.0), false), (Some(0.0), true), (Some(0.0), false)];
        assert_eq!(rows_worth_showing(kernels.into_iter()), 3);
    }
}
