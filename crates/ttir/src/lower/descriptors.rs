//! Loads, stores and atomics through tensor descriptors.

use super::context::{Binding, Context, Tensor};
use super::{branches, memory, order::Effect};
use crate::emit::attributes::{choice, ordering, scope, wrapping};
use crate::emit::{Builder, types};
use crate::error::Result;
use crate::ir::Op;
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{
    ComparisonPredicate, MemoryOrdering, MemoryScope, PaddingValue, ScalarType, Signedness, StridedViewType,
    Type, Value,
};
use std::rc::Rc;

/// One block of a described tensor.
struct Place {
    tensor: Rc<Tensor>,
    /// In elements, for each side.
    offsets: Vec<Value>,
}

impl Place {
    fn of(context: &Context<'_>, op: &Op) -> Result<Self> {
        let incomplete = || op.malformed("needs a descriptor, and an offset for each side");
        let (descriptor, rest) = op.operands.split_first().ok_or_else(incomplete)?;
        let Binding::Descriptor(tensor) = context.binding(op, *descriptor)? else { return Err(incomplete()) };
        let offsets = context.tiles(op, rest.get(..tensor.sides.len()).ok_or_else(incomplete)?)?;
        Ok(Self { tensor, offsets })
    }

    /// A view, and then the offsets. A partition view would count in whole blocks, so this one has steps of 1.
    fn in_a_view(&self, builder: &mut Builder, padding_value: Option<PaddingValue>) -> Vec<Value> {
        let rank = self.offsets.len();
        let blocks = Type::StridedView(StridedViewType {
            tile_shape: self.tensor.block.shape.iter().map(|side| *side as i32).collect(),
            traversal_strides: vec![1; rank],
            tensor_view: self.tensor.view_type.clone(),
            dim_map: (0..rank as i32).collect(),
            padding_value,
        });
        let view = builder.append(builder.start(Opcode::MakeStridedView, &[self.tensor.view]).result(blocks));
        [view, self.offsets.clone()].concat()
    }

    /// The pointers to its elements, which of them lie inside the tensor, and what stands for the others.
    fn as_pointers(&self, builder: &mut Builder) -> [Value; 3] {
        let Tensor { address, sides, strides, block, padding, view_type, .. } = &*self.tensor;
        let mut pointers = builder.broadcast(*address, &block.shape);
        let mut is_inside = builder.constant_bits(&block.shape, ScalarType::I1, 1);
        for (axis, offset) in self.offsets.iter().enumerate() {
            let mut steps = positions(builder, &block.shape, axis, *offset);
            let side = builder.broadcast(sides[axis], &block.shape);
            // As an unsigned number, a negative position is beyond every side.
            let fits =
                builder.compare_integers(steps, ComparisonPredicate::LessThan, side, Signedness::Unsigned);
            is_inside = builder.apply(Opcode::AndI, &[is_inside, fits], []);
            if let Some(stride) = strides.get(axis) {
                let stride = builder.broadcast(*stride, &block.shape);
                steps = builder.apply(Opcode::MulI, &[steps, stride], [wrapping()]);
            }
            pointers = builder.apply(Opcode::Offset, &[pointers, steps], []);
        }
        let filling = if *padding == Some(PaddingValue::Nan) { f64::NAN } else { 0.0 };
        [pointers, is_inside, builder.constant(&block.shape, view_type.element_type, filling)]
    }

    /// Triton may fold a reshape into the access, so the tile need not have the block's shape.
    fn written_tile(&self, context: &mut Context<'_>, op: &Op) -> Result<Value> {
        let tile =
            op.operands.get(1 + self.offsets.len()).ok_or_else(|| op.malformed("needs a tile to write"))?;
        Ok(context.builder.reshape(context.tile(op, *tile)?, &self.tensor.block.shape))
    }
}

