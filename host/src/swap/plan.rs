//! Which variant, if any, takes the place of a launch.

use crate::base::error::{Error, Result};
use crate::run::Run;
use crate::run::tuned::{TUNED, Tuned, TunedKernel};
use crate::workload::shape::Shape;
use std::collections::HashMap;
use tilespill_cubin::Cubin;
use tilespill_record::protocol::Swap;

pub struct Plan {
    /// All shapes of those symbols that have a winner in any.
    pub kernels: Vec<TunedKernel>,
    /// By the place of its kernel.
    cubins: HashMap<usize, Vec<u8>>,
}

/// What is done with a launch.
pub enum Choice {
    /// With the winner of the kernel at this place.
    Swap(usize, Swap),
    /// `tune` found nothing better for it.
    Leave,
    /// What `tune` found does not apply, for this reason.
    Mismatch(String),
}

impl Plan {
    pub fn of(tuned: Tuned, run: &Run) -> Result<Self> {
        let mut kernels = tuned.kernels;
        let winners = kernels.iter().filter(|kernel| kernel.swap.is_some());
        let symbols: Vec<String> = winners.map(|kernel| kernel.identity.symbol.clone()).collect();
        kernels.retain(|kernel| symbols.contains(&kernel.identity.symbol));
        let mut cubins = HashMap::new();
        for (place, kernel) in kernels.iter().enumerate() {
            let Some(swap) = &kernel.swap else { continue };
            let has_it = |bytes: &Vec<u8>| {
                Cubin::parse(bytes).is_ok_and(|it| it.kernel(&kernel.identity.symbol).is_some())
            };
            let cubin = run.artifacts().intact(&swap.cubin).filter(has_it).ok_or_else(|| {
                let fix = format!("remove {TUNED} there, and run `tilespill tune` on the folder again");
                Error::input(run.root.join(&swap.cubin).display(), "it is missing or has changed", fix)
            })?;
            cubins.insert(place, cubin);
        }
        Ok(Self { kernels, cubins })
    }

    /// `code` is the hash of the launched kernel's module.
    pub fn choose(&self, symbol: &str, code: Option<&str>, gpu: &str, launch: Shape) -> Choice {
        let mut timed: Vec<(usize, &TunedKernel)> = self.kernels.iter().enumerate().collect();
        timed.retain(|(_, kernel)| {
            kernel.identity.symbol == symbol && kernel.identity.code.as_deref() == code
        });
        if timed.is_empty() || code.is_none() {
            return Choice::Mismatch("its code is not what was tuned".into());
        }
        let Some((_, winner)) = timed.iter().find(|(_, kernel)| kernel.swap.is_some()).copied() else {
            return Choice::Leave;
        };
        timed.retain(|(_, kernel)| kernel.identity.gpu == gpu);
        if timed.is_empty() {
            return Choice::Mismatch(format!("it was tuned on {}, and this is {gpu}", winner.identity.gpu));
        }
        // A variant is built for one block and one amount of shared memory. It computes the same on any grid.
        timed.retain(|(_, kernel)| Shape { grid: launch.grid, ..kernel.identity.launch } == launch);
        let distance = |kernel: &TunedKernel| {
            let theirs = kernel.identity.launch;
            (theirs.grid != launch.grid, (theirs.blocks() / launch.blocks()).ln().abs().to_bits())
        };
        let Some((place, nearest)) = timed.into_iter().min_by_key(|(_, kernel)| distance(kernel)) else {
            return Choice::Mismatch("its block, cluster or shared memory is not what was tuned".into());
        };
        let Some(swap) = &nearest.swap else { return Choice::Leave };
        if swap.unsafe_grids.is_some_and(|grids| grids.hold(launch.grid)) {
            return Choice::Mismatch(
                "on this grid its blocks would no longer be resident all at once".into(),
            );
        }
        let cubin = self.cubins[&place].clone();
        let (block, dynamic_shared_bytes) = (swap.block, swap.dynamic_shared_bytes);
        Choice::Swap(place, Swap { number: place as u32, cubin, block, dynamic_shared_bytes })
    }
}
