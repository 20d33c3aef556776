//! Times one launch between two events, from a cold L2, with the launch latency kept out.

use crate::device::{Fault, Sample};
use crate::driver::{self, During, Stream};
use crate::memory::{Mapped, Memory};
use crate::support::{STAMP_SLOTS, Support};
use cudarc::driver::CudaEvent;
use cudarc::driver::sys::CUevent_flags;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// How long the gate waits for the host at most.
const GATE_LIMIT_NS: u64 = 1_000_000_000;

pub struct Timer {
    stream: Stream,
    support: Rc<Support>,
    open: Mapped,
    stamps_before: Mapped,
    stamps_after: Mapped,
    flush: Memory,
    start: CudaEvent,
    stop: CudaEvent,
    done: CudaEvent,
    limit: Duration,
}

impl Timer {
    pub fn new(
        stream: &Stream,
        support: Rc<Support>,
        l2_bytes: usize,
        limit: Duration,
    ) -> driver::Result<Self> {
        let event =
            || stream.context().new_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).during("cuEventCreate");
        let timer = Self {
            stream: stream.clone(),
            support,
            open: Mapped::zeroed(stream, 1)?,
            stamps_before: Mapped::zeroed(stream, 2 * STAMP_SLOTS)?,
            stamps_after: Mapped::zeroed(stream, 2 * STAMP_SLOTS)?,
            // Twice its size, since a cache does not always evict its oldest lines.
            flush: Memory::zeroed(stream, 2 * l2_bytes)?,
            start: event()?,
            stop: event()?,
            done: event()?,
            limit,
        };
        // Kernels load at their first launch, and loading one behind the closed gate would block.
        timer.support.stamp(&timer.stamps_before)?;
        Ok(timer)
    }

    fn record(&self, event: &CudaEvent) -> driver::Result<()> {
        event.record(&self.stream).during("cuEventRecord")
    }

    /// Waits for all queued work, within the time limit.
    pub fn finish(&self) -> Result<(), Fault> {
        self.record(&self.done)?;
        let began = Instant::now();
        while !self.done.try_is_complete().during("cuEventQuery")? {
            if began.elapsed() > self.limit {
                let limit = self.limit.as_secs_f64();
                let why =
                    format!("the kernel ran past the limit of {limit} s; raise it with --launch-timeout");
                return Err(Fault::Lost(why));
            }
            std::thread::yield_now();
        }
        Ok(())
    }

    /// Times what `launch` queues. It must have run once before.
    pub fn time(&mut self, launch: impl FnOnce() -> Result<(), Fault>) -> Result<Sample, Fault> {
        for memory in [&self.open, &self.stamps_before, &self.stamps_after] {
            for word in memory.words() {
                word.store(0, SeqCst);
            }
        }
        let queued = self.queue_behind_the_gate(launch);
        self.open.words()[0].store(1, SeqCst);
        queued?;
        self.finish()?;
        let ms = self.start.elapsed_ms(&self.stop).during("cuEventElapsedTime")?;
        Ok(Sample { us: 1e3 * f64::from(ms), clock_mhz: self.clock_mhz() })
    }

    /// The gate holds the GPU until all of this is queued, so it then runs with no gaps.
    fn queue_behind_the_gate(&mut self, launch: impl FnOnce() -> Result<(), Fault>) -> Result<(), Fault> {
        self.support.gate(&self.open, GATE_LIMIT_NS)?;
        self.flush.set(0, self.flush.len())?;
        self.support.stamp(&self.stamps_before)?;
        self.record(&self.start)?;
        launch()?;
        self.record(&self.stop)?;
        self.support.stamp(&self.stamps_after)?;
        Ok(())
    }

    /// From the first SM that stamped both before and after the launch.
    fn clock_mhz(&self) -> Option<f64> {
        let read = |slot: &[AtomicU64]| (slot[0].load(SeqCst), slot[1].load(SeqCst));
        let before = self.stamps_before.words().chunks(2).map(read);
        let after = self.stamps_after.words().chunks(2).map(read);
        for ((first_ns, first_cycles), (last_ns, last_cycles)) in before.zip(after) {
            if first_ns != 0 && last_ns > first_ns && last_cycles > first_cycles {
                return Some(1e3 * (last_cycles - first_cycles) as f64 / (last_ns - first_ns) as f64);
            }
        }
        None
    }
}
