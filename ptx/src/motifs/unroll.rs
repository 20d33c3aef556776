//! Independent FMA chains, all live across one loop.

use super::constants::Constants;
use crate::{Arch, builder::Kernel};

const CHAIN_STRIDE: u32 = 1024;

pub fn build(arch: Arch, constants: &Constants) -> String {
    let mut ptx = Kernel::new("unroll", arch);
    let x = ptx.pointer("x");
    let y = ptx.pointer("y");
    let a = ptx.parameter("a");
    let b = ptx.parameter("b");
    let trips = ptx.parameter("trips");
    let block = ptx.special("%ctaid.x");
    let thread = ptx.special("%tid.x");
    let element = ptx.imad(block, constants["THREADS"], thread);

    let x = ptx.global_at(x, element);
    let chains: Vec<_> = (0..constants["CHAINS"]).map(|c| ptx.load::<1>(x, c * CHAIN_STRIDE)[0]).collect();
    let trip = ptx.variable(0);
    ptx.while_less(trip, trips, |ptx| {
        for _ in 0..constants["STEPS"] {
            for &chain in &chains {
                ptx.fma_into(chain, chain, a, b);
            }
        }
        let next = ptx.iadd(trip, constants["STEPS"]);
        ptx.assign(trip, next);
    });
    let mut total = chains[0];
    for &chain in &chains[1..] {
        total = ptx.add(total, chain);
    }
    let y = ptx.global_at(y, element);
    ptx.store(y, 0, &[total]);
    ptx.finish()
}
