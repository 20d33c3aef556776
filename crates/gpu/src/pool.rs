//! The memory behind workloads' buffers. The jobs of a group share it, as each may need gigabytes.
//!
//! A buffer that is only read is its *source*, filled once. A written one is a *working* buffer, which is
//! restored before every launch: from its source if it has one, and else to a constant.

use crate::driver::{self, Stream};
use crate::{device::Fault, memory::Memory, support::Support};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tilespill_core::workload::buffer::{Buffer, Fill, POISON, Role};
use tilespill_core::{error::At, workload::element::Element};

/// Large memory grows in steps of this many bytes, so that a sweep over sizes seldom allocates again.
const GROWTH: usize = 16 << 20;
const LEAST_BYTES: usize = 256;

/// What tells one source from another. With a random fill, a shorter buffer is the start of a longer one.
#[derive(PartialEq)]
struct ContentKey {
    /// Two inputs of one workload never share memory, which would spare the kernel some traffic.
    position: usize,
    element: Element,
    fill: Fill,
    folder: PathBuf,
}

struct InitialContent {
    key: ContentKey,
    memory: Memory,
    checksum: Vec<u8>,
}

/// Where a buffer of the workload at hand lies, as indices into the pool.
#[derive(Clone, Copy)]
enum Slot {
    Input { source: usize },
    Written { working: usize, source: Option<usize> },
}

pub struct Pool {
    stream: Stream,
    support: Rc<Support>,
    seed: u32,
    sources: Vec<Option<InitialContent>>,
    working: Vec<Option<Memory>>,
    /// For each buffer of the workload that was set up last.
    places: Vec<Slot>,
}

fn capacity_for(buffer: &Buffer) -> usize {
    let bytes = (buffer.bytes() as usize).max(LEAST_BYTES);
    bytes.next_power_of_two().min(bytes.next_multiple_of(GROWTH))
}

/// A file that must be exactly as long as its buffer.
pub fn recorded_bytes(folder: &Path, file: &str, buffer: &Buffer) -> Result<Vec<u8>, Fault> {
    let path = folder.join(file);
    let length = std::fs::metadata(&path).at("read", &path)?.len();
    if length != buffer.bytes() {
        let problem =
            format!("{file} has {length} bytes, and the buffer `{}` has {}", buffer.name, buffer.bytes());
        return Err(Fault::Refused(problem));
    }
    Ok(std::fs::read(&path).at("read", &path)?)
}

impl Pool {
    pub fn new(stream: &Stream, support: Rc<Support>, seed: u32) -> Self {
        Self {
            stream: stream.clone(),
            support,
            seed,
            sources: Vec::new(),
            working: Vec::new(),
            places: Vec::new(),
        }
    }

    pub fn release(&mut self) {
        self.sources.clear();
        self.working.clear();
        self.places.clear();
    }

    /// Gives each buffer memory, and queues what it takes for that to hold the buffer's first content.
    pub fn set_up(&mut self, buffers: &[Buffer], folder: &Path) -> Result<(), Fault> {
        self.places.clear();
        let mut written = 0;
        for (position, buffer) in buffers.iter().enumerate() {
            let source = match &buffer.fill {
                Some(Fill::Zeros) if buffer.is_written() => None,
                Some(fill) => {
                    let key = ContentKey {
                        position,
                        element: buffer.element,
                        fill: fill.clone(),
                        folder: folder.into(),
                    };
                    Some(self.source_for(key, buffer)?)
                }
                None => None,
            };
            let place = match source {
                Some(source) if !buffer.is_written() => Slot::Input { source },
                _ => Slot::Written { working: written, source },
            };
            if let Slot::Written { working, source } = place {
                self.restore(working, source, buffer)?;
                written += 1;
            }
            self.places.push(place);
        }
        Ok(())
    }

