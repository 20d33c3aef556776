//! Independent chains of fused multiply-adds, all live across one loop.

#![no_std]
#![feature(core_float_math, stdarch_nvptx)]

use core::arch::nvptx;
use core::f32::math::mul_add;

/// # Safety
/// `y` has an element for each thread of the grid, and `x` has `CHAINS * 1024` more.
pub unsafe fn chains<const CHAINS: usize>(x: *const f32, y: *mut f32, a: f32, b: f32, trips: u32) {
    let element = unsafe { nvptx::_block_idx_x() * nvptx::_block_dim_x() + nvptx::_thread_idx_x() } as usize;
    let mut values = [0.0; CHAINS];
    for (chain, value) in values.iter_mut().enumerate() {
        *value = unsafe { *x.add(element + 1024 * chain) };
    }
    for _ in 0..trips {
        for value in &mut values {
            *value = mul_add(*value, a, b);
        }
    }
    unsafe { *y.add(element) = values.iter().sum() };
}
