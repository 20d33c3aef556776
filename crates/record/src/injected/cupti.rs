//! CUPTI: callbacks round the driver's calls, and the times of kernels.

use super::driver::Handle;
use super::library::{Failed, functions, text_at};
use crate::protocol::{Execution, Node};
use std::ffi::{c_char, c_void};
use std::ptr;

/// Newest first. A process must not hold two, so the program's own is taken if it has one.
pub const NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];

// From cupti_callbacks.h, cupti_activity.h and cupti_result.h.
pub const DRIVER_CALLS: u32 = 1;
pub const RESOURCES: u32 = 3;
pub const CONTEXT_ENDS: u32 = 2;
pub const MODULE_LOADED: u32 = 6;
pub const NODE_MADE: u32 = 13;
pub const NODE_COPIED: u32 = 20;
pub const ALREADY_SUBSCRIBED: u32 = 39;
const CONCURRENT_KERNELS: u32 = 10;
const FLUSH_EVEN_IF_INCOMPLETE: u32 = 1;

/// Small, so that times arrive while they can still steer the budget. Words give the alignment needed.
type Buffer = [u64; 8192];

pub type Callback = unsafe extern "C" fn(own: *mut c_void, domain: u32, id: u32, data: *const c_void);
type BufferWanted = unsafe extern "C" fn(buffer: &mut *mut u8, bytes: &mut usize, most_records: &mut usize);
pub type BufferFilled = unsafe extern "C" fn(Handle, stream: u32, buffer: *mut u8, bytes: usize, used: usize);

functions! {
    pub struct Cupti {
        fn cuptiSubscribe(subscriber: &mut Handle, callback: Callback, own: *mut c_void);
        fn cuptiEnableDomain(enable: u32, subscriber: Handle, domain: u32);
        fn cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, id: u32);
        fn cuptiGetGraphNodeId(node: Handle, number: &mut u64);
        fn cuptiActivityRegisterCallbacks(wanted: BufferWanted, filled: BufferFilled);
        fn cuptiActivityEnable(kind: u32);
        fn cuptiActivityFlushAll(flags: u32);
        fn cuptiActivityGetNextRecord(buffer: *mut u8, used: usize, record: &mut *const KernelRecord);
    }
}

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct CallData {
    pub is_exit: u32,
    pub function_name: *const c_char,
    pub parameters: *mut c_void,
    pub status: *const u32,
    _symbol: *const c_char,
    pub context: Handle,
    _context_number: u32,
    _shared_word: *mut u64,
    pub call: u32,
}

/// `CUpti_ResourceData`.
#[repr(C)]
pub struct ResourceData {
    pub context: Handle,
    _stream: Handle,
    /// What it points to depends on the event.
    details: *const c_void,
}

impl ResourceData {
    /// # Safety
    /// It is the data of a `MODULE_LOADED` event whose callback is still running.
    pub unsafe fn cubin(&self) -> Option<&[u8]> {
        // SAFETY: the caller vouches that it describes a module, whose cubin has the stated length.
        unsafe {
            let module =
                self.details.cast::<ModuleData>().as_ref().filter(|module| !module.cubin.is_null())?;
            Some(std::slice::from_raw_parts(module.cubin, module.cubin_bytes))
        }
    }

    /// # Safety
    /// It is the data of a `NODE_MADE` or `NODE_COPIED` event whose callback is still running.
    pub unsafe fn graph_nodes(&self) -> &GraphData {
        // SAFETY: the caller vouches that it describes a graph.
        unsafe { &*self.details.cast() }
    }
}

/// The start of `CUpti_GraphData`.
#[repr(C)]
pub struct GraphData {
    _graphs: [Handle; 2],
    pub node: Handle,
    pub original_node: Handle,
}

/// `CUpti_ModuleResourceData`.
#[repr(C)]
struct ModuleData {
    _number: u32,
    cubin_bytes: usize,
    cubin: *const u8,
}

