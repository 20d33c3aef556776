//! The warp's matrix instructions, from sm_80 on. Their product is the only arithmetic that is not Rust.

use super::gpu::Shared;
use core::arch::asm;

/// A lane's share of a 16 × 16 matrix of halves, two in each word.
pub type Fragment = [u32; 4];

/// Each lane gives the address of one row of eight halves.
#[inline(always)]
pub unsafe fn load(row: Shared) -> Fragment {
    let (x, y, z, w);
    unsafe {
        asm!("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) row.address(),
            options(nostack, readonly));
    }
    [x, y, z, w]
}

/// The same, with each 8 × 8 matrix transposed, as the product wants a row-major `b`.
#[inline(always)]
pub unsafe fn load_transposed(row: Shared) -> Fragment {
    let (x, y, z, w);
    unsafe {
        asm!("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) row.address(),
            options(nostack, readonly));
    }
    [x, y, z, w]
}

/// `sums += a * b`, for the warp's 16 × 16 `a` and 16 × 8 `b`.
#[inline(always)]
pub fn multiply_add(sums: &mut [f32; 4], a: Fragment, b: [u32; 2]) {
    unsafe {
        asm!("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
            "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg32) sums[0], inout(reg32) sums[1], inout(reg32) sums[2], inout(reg32) sums[3],
            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1],
            options(nostack, nomem));
    }
}
