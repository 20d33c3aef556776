//! All that the processes of a program have in common while it is captured.

use super::budget::{Budget, DISPLACED, STEADY_FROM, Spent, why_passed_over};
use super::usage::{ProgramUsage, ShapeKey};
use super::{buffer_store::BufferStore, code::CapturedModule, image::Unpacked, pending::PendingRecording};
use crate::prospect;
use std::collections::HashMap;
use tilespill_core::Error;
use tilespill_ptx::Arch;
use tilespill_record::protocol::{Image, Offer, Shape};
use tilespill_store::{Folder, captured::Recording};

pub struct CaptureState<'a> {
    pub folder: &'a Folder,
    pub budget: &'a Budget,
    pub usage: ProgramUsage,
    /// By hash.
    pub codes: HashMap<String, CapturedModule>,
    /// The first thing that could not be written.
    pub cut_short: Option<String>,
    /// Whether a kernel went unrecorded for want of room in the budget.
    pub is_overspent: bool,
    buffers: BufferStore,
    promised_bytes: u64,
}

impl<'a> CaptureState<'a> {
    pub fn new(folder: &'a Folder, budget: &'a Budget) -> Self {
        Self {
            folder,
            budget,
            usage: ProgramUsage::default(),
            codes: HashMap::new(),
            cut_short: None,
            is_overspent: false,
            buffers: BufferStore::default(),
            promised_bytes: 0,
        }
    }

    /// Keeps an image's code, and gives its hash.
    pub fn add_code(&mut self, image: &Image, sm: u32) -> Result<String, String> {
        let unpacked = Unpacked::of(&image.bytes, Arch::plain(sm))
            .map_err(|why| format!("its module is unreadable: {why}"))?;
        let hash = unpacked.hash(&image.jit_options);
        if !self.codes.contains_key(&hash) {
            let code = CapturedModule::keep(image, unpacked, &hash, self.folder)
                .map_err(|error| self.note_unwritten(&error))?;
            self.codes.insert(hash.clone(), code);
        }
        Ok(hash)
    }

    /// Gives the error in words.
    pub fn note_unwritten(&mut self, error: &Error) -> String {
        self.cut_short.get_or_insert(error.one_line());
        error.one_line()
    }

    pub fn code_of(&self, key: &ShapeKey) -> Option<&CapturedModule> {
        self.codes.get(key.code.as_ref().ok()?)
    }

    pub fn add_kernel(&mut self, key: ShapeKey) -> usize {
        let has_ptx = self.code_of(&key).is_some_and(|code| code.source_of(&key.symbol).is_some());
        let index = self.usage.enter(key, has_ptx);
        let key = &self.usage.kernels[index].key;
        let code = self.code_of(key).filter(|_| has_ptx && self.budget.passes_over_clean_kernels);
        let figures = code.and_then(|code| code.figures_of(&key.symbol, self.folder));
        self.usage.kernels[index].may_be_passed_over = figures.as_ref().is_some_and(prospect::is_clean);
        if let Some(why) = self.budget.excludes(&self.usage.kernels[index]) {
            self.exclude(index, why);
        }
        index
    }

    pub fn exclude(&mut self, index: usize, why: String) {
        let kernel = &mut self.usage.kernels[index];
        kernel.why_not = Some(why);
        kernel.is_excluded = true;
    }

    /// Begins a recording, if this launch is wanted and there is room.
    pub fn start_recording(&mut self, index: usize, offer: Offer) -> Option<PendingRecording> {
        self.usage.note_arguments(index, &offer.arguments);
        let kernel = &self.usage.kernels[index];
        let could_be_steadier = !kernel.is_steady && offer.nth >= STEADY_FROM;
        if kernel.is_excluded
            || kernel.is_being_recorded
            || (kernel.recording.is_some() && !could_be_steadier)
        {
            return None;
        }
        // With clusters, a program of Triton's is several blocks of the grid.
        let Shape { grid, cluster, .. } = kernel.key.shape;
        let reach = self.code_of(&kernel.key).and_then(|code| code.reach.as_ref());
        let reach = reach.filter(|_| cluster.is_none_or(|sides| sides == [1; 3]));
        let reaches = reach.map(|reach| reach.in_launch(&offer.arguments, grid)).unwrap_or_default();
        let pending = PendingRecording::new(index, offer, &reaches);
        let room = if pending.spans.is_empty() {
            Err("none of its arguments points to the GPU's memory".into())
        } else if let Some(why) = why_passed_over(&self.usage, &pending) {
            Err(why)
        } else {
            let spent =
                Spent { usage: &self.usage, buffers: &self.buffers, promised_bytes: self.promised_bytes };
            let room = self.budget.make_room(index, pending.most_bytes(), spent);
            self.is_overspent |= !room.as_ref().is_ok_and(Vec::is_empty);
            room
        };
        match room {
            Ok(leaving) => {
                for other in leaving {
                    self.replace_recording(other, None);
                    self.usage.kernels[other].why_not = Some(DISPLACED.into());
                }
                self.usage.kernels[index].is_being_recorded = true;
                self.promised_bytes += pending.most_bytes();
                Some(pending)
            }
            Err(why) => {
                self.usage.kernels[index].why_not = Some(why);
                None
            }
        }
    }

    /// Stores one span's content. Gives the recording back while it needs more.
    pub fn add_content(&mut self, mut pending: PendingRecording, content: &[u8]) -> Option<PendingRecording> {
        match self.buffers.keep(content, self.folder) {
            Ok(file) => pending.files.push(file),
            Err(error) => {
                let why = self.note_unwritten(&error);
                self.exclude(pending.kernel, why);
                self.abandon(pending);
                return None;
            }
        }
        let Some(recording) = pending.recording() else { return Some(pending) };
        let kernel = &mut self.usage.kernels[pending.kernel];
        kernel.is_steady = pending.nth >= STEADY_FROM;
        // A loop often writes what its output holds already. Such a launch shows less than an earlier one did.
        let changed_earlier = kernel.recording.as_ref().map_or(0, Recording::changed_buffers);
        if recording.changed_buffers() >= changed_earlier {
            self.replace_recording(pending.kernel, Some(recording));
            pending.files.clear();
        }
        self.abandon(pending);
        None
    }

    /// Ends a recording, and releases the files that it still holds.
    pub fn abandon(&mut self, pending: PendingRecording) {
        self.buffers.release(&pending.files, self.folder);
        self.promised_bytes -= pending.most_bytes();
        self.usage.kernels[pending.kernel].is_being_recorded = false;
    }

    pub fn replace_recording(&mut self, index: usize, recording: Option<Recording>) {
        if let Some(earlier) = std::mem::replace(&mut self.usage.kernels[index].recording, recording) {
            self.buffers.release(&earlier.files(), self.folder);
        }
    }
}
