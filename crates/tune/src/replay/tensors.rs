//! The tensors that a launch wrote, within allocations that are only bytes, and how closely they must match.

use super::memory_use::MemoryUse;
use std::ops::Range;
use tilespill_core::workload::{buffer::BufferPart, check::compare_part, element::Element};
use tilespill_store::captured::Recording;

/// Another run may well differ by more than a few did.
const MARGIN: f64 = 4.0;
/// What a tensor may hold if no instruction says. Read as an earlier one, a later one is held too strictly, and so is f16 as bf16.
/// The other way round, a type would get a wider tolerance than its own.
const GUESSES: [Element; 3] = [Element::F64, Element::F32, Element::Bf16];
const WIDEST_BYTES: usize = 8;

/// From a pointer to the next one into the same buffer, or to its end.
pub struct Extent {
    pub range: Range<usize>,
    /// The arguments that point to its start, each with the pointer's offset in it.
    pub pointers: Vec<(usize, u32)>,
}

pub fn extents(recording: &Recording, position: usize) -> Vec<Extent> {
    let buffer = &recording.buffers[position];
    let pointers = recording.pointers_into(&buffer.name);
    let mut extents = Vec::new();
    let mut end = buffer.bytes as usize;
    for aliases in pointers.chunk_by(|one, other| one.offset == other.offset).rev() {
        let start = end.min(aliases[0].offset as usize);
        let pointers = aliases.iter().map(|pointer| (pointer.argument, pointer.at)).collect();
        extents.insert(0, Extent { range: start..end, pointers });
        end = start;
    }
    extents
}

/// The buffer and the bytes of Triton's scratch memory. The descriptors that a kernel makes there hold addresses,
/// which differ in every replay.
pub fn scratch(recording: &Recording, memory_use: &MemoryUse) -> Option<(usize, Range<usize>)> {
    let place = (memory_use.floats.as_ref()?.len(), 0);
    for position in 0..recording.buffers.len() {
        let all = extents(recording, position);
        if let Some(Extent { range, .. }) = all.iter().find(|extent| extent.pointers.contains(&place)) {
            let bytes = range.len().min(memory_use.scratch_bytes as usize);
            return (bytes > 0).then_some((position, range.start..range.start + bytes));
        }
    }
    None
}

pub struct WrittenTensor {
    /// From its first changed element to its last.
    range: Range<usize>,
    /// What it may hold. Empty if it is known to hold no floats.
    elements: Vec<Element>,
}

/// Those of one buffer, which held `before` and then `after`.
pub fn written(
    extents: &[Extent],
    before: &[u8],
    after: &[u8],
    memory_use: &MemoryUse,
) -> Vec<WrittenTensor> {
    let mut tensors = Vec::new();
    for Extent { range, pointers } in extents {
        let words =
            || before[range.clone()].chunks(WIDEST_BYTES).zip(after[range.clone()].chunks(WIDEST_BYTES));
        let first = words().position(|(old, new)| old != new);
        let last = words().rposition(|(old, new)| old != new);
        let (Some(first), Some(last)) = (first, last) else { continue };
        let elements = match memory_use.floats.as_ref().map(|floats| floats.get(pointers[0].0)) {
            Some(Some(float)) => Vec::from_iter(*float),
            // It is Triton's scratch memory.
            Some(None) => continue,
            None if memory_use.atomic_sums.is_empty() => GUESSES.to_vec(),
            None => Vec::from_iter(
                GUESSES.into_iter().chain([Element::F16]).filter(|it| memory_use.atomic_sums.contains(it)),
            ),
        };
        let end = range.end.min(range.start + WIDEST_BYTES * (last + 1));
        tensors.push(WrittenTensor { range: range.start + WIDEST_BYTES * first..end, elements });
    }
    tensors
}

impl WrittenTensor {
    fn as_part(&self, element: Element, tolerance: f64) -> BufferPart {
        let whole_elements = self.range.len() - self.range.len() % element.bytes();
        BufferPart {
            start: self.range.start as u64,
            end: (self.range.start + whole_elements) as u64,
            element,
            tolerance,
        }
    }

    /// Where its type is known to be a float.
    pub fn within(&self, tolerance: f64) -> Option<BufferPart> {
        let [element] = self.elements[..] else { return None };
        Some(self.as_part(element, tolerance))
    }

