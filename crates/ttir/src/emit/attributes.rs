//! Tile IR's attributes, by the names that the bytecode writer looks for.

use cutile_ir::ir::{
    Attribute, IntegerOverflow, MemoryOrdering, MemoryScope, OptimizationHints, RoundingMode, Signedness,
};

pub type Named = (String, Attribute);

/// The writer takes each enumeration as its number.
pub fn choice(name: &str, number: u8) -> Named {
    (name.into(), Attribute::i32(number.into()))
}

/// The writer takes some flags as set whenever they are present, so one that is off must be left out.
pub fn flag(name: &str, is_set: bool) -> Option<Named> {
    is_set.then(|| (name.into(), Attribute::Bool(true)))
}

pub fn signedness(signedness: Signedness) -> Named {
    choice("signedness", signedness as u8)
}

pub fn rounding(mode: RoundingMode) -> Named {
    choice("rounding_mode", mode as u8)
}

pub fn to_nearest() -> Named {
    rounding(RoundingMode::NearestEven)
}

/// Integers wrap around, as they do in Triton.
pub fn wrapping() -> Named {
    choice("overflow", IntegerOverflow::None as u8)
}

pub fn ordering(ordering: MemoryOrdering) -> Named {
    choice("memory_ordering_semantics", ordering as u8)
}

pub fn scope(scope: MemoryScope) -> Named {
    choice("memory_scope", scope as u8)
}

/// How many operands belong to each of an operation's groups, some of which are optional.
pub fn segments(sizes: &[usize]) -> Named {
    let sizes = sizes.iter().map(|size| Attribute::i32(*size as i64));
    ("operandSegmentSizes".into(), Attribute::Array(sizes.collect()))
}

/// Hints for one architecture. Those with no value are left to tileiras.
pub fn hints(sm: u32, hints: &[(&str, Option<u32>)]) -> Named {
    let mut given = Vec::new();
    for (name, value) in hints {
        given.extend(value.map(|value| (name.to_string(), Attribute::i32(value.into()))));
    }
    let entries = vec![(format!("sm_{sm}"), given)];
    ("optimization_hints".into(), Attribute::OptimizationHints(OptimizationHints { entries }))
}
