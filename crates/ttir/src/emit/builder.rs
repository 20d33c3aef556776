//! Appends operations to a module.

use super::{attributes::Named, types};
use cutile_ir::builder::{OpBuilder, append_op, build_single_block_region};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{BlockId, Location, Module, RegionId, ScalarType, TileType, Type, Value};

pub struct Builder {
    pub module: Module,
    /// Where the next operation goes.
    pub block: BlockId,
    /// The source line that it gets.
    pub location: Location,
}

/// The one block of a region.
pub struct Body {
    pub region: RegionId,
    pub block: BlockId,
    pub arguments: Vec<Value>,
}

impl Builder {
    /// A module, and the body of its kernel, in which the builder stands.
    pub fn for_kernel(name: &str, parameters: &[Type], location: Location) -> (Self, Body) {
        let mut module = Module::new(name);
        let (region, block, arguments) = build_single_block_region(&mut module, parameters);
        (Self { module, block, location }, Body { region, block, arguments })
    }

    pub fn body(&mut self, arguments: &[Type]) -> Body {
        let (region, block, arguments) = build_single_block_region(&mut self.module, arguments);
        Body { region, block, arguments }
    }

    /// An operation to be completed, and then given to [`Self::append`] or [`Self::tile`].
    pub fn start(&self, opcode: Opcode, operands: &[Value]) -> OpBuilder {
        OpBuilder::new(opcode, self.location.clone()).operands(operands.iter().copied())
    }

    pub fn append(&mut self, op: OpBuilder) -> Vec<Value> {
        let (op, results) = op.build(&mut self.module);
        append_op(&mut self.module, self.block, op);
        results
    }

    /// Ends the block that it stands in.
    pub fn end(&mut self, terminator: Opcode, operands: &[Value]) {
        self.append(self.start(terminator, operands));
    }

    /// Appends an operation that yields one tile.
    pub fn tile(&mut self, op: OpBuilder, result: TileType) -> Value {
        self.append(op.result(Type::Tile(result)))[0]
    }

    /// Appends an operation whose result has the type of its first operand.
    pub fn apply(
        &mut self,
        opcode: Opcode,
        operands: &[Value],
        attributes: impl IntoIterator<Item = Named>,
    ) -> Value {
        self.tile(self.start(opcode, operands).attrs(attributes), self.type_of(operands[0]))
    }

    /// Appends an operation that gives `tile` other elements.
    pub fn convert(
        &mut self,
        opcode: Opcode,
        tile: Value,
        element: ScalarType,
        attributes: impl IntoIterator<Item = Named>,
    ) -> Value {
        let result = types::tile_of(&self.type_of(tile).shape, element);
        self.tile(self.start(opcode, &[tile]).attrs(attributes), result)
    }

    pub fn type_of(&self, tile: Value) -> TileType {
        match self.module.value_type(tile) {
            Type::Tile(tile) => tile.clone(),
            other => unreachable!("tokens and views are kept apart from tiles, but here is a {other:?}"),
        }
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|value| self.module.value_type(*value).clone()).collect()
    }

    /// The type of a tile's numbers. A pointer counts as the integer that it is kept in.
    pub fn element(&self, tile: Value) -> ScalarType {
        types::number_in(&self.type_of(tile)).unwrap_or(ScalarType::I64)
    }
}
