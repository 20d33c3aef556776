//! Keeps long-lived registers in shared memory while they are idle, 16 bytes at a time.

mod groups;

use crate::cells::{CELL_WORDS, Cells};
use crate::check::{Draft, Place};
use crate::function::flow::Flow;
use crate::function::liveness::{Lives, WORD};
use crate::function::{Function, Instruction, Register};
use crate::{Job, budget};
use groups::Group;
use rustc_hash::FxHashMap;

/// To be worth an access, a group must free its four words for about this many instructions at which registers are short.
const LEAST_RELIEF: f64 = 8.0;

/// Gives the registers that it parked.
pub fn park(draft: &mut Draft, job: &Job<'_>) -> Vec<Register> {
    let (flow, bounds) = (&job.original.flow, job.original.entry.bounds);
    let lives = Lives::of(&draft.function, flow);
    let excess = budget::excess(&draft.function, &lives, job);
    let chosen = choose(&draft.function, flow, &lives, excess, Cells::most(bounds, job.room));
    if chosen.is_empty() {
        return Vec::new();
    }
    draft.cells = Cells::new(chosen.len(), bounds, job.room);
    draft.function.declarations.extend(draft.cells.declaration());
    add_accesses(&chosen, &lives, draft);

    let mut words = FxHashMap::default();
    for (cell, group) in chosen.iter().enumerate() {
        let width = draft.function.registers[group.registers[0]].bits as usize / 32;
        words.extend(group.registers.iter().copied().zip((CELL_WORDS * cell..).step_by(width)));
    }
    for claim in &mut draft.claims {
        if let Place::Register(register) = claim.place {
            claim.place = words.get(&register).map_or(claim.place, |&word| Place::Parked(word));
        }
    }
    chosen.into_iter().flat_map(|group| group.registers).collect()
}

/// Takes the group that relieves most for its accesses, until none is worth them.
fn choose(function: &Function, flow: &Flow, lives: &Lives, mut excess: Vec<i32>, most: usize) -> Vec<Group> {
    let groups = groups::find(function, flow, lives, &excess).into_iter();
    let mut candidates = Vec::from_iter(groups.map(|group| (group.freed(function, lives), group)));
    let frequencies = lives
        .points
        .iter()
        .enumerate()
        .flat_map(|(block, points)| points.clone().map(move |_| flow.frequency(block)));
    let frequencies = Vec::from_iter(frequencies);
    let mut chosen = Vec::new();
    while chosen.len() < most {
        // How often a point with too much alive is passed, up to each point.
        let mut short = vec![0.0];
        for (&excess, frequency) in excess.iter().zip(&frequencies) {
            short.push(short[short.len() - 1] + if excess > 0 { *frequency } else { 0.0 });
        }
        let worths = candidates.iter().map(|(freed, group)| {
            let relief = freed
                .iter()
                .map(|(points, weight)| (short[points.end] - short[points.start]) * f64::from(*weight));
            relief.sum::<f64>() / f64::from(CELL_WORDS as u32 * WORD) / group.accesses(flow).max(1.0)
        });
        let best = worths.enumerate().max_by(|one, other| one.1.total_cmp(&other.1));
        let Some((best, _)) = best.filter(|&(_, worth)| worth >= LEAST_RELIEF) else { break };
        let (freed, group) = candidates.remove(best);
        for (points, weight) in freed {
            excess[points].iter_mut().for_each(|excess| *excess -= weight.cast_signed());
        }
        chosen.push(group);
    }
    chosen
}

fn add_accesses(groups: &[Group], lives: &Lives, draft: &mut Draft) {
    let Draft { function, cells, .. } = draft;
    let mut prologue = Vec::new();
    let first_address = cells.first_address(function, &mut prologue);
    // By the point at which they stand, and by whether they are stores.
    let mut added = FxHashMap::<(usize, bool), Vec<Instruction>>::default();
    for (cell, group) in groups.iter().enumerate() {
        let bits = function.registers[group.registers[0]].bits;
        let fetches =
            group.stays.iter().filter(|stay| stay.is_fetched).map(|stay| (stay.points.start, false));
        let stores = group.stays.iter().filter(|stay| stay.is_stored).map(|stay| (stay.points.end, true));
        for (point, is_a_store) in fetches.chain(stores) {
            let is_live = |register: &Register| lives.is_live(*register, point);
            let filler = group.registers.iter().copied().find(is_live).expect("it holds a value");
            let lanes = (0..CELL_WORDS * 32 / bits as usize).map(|lane| {
                match group.registers.get(lane).copied().filter(is_live) {
                    Some(register) => register,
                    None if is_a_store => filler,
                    None => function.new_register(bits),
                }
            });
            let access = cells.access(cell, first_address, &Vec::from_iter(lanes), is_a_store);
            added.entry((point, is_a_store)).or_default().push(access);
        }
    }
    for (block, points) in function.blocks.iter_mut().zip(&lives.points) {
        let mut code = std::mem::replace(&mut block.code, std::mem::take(&mut prologue)).into_iter();
        for point in points.clone() {
            // Stores come first, to free their registers.
            block.code.extend(
                [true, false]
                    .into_iter()
                    .filter_map(|is_a_store| added.remove(&(point, is_a_store)))
                    .flatten(),
            );
            block.code.extend(code.next());
        }
    }
}
