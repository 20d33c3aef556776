//! All that the processes of a program have in common while it is captured.

use super::budget::{Budget, DISPLACED, STEADY_FROM, Spent};
use super::usage::{Key, Usage};
use super::{code::Code, image::Unpacked, shelf::Shelf, taking::Taking};
use std::collections::HashMap;
use tilespill_core::Error;
use tilespill_ptx::Arch;
use tilespill_record::protocol::{Image, Offer};
use tilespill_store::{Folder, captured::Recording};

pub struct Ledger<'a> {
    pub folder: &'a Folder,
    pub budget: &'a Budget,
    pub usage: Usage,
    /// By hash.
    pub codes: HashMap<String, Code>,
    /// The first thing that could not be written.
    pub cut_short: Option<String>,
    /// Whether a kernel went unrecorded for want of room in the budget.
    pub is_overspent: bool,
    shelf: Shelf,
    promised_bytes: u64,
}

impl<'a> Ledger<'a> {
    pub fn new(folder: &'a Folder, budget: &'a Budget) -> Self {
        let (usage, codes, shelf) = Default::default();
        Self { folder, budget, usage, codes, cut_short: None, is_overspent: false, shelf, promised_bytes: 0 }
    }

    /// Keeps an image's code, and gives its hash.
    pub fn add_code(&mut self, image: &Image, sm: u32) -> Result<String, String> {
        let unpacked = Unpacked::of(&image.bytes, Arch::plain(sm))
            .map_err(|why| format!("its module is unreadable: {why}"))?;
        let hash = unpacked.hash(&image.jit_options);
        if !self.codes.contains_key(&hash) {
            let code = Code::keep(image, unpacked, &hash, self.folder)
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

    pub fn code_of(&self, key: &Key) -> Option<&Code> {
        self.codes.get(key.code.as_ref().ok()?)
    }

    pub fn add_kernel(&mut self, key: Key) -> usize {
        let has_ptx = self.code_of(&key).is_some_and(|code| code.source_of(&key.symbol).is_some());
        let index = self.usage.enter(key, has_ptx);
        if let Some(why) = self.budget.excludes(&self.usage.kernels[index]) {
            self.give_up_on(index, why);
        }
        index
    }

    pub fn give_up_on(&mut self, index: usize, why: String) {
        let kernel = &mut self.usage.kernels[index];
        kernel.why_not = Some(why);
        kernel.is_hopeless = true;
    }

    /// Begins a recording, if this launch is wanted and there is room.
    pub fn consider(&mut self, index: usize, offer: Offer) -> Option<Taking> {
        self.usage.note_arguments(index, &offer.arguments);
        let kernel = &self.usage.kernels[index];
        let could_be_steadier = !kernel.is_steady && offer.nth >= STEADY_FROM;
        if kernel.is_hopeless
            || kernel.is_being_recorded
            || (kernel.recording.is_some() && !could_be_steadier)
        {
            return None;
        }
        let taking = Taking::new(index, offer);
        let room = if taking.spans.is_empty() {
            Err("none of its arguments points to the GPU's memory".into())
        } else {
            let spent = Spent { usage: &self.usage, shelf: &self.shelf, promised_bytes: self.promised_bytes };
            let room = self.budget.make_room(index, taking.most_bytes(), spent);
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
                self.promised_bytes += taking.most_bytes();
                Some(taking)
            }
            Err(why) => {
                self.usage.kernels[index].why_not = Some(why);
                None
            }
        }
    }

    /// Stores one span's content. Gives the recording back while it needs more.
    pub fn add_content(&mut self, mut taking: Taking, content: &[u8]) -> Option<Taking> {
        match self.shelf.keep(content, self.folder) {
            Ok(file) => taking.files.push(file),
            Err(error) => {
                let why = self.note_unwritten(&error);
                self.give_up_on(taking.kernel, why);
                self.abandon(taking);
                return None;
            }
        }
        let Some(recording) = taking.recording() else { return Some(taking) };
        let kernel = &mut self.usage.kernels[taking.kernel];
        kernel.is_steady = taking.nth >= STEADY_FROM;
        // A loop often writes what its output holds already. Such a launch shows less than an earlier one did.
        let changed_earlier = kernel.recording.as_ref().map_or(0, Recording::changed_buffers);
        if recording.changed_buffers() >= changed_earlier {
            self.replace_recording(taking.kernel, Some(recording));
            taking.files.clear();
        }
        self.abandon(taking);
        None
    }

    /// Ends a recording, and releases the files that it still holds.
    pub fn abandon(&mut self, taking: Taking) {
        self.shelf.release(&taking.files, self.folder);
        self.promised_bytes -= taking.most_bytes();
        self.usage.kernels[taking.kernel].is_being_recorded = false;
    }

    pub fn replace_recording(&mut self, index: usize, recording: Option<Recording>) {
        if let Some(earlier) = std::mem::replace(&mut self.usage.kernels[index].recording, recording) {
            self.shelf.release(&earlier.files(), self.folder);
        }
    }
}
