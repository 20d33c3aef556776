//! What every rule works with: the builder, and what each value of the TTIR has become.

use super::order::Order;
use crate::emit::{Builder, types};
use crate::error::Result;
use crate::ir::{Block, Module, Op, ValueId};
use crate::options::{Options, Rule};
use cutile_ir::ir::{BlockId, Location, PaddingValue, ScalarType, TensorViewType, TileType, Value};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Calls are inlined and the code after a branch is copied, so a short text could grow without end.
const MAX_OPERATIONS: usize = 500_000;
/// cutile-ir takes a time to write a module that grows with the square of its values: some seconds for this many.
const MAX_VALUES: usize = 40_000;
const MAX_DEPTH: u32 = 100;

/// What a value of the TTIR has become.
#[derive(Clone)]
pub enum Binding {
    Tile(Value),
    Descriptor(Rc<Tensor>),
}

/// What a descriptor describes.
pub struct Tensor {
    pub view: Value,
    pub view_type: TensorViewType,
    pub address: Value,
    pub sides: Vec<Value>,
    /// Of all sides but the last, in elements.
    pub strides: Vec<Value>,
    /// What one access moves.
    pub block: TileType,
    pub is_unsigned: bool,
    /// `None` if only the host knows.
    pub padding: Option<PaddingValue>,
}

/// How large an integer may be that is made of others which are not negative.
#[derive(Clone, Copy)]
pub struct Index {
    /// What it reaches in a launch of a usual size.
    pub nominal: u64,
    /// What it reaches in any launch. `None` if it may overflow.
    pub proved: Option<u64>,
}

type Apply = fn(&mut Context<'_>, &Op) -> Result<()>;

pub struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub builder: Builder,
    pub order: Order,
    /// The `num_stages` that holds here: the kernel's, or that of the loop.
    pub stages: u32,
    /// The integers that are not negative unless they overflow.
    pub indices: HashMap<Value, Index>,
    /// The factors of each product that one sum may absorb, and the block that it stands in.
    pub products: HashMap<Value, ([Value; 2], BlockId)>,
    /// What the loads yield that no write has to wait for.
    pub prefetched: HashSet<ValueId>,
    pub warnings: Vec<String>,
    bindings: Vec<Option<Binding>>,
    definitions: HashMap<ValueId, &'a Op>,
    uses: Vec<u32>,
    apply: Apply,
    operations: usize,
    depth: u32,
}

pub fn location_of(op: &Op) -> Option<Location> {
    let source = op.source.as_ref()?;
    Some(Location::FileLineCol { filename: source.file.clone(), line: source.line, column: source.column })
}

impl<'a> Context<'a> {
    /// `apply` lowers one operation. It is handed in, so that the rules for loops need not know all others.
    pub fn new(module: &'a Module, options: &'a Options, mut builder: Builder, apply: Apply) -> Self {
        let mut definitions = HashMap::new();
        let mut uses = vec![0; module.types.len()];
        for op in module.functions.iter().flat_map(|function| function.op.walk()) {
            definitions.extend(op.results.iter().map(|result| (*result, op)));
            let passed_on = op.successors.iter().flat_map(|successor| &successor.arguments);
            for used in op.operands.iter().chain(passed_on) {
                uses[used.0] += 1;
            }
        }
        Self {
            module,
            options,
            order: Order::at_start(&mut builder),
            builder,
            stages: options.num_stages,
            indices: HashMap::new(),
            products: HashMap::new(),
            prefetched: HashSet::new(),
            warnings: Vec::new(),
            bindings: vec![None; module.types.len()],
            definitions,
            uses,
            apply,
            operations: 0,
            depth: 0,
        }
    }

    pub fn follows(&self, rule: Rule) -> bool {
        !self.options.left_out.contains(&rule)
    }

