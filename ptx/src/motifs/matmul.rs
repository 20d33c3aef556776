//! An fp16 matrix product on the tensor cores, with f32 accumulators in each warp's registers.

use super::constants::Constants;
use super::matmul_parts::{DEPTH, Fetcher, Product, WarpTile};
use crate::{Arch, builder::Kernel};

pub fn build(arch: Arch, constants: &Constants) -> String {
    let stages = constants["STAGES"];
    let mut ptx = Kernel::new("matmul", arch);
    let product = Product::new(&mut ptx, constants);
    let thread = ptx.special("%tid.x");
    let fetcher = Fetcher { product, thread, threads: constants["THREADS"] };
    let tile = WarpTile::new(&mut ptx, product, thread);

    // Past the end of `k`, it fetches the last stage again, which spares the loop a branch.
    let last_depth = ptx.isub(product.k, DEPTH);
    let fetch = |ptx: &mut Kernel, stage, depth| {
        let depth = ptx.imin(depth, last_depth);
        fetcher.start(ptx, stage, depth);
        ptx.commit_copies();
    };
    let await_stage = |ptx: &mut Kernel| {
        ptx.wait_for_all_groups_but(stages - 2);
        ptx.barrier();
    };

    for ahead in 0..stages - 1 {
        let stage = ptx.variable(ahead * product.stage_vectors());
        let depth = ptx.variable(ahead * DEPTH);
        fetch(&mut ptx, stage, depth);
    }
    let last_stage = (stages - 1) * product.stage_vectors();
    let [depth, current, free] = [0, 0, last_stage].map(|value| ptx.variable(value));
    await_stage(&mut ptx);
    let first_half = tile.load(&mut ptx, current, 0);
    ptx.while_less(depth, product.k, |ptx| {
        for _ in 0..2 {
            let second_half = tile.load(ptx, current, 1);
            let ahead = ptx.iadd(depth, (stages - 1) * DEPTH);
            fetch(ptx, free, ahead);
            tile.multiply(ptx, &first_half);
            await_stage(ptx);
            ptx.assign(free, current);
            let next = ptx.iadd(current, product.stage_vectors());
            let next = ptx.if_equal_else(current, last_stage, 0, next);
            ptx.assign(current, next);
            let loaded = tile.load(ptx, current, 0);
            first_half.assign(ptx, &loaded);
            tile.multiply(ptx, &second_half);
            let deeper = ptx.iadd(depth, DEPTH);
            ptx.assign(depth, deeper);
        }
    });
    ptx.wait_for_copies();
    tile.store(&mut ptx);
    ptx.finish()
}
