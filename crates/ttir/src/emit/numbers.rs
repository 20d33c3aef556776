//! Arithmetic for writing formulas. Each step is rounded to the nearest, and keeps denormals.

use super::attributes::{choice, signedness, to_nearest};
use super::{Builder, types};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{ComparisonOrdering, ComparisonPredicate, ScalarType, Signedness, Value};

/// A tile, or a number that stands for a tile like the other operand.
pub trait Operand {
    fn like(self, other: Value, builder: &mut Builder) -> Value;
}

impl Operand for Value {
    fn like(self, _: Value, _: &mut Builder) -> Value {
        self
    }
}

impl Operand for f64 {
    fn like(self, other: Value, builder: &mut Builder) -> Value {
        builder.constant_like(other, self)
    }
}

impl Builder {
    fn rounded(&mut self, opcode: Opcode, left: Value, right: impl Operand) -> Value {
        let right = right.like(left, self);
        self.apply(opcode, &[left, right], [to_nearest()])
    }

    pub fn add(&mut self, left: Value, right: impl Operand) -> Value {
        self.rounded(Opcode::AddF, left, right)
    }

    pub fn subtract(&mut self, left: Value, right: impl Operand) -> Value {
        self.rounded(Opcode::SubF, left, right)
    }

    /// `number - tile`
    pub fn subtract_from(&mut self, number: f64, tile: Value) -> Value {
        let left = self.constant_like(tile, number);
        self.subtract(left, tile)
    }

    pub fn multiply(&mut self, left: Value, right: impl Operand) -> Value {
        self.rounded(Opcode::MulF, left, right)
    }

    pub fn divide(&mut self, left: Value, right: impl Operand) -> Value {
        self.rounded(Opcode::DivF, left, right)
    }

    pub fn multiply_add(&mut self, left: Value, right: Value, addend: impl Operand) -> Value {
        let addend = addend.like(left, self);
        self.apply(Opcode::Fma, &[left, right, addend], [to_nearest()])
    }

    pub fn sqrt(&mut self, tile: Value) -> Value {
        self.apply(Opcode::Sqrt, &[tile], [to_nearest()])
    }

    /// An operation with one operand and nothing to choose.
    pub fn unary(&mut self, opcode: Opcode, tile: Value) -> Value {
        self.apply(opcode, &[tile], [])
    }

    pub fn compare_floats(
        &mut self,
        left: Value,
        predicate: ComparisonPredicate,
        right: impl Operand,
        ordering: ComparisonOrdering,
    ) -> Value {
        let attributes =
            [choice("comparison_predicate", predicate as u8), choice("comparison_ordering", ordering as u8)];
        let right = right.like(left, self);
        let result = types::tile_of(&self.type_of(left).shape, ScalarType::I1);
        self.tile(self.start(Opcode::CmpF, &[left, right]).attrs(attributes), result)
    }

    pub fn compare_integers(
        &mut self,
        left: Value,
        predicate: ComparisonPredicate,
        right: impl Operand,
        sign: Signedness,
    ) -> Value {
        let attributes = [choice("comparison_predicate", predicate as u8), signedness(sign)];
        let right = right.like(left, self);
        let result = types::tile_of(&self.type_of(left).shape, ScalarType::I1);
        self.tile(self.start(Opcode::CmpI, &[left, right]).attrs(attributes), result)
    }

    /// False where either is NaN.
    pub fn is_less(&mut self, left: Value, right: impl Operand) -> Value {
        self.compare_floats(left, ComparisonPredicate::LessThan, right, ComparisonOrdering::Ordered)
    }

    /// False where either is NaN.
    pub fn is_equal(&mut self, left: Value, right: impl Operand) -> Value {
        self.compare_floats(left, ComparisonPredicate::Equal, right, ComparisonOrdering::Ordered)
    }

    pub fn is_nan(&mut self, tile: Value) -> Value {
        self.compare_floats(tile, ComparisonPredicate::NotEqual, tile, ComparisonOrdering::Unordered)
    }

    /// A scalar `condition` chooses between whole tiles.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let result = self.type_of(if_true);
        let condition = self.broadcast(condition, &result.shape);
        self.tile(self.start(Opcode::Select, &[condition, if_true, if_false]), result)
    }
}
