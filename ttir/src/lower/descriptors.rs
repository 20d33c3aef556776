//! Tensor descriptors, as Tile IR's views.

use super::context::{Binding, Context};
use super::memory;
use crate::emit::attributes::{choice, ordering, scope, segments, signedness};
use crate::emit::types;
use crate::error::Result;
use crate::ir::{Function, Op, Type, ValueId};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{
    self as tile_ir, Attribute, Bounded, DYNAMIC, DivBy, MemoryOrdering, MemoryScope, PaddingValue, PointerType, ScalarType, Signedness,
    StridedViewType, TensorViewType, TileElementType, TileType, Value,
};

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

fn block_of<'a>(
    context: &Context<'a>,
    op: &Op,
    descriptor: Option<&ValueId>,
) -> Result<(&'a TileType, bool)> {
    match descriptor.map(|descriptor| context.module.type_of(*descriptor)) {
        Some(Type::Descriptor { block, is_unsigned }) => Ok((block, *is_unsigned)),
        Some(Type::Foreign(name)) => Err(op.unsupported(format!("Tile IR lacks `{name}`"))),
        _ => Err(op.malformed("needs a tensor descriptor")),
    }
}

fn tensor_type(element: ScalarType, rank: usize) -> TensorViewType {
    let mut strides = vec![DYNAMIC; rank];
    strides[rank - 1] = 1;
    TensorViewType { element_type: element, shape: vec![DYNAMIC; rank], strides }
}

pub fn address_type(op: &Op, block: &TileType) -> Result<TileType> {
    let pointer = PointerType { pointee: element_of(op, block)? };
    Ok(TileType { shape: Vec::new(), element_type: TileElementType::Pointer(Box::new(pointer)) })
}

/// Triton follows each descriptor among a kernel's parameters with its sides and its strides.
pub fn bind_parameters(context: &mut Context<'_>, kernel: &Function) -> Result<()> {
    let parameters: Vec<ValueId> = kernel.parameters.iter().map(|(parameter, _)| *parameter).collect();
    for (index, parameter) in parameters.iter().enumerate() {
        if let Type::Descriptor { block, .. } = context.module.type_of(*parameter) {
            let tensor = tensor(context, &kernel.op, block, &parameters[index..])?;
            context.set(*parameter, Binding::Descriptor { tensor, padding: PaddingValue::Zero });
        }
    }
    Ok(())
}

pub fn make(context: &mut Context<'_>, op: &Op) -> Result<()> {
    let (block, _) = block_of(context, op, op.results.first())?;
    let tensor = tensor(context, op, block, &op.operands)?;
    let pads_with_nan = op.attributes.integer("padding") == Some(PAD_WITH_NAN);
    let padding = if pads_with_nan { PaddingValue::Nan } else { PaddingValue::Zero };
    context.set(op.results[0], Binding::Descriptor { tensor, padding });
    Ok(())
}

/// The view of a whole tensor. `parts` begins with its address, its sides and its strides, the last of which is 1.
fn tensor(context: &mut Context<'_>, op: &Op, block: &TileType, parts: &[ValueId]) -> Result<Value> {
    let element = element_of(op, block)?;
    let rank = block.shape.len();
    let parts = parts.get(..2 * rank).ok_or_else(|| op.malformed("lacks a descriptor's sides or strides"))?;
    let parts = context.tiles(op, parts)?;

    // These hold for every descriptor. Unless it is told so, tileiras does not use TMA.
    let builder = &mut context.builder;
    let up_to = |most: i64| Attribute::Bounded(Bounded { lb: Some(0), ub: Some(most) });
    let multiple_of = |divisor: u64| Attribute::DivBy(DivBy { divisor, every: None, along: None });
    let width = element.byte_width() as u64;
    let mut operands = vec![builder.assume(parts[0], multiple_of(ALIGNMENT_BYTES))];
    for side in &parts[1..=rank] {
        // Tile IR wants sides and strides of one type.
        let side = builder.convert(Opcode::ExtI, *side, ScalarType::I64, [signedness(Signedness::Signed)]);
        operands.push(builder.assume(side, up_to(i32::MAX.into())));
    }
    for stride in &parts[1 + rank..] {
        let stride = builder.assume(*stride, up_to((MAX_STRIDE_BYTES / width).cast_signed()));
        operands.push(builder.assume(stride, multiple_of(ALIGNMENT_BYTES / width)));
    }
    let view =
        context.builder.start(Opcode::MakeTensorView, &operands).attrs([segments(&[1, rank, rank - 1])]);
    Ok(context.builder.append(view.result(tile_ir::Type::TensorView(tensor_type(element, rank))))[0])
}

