//! Faults are planted in rewrites, and the checker must find them.

use super::random_kernels::{Kernel, Launch};
use super::shapes::NORM;
use super::{interpreter, room, seeds};
use crate::{Refusal, Rewriter, Strategy, check};
use tilespill_ptx::edit::with_body;
use tilespill_ptx::pattern;

/// What the checker says of the norm's rewrite, once `plant` has changed its lines.
fn verdict(plant: impl Fn(&mut Vec<String>)) -> Result<(), Refusal> {
    let rewriter = Rewriter::new(&NORM, "k").unwrap();
    let (draft, rewritten) = rewriter.draft(&Strategy::PARK, &room(40));
    let mut lines = Vec::from_iter(rewritten.body.lines().map(String::from));
    plant(&mut lines);
    check::prove(&rewriter, &draft, &lines.join("\n"))
}

/// In the loop, or else anywhere.
fn place_of(lines: &[String], text: &str) -> usize {
    let in_the_loop = lines.iter().position(|line| line.ends_with("block1:")).unwrap();
    (in_the_loop..lines.len()).chain(0..in_the_loop).find(|&index| lines[index].contains(text)).expect(text)
}

#[test]
fn a_changed_instruction_is_found() {
    assert_eq!(verdict(|_| {}), Ok(()));
    for (line, from, to) in [
        ("st.global", "+", "+1"),
        ("st.global", "@", "@!"),
        ("ld.global", ".global", ".global.nc"),
        ("fma.rn", ".rn", ".rz"),
        ("cvt.f32.bf16", "bf16", "f16"),
        ("bar.sync", "0", "1"),
        ("@%rewritten_pred", "@", "@!"),
        (" bra ", "@", "@!"),
        // The counter's step, and the zero that hides values from ptxas.
        (", 65536;", "65536", "65520"),
        ("shr.u32", "24", "8"),
        // Another cell, another thread's cell, and too small an array.
        ("ld.shared.v4", "+0]", "+1024]"),
        ("ld.shared.v4", "+0]", "+16]"),
        (", 16, %", ", 16,", ", 8,"),
        (".shared .align", "[", "[1"),
    ] {
        let planted = verdict(|lines| {
            let place = (0..lines.len())
                .rev()
                .find(|&index| lines[index].contains(line) && lines[index].contains(from));
            let place = place.expect(line);
            lines[place] = lines[place].replacen(from, to, 1);
        });
        assert!(matches!(planted, Err(Refusal::Unproved(_))), "{line}: {to}");
    }
}

#[test]
fn a_lost_or_repeated_instruction_is_found() {
    for lost in ["bar.sync", "st.global", "st.shared.v4", "xor.b32", "fma.rn"] {
        assert!(verdict(|lines| drop(lines.remove(place_of(lines, lost)))).is_err(), "{lost}");
    }
    for repeated in ["bar.sync", "st.global"] {
        let repeat = |lines: &mut Vec<String>| {
            lines.insert(place_of(lines, repeated), lines[place_of(lines, repeated)].clone())
        };
        assert!(verdict(repeat).is_err(), "{repeated}");
    }
}

#[test]
fn a_load_that_passes_a_barrier_is_found_and_so_is_one_whose_value_is_not_used() {
    let passes = |lines: &mut Vec<String>| {
        let load = lines.remove(place_of(lines, "ld.shared.f32"));
        lines.insert(place_of(lines, "bar.sync"), load);
    };
    assert!(verdict(passes).is_err());
    let strays = |lines: &mut Vec<String>| {
        let place = place_of(lines, "st.global");
        let address = pattern!(r"\[[^\]]*\]").find(&lines[place]).unwrap().as_str();
        lines.insert(place, format!("{{ .reg .b32 idle; ld.global.b32 idle, {address}; }}"));
    };
    assert_eq!(verdict(strays), Err(Refusal::Unproved("it loads what the original does not".into())));
}

#[test]
fn whatever_it_lets_through_of_random_faults_does_no_harm() {
    let (mut found, mut harmless) = (0, 0);
    for seed in seeds().take_while(|&seed| seed < seeds().end / 3) {
        let (kernel, mut random) = (Kernel::random(seed), fastrand::Rng::with_seed(seed));
        let launch = &Launch::several(seed)[1];
        let wanted = interpreter::run(&kernel.text, kernel.block, launch);
        let rewriter = Rewriter::new(&kernel.text, "k").unwrap();
        let (draft, rewritten) = rewriter.draft(&Strategy::PARK, &room(24));
        for _ in 0..25 {
            let mut lines = Vec::from_iter(rewritten.body.lines());
            let from = random.usize(8..lines.len() - 8);
            match random.u8(..3) {
                0 => drop(lines.remove(from)),
                1 => lines.insert(from + random.usize(..8), lines[from]),
                _ => lines[from..from + random.usize(2..8)].rotate_left(1),
            }
            let body = lines.join("\n");
            if check::prove(&rewriter, &draft, &body).is_err() {
                found += 1;
                continue;
            }
            let text = with_body(&kernel.text, "k", &body).unwrap();
            assert!(interpreter::run(&text, kernel.block, launch) == wanted, "seed {seed}, line {from}");
            harmless += 1;
        }
    }
    assert!(found > 100 && harmless > 20, "{found} found, {harmless} harmless");
}
