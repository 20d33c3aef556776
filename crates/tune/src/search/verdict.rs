//! What is said of a kernel: before anything is tried, and once its finalists have been timed.

use super::candidates::{Candidate, Candidates};
use crate::{capture::no_ptx, prospect, replay::baseline::Baseline};
use tilespill_check::advise::Advice;
use tilespill_core::{Figure, Figures, Result, kernel::substitution::digest_of_contents};
use tilespill_core::{statistics::significant, stored::Stored};
use tilespill_store::captured::{Capture, Captured, CapturedKernel};
use tilespill_store::tuned::{Rejected, Swap, TimedAdvice, TunedKernel, Verdict};
use tilespill_store::{Comparison, Folder, Row, Status};

pub enum Triage {
    /// With the result that stands if nothing comes of that.
    Tune(Box<Row>, TunedKernel),
    Skip(TunedKernel),
}

/// `tunes_all` is false where kernels that have nothing to gain are passed over.
pub fn triage(kernel: &CapturedKernel, capture: &Capture, row: Option<Row>, tunes_all: bool) -> Triage {
    let result = untried(kernel, capture.share(kernel), row.as_ref());
    let Some(row) = row.filter(|_| !matches!(result.status, Verdict::NoPtx | Verdict::Discarded)) else {
        return Triage::Skip(result);
    };
    let shapes = capture.kernels.iter().filter(|other| other.identity.is_same_kernel(&kernel.identity));
    let share = shapes.map(|shape| capture.share(shape).value()).sum();
    match prospect::why_too_small(share).filter(|_| !tunes_all && prospect::is_clean(&row.figures)) {
        Some(why) => {
            Triage::Skip(TunedKernel { status: Verdict::NothingToGain, message: Some(why), ..result })
        }
        None if kernel.status == Captured::Recorded => Triage::Tune(Box::new(row), result),
        None => Triage::Skip(result),
    }
}

fn untried(kernel: &CapturedKernel, share: Figure<f64>, row: Option<&Row>) -> TunedKernel {
    let has_a_cubin = row.is_some_and(|row| row.cubin.is_some());
    let (status, message) = match kernel.status {
        Captured::Discarded => (Verdict::Discarded, kernel.message.clone()),
        _ if kernel.source.is_none() && has_a_cubin => {
            (Verdict::NoPtx, Some(no_ptx::why_not_built(&kernel.identity.symbol)))
        }
        Captured::Skipped => (Verdict::NotRecorded, kernel.message.clone()),
        Captured::Recorded => (Verdict::Failed, Some("its row is missing from the folder".into())),
    };
    let figures = row.map_or(Figures::unknown("its row is missing"), |row| row.figures.clone());
    let untimed = "it was not timed alone";
    TunedKernel {
        identity: kernel.identity.clone(),
        status,
        message,
        calls: kernel.calls,
        share,
        baseline_us: Figure::unknown(untimed),
        tuned_us: Figure::unknown(untimed),
        gain: 1.0,
        change: None,
        identical: Figure::unknown("it was not replayed"),
        before: Stored::new(figures.clone()),
        after: Stored::new(figures),
        tried: 0,
        rejected: Vec::new(),
        swap: None,
        advice: None,
        seconds: 0.0,
    }
}

/// The rows of one shape that were timed in one group.
pub struct Timings {
    pub original: Row,
    pub swapped: Option<Row>,
    pub in_the_source: Option<Row>,
    pub advised: Option<Row>,
}

fn compare(before: &Row, after: &Row) -> Option<Comparison> {
    before.timing.known()?.compared_with(after.timing.known()?)
}

fn is_really_faster(before: &Row, after: &Row) -> bool {
    compare(before, after).is_some_and(|it| it.is_real && it.gain > 1.0)
}

/// A finalist that is really faster in some shape, and really slower in none.
struct WinningCandidate<'a> {
    candidate: &'a Candidate,
    /// One for each shape.
    rows: Vec<&'a Row>,
}

impl<'a> WinningCandidate<'a> {
    /// Adds it to `rejected` if it failed in a shape.
    fn of(
        candidate: Option<&'a Candidate>,
        timings: &'a [Timings],
        its_row: fn(&Timings) -> Option<&Row>,
        rejected: &mut Vec<Rejected>,
    ) -> Option<Self> {
        let candidate = candidate?;
        let rows: Vec<&Row> = timings.iter().map(its_row).collect::<Option<_>>()?;
        if let Some(failed) = rows.iter().find(|row| !row.timing.is_known()) {
            let why = failed.message.clone().unwrap_or_default();
            rejected.push(Rejected { change: candidate.advice.change.clone(), why });
            return None;
        }
        let pairs = || timings.iter().map(|timings| &timings.original).zip(&rows);
        let never_loses =
            pairs().all(|(original, row)| original.timing.is_known() && !is_really_faster(row, original));
        let wins = pairs().any(|(original, row)| is_really_faster(original, row));
        (never_loses && wins).then_some(Self { candidate, rows })
    }

