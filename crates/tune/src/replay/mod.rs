//! Has the original reproduce its recording, and finds out how closely any build can be held to it.

pub mod baseline;
pub mod memory_use;
pub mod replayer;
mod tensors;

use memory_use::MemoryUse;
use tensors::{WrittenTensor, extents};
use tilespill_core::workload::buffer::{Expectation, Fill, POISON, Reference, Role};
use tilespill_core::{GpuInfo, Result, Scratch, workload::Workload, workload::check::is_met};
use tilespill_gpu::device::{Device, Fault, Job, KernelJob};
use tilespill_gpu::isolated::Isolated;
use tilespill_ptx::Arch;
use tilespill_store::captured::{Capture, CapturedKernel, Recording};
use tilespill_store::{BUFFER, Folder, Row, Status};

/// How often the original is run to see whether it repeats itself.
const RUNS: usize = 4;
const KEY: usize = 0;
const CHANGED_NOTHING: &str = "its recorded launch changed no buffer that an argument points to, so a wrong \
                               variant would pass too. It may write through pointers inside a buffer";

/// One recorded kernel, and the workload that it is replayed on.
pub struct Replay<'a> {
    recording: &'a Recording,
    pub memory_use: MemoryUse,
    pub job: KernelJob,
    folder: &'a Folder,
}

#[derive(Debug, thiserror::Error)]
pub enum NotReplayed {
    #[error("it was recorded on {there}, and this GPU is {here}")]
    OtherGpu { there: Arch, here: Arch },
    #[error("it was not recorded: {0}")]
    NotRecorded(String),
    #[error("it is not replayable: {0}")]
    NotReplayable(String),
}

/// Gives each untimed kernel of a capture a workload that it reproduces, or says in its row that there is none.
pub fn settle_untimed(
    capture: &Capture,
    folder: &Folder,
    device: &mut Isolated,
    gpu: &GpuInfo,
) -> Result<()> {
    for kernel in &capture.kernels {
        if let Some(mut row) = folder.row(&kernel.identity.id).filter(|row| !row.timing.is_known()) {
            let outcome = Replay::of(kernel, &row, folder, device, gpu);
            record(outcome.as_ref(), &mut row, folder)?;
        }
    }
    device.release();
    Ok(())
}

/// Stores in a kernel's row what its replay came to, if that was tried.
pub fn record(outcome: Result<&Replay<'_>, &NotReplayed>, row: &mut Row, folder: &Folder) -> Result<()> {
    match outcome {
        Ok(replay) => {
            row.workload = Some(folder.artifacts().keep_own_workload(&replay.job.workload)?);
            row.status = Status::Ok;
            row.message = None;
        }
        Err(why @ NotReplayed::NotReplayable(_)) => {
            row.workload = None;
            row.stop(Status::Unsupported, why);
        }
        Err(_) => return Ok(()),
    }
    folder.record(row)
}

impl<'a> Replay<'a> {
    /// With a workload that the original reproduces on this GPU.
    pub fn of(
        kernel: &'a CapturedKernel,
        row: &Row,
        folder: &'a Folder,
        device: &mut Isolated,
        gpu: &GpuInfo,
    ) -> Result<Self, NotReplayed> {
        if !row.target.is_some_and(|target| target.cubin_loads_on(gpu.arch)) {
            return Err(NotReplayed::OtherGpu { there: row.point.arch, here: gpu.arch });
        }
        let (Some(recording), Some(cubin)) = (&kernel.recording, row.cubin.clone()) else {
            return Err(NotReplayed::NotRecorded(kernel.message.clone().unwrap_or_default()));
        };
        let job = KernelJob {
            folder: folder.root.clone(),
            cubin,
            symbol: kernel.identity.symbol.clone(),
            workload: recording.workload(kernel.identity.launch),
        };
        let mut replay = Self { recording, memory_use: MemoryUse::of(kernel, row, folder), job, folder };
        // Only one shape's buffers lie on the GPU at a time.
        device.release();
        replay.settle(device).map_err(NotReplayed::NotReplayable)?;
        Ok(replay)
    }

