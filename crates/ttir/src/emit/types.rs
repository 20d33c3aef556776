//! Questions about types.

use cutile_ir::ir::{ScalarType, TileElementType, TileType};

pub fn tile_of(shape: &[i64], element: ScalarType) -> TileType {
    TileType { shape: shape.into(), element_type: TileElementType::Scalar(element) }
}

/// `None` for a tile of pointers.
pub fn number_in(tile: &TileType) -> Option<ScalarType> {
    match tile.element_type {
        TileElementType::Scalar(number) => Some(number),
        TileElementType::Pointer(_) => None,
    }
}

pub fn bits(number: ScalarType) -> u32 {
    if number == ScalarType::I1 { 1 } else { 8 * number.byte_width() as u32 }
}

/// The integer that holds the bits of `number`.
pub fn integer_like(number: ScalarType) -> ScalarType {
    match number.byte_width() {
        1 => ScalarType::I8,
        2 => ScalarType::I16,
        4 => ScalarType::I32,
        _ => ScalarType::I64,
    }
}
