//! A recording that is under way: from a launch's bytes to its arguments and buffers.

use std::ops::Range;
use tilespill_core::workload::argument::{Argument, Content, Field, Pointer};
use tilespill_record::protocol::{Offer, Span};
use tilespill_store::captured::{RecordedBuffer, Recording};

/// That of `cudaMalloc`. A span that starts at a multiple of it leaves every pointer as aligned in a replay as it was.
const ALIGNMENT: u64 = 256;

pub struct PendingRecording {
    /// The kernel's place in the usage.
    pub kernel: usize,
    pub nth: u64,
    arguments: Vec<Vec<u8>>,
    /// In order, and apart.
    pub spans: Vec<Span>,
    /// The artifact of each span before the launch, and then after it, as far as they have come.
    pub files: Vec<String>,
}

fn length(span: Span) -> u64 {
    span.end - span.start
}

impl PendingRecording {
    /// `reaches` bound what the kernel touches through its first arguments. Of any other, the whole allocation is recorded.
    pub fn new(kernel: usize, offer: Offer, reaches: &[Option<Range<i64>>]) -> Self {
        let Offer { nth, arguments, memory, .. } = offer;
        let allocations = joined(memory);
        let mut spans = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let reach = reaches.get(position).and_then(Option::as_ref);
            for address in argument.as_chunks().0.iter().copied().map(u64::from_le_bytes) {
                let allocation = allocations.iter().find(|span| (span.start..span.end).contains(&address));
                spans.extend(
                    allocation.map(|&whole| reach.map_or(whole, |reach| part_of(whole, address, reach))),
                );
            }
        }
        Self { kernel, nth, arguments, spans: joined(spans), files: Vec::new() }
    }

    /// What it takes on disk if the launch changes every buffer.
    pub fn most_bytes(&self) -> u64 {
        2 * self.spans.iter().copied().map(length).sum::<u64>()
    }

    /// The bytes of the span whose artifact is to be added to `files` next.
    pub fn bytes_due(&self) -> u64 {
        length(self.spans[self.files.len() % self.spans.len()])
    }

    /// `None` while content is still to come.
    pub fn recording(&self) -> Option<Recording> {
        let (before, after) = self.files.split_at_checked(self.spans.len())?;
        if after.len() < before.len() {
            return None;
        }
        let mut buffers = Vec::new();
        for (index, &span) in self.spans.iter().enumerate() {
            let (before, after) = (before[index].clone(), after[index].clone());
            buffers.push(RecordedBuffer { name: name_of(index), bytes: length(span), before, after });
        }
        Some(Recording {
            arguments: self.arguments.iter().map(|bytes| self.argument(bytes)).collect(),
            buffers,
        })
    }

    /// Its bytes, with a pointer in place of each word that points into a span.
    fn argument(&self, bytes: &[u8]) -> Argument {
        let mut plain = bytes.to_vec();
        let mut pointers = Vec::new();
        for (at, word) in (0..).step_by(8).zip(plain.as_chunks_mut().0) {
            if let Some(pointer) = self.pointer_to(u64::from_le_bytes(*word)) {
                pointers.push(Field { at, content: Content::Pointer(pointer) });
                *word = [0; 8];
            }
        }
        let mut fields = vec![Field { at: 0, content: Content::Bytes(plain) }];
        fields.append(&mut pointers);
        Argument { size: bytes.len() as u32, fields }
    }

    /// A pointer may also mark a buffer's end.
    fn pointer_to(&self, address: u64) -> Option<Pointer> {
        let index = self.spans.iter().rposition(|span| (span.start..=span.end).contains(&address))?;
        Some(Pointer { buffer: name_of(index), offset: address - self.spans[index].start })
    }
}

/// It holds `address` itself.
fn part_of(allocation: Span, address: u64, reach: &Range<i64>) -> Span {
    let [start, end] = [reach.start, reach.end.max(1)]
        .map(|offset| address.saturating_add_signed(offset).clamp(allocation.start, allocation.end));
    Span {
        start: allocation.start.max(start - start % ALIGNMENT),
        end: allocation.end.min(end.next_multiple_of(ALIGNMENT)),
    }
}

fn name_of(index: usize) -> String {
    format!("allocation {index}")
}

/// Spans that overlap become one, so that pointers which alias still do.
fn joined(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable();
    let mut joined: Vec<Span> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if span.start < last.end => last.end = last.end.max(span.end),
            _ => joined.push(span),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_keep_their_places_in_their_allocations() {
        let memory =
            [(512, 520), (256, 260), (258, 264), (520, 524)].map(|(start, end)| Span { start, end }).into();
        let words = [258_u64, 7, 520, 524, 512].map(u64::to_le_bytes).concat();
        let mut pending = PendingRecording::new(
            0,
            Offer { site: 0, nth: 1, arguments: vec![words, vec![1, 2]], memory },
            &[],
        );
        for (bytes, file) in [(8, "a"), (8, "b"), (4, "c"), (8, "a"), (8, "B"), (4, "c")] {
            assert!(pending.recording().is_none());
            assert_eq!(pending.bytes_due(), bytes);
            pending.files.push(file.into());
        }
        let recording = pending.recording().unwrap();
        let places =
            |buffer| recording.pointers_into(buffer).iter().map(|it| (it.at, it.offset)).collect::<Vec<_>>();
        assert_eq!(places("allocation 0"), [(0, 2)]);
        assert_eq!(places("allocation 2"), [(16, 0), (24, 4)]);
        assert_eq!(recording.changed_buffers(), 1);
    }

    #[test]
    fn of_a_segment_only_what_the_kernel_reaches_is_recorded() {
        let spans = |reaches: &[Option<Range<i64>>]| {
            let arguments = [1024_u64, 4100, 4608].map(|address| address.to_le_bytes().to_vec()).into();
            let offer = Offer { site: 0, nth: 1, arguments, memory: vec![Span { start: 512, end: 9000 }; 3] };
            Vec::from_iter(
                PendingRecording::new(0, offer, reaches).spans.iter().map(|span| (span.start, span.end)),
            )
        };
        assert_eq!(
            spans(&[Some(0..0), Some(0..100), Some(0..256)]),
            [(1024, 1280), (4096, 4352), (4608, 4864)]
        );
        assert_eq!(spans(&[Some(-9999..4), Some(0..600), Some(0..i64::MAX)]), [(512, 1280), (4096, 9000)]);
        assert_eq!(spans(&[Some(0..4), None, Some(0..4)]), [(512, 9000)]);
        assert_eq!(spans(&[Some(0..4), Some(0..4)]), [(512, 9000)]);
    }
}
