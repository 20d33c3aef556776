//! Kernels that are still there, but no longer for a GPU that was named.

use super::{judgement::Judgement, place};
use crate::inspect::{names::matching_key, record::Inspected};
use tilespill_ptx::Arch;

/// Whether it is what that GPU would run.
fn serves(kernel: &Inspected, gpu: Arch) -> bool {
    kernel.arch.is_none_or(|arch| arch.sm == gpu.sm)
        || kernel.target.is_some_and(|target| target.cubin_loads_on(gpu))
}

/// The kernels of the new side, as far as they bear on lost code.
pub struct NewSide<'a> {
    /// For the GPUs that were named.
    pub compared: &'a [Inspected],
    /// For any GPU.
    pub all: &'a [Inspected],
}

impl NewSide<'_> {
    /// Of a kernel that has no partner. Each list has the GPUs that were named for that side.
    pub fn judge(&self, removed: &Inspected, of_old: &[Arch], of_new: &[Arch]) -> Judgement {
        let needed = of_new.iter().filter(|&gpu| serves(removed, *gpu) || !of_old.contains(gpu));
        let lost = needed.filter(|&&gpu| self.has_lost(removed, gpu));
        Judgement {
            regressions: lost.map(|gpu| format!("it has no code for {gpu}")).collect(),
            ..Judgement::default()
        }
    }

    /// Whether the place that is most like the old kernel's has it only for other GPUs than `gpu`.
    fn has_lost(&self, old: &Inspected, gpu: Arch) -> bool {
        let name = matching_key(&old.demangled);
        let nearest = |kernels: &[Inspected], serving: bool| {
            let namesakes = kernels.iter().filter(|kernel| matching_key(&kernel.demangled) == name);
            namesakes
                .filter(|kernel| serves(kernel, gpu) == serving)
                .map(|kernel| place::likeness(old, kernel))
                .max()
        };
        nearest(self.all, false) > nearest(self.compared, true)
    }
}
