//! Unrolls the loops that index a local array, as `#pragma unroll` would have.
//!
//! ptxas keeps an array in registers if every access names the array and a constant offset. It does not find
//! those offsets itself, even in a loop that it has unrolled, so they are written out here.

mod body;
mod copies;
mod state;

use crate::edit;
use crate::scan::Module;
use body::Body;
use copies::{Copies, Place};
use state::local_operand;
use std::collections::BTreeMap;

/// `text` with loops of one entry unrolled, so that all its accesses to local memory are at constant places.
/// `None` if no unrolling achieves that. The entry loses its line information.
pub fn with_constant_indices(text: &str, entry_name: &str) -> Option<String> {
    let module = Module::new(text);
    let entry = module.entry(entry_name)?;
    let body = Body::parse(&module, &entry)?;
    let mut copies = Copies::of(&body, Vec::new())?;
    while let Some(block) = block_with_a_variable_index(&copies) {
        copies = with_more_unrolled(&copies, block)?;
    }
    if copies.unrolled().is_empty() {
        return None;
    }
    Some(edit::apply(text, [(entry.body.start + 1..entry.body.end, written_out(&copies))]))
}

/// Unrolls one more of the loops round `block`. Inner ones are tried first, so that a long loop round them stays.
/// One that fails is tried again later, since its trips may be constant once an outer one is unrolled.
fn with_more_unrolled<'b, 'a>(copies: &Copies<'b, 'a>, block: usize) -> Option<Copies<'b, 'a>> {
    let mut nest = copies.body.loops();
    nest.retain(|blocks| blocks.contains(&block) && !copies.unrolled().contains(blocks));
    nest.into_iter().find_map(|one| Copies::of(copies.body, [copies.unrolled(), &[one]].concat()))
}

fn block_with_a_variable_index(copies: &Copies<'_, '_>) -> Option<usize> {
    for (place, at_start) in &copies.states {
        let mut state = at_start.clone();
        for line in &copies.body.blocks[place.block].lines {
            if local_operand(&line.statement).is_some_and(|operand| state.address_in(operand).is_none()) {
                return Some(place.block);
            }
            state.execute(line);
        }
    }
    None
}

/// Each copy ends in a branch of its own, so their order does not matter. ptxas lays them out anew.
fn written_out(copies: &Copies<'_, '_>) -> String {
    let body = copies.body;
    let numbers: BTreeMap<&Place, usize> = copies.states.keys().zip(0..).collect();
    let label = |place: &Place| format!("$L__unrolled_{}", numbers[place]);
    let mut lines: Vec<String> = body.declarations.iter().map(|&declaration| declaration.into()).collect();
    // Debug sections may name the old labels.
    lines.extend(body.labels.keys().map(|old| format!("{old}:")));
    for (place, at_start) in &copies.states {
        let block = &body.blocks[place.block];
        let mut state = at_start.clone();
        lines.push(format!("{}:", label(place)));
        for line in &block.lines {
            let access = local_operand(&line.statement).and_then(|old| Some((old, state.address_in(old)?)));
            lines.push(match access {
                Some((old, address)) => {
                    line.text.replace(old, &format!("[{}+{}]", address.array, address.offset))
                }
                None => line.text.into(),
            });
            state.execute(line);
        }
        let exits = copies.exits(place, &state);
        match (&block.last, &exits.taken) {
            (Some(branch), Some(to)) => {
                let (before_label, _) =
                    branch.text.rsplit_once(branch.statement.operands[0]).unwrap_or_default();
                lines.push(format!("{before_label}{};", label(to)));
            }
            (Some(end), None) if body.target_of(block).is_none() => lines.push(end.text.into()),
            _ => {}
        }
        lines.push(exits.onward.map_or("ret;".into(), |to| format!("bra {};", label(&to))));
    }
    format!("\n{}\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pattern;

    /// A loop of `n` trips round one that walks a local array until `done` says so.
    fn kernel(done: &str) -> String {
        format!(
            ".entry k(.param .u32 n) {{\n.local .align 4 .b8 depot[16];\n.reg .b64 %at;\nld.param.u32 %n, [n];\n\
             mov.u64 %start, depot;\nadd.s64 %end, %start, 16;\nOUTER:\nmov.u64 %at, %start;\nmov.u32 %i, 0;\n\
             INNER:\n.loc 1 2 3\nld.local.u32 %v, [%at];\nadd.s64 %at, %at, 8;\nst.local.u32 [%at+-4], %v;\n\
             add.s32 %i, %i, 1;\n{done}\n@!%done bra INNER;\nsub.s32 %n, %n, 1;\nsetp.ne.s32 %more, %n, 0;\n\
             @%more bra OUTER;\nret;\n}}"
        )
    }

    #[test]
    fn a_counted_loop_is_unrolled_and_the_one_round_it_is_not() {
        for done in ["setp.eq.s32 %done, %i, 2;", "setp.eq.s64 %done, %at, %end;"] {
            let unrolled = with_constant_indices(&kernel(done), "k").unwrap();
            let accesses = pattern!(r"(ld|st)\.local[^\[]*(\[.*\])").captures_iter(&unrolled);
            let accesses: Vec<String> = accesses.map(|found| format!("{}{}", &found[1], &found[2])).collect();
            assert_eq!(accesses, ["ld[depot+0]", "st[depot+4]", "ld[depot+8]", "st[depot+12]"], "{done}");
            assert_eq!(unrolled.matches("@%more bra").count(), 1);
            assert_eq!(unrolled.matches(".reg").count(), 1);
        }
    }

    #[test]
    fn an_inner_loop_may_take_its_trips_from_an_outer_one() {
        let triangle = kernel("setp.eq.s32 %done, %i, %n;").replace("ld.param.u32 %n, [n]", "mov.u32 %n, 2");
        assert_eq!(with_constant_indices(&triangle, "k").unwrap().matches("ld.local").count(), 2 + 1);
    }

    #[test]
    fn what_is_not_constant_is_left_alone() {
        let endings = [
            "setp.eq.s32 %done, %i, %n;",
            "setp.eq.s32 %done, %i, -1;",
            "@%odd add.s64 %at, %at, 4; setp.eq.s32 %done, %i, 2;",
            "shfl.sync.idx.b32 %j, %i, 0, 31, -1; setp.eq.s32 %done, %j, 2;",
            "{ WAIT: @%busy bra WAIT; } setp.eq.s32 %done, %i, 2;",
        ];
        for done in endings {
            assert_eq!(with_constant_indices(&kernel(done), "k"), None, "{done}");
        }
    }

    #[test]
    fn a_body_that_is_cut_anywhere_is_no_trouble() {
        let whole = kernel("setp.eq.s32 %done, %i, 2;");
        for end in 0..whole.find("INNER;").unwrap() {
            assert_eq!(with_constant_indices(&whole[..end], "k"), None);
        }
    }
}
