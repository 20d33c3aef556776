//! Constants, and changes of shape.

use super::{Builder, attributes, types};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Attribute, DenseElements, ScalarType, Signedness, TileType, Type, Value};
use half::{bf16, f16};

impl Builder {
    /// A tile whose elements all have these bits.
    pub fn constant_bits(&mut self, shape: &[i64], element: ScalarType, bits: u64) -> Value {
        let data = match element {
            ScalarType::I1 => vec![if bits & 1 == 1 { 0xFF } else { 0 }],
            _ => bits.to_le_bytes()[..element.byte_width()].to_vec(),
        };
        let tile = types::tile_of(shape, element);
        let elements = DenseElements { element_type: Type::Tile(tile.clone()), shape: shape.into(), data };
        self.tile(self.start(Opcode::Constant, &[]).attr("value", Attribute::DenseElements(elements)), tile)
    }

    /// A tile whose elements are all the one nearest to `number`.
    pub fn constant(&mut self, shape: &[i64], element: ScalarType, number: f64) -> Value {
        let bits = match element {
            ScalarType::F64 => number.to_bits(),
            ScalarType::F32 => (number as f32).to_bits().into(),
            ScalarType::F16 => f16::from_f64(number).to_bits().into(),
            ScalarType::BF16 => bf16::from_f64(number).to_bits().into(),
            integer if integer.is_integer() => (number as i64).cast_unsigned(),
            _ if number.to_bits() == 0 => 0,
            _ => {
                let wide = self.constant(shape, ScalarType::F32, number);
                return self.round_to(wide, element);
            }
        };
        self.constant_bits(shape, element, bits)
    }

    pub fn constant_like(&mut self, tile: Value, number: f64) -> Value {
        self.constant(&self.type_of(tile).shape, self.element(tile), number)
    }

    /// Zeros, or null pointers.
    pub fn zeros(&mut self, tile: TileType) -> Value {
        if let Some(number) = types::number_in(&tile) {
            return self.constant_bits(&tile.shape, number, 0);
        }
        let addresses = self.constant_bits(&tile.shape, ScalarType::I64, 0);
        self.tile(self.start(Opcode::IntToPtr, &[addresses]), tile)
    }

    pub fn reshape(&mut self, tile: Value, shape: &[i64]) -> Value {
        self.change_shape(Opcode::Reshape, tile, shape)
    }

    /// Repeats a scalar, or a tile along its sides of length 1.
    pub fn broadcast(&mut self, mut tile: Value, shape: &[i64]) -> Value {
        if self.type_of(tile).shape.is_empty() {
            tile = self.reshape(tile, &vec![1; shape.len()]);
        }
        self.change_shape(Opcode::Broadcast, tile, shape)
    }

    fn change_shape(&mut self, opcode: Opcode, tile: Value, shape: &[i64]) -> Value {
        let before = self.type_of(tile);
        if before.shape == shape {
            return tile;
        }
        self.tile(self.start(opcode, &[tile]), TileType { shape: shape.into(), ..before })
    }

    /// The nearest floats of another type.
    pub fn round_to(&mut self, tile: Value, element: ScalarType) -> Value {
        if self.element(tile) == element {
            return tile;
        }
        self.convert(Opcode::FToF, tile, element, [attributes::to_nearest()])
    }

    /// The same signed integers in 64 bits.
    pub fn widen(&mut self, signed: Value) -> Value {
        self.convert(Opcode::ExtI, signed, ScalarType::I64, [attributes::signedness(Signedness::Signed)])
    }

    pub fn bitcast(&mut self, tile: Value, element: ScalarType) -> Value {
        if self.element(tile) == element { tile } else { self.convert(Opcode::Bitcast, tile, element, []) }
    }

    /// The integers that hold a tile's bits.
    pub fn bits_of(&mut self, tile: Value) -> Value {
        self.bitcast(tile, types::integer_like(self.element(tile)))
    }

    /// The same tile, of which tileiras may take `predicate` for granted.
    pub fn assume(&mut self, tile: Value, predicate: Attribute) -> Value {
        self.apply(Opcode::Assume, &[tile], [("predicate".into(), predicate)])
    }
}
