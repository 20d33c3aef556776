//! Records one launch: its arguments, and the memory that they point into, before it and after.

use super::driver::{Driver, Handle, Owner};
use super::gate::{Closed, Gate};
use super::launch::Launch;
use super::link::Link;
use super::sites::Site;
use crate::protocol::{Obstacle, Offer, Report, Span};
use std::time::Duration;

/// So much is held in the program's own memory at a time. It stays in the processor's cache on its way.
const CHUNK_BYTES: u64 = 1 << 20;
/// In a range that is mapped piece by piece, nothing says where a tensor ends. So much is taken after a pointer.
const REACH_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub driver: &'a Driver,
    pub link: &'a Link,
    pub gate: &'a Gate,
    pub context: Handle,
    pub patience: Duration,
}

/// A launch whose memory has been sent as it was before.
pub struct Snapshot<'a> {
    recorder: Recorder<'a>,
    spans: Vec<Span>,
    _closed: Closed<'a>,
}

impl<'a> Recorder<'a> {
    /// `None` if `tilespill` does not want this launch.
    pub fn begin(self, launch: &Launch, site: &Site, nth: u64) -> Result<Option<Snapshot<'a>>, Obstacle> {
        let closed = self.gate.close(self.patience)?;
        // SAFETY: the parameters are those of the launch's own kernel.
        let Some(arguments) = (unsafe { launch.arguments(&self.driver.parameters(site.entry)) }) else {
            return Ok(None);
        };
        let memory = self.memory_of(&arguments)?;
        let offer = Offer { site: site.number, nth, arguments, memory };
        let spans: Vec<Span> = self.link.ask(Report::Offer(offer)).unwrap_or_default();
        if spans.is_empty() {
            return Ok(None);
        }
        self.send_once_idle(&spans, Obstacle::Busy)?;
        Ok(Some(Snapshot { recorder: self, spans, _closed: closed }))
    }

    /// Any aligned word may be a pointer, also in a struct. A tensor map begins with the address of its tensor.
    fn memory_of(self, arguments: &[Vec<u8>]) -> Result<Vec<Span>, Obstacle> {
        let device = self.driver.device()?;
        let mut memory = Vec::new();
        for (index, argument) in (0..).zip(arguments) {
            for word in argument.as_chunks().0 {
                let address = u64::from_le_bytes(*word);
                match self.driver.owner(address, device) {
                    Owner::Nobody => {}
                    Owner::ThisGpu(reserved) => memory.extend(self.mapped_from(address, reserved)),
                    Owner::HostOrOtherGpu => return Err(Obstacle::ForeignMemory(index)),
                }
            }
        }
        Ok(memory)
    }

    /// The allocation at an address. PyTorch's expandable segments are many pieces in one reserved range.
    fn mapped_from(self, address: u64, reserved: Span) -> Option<Span> {
        let mut span = self.driver.piece_at(address)?;
        while span.end < reserved.end.min(address + REACH_BYTES)
            && let Some(next) = self.driver.piece_at(span.end)
        {
            span.end = next.end;
        }
        Some(span)
    }

    fn send_once_idle(self, spans: &[Span], if_late: fn(u64) -> Obstacle) -> Result<(), Obstacle> {
        if !self.driver.ends_within(self.context, self.patience)? {
            return Err(if_late(self.patience.as_millis() as u64));
        }
        for span in spans {
            for start in (span.start..span.end).step_by(CHUNK_BYTES as usize) {
                let chunk = Span { start, end: span.end.min(start + CHUNK_BYTES) };
                self.link.tell(Report::Content(self.driver.read(chunk)?));
            }
        }
        Ok(())
    }
}

impl Snapshot<'_> {
    /// For when the driver has accepted the launch.
    pub fn finish(self) -> Result<(), Obstacle> {
        self.recorder.send_once_idle(&self.spans, Obstacle::Unending)
    }
}
