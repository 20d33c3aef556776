//! Hears one process of the program that is captured.

use super::usage::ShapeKey;
use super::{jit_cubins::JitCubins, nodes::Nodes, pending::PendingRecording, state::CaptureState};
use crate::program::{Answer, Peer};
use std::collections::HashMap;
use std::sync::Mutex;
use tilespill_core::sync::lock;
use tilespill_record::protocol::{Execution, Gpu, Image, Launched, Obstacle, Offer, Report, Site};

/// After this many waits in vain in a row, something runs that never ends, and the program is held up no more.
const MOST_VAIN_WAITS: u32 = 3;
const NOT_SEEN: &str = "the loading of its module was not seen";

pub struct CapturedProcess<'l, 'a> {
    state: &'l Mutex<CaptureState<'a>>,
    images: HashMap<u32, Image>,
    /// The hash of each image's code on each architecture, or why it has none.
    codes: HashMap<(u32, u32), Result<String, String>>,
    /// These two give places in the usage.
    sites: HashMap<u32, usize>,
    calls: HashMap<u32, usize>,
    nodes: Nodes,
    pending: Option<PendingRecording>,
    /// What has come of the span that is due. Its memory is used again, since fresh pages cost more than the copy.
    content: Vec<u8>,
    vain_waits: u32,
    jit_cubins: JitCubins,
    /// The kernels whose cubin the JIT makes, each with its image's `loaded_before`.
    awaiting_jit: Vec<(usize, u32)>,
}

impl<'l, 'a> CapturedProcess<'l, 'a> {
    pub fn new(state: &'l Mutex<CaptureState<'a>>) -> Self {
        Self {
            state,
            images: HashMap::new(),
            codes: HashMap::new(),
            sites: HashMap::new(),
            calls: HashMap::new(),
            nodes: Nodes::default(),
            pending: None,
            content: Vec::new(),
            vain_waits: 0,
            jit_cubins: JitCubins::default(),
            awaiting_jit: Vec::new(),
        }
    }

    /// True if nothing can be said before its image is known.
    fn on_site(&mut self, site: Site) -> bool {
        let Site { number, name, image, shape, gpu: Gpu { name: gpu, sm } } = site;
        let mut state = lock(self.state);
        let mut code = Err(NOT_SEEN.into());
        let mut loaded_before = 0;
        if let Some(number) = image {
            let has_code = self.codes.contains_key(&(number, sm));
            let Some(image) =
                self.images.get_mut(&number).filter(|image| has_code || !image.bytes.is_empty())
            else {
                return true;
            };
            code = self.codes.entry((number, sm)).or_insert_with(|| state.add_code(image, sm)).clone();
            // It is sent again if a GPU of another architecture needs it.
            image.bytes = Vec::new();
            loaded_before = image.loaded_before;
        }
        let key = ShapeKey { symbol: name, code, gpu, sm, shape };
        let awaits_jit = state.code_of(&key).is_some_and(|code| code.cubin.is_none());
        let index = state.add_kernel(key);
        self.sites.insert(number, index);
        if awaits_jit {
            self.awaiting_jit.push((index, loaded_before));
        }
        false
    }

    fn on_launch(&mut self, launched: &Launched) {
        let Some(&index) = self.sites.get(&launched.site) else { return };
        let usage = &mut lock(self.state).usage;
        if let Some(call) = launched.call {
            usage.count_call(index);
            self.calls.insert(call, index);
        } else {
            self.nodes.add(index, launched.node, usage);
        }
    }

    fn on_execution(&mut self, execution: &Execution) {
        let usage = &mut lock(self.state).usage;
        let index = match &execution.node {
            Some(node) => self.nodes.kernel_of(node).inspect(|&index| usage.count_call(index)),
            None => self.calls.remove(&execution.call),
        };
        match (index, execution.nanoseconds) {
            (Some(index), Some(nanoseconds)) => usage.kernels[index].add_time(nanoseconds),
            (None, Some(nanoseconds)) => usage.other_nanoseconds += nanoseconds,
            (_, None) => {}
        }
    }

