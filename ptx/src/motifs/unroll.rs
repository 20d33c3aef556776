//! Independent FMA chains, all live across one loop.

use super::Constants;
use crate::{Arch, builder::Kernel};

const CHAIN_STRIDE: u32 = 1024;

pub fn build(arch: Arch, constants: &Constants) -> String {
    let mut ptx = Kernel::new("unroll", arch);
    let (x, y) = (ptx.pointer("x"), ptx.pointer("y"));
    let (a, b, trips) = (ptx.parameter("a"), ptx.parameter("b"), ptx.parameter("trips"));
    let (block, thread) = (ptx.special("%ctaid.x"), ptx.special("%tid.x"));
    let element = ptx.imad(block, constants["THREADS"], thread);

    let x = ptx.global_at(x, element);
    let chains: Vec<_> = (0..constants["CHAINS"]).map(|c| ptx.load::<1>(x, c * CHAIN_STRIDE)[0]).collect();
    let trip = ptx.variable(0);
    ptx.while_less(trip, trips, |ptx| {
        for &chain in &chains {
            ptx.fma_into(chain, chain, a, b);
        }
        let next = ptx.iadd(trip, 1);
        ptx.assign(trip, next);
    });
    let total = chains[1..].iter().fold(chains[0], |total, &chain| ptx.add(total, chain));
    let y = ptx.global_at(y, element);
    ptx.store(y, 0, &[total]);
    ptx.finish()
}
