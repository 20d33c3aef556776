//! Which kernels have too little to gain for their launches to be recorded, and their variants built and timed.
//!
//! A kernel that spills can become several times as fast. One that does not gains a few percent in under half of all cases,
//! whatever its registers, so it is worth the disk and the time only if it is a large part of the program.

use tilespill_core::{Figure, Figures, text::percent};

/// Of the program's time in kernels. Below it, a usual gain saves a thousandth of that time.
const SMALL_SHARE: f64 = 0.02;

/// Whether it is known neither to spill nor to have a frame.
pub fn is_clean(figures: &Figures) -> bool {
    figures.spills().is_false() && *figures.whole_stack() == Figure::Known(0)
}

/// Why a clean kernel is passed over, if it is. `share` is that of all its shapes.
pub fn why_too_small(share: Option<f64>) -> Option<String> {
    share.filter(|&share| share < SMALL_SHARE).map(|_| {
        format!(
            "it does not spill, and takes under {} of the time; --all tunes it all the same",
            percent(SMALL_SHARE)
        )
    })
}
