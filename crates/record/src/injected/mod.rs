//! What runs inside the user's program. Here are the functions that the driver and CUPTI call.

mod calls;
mod cupti;
mod driver;
mod gate;
mod images;
mod launch;
mod library;
mod link;
mod load;
mod loaded;
mod observer;
mod sites;
mod snapshot;
mod swapper;

pub use loaded::LoadedCubins;

use crate::protocol::{Hello, Job, Report, Welcome};
use calls::{Call, Sequel};
use cupti::{CallData, Cupti, ResourceData};
use driver::{Driver, Handle};
use library::{Failed, Library};
use link::Link;
use observer::Observer;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::Duration;
use swapper::Swapper;

static LINK: OnceLock<Link> = OnceLock::new();
// A process has one of the two, as its job says.
static OBSERVER: OnceLock<Observer> = OnceLock::new();
static SWAPPER: OnceLock<Swapper> = OnceLock::new();

// Neither has a destructor, since the driver is also called while a thread's own are running.
thread_local! {
    /// This thread is in one of the functions here, so the calls that it makes are not the program's.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// For the call, by its number, that this thread is in.
    static SEQUEL: ManuallyDrop<Cell<Option<(u32, Sequel)>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
}

/// The driver calls this while it starts. It always reports success, lest the driver fail too.
#[allow(non_snake_case)]
#[cfg_attr(injected, unsafe(no_mangle))]
pub extern "C" fn InitializeInjection() -> c_int {
    // The hook is this library's own, and the program's standard error is not.
    std::panic::set_hook(Box::new(|_| {}));
    if LINK.get().is_none() {
        let _ = catch_unwind(start);
    }
    1
}

fn start() {
    let Some(link) = Link::connect() else { return };
    let link = LINK.get_or_init(|| link);
    let started = match greet(link) {
        Ok(Some((driver, cupti, Job::Record(milliseconds)))) => {
            let patience = Duration::from_millis(milliseconds);
            start_recording(OBSERVER.get_or_init(|| Observer::new(driver, cupti, link, patience)), link)
        }
        Ok(Some((driver, cupti, Job::Swap(wanted)))) => {
            SWAPPER.get_or_init(|| Swapper::new(driver, link, wanted));
            start_swapping(&cupti)
        }
        Ok(None) => return,
        Err(trouble) => return link.tell(Report::Trouble(trouble)),
    };
    if let Err(failed) = started {
        let trouble = match failed.status {
            cupti::ALREADY_SUBSCRIBED => "a profiler holds CUPTI, which takes one at a time".into(),
            _ => format!("CUPTI does not start: {failed}"),
        };
        link.tell(Report::Trouble(trouble));
        link.break_off();
    }
}

/// `None` if there is nothing to do.
fn greet(link: &Link) -> Result<Option<(Driver, Cupti, Job)>, String> {
    let libcuda = Library::loaded("libcuda.so.1").ok_or("the program has not loaded libcuda.so.1")?;
    let driver = Driver::of(libcuda).map_err(|why| format!("the driver is too old: {why}"))?;
    let own_cupti = cupti::NAMES.into_iter().find_map(Library::loaded);
    let hello = Hello { cuda: driver.version(), has_cupti: own_cupti.is_some() };
    let Some(Some(Welcome { job, cupti })) = link.ask(Report::Hello(hello)) else { return Ok(None) };
    let path = cupti.unwrap_or_default();
    let libcupti = own_cupti
        .or_else(|| Library::open(&path))
        .ok_or(format!("{path} cannot be loaded; name a libcupti.so with --cupti"))?;
    let cupti = Cupti::of(libcupti).map_err(|why| format!("libcupti is not usable: {why}"))?;
    Ok(Some((driver, cupti, job)))
}

/// Every call that is heard of costs the program time, so no launch is.
fn start_swapping(cupti: &Cupti) -> Result<(), Failed> {
    let subscriber = cupti.subscribe(on_callback)?;
    let mut loads =
        calls::ALL.iter().filter(|(_, call)| matches!(call, Call::LoadImage(_) | Call::LoadFile(_)));
    loads.try_for_each(|&(id, _)| cupti.hear_of(subscriber, cupti::DRIVER_CALLS, id))
}

