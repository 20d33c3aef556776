//! Tunes one captured kernel.

use super::contest::{self, Outcome};
use super::entrant::{Baseline, Entrant};
use super::replay::Replay;
use crate::advise::{Advisor, Reach};
use crate::base::error::{Error, Result};
use crate::base::{figure::Figure, statistics::significant, stored::Stored, text::count};
use crate::capture::NO_PTX;
use crate::figures::{Figures, launchable::Stated};
use crate::gpu::{info::GpuInfo, isolated::Isolated};
use crate::inspect::{cubin, input::Options};
use crate::measure::group;
use crate::run::captured::{Captured, CapturedKernel, Identity};
use crate::run::tuned::{Rejected, TimedAdvice, TunedKernel, Verdict};
use crate::run::{Folder, Row, Status};
use tilespill_cubin::Cubin;

pub struct Tuner<'a> {
    pub folder: &'a Folder,
    pub device: &'a mut Isolated,
    pub gpu: &'a GpuInfo,
    pub advisor: &'a Advisor<'a>,
    pub tolerance: Option<f64>,
    pub scores_advice: bool,
    pub seed: u32,
}

/// What is said of a kernel before anything is tried. It is final unless its status is `Failed`.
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

/// What the search hands to the final timing.
struct Found {
    outcome: Outcome,
    is_reproduced: bool,
    /// With `scores_advice`: the first choice of `advise`, if it has one, or its change and why it is not launched.
    advised: Option<Result<Entrant, (String, &'static str)>>,
}

impl Tuner<'_> {
    /// Fills in `result`. Only a fault of the folder or the disk is an error.
    pub fn tune(&mut self, kernel: &CapturedKernel, mut row: Row, result: &mut TunedKernel) -> Result<()> {
        if !row.target.is_some_and(|target| target.cubin_loads_on(self.gpu.arch)) {
            let (there, here) = (row.point.arch, self.gpu.arch);
            result.message =
                Some(format!("it ran on {there}, and this GPU is {here}; choose one with --device"));
            return Ok(());
        }
        let Some(mut replay) = Replay::of(kernel, &row, self.folder) else { return Ok(()) };
        result.identity = Identity { gpu: self.gpu.name.clone(), ..kernel.identity.clone() };
        let settled = replay.settle(self.device);
        replay.record(&mut row, &settled)?;
        let tolerant = self.tolerance.filter(|_| settled.is_ok()).map(|most| replay.workload_within(most));
        let tolerant = match settled.and(tolerant.transpose()) {
            Ok(tolerant) => tolerant,
            Err(why) => {
                result.status = Verdict::NotReplayable;
                result.message = Some(why);
                return Ok(());
            }
        };
        let baseline = Baseline { replay: &replay, row: &row, tolerant, gpu: self.gpu };
        match self.search(kernel, &baseline) {
            Ok(found) => self.decide(found, &baseline, result),
            Err(error @ (Error::Input { .. } | Error::Tool { .. })) => {
                result.message = Some(error.one_line());
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn search(&mut self, kernel: &CapturedKernel, baseline: &Baseline<'_>) -> Result<Found> {
        let artifacts = self.folder.artifacts();
        let source = artifacts.locate(kernel.source.as_deref().unwrap_or_default())?;
        let Identity { symbol, launch, .. } = &kernel.identity;
        let stated = Stated {
            threads: baseline.row.figures.threads.value(),
            dynamic_shared_bytes: Some(launch.dynamic_shared_bytes),
            tensor_memory_columns: None,
        };
        let options = Options { arch: Some(baseline.row.point.arch), stated, name: None };
        let original = digest_of(&artifacts.read(&baseline.replay.job.cubin)?, symbol);
        let reach = if self.tolerance.is_some() { Reach::AnyRounding } else { Reach::SameBits };
        self.advisor.with_workshop(&source, symbol, &options, reach, |workshop| {
            let outcome = contest::hold(workshop, baseline, original.as_deref(), self.device)?;
            let first_choice = if self.scores_advice { workshop.first_choice()? } else { None };
            let advised = first_choice.map(|advice| {
                let change = advice.change.clone();
                Entrant::new(advice, baseline).map_err(|why| (change, why))
            });
            Ok(Found { outcome, is_reproduced: workshop.digest_unchanged() == original.as_deref(), advised })
        })
    }

    /// The leader was the best of many noisy times, so it is timed again, on fresh samples.
    fn decide(&mut self, found: Found, baseline: &Baseline<'_>, result: &mut TunedKernel) -> Result<()> {
        let Found { outcome: Outcome { leader, tried, rejected, missing }, is_reproduced, advised } = found;
        result.tried = tried;
        result.rejected = rejected;
        let advised_entrant = advised.as_ref().and_then(|advised| advised.as_ref().ok());
        let [original, leaders_row, advised_row] =
            self.time_beside(baseline.row, [leader.as_ref(), advised_entrant])?;
        let Some(before) = original.as_ref().and_then(|row| row.timing.known()) else {
            let status = original.as_ref().map(|row| row.status);
            if status == Some(Status::WrongResult) {
                result.status = Verdict::NotReplayable;
            }
            result.message = original.and_then(|row| row.message);
            return Ok(());
        };
        let compared = |row: &Option<Row>| before.compared_with(row.as_ref()?.timing.known()?);
        result.baseline_us = Figure::Known(before.median_us);
        result.identical = Figure::Known(baseline.replay.is_exact());
        result.keep_original(format!("none of {} was really faster", count(tried, "variant")));
        if self.scores_advice {
            let gain = compared(&advised_row).map(|comparison| significant(comparison.gain));
            result.advice = Some(match advised {
                None => TimedAdvice { change: None, gain: Some(1.0), message: None },
                Some(Err((change, why))) => {
                    TimedAdvice { change: Some(change), gain, message: Some(why.into()) }
                }
                Some(Ok(entrant)) => {
                    let message = advised_row.and_then(|row| row.message);
                    TimedAdvice { change: Some(entrant.advice.change), gain, message }
                }
            });
        }

        let real_gain =
            compared(&leaders_row).filter(|comparison| comparison.is_real && comparison.gain > 1.0);
        let mut notes = Vec::new();
        if let (Some(leader), Some(row)) = (leader, leaders_row) {
            if let Some(comparison) = real_gain {
                notes = crown(&leader, row, baseline, result);
                result.gain = significant(comparison.gain);
                notes.extend((!is_reproduced).then(|| NOT_REPRODUCED.into()));
            } else if row.status.is_failure() {
                result
                    .rejected
                    .push(Rejected { change: leader.advice.change, why: row.message.unwrap_or_default() });
            }
        }
        notes.splice(0..0, result.message.take());
        notes.extend(missing.iter().map(|why| format!("some changes were not tried: {why}")));
        result.message = (!notes.is_empty()).then(|| notes.join("; "));
        Ok(())
    }

    /// Checks and times the original and each entrant in one group, and gives their rows as they are recorded.
    fn time_beside(&mut self, original: &Row, entrants: [Option<&Entrant>; 2]) -> Result<[Option<Row>; 3]> {
        let row_of = |entrant: Option<&Entrant>| entrant.map(|it| it.row(original, self.folder)).transpose();
        let all = [Some(original.clone()), row_of(entrants[0])?, row_of(entrants[1])?];
        let mut distinct: Vec<Row> = all.iter().flatten().cloned().collect();
        distinct.dedup_by_key(|row| row.id.clone());
        group::measure(self.folder, self.device, self.gpu, distinct, self.seed)?;
        Ok(all.map(|row| self.folder.row(&row?.id)))
    }
}

const NOT_REPRODUCED: &str = "the program's own build was not reproduced, so the change alone may gain less";

/// Makes the leader the result, and gives what its user should know.
fn crown(leader: &Entrant, row: Row, baseline: &Baseline<'_>, result: &mut TunedKernel) -> Vec<String> {
    let mut notes = Vec::new();
    result.status = Verdict::Tuned;
    result.message = None;
    result.change = Some(leader.advice.change.clone());
    result.tuned_us = row.timing.require().map(|timing| timing.median_us).into();
    if leader.advice.reorders_sums {
        // On other data its bits may differ, even where they did not on this.
        result.identical = Figure::Known(false);
    }
    match baseline.replay.traits.variables_in_words() {
        Some(variables) => notes.push(format!("`tilespill run` leaves it, since it uses {variables}")),
        None => result.swap = row.cubin.map(|cubin| leader.swap(cubin)),
    }
    if !leader.advice.can_be_written {
        notes.push("only `tilespill run` can apply the change".into());
    }
    result.after = Stored::new(row.figures);
    notes
}

fn digest_of(bytes: &[u8], symbol: &str) -> Option<String> {
    Some(cubin::digest(Cubin::parse(bytes).ok()?.kernel(symbol)?))
}
