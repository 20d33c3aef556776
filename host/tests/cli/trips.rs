//! Trip counts, read from what the real ptxas makes of loops whose length is known.

use crate::common::{Ran, Sandbox};
use crate::nvidia;
use std::fmt::Write;
use tilespill_cubin::{Cubin, flow::Flow, trips::constant_trips};

/// More than fit beside the rest in 24 registers, and in the seven predicates.
const VALUES: usize = 40;
const MASKS: usize = 12;

/// A loop whose counter `%NAME` is set by `start` and moved on by `step`, which also sets `%again`.
fn counted(name: &str, start: &str, step: &str, inner: &str) -> String {
    let mut text = format!("{start};\n{name}:\n.pragma \"nounroll\";\n{inner}\n");
    for value in 0..VALUES {
        let mask = value % MASKS;
        writeln!(text, "@%mask{mask} ld.volatile.global.f32 %x, [%data+{}];", 4 * value).unwrap();
        writeln!(text, "fma.rn.f32 %value{value}, %value{value}, %x, %x;").unwrap();
    }
    text + &format!("{step};\n@%again bra {name};\n")
}

fn kernel(loops: &str) -> String {
    let each = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        ".version 8.7\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 data, .param .u32 n) {{\n\
         .reg .u64 %data, %wide; .reg .u32 %n, %i, %j, %bits; .reg .f32 %x, %value<{VALUES}>;\n\
         .reg .pred %again, %first, %mask<{MASKS}>;\n\
         ld.param.u64 %data, [data]; ld.param.u32 %n, [n]; mov.f32 %x, 0f3F800000;\n\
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
    let sandbox = Sandbox::new();
    let ptxas = nvidia(&sandbox, "ptxas");
    for (case, (loops, wanted)) in cases.iter().enumerate() {
        sandbox.write("k.ptx", kernel(loops));
        for arch in ["sm_80", "sm_90", "sm_100", "sm_120"] {
            for registers in [24, 255] {
                let flags = format!("-arch {arch} -maxrregcount {registers} k.ptx -o k.cubin");
                Ran::of(&mut sandbox.program(&ptxas, &flags)).exits(0);
                let bytes = std::fs::read(sandbox.path("k.cubin")).unwrap();
                let cubin = Cubin::parse(&bytes).unwrap();
                let kernel = &cubin.kernels[0];
                assert_eq!(kernel.frame_bytes > 0, registers == 24, "case {case} with {flags}");
                let mut trips = constant_trips(&kernel.body, &Flow::of(&kernel.body));
                // Every function ends in a loop that nothing reaches.
                trips.retain(|&trips| trips != Some(0));
                assert_eq!(&trips, wanted, "case {case} with {flags}");
            }
        }
    }
}
