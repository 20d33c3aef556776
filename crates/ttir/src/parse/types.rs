//! Reads types.

use super::cursor::Cursor;
use crate::error::Result;
use crate::ir::Type;
use cutile_ir::ir::{PointerType, ScalarType, TileElementType, TileType};

/// Integers have no sign, except in a descriptor.
fn scalar_named(name: &str) -> Option<ScalarType> {
    Some(match name {
        "i1" => ScalarType::I1,
        "i8" | "si8" | "ui8" => ScalarType::I8,
        "i16" | "si16" | "ui16" => ScalarType::I16,
        "i32" | "si32" | "ui32" => ScalarType::I32,
        "i64" | "si64" | "ui64" => ScalarType::I64,
        "f16" => ScalarType::F16,
        "bf16" => ScalarType::BF16,
        "f32" => ScalarType::F32,
        "f64" => ScalarType::F64,
        "f8E4M3FN" => ScalarType::F8E4M3FN,
        "f8E5M2" => ScalarType::F8E5M2,
        _ => return None,
    })
}

/// Whether a type begins here, where a keyword could stand too.
pub fn is_next(cursor: &mut Cursor<'_>) -> bool {
    let word = cursor.next_word();
    let is_a_number_type = word.trim_start_matches(['i', 'u', 's', 'b', 'f']).starts_with(char::is_numeric);
    is_a_number_type || word == "tensor" || cursor.sees("!") || (cursor.sees("<") && !cursor.sees("<{"))
}

pub fn parse(cursor: &mut Cursor<'_>) -> Result<Type> {
    let start = cursor.rest();
    let known = cursor.nested(|cursor| {
        if cursor.eat("tensor<") {
            let tile = shaped(cursor)?;
            cursor.expect(">")?;
            Ok(tile.map(Type::Tile))
        } else if cursor.eat("!tt.ptr<") {
            pointer(cursor)
        } else if cursor.eat("!tt.tensordesc<") || cursor.eat("<") {
            descriptor(cursor)
        } else if cursor.eat("!") {
            cursor.word()?;
            cursor.angle_brackets().map(|_| None)
        } else {
            Ok(scalar_named(cursor.word()?).map(|scalar| scalar_of(TileElementType::Scalar(scalar))))
        }
    })?;
    let written = &start[..start.len() - cursor.rest().len()];
    Ok(known.unwrap_or_else(|| Type::Foreign(written.trim().into())))
}

fn scalar_of(element_type: TileElementType) -> Type {
    Type::Tile(TileType { shape: Vec::new(), element_type })
}

/// `64x128xf16`, or `None` if Tile IR lacks the elements.
fn shaped(cursor: &mut Cursor<'_>) -> Result<Option<TileType>> {
    let mut shape = Vec::new();
    while cursor.rest().starts_with(|first: char| first.is_ascii_digit()) {
        shape.push(cursor.number()?.into());
        cursor.expect("x")?;
    }
    let Type::Tile(mut tile) = parse(cursor)? else { return Ok(None) };
    shape.append(&mut tile.shape);
    Ok(Some(TileType { shape, ..tile }))
}

fn pointer(cursor: &mut Cursor<'_>) -> Result<Option<Type>> {
    let pointee = parse(cursor)?;
    // Only global memory goes without the number of its address space.
    let is_global = !cursor.eat(",");
    if !is_global {
        cursor.name()?;
    }
    cursor.expect(">")?;
    Ok(match pointee {
        Type::Tile(TileType { shape, element_type: TileElementType::Scalar(pointee) })
            if shape.is_empty() && is_global =>
        {
            // Triton keeps a boolean in a byte, and reaches it only through a pointer to bytes.
            let pointee = if pointee == ScalarType::I1 { ScalarType::I8 } else { pointee };
            Some(scalar_of(TileElementType::Pointer(Box::new(PointerType { pointee }))))
        }
        _ => None,
    })
}

/// Triton 3.6 writes the block as `tensor<64x64xf16>`, and 3.9 as `64x64xf16`.
fn descriptor(cursor: &mut Cursor<'_>) -> Result<Option<Type>> {
    let written = cursor.rest().split('>').next().unwrap_or_default();
    let is_unsigned = written.contains("xui");
    let block = shaped(cursor)?;
    cursor.expect(">")?;
    Ok(block.map(|block| Type::Descriptor { block, is_unsigned }))
}
