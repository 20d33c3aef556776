//! Recording: what is done on entering each of the driver's calls, and on leaving it.

use super::calls::{self, Call, Form, Sequel};
use super::cupti::{CallData, Cupti, GraphData};
use super::driver::{Driver, Handle};
use super::gate::Gate;
use super::images::Images;
use super::launch::Launch;
use super::link::Link;
use super::load::Load;
use super::sites::{Site, Sites, Sources};
use super::snapshot::Recorder;
use crate::protocol::{Launched, NodeCopy, Obstacle, Report};
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

// From cuda.h.
const SUCCESS: u32 = 0;
const LINK_INPUT_PTX: u32 = 1;
/// With these errors too, a stream's capture has ended: it was spoilt, or a stream was left unjoined.
const CAPTURE_ENDED: [u32; 3] = [SUCCESS, 901, 904];

thread_local! {
    /// The node that this thread's call has added to a graph.
    static NODE_MADE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The parameters of the calls that give a handle for another.
#[repr(C)]
struct Giving {
    given: *const Handle,
    source: Handle,
}

/// The start of `cuLinkAddData_v2_params`.
#[repr(C)]
struct LinkInput {
    _state: Handle,
    kind: u32,
    data: *const u8,
    bytes: usize,
}

pub struct Observer {
    driver: Driver,
    pub cupti: Cupti,
    link: &'static Link,
    /// How long a recording waits for the GPU at most, each time.
    patience: Duration,
    pub sites: Sites,
    images: Images,
    gate: Gate,
    cubins_sent: AtomicU32,
}

impl Observer {
    pub fn new(driver: Driver, cupti: Cupti, link: &'static Link, patience: Duration) -> Self {
        let (sites, images, gate, cubins_sent) = Default::default();
        Self { driver, cupti, link, patience, sites, images, gate, cubins_sent }
    }

    pub fn cubin_loaded(&self, cubin: Option<&[u8]>) {
        let Some(cubin) = cubin else { return };
        self.link.tell(Report::Loaded(cubin.to_vec()));
        self.cubins_sent.fetch_add(1, Relaxed);
    }

    pub fn node_made(&self, graph: &GraphData) {
        NODE_MADE.set(self.cupti.number_of(graph.node));
    }

    pub fn node_copied(&self, graph: &GraphData) {
        let [original, copy] = [graph.original_node, graph.node].map(|node| self.cupti.number_of(node));
        if let (Some(original), Some(copy)) = (original, copy) {
            self.link.tell(Report::NodeCopied(NodeCopy { original, copy }));
        }
    }

    /// # Safety
    /// `data` is what CUPTI gives on entering the call with this number, and the sequel runs on leaving it.
    pub unsafe fn enter(&'static self, id: u32, data: &CallData) -> Option<Sequel> {
        let parameters = data.parameters;
        // SAFETY: the parameters are read as the struct that CUPTI gives for the call.
        unsafe {
            match calls::find(id) {
                Some(Call::Launch(form)) => self.enter_launch(form, data),
                Some(call @ (Call::LoadImage(_) | Call::LoadFile(_))) => {
                    self.enter_load(Load::read(call, parameters)?)
                }
                Some(Call::AskOccupancy { word }) => {
                    let (entry, _) = self.driver.identify(*parameters.cast::<Handle>().add(word)).ok()?;
                    self.link.tell(Report::OccupancyAsked(self.driver.name(entry).ok()?));
                    None
                }
                Some(Call::Unload) => {
                    self.sites.forget_image(self.images.remove(*parameters.cast()));
                    None
                }
                Some(Call::ModuleOfLibrary) => self.enter_part(parameters, Some),
                Some(Call::FunctionOfKernel) => {
                    self.enter_part(parameters, |kernel| self.driver.library_of(kernel).ok())
                }
                Some(Call::LinkData) => {
                    let LinkInput { kind, data, bytes, .. } = *parameters.cast();
                    on_success(move || {
                        if kind == LINK_INPUT_PTX {
                            self.images.note_linked_ptx(std::slice::from_raw_parts(data, bytes).to_vec());
                        }
                    })
                }
                Some(Call::BeginCapture) => {
                    let pass = self.gate.pass();
                    on_success(move || {
                        self.gate.capture_began();
                        drop(pass);
                    })
                }
                Some(Call::EndCapture) => Some(Box::new(|status| {
                    if CAPTURE_ENDED.contains(&status) {
                        self.gate.capture_ended();
                    }
                })),
                None if calls::writes_memory(CStr::from_ptr(data.function_name).to_bytes()) => {
                    until_it_returns(self.gate.pass())
                }
                None => None,
            }
        }
    }

    fn enter_load(&'static self, load: Load) -> Option<Sequel> {
        let loaded_before = self.cubins_sent.load(Relaxed);
        on_success(move || {
            // SAFETY: the driver has loaded it. What is kept is dropped when the handle is unloaded.
            if let Some((handle, content)) = unsafe { load.outcome() } {
                self.images.add(handle, content, loaded_before);
            }
        })
    }

    /// # Safety
    /// The parameters are a [`Giving`].
    unsafe fn enter_part(
        &'static self,
        parameters: *mut c_void,
        library_of: impl FnOnce(Handle) -> Option<Handle> + 'static,
    ) -> Option<Sequel> {
        // SAFETY: the caller vouches for it.
        let Giving { given, source } = unsafe { parameters.cast::<Giving>().read() };
        on_success(move || {
            if let Some(library) = library_of(source) {
                // SAFETY: the driver has written the handle there.
                self.images.add_part(unsafe { *given }, library);
            }
        })
    }

    /// # Safety
    /// `data` is that of a call of this form.
    unsafe fn enter_launch(&'static self, form: Form, data: &CallData) -> Option<Sequel> {
        // SAFETY: the caller vouches for it, and the launch is not kept past this callback.
        let launch = unsafe { Launch::read(form, data.parameters) }?;
        let Self { driver, link, images, .. } = self;
        let site = self.sites.of(&launch, data.context, Sources { driver, link, images }).ok()?;
        self.record(&launch, &site, data)
    }

    fn record(&'static self, launch: &Launch, site: &Site, data: &CallData) -> Option<Sequel> {
        let Self { driver, link, gate, .. } = self;
        let number = site.number;
        let runs_now =
            launch.stream.is_some_and(|stream| !(gate.has_captures() && driver.is_capturing(stream)));
        if !runs_now {
            NODE_MADE.set(None);
            return on_success(move || {
                link.tell(Report::Launched(Launched { site: number, call: None, node: NODE_MADE.take() }));
            });
        }

        let mut snapshot = None;
        if let Some(nth) = site.count_launch() {
            if nth > 1 && !gate.has_captures() {
                self.cupti.flush();
            }
            match (Recorder { driver, link, gate, context: data.context, patience: self.patience })
                .begin(launch, site, nth)
            {
                Ok(begun) => snapshot = begun,
                Err(obstacle) => link.tell_skipped(number, obstacle),
            }
        }
        // CUPTI may report the kernel's time before this call has returned.
        let call = data.call;
        link.tell(Report::Launched(Launched { site: number, call: Some(call), node: None }));
        let pass = snapshot.is_none().then(|| gate.pass());
        Some(Box::new(move |status| {
            drop(pass);
            if status != SUCCESS {
                link.tell(Report::Refused(call));
                link.tell_skipped(number, Obstacle::Driver(format!("its launch failed with {status}")));
            } else if let Some(snapshot) = snapshot {
                match snapshot.finish() {
                    Ok(()) => self.cupti.flush(),
                    Err(obstacle) => link.tell_skipped(number, obstacle),
                }
            }
        }))
    }
}

fn on_success(sequel: impl FnOnce() + 'static) -> Option<Sequel> {
    Some(Box::new(|status| {
        if status == SUCCESS {
            sequel();
        }
    }))
}

fn until_it_returns(kept: impl Sized + 'static) -> Option<Sequel> {
    Some(Box::new(|_| drop(kept)))
}