    /// The index of a source with this content, which is made if there is none that is long enough.
    fn source_for(&mut self, key: ContentKey, buffer: &Buffer) -> Result<usize, Fault> {
        let same = self.sources.iter().position(|held| held.as_ref().is_some_and(|held| held.key == key));
        if let Some(index) = same {
            if self.source(index).memory.len() as u64 >= buffer.bytes() {
                return Ok(index);
            }
            self.sources[index] = None;
        }
        let mut memory = Memory::zeroed(&self.stream, capacity_for(buffer))?;
        match &key.fill {
            Fill::Zeros => {}
            Fill::Random(values) => self.support.fill(&mut memory, key.element, *values, self.seed)?,
            Fill::Recorded(file) => memory.write(&recorded_bytes(&key.folder, file, buffer)?)?,
        }
        let checksum = self.support.checksum(&memory)?;
        self.sources.push(Some(InitialContent { key, memory, checksum }));
        Ok(self.sources.len() - 1)
    }

    fn restore(&mut self, working: usize, source: Option<usize>, buffer: &Buffer) -> driver::Result<()> {
        let bytes = buffer.bytes() as usize;
        if working == self.working.len() {
            self.working.push(None);
        }
        // Memory that is too short is freed before the longer one is allocated.
        let held = self.working[working].take().filter(|memory| memory.len() >= bytes);
        let mut memory = match held {
            Some(memory) => memory,
            None => Memory::zeroed(&self.stream, capacity_for(buffer))?,
        };
        match source {
            Some(source) => memory.copy_from(&self.source(source).memory, bytes)?,
            None if buffer.fill.is_none() && buffer.role == Role::Write => memory.set(POISON, bytes)?,
            None => memory.set(0, bytes)?,
        }
        self.working[working] = Some(memory);
        Ok(())
    }

    fn source(&self, index: usize) -> &InitialContent {
        self.sources[index].as_ref().expect("a place names a source that is held")
    }

    /// The memory of a buffer of the workload that was set up last.
    pub fn memory(&self, position: usize) -> &Memory {
        match self.places[position] {
            Slot::Input { source } => &self.source(source).memory,
            Slot::Written { working, .. } => self.working[working].as_ref().expect("it has been restored"),
        }
    }

    /// Whether that buffer holds the very bytes of a file. The file stays on the GPU, where a gigabyte is
    /// compared in a millisecond, since the variants of a kernel all have the same reference.
    pub fn holds(
        &mut self,
        position: usize,
        buffer: &Buffer,
        file: &str,
        folder: &Path,
    ) -> Result<bool, Fault> {
        let fill = Fill::Recorded(file.into());
        let key = ContentKey { position, element: buffer.element, fill, folder: folder.into() };
        let reference = self.source_for(key, buffer)?;
        Ok(self.support.are_same(
            self.memory(position),
            &self.source(reference).memory,
            buffer.bytes() as usize,
        )?)
    }

    /// Queues a copy from the first buffer, an input, to the second, which is written.
    pub fn copy_input_to_output(&mut self, bytes: usize) -> Result<(), Fault> {
        let [Slot::Input { source }, Slot::Written { working, .. }] = self.places[..] else {
            return Err(Fault::Refused("a copy needs one input and one output".into()));
        };
        let input = self.sources[source].as_ref().expect("a place names a source that is held");
        let output = self.working[working].as_mut().expect("it has been restored");
        Ok(output.copy_from(&input.memory, bytes)?)
    }

    /// The positions of the inputs that a launch has changed. They are dropped, to be filled afresh,
    /// so the workload must be set up again before its inputs are used.
    pub fn discard_changed_inputs(&mut self) -> driver::Result<Vec<usize>> {
        let mut changed = Vec::new();
        for (position, place) in self.places.iter().enumerate() {
            let Slot::Input { source } = *place else { continue };
            let held = self.source(source);
            if self.support.checksum(&held.memory)? != held.checksum {
                changed.push(position);
                self.sources[source] = None;
            }
        }
        Ok(changed)
    }
}
