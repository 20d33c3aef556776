//! Independent recurrences, all live across one loop. The variable `CHAINS` of the build says how many.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

const CHAINS: usize = match usize::from_str_radix(env!("CHAINS"), 10) {
    Ok(chains) => chains,
    Err(_) => panic!("CHAINS is no number"),
};

/// # Safety
/// The grid is one block, and `x` has `CHAINS` rows of 1,024 elements.
#[no_mangle]
pub unsafe extern "ptx-kernel" fn chains(x: *mut f32, trips: u32) {
    let column = x.add(core::arch::nvptx::_thread_idx_x() as usize);
    let mut values = [0.0; CHAINS];
    for (row, value) in values.iter_mut().enumerate() {
        *value = *column.add(1024 * row);
    }
    for _ in 0..trips {
        for value in &mut values {
            *value = *value * *value - 1.0;
        }
    }
    *column = values.iter().sum();
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it only ends the kernel.
    unsafe { core::arch::nvptx::trap() }
}
