//! Tile IR gives a kernel's block as many threads as it likes. Bytes for each thread then do not compare.

use tilespill_core::{Figure, Kernel, kernel::Spilled};

/// `old` with what its block keeps in memory spread over the threads of `new`, if the two are builds by different
/// back ends that gave it different threads. Warps that specialise do not share the spills evenly, so not those.
pub fn old_on_the_new_threads(old: &Kernel, new: &Kernel) -> Option<Kernel> {
    let [before, after] = [&old.figures, &new.figures];
    let is_rebuilt = old.rebuilt.is_some() || new.rebuilt.is_some();
    let is_specialised = before.warp_specialised.is_true() || after.warp_specialised.is_true();
    if !is_rebuilt || is_specialised || before.origin == after.origin {
        return None;
    }
    let old_threads = before.threads.value()?;
    let new_threads = after.threads.value().filter(|&threads| threads > 0 && threads != old_threads)?;
    let spread = |bytes: u32| bytes.saturating_mul(old_threads) / new_threads;

    let mut spread_out = old.clone();
    let figures = &mut spread_out.figures;
    for figure in [
        &mut figures.spill_store_bytes,
        &mut figures.spill_load_bytes,
        &mut figures.shared_spill_store_bytes,
        &mut figures.shared_spill_load_bytes,
        &mut figures.loop_array_bytes,
        &mut figures.stack_bytes,
        &mut figures.call_stack_bytes,
    ] {
        match figure {
            Figure::Known(bytes) => *bytes = spread(*bytes),
            Figure::Bounded { least, most, .. } => (*least, *most) = (spread(*least), most.map(spread)),
            Figure::Unknown(_) => {}
        }
    }
    for Spilled { traffic, shared_bytes, .. } in spread_out.spills_by_loop_depth.values_mut() {
        for bytes in [&mut traffic.store_bytes, &mut traffic.load_bytes, shared_bytes] {
            *bytes = spread(*bytes);
        }
    }
    Some(spread_out)
}

#[cfg(test)]
mod tests {
    use crate::diff::{Thresholds, judge::judge};
    use tilespill_core::Figure::Known;
    use tilespill_core::Kernel;
    use tilespill_core::kernel::Rebuilt;
    use tilespill_cubin::Origin;
    use tilespill_ptx::Arch;

    fn build(origin: Origin, threads: u32, spill_stores: u32) -> Kernel {
        let rebuilt = Rebuilt { cached_arch: Arch::plain(90), by: None, compiles: Some(true), message: None };
        let mut kernel = Kernel { rebuilt: Some(rebuilt), ..Kernel::default() };
        kernel.figures.origin = Known(origin);
        kernel.figures.threads = Known(threads);
        kernel.figures.spill_store_bytes = Known(spill_stores);
        kernel
    }

    #[test]
    fn spills_are_compared_for_a_block_across_back_ends() {
        let old = build(Origin::Ptx, 1024, 600);
        let regressions =
            |new| judge(Some(&old), &new, Thresholds::strict(&tilespill_core::Prices::shipped())).regressions;
        assert!(regressions(build(Origin::TileIr, 128, 4800)).is_empty());
        assert_eq!(regressions(build(Origin::TileIr, 128, 4804)), ["spill stores +4"]);
        assert_eq!(regressions(build(Origin::Ptx, 128, 4800)), ["spill stores +4200"]);
    }
}
