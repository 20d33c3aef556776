//! A crate of kernels.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

pub mod fir;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::nvptx::trap() }
}