/// The start of `CUpti_ActivityKernel9`, to which later versions only add.
#[repr(C)]
struct KernelRecord {
    kind: u32,
    _configuration: [u32; 3],
    start: u64,
    end: u64,
    _completed: u64,
    _place: [u32; 3],
    grid: [u32; 3],
    _block_and_memory: [u32; 7],
    call: u32,
    _grid_number: u64,
    name: *const c_char,
    _queueing: [u64; 4],
    graph_node: u64,
}

impl Cupti {
    pub fn subscribe(&self, callback: Callback) -> Result<Handle, Failed> {
        let mut subscriber = Handle::default();
        // SAFETY: it writes one handle, and the callback lives for ever.
        unsafe { self.cuptiSubscribe(&mut subscriber, callback, ptr::null_mut()) }?;
        Ok(subscriber)
    }

    pub fn hear_of(&self, subscriber: Handle, domain: u32, id: u32) -> Result<(), Failed> {
        // SAFETY: CUPTI checks the numbers.
        unsafe { self.cuptiEnableCallback(1, subscriber, domain, id) }
    }

    pub fn hear_of_all(&self, subscriber: Handle, domain: u32) -> Result<(), Failed> {
        // SAFETY: CUPTI checks the number.
        unsafe { self.cuptiEnableDomain(1, subscriber, domain) }
    }

    /// The number by which the times of kernels name a node that an event has just given.
    pub fn number_of(&self, node: Handle) -> Option<u64> {
        let mut number = 0;
        // SAFETY: it writes one number.
        unsafe { self.cuptiGetGraphNodeId(node, &mut number) }.ok()?;
        Some(number)
    }

    /// `filled` must pass each buffer on to [`Self::take_executions`].
    pub fn time_kernels(&self, filled: BufferFilled) -> Result<(), Failed> {
        // SAFETY: both callbacks live for ever.
        unsafe {
            self.cuptiActivityRegisterCallbacks(lend_buffer, filled)?;
            self.cuptiActivityEnable(CONCURRENT_KERNELS)
        }
    }

    /// Hands over the buffers whose kernels have all ended.
    pub fn flush(&self) {
        // SAFETY: it takes only flags.
        let _ = unsafe { self.cuptiActivityFlushAll(0) };
    }

    pub fn flush_for_the_last_time(&self) {
        // SAFETY: it takes only flags.
        let _ = unsafe { self.cuptiActivityFlushAll(FLUSH_EVEN_IF_INCOMPLETE) };
    }

    /// Reads a buffer, and frees it.
    ///
    /// # Safety
    /// It is one that `lend_buffer` gave, and CUPTI has given it back with `used` bytes of records.
    pub unsafe fn take_executions(&self, buffer: *mut u8, used: usize) -> Vec<Execution> {
        let mut executions = Vec::new();
        let mut record = ptr::null();
        // SAFETY: the caller vouches for the buffer. Every record starts with its kind, and only those of
        // kernels are read further. Their names live as long as CUPTI does.
        unsafe {
            while self.cuptiActivityGetNextRecord(buffer, used, &mut record).is_ok() {
                if (*record).kind != CONCURRENT_KERNELS {
                    continue;
                }
                let KernelRecord { start, end, grid, call, name, graph_node, .. } = *record;
                let name = if graph_node == 0 { None } else { text_at(name) };
                executions.push(Execution {
                    call,
                    nanoseconds: (start > 0 && end > start).then(|| end - start),
                    node: name.map(|name| Node { number: graph_node, name, grid }),
                });
            }
            drop(Box::from_raw(buffer.cast::<Buffer>()));
        }
        executions
    }
}

extern "C" fn lend_buffer(buffer: &mut *mut u8, bytes: &mut usize, most_records: &mut usize) {
    *buffer = Box::into_raw(Box::<Buffer>::new([0; _])).cast();
    *bytes = size_of::<Buffer>();
    // As many as fit.
    *most_records = 0;
}