    /// The operation that yields `value`, unless that is a block's argument.
    pub fn definition(&self, value: ValueId) -> Option<&'a Op> {
        self.definitions.get(&value).copied()
    }

    pub fn constant_integer(&self, value: ValueId) -> Option<i64> {
        self.definition(value)?.constant()?.parse().ok()
    }

    pub fn is_used_once(&self, value: ValueId) -> bool {
        self.uses[value.0] == 1
    }

    pub fn set(&mut self, value: ValueId, binding: Binding) {
        self.bindings[value.0] = Some(binding);
    }

    pub fn bind(&mut self, value: ValueId, tile: Value) {
        self.set(value, Binding::Tile(tile));
    }

    pub fn bind_all(&mut self, op: &Op, values: &[ValueId], tiles: &[Value]) -> Result<()> {
        if values.len() != tiles.len() {
            return Err(op.malformed(&format!("has {} values where {} belong", values.len(), tiles.len())));
        }
        for (value, tile) in values.iter().zip(tiles) {
            self.bind(*value, *tile);
        }
        Ok(())
    }

    pub fn binding(&self, op: &Op, value: ValueId) -> Result<Binding> {
        self.bindings[value.0].clone().ok_or_else(|| op.malformed("uses a value that is out of its reach"))
    }

    pub fn tile(&self, op: &Op, value: ValueId) -> Result<Value> {
        match self.binding(op, value)? {
            Binding::Tile(tile) => Ok(tile),
            Binding::Descriptor(_) => Err(op.misplaced_descriptor()),
        }
    }

    pub fn tiles(&self, op: &Op, values: &[ValueId]) -> Result<Vec<Value>> {
        values.iter().map(|value| self.tile(op, *value)).collect()
    }

    /// The operands of an operation that has just `N`.
    pub fn operands<const N: usize>(&self, op: &Op) -> Result<[Value; N]> {
        self.tiles(op, &op.operands)?.try_into().map_err(|_| op.malformed(&format!("needs {N} operands")))
    }

    pub fn tile_types(&self, op: &Op, values: &[ValueId]) -> Result<Vec<TileType>> {
        values.iter().map(|value| self.module.type_of(*value).as_tile(op).cloned()).collect()
    }

    /// The type of the first result.
    pub fn result_type(&self, op: &Op) -> Result<TileType> {
        let result = op.results.first().ok_or_else(|| op.malformed("needs a result"))?;
        self.module.type_of(*result).as_tile(op).cloned()
    }

    pub fn result_element(&self, op: &Op) -> Result<ScalarType> {
        types::number_in(&self.result_type(op)?).ok_or_else(|| op.malformed("must yield numbers"))
    }

    /// Lowers a block of `owner` but for its last operation, which it returns if that is one of `endings`.
    pub fn block<'b>(&mut self, owner: &Op, block: &'b Block, endings: &[&str]) -> Result<Option<&'b Op>> {
        let ending = block.ops.last().filter(|last| endings.contains(&last.name.as_str()));
        self.operations += block.ops.len();
        if self.operations > MAX_OPERATIONS {
            return Err(owner.unsupported(format!("it unfolds into more than {MAX_OPERATIONS} operations")));
        }
        for op in &block.ops[..block.ops.len() - usize::from(ending.is_some())] {
            let outer = self.builder.location.clone();
            self.builder.location = location_of(op).unwrap_or_else(|| outer.clone());
            (self.apply)(self, op)?;
            self.builder.location = outer;
            if self.builder.module.num_values() > MAX_VALUES {
                return Err(op.unsupported(format!(
                    "the kernel unfolds into more than the limit of {MAX_VALUES} values"
                )));
            }
        }
        Ok(ending)
    }

    /// Lowers a block of `owner`, and gives the operands of its `ending`. MLIR leaves out one that has none.
    pub fn block_yielding(&mut self, owner: &Op, block: &Block, ending: &str) -> Result<Vec<Value>> {
        match self.block(owner, block, &[ending])? {
            Some(last) => self.tiles(last, &last.operands),
            None => Ok(Vec::new()),
        }
    }

    /// Runs `lower` with the builder in `block`. What it binds or assumes there does not hold outside.
    pub fn inside<T>(
        &mut self,
        owner: &Op,
        block: BlockId,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(owner.unsupported(format!("it is recursive, or nests more than {MAX_DEPTH} deep")));
        }
        let outside = (self.builder.block, self.bindings.clone(), self.order, self.stages, self.depth);
        self.builder.block = block;
        self.depth += 1;
        let lowered = lower(self);
        (self.builder.block, self.bindings, self.order, self.stages, self.depth) = outside;
        lowered
    }
}