    fn on_offer(&mut self, offer: Offer) -> Option<&PendingRecording> {
        let index = *self.sites.get(&offer.site)?;
        let mut state = lock(self.state);
        if self.vain_waits >= MOST_VAIN_WAITS {
            state.usage.kernels[index]
                .why_not
                .get_or_insert("other work kept the GPU busy throughout".into());
            return None;
        }
        self.pending = state.start_recording(index, offer);
        self.content.clear();
        self.pending.as_ref()
    }

    fn on_content(&mut self, chunk: &[u8]) {
        self.vain_waits = 0;
        if self.pending.is_none() {
            return;
        }
        self.content.extend_from_slice(chunk);
        if let Some(pending) =
            self.pending.take_if(|pending| self.content.len() as u64 >= pending.bytes_due())
        {
            self.pending = lock(self.state).add_content(pending, &self.content);
            self.content.clear();
        }
    }

    fn on_obstacle(&mut self, site: u32, obstacle: &Obstacle) {
        let Some(&index) = self.sites.get(&site) else { return };
        let mut state = lock(self.state);
        if let Some(pending) = self.pending.take_if(|pending| pending.kernel == index) {
            state.abandon(pending);
        }
        self.vain_waits += u32::from(matches!(obstacle, Obstacle::Busy(_)));
        let why = crate::program::in_words(obstacle);
        match obstacle {
            _ if state.usage.kernels[index].is_excluded => {}
            Obstacle::Unending(_) | Obstacle::ForeignMemory(_) => {
                // Alone, it might wait for ever, whatever an earlier launch of it did.
                state.replace_recording(index, None);
                state.exclude(index, why);
            }
            _ => state.usage.kernels[index].why_not = Some(why),
        }
    }
}

impl Peer for CapturedProcess<'_, '_> {
    fn hear(&mut self, report: Report) -> Answer {
        match report {
            Report::Site(site) => return Answer::WantsImage(self.on_site(site)),
            Report::Offer(offer) => {
                return Answer::Spans(
                    self.on_offer(offer).map(|pending| pending.spans.clone()).unwrap_or_default(),
                );
            }
            Report::Image(image) => drop(self.images.insert(image.number, image)),
            Report::Loaded(cubin) => self.jit_cubins.add(cubin),
            Report::Launched(launched) => self.on_launch(&launched),
            Report::NodeCopied(copy) => self.nodes.copy(copy),
            Report::Refused(call) => {
                if let Some(index) = self.calls.remove(&call) {
                    lock(self.state).usage.kernels[index].calls -= 1;
                }
            }
            Report::Ran(executions) => executions.iter().for_each(|execution| self.on_execution(execution)),
            Report::Content(chunk) => self.on_content(&chunk),
            Report::Skipped(skipped) => self.on_obstacle(skipped.site, &skipped.obstacle),
            Report::OccupancyAsked(symbol) => drop(lock(self.state).usage.occupancy_asked.insert(symbol)),
            Report::Hello(_) | Report::Trouble(_) | Report::Loading(_) | Report::Replaced(_) => {}
        }
        Answer::Nothing
    }

    fn part(mut self) {
        let state = &mut *lock(self.state);
        if let Some(pending) = self.pending {
            state.usage.kernels[pending.kernel].why_not =
                Some("the program ended while it was recorded".into());
            state.abandon(pending);
        }
        for (index, loaded_before) in self.awaiting_jit {
            let ShapeKey { symbol, code: hash, .. } = &state.usage.kernels[index].key;
            let code = hash.as_ref().ok().and_then(|hash| state.codes.get_mut(hash));
            if let Some(code) = code.filter(|code| code.cubin.is_none())
                && let Some(cubin) = self.jit_cubins.take(symbol, loaded_before)
                && let Err(error) = code.add_cubin(&cubin, state.folder)
            {
                let why = state.note_unwritten(&error);
                state.exclude(index, why);
            }
        }
    }
}