    /// 1 in a shape where the difference is not real.
    fn gain(&self, shape: usize, original: &Row) -> f64 {
        compare(original, self.rows[shape]).filter(|it| it.is_real).map_or(1.0, |it| significant(it.gain))
    }
}

/// Fills in the result of each shape. The shapes come by falling share.
pub fn judge(
    candidates: &Candidates,
    timings: &[Timings],
    shapes: &[Baseline<'_>],
    folder: &Folder,
    results: &mut [TunedKernel],
) -> Result<()> {
    let mut rejected = candidates.rejected.clone();
    let swapped =
        WinningCandidate::of(candidates.to_swap.as_ref(), timings, |it| it.swapped.as_ref(), &mut rejected);
    let in_the_source = WinningCandidate::of(
        candidates.in_the_source.as_ref(),
        timings,
        |it| it.in_the_source.as_ref(),
        &mut rejected,
    )
    .filter(|winner| {
        swapped.as_ref().is_none_or(|swapped| is_really_faster(swapped.rows[0], winner.rows[0]))
    });

    for (shape, result) in results.iter_mut().enumerate() {
        let (original, replay) = (&timings[shape].original, &shapes[shape].replay);
        result.tried = candidates.tried;
        result.rejected.clone_from(&rejected);
        let Some(timing) = original.timing.known() else {
            if original.status == Status::WrongResult {
                result.status = Verdict::NotReplayable;
            }
            result.message.clone_from(&original.message);
            continue;
        };
        result.status = Verdict::Kept;
        result.message = Some(candidates.otherwise.clone());
        result.baseline_us = Figure::Known(timing.median_us);
        result.tuned_us = result.baseline_us.clone();
        result.identical = Figure::Known(replay.is_exact());

        if let Some(winner @ WinningCandidate { candidate: Candidate { advice, ptx: Ok(ptx), .. }, rows }) =
            &swapped
        {
            result.swap = Some(Swap {
                cubin: rows[shape].cubin.clone().unwrap_or_default(),
                ptx: folder.artifacts().keep(ptx.as_bytes(), "ptx")?,
                replaces: digest_of_contents(&folder.artifacts().read(&replay.job.cubin)?),
                may_be_in_a_fatbin: replay.memory_use.floats.is_none(),
                change: advice.change.clone(),
                gain: winner.gain(shape, original),
                identical: replay.is_exact() && !advice.may_round_differently,
            });
            result.message =
                Some("the winner of its other shapes is swapped in here too, and is as fast".into());
        }
        if let Some(winner) = in_the_source.iter().chain(&swapped).find(|it| it.gain(shape, original) > 1.0) {
            announce(winner.candidate, winner.rows[shape], winner.gain(shape, original), result);
        }
        for why in &candidates.missing {
            result.add_note(&format!("some changes were not tried: {why}"));
        }
    }
    Ok(())
}

fn announce(
    Candidate { advice, needs_its_rounding_held, ptx }: &Candidate,
    row: &Row,
    gain: f64,
    result: &mut TunedKernel,
) {
    result.status = Verdict::Tuned;
    result.message = None;
    result.change = Some(advice.change.clone());
    result.tuned_us = row.timing.require().map(|timing| timing.median_us).into();
    result.gain = gain;
    result.after = Stored::new(row.figures.clone());
    // On other data its bits may differ, even where they did not on this.
    if advice.may_round_differently || (ptx.is_err() && *needs_its_rounding_held) {
        result.identical = Figure::Known(false);
    }
    match ptx {
        Err(why) => {
            let instead = result
                .swap
                .as_ref()
                .map(|swap| format!("; `tilespill run` gains {:.2}× with another", swap.gain));
            result.add_note(&format!(
                "make this change in the source, since {why}{}",
                instead.unwrap_or_default()
            ));
        }
        Ok(_) if !advice.can_be_written => result.add_note("only `tilespill run` can apply the change"),
        Ok(_) if *needs_its_rounding_held => result.add_note("made in the source, it may round differently"),
        Ok(_) => {}
    }
}

/// Any difference counts here, real or not, so that losses are not rounded away.
pub fn score(advised: Option<&Advice>, timings: Timings) -> TimedAdvice {
    let change = advised.map(|advice| advice.change.clone());
    match timings.advised {
        Some(row) => {
            let gain = compare(&timings.original, &row).map(|comparison| significant(comparison.gain));
            TimedAdvice { change, gain, message: row.message }
        }
        None if change.is_some() => {
            TimedAdvice { change, gain: None, message: Some("it cannot be launched in this shape".into()) }
        }
        None => TimedAdvice { change, gain: Some(1.0), message: None },
    }
}
