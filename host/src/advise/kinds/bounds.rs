//! Launch bounds and caps, at the occupancy cliffs on either side of the kernel.

use crate::advise::language::Language;
use crate::advise::variant::{Subject, Variant};
use crate::occupancy::{MAX_REGISTERS, register_budget};
use tilespill_ptx::{edit::Tuning, scan::Bounds};

/// The block size at which cliffs are sought when the real one is not known.
const USUAL_THREADS: u32 = 128;
/// Fewer blocks an SM give more registers.
const STEPS_DOWN: u32 = 3;
/// More blocks may cost none.
const STEPS_UP: u32 = 2;
const MOST_BLOCKS: u32 = 32;
/// ptxas goes no lower.
const LEAST_REGISTERS: u32 = 24;

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    tunings(subject).into_iter().map(Variant::from).collect()
}

/// Each is new, and differs from the others.
pub fn tunings(subject: &Subject<'_>) -> Vec<Tuning> {
    let current = subject.tuning;
    let figures = &subject.kernel.figures;
    let threads = current.bounds.threads().or(figures.threads.value());
    let budget = |blocks: u32| register_budget(threads.unwrap_or(USUAL_THREADS), blocks);
    let registers = figures.registers.value().unwrap_or(MAX_REGISTERS);
    let blocks_now = (1..=MOST_BLOCKS).take_while(|&blocks| budget(blocks) >= registers).last().unwrap_or(1);
    let nearby = blocks_now.saturating_sub(STEPS_DOWN).max(1)..=blocks_now + STEPS_UP;

    let mut tunings = Vec::new();
    for blocks in nearby.chain([1]).filter(|&blocks| budget(blocks) >= LEAST_REGISTERS) {
        let bounds = match threads {
            // Triton has no minimum of blocks, and without a block size nobody has.
            Some(threads) if subject.language != Language::Triton => {
                let max_threads = current.bounds.required_block.is_none().then_some(threads);
                Bounds { max_threads, min_blocks: Some(blocks), max_regs: None, ..current.bounds }
            }
            _ => Bounds { max_regs: Some(budget(blocks)), ..current.bounds },
        };
        let tuning = Tuning { bounds, ..current };
        if tuning != current && !tunings.contains(&tuning) {
            tunings.push(tuning);
        }
    }
    tunings
}
