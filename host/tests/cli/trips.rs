//! Trip counts, read from what the real ptxas makes of loops whose length is known.

use crate::common::{Ran, Sandbox};
use crate::nvidia;
use std::fmt::Write;
use tilespill_cubin::trips::{KnownLaunch, Runs, constant_trips_up_to};
use tilespill_cubin::{Cubin, Kernel};

/// More than fit beside the rest in 24 registers, and in the seven predicates.
const VALUES: usize = 40;
const MASKS: usize = 12;

/// A loop whose counter `%NAME` is set by `start` and moved on by `step`, which also sets `%again`.
pub fn counted(name: &str, start: &str, step: &str, inner: &str) -> String {
    let mut text = format!("{start};\n{name}:\n.pragma \"nounroll\";\n{inner}\n");
    for value in 0..VALUES {
        let mask = value % MASKS;
        writeln!(text, "@%mask{mask} ld.volatile.global.f32 %x, [%data+{}];", 4 * value).unwrap();
        writeln!(text, "fma.rn.f32 %value{value}, %value{value}, %x, %x;").unwrap();
    }
    text + &format!("{step};\n@%again bra {name};\n")
}

pub fn kernel(loops: &str) -> String {
    let each = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        ".version 8.7\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 data, .param .u32 n, .param .u32 m, .param .u64 w) {{\n\
         .reg .u64 %data, %wide, %w; .reg .u32 %n, %m, %end, %i, %j, %bits; .reg .f32 %x, %value<{VALUES}>;\n\
         .reg .pred %again, %first, %mask<{MASKS}>;\n\
         ld.param.u64 %data, [data]; ld.param.u32 %n, [n]; ld.param.u32 %m, [m]; ld.param.u64 %w, [w];\n\
         mov.f32 %x, 0f3F800000;\n\
         mov.u32 %i, %tid.x; mad.wide.u32 %data, %i, 256, %data;\n{}{}{loops}{}ret;\n}}\n",
        each(MASKS, &|it| format!(
            "ld.volatile.global.u32 %bits, [%data]; setp.gt.u32 %mask{it}, %bits, %n;\n"
        )),
        each(VALUES, &|it| format!("ld.volatile.global.f32 %value{it}, [%data];\n")),
        each(VALUES, &|it| format!("st.volatile.global.f32 [%data], %value{it};\n")),
    )
}

#[test]
fn constant_counts_are_read_on_every_generation_and_others_are_not_made_up() {
    let up_to = |limit: &str| format!("add.s32 %i, %i, 3; setp.lt.s32 %again, %i, {limit}");
    let down = counted("down", "mov.u32 %j, 5", "add.s32 %j, %j, -1; setp.ne.s32 %again, %j, 0", "");
    let twice = counted("twice", "mov.pred %first, 1", "mov.pred %again, %first; mov.pred %first, 0", "");
    let wide = "add.s64 %wide, %wide, 0x60000000; setp.lt.u64 %again, %wide, 0x240000000";
    let triangle = counted("inner", "mov.u32 %j, 0", "add.s32 %j, %j, 1; setp.le.s32 %again, %j, %i", "");
    let leaves_early = "ld.volatile.global.u32 %bits, [%data]; setp.eq.u32 %first, %bits, 9; @%first ret;";
    let outer = |limit: &str, inner: &str| counted("up", "mov.u32 %i, -6", &up_to(limit), inner);
    let cases = [
        (outer("15", ""), vec![Some(7)]),
        (twice.clone(), vec![Some(2)]),
        (counted("long", "mov.u64 %wide, 0", wide, ""), vec![Some(6)]),
        (outer("15", &down), vec![Some(7), Some(5)]),
        (outer("%n", &twice), vec![None, Some(2)]),
        (outer("15", &triangle), vec![Some(7), None]),
        (outer("15", leaves_early), vec![None]),
    ];
    for (loops, wanted) in cases {
        on_every_generation(&loops, |kernel, build| {
            let mut trips = constant_trips_up_to(u32::MAX, &kernel.body, kernel.body.flow());
            // Every function ends in a loop that nothing reaches.
            trips.retain(|&trips| trips != Some(0));
            assert_eq!(trips, wanted, "{build}");
        });
    }
}

