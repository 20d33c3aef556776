//! Times one launch between two events, from a cold L2, with the launch latency kept out.

use super::driver::{Event, Mapped, Memory, Result};
use super::kernel::{Function, Module, Shape};
use super::{Fault, GpuInfo, Sample};
use std::time::Duration;

/// How long the gate waits for the host at most.
const GATE_LIMIT_NS: u64 = 1_000_000_000;
/// The slots that `stamp` writes, two words each.
const STAMP_SLOTS: usize = 256;

pub struct Timer {
    gate: Function,
    stamp: Function,
    open: Mapped,
    stamps: [Mapped; 2],
    flush: Memory,
    events: [Event; 3],
    sms: u32,
    limit: Duration,
}

impl Timer {
    pub fn new(support: &Module, gpu: &GpuInfo, limit: Duration) -> Result<Self> {
        let timer = Self {
            gate: support.function("gate")?,
            stamp: support.function("stamp")?,
            open: Mapped::new(1)?,
            stamps: [Mapped::new(2 * STAMP_SLOTS)?, Mapped::new(2 * STAMP_SLOTS)?],
            // Twice its size, since a cache does not always evict its oldest lines.
            flush: Memory::new(2 * gpu.l2_bytes)?,
            events: [Event::new()?, Event::new()?, Event::new()?],
            sms: gpu.sms,
            limit,
        };
        // Kernels load at their first launch, and loading one behind the closed gate would block.
        timer.flush.set_words(0, timer.flush.bytes)?;
        timer.stamp(0).map(|()| timer)
    }

    fn stamp(&self, which: usize) -> Result<()> {
        self.stamp.launch(Shape::linear(self.sms, 1), &[self.stamps[which].address.into()])
    }

    /// Waits for all queued work, within the time limit.
    pub fn finish(&self) -> std::result::Result<(), Fault> {
        self.events[2].record()?;
        if self.events[2].reached_within(self.limit)? {
            return Ok(());
        }
        let limit = self.limit.as_secs_f64();
        Err(Fault::Lost(format!(
            "the kernel ran past the limit of {limit} s; raise it with --launch-timeout"
        )))
    }

    /// Times what `launch` queues. It must have run once before.
    pub fn time(
        &self,
        launch: impl FnOnce() -> std::result::Result<(), Fault>,
    ) -> std::result::Result<Sample, Fault> {
        let [start, stop, _] = &self.events;
        self.stamps.iter().chain([&self.open]).for_each(|memory| memory.fill(0));
        // The gate holds the GPU until all of this is queued, so it then runs with no gaps.
        let queue = || -> std::result::Result<(), Fault> {
            self.gate.launch(Shape::linear(1, 1), &[self.open.address.into(), GATE_LIMIT_NS.into()])?;
            self.flush.set_words(0, self.flush.bytes)?;
            self.stamp(0)?;
            start.record()?;
            launch()?;
            stop.record()?;
            Ok(self.stamp(1)?)
        };
        let queued = queue();
        self.open.fill(1);
        queued.and_then(|()| self.finish())?;
        Ok(Sample { us: stop.microseconds_since(start)?, clock_mhz: self.clock_mhz() })
    }

    fn clock_mhz(&self) -> Option<f64> {
        (0..STAMP_SLOTS).find_map(|slot| {
            let [before, after] =
                [0, 1].map(|which| (self.stamps[which].get(2 * slot), self.stamps[which].get(2 * slot + 1)));
            (before.0 != 0 && after.0 > before.0 && after.1 > before.1)
                .then(|| 1e3 * (after.1 - before.1) as f64 / (after.0 - before.0) as f64)
        })
    }
}