    /// Fails with the reason why the kernel is not replayable.
    fn settle(&mut self, device: &mut Isolated) -> Result<(), String> {
        let files = [self.recording.files(), vec![self.job.cubin.clone()]].concat();
        if let Some(file) = files.iter().find(|file| !self.folder.is_intact(file)) {
            return Err(format!("{file} is missing or has changed; capture the program again"));
        }
        if let Some((position, scratch)) = tensors::scratch(self.recording, &self.memory_use) {
            self.as_output(position).scratch = Some(scratch);
        }
        if self.changed_nothing()? {
            self.uncover_outputs(device)?;
        }
        match (0..RUNS).try_for_each(|_| self.check(device)) {
            Err(Fault::WrongResult(_)) => {
                self.allow_for_its_spread(device)?;
                self.check(device).map_err(|fault| self.explain(&fault))
            }
            other => other.map_err(|fault| self.explain(&fault)),
        }
    }

    /// Whether the original gave the recorded bits in every run.
    pub fn is_exact(&self) -> bool {
        self.job
            .workload
            .buffers
            .iter()
            .flat_map(|buffer| &buffer.expect)
            .all(|expect| expect.parts.is_empty())
    }

    /// The workload for variants that round differently: floats may differ by `tolerance`, or by the spread.
    pub fn workload_within(&self, tolerance: f64) -> Result<Workload, String> {
        let mut workload = self.job.workload.clone();
        for (position, buffer) in workload.buffers.iter_mut().enumerate() {
            let Some(expect) = &mut buffer.expect else { continue };
            let (tensors, _) = self.written_in(position)?;
            let spreads = std::mem::take(&mut expect.parts);
            for mut part in tensors.iter().filter_map(|tensor| tensor.within(tolerance)) {
                let spread = spreads.iter().find(|spread| spread.start == part.start);
                part.tolerance = tolerance.max(spread.map_or(0.0, |spread| spread.tolerance));
                expect.parts.push(part);
            }
        }
        Ok(workload)
    }

    fn check(&self, device: &mut Isolated) -> Result<(), Fault> {
        let checked = device.prepare(KEY, &Job::Kernel(Box::new(self.job.clone())))?;
        match checked.inputs_written.first() {
            Some(input) => Err(Fault::WrongResult(format!("it wrote {input}"))),
            None => Ok(()),
        }
    }

    /// No value of the program's data is quoted, since this goes into reports.
    fn explain(&self, fault: &Fault) -> String {
        let what = match fault {
            Fault::Refused(why) => return why.clone(),
            Fault::WrongResult(_) => "alone it does not give the recorded output".into(),
            Fault::Lost(why) => format!("alone it fails ({why})"),
        };
        match self.memory_use.variables_in_words() {
            Some(variables) => format!("{what}; it uses {variables}, which a recording does not hold"),
            None => format!("{what}; most likely it follows pointers that lie inside its buffers"),
        }
    }

    fn read(&self, file: &str, position: usize) -> Result<Vec<u8>, String> {
        let bytes = self.folder.artifacts().read(file).map_err(|error| error.one_line())?;
        let is_whole = bytes.len() as u64 == self.recording.buffers[position].bytes;
        if is_whole {
            Ok(bytes)
        } else {
            Err(format!("{file} is not as long as capture.json says; capture the program again"))
        }
    }

    /// The tensors that the launch wrote in a buffer, and the buffer's right content.
    fn written_in(&self, position: usize) -> Result<(Vec<WrittenTensor>, Vec<u8>), String> {
        let recorded = &self.recording.buffers[position];
        let before = match &self.job.workload.buffers[position].fill {
            Some(Fill::Recorded(file)) => self.read(file, position)?,
            _ => self.read(&recorded.before, position)?,
        };
        let after = self.read(&recorded.after, position)?;
        Ok((tensors::written(&extents(self.recording, position), &before, &after, &self.memory_use), after))
    }

