//! The loads whose tokens no write needs.
//!
//! If a load's token is used, tileiras waits for the load at once, and a loop of products then fetches no
//! tile ahead. So the token is dropped where the data gives the same order: the load feeds only products,
//! in a loop that writes nothing, and the next write stores something that the loop computed. All later
//! writes wait for that one. A load keeps its token if the kernel writes through the same parameter.

use super::order::Effect;
use crate::ir::{Function, Module, Op, Type, ValueId};
use cutile_ir::ir::{TileElementType, TileType};
use std::collections::{HashMap, HashSet};

/// The loads, by the values that they yield.
pub fn loads(module: &Module, kernel: &Function) -> HashSet<ValueId> {
    let flow = Flow::of(module, kernel);
    let mut found = HashSet::new();
    for block in kernel.op.regions.iter().flat_map(|region| &region.0) {
        flow.search(&block.ops, None, &mut found);
    }
    found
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

    /// Adds those among `ops`. `write_after` is the first operation after them that writes, if that is known.
    fn search(&self, ops: &[Op], write_after: Option<&Op>, found: &mut HashSet<ValueId>) {
        let mut next_write = write_after;
        for op in ops.iter().rev() {
            let effect = Effect::of(op);
            if op.name == "scf.for" && effect == Effect::Read {
                if next_write.is_some_and(|write| self.stores_a_result_of(write, op)) {
                    found.extend(op.walk().into_iter().filter_map(|load| self.operand_of_products(load)));
                }
            } else {
                // After a loop's last operation comes its first again.
                let after_its_blocks = next_write.filter(|_| op.name == "scf.if");
                for block in op.regions.iter().flat_map(|region| &region.0) {
                    self.search(&block.ops, after_its_blocks, found);
                }
            }
            if effect == Effect::Write {
                next_write = Some(op);
            }
        }
    }

    fn stores_a_result_of(&self, write: &Op, its_loop: &Op) -> bool {
        let stored = match write.name.as_str() {
            "tt.store" | "tt.atomic_rmw" => write.operands.get(1),
            "tt.descriptor_store" | "tt.descriptor_reduce" => write.operands.last(),
            _ => None,
        };
        stored.is_some_and(|stored| {
            self.origins(*stored, |_| true).iter().any(|origin| its_loop.results.contains(origin))
        })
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
        let mut origins = self.origins(address, |source| self.is_an_address(source));
        origins.retain(|origin| !self.sources_of(*origin).any(|source| self.is_an_address(source)));
        let is_a_parameter =
            |origin: &ValueId| self.kernel.parameters.iter().any(|(parameter, _)| parameter == origin);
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

    /// `value`, and all that it comes from by way of values that `counts` accepts.
    fn origins(&self, value: ValueId, counts: impl Fn(ValueId) -> bool) -> HashSet<ValueId> {
        let mut origins = HashSet::new();
        let mut waiting = vec![value];
        while let Some(origin) = waiting.pop() {
            if origins.insert(origin) {
                waiting.extend(self.sources_of(origin).filter(|source| counts(*source)));
            }
        }
        origins
    }
}
