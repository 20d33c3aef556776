//! From the variants of one kernel to the one that is timed against the original.

use super::entrant::{Baseline, Entrant};
use super::race::Race;
use crate::advise::{Advice, Workshop};
use crate::base::{error::Result, scratch::Scratch};
use crate::gpu::device::{Device, Fault};
use crate::run::tuned::Rejected;
use std::collections::HashSet;

/// The leader is joined with at most this many others that beat the original.
const MOST_PARTNERS: usize = 4;
/// Its key in the race.
const ORIGINAL: usize = 0;

#[derive(Default)]
pub struct Outcome {
    /// `None` if the original was fastest.
    pub leader: Option<Entrant>,
    pub tried: usize,
    pub rejected: Vec<Rejected>,
    /// Why some variants were not built.
    pub missing: Vec<String>,
}

/// The original enters the race first, so a variant's key there is one more than its place in `entrants`.
struct Contest<'a> {
    baseline: &'a Baseline<'a>,
    race: Race,
    entrants: Vec<Entrant>,
    seen: HashSet<String>,
    /// The digest of the original's machine code.
    original: Option<&'a str>,
    scratch: Scratch,
}

/// `original` is the digest of the machine code that the program ran.
pub fn hold(
    workshop: &Workshop<'_>,
    baseline: &Baseline<'_>,
    original: Option<&str>,
    device: &mut impl Device,
) -> Result<Outcome> {
    let (race, entrants, seen) = Default::default();
    let mut contest = Contest { baseline, race, entrants, seen, original, scratch: Scratch::new()? };
    contest.race.enter(baseline.replay.job.clone());
    let (variants, missing) = workshop.variants()?;
    contest.run(variants, device)?;

    if let [leader, partners @ ..] = &contest.ahead_of_the_original()[..] {
        let advice = |place: &usize| &contest.entrants[*place].advice;
        let partners: Vec<&Advice> = partners.iter().take(MOST_PARTNERS).map(advice).collect();
        let pairs = workshop.pairs(advice(leader), &partners)?;
        contest.run(pairs, device)?;
    }
    let leader = contest.ahead_of_the_original().first().copied();
    Ok(Outcome {
        tried: contest.entrants.len(),
        rejected: contest.rejected(),
        leader: leader.map(|place| contest.entrants.swap_remove(place)),
        missing,
    })
}

impl Contest<'_> {
    /// Those that are easiest to make enter first, and so stand for any with the same machine code or time.
    fn run(&mut self, mut variants: Vec<Advice>, device: &mut impl Device) -> Result<()> {
        variants.retain(|advice| advice.digest.as_deref() != self.original);
        variants.sort_by_key(|advice| (advice.reorders_sums, !advice.can_be_written, advice.change.len()));
        let entered_before = self.entrants.len();
        for entrant in variants.into_iter().flat_map(|advice| Entrant::new(advice, self.baseline)) {
            if self.seen.insert(entrant.digest()) {
                self.race.enter(entrant.job(&self.baseline.replay.job, self.scratch.path())?);
                self.entrants.push(entrant);
            }
        }
        if self.entrants.len() > entered_before {
            self.race.run(device);
        }
        Ok(())
    }

    /// Places in `entrants`, fastest first.
    fn ahead_of_the_original(&self) -> Vec<usize> {
        self.race.standings().iter().map_while(|&key| (key != ORIGINAL).then(|| key - 1)).collect()
    }

    fn rejected(&self) -> Vec<Rejected> {
        let mut rejected = Vec::new();
        for (key, entrant) in (1..).zip(&self.entrants) {
            let why = match self.race.fault(key) {
                None => continue,
                // The launcher's words quote the program's data.
                Some(Fault::WrongResult(_)) => "its output is not the recorded one".into(),
                Some(fault) => fault.to_string(),
            };
            rejected.push(Rejected { change: entrant.advice.change.clone(), why });
        }
        rejected
    }
}
