//! What Rust cannot say about a GPU: thread indices, barriers, shuffles and shared memory.
//! No arithmetic on data happens here.

use core::arch::{asm, nvptx};

/// Four floats that move as one 16-byte access.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Float4(pub [f32; 4]);

#[inline(always)]
pub fn thread() -> u32 {
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub fn block_x() -> u32 {
    unsafe { nvptx::_block_idx_x() as u32 }
}

#[inline(always)]
pub fn block_y() -> u32 {
    unsafe { nvptx::_block_idx_y() as u32 }
}

#[inline(always)]
pub fn barrier() {
    unsafe { asm!("bar.sync 0;", options(nostack)) }
}

/// Keeps ptxas from unrolling the enclosing loop, which would change the pressure under study.
#[inline(always)]
pub fn no_unroll() {
    unsafe { asm!(".pragma \"nounroll\";", options(nostack, nomem)) }
}

/// `value`, hidden from LLVM, which would unroll a loop that it bounds. `black_box` goes through local memory.
#[inline(always)]
pub fn opaque(mut value: u32) -> u32 {
    unsafe { asm!("mov.u32 {0}, {0};", inout(reg32) value, options(nostack, nomem)) }
    value
}

/// The `value` of the lane whose number differs from this one's in the bits of `mask`.
#[inline(always)]
pub fn shuffle_xor(value: f32, mask: u32) -> f32 {
    let other: u32;
    unsafe {
        asm!("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;",
            out(reg32) other, in(reg32) value.to_bits(), in(reg32) mask, options(nostack));
    }
    f32::from_bits(other)
}

/// The address of a float in shared memory. Rust has no address spaces, and a plain pointer would
/// compile to slower generic accesses.
#[derive(Clone, Copy)]
pub struct Shared(u32);

impl Shared {
    /// Declares the block's shared array. A kernel calls this once.
    #[inline(always)]
    pub fn declare<const FLOATS: usize>() -> Self {
        let address;
        unsafe {
            asm!(".shared .align 16 .f32 staged[{}];", "mov.u32 {}, staged;",
                const FLOATS, out(reg32) address, options(nostack, nomem));
        }
        Self(address)
    }

    /// The shared memory that the launch gives. The crate's root declares it, since PTX takes that only
    /// outside a kernel.
    #[inline(always)]
    pub fn dynamic() -> Self {
        let address;
        unsafe { asm!("mov.u32 {}, dynamic;", out(reg32) address, options(nostack, nomem)) }
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> u32 {
        self.0
    }

    /// The address `vectors` of four floats further on.
    #[inline(always)]
    pub fn at_vector(self, vectors: u32) -> Self {
        self.at(4 * vectors)
    }

    #[inline(always)]
    pub fn at(self, floats: u32) -> Self {
        Self(self.0 + 4 * floats)
    }

    #[inline(always)]
    pub unsafe fn load(self) -> f32 {
        let bits: u32;
        unsafe {
            asm!("ld.shared.b32 {}, [{}];", out(reg32) bits, in(reg32) self.0, options(nostack, readonly))
        }
        f32::from_bits(bits)
    }

    #[inline(always)]
    pub unsafe fn load4(self) -> [f32; 4] {
        let (x, y, z, w): (u32, u32, u32, u32);
        unsafe {
            asm!("ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) self.0,
                options(nostack, readonly));
        }
        [f32::from_bits(x), f32::from_bits(y), f32::from_bits(z), f32::from_bits(w)]
    }

    #[inline(always)]
    pub unsafe fn store(self, value: f32) {
        unsafe {
            asm!("st.shared.b32 [{}], {};", in(reg32) self.0, in(reg32) value.to_bits(), options(nostack))
        }
    }

    /// Starts a copy of four floats from global memory; [`wait_for_copies`] completes it.
    #[inline(always)]
    pub unsafe fn copy4_from(self, source: *const f32) {
        #[cfg(not(no_async_copy))]
        unsafe {
            // A generic address that points into global memory is also its global address.
            asm!("cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) self.0, in(reg64) source, options(nostack));
        }
        #[cfg(no_async_copy)]
        for (lane, value) in unsafe { *source.cast::<Float4>() }.0.into_iter().enumerate() {
            unsafe { self.at(lane as u32).store(value) }
        }
    }
}

/// Waits for this thread's copies to shared memory.
#[inline(always)]
pub fn wait_for_copies() {
    #[cfg(not(no_async_copy))]
    unsafe {
        asm!("cp.async.wait_all;", options(nostack));
    }
}

/// Makes one group of the copies that this thread has started since the last.
#[inline(always)]
pub fn commit_copies() {
    unsafe { asm!("cp.async.commit_group;", options(nostack)) }
}

/// Waits for this thread's groups of copies, but for so many of the newest.
#[inline(always)]
pub fn wait_for_all_groups_but<const NEWEST: u32>() {
    unsafe { asm!("cp.async.wait_group {};", const NEWEST, options(nostack)) }
}
