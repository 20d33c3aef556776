//! The types of an operation's results, which its text may only imply.

use crate::ir::Type;
use cutile_ir::ir::{ScalarType, TileElementType, TileType};

/// The types that an operation's text names.
#[derive(Default)]
pub struct Signature {
    /// Those after `:`.
    pub stated: Vec<Type>,
    /// Those after `->` or `to`.
    pub yielded: Vec<Type>,
}

impl Signature {
    /// The type of result `index` of the operation `name`.
    pub fn result(&self, name: &str, index: usize) -> Type {
        // `tt.split` names one type for its two results.
        if let Some(yielded) = self.yielded.get(index).or(self.yielded.last()) {
            return yielded.clone();
        }
        let with_elements = |tile: &TileType, scalar| {
            Type::Tile(TileType { shape: tile.shape.clone(), element_type: TileElementType::Scalar(scalar) })
        };
        match (name, &self.stated[..]) {
            ("arith.cmpi" | "arith.cmpf", [Type::Tile(compared)]) => with_elements(compared, ScalarType::I1),
            ("tt.load", [Type::Tile(tile @ TileType { element_type: TileElementType::Pointer(to), .. })]) => {
                with_elements(tile, to.pointee)
            }
            ("tt.addptr", [pointers, _]) => pointers.clone(),
            (_, [.., last]) => last.clone(),
            ("arith.constant", []) => Type::Tile(TileType {
                shape: Vec::new(),
                element_type: TileElementType::Scalar(ScalarType::I1),
            }),
            (_, []) => Type::Foreign("a type that is not stated".into()),
        }
    }
}
