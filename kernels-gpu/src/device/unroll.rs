//! Independent FMA chains, all live across one loop.

use super::gpu;
use core::f32::math::mul_add;

/// Chain `c` of element `i` starts at `x[i + c * CHAIN_STRIDE]`.
const CHAIN_STRIDE: usize = 1024;

/// Runs `v = v * a + b` for `trips` steps on each of `CHAINS` values, and stores their sum. The loop
/// takes `STEPS` of them at a time.
///
/// # Safety
/// `y` has an element for each thread of the grid, and `x` has `CHAINS * 1024` more. `STEPS` divides `trips`.
#[inline(always)]
pub unsafe fn unroll<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f32,
    y: *mut f32,
    a: f32,
    b: f32,
    trips: u32,
) {
    let element = (gpu::block_x() * THREADS + gpu::thread()) as usize;
    let mut chains = [0.0; CHAINS];
    for (c, chain) in chains.iter_mut().enumerate() {
        *chain = unsafe { *x.add(element).add(c * CHAIN_STRIDE) };
    }
    for _ in 0..trips / STEPS {
        gpu::no_unroll();
        for _ in 0..STEPS {
            for chain in &mut chains {
                *chain = mul_add(*chain, a, b);
            }
        }
    }
    unsafe { *y.add(element) = chains.iter().sum() };
}
