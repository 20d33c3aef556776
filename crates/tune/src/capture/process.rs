//! Hears one process of the program that is captured.

use super::{jit_cubins::JitCubins, ledger::Ledger, nodes::Nodes, taking::Taking, usage::Key};
use crate::program::{Answer, Peer};
use std::collections::HashMap;
use std::sync::Mutex;
use tilespill_core::sync::lock;
use tilespill_record::protocol::{Execution, Gpu, Image, Launched, Obstacle, Offer, Report, Site};

/// After this many waits in vain in a row, something runs that never ends, and the program is held up no more.
const MOST_VAIN_WAITS: u32 = 3;
const NOT_SEEN: &str = "the loading of its module was not seen";

pub struct Process<'l, 'a> {
    ledger: &'l Mutex<Ledger<'a>>,
    images: HashMap<u32, Image>,
    /// The hash of each image's code on each architecture, or why it has none.
    codes: HashMap<(u32, u32), Result<String, String>>,
    /// These two give places in the usage.
    sites: HashMap<u32, usize>,
    calls: HashMap<u32, usize>,
    nodes: Nodes,
    taking: Option<Taking>,
    /// What has come of the span that is due. Its memory is used again, since fresh pages cost more than the copy.
    content: Vec<u8>,
    vain_waits: u32,
    jit_cubins: JitCubins,
    /// The kernels whose cubin the JIT makes, each with its image's `loaded_before`.
    awaiting_jit: Vec<(usize, u32)>,
}

impl<'l, 'a> Process<'l, 'a> {
    pub fn new(ledger: &'l Mutex<Ledger<'a>>) -> Self {
        let (images, codes, sites, calls, nodes, jit_cubins, awaiting_jit) = Default::default();
        Self {
            ledger,
            images,
            codes,
            sites,
            calls,
            nodes,
            taking: None,
            content: Vec::new(),
            vain_waits: 0,
            jit_cubins,
            awaiting_jit,
        }
    }

    /// True if nothing can be said before its image is known.
    fn on_site(&mut self, site: Site) -> bool {
        let Site { number, name, image, shape, gpu: Gpu { name: gpu, sm } } = site;
        let mut ledger = lock(self.ledger);
        let mut code = Err(NOT_SEEN.into());
        let mut loaded_before = 0;
        if let Some(number) = image {
            let has_code = self.codes.contains_key(&(number, sm));
            let Some(image) =
                self.images.get_mut(&number).filter(|image| has_code || !image.bytes.is_empty())
            else {
                return true;
            };
            code = self.codes.entry((number, sm)).or_insert_with(|| ledger.add_code(image, sm)).clone();
            // It is sent again if a GPU of another architecture needs it.
            image.bytes = Vec::new();
            loaded_before = image.loaded_before;
        }
        let key = Key { symbol: name, code, gpu, sm, shape };
        let awaits_jit = ledger.code_of(&key).is_some_and(|code| code.cubin.is_none());
        let index = ledger.add_kernel(key);
        self.sites.insert(number, index);
        if awaits_jit {
            self.awaiting_jit.push((index, loaded_before));
        }
        false
    }

    fn on_launch(&mut self, launched: &Launched) {
        let Some(&index) = self.sites.get(&launched.site) else { return };
        let usage = &mut lock(self.ledger).usage;
        if let Some(call) = launched.call {
            usage.count_call(index);
            self.calls.insert(call, index);
        } else {
            self.nodes.add(index, launched.node, usage);
        }
    }

    fn on_execution(&mut self, execution: &Execution) {
        let usage = &mut lock(self.ledger).usage;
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

    fn on_offer(&mut self, offer: Offer) -> Option<&Taking> {
        let index = *self.sites.get(&offer.site)?;
        let mut ledger = lock(self.ledger);
        if self.vain_waits >= MOST_VAIN_WAITS {
            ledger.usage.kernels[index]
                .why_not
                .get_or_insert("other work kept the GPU busy throughout".into());
            return None;
        }
        self.taking = ledger.consider(index, offer);
        self.content.clear();
        self.taking.as_ref()
    }

    fn on_content(&mut self, chunk: &[u8]) {
        self.vain_waits = 0;
        if self.taking.is_none() {
            return;
        }
        self.content.extend_from_slice(chunk);
        if let Some(taking) = self.taking.take_if(|taking| self.content.len() as u64 >= taking.bytes_due()) {
            self.taking = lock(self.ledger).add_content(taking, &self.content);
            self.content.clear();
        }
    }

    fn on_obstacle(&mut self, site: u32, obstacle: &Obstacle) {
        let Some(&index) = self.sites.get(&site) else { return };
        let mut ledger = lock(self.ledger);
        if let Some(taking) = self.taking.take_if(|taking| taking.kernel == index) {
            ledger.abandon(taking);
        }
        self.vain_waits += u32::from(matches!(obstacle, Obstacle::Busy(_)));
        let why = crate::program::in_words(obstacle);
        match obstacle {
            _ if ledger.usage.kernels[index].is_hopeless => {}
            Obstacle::Unending(_) | Obstacle::ForeignMemory(_) => {
                // Alone, it might wait for ever, whatever an earlier launch of it did.
                ledger.replace_recording(index, None);
                ledger.give_up_on(index, why);
            }
            _ => ledger.usage.kernels[index].why_not = Some(why),
        }
    }
}

impl Peer for Process<'_, '_> {
    fn hear(&mut self, report: Report) -> Answer {
        match report {
            Report::Site(site) => return Answer::WantsImage(self.on_site(site)),
            Report::Offer(offer) => {
                return Answer::Spans(
                    self.on_offer(offer).map(|taking| taking.spans.clone()).unwrap_or_default(),
                );
            }
            Report::Image(image) => drop(self.images.insert(image.number, image)),
            Report::Loaded(cubin) => self.jit_cubins.add(cubin),
            Report::Launched(launched) => self.on_launch(&launched),
            Report::NodeCopied(copy) => self.nodes.copy(copy),
            Report::Refused(call) => {
                if let Some(index) = self.calls.remove(&call) {
                    lock(self.ledger).usage.kernels[index].calls -= 1;
                }
            }
            Report::Ran(executions) => executions.iter().for_each(|execution| self.on_execution(execution)),
            Report::Content(chunk) => self.on_content(&chunk),
            Report::Skipped(skipped) => self.on_obstacle(skipped.site, &skipped.obstacle),
            Report::OccupancyAsked(symbol) => drop(lock(self.ledger).usage.occupancy_asked.insert(symbol)),
            Report::Hello(_) | Report::Trouble(_) | Report::Loading(_) | Report::Replaced(_) => {}
        }
        Answer::Nothing
    }

    fn part(mut self) {
        let ledger = &mut *lock(self.ledger);
        if let Some(taking) = self.taking {
            ledger.usage.kernels[taking.kernel].why_not =
                Some("the program ended while it was recorded".into());
            ledger.abandon(taking);
        }
        for (index, loaded_before) in self.awaiting_jit {
            let Key { symbol, code: hash, .. } = &ledger.usage.kernels[index].key;
            let code = hash.as_ref().ok().and_then(|hash| ledger.codes.get_mut(hash));
            if let Some(code) = code.filter(|code| code.cubin.is_none())
                && let Some(cubin) = self.jit_cubins.take(symbol, loaded_before)
                && let Err(error) = code.add_cubin(&cubin, ledger.folder)
            {
                let why = ledger.note_unwritten(&error);
                ledger.give_up_on(index, why);
            }
        }
    }
}