/// A tile of `shape` that counts up from `first` along `axis`.
fn positions(builder: &mut Builder, shape: &[i64], axis: usize, first: Value) -> Value {
    let length = [shape[axis]];
    let from_zero = builder.tile(builder.start(Opcode::Iota, &[]), types::tile_of(&length, ScalarType::I64));
    let first = builder.widen(first);
    let first = builder.broadcast(first, &length);
    let counted = builder.apply(Opcode::AddI, &[from_zero, first], [wrapping()]);
    let mut along_the_axis = vec![1; shape.len()];
    along_the_axis[axis] = shape[axis];
    let line = builder.reshape(counted, &along_the_axis);
    builder.broadcast(line, shape)
}

/// A load may begin before its tensor, but a view takes no negative offset. Unless the signs are known, a
/// branch chooses between the view and pointers.
pub fn load(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let place = Place::of(context, op)?;
    if place.tensor.padding.is_none() {
        return Err(op.unsupported(
            "the TTIR does not say whether this descriptor of the host's pads with zeros or with NaN; \
             say so with --padding, or in a sweep with the axis `padding`",
        ));
    }
    let block = Type::Tile(place.tensor.block.clone());
    let through_the_view = |context: &mut Context<'_>| {
        let operands = place.in_a_view(&mut context.builder, place.tensor.padding);
        let load = context.builder.start(Opcode::LoadViewTko, &operands).attrs(memory::plain(context));
        memory::access(context, op, load.result(block.clone()), &[1, place.offsets.len()])
    };
    let through_pointers = |context: &mut Context<'_>| {
        let operands = place.as_pointers(&mut context.builder);
        let load = context.builder.start(Opcode::LoadPtrTko, &operands).attrs(memory::plain(context));
        memory::access(context, op, load.result(block.clone()), &[1, 1, 1])
    };
    let begins_before = any_is_negative(context, &place.offsets);
    if begins_before.is_some() {
        context.warnings.push(format!(
            "the descriptor load at {} has a second path for negative offsets, which costs registers; \
             tl.assume(offset >= 0) removes it",
            op.place()
        ));
    }
    let loaded = match begins_before {
        None => through_the_view(context),
        Some(begins_before) => {
            branches::either(context, op, begins_before, Effect::Read, |context, side| {
                Ok(if side == 0 { through_pointers(context) } else { through_the_view(context) })
            })?
        }
    };
    Ok(vec![context.builder.reshape(loaded[0], &context.result_type(op)?.shape)])
}

/// `None` if it is known that none is.
fn any_is_negative(context: &mut Context<'_>, offsets: &[Value]) -> Option<Value> {
    let unknown = offsets.iter().copied().filter(|offset| !context.indices.contains_key(offset));
    let signs = unknown.reduce(|all, offset| context.builder.apply(Opcode::OrI, &[all, offset], []))?;
    Some(context.builder.compare_integers(signs, ComparisonPredicate::LessThan, 0.0, Signedness::Signed))
}

/// TMA faults on a store at a negative offset, so a right kernel has none.
pub fn store(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let place = Place::of(context, op)?;
    let tile = place.written_tile(context, op)?;
    let operands = place.in_a_view(&mut context.builder, place.tensor.padding);
    let store = context.builder.start(Opcode::StoreViewTko, &[tile]).operands(operands);
    Ok(memory::access(context, op, store.attrs(memory::plain(context)), &[1, 1, place.offsets.len()]))
}

pub fn reduce(context: &mut Context<'_>, op: &Op) -> Result<Vec<Value>> {
    let place = Place::of(context, op)?;
    let tile = place.written_tile(context, op)?;
    let is_float = context.builder.element(tile).is_float();
    let name = match op.keyword(0)? {
        "add" if is_float => "fadd",
        other if is_float => return Err(op.unsupported(format!("Tile IR has no atomic `{other}` of floats"))),
        "max" if place.tensor.is_unsigned => "umax",
        "min" if place.tensor.is_unsigned => "umin",
        other => other,
    };
    let mode = choice("mode", memory::atomic_mode(op, name)? as u8);
    let attributes = [ordering(MemoryOrdering::Relaxed), scope(MemoryScope::Device), mode];
    let operands = place.in_a_view(&mut context.builder, None);
    let reduce = context.builder.start(Opcode::AtomicRedViewTko, &operands).operand(tile).attrs(attributes);
    Ok(memory::access(context, op, reduce, &[1, place.offsets.len(), 1]))
}
