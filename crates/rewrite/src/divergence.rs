//! Finds a barrier or a shuffle that stands in both arms of a branch on which the lanes of a warp may disagree.
//!
//! A compiler that copies one there, as rustc does, has the lanes of one warp meet at different instructions.

use crate::Rewriter;
use crate::execution::Effect;
use crate::function::BlockId;
use crate::plan::values::Value;
use crate::terms::{Node, Operation, Spread, Term, Terms};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

const LANES: u64 = 32;
/// Their results are the same in all lanes.
const AGREEING: [&str; 5] = ["vote", "redux", "bar", "shfl.sync.idx", "mbarrier"];

/// Two copies of an instruction that the lanes of a warp must reach together.
#[derive(Clone, Debug, PartialEq)]
pub struct DivergentCopies {
    /// Such as `bar.sync`.
    pub opcode: String,
    /// In the module.
    pub lines: [u32; 2],
}

/// The first such pair.
pub fn find(original: &Rewriter) -> Option<DivergentCopies> {
    let Rewriter { function, flow, meaning, .. } = original;
    let (varying, later) = (varying(original), later_blocks(original));
    let collective_in = |blocks: FixedBitSet| {
        let effects = blocks.into_ones().flat_map(|block| &meaning.trace.effects[block]);
        Vec::from_iter(effects.filter(|(effect, _)| effect.operation.form.is_collective()))
    };
    flow.order.iter().find_map(|&block| {
        let (exit, _) = meaning.trace.effects[block].last()?;
        let &[one, other] = function.blocks[block].exit.targets() else { return None };
        let is_forward = |to: BlockId| flow.rank[to] > flow.rank[block];
        if !is_forward(one)
            || !is_forward(other)
            || !exit.operation.operands().any(|it| varying.contains(&it))
        {
            return None;
        }
        let [first, second] = [(one, other), (other, one)]
            .map(|(arm, apart)| collective_in(later[arm].difference(&later[apart]).collect()));
        first.iter().find_map(|(effect, line)| {
            let (_, copy) = second.iter().find(|(other, _)| other.operation.form == effect.operation.form)?;
            Some(DivergentCopies {
                opcode: effect.operation.form.opcode().into(),
                lines: [*line.min(copy), *line.max(copy)],
            })
        })
    })
}

/// For each block, itself and those that it leads to other than round a loop.
fn later_blocks(original: &Rewriter) -> Vec<FixedBitSet> {
    let flow = &original.flow;
    let mut later = vec![FixedBitSet::with_capacity(flow.order.len()); flow.order.len()];
    for &block in flow.order.iter().rev() {
        later[block].insert(block);
        let reached = later[block].clone();
        flow.forward_predecessors(block).for_each(|from| later[from].union_with(&reached));
    }
    later
}

/// The values that follow from the lane. A block's rows are taken to be whole warps, as they nearly always are.
fn varying(original: &Rewriter) -> FxHashSet<Term> {
    let Rewriter { values, terms, flow, meaning, .. } = original;
    values.closure(|term, value: &Value, found| {
        let varies = |term: &Term| found.contains(term);
        match (terms.node(term), value.operation()) {
            _ if value.spread < Spread::Index => false,
            (Node::Join(_), _) => meaning.incoming[&term].iter().any(varies),
            (&Node::Result(after, ..), _) => {
                let (Effect { operation, .. }, _) = &values.effects[flow.order[after.rank]][after.effect - 1];
                let is = |stem: &str| operation.form.opcode().starts_with(stem);
                is("elect") || (operation.operands().any(|it| varies(&it)) && !AGREEING.into_iter().any(is))
            }
            (_, Some(operation))
                if operation.form.text.contains("%tid.x") || operation.form.text.contains("%lane") =>
            {
                true
            }
            (_, Some(operation)) if drops_the_lane(operation, terms) => false,
            _ => value.operands.iter().any(varies),
        }
    })
}

/// Whether it takes the warp from an index, or compares an index with the start of a warp.
fn drops_the_lane(operation: &Operation, terms: &Terms) -> bool {
    if operation.operands().any(|it| terms.facts(it).spread > Spread::Index) {
        return false;
    }
    let numbers = operation.inputs.iter().filter_map(|&input| terms.as_number(input));
    let literal = operation.form.text.rsplit(", ").next().and_then(tilespill_ptx::statement::number);
    let Some(number) = numbers.chain(literal).next() else { return false };
    let mut parts = operation.form.opcode().split('.');
    match (parts.next(), parts.next()) {
        (Some("shr" | "bfe"), _) => number >= LANES.ilog2().into(),
        (Some("and" | "div"), _) | (Some("setp"), Some("lt" | "lo" | "ge" | "hs")) => {
            number.is_multiple_of(LANES)
        }
        (Some("setp"), Some("le" | "ls" | "gt" | "hi")) => number % LANES == LANES - 1,
        _ => false,
    }
}
