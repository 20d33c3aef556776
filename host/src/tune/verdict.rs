//! What is said of a kernel: before anything is tried, and once its leader has been timed.

use super::entrant::Entrant;
use super::traits::Traits;
use crate::base::{figure::Figure, statistics::significant, stored::Stored, text::count};
use crate::capture::NO_PTX;
use crate::figures::Figures;
use crate::run::captured::{Captured, CapturedKernel};
use crate::run::tuned::{Rejected, TimedAdvice, TunedKernel, Verdict};
use crate::run::{Row, Timing};

const NOT_REPRODUCED: &str = "the program's own build was not reproduced, so the change alone may gain less";

/// It is final unless its status is `Failed`.
pub fn untried(kernel: &CapturedKernel, share: Figure<f64>, row: Option<&Row>) -> TunedKernel {
    let has_a_cubin = row.is_some_and(|row| row.cubin.is_some());
    let (status, message) = match kernel.status {
        Captured::Discarded => (Verdict::Discarded, kernel.message.clone()),
        _ if kernel.source.is_none() && has_a_cubin => (Verdict::NoPtx, Some(NO_PTX.into())),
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

/// A variant, and its row from the group in which the original was timed too.
pub struct Finalist {
    pub entrant: Entrant,
    pub row: Row,
}

/// The leader wins only if it is really faster in those fresh samples.
pub fn judge(leader: Option<Finalist>, original: &Timing, traits: &Traits, result: &mut TunedKernel) {
    result.baseline_us = Figure::Known(original.median_us);
    result.keep_original(match result.tried {
        0 => "no change gave other machine code".into(),
        tried => format!("{} tried, and none was really faster", count(tried, "variant")),
    });
    let Some(Finalist { entrant, row }) = leader else { return };
    let Some(timing) = row.timing.known() else {
        let why = row.message.unwrap_or_default();
        return result.rejected.push(Rejected { change: entrant.advice.change, why });
    };
    let Some(comparison) = original.compared_with(timing).filter(|it| it.is_real && it.gain > 1.0) else {
        return;
    };

    result.status = Verdict::Tuned;
    result.message = None;
    result.change = Some(entrant.advice.change.clone());
    result.tuned_us = Figure::Known(timing.median_us);
    result.gain = significant(comparison.gain);
    result.after = Stored::new(row.figures);
    if entrant.advice.reorders_sums {
        // On other data its bits may differ, even where they did not on this.
        result.identical = Figure::Known(false);
    }
    if let Some(variables) = traits.variables_in_words() {
        return result.add_note(&format!("`tilespill run` leaves it, since it uses {variables}"));
    }
    result.swap = row.cubin.map(|cubin| entrant.swap(cubin));
    if !entrant.advice.can_be_written {
        result.add_note("only `tilespill run` can apply the change");
    }
}

/// The variants start from a build made here, which may differ from the program's by more than their change.
pub fn note_another_build(result: &mut TunedKernel) {
    if result.status == Verdict::Tuned {
        result.add_note(NOT_REPRODUCED);
    }
}

/// Any difference counts here, real or not, so that losses are not rounded away.
pub fn score(Finalist { entrant, row }: Finalist, original: &Timing) -> TimedAdvice {
    let comparison = row.timing.known().and_then(|timing| original.compared_with(timing));
    let gain = comparison.map(|comparison| significant(comparison.gain));
    TimedAdvice { change: Some(entrant.advice.change), gain, message: row.message }
}
