//! Keeps long-lived registers in memory while they are idle, 16 bytes at a time.

mod groups;

use crate::cells::{Cell, Cells};
use crate::check::{Draft, Place};
use crate::function::flow::Flow;
use crate::function::form::Space;
use crate::function::liveness::Lives;
use crate::function::{Function, Instruction, Operand, Register};
use crate::{Original, Recipe, budget};
use groups::Group;
use rustc_hash::FxHashMap;

/// To be worth an access, a group must free its four words for about this many instructions at which registers are short.
const LEAST_RELIEF: f64 = 8.0;
/// In local memory, a store costs as much as so many loads, since it must go through to L2.
const COST_OF_A_STORE: f64 = 4.0;

/// Gives each parked register with its space.
pub fn park(draft: &mut Draft, zero: Register, original: &Original<'_>, recipe: &Recipe) -> Vec<(Register, Space)> {
    let flow = &original.flow;
    let lives = Lives::of(&draft.function, flow);
    let excess = budget::excess(&draft.function, flow, &lives, original.launch.registers, recipe.spare_when_parked);
    let shared_cells = Cells::fitting(original.launch.free_shared_bytes, original.entry.bounds) as usize;
    let most = if recipe.parks_in_local { usize::MAX } else { shared_cells };
    let mut chosen = choose(&draft.function, flow, &lives, excess, most);

    let cost_in_local = |group: &Group| group.traffic(flow)[0] + COST_OF_A_STORE * group.traffic(flow)[1];
    chosen.sort_by(|one, other| cost_in_local(other).total_cmp(&cost_in_local(one)));
    let in_shared = chosen.len().min(shared_cells) as u32;
    draft.cells = Cells { in_shared, in_local: chosen.len() as u32 - in_shared, bounds: original.entry.bounds };
    draft.function.declarations.extend(draft.cells.declarations());
    add_accesses(&chosen, &lives, zero, draft);

    let mut places = FxHashMap::default();
    for (cell, group) in (0..).map(Cell).zip(&chosen) {
        let words = draft.function.registers[group.registers[0]].bits as usize / 32;
        places.extend(group.registers.iter().enumerate().map(|(index, &register)| (register, (cell, index * words))));
    }
    for claim in &mut draft.claims {
        if let Place::Register(register) = claim.place
            && let Some(&(cell, word)) = places.get(&register)
        {
            claim.place = Place::Parked(cell, word);
        }
    }
    places.into_iter().map(|(register, (cell, _))| (register, draft.cells.space_of(cell))).collect()
}

/// Takes the group that relieves most for its traffic, until none is worth it.
fn choose(function: &Function, flow: &Flow, lives: &Lives, mut excess: Vec<i32>, most: usize) -> Vec<Group> {
    let groups = groups::find(function, flow, lives, &excess).into_iter();
    let mut candidates = Vec::from_iter(groups.map(|group| (group.freed(function, lives), group)));
    let frequencies = lives.points.iter().enumerate().flat_map(|(block, points)| points.clone().map(move |_| flow.frequency(block)));
    let frequencies = Vec::from_iter(frequencies);
    let mut chosen = Vec::new();
    while chosen.len() < most {
        // How often a point with too much alive is passed, up to each point.
        let mut short = vec![0.0];
        for (&excess, frequency) in excess.iter().zip(&frequencies) {
            short.push(short[short.len() - 1] + if excess > 0 { *frequency } else { 0.0 });
        }
        let worths = candidates.iter().map(|(freed, group)| {
            let relief: f64 = freed.iter().map(|(points, weight)| (short[points.end] - short[points.start]) * f64::from(*weight)).sum();
            relief / 16.0 / group.traffic(flow).iter().sum::<f64>().max(1.0)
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

fn add_accesses(groups: &[Group], lives: &Lives, zero: Register, draft: &mut Draft) {
    let Draft { function, cells, .. } = draft;
    let mut prologue = Vec::new();
    let shared = (cells.in_shared > 0).then(|| cells.first_address(Space::Shared, function, &mut prologue));
    let local = (cells.in_local > 0).then(|| cells.first_address(Space::Local, function, &mut prologue));
    // By the point at which they stand. Stores come first, to free their registers.
    let mut added = FxHashMap::<(usize, bool), Vec<Instruction>>::default();
    for (cell, group) in (0..).map(Cell).zip(groups) {
        let bits = function.registers[group.registers[0]].bits;
        let lanes = (128 / bits) as usize;
        for stay in &group.stays {
            for (point, is_a_store) in [(stay.points.start, false), (stay.points.end, true)] {
                if !(if is_a_store { stay.is_stored } else { stay.is_fetched }) {
                    continue;
                }
                let is_live = |register: &Register| lives.is_live(*register, point);
                let filler = group.registers.iter().copied().find(is_live).expect("it holds a value");
                let lane = |lane: usize| match group.registers.get(lane).copied().filter(is_live) {
                    Some(register) => register,
                    None if is_a_store => filler,
                    None => function.new_register(bits),
                };
                let registers = Vec::from_iter((0..lanes).map(lane));
                let code = added.entry((point, !is_a_store)).or_default();
                let base = match cells.space_of(cell) {
                    Space::Shared => shared.expect("it has shared cells"),
                    // ptxas would put an array with constant indices back into registers.
                    _ => {
                        let hidden = function.new_register(32);
                        code.push(Instruction::new("mul.lo.u32", zero, &[Operand::Register(zero); 2]));
                        code.push(Instruction::new("add.s32", hidden, &[local.expect("it has local cells"), zero].map(Operand::Register)));
                        hidden
                    }
                };
                code.push(cells.access(cell, base, &registers, is_a_store));
            }
        }
    }
    for (block, points) in function.blocks.iter_mut().zip(&lives.points) {
        let mut code = std::mem::replace(&mut block.code, std::mem::take(&mut prologue)).into_iter();
        for point in points.clone() {
            block.code.extend([false, true].into_iter().filter_map(|is_a_fetch| added.remove(&(point, is_a_fetch))).flatten());
            block.code.extend(code.next());
        }
    }
}
