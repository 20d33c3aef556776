//! What TTIR shows of the constants and types that its kernel was specialised for.
//!
//! The names and values of `tl.constexpr` parameters are not recorded, but their effects are.

use crate::error::Result;
use crate::ir::{self, Module, Op, Type};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Of one module.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The kernel's.
    pub parameters: Vec<Parameter>,
    /// The shapes of its matrix multiplications as MxNxK, or if it has none, that of its largest tensor.
    pub tiles: Vec<String>,
    /// Each number that stands in it alone.
    pub constants: BTreeSet<String>,
    /// The names of its operations, in their order.
    pub operations: Vec<String>,
    /// The name and line of the source file.
    pub place: Option<String>,
}

/// One of a kernel's. An argument that was 1 or `None` became a constant, and has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Without its `%`.
    pub name: String,
    /// Such as `i32`, or `*f16` for a pointer.
    pub kind: String,
    /// The type of what a pointer or a descriptor leads to.
    pub element: Option<String>,
    /// The dimensions of a descriptor from the host.
    pub descriptor_rank: Option<usize>,
    /// What it is known to be a multiple of.
    pub divisor: Option<i64>,
}

impl Outline {
    /// Fails if the text is not TTIR.
    pub fn of(ttir: &str) -> Result<Self> {
        let module = crate::parse::module(ttir)?;
        let kernel = module.functions.iter().find(|function| function.is_kernel);
        let ops: Vec<&Op> = module.functions.iter().flat_map(|function| function.op.walk()).collect();
        let ends_a_region = |name: &String| name.ends_with(".return") || name == "scf.yield";
        let source = kernel.and_then(|kernel| kernel.op.source.as_ref());
        Ok(Self {
            parameters: kernel.iter().flat_map(|kernel| &kernel.parameters).map(Parameter::of).collect(),
            tiles: tiles(&module, &ops),
            constants: ops.iter().filter_map(|op| number_of(op)).collect(),
            operations: ops.iter().map(|op| op.name.clone()).filter(|name| !ends_a_region(name)).collect(),
            place: source.map(|it| format!("{}:{}", it.file.rsplit('/').next().unwrap_or_default(), it.line)),
        })
    }
}

impl Parameter {
    fn of(parameter: &ir::Parameter) -> Self {
        let written = parameter.written_type.as_str();
        let pointee = written.strip_prefix("!tt.ptr<").map(sides_and_element);
        let block = written.strip_prefix("!tt.tensordesc<").map(sides_and_element);
        Self {
            name: parameter.name.clone(),
            kind: pointee.as_ref().map_or(written.into(), |(_, element)| format!("*{element}")),
            descriptor_rank: block.as_ref().map(|(sides, _)| sides.len()),
            element: pointee.or(block).map(|(_, element)| element.into()),
            divisor: parameter.attributes.integer("tt.divisibility"),
        }
    }
}

/// Of text that starts as `tensor<64x32xf16>`, `64x32xf16` or `f16` does.
fn sides_and_element(written: &str) -> (Vec<i64>, &str) {
    let mut rest = written.strip_prefix("tensor<").unwrap_or(written);
    let mut sides = Vec::new();
    while let Some((side, after)) =
        rest.split_once('x').and_then(|(side, after)| Some((side.parse().ok()?, after)))
    {
        sides.push(side);
        rest = after;
    }
    (sides, rest.split([',', '>']).next().unwrap_or_default())
}

fn shape(its_type: &Type) -> Vec<i64> {
    match its_type {
        Type::Tile(tile) => tile.shape.clone(),
        Type::Foreign(written) => sides_and_element(written).0,
        Type::Descriptor { .. } => Vec::new(),
    }
}

fn tiles(module: &Module, ops: &[&Op]) -> Vec<String> {
    let in_words = |sides: Vec<i64>| Vec::from_iter(sides.iter().map(i64::to_string)).join("x");
    let mut products = Vec::new();
    for op in ops.iter().filter(|op| op.name.starts_with("tt.dot")) {
        let (Some(&left), Some(&result)) = (op.operands.first(), op.results.first()) else { continue };
        let mut sides = shape(module.type_of(result));
        sides.extend(shape(module.type_of(left)).pop());
        let product = in_words(sides);
        if !products.contains(&product) {
            products.push(product);
        }
    }
    if !products.is_empty() {
        return products;
    }
    let elements = |sides: &[i64]| sides.iter().copied().fold(1, i64::saturating_mul);
    let shapes = module.types.iter().map(shape).filter(|sides| !sides.is_empty());
    let sized = shapes.map(|sides| (elements(&sides), in_words(sides)));
    let largest = sized.max_by_key(|(elements, words)| (*elements, Reverse(words.len()), words.clone()));
    Vec::from_iter(largest.map(|(_, words)| words))
}

/// MLIR writes 0.5 as 5.000000e-01.
fn number_of(op: &Op) -> Option<String> {
    let text = op
        .constant()
        .filter(|text| text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit()))?;
    Some(match text.parse::<f32>() {
        Ok(number) if text.contains('.') => format!("{number:?}"),
        _ => text.into(),
    })
}
