//! Tunes one captured kernel, in all its shapes at once.

use super::finalists::{self, Finalists};
use super::verdict::{self, Timings};
use super::{baseline::Baseline, replay::Replay};
use tilespill_check::advise::{Advice, Advisor, ChangedModule, Reach, Workshop};
use tilespill_core::{Error, Result, gpu_info::GpuInfo};
use tilespill_gpu::{device::Device, isolated::Isolated};
use tilespill_store::tuned::{TunedKernel, Verdict};
use tilespill_store::{Folder, Row, captured::CapturedKernel};
use tilespill_suite::measure::group;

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

/// One kernel of one module.
pub struct Due<'a> {
    /// Every shape in which it was launched.
    pub shapes: Vec<&'a CapturedKernel>,
    /// Those that were recorded, each with its row and its result so far.
    pub recorded: Vec<(&'a CapturedKernel, Row, TunedKernel)>,
}

impl<'a> Tuner<'a> {
    /// `earlier` is its module with the winners of other kernels. Only a fault of the folder or the disk is an error.
    pub fn tune(&mut self, due: Due<'a>, earlier: Option<&ChangedModule>) -> Result<Vec<TunedKernel>> {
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
        let reach = if self.tolerance.is_some() { Reach::AnyRounding } else { Reach::SameBits };
        let is_all_replayed = not_replayed.is_empty();
        let (advisor, folder) = (self.advisor, self.folder);
        let searched = baselines.first().map(|first| {
            first.with_workshop(&due.shapes, advisor, reach, folder, |workshop| {
                let finalists = if is_all_replayed {
                    let launches = finalists::launches(workshop, &due.shapes, &first.replay.traits);
                    Finalists::find(workshop, &baselines, launches, earlier, self.device)?
                } else {
                    Finalists::none("it is not replayable in another shape, where a winner might lose")
                };
                Ok((finalists, self.first_choice(workshop)?))
            })
        });
        match searched {
            None => {}
            Some(Ok((finalists, advised))) => {
                let timed = baselines.iter_mut().map(|shape| self.time(shape, &finalists, advised.as_ref()));
                let timings = timed.collect::<Result<Vec<_>>>()?;
                verdict::judge(&finalists, &timings, &baselines, folder, &mut results)?;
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
        if !row.target.is_some_and(|target| target.cubin_loads_on(self.gpu.arch)) {
            let (there, here) = (row.point.arch, self.gpu.arch);
            result.message =
                Some(format!("it ran on {there}, and this GPU is {here}; choose one with --device"));
            return Ok(None);
        }
        let Some(mut replay) = Replay::of(shape, &row, self.folder) else { return Ok(None) };
        result.identity.gpu.clone_from(&self.gpu.name);
        // Only one shape's buffers lie on the GPU at a time.
        self.device.release();
        let settled = replay.settle(self.device);
        replay.record(&mut row, &settled)?;
        match settled.and_then(|()| self.tolerance.map(|most| replay.workload_within(most)).transpose()) {
            Ok(tolerant) => Ok(Some(Baseline { replay, row, tolerant, gpu: self.gpu, share })),
            Err(why) => {
                result.status = Verdict::NotReplayable;
                result.message = Some(why);
                Ok(None)
            }
        }
    }

    fn first_choice(&self, workshop: &Workshop<'_>) -> Result<Option<Advice>> {
        if self.scores_advice { workshop.first_choice() } else { Ok(None) }
    }

    /// The finalists were the best of many noisy times, so they are timed again, on fresh samples.
    fn time(
        &mut self,
        shape: &mut Baseline<'_>,
        finalists: &Finalists,
        advised: Option<&Advice>,
    ) -> Result<Timings> {
        let folder = self.folder;
        if shape.tolerant.is_none() && advised.is_some_and(|advice| advice.may_round_differently) {
            shape.tolerant = shape.replay.workload_within(SCORING_TOLERANCE).ok();
        }
        let row_of = |advice: Option<&Advice>, is_advised| {
            let launched = advice.and_then(|advice| Some((advice, shape.workload_of(advice).ok()?)));
            launched.map(|(advice, workload)| shape.row_of(advice, &workload, is_advised, folder)).transpose()
        };
        let mut timings = Timings {
            original: shape.row.clone(),
            swapped: row_of(finalists.to_swap.as_ref().map(|finalist| &finalist.advice), false)?,
            in_the_source: row_of(finalists.in_the_source.as_ref().map(|finalist| &finalist.advice), false)?,
            advised: row_of(advised, true)?,
        };
        let Timings { original, swapped, in_the_source, advised } = &mut timings;
        let rows: Vec<&mut Row> =
            [swapped, in_the_source, advised].into_iter().flatten().chain([original]).collect();
        group::measure(
            folder,
            self.device,
            self.gpu,
            rows.iter().map(|row| Row::clone(row)).collect(),
            self.seed,
        )?;
        for row in rows {
            *row = folder.row(&row.id).expect("every row of a group is recorded");
        }
        self.device.release();
        Ok(timings)
    }
}

/// A shape whose time is not known counts as little as can be.
fn weight(shape: &CapturedKernel) -> f64 {
    shape.gpu_us.least().max(f64::MIN_POSITIVE)
}