fn start_recording(Observer { cupti, .. }: &Observer, link: &Link) -> Result<(), Failed> {
    let subscriber = cupti.subscribe(on_callback)?;
    for event in [cupti::CONTEXT_ENDS, cupti::MODULE_LOADED, cupti::NODE_MADE, cupti::NODE_COPIED] {
        cupti.hear_of(subscriber, cupti::RESOURCES, event)?;
    }
    cupti.hear_of_all(subscriber, cupti::DRIVER_CALLS)?;
    if let Err(failed) = cupti.time_kernels(on_times) {
        link.tell(Report::Trouble(format!("CUPTI does not time kernels: {failed}")));
    }
    atexit(on_exit);
    Ok(())
}

/// A panic must not reach the program. It ends all observing.
fn guarded(work: impl FnOnce(&'static Link)) {
    let Some(link) = LINK.get() else { return };
    let was_inside = IS_INSIDE.replace(true);
    if catch_unwind(AssertUnwindSafe(|| work(link))).is_err() {
        link.tell(Report::Trouble("the recording library has failed, which is a bug".into()));
        link.break_off();
    }
    IS_INSIDE.set(was_inside);
}

/// # Safety
/// `data` is what CUPTI gives for this domain and number.
unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let is_own_call = IS_INSIDE.get();
    // SAFETY: the caller vouches for the data.
    guarded(|link| unsafe {
        match (domain, OBSERVER.get()) {
            (cupti::DRIVER_CALLS, _) if !is_own_call => on_call(link, id, &*data.cast()),
            (cupti::RESOURCES, Some(observer)) => on_resource(observer, id, &*data.cast()),
            _ => {}
        }
    });
}

/// # Safety
/// `data` is that of the call with this number.
unsafe fn on_call(link: &Link, id: u32, data: &CallData) {
    let pending = SEQUEL.with(|pending| pending.take());
    let next = match pending {
        Some((entered, sequel)) if entered == id && data.is_exit != 0 => {
            // SAFETY: on leaving a call, CUPTI points to its status.
            sequel(unsafe { *data.status });
            None
        }
        None if data.is_exit == 0 && !link.is_broken() => {
            // SAFETY: the caller vouches for the data, and the sequel runs above when this call is left.
            let sequel = unsafe {
                match OBSERVER.get() {
                    Some(observer) => observer.enter(id, data),
                    None => SWAPPER.get().and_then(|swapper| swapper.enter(id, data)),
                }
            };
            sequel.map(|sequel| (id, sequel))
        }
        // This call is made inside another.
        pending => pending,
    };
    SEQUEL.with(|pending| pending.set(next));
}

/// # Safety
/// `data` is that of the event with this number.
unsafe fn on_resource(observer: &Observer, id: u32, data: &ResourceData) {
    // SAFETY: each event's data is read as what that event describes, while its callback runs.
    unsafe {
        match id {
            cupti::CONTEXT_ENDS => observer.sites.forget_context(data.context),
            cupti::MODULE_LOADED => observer.cubin_loaded(data.cubin()),
            cupti::NODE_MADE => observer.node_made(data.graph_nodes()),
            cupti::NODE_COPIED => observer.node_copied(data.graph_nodes()),
            _ => {}
        }
    }
}

/// # Safety
/// CUPTI gives back a buffer with `used` bytes of records.
unsafe extern "C" fn on_times(_: Handle, _: u32, buffer: *mut u8, _: usize, used: usize) {
    guarded(|link| {
        let Some(observer) = OBSERVER.get() else { return };
        // SAFETY: the caller vouches for the buffer.
        link.tell(Report::Ran(unsafe { observer.cupti.take_executions(buffer, used) }));
    });
}

extern "C" fn on_exit() {
    guarded(|link| {
        // A forked child has CUPTI's state, and none of its threads.
        if let Some(observer) = OBSERVER.get().filter(|_| !link.is_inherited()) {
            observer.cupti.flush_for_the_last_time();
        }
    });
}