/// One block of a described tensor.
struct Place {
    /// The view, and then an offset for each side.
    operands: Vec<Value>,
    block: TileType,
    is_unsigned: bool,
}

/// A partition view would count in whole blocks. A strided view with steps of 1 counts in elements, as Triton does.
fn place(context: &mut Context<'_>, op: &Op, may_pad: bool) -> Result<Place> {
    let (block, is_unsigned) = block_of(context, op, op.operands.first())?;
    let rank = block.shape.len();
    let (Binding::Descriptor { tensor, padding }, Some(offsets)) =
        (context.binding(op, op.operands[0])?, op.operands.get(1..=rank))
    else {
        return Err(op.malformed("needs a descriptor, and an offset for each side"));
    };
    let blocks = tile_ir::Type::StridedView(StridedViewType {
        tile_shape: block.shape.iter().map(|side| *side as i32).collect(),
        traversal_strides: vec![1; rank],
        tensor_view: tensor_type(element_of(op, block)?, rank),
        dim_map: (0..rank as i32).collect(),
        padding_value: may_pad.then_some(padding),
    });
    let mut operands =
        context.builder.append(context.builder.start(Opcode::MakeStridedView, &[tensor]).result(blocks));
    operands.extend(context.tiles(op, offsets)?);
    Ok(Place { operands, block: block.clone(), is_unsigned })
}

/// Triton may fold a reshape into the access, so the tile need not have the block's shape.
fn written_tile(context: &mut Context<'_>, op: &Op, block: &TileType) -> Result<Value> {
    let tile = op.operands.get(1 + block.shape.len()).ok_or_else(|| op.malformed("needs a tile to write"))?;
    Ok(context.builder.reshape(context.tile(op, *tile)?, &block.shape))
}

pub fn load(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let Place { operands, block, .. } = place(context, op, true)?;
    let groups = [1, block.shape.len()];
    let load = context.builder.start(Opcode::LoadViewTko, &operands).attrs(memory::plain(context));
    let loaded = memory::access(context, op, load.result(tile_ir::Type::Tile(block)), &groups)[0];
    Ok(vec![context.builder.reshape(loaded, &context.result_type(op)?.shape)])
}

pub fn store(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let Place { operands, block, .. } = place(context, op, true)?;
    let tile = written_tile(context, op, &block)?;
    let store = context.builder.start(Opcode::StoreViewTko, &[tile]).operands(operands);
    Ok(memory::access(context, op, store.attrs(memory::plain(context)), &[1, 1, block.shape.len()]))
}

pub fn reduce(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let Place { operands, block, is_unsigned } = place(context, op, false)?;
    let tile = written_tile(context, op, &block)?;
    let is_float = context.builder.element(tile).is_float();
    let name = match op.keyword(0)? {
        "add" if is_float => "fadd",
        other if is_float => return Err(op.unsupported(format!("Tile IR has no atomic `{other}` of floats"))),
        "max" if is_unsigned => "umax",
        "min" if is_unsigned => "umin",
        other => other,
    };
    let mode = choice("mode", memory::atomic_mode(op, name)? as u8);
    let attributes = [ordering(MemoryOrdering::Relaxed), scope(MemoryScope::Device), mode];
    let reduce = context.builder.start(Opcode::AtomicRedViewTko, &operands).operand(tile).attrs(attributes);
    Ok(memory::access(context, op, reduce, &[1, block.shape.len(), 1]))
}
