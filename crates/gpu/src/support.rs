//! The small kernels of support.ptx, behind calls that keep them inside their memory.

use crate::driver::{Result, Stream};
use crate::memory::{Mapped, Memory};
use crate::module::{Function, LoadedModule};
use tilespill_core::workload::{element::Element, random::Uniform, shape::Shape};

/// The block size that all but `gate` and `stamp` are written for.
const THREADS: u32 = 256;
/// `checksum` and `find_difference` loop over their memory with this many blocks for each SM.
const LOOPING_BLOCKS_PER_SM: u32 = 8;
/// The slots that `stamp` writes, of two words each.
pub const STAMP_SLOTS: usize = 256;

pub struct Support {
    stream: Stream,
    sms: u32,
    fill: Function,
    find_not_finite: Function,
    checksum: Function,
    find_difference: Function,
    gate: Function,
    stamp: Function,
}

/// How many whole elements of this size the kernels may touch in the first `bytes` of `memory`.
fn count_in(memory: &Memory, bytes: usize, element_bytes: usize) -> u32 {
    u32::try_from(bytes.min(memory.len()) / element_bytes).unwrap_or(u32::MAX)
}

fn thread_for_each(count: u32) -> Shape {
    Shape::linear(count.div_ceil(THREADS).max(1), THREADS)
}

impl Support {
    pub fn load(stream: &Stream, sms: u32) -> Result<Self> {
        let module = LoadedModule::from_ptx(stream, tilespill_ptx::SUPPORT_KERNELS).0?;
        Ok(Self {
            stream: stream.clone(),
            sms,
            fill: module.function("fill")?,
            find_not_finite: module.function("find_not_finite")?,
            checksum: module.function("checksum")?,
            find_difference: module.function("find_difference")?,
            gate: module.function("gate")?,
            stamp: module.function("stamp")?,
        })
    }

    /// Fills all of `memory` with random elements.
    pub fn fill(&self, memory: &mut Memory, element: Element, values: Uniform, seed: u32) -> Result<()> {
        let count = count_in(memory, memory.len(), element.bytes());
        if !matches!(element, Element::F32 | Element::F16) {
            // Only the motifs' types come in gigabytes. The others are made on the host.
            let mut bytes = Vec::with_capacity(memory.len());
            for index in 0..count {
                element.encode(values.element(seed, index), &mut bytes);
            }
            return memory.write(&bytes);
        }
        let arguments = [
            memory.address().into(),
            count.into(),
            values.key(seed).into(),
            values.low.to_bits().into(),
            values.width.to_bits().into(),
            u32::from(element == Element::F16).into(),
        ];
        // SAFETY: it writes `count` elements, all of them in `memory`.
        unsafe { self.fill.launch(&thread_for_each(count), &arguments) }
    }

    /// Whether no word of the first `bytes` has all the bits of either mask.
    pub fn all_finite(&self, memory: &Memory, bytes: usize, exponent_masks: [u32; 2]) -> Result<bool> {
        let words = count_in(memory, bytes, 4);
        let found = Memory::zeroed(&self.stream, 4)?;
        let [high, low] = exponent_masks;
        let arguments =
            [memory.address().into(), words.into(), high.into(), low.into(), found.address().into()];
        // SAFETY: it reads `words` words of `memory`, and writes the one word of `found`.
        unsafe { self.find_not_finite.launch(&thread_for_each(words), &arguments) }?;
        Ok(found.read(0..4)? == [0; 4])
    }

    /// Of the whole words of `memory`. It changes if any one of them does.
    pub fn checksum(&self, memory: &Memory) -> Result<Vec<u8>> {
        let words = (memory.len() / 4) as u64;
        let sum = Memory::zeroed(&self.stream, 8)?;
        let shape = Shape::linear(LOOPING_BLOCKS_PER_SM * self.sms, THREADS);
        // SAFETY: it reads `words` words of `memory`, and adds to the eight bytes of `sum`.
        unsafe {
            self.checksum.launch(&shape, &[memory.address().into(), words.into(), sum.address().into()])
        }?;
        sum.read(0..8)
    }

    /// Whether the first `bytes` of the two are the same.
    pub fn are_same(&self, left: &Memory, right: &Memory, bytes: usize) -> Result<bool> {
        // Reading the last bytes also refuses a length that either does not have.
        let words = bytes.saturating_sub(1) / 4;
        if left.read(4 * words..bytes)? != right.read(4 * words..bytes)? {
            return Ok(false);
        }
        let found = Memory::zeroed(&self.stream, 4)?;
        let shape = Shape::linear(LOOPING_BLOCKS_PER_SM * self.sms, THREADS);
        let arguments = [left.address(), right.address(), words as u64, found.address()].map(Into::into);
        // SAFETY: it reads `words` words of each, and writes the one word of `found`.
        unsafe { self.find_difference.launch(&shape, &arguments) }?;
        Ok(found.read(0..4)? == [0; 4])
    }

    /// Holds the stream until the first word of `open` is set, or for `limit_ns` at most.
    pub fn gate(&self, open: &Mapped, limit_ns: u64) -> Result<()> {
        assert!(!open.words().is_empty());
        // SAFETY: it only reads that word.
        unsafe { self.gate.launch(&Shape::linear(1, 1), &[open.address().into(), limit_ns.into()]) }
    }

    /// Has each SM write its nanoseconds and its cycles into its slot.
    pub fn stamp(&self, slots: &Mapped) -> Result<()> {
        assert_eq!(slots.words().len(), 2 * STAMP_SLOTS);
        // SAFETY: it writes only within those slots, which the host reads as atomics.
        unsafe { self.stamp.launch(&Shape::linear(self.sms, 1), &[slots.address().into()]) }
    }
}