    /// It, with a tolerance that covers every run. `None` if the runs differ by more than rounding.
    pub fn spread(&self, runs: &[&[u8]], recorded: &[u8]) -> Option<BufferPart> {
        let types = self.elements.iter().map(|&element| self.as_part(element, rounding_of_a_sum(element)));
        // Whatever it holds, it may be the same in every run.
        types.chain([self.as_part(Element::U8, 0.0)]).find_map(|part| {
            let mut largest = 0.0_f64;
            for run in runs {
                largest = largest.max(compare_part(run, recorded, part, "").ok()?);
            }
            Some(BufferPart { tolerance: part.tolerance.min(MARGIN * largest), ..part })
        })
    }
}

/// The most that another order may change a sum. With p bits of precision, a term adds an error of 2⁻ᵖ, those errors grow with the
/// root of their number, and a sum of more than about 2ᵖ⁻² terms would lose the terms themselves. No launch adds over 2³² to one place.
fn rounding_of_a_sum(element: Element) -> f64 {
    let precision = match element {
        Element::F64 => f64::MANTISSA_DIGITS,
        Element::F32 => f32::MANTISSA_DIGITS,
        Element::F16 => half::f16::MANTISSA_DIGITS,
        Element::Bf16 => half::bf16::MANTISSA_DIGITS,
        // No atomic adds narrower floats.
        _ => return 0.0,
    };
    let terms = f64::from((precision - 2).min(32)).exp2();
    terms.sqrt() / f64::from(precision).exp2()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tilespill_core::workload::argument::{Content, Pointer};
    use tilespill_store::captured::RecordedBuffer;

    #[test]
    fn tritons_scratch_memory_is_what_the_first_hidden_argument_points_to() {
        let pointer = |offset| Content::Pointer(Pointer { buffer: "b".into(), offset }).into();
        let buffer =
            RecordedBuffer { name: "b".into(), bytes: 4096, before: String::new(), after: String::new() };
        let recording = Recording { arguments: vec![pointer(2048), pointer(512)], buffers: vec![buffer] };
        let memory_use = |scratch_bytes| MemoryUse {
            variables: Vec::new(),
            may_hear_from_other_blocks: false,
            atomic_sums: Vec::new(),
            reads_its_grid_size: false,
            pure_outputs: Vec::new(),
            floats: Some(vec![Some(Element::F32)]),
            scratch_bytes,
        };
        assert_eq!(scratch(&recording, &memory_use(256)), Some((0, 512..768)));
        assert_eq!(scratch(&recording, &memory_use(0)), None);
        let tensors = written(&extents(&recording, 0), &[0; 4096], &[1; 4096], &memory_use(256));
        assert_eq!(
            Vec::from_iter(tensors.iter().map(|tensor| (tensor.range.start, tensor.range.end))),
            [(2048, 4096)]
        );
    }

    #[test]
    fn rounding_is_told_from_other_differences() {
        let tensor = WrittenTensor { range: 0..16, elements: GUESSES.to_vec() };
        let spread = |run: &[u8], recorded: &[u8]| {
            tensor.spread(&[run], recorded).map(|it| (it.element, it.tolerance))
        };
        let floats = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
        let (element, tolerance) =
            spread(&floats([1.0, 2.0, 4.0, 3.000_1]), &floats([1.0, 2.0, 4.0, 3.0])).unwrap();
        assert!(element == Element::F32 && tolerance > 3e-5 && tolerance < 1.3e-4, "{element:?} {tolerance}");
        assert_eq!(spread(&floats([1.0, 2.0, 4.0, 3.0]), &floats([1.0, 2.0, 3.0, 4.0])), None);
        // Such a float is also the lower half of a double.
        assert_eq!(spread(&floats([1.0, 2.0, 3.1, 4.0]), &floats([1.0, 2.0, 3.0, 4.0])), None);
        let known = WrittenTensor { range: 0..16, elements: vec![Element::F32] };
        assert!(known.spread(&[&floats([1.0, 2.0, 3.003, 4.0])], &floats([1.0, 2.0, 3.0, 4.0])).is_none());
        let halves = |value: f32| half::bf16::from_f32(value).to_le_bytes().repeat(8);
        assert_eq!(
            spread(&halves(1.016), &halves(1.0)).map(|(_, tolerance)| tolerance <= 1.0 / 32.0),
            Some(true)
        );
        assert_eq!(spread(&halves(1.1), &halves(1.0)), None);
        let integers = |values: [u32; 4]| values.map(u32::to_le_bytes).concat();
        assert_eq!(spread(&integers([1, 2, 4, 3]), &integers([1, 2, 3, 4])), None);
    }
}