const GRID: [u32; 3] = [5, 3, 2];
const BLOCK: [u32; 3] = [96, 4, 1];

/// How often the mean warp runs the body of the kernel's loop, with these arguments. `None` if that is not known.
fn trips_in_a_launch(kernel: &Kernel<'_>, n: i32, m: i32) -> Option<f64> {
    let known = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().map(Some));
    let wide = i64::from(n) << 30;
    let arguments =
        [vec![None; 8], known(&n.to_le_bytes()), known(&m.to_le_bytes()), known(&wide.to_le_bytes())];
    let flow = kernel.body.flow();
    let products = kernel.body.instructions().filter(|(_, instruction)| instruction.products() > 0);
    let blocks = Vec::from_iter(products.map(|(offset, _)| flow.block_at(offset)));
    let body = blocks.into_iter().rfind(|&block| flow.blocks[block].in_loop.is_some()).unwrap();
    let runs =
        Runs::in_launch(kernel, flow, &KnownLaunch::new(kernel, GRID, BLOCK, &arguments), &[body].into());
    let [short, long] = [1, 2].map(|trips| runs.at(|_| trips)[body]);
    (short == long).then(|| short as f64 / runs.warps as f64)
}

/// A loop from `%i` up to `%end`, which `start` may set. It makes at least one trip.
pub fn up_to_the_end(start: &str, step: &str, inner: &str) -> String {
    let step = format!("add.s32 %i, %i, {step}; setp.lt.s32 %again, %i, %end");
    counted("up", &format!("mov.u32 %i, 0; mov.u32 %end, %n; {start}"), &step, inner)
}

#[test]
fn a_bound_that_is_computed_from_the_arguments_gives_its_count() {
    type Bound = fn(i32, i32) -> i32;
    let cases: [(&str, Bound); 12] = [
        ("mad.lo.s32 %end, %m, 3, -4", |_, m| 3 * m - 4),
        // Triton's and nvcc's `cdiv` by a power of two, and by 48.
        (
            "add.s32 %j, %n, 63; shr.s32 %end, %j, 31; shr.u32 %end, %end, 26; add.s32 %j, %j, %end; shr.s32 %end, %j, 6",
            |n, _| (n + 63) / 64,
        ),
        (
            "add.s32 %j, %n, 47; mul.hi.s32 %j, %j, 715827883; shr.u32 %end, %j, 31; shr.s32 %j, %j, 3; add.s32 %end, %end, %j",
            |n, _| (n + 47) / 48,
        ),
        ("add.s32 %j, %n, %m; sub.s32 %j, %j, 1; div.s32 %end, %j, %m", |n, m| (n + m - 1) / m),
        ("div.u32 %j, %m, 7; rem.s32 %end, %n, %m; add.s32 %end, %end, %j", |n, m| n % m + m / 7),
        ("min.s32 %end, %n, %m", |n, m| n.min(m)),
        ("min.u32 %end, %n, %m", |n, m| n.cast_unsigned().min(m.cast_unsigned()).cast_signed()),
        ("sub.s32 %j, 70, %n; max.s32 %end, %j, %m; min.s32 %end, %end, 99", |n, m| (70 - n).max(m).min(99)),
        ("abs.s32 %j, %n; and.b32 %end, %m, 3; add.s32 %end, %end, 4; shr.u32 %end, %j, %end", |n, m| {
            n.abs() >> ((m & 3) + 4)
        }),
        ("shl.b32 %j, %m, 2; shr.s32 %end, %n, 5; sub.s32 %end, %j, %end", |n, m| 4 * m - (n >> 5)),
        ("shr.s64 %wide, %w, 35; cvt.u32.u64 %end, %wide", |n, _| n >> 5),
        (
            "mad.wide.s32 %wide, %m, -1073741824, %w; shr.s64 %wide, %wide, 34; cvt.u32.u64 %end, %wide",
            |n, m| (n - m) >> 4,
        ),
    ];
    for (start, bound) in cases {
        on_every_generation(&up_to_the_end(start, "1", ""), |kernel, build| {
            for (n, m) in [(1000, 7), (640, 40), (641, 32), (-300, 13), (5, 17)] {
                let wanted = f64::from(bound(n, m).max(1));
                assert_eq!(trips_in_a_launch(kernel, n, m), Some(wanted), "{n} and {m} in {build}");
            }
        });
    }
}

