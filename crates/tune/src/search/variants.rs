//! From the variants of one kernel to the one that does best over all its recorded shapes.

use super::rough_timing;
use crate::replay::baseline::Baseline;
use std::collections::HashSet;
use tilespill_check::advise::{Advice, VariantBuilder};
use tilespill_core::{Result, Scratch, files, statistics::LEAST_REAL_DIFFERENCE};
use tilespill_gpu::device::{Device, Fault, KernelJob};
use tilespill_store::tuned::Rejected;

/// Builds within this factor of the best are level with it.
const LEVEL: f64 = 1.01;

pub struct VariantSearch<'a> {
    builder: &'a VariantBuilder<'a>,
    shapes: &'a [Baseline<'a>],
    /// The digests of the machine code that has been launched, each with its dynamic shared memory.
    seen: HashSet<(Option<String>, u32)>,
    pub rejected: Vec<Rejected>,
    /// For the cubins, since only those that are timed well are kept.
    scratch: Scratch,
}

impl<'a> VariantSearch<'a> {
    pub fn new(builder: &'a VariantBuilder<'a>, shapes: &'a [Baseline<'a>]) -> Result<Self> {
        Ok(Self { builder, shapes, seen: HashSet::new(), rejected: Vec::new(), scratch: Scratch::new()? })
    }

    /// How many distinct variants have been launched.
    pub fn tried(&self) -> usize {
        self.seen.len()
    }

    /// The best of those `variants`, and of their pairs, that `may_enter`. `None` unless it beats the original and the `holder`
    /// of an earlier contest.
    pub fn leader(
        &mut self,
        variants: &[Advice],
        may_enter: impl Fn(&Advice) -> bool,
        holder: Option<&Advice>,
        device: &mut impl Device,
    ) -> Result<Option<Advice>> {
        let newcomers = self.not_yet_seen(variants.iter().filter(|advice| may_enter(advice)).cloned());
        if newcomers.is_empty() {
            return Ok(None);
        }
        let mut ranking = self.rank(holder.cloned().into_iter().chain(newcomers).collect(), device)?;
        if let Some(leader) = ranking.first() {
            let pairs = self.builder.pairs(&ranking)?;
            let pairs = self.not_yet_seen(pairs.into_iter().filter(may_enter));
            if !pairs.is_empty() {
                ranking = self.rank([vec![leader.clone()], pairs].concat(), device)?;
            }
        }
        Ok(ranking.into_iter().next().filter(|leader| holder.is_none_or(|holder| holder.key != leader.key)))
    }

    /// Those that are easiest to make come first, and so stand for any with the same machine code or time.
    fn not_yet_seen(&mut self, variants: impl Iterator<Item = Advice>) -> Vec<Advice> {
        let mut variants: Vec<Advice> = variants.collect();
        variants.retain(|advice| advice.kernel.digest != self.builder.kernel().digest);
        variants.retain(|advice| self.shapes.iter().all(|shape| shape.workload_of(advice).is_ok()));
        variants.sort_by_key(|advice| {
            (advice.may_round_differently, !advice.can_be_written, advice.variant.changes())
        });
        variants.retain(|advice| {
            self.seen.insert((advice.kernel.digest.clone(), advice.after.dynamic_shared_bytes.least()))
        });
        variants
    }

    /// Those that lose in no shape and beat the original over all, fastest first. Of those that are level, the earlier leads.
    fn rank(&mut self, field: Vec<Advice>, device: &mut impl Device) -> Result<Vec<Advice>> {
        // Each with its time over the original's, where each shape counts as much as it does in the program.
        let mut ranking: Vec<(Advice, f64)> = field.into_iter().map(|advice| (advice, 0.0)).collect();
        for shape in self.shapes {
            let mut jobs = vec![shape.replay.job.clone()];
            for (advice, _) in &ranking {
                jobs.push(self.job(advice, shape)?);
            }
            let mut times = rough_timing::run(jobs, device).into_iter();
            let Some(Ok(original_us)) = times.next() else { return Ok(Vec::new()) };
            ranking.retain_mut(|(advice, total)| match times.next().expect("each job has an outcome") {
                Ok(us) => {
                    *total += shape.share * us / original_us;
                    us < (1.0 + LEAST_REAL_DIFFERENCE) * original_us
                }
                Err(fault) => {
                    self.reject(advice, fault);
                    false
                }
            });
            if self.shapes.len() > 1 {
                device.release();
            }
        }
        let level = LEVEL * ranking.iter().map(|&(_, total)| total).fold(f64::INFINITY, f64::min);
        ranking.retain(|&(_, total)| total.max(level) < 1.0);
        ranking.sort_by(|one, other| one.1.max(level).total_cmp(&other.1.max(level)));
        Ok(ranking.into_iter().map(|(advice, _)| advice).collect())
    }

    fn job(&self, advice: &Advice, shape: &Baseline<'_>) -> Result<KernelJob> {
        let cubin =
            self.scratch.write(&format!("{}.cubin", files::short_digest(&[&advice.code])), &advice.code)?;
        let workload = shape.workload_of(advice).expect("only those that every shape takes enter");
        Ok(KernelJob { cubin: cubin.to_string_lossy().into_owned(), workload, ..shape.replay.job.clone() })
    }

    fn reject(&mut self, advice: &Advice, fault: Fault) {
        let why = match fault {
            // The launcher's words quote the program's data.
            Fault::WrongResult(_) => "its output is not the recorded one".into(),
            fault => fault.to_string(),
        };
        self.rejected.push(Rejected { change: advice.change.clone(), why });
    }
}
