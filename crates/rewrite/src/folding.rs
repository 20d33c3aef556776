//! Finds approximate instructions that ptxas may work out by itself in one build, and leave to the GPU in another.
//!
//! ptxas works out `ex2.approx`, `rcp.approx` and their kin on constants more exactly than the GPU does, divides by a constant
//! through its own reciprocal, and cancels a reciprocal of a reciprocal. Unrolling a loop, hiding its counter or parking a value
//! can therefore change a result's last bit.

use crate::Rewriter;
use crate::function::form::{Class, INPUT};
use crate::function::{Function, Register};
use crate::plan::values::Value;
use crate::terms::{Node, Operation, Spread, Term};
use rustc_hash::{FxHashMap, FxHashSet};

/// The line of the first such instruction.
pub fn find(original: &Rewriter) -> Option<u32> {
    let (may_be_known, reciprocals) = (constants_when_unrolled(original), reciprocals(original));
    let is_at_risk = |&(term, value): &(Term, &Value)| {
        value.operation().filter(|it| it.form.is_approximate()).is_some_and(|it| {
            let is_foldable = |divisor| may_be_known.contains(divisor) || reciprocals.contains(divisor);
            may_be_known.contains(&term) || divisor_of(it).is_some_and(is_foldable)
        })
    };
    let in_some_builds = original.values.iter().filter(is_at_risk).map(|(_, value)| value.line);
    // A rewrite states these as numbers, where ptxas may not have seen that they are constants.
    let stated = stated_constants(&original.function);
    let revealed = original
        .meaning
        .trace
        .approximated_constants
        .iter()
        .filter(|(register, _)| !stated.contains(register));
    in_some_builds.chain(revealed.map(|&(_, line)| line)).min()
}

fn divisor_of(operation: &Operation) -> Option<&Term> {
    let text = &operation.form.text;
    operation
        .inputs
        .last()
        .filter(|_| (text.starts_with("div") || text.starts_with("rcp")) && text.ends_with(INPUT))
}

/// Those that are constants in some trip of a loop, or on every way into a block.
fn constants_when_unrolled(original: &Rewriter) -> FxHashSet<Term> {
    let Rewriter { values, terms, flow, meaning, .. } = original;
    values.closure(|term, value, found| {
        let is_such = |term: &Term| found.contains(term) || terms.facts(*term).spread == Spread::Constant;
        match terms.node(term) {
            Node::Join(join) if flow.is_a_header(flow.order[join.rank]) => {
                meaning.incoming[&term].iter().any(is_such)
            }
            Node::Join(_) => meaning.incoming[&term].iter().all(is_such),
            Node::Load(..) => false,
            _ => {
                value.spread > Spread::Constant
                    && !value.operands.is_empty()
                    && value.operands.iter().all(is_such)
            }
        }
    })
}

/// Those that may be an approximate reciprocal, whatever their sign.
fn reciprocals(original: &Rewriter) -> FxHashSet<Term> {
    original.values.closure(|term, value, found| match value.operation().map(|it| it.form.opcode()) {
        Some(opcode) if opcode.starts_with("rcp.approx") => true,
        Some(opcode) if opcode.starts_with("neg") || opcode.starts_with("abs") => {
            value.operands.iter().any(|it| found.contains(it))
        }
        _ => original
            .meaning
            .incoming
            .get(&term)
            .is_some_and(|incoming| incoming.iter().any(|it| found.contains(it))),
    })
}

/// The registers whose every definition follows from literals alone.
fn stated_constants(function: &Function) -> FxHashSet<Register> {
    let mut definitions_left = FxHashMap::<Register, usize>::default();
    for &output in function.instructions().flat_map(|instruction| &instruction.outputs) {
        *definitions_left.entry(output).or_default() += 1;
    }
    let mut stated = FxHashSet::default();
    for instruction in function.instructions().filter(|it| it.form.class == Class::Pure) {
        // What is left of those signs in its text is a special register or a parameter.
        let (_, operands) = instruction.form.text.split_once(' ').unwrap_or_default();
        if !operands.contains(['%', '[']) && instruction.uses().all(|used| stated.contains(&used)) {
            for output in &instruction.outputs {
                let left = definitions_left.entry(*output).and_modify(|left| *left -= 1).or_default();
                stated.extend((*left == 0).then_some(*output));
            }
        }
    }
    stated
}
