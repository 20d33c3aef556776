//! Tunes one captured kernel.

use super::contest::{self, Outcome};
use super::entrant::{Baseline, Entrant};
use super::replay::Replay;
use super::verdict::{self, Finalist};
use crate::advise::{Advice, Advisor, Reach};
use crate::base::error::{Error, Result};
use crate::base::figure::Figure;
use crate::figures::digest;
use crate::gpu::{info::GpuInfo, isolated::Isolated};
use crate::measure::group;
use crate::run::captured::{CapturedKernel, Identity};
use crate::run::tuned::{TimedAdvice, TunedKernel, Verdict};
use crate::run::{Folder, Row, Status};
use tilespill_cubin::Cubin;

/// Without a tolerance, advice that rounds differently is scored within two steps of bf16. It cannot win.
const SCORING_TOLERANCE: f64 = 0.02;

pub struct Tuner<'a> {
    pub folder: &'a Folder,
    pub device: &'a mut Isolated,
    pub gpu: &'a GpuInfo,
    pub advisor: &'a Advisor<'a>,
    pub tolerance: Option<f64>,
    pub scores_advice: bool,
    pub seed: u32,
}

/// What the search hands to the final timing.
struct Found {
    outcome: Outcome,
    is_reproduced: bool,
    /// With `scores_advice`, the first choice of `advise`, if it has one.
    advised: Option<Advice>,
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
        let tolerant =
            settled.and_then(|()| self.tolerance.map(|most| replay.workload_within(most)).transpose());
        let tolerant = match tolerant {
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
        let original =
            digest_of(&self.folder.artifacts().read(&baseline.replay.job.cubin)?, &kernel.identity.symbol);
        let reach = if self.tolerance.is_some() { Reach::AnyRounding } else { Reach::SameBits };
        baseline.with_workshop(kernel, self.advisor, reach, self.folder, |workshop| {
            let outcome = contest::hold(workshop, baseline, original.as_deref(), self.device)?;
            let advised = if self.scores_advice { workshop.first_choice()? } else { None };
            Ok(Found { outcome, is_reproduced: workshop.digest_unchanged() == original.as_deref(), advised })
        })
    }

    /// The leader was the best of many noisy times, so it is timed again, on fresh samples.
    fn decide(&mut self, found: Found, baseline: &Baseline<'_>, result: &mut TunedKernel) -> Result<()> {
        let Outcome { leader, tried, rejected, missing } = found.outcome;
        result.tried = tried;
        result.rejected = rejected;
        let advised = found.advised.and_then(|advice| {
            let change = Some(advice.change.clone());
            let entrant = for_scoring(advice, baseline);
            let message = entrant.as_ref().err().cloned();
            result.advice = Some(TimedAdvice { change, gain: None, message });
            entrant.ok()
        });
        let mut original = baseline.row.clone();
        let mut leader = self.finalist(leader, &original)?;
        let mut advised = self.finalist(advised, &original)?;
        let finalists = leader.iter_mut().chain(&mut advised).map(|finalist| &mut finalist.row);
        self.time_in_one_group(finalists.chain([&mut original]).collect())?;

        let Some(timing) = original.timing.known() else {
            if original.status == Status::WrongResult {
                result.status = Verdict::NotReplayable;
            }
            result.message = original.message;
            return Ok(());
        };
        result.identical = Figure::Known(baseline.replay.is_exact());
        verdict::judge(leader, timing, &baseline.replay.traits, result);
        if !found.is_reproduced {
            verdict::note_another_build(result);
        }
        for why in missing {
            result.add_note(&format!("some changes were not tried: {why}"));
        }
        if let Some(advised) = advised {
            result.advice = Some(verdict::score(advised, timing));
        } else if self.scores_advice {
            result.advice.get_or_insert(TimedAdvice { change: None, gain: Some(1.0), message: None });
        }
        Ok(())
    }

    fn finalist(&self, entrant: Option<Entrant>, original: &Row) -> Result<Option<Finalist>> {
        let Some(entrant) = entrant else { return Ok(None) };
        Ok(Some(Finalist { row: entrant.row(original, self.folder)?, entrant }))
    }

    /// Checks, times and records the rows, and brings them up to date. Two of them may be one.
    fn time_in_one_group(&mut self, rows: Vec<&mut Row>) -> Result<()> {
        let mut distinct: Vec<Row> = rows.iter().map(|row| Row::clone(row)).collect();
        distinct.dedup_by_key(|row| row.id.clone());
        group::measure(self.folder, self.device, self.gpu, distinct, self.seed)?;
        for row in rows {
            *row = self.folder.row(&row.id).expect("every row of a group is recorded");
        }
        Ok(())
    }
}

fn for_scoring(advice: Advice, baseline: &Baseline<'_>) -> Result<Entrant, String> {
    let mut tolerant = baseline.tolerant.clone();
    if advice.reorders_sums && tolerant.is_none() {
        tolerant = Some(baseline.replay.workload_within(SCORING_TOLERANCE)?);
    }
    Ok(Entrant::new(advice, &Baseline { tolerant, ..*baseline })?)
}

fn digest_of(bytes: &[u8], symbol: &str) -> Option<String> {
    Some(digest(Cubin::parse(bytes).ok()?.kernel(symbol)?))
}
