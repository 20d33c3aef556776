//! The passes are held against an interpreter that shares only the splitting of statements with them.

mod faults;
mod interpreter;
mod random_kernels;
mod shapes;

use crate::{ActionKind, Rewriter, Rewritten, Room, Strategy};
use random_kernels::{Kernel, Launch};
use std::collections::BTreeSet;
use tilespill_ptx::edit::with_body;

const SEEDS: u64 = 24;

/// So few registers that every pass has work to do.
fn room(registers: u32) -> Room {
    Room { registers, shared_bytes: 16 << 10, unusable_shared_bytes: (0, 0) }
}

fn rewrite(text: &str, strategy: Strategy, registers: u32) -> Rewritten {
    Rewriter::new(text, "k").unwrap().rewrite(&strategy, &room(registers)).unwrap()
}

/// `TILESPILL_SEEDS` asks for more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TILESPILL_SEEDS").map_or(SEEDS, |count| count.parse().unwrap())
}

#[test]
fn every_rewrite_of_a_random_kernel_is_proved_and_leaves_the_same_memory() {
    let mut seen = BTreeSet::new();
    for seed in seeds() {
        let kernel = Kernel::random(seed);
        let launches = Launch::several(seed);
        let wanted =
            launches.each_ref().map(|launch| interpreter::run(&kernel.text, kernel.block, launch).unwrap());
        assert!(wanted[0] != launches[0].memory, "seed {seed} stores nothing");
        let rewriter = Rewriter::new(&kernel.text, "k").unwrap();
        for (index, strategy) in
            Strategy::ALL.iter().enumerate().filter(|(index, _)| (*index as u64 + seed).is_multiple_of(4))
        {
            let case = format!("seed {seed}, {}", strategy.number);
            let rewritten = rewriter.rewrite(strategy, &room([16, 24, 40][index % 3])).expect(&case);
            let text = with_body(&kernel.text, "k", &rewritten.body).unwrap();
            for (launch, wanted) in launches.iter().zip(&wanted) {
                assert!(interpreter::run(&text, kernel.block, launch).expect(&case) == *wanted, "{case}");
            }
            seen.extend(rewritten.actions.iter().map(|action| action.kind));
        }
    }
    use ActionKind::*;
    let all =
        [KeepsPacked, ComputesAgain, LoadsAgain, ComputesAddressesAgain, Parks, MergesCounters, Selects];
    assert_eq!(seen, all.into());
}

#[test]
fn integer_arithmetic_keeps_its_values() {
    for seed in seeds().flat_map(|seed| 5 * seed..5 * seed + 5) {
        let kernel = Kernel::of_arithmetic(seed);
        let text = with_body(&kernel.text, "k", &rewrite(&kernel.text, Strategy::REORDER, 255).body).unwrap();
        for launch in &Launch::several(seed) {
            let [old, new] =
                [&kernel.text, &text].map(|text| interpreter::run(text, kernel.block, launch).unwrap());
            assert!(old == new, "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_kernel_is_refused_or_rewritten_without_a_panic() {
    let mut read = 0;
    for seed in seeds() {
        let (whole, mut random) = (Kernel::random(seed).text, fastrand::Rng::with_seed(seed));
        for _ in 0..10 {
            let mut text = whole.clone();
            for _ in 0..random.usize(1..4) {
                let [at, from] = [(); 2].map(|()| random.usize(..text.len() - 20));
                let piece = text[from..from + random.usize(..20)].to_owned();
                text.replace_range(at..at + random.usize(..20), &piece);
            }
            if let Ok(rewriter) = Rewriter::new(&text, "k") {
                read +=
                    usize::from(rewriter.rewrite(random.choice(&Strategy::ALL).unwrap(), &room(24)).is_ok());
            }
        }
    }
    assert!(read > 40, "{read}");
}
