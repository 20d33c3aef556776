//! Finds approximate instructions whose operands ptxas may know in one build and not in another.
//!
//! ptxas works out `ex2.approx`, `rcp.approx` and their kin on constants more exactly than the GPU does, and divides by a constant
//! through its own reciprocal. Unrolling a loop, or hiding its counter, can therefore change a result's last bit.

use crate::Rewriter;
use crate::function::form::INPUT;
use crate::plan::values::Value;
use crate::terms::{Node, Spread, Term};

/// The line of the first such instruction.
pub fn find(original: &Rewriter) -> Option<u32> {
    let Rewriter { values, terms, .. } = original;
    // Those that are constants in some trip of a loop, or on every way into a block. Joins may follow from later values.
    let mut may_be_known = vec![false; terms.count()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (term, value) in values.iter() {
            let is_such =
                |term: &Term| may_be_known[term.index()] || terms.facts(*term).spread == Spread::Constant;
            let is_now = match terms.node(term) {
                Node::Join(join) if original.flow.is_a_header(original.flow.order[join.rank]) => {
                    original.meaning.incoming[&term].iter().any(is_such)
                }
                Node::Join(_) => original.meaning.incoming[&term].iter().all(is_such),
                Node::Load(..) => false,
                _ => {
                    value.spread > Spread::Constant
                        && !value.operands.is_empty()
                        && value.operands.iter().all(is_such)
                }
            };
            has_grown |= is_now && !may_be_known[term.index()];
            may_be_known[term.index()] |= is_now;
        }
    }
    let is_at_risk = |&(term, value): &(Term, &Value)| {
        value.operation().filter(|it| it.form.is_approximate()).is_some_and(|it| {
            let divisor =
                it.inputs.last().filter(|_| it.form.text.starts_with("div") && it.form.text.ends_with(INPUT));
            may_be_known[term.index()] || divisor.is_some_and(|divisor| may_be_known[divisor.index()])
        })
    };
    values.iter().filter(is_at_risk).map(|(_, value)| value.line).min()
}
