//! The loads whose tokens no write needs.
//!
//! If a load's token is used, tileiras waits for the load at once, and a loop of products then fetches no
//! tile ahead. Only tokens order accesses in Tile IR, and a flow of data does not. So a token is dropped
//! only where no order is needed: parameters do not alias, and the kernel writes nothing through the load's.

use super::order::Effect;
use crate::ir::{Function, Module, Op, Type, ValueId};
use cutile_ir::ir::{TileElementType, TileType};
use std::collections::{HashMap, HashSet};

/// The loads, by the values that they yield.
pub fn loads(module: &Module, kernel: &Function) -> HashSet<ValueId> {
    let flow = Flow::of(module, kernel);
    let only_reads = |op: &&Op| op.name == "scf.for" && Effect::of(op) == Effect::Read;
    let in_loops = kernel.op.walk().into_iter().filter(only_reads).flat_map(Op::walk);
    in_loops.filter_map(|load| flow.operand_of_products(load)).collect()
}

/// Where a kernel's values come from, and where they go.
struct Flow<'a> {
    module: &'a Module,
    kernel: &'a Function,
    /// Of a loop or a branch, all that goes in counts as a source of all that comes out.
    sources: HashMap<ValueId, Vec<ValueId>>,
    users: HashMap<ValueId, Vec<&'a Op>>,
    writes: Vec<&'a Op>,
}

impl<'a> Flow<'a> {
    fn of(module: &'a Module, kernel: &'a Function) -> Self {
        let mut flow =
            Self { module, kernel, sources: HashMap::new(), users: HashMap::new(), writes: Vec::new() };
        for op in &kernel.op.walk()[1..] {
            let blocks = || op.regions.iter().flat_map(|region| &region.0);
            let yielded = blocks().filter_map(|block| block.ops.last()).flat_map(|last| &last.operands);
            let inputs: Vec<ValueId> = op.operands.iter().chain(yielded).copied().collect();
            for output in op.results.iter().chain(blocks().flat_map(|block| &block.arguments)) {
                flow.sources.insert(*output, inputs.clone());
            }
            for operand in &op.operands {
                flow.users.entry(*operand).or_default().push(op);
            }
            if op.regions.is_empty() && Effect::of(op) == Effect::Write {
                flow.writes.push(op);
            }
        }
        flow
    }

    /// What `op` yields, if it is a load for products alone, through a parameter that is only read.
    fn operand_of_products(&self, op: &Op) -> Option<ValueId> {
        let loaded =
            *op.results.first().filter(|_| op.regions.is_empty() && Effect::of(op) == Effect::Read)?;
        if !self.feeds_only_products(loaded) {
            return None;
        }
        let read = self.parameters_behind(op)?;
        for write in &self.writes {
            if !self.parameters_behind(write)?.is_disjoint(&read) {
                return None;
            }
        }
        Some(loaded)
    }

    fn feeds_only_products(&self, value: ValueId) -> bool {
        let users = |value: &ValueId| self.users.get(value).into_iter().flatten();
        let is_a_product = |op: &&Op| op.name == "tt.dot";
        let turns_it_for_products =
            |op: &&Op| op.name == "tt.trans" && op.results.iter().flat_map(users).all(is_a_product);
        users(&value).all(|op| is_a_product(op) || turns_it_for_products(op))
    }

    /// The kernel's parameters that an access may go through. `None` if it may go anywhere.
    fn parameters_behind(&self, access: &Op) -> Option<HashSet<ValueId>> {
        let address = *access.operands.first().filter(|_| access.name != "tt.call")?;
        let mut origins = self.addresses_behind(address);
        origins.retain(|origin| !self.sources_of(*origin).any(|source| self.is_an_address(source)));
        let is_a_parameter =
            |origin: &ValueId| self.kernel.parameters.iter().any(|parameter| parameter.value == *origin);
        origins.iter().all(is_a_parameter).then_some(origins)
    }

    fn is_an_address(&self, value: ValueId) -> bool {
        !matches!(
            self.module.type_of(value),
            Type::Tile(TileType { element_type: TileElementType::Scalar(_), .. })
        )
    }

    fn sources_of(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        self.sources.get(&value).into_iter().flatten().copied()
    }

    /// `value`, and all the addresses that it comes from.
    fn addresses_behind(&self, value: ValueId) -> HashSet<ValueId> {
        let mut origins = HashSet::new();
        let mut waiting = vec![value];
        while let Some(origin) = waiting.pop() {
            if origins.insert(origin) {
                waiting.extend(self.sources_of(origin).filter(|source| self.is_an_address(*source)));
            }
        }
        origins
    }
}
