//! A filter whose taps and window of samples stay in registers.

use core::arch::nvptx;

/// Each thread filters `length` samples in a row.
///
/// # Safety
/// `x` and `y` have `length` elements for each thread of the grid.
pub unsafe extern "ptx-kernel" fn filter<const TAPS: usize, const RECTIFY: bool>(
    taps: &[f32; TAPS],
    x: *const f32,
    y: *mut f32,
    length: usize,
) {
    let thread = unsafe { nvptx::_block_idx_x() * nvptx::_block_dim_x() + nvptx::_thread_idx_x() } as usize;
    let mut window = [0.0; TAPS];
    for at in thread * length..(thread + 1) * length {
        let mut incoming = unsafe { *x.add(at) };
        let mut total = 0.0;
        for (sample, tap) in window.iter_mut().zip(taps) {
            core::mem::swap(sample, &mut incoming);
            total += *sample * tap;
        }
        unsafe { *y.add(at) = if RECTIFY { total.max(0.0) } else { total } };
    }
}