#[test]
fn a_count_that_depends_on_a_warps_place_is_the_mean_and_one_that_depends_on_data_is_not_known() {
    let rows_of_a_block =
        "mov.u32 %j, %ctaid.x; mul.lo.s32 %i, %j, %m; add.s32 %end, %i, %m; min.s32 %end, %end, %n";
    let over_the_grid = "mov.u32 %i, %ctaid.y; mov.u32 %j, %nctaid.y";
    let over_the_block = "mov.u32 %i, %tid.x; mov.u32 %j, %ntid.x";
    // Each of the six words of the shape has a weight of its own.
    let digits = ["ntid.y", "ntid.z", "nctaid.x", "nctaid.y", "nctaid.z"]
        .map(|word| format!("; mov.u32 %j, %{word}; mad.lo.s32 %end, %end, 2, %j"));
    let of_the_shape = format!("mov.u32 %end, %ntid.x; shr.u32 %end, %end, 5{}", digits.concat());
    let divides = "div.rn.f32 %value0, %value1, %value0;";
    let leaves_early = "ld.volatile.global.u32 %bits, [%data]; setp.eq.u32 %first, %bits, 9; @%first ret;";
    let cases = [
        (up_to_the_end(rows_of_a_block, "1", ""), 33, Some(33.0 / 5.0)),
        (up_to_the_end(over_the_grid, "%j", ""), 20, Some(20.0 / 3.0)),
        (up_to_the_end(over_the_block, "%j", ""), 320, Some(10.0 / 3.0)),
        (up_to_the_end(&of_the_shape, "1", ""), 0, Some(f64::from(32 * 3 + 16 * 4 + 8 + 4 * 5 + 2 * 3 + 2))),
        // The lanes of one warp leave at different times.
        (up_to_the_end(over_the_block, "%j", ""), 330, None),
        // Its slow path is a call.
        (up_to_the_end("mov.u32 %i, 2", "1", divides), 9, Some(7.0)),
        (up_to_the_end("mov.u32 %i, 2", "1", leaves_early), 9, None),
        (up_to_the_end("ld.volatile.global.u32 %end, [%data]", "1", ""), 9, None),
        (up_to_the_end("cvt.u32.u64 %end, %data", "1", ""), 9, None),
    ];
    for (loops, n, wanted) in cases {
        on_every_generation(&loops, |kernel, build| {
            assert_eq!(trips_in_a_launch(kernel, n, 7), wanted, "{build}")
        });
    }
}

/// Assembles a kernel with these loops, with spills and without. `check` also gets words that tell which build it is.
fn on_every_generation(loops: &str, check: impl Fn(&Kernel<'_>, &str)) {
    let sandbox = Sandbox::new();
    let ptxas = nvidia(&sandbox, "ptxas");
    sandbox.write("k.ptx", kernel(loops));
    for arch in ["sm_80", "sm_90", "sm_100", "sm_107", "sm_120"] {
        for registers in [24, 255] {
            let flags = format!("-arch {arch} -maxrregcount {registers} k.ptx -o k.cubin");
            Ran::of(&mut sandbox.program(&ptxas, &flags)).exits(0);
            let bytes = std::fs::read(sandbox.path("k.cubin")).unwrap();
            let cubin = Cubin::parse(&bytes).unwrap();
            let build = format!("`{}` with {flags}", loops.lines().next().unwrap());
            assert_eq!(cubin.kernels[0].frame_bytes > 0, registers == 24, "{build}");
            check(&cubin.kernels[0], &build);
        }
    }
}
