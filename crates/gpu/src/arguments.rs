//! From a workload's arguments to the bytes that the driver is given.

use crate::{device::Fault, driver::During, module::ArgumentBytes, pool::Pool};
use cudarc::driver::sys;
use tilespill_core::workload::argument::{Content, Pointer, TensorMap};
use tilespill_core::workload::element::Element;
use tilespill_core::workload::{Workload, buffer};

/// The workload must be valid, and the one that `pool` has set up last.
pub fn bind(workload: &Workload, pool: &Pool, seed: u32) -> Result<Vec<ArgumentBytes>, Fault> {
    let locate = |pointer: &Pointer| -> Result<(u64, Element), Fault> {
        let position = buffer::position(&workload.buffers, &pointer.buffer).map_err(Fault::Refused)?;
        Ok((pool.memory(position).address() + pointer.offset, workload.buffers[position].element))
    };
    let mut arguments = Vec::new();
    for argument in &workload.arguments {
        let mut bytes = vec![0; argument.size as usize];
        for field in &argument.fields {
            let content = match &field.content {
                Content::Bytes(given) => given.clone(),
                Content::Random(values) => values.scalar(seed).to_le_bytes().into(),
                Content::Pointer(pointer) => locate(pointer)?.0.to_le_bytes().into(),
                Content::TensorMap(map) => {
                    let (address, element) = locate(&map.base)?;
                    encode_tensor_map(map, address, element)?
                }
            };
            bytes[field.at as usize..][..content.len()].copy_from_slice(&content);
        }
        arguments.push(ArgumentBytes::new(&bytes));
    }
    Ok(arguments)
}

fn encode_tensor_map(map: &TensorMap, address: u64, element: Element) -> Result<Vec<u8>, Fault> {
    use sys::{
        CUtensorMapFloatOOBfill::*, CUtensorMapInterleave::*, CUtensorMapL2promotion::*,
        CUtensorMapSwizzle::*,
    };
    const INTERLEAVES: [sys::CUtensorMapInterleave; 3] =
        [CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_INTERLEAVE_16B, CU_TENSOR_MAP_INTERLEAVE_32B];
    const SWIZZLES: [sys::CUtensorMapSwizzle; 7] = [
        CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_SWIZZLE_32B,
        CU_TENSOR_MAP_SWIZZLE_64B,
        CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
        CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B,
        CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
    ];
    const PROMOTIONS: [sys::CUtensorMapL2promotion; 4] = [
        CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
    ];
    let interleave = numbered(&INTERLEAVES, map.interleave, "interleave")?;
    let swizzle = numbered(&SWIZZLES, map.swizzle, "swizzle")?;
    let promotion = numbered(&PROMOTIONS, map.l2_promotion, "l2_promotion")?;
    let out_of_bounds = if map.nan_fill {
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
    } else {
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
    };

    let rank = map.dimensions.len();
    let strides = padded(&map.strides, rank, 0);
    let tile = padded(&map.tile, rank, 0);
    let steps = padded(&map.element_steps, rank, 1);
    let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: the driver reads at most `rank` items of each list, and each has that many. It writes one map.
    let result = unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut encoded,
            data_type(element),
            rank as u32,
            address as *mut _,
            map.dimensions.as_ptr(),
            strides.as_ptr(),
            tile.as_ptr(),
            steps.as_ptr(),
            interleave,
            swizzle,
            promotion,
            out_of_bounds,
        )
    };
    result.during("cuTensorMapEncodeTiled")?;
    Ok(encoded.opaque.into_iter().flat_map(u64::to_le_bytes).collect())
}

fn numbered<T: Copy>(choices: &[T], number: u32, field: &str) -> Result<T, Fault> {
    let choice = choices.get(number as usize).copied();
    choice.ok_or_else(|| Fault::Refused(format!("a tensor map's `{field}` cannot be {number}")))
}

fn padded<T: Copy>(items: &[T], length: usize, filler: T) -> Vec<T> {
    let mut items = items.to_vec();
    items.resize(length, filler);
    items
}

/// Types that TMA has no name for move as unsigned integers of their size.
fn data_type(element: Element) -> sys::CUtensorMapDataType {
    use sys::CUtensorMapDataType::*;
    match element {
        Element::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        Element::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Element::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Element::Bf16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Element::I64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
        Element::I32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
        Element::U64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Element::U32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Element::I16 | Element::U16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Element::I8 | Element::U8 | Element::F8E4M3 | Element::F8E5M2 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
    }
}
