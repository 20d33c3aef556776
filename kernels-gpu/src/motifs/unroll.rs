//! Independent values, all live across one loop: FMA chains, or values of another kind.
//!
//! Under ptxas 13.4, a double or an address takes two registers, and a pair of halves one. LLVM gives the
//! addresses one base, so ptxas can also hold 32-bit offsets and add each again in every step. A thread has
//! seven predicates; the others take a register each, by `P2R`, which no report counts as a spill. Uniform
//! values take ordinary registers, and only Blackwell's code moves about 70 into uniform ones when those run
//! short (compiled, not run).

use crate::device::{math::Half2, registers, thread};

/// Value `c` of element `i` comes from `x[i + c * CHAIN_STRIDE]`.
const CHAIN_STRIDE: usize = 1024;
/// The floats that an address moves on in each step. It starts at one of the first so many.
const LINE: usize = 32;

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
    // SAFETY: `x` is long enough.
    let mut chains = unsafe { starts::<_, _, CHAINS, THREADS>(x, |start| start) };
    repeat::<_, STEPS>(&mut chains, trips, |chain, _| *chain = core::f32::math::mul_add(*chain, a, b));
    // SAFETY: the element is this thread's own.
    unsafe { *y.add(element::<THREADS>()) = chains.iter().sum() };
}

/// The same in f64, so that a chain takes two registers.
///
/// # Safety
/// As for [`unroll`].
#[inline(always)]
pub unsafe fn unroll_f64<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f32,
    y: *mut f32,
    a: f32,
    b: f32,
    trips: u32,
) {
    // SAFETY: `x` is long enough.
    let mut chains = unsafe { starts::<_, _, CHAINS, THREADS>(x, f64::from) };
    repeat::<_, STEPS>(&mut chains, trips, |chain, _| {
        *chain = core::f64::math::mul_add(*chain, a.into(), b.into())
    });
    // SAFETY: the element is this thread's own.
    unsafe { *y.add(element::<THREADS>()) = chains.iter().sum::<f64>() as f32 };
}

/// The same on `CHAINS` pairs of halves. A pair's second chain starts `CHAINS` strides after its first.
///
/// # Safety
/// As for [`unroll`], with twice the chains.
#[inline(always)]
pub unsafe fn unroll_f16x2<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f16,
    y: *mut f32,
    a: f32,
    b: f32,
    trips: u32,
) {
    let mut chains = [Half2::default(); CHAINS];
    for (c, chain) in chains.iter_mut().enumerate() {
        // SAFETY: `x` is long enough.
        *chain = Half2::new(
            [c, CHAINS + c].map(|c| unsafe { *x.add(element::<THREADS>()).add(c * CHAIN_STRIDE) }),
        );
    }
    let (a, b) = (Half2::round([a; 2]), Half2::round([b; 2]));
    repeat::<_, STEPS>(&mut chains, trips, |chain, _| *chain = chain.mul_add(a, b));
    let total = chains.iter().map(|chain| chain.halves()).map(|[low, high]| low as f32 + high as f32).sum();
    // SAFETY: the element is this thread's own.
    unsafe { *y.add(element::<THREADS>()) = total };
}

/// Each of `CHAINS` addresses walks down a column of `x`, which its start's low bits choose. It stores the sum of all that they meet.
///
/// # Safety
/// As for [`unroll`], and `x` has `32 * trips` elements.
#[inline(always)]
pub unsafe fn unroll_address<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f32,
    y: *mut f32,
    trips: u32,
) {
    // SAFETY: `x` is long enough for the starts, and for each walk. The element is this thread's own.
    unsafe {
        let mut addresses =
            starts::<_, _, CHAINS, THREADS>(x, |start| x.add(start.to_bits() as usize % LINE));
        let mut total = 0.0;
        for _ in 0..trips / STEPS {
            registers::no_unroll();
            for _ in 0..STEPS {
                // A sum for each step keeps the rounding of the total small.
                total += addresses.iter().map(|address| **address).sum::<f32>();
                addresses.iter_mut().for_each(|address| *address = address.wrapping_add(LINE));
            }
        }
        *y.add(element::<THREADS>()) = total;
    }
}

/// Each of `CHAINS` flags says whether its start is above 1, and flips in two steps of four. It stores how often any was set after a step.
///
/// # Safety
/// As for [`unroll`].
#[inline(always)]
pub unsafe fn unroll_predicate<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f32,
    y: *mut f32,
    trips: u32,
) {
    // SAFETY: `x` is long enough.
    let mut flags = unsafe { starts::<_, _, CHAINS, THREADS>(x, |start| start > 1.0) };
    let mut count = 0.0;
    repeat::<_, STEPS>(&mut flags, trips, |flag, step| {
        *flag ^= step % 4 < 2;
        if *flag {
            count += 1.0;
        }
    });
    // SAFETY: the element is this thread's own.
    unsafe { *y.add(element::<THREADS>()) = count };
}

/// Runs `v = v * a + b` on `CHAINS` integers that are the same in the whole block, and adds the top byte of their XOR to `x[i]`.
///
/// # Safety
/// `x` and `y` have an element for each thread of the grid. `STEPS` divides `trips`.
#[inline(always)]
pub unsafe fn unroll_uniform<const CHAINS: usize, const THREADS: u32, const STEPS: u32>(
    x: *const f32,
    y: *mut f32,
    a: u32,
    b: u32,
    trips: u32,
) {
    let mut chains = [0; CHAINS];
    for (c, chain) in (0..).zip(&mut chains) {
        *chain = thread::block_x() * CHAINS as u32 + c;
    }
    repeat::<_, STEPS>(&mut chains, trips, |chain, _| *chain = chain.wrapping_mul(a).wrapping_add(b));
    let mixed = chains.iter().fold(0, |mixed, chain| mixed ^ chain);
    // SAFETY: the element is this thread's own.
    unsafe { *y.add(element::<THREADS>()) = *x.add(element::<THREADS>()) + (mixed >> 24) as f32 };
}

#[inline(always)]
fn element<const THREADS: u32>() -> usize {
    (thread::block_x() * THREADS + thread::index()) as usize
}

/// What `make` makes of each of the thread's inputs.
///
/// # Safety
/// `x` has an element for each thread of the grid, and `CHAINS * 1024` more.
#[inline(always)]
unsafe fn starts<T: Copy, F: Fn(f32) -> T, const CHAINS: usize, const THREADS: u32>(
    x: *const f32,
    make: F,
) -> [T; CHAINS] {
    let mut values = [make(0.0); CHAINS];
    for (c, value) in values.iter_mut().enumerate() {
        // SAFETY: the caller says so.
        *value = make(unsafe { *x.add(element::<THREADS>()).add(c * CHAIN_STRIDE) });
    }
    values
}

/// Takes `trips` steps on each value. `advance` is also given the step's number.
#[inline(always)]
fn repeat<T, const STEPS: u32>(values: &mut [T], trips: u32, mut advance: impl FnMut(&mut T, u32)) {
    for pass in 0..trips / STEPS {
        registers::no_unroll();
        for step in 0..STEPS {
            for value in &mut *values {
                advance(value, pass * STEPS + step);
            }
        }
    }
}