    /// The launch wrote what its outputs held already. So they are poisoned, as far as it then restores them.
    fn uncover_outputs(&mut self, device: &mut Isolated) -> Result<(), String> {
        let in_words = |error: tilespill_core::Error| error.one_line();
        let scratch = Scratch::new().map_err(in_words)?;
        let mut poisoned = Vec::new();
        for (position, recorded) in self.recording.buffers.iter().enumerate() {
            let mut outputs = extents(self.recording, position);
            outputs.retain(|extent| {
                extent.pointers.iter().all(|place| self.memory_use.pure_outputs.contains(place))
            });
            if outputs.is_empty() {
                continue;
            }
            let mut content = self.read(&recorded.before, position)?;
            for output in outputs {
                content[output.range].fill(POISON);
            }
            let file = scratch.write(&position.to_string(), &content).map_err(in_words)?;
            self.start_from(position, file.to_string_lossy().into_owned());
            poisoned.push((position, content));
        }
        if poisoned.is_empty() {
            return Err(CHANGED_NOTHING.into());
        }

        let outputs = device.outputs(&self.job).map_err(|fault| self.explain(&fault))?;
        let mut has_written = false;
        for (position, mut content) in poisoned {
            let recorded = self.read(&self.recording.buffers[position].after, position)?;
            for ((first, &left), &right) in content.iter_mut().zip(&outputs[&position]).zip(&recorded) {
                // It is no part of the output, and so belongs to some other tensor.
                if left == POISON {
                    *first = right;
                }
            }
            has_written |= content != recorded;
            self.start_from(position, self.folder.artifacts().keep(&content, BUFFER).map_err(in_words)?);
        }
        if has_written { Ok(()) } else { Err(CHANGED_NOTHING.into()) }
    }

    fn start_from(&mut self, position: usize, file: String) {
        self.as_output(position);
        self.job.workload.buffers[position].fill = Some(Fill::Recorded(file));
    }

    /// Makes a buffer one that is restored and checked, if it is not.
    fn as_output(&mut self, position: usize) -> &mut Expectation {
        let buffer = &mut self.job.workload.buffers[position];
        let after = self.recording.buffers[position].after.clone();
        buffer.role = Role::ReadWrite;
        buffer.expect.get_or_insert(Expectation::exactly(Reference::Recorded(after)))
    }

    /// Scratch memory aside.
    fn changed_nothing(&self) -> Result<bool, String> {
        for (position, recorded) in
            self.recording.buffers.iter().enumerate().filter(|(_, it)| it.has_changed())
        {
            let buffer = &self.job.workload.buffers[position];
            let has_scratch = buffer.expect.as_ref().is_some_and(|expect| expect.scratch.is_some());
            if !has_scratch {
                return Ok(false);
            }
            let (before, after) =
                (self.read(&recorded.before, position)?, self.read(&recorded.after, position)?);
            if !is_met(&before, &after, buffer, 0.0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Sums through atomics come in another order in each run. Each tensor is then held to its own spread.
    fn allow_for_its_spread(&mut self, device: &mut Isolated) -> Result<(), String> {
        let runs: Result<Vec<_>, Fault> = (0..RUNS).map(|_| device.outputs(&self.job)).collect();
        let runs = runs.map_err(|fault| self.explain(&fault))?;
        let repeats_itself = runs.iter().all(|run| *run == runs[0]);
        let mismatch = self.explain(&Fault::WrongResult(String::new()));
        // With atomics, it may be only the program's run that had another order.
        if repeats_itself && !self.memory_use.may_hear_from_other_blocks {
            return Err(mismatch);
        }
        let why_not = if repeats_itself {
            &mismatch
        } else {
            "its output differs from run to run by more than rounding"
        };
        for &position in runs[0].keys() {
            let (tensors, recorded) = self.written_in(position)?;
            let contents: Vec<&[u8]> = runs.iter().map(|run| &run[&position][..]).collect();
            let mut parts = Vec::new();
            for tensor in tensors {
                let part = tensor.spread(&contents, &recorded).ok_or(why_not)?;
                if part.tolerance > 0.0 {
                    parts.push(part);
                }
            }
            if let Some(expect) = &mut self.job.workload.buffers[position].expect {
                expect.parts = parts;
            }
        }
        Ok(())
    }
}
