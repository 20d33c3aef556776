//! Which kernels have too little to gain for their variants to be built and timed.
//!
//! The limits were made from the timings of Liger's kernels and flex attention's. Of those that use no local memory, none with
//! under 51 registers gained anything, and no other gained over 14%.

use tilespill_core::{Figure, Figures, text::percent};

/// With no more, registers leave room for three quarters of an SM's threads.
const FEW_REGISTERS: u32 = 40;
/// Of the program's time in kernels.
const SMALL_SHARE: f64 = 0.01;
const ALL_THE_SAME: &str = "--all tunes it all the same";

/// Why a kernel is passed over, if it is. `share` is that of all its shapes, and `None` while that is not known.
pub fn why_nothing_to_gain(figures: &Figures, share: Option<f64>) -> Option<String> {
    if !figures.spills().is_false() || *figures.whole_stack() != Figure::Known(0) {
        return None;
    }
    let besides = if figures.registers.value()? <= FEW_REGISTERS {
        format!("has at most {FEW_REGISTERS} registers")
    } else {
        share.filter(|&share| share < SMALL_SHARE)?;
        format!("takes under {} of the time", percent(SMALL_SHARE))
    };
    Some(format!("it does not spill and {besides}; {ALL_THE_SAME}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_passed_over(registers: u32, frame: Figure<u32>, share: Option<f64>) -> bool {
        let figures = Figures {
            registers: Figure::Known(registers),
            call_stack_bytes: frame,
            spill_store_bytes: Figure::Known(0),
            spill_load_bytes: Figure::Known(0),
            shared_spill_store_bytes: Figure::Known(0),
            shared_spill_load_bytes: Figure::Known(0),
            ..Figures::default()
        };
        why_nothing_to_gain(&figures, share).is_some()
    }

    #[test]
    fn only_a_kernel_that_is_known_to_have_no_frame_is_passed_over() {
        assert!(is_passed_over(40, Figure::Known(0), None));
        assert!(is_passed_over(255, Figure::Known(0), Some(0.009)));
        assert!(!is_passed_over(41, Figure::Known(0), Some(0.01)));
        assert!(!is_passed_over(41, Figure::Known(0), None));
        assert!(!is_passed_over(32, Figure::Known(8), Some(0.0)));
        assert!(!is_passed_over(32, Figure::unknown("why"), Some(0.0)));
    }
}
