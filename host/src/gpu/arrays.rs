//! The workloads' arrays on the GPU. Points share them: a shorter input is the start of a longer one.

use super::driver::{Memory, Result, cuda};
use super::kernel::{Function, Module, Shape, Slot};
use crate::motif::inputs::{Array, Element, Inputs, Scalar, Uniform};
use crate::motif::{Workload, launch::Arg};
use cudarc::driver::sys;

/// Arrays grow in steps of this many bytes, so that a sweep over sizes seldom allocates again.
const GROWTH: u64 = 16 << 20;
/// Not a number, as one f32 or as two f16.
const POISON: u32 = u32::MAX;

/// Which input an array is; `None` for the output.
type Role = Option<(usize, Element, Uniform)>;

pub struct Arrays {
    pub inputs: Inputs,
    held: Vec<(Role, Memory)>,
    fill: Function,
    find_not_finite: Function,
}

impl Arrays {
    pub fn new(support: &Module, inputs: Inputs) -> Result<Self> {
        Ok(Self {
            inputs,
            held: Vec::new(),
            fill: support.function("fill")?,
            find_not_finite: support.function("find_not_finite")?,
        })
    }

    pub fn release(&mut self) {
        self.held.clear();
    }

    /// The memory of `array`, which is number `index` in its workload.
    pub fn memory(&mut self, index: usize, array: &Array) -> Result<&Memory> {
        let role = array.values.map(|values| (index, array.element, values));
        self.held.retain(|(held, memory)| *held != role || memory.bytes >= array.bytes());
        if let Some(at) = self.held.iter().position(|(held, _)| *held == role) {
            return Ok(&self.held[at].1);
        }
        let memory = Memory::new(array.bytes().next_multiple_of(GROWTH))?;
        if let Some(Uniform { low, width }) = array.values {
            let count = (memory.bytes / u64::from(array.element.bytes())) as u32;
            let words = [
                count,
                self.inputs.key(index),
                low.to_bits(),
                width.to_bits(),
                u32::from(array.element == Element::F16),
            ];
            let args: Vec<Slot> =
                [memory.address].into_iter().chain(words.map(u64::from)).map(Slot::from).collect();
            self.fill.launch(Shape::linear(count.div_ceil(256), 256), &args)?;
        }
        self.held.push((role, memory));
        Ok(&self.held[self.held.len() - 1].1)
    }

    pub fn bind(&mut self, workload: &Workload, args: &[Arg]) -> Result<Vec<Slot>> {
        let mut slot = |arg: &Arg| match *arg {
            Arg::Array(array) => Ok(self.memory(array, &workload.arrays[array])?.address.into()),
            Arg::Scalar(scalar) => Ok(Slot::from(u64::from(match workload.scalars[scalar] {
                Scalar::Count(count) => count,
                Scalar::Random(_) => (self.inputs.scalar(&workload.scalars, scalar) as f32).to_bits(),
            }))),
            Arg::U32(value) => Ok(u64::from(value).into()),
            Arg::U64(value) => Ok(value.into()),
            Arg::TensorMap { array, tile, swizzle } => {
                let address = self.memory(array, &workload.arrays[array])?.address;
                tensor_map(address, &workload.arrays[array], tile, swizzle)
            }
        };
        args.iter().map(&mut slot).collect()
    }

    pub fn poison(&mut self, output: &Array) -> Result<()> {
        self.memory(0, output)?.set_words(POISON, output.bytes())
    }

    /// Whether every element of the output was written, and is a finite number.
    pub fn all_finite(&mut self, output: &Array) -> Result<bool> {
        let (found, words) = (Memory::new(4)?, output.bytes() / 4);
        found.set_words(0, 4)?;
        let [high, low] =
            if output.element == Element::F16 { [0x7c00_0000, 0x7c00] } else { [0x7f80_0000; 2] };
        let args = [self.memory(0, output)?.address, words, high, low, found.address].map(Slot::from);
        self.find_not_finite.launch(Shape::linear(words.div_ceil(256) as u32, 256), &args)?;
        Ok(found.read(0, 4)? == [0; 4])
    }

    pub fn output_row(&mut self, output: &Array, row: u32) -> Result<Vec<f32>> {
        let row_bytes = u64::from(output.columns() * output.element.bytes());
        let bytes = self.memory(0, output)?.read(u64::from(row) * row_bytes, row_bytes as usize)?;
        Ok(match output.element {
            Element::F32 => bytes.as_chunks().0.iter().map(|bits| f32::from_le_bytes(*bits)).collect(),
            Element::F16 => {
                bytes.as_chunks().0.iter().map(|bits| half::f16::from_le_bytes(*bits).to_f32()).collect()
            }
        })
    }
}

/// A descriptor as Triton's launcher makes it. Dimensions go innermost first.
fn tensor_map(
    address: u64,
    array: &Array,
    [tile_rows, tile_columns]: [u32; 2],
    swizzle: u32,
) -> Result<Slot> {
    use sys::{CUtensorMapDataType as Type, CUtensorMapSwizzle as Swizzle};
    let element = if array.element == Element::F16 {
        Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT16
    } else {
        Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32
    };
    let swizzle = match swizzle {
        0 => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
        1 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        2 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
    };
    let (shape, pitch) = (
        [array.columns(), array.rows()].map(u64::from),
        [u64::from(array.columns() * array.element.bytes())],
    );
    let (tile, steps, mut map) = ([tile_columns, tile_rows], [1, 1], Slot::from(0));
    cuda!(cuTensorMapEncodeTiled(
        std::ptr::from_mut(&mut map).cast(),
        element,
        2,
        address as *mut _,
        shape.as_ptr(),
        pitch.as_ptr(),
        tile.as_ptr(),
        steps.as_ptr(),
        sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle,
        sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    ))?;
    Ok(map)
}
