//! The tensors that descriptors describe, as Tile IR's views.

use super::context::{Binding, Context, Tensor};
use crate::emit::attributes::segments;
use crate::emit::types;
use crate::error::Result;
use crate::ir::{Function, Op, Type, ValueId};
use crate::options::Padding;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{
    self as tile_ir, Attribute, Bounded, DYNAMIC, DivBy, PaddingValue, PointerType, ScalarType,
    TensorViewType, TileElementType, TileType,
};
use std::rc::Rc;

/// Triton requires that a described tensor, and each of its rows, starts at a multiple of this.
const ALIGNMENT_BYTES: u64 = 16;
/// The most that a tensor map can hold.
const MAX_STRIDE_BYTES: u64 = (1 << 40) - 1;
/// The number of Triton's `PAD_NAN`.
const PAD_WITH_NAN: i64 = 2;

fn element_of(op: &Op, block: &TileType) -> Result<ScalarType> {
    let element = types::number_in(block).filter(|_| !block.shape.is_empty());
    element.ok_or_else(|| op.malformed("has a descriptor whose block is not a tensor of numbers"))
}

pub fn address_type(op: &Op, block: &TileType) -> Result<TileType> {
    let pointer = PointerType { pointee: element_of(op, block)? };
    Ok(TileType { shape: Vec::new(), element_type: TileElementType::Pointer(Box::new(pointer)) })
}

/// Triton follows each descriptor among a kernel's parameters with its sides and its strides.
pub fn bind_parameters(context: &mut Context<'_>, kernel: &Function) -> Result<()> {
    let parameters: Vec<ValueId> = kernel.parameters.iter().map(|parameter| parameter.value).collect();
    let padding = context.options.host_padding.map(|padding| match padding {
        Padding::Zero => PaddingValue::Zero,
        Padding::Nan => PaddingValue::Nan,
    });
    for (index, parameter) in parameters.iter().enumerate() {
        if let Type::Descriptor { .. } = context.module.type_of(*parameter) {
            describe(context, &kernel.op, *parameter, &parameters[index..], padding)?;
        }
    }
    Ok(())
}

pub fn make(context: &mut Context<'_>, op: &Op) -> Result<()> {
    let [descriptor] = op.results[..] else { return Err(op.malformed("needs one result")) };
    let pads_with_nan = op.attributes.integer("padding") == Some(PAD_WITH_NAN);
    let padding = if pads_with_nan { PaddingValue::Nan } else { PaddingValue::Zero };
    describe(context, op, descriptor, &op.operands, Some(padding))
}

/// Binds `descriptor`. `parts` begins with its tensor's address, sides and strides, the last of which is 1.
fn describe(
    context: &mut Context<'_>,
    op: &Op,
    descriptor: ValueId,
    parts: &[ValueId],
    padding: Option<PaddingValue>,
) -> Result<()> {
    let (block, is_unsigned) = match context.module.type_of(descriptor) {
        Type::Descriptor { block, is_unsigned } => (block.clone(), *is_unsigned),
        Type::Foreign(name) => return Err(op.lacks_type(name)),
        Type::Tile(_) => return Err(op.malformed("must yield a tensor descriptor")),
    };
    let element = element_of(op, &block)?;
    let padding = if element.is_float() { padding } else { Some(PaddingValue::Zero) };
    let rank = block.shape.len();
    let parts = parts.get(..2 * rank).ok_or_else(|| op.malformed("lacks a descriptor's sides or strides"))?;
    let parts = context.tiles(op, parts)?;

    // These hold for every descriptor. Unless it is told so, tileiras does not use TMA.
    let builder = &mut context.builder;
    let up_to = |most: i64| Attribute::Bounded(Bounded { lb: Some(0), ub: Some(most) });
    let multiple_of = |divisor: u64| Attribute::DivBy(DivBy { divisor, every: None, along: None });
    let width = element.byte_width() as u64;
    let address = builder.assume(parts[0], multiple_of(ALIGNMENT_BYTES));
    let mut sides = Vec::new();
    for side in &parts[1..=rank] {
        // Tile IR wants sides and strides of one type.
        let side = builder.widen(*side);
        sides.push(builder.assume(side, up_to(i32::MAX.into())));
    }
    let mut strides = Vec::new();
    for stride in &parts[1 + rank..] {
        let stride = builder.assume(*stride, up_to((MAX_STRIDE_BYTES / width).cast_signed()));
        strides.push(builder.assume(stride, multiple_of(ALIGNMENT_BYTES / width)));
    }

    let stated_strides = [vec![DYNAMIC; rank - 1], vec![1]].concat();
    let view_type =
        TensorViewType { element_type: element, shape: vec![DYNAMIC; rank], strides: stated_strides };
    let make_view = builder
        .start(Opcode::MakeTensorView, &[&[address], &sides[..], &strides[..]].concat())
        .attrs([segments(&[1, rank, rank - 1])])
        .result(tile_ir::Type::TensorView(view_type.clone()));
    let view = builder.append(make_view)[0];
    let tensor = Tensor { view, view_type, address, sides, strides, block, is_unsigned, padding };
    context.set(descriptor, Binding::Descriptor(Rc::new(tensor)));
    Ok(())
}
