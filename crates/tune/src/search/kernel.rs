//! Tunes one captured kernel, in all its shapes at once.

use super::candidates::{self, Candidates};
use super::verdict::{self, Timings};
use crate::replay::{self, NotReplayed};
use crate::replay::{baseline::Baseline, replayer::Replayer};
use tilespill_check::advise::{Advice, ChangedModule, VariantBuilder};
use tilespill_check::variants::subject::VariantScope;
use tilespill_core::{Error, Result};
use tilespill_store::tuned::{TunedKernel, Verdict};
use tilespill_store::{Row, captured::CapturedKernel};

/// Without a tolerance, advice that rounds differently is scored within two steps of bf16. It cannot win.
const SCORING_TOLERANCE: f64 = 0.02;

pub struct Tuner<'a, 'r> {
    pub replayer: &'a mut Replayer<'r>,
    pub tolerance: Option<f64>,
    pub scores_advice: bool,
}

/// One kernel of one module.
pub struct PendingKernel<'a> {
    /// Every shape in which it was launched.
    pub shapes: Vec<&'a CapturedKernel>,
    /// Those that were recorded, each with its row and its result so far.
    pub recorded: Vec<(&'a CapturedKernel, Row, TunedKernel)>,
}

impl<'a> Tuner<'a, '_> {
    /// `earlier` is its module with the winners of other kernels. Only a fault of the folder or the disk is an error.
    pub fn tune(
        &mut self,
        due: PendingKernel<'a>,
        earlier: Option<&ChangedModule>,
    ) -> Result<Vec<TunedKernel>> {
        let all_us: f64 = due.recorded.iter().map(|(shape, ..)| weight(shape)).sum();
        let (mut baselines, mut results, mut not_replayed) = (Vec::new(), Vec::new(), Vec::new());
        for (shape, row, mut result) in due.recorded {
            match self.baseline(shape, row, weight(shape) / all_us, &mut result)? {
                Some(baseline) => {
                    baselines.push(baseline);
                    results.push(result);
                }
                None => not_replayed.push(result),
            }
        }
        let scope = if self.tolerance.is_some() { VariantScope::AnyRounding } else { VariantScope::SameBits };
        let is_all_replayed = not_replayed.is_empty();
        let (advisor, folder) = (self.replayer.advisor, self.replayer.folder);
        let searched = baselines.first().map(|first| {
            first.with_variant_builder(&due.shapes, advisor, scope, folder, |builder| {
                let candidates = if is_all_replayed {
                    let launches = candidates::launches(builder, &due.shapes, &first.replay.memory_use);
                    Candidates::find(builder, &baselines, launches, earlier, self.replayer.device)?
                } else {
                    Candidates::none("it is not replayable in another shape, where a winner might lose")
                };
                Ok((candidates, self.first_choice(builder)?))
            })
        });
        match searched {
            None => {}
            Some(Ok((candidates, advised))) => {
                let timed = baselines.iter_mut().map(|shape| self.time(shape, &candidates, advised.as_ref()));
                let timings = timed.collect::<Result<Vec<_>>>()?;
                verdict::judge(&candidates, &timings, &baselines, folder, &mut results)?;
                for (result, timings) in results.iter_mut().zip(timings).filter(|_| self.scores_advice) {
                    result.advice = Some(verdict::score(advised.as_ref(), timings));
                }
            }
            Some(Err(error @ (Error::Input { .. } | Error::Tool { .. }))) => {
                results.iter_mut().for_each(|result| result.message = Some(error.one_line()));
            }
            Some(Err(error)) => return Err(error),
        }
        Ok([results, not_replayed].concat())
    }

    /// `None` if the original does not reproduce this recording. `result` then says why.
    fn baseline(
        &mut self,
        shape: &'a CapturedKernel,
        mut row: Row,
        share: f64,
        result: &mut TunedKernel,
    ) -> Result<Option<Baseline<'a>>> {
        let outcome = self.replayer.baseline(shape, &row, self.tolerance);
        replay::record(outcome.as_ref().map(|baseline| &baseline.replay), &mut row, self.replayer.folder)?;
        if matches!(outcome, Ok(_) | Err(NotReplayed::NotReplayable(_))) {
            result.identity.gpu.clone_from(&self.replayer.gpu.name);
        }
        match outcome {
            Ok(baseline) => return Ok(Some(Baseline { row, share, ..baseline })),
            Err(NotReplayed::NotReplayable(why)) => {
                (result.status, result.message) = (Verdict::NotReplayable, Some(why))
            }
            Err(why @ NotReplayed::OtherGpu { .. }) => {
                result.message = Some(format!("{why}; choose one with --device"))
            }
            Err(why) => result.message = Some(why.to_string()),
        }
        Ok(None)
    }

    fn first_choice(&self, builder: &VariantBuilder<'_>) -> Result<Option<Advice>> {
        if self.scores_advice { builder.first_choice() } else { Ok(None) }
    }

    /// The finalists were the best of many noisy times, so they are timed again, on fresh samples.
    fn time(
        &mut self,
        shape: &mut Baseline<'_>,
        candidates: &Candidates,
        advised: Option<&Advice>,
    ) -> Result<Timings> {
        let folder = self.replayer.folder;
        if shape.tolerant.is_none() && advised.is_some_and(|advice| advice.may_round_differently) {
            shape.tolerant = shape.replay.workload_within(SCORING_TOLERANCE).ok();
        }
        let row_of = |advice: Option<&Advice>, is_advised| {
            let launched = advice.and_then(|advice| Some((advice, shape.workload_of(advice).ok()?)));
            launched.map(|(advice, workload)| shape.row_of(advice, &workload, is_advised, folder)).transpose()
        };
        let mut timings = Timings {
            original: shape.row.clone(),
            swapped: row_of(candidates.to_swap.as_ref().map(|candidate| &candidate.advice), false)?,
            in_the_source: row_of(
                candidates.in_the_source.as_ref().map(|candidate| &candidate.advice),
                false,
            )?,
            advised: row_of(advised, true)?,
        };
        let Timings { original, swapped, in_the_source, advised } = &mut timings;
        let rows: Vec<&mut Row> =
            [swapped, in_the_source, advised].into_iter().flatten().chain([original]).collect();
        self.replayer.measure(rows.iter().map(|row| Row::clone(row)).collect())?;
        for row in rows {
            *row = folder.row(&row.id).expect("every row of a group is recorded");
        }
        Ok(timings)
    }
}

/// A shape whose time is not known counts as little as can be.
fn weight(shape: &CapturedKernel) -> f64 {
    shape.gpu_us.least().max(f64::MIN_POSITIVE)
}
