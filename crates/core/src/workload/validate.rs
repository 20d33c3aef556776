//! The rules that a workload must keep. The launcher relies on them for every offset that it computes.

use super::argument::{Argument, Content, Field, Pointer, TensorMap};
use super::buffer::{self, Buffer, BufferPart, Fill, Reference, Role};
use super::{element::Element, shape::Shape, trusted::TrustedCubin};

/// The most bytes of parameters that any GPU takes.
const MAX_ARGUMENT_BYTES: u32 = 32_764;
/// Random values are a function of a 32-bit index.
const MAX_RANDOM_ELEMENTS: u64 = 1 << 31;
const MAX_BUFFER_BYTES: u64 = 1 << 40;
const MAX_TENSOR_RANK: usize = 5;

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

pub fn buffers(buffers: &[Buffer]) -> Result<(), String> {
    for (index, one) in buffers.iter().enumerate() {
        let is_first_of_its_name = buffer::position(buffers, &one.name) == Ok(index);
        require(is_first_of_its_name, "another has the same name")
            .and_then(|()| buffer(one, buffers))
            .map_err(|problem| format!("buffer `{}`: {problem}", one.name))?;
    }
    let is_checked = buffers.iter().any(|buffer| buffer.expect.is_some());
    require(is_checked, "no buffer has an `expect`, and a kernel is timed only after its output was checked")
}

fn buffer(buffer: &Buffer, all: &[Buffer]) -> Result<(), String> {
    require((1..=MAX_BUFFER_BYTES).contains(&buffer.bytes()), "its shape is empty or too large")?;
    let is_read = matches!(buffer.role, Role::Read | Role::ReadWrite);
    require(!is_read || buffer.fill.is_some(), "it is read, so it needs a `fill`")?;
    let has_short_indices = buffer.elements() <= MAX_RANDOM_ELEMENTS;
    if let Some(Fill::Random(_)) = buffer.fill {
        require(has_short_indices, "a random fill has 2³¹ elements at most")?;
    }
    let is_output = matches!(buffer.role, Role::Write | Role::ReadWrite);
    let Some(expect) = &buffer.expect else {
        return require(!is_output, "it is written, so it needs an `expect`, or else the role `scratch`");
    };
    require(is_output, "only the roles `write` and `read_write` take an `expect`")?;
    require((0.0..1.0).contains(&expect.tolerance), "its tolerance must be at least 0, and below 1")?;
    parts(&expect.parts, buffer)?;
    if let Some(scratch) = &expect.scratch {
        require(
            scratch.start < scratch.end && scratch.end as u64 <= buffer.bytes(),
            "its `scratch` is not within it",
        )?;
    }
    if let Reference::Formula(formula) = &expect.reference {
        require(
            expect.parts.is_empty() && expect.scratch.is_none(),
            "a formula takes no `parts` or `scratch`",
        )?;
        let is_supported = buffer.element.exponent_masks().is_some() && has_short_indices;
        require(is_supported, "a formula gives up to 2³¹ elements of f32, f16 or bf16")?;
        require(!formula.tile(1).contains(&0), "its formula's tile is empty")?;
        for name in formula.operands() {
            buffer::operand(all, name)?;
        }
    }
    if let Reference::Cubin(trusted) = &expect.reference {
        trusted_cubin(trusted, all).map_err(|problem| format!("its reference: {problem}"))?;
    }
    Ok(())
}

fn parts(parts: &[BufferPart], buffer: &Buffer) -> Result<(), String> {
    require(parts.is_empty() || buffer.element == Element::U8, "only a buffer of `u8` takes `parts`")?;
    let mut free_from = 0;
    for BufferPart { start, end, element, tolerance } in parts {
        let is_in_place = free_from <= *start && start < end && *end <= buffer.bytes();
        require(is_in_place, "its `parts` must be in order, apart, and within it")?;
        require((end - start).is_multiple_of(element.bytes() as u64), "a part ends within an element")?;
        require((0.0..1.0).contains(tolerance), "a part's tolerance must be at least 0, and below 1")?;
        free_from = *end;
    }
    Ok(())
}

fn trusted_cubin(trusted: &TrustedCubin, buffers: &[Buffer]) -> Result<(), String> {
    arguments(trusted.arguments.as_deref().unwrap_or_default(), buffers)?;
    trusted.launch.as_ref().map_or(Ok(()), shape)
}

pub fn arguments(arguments: &[Argument], buffers: &[Buffer]) -> Result<(), String> {
    for (index, argument) in arguments.iter().enumerate() {
        let in_argument = |problem: String| format!("argument {index}: {problem}");
        require((1..=MAX_ARGUMENT_BYTES).contains(&argument.size), "its size must be from 1 to 32,764")
            .map_err(in_argument)?;
        for one in &argument.fields {
            field(one, argument.size, buffers).map_err(in_argument)?;
        }
    }
    Ok(())
}

fn field(field: &Field, argument_size: u32, buffers: &[Buffer]) -> Result<(), String> {
    let end = u64::from(field.at) + field.content.size();
    require(end <= argument_size.into(), "a field runs past its end")?;
    match &field.content {
        Content::Pointer(pointer) => bytes_after(pointer, buffers).map(drop),
        Content::TensorMap(map) => tensor_map(map, buffers),
        Content::Bytes(_) | Content::Random(_) => Ok(()),
    }
}

/// How much of its buffer lies at and after a pointer.
fn bytes_after(pointer: &Pointer, buffers: &[Buffer]) -> Result<u64, String> {
    let buffer = &buffers[buffer::position(buffers, &pointer.buffer)?];
    buffer
        .bytes()
        .checked_sub(pointer.offset)
        .ok_or(format!("a pointer lies past the end of `{}`", buffer.name))
}

fn tensor_map(map: &TensorMap, buffers: &[Buffer]) -> Result<(), String> {
    let rank = map.dimensions.len();
    require((1..=MAX_TENSOR_RANK).contains(&rank), "a tensor map has 1 to 5 dimensions")?;
    let lengths_agree = map.tile.len() == rank
        && map.strides.len() == rank - 1
        && [0, rank].contains(&map.element_steps.len());
    require(lengths_agree, "a tensor map has a tile side for each dimension, and one stride fewer")?;

    let element = buffers[buffer::position(buffers, &map.base.buffer)?].element;
    let mut extent = map.dimensions[0].saturating_mul(element.bytes() as u64);
    for (length, stride) in map.dimensions[1..].iter().zip(&map.strides) {
        extent = extent.saturating_add(length.saturating_sub(1).saturating_mul(*stride));
    }
    require(extent <= bytes_after(&map.base, buffers)?, "a tensor map runs past the end of its buffer")
}

pub fn shape(shape: &Shape) -> Result<(), String> {
    let cluster = shape.cluster.unwrap_or([1; 3]);
    require(![shape.grid, shape.block, cluster].as_flattened().contains(&0), "a side of its launch is 0")?;
    let whole_clusters = shape.grid.iter().zip(cluster).all(|(side, cluster)| side.is_multiple_of(cluster));
    require(whole_clusters, "its grid is not a whole number of clusters")
}
