//! The calls that this library makes of the driver, checked.

use super::library::{Failed, functions, text_at};
use crate::protocol::{Gpu, Span};
use std::ffi::{c_char, c_void};
use std::ptr;
use std::time::{Duration, Instant};

/// A context, stream, module, library, function or kernel. Only handles that the program or the driver has
/// just given are passed on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

// From cuda.h.
const NOT_READY: u32 = 600;
const EVENT_WITHOUT_TIMING: u32 = 2;
const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
const POINTER_MEMORY_TYPE: u32 = 2;
const POINTER_IS_MANAGED: u32 = 8;
const POINTER_DEVICE_ORDINAL: u32 = 9;
const POINTER_RANGE_START: u32 = 11;
const POINTER_RANGE_SIZE: u32 = 12;
const MEMORY_OF_A_DEVICE: u32 = 2;

const POLL_EVERY: Duration = Duration::from_micros(200);

functions! {
    pub struct Driver {
        fn cuDriverGetVersion(version: &mut u32);
        fn cuCtxGetDevice(device: &mut i32);
        fn cuDeviceGetCount(count: &mut i32);
        fn cuDeviceGetName(name: *mut c_char, length: i32, device: i32);
        fn cuDeviceGetAttribute(value: &mut u32, attribute: u32, device: i32);
        fn cuFuncGetModule(module: &mut Handle, function: Handle);
        fn cuFuncGetName(name: &mut *const c_char, function: Handle);
        fn cuFuncGetParamInfo(function: Handle, index: usize, offset: &mut usize, size: &mut usize);
        fn cuKernelGetLibrary(library: &mut Handle, kernel: Handle);
        fn cuKernelGetName(name: &mut *const c_char, kernel: Handle);
        fn cuKernelGetParamInfo(kernel: Handle, index: usize, offset: &mut usize, size: &mut usize);
        fn cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut c_void, address: u64);
        fn cuMemGetAddressRange_v2(start: &mut u64, bytes: &mut usize, address: u64);
        fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
        fn cuStreamIsCapturing(stream: Handle, status: &mut u32);
        fn cuEventCreate(event: &mut Handle, flags: u32);
        fn cuCtxRecordEvent(context: Handle, event: Handle);
        fn cuEventQuery(event: Handle);
        fn cuEventDestroy_v2(event: Handle);
    }
}

/// What a program launches. The runtime passes a library's kernel where the driver's API has a function.
#[derive(Clone, Copy)]
pub enum Entry {
    Function(Handle),
    Kernel(Handle),
}

/// Whose memory an address is.
pub enum Owner {
    /// The driver does not know it, so it is most likely no address.
    Nobody,
    /// With the range that was allocated or reserved.
    ThisGpu(Span),
    HostOrOtherGpu,
}

impl Driver {
    pub fn version(&self) -> u32 {
        let mut version = 0;
        // SAFETY: it writes one number.
        let _ = unsafe { self.cuDriverGetVersion(&mut version) };
        version
    }

    /// That of the thread's context.
    pub fn device(&self) -> Result<i32, Failed> {
        let mut device = 0;
        // SAFETY: it writes one number.
        unsafe { self.cuCtxGetDevice(&mut device) }?;
        Ok(device)
    }

    /// Those that the process can see.
    pub fn devices(&self) -> Result<std::ops::Range<i32>, Failed> {
        let mut count = 0;
        // SAFETY: it writes one number.
        unsafe { self.cuDeviceGetCount(&mut count) }?;
        Ok(0..count)
    }

    pub fn describe(&self, device: i32) -> Result<Gpu, Failed> {
        let mut name: [c_char; 256] = [0; _];
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the name is given less room than it has, so it keeps a NUL. The others write one number.
        unsafe {
            self.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, device)?;
            self.cuDeviceGetAttribute(&mut major, COMPUTE_CAPABILITY_MAJOR, device)?;
            self.cuDeviceGetAttribute(&mut minor, COMPUTE_CAPABILITY_MINOR, device)?;
            Ok(Gpu { name: text_at(name.as_ptr()).unwrap_or_default(), sm: 10 * major + minor })
        }
    }

    /// Which kind a launched handle is, and its module or library.
    pub fn identify(&self, launched: Handle) -> Result<(Entry, Handle), Failed> {
        let mut module = Handle::default();
        // SAFETY: it writes one handle, and refuses a kernel.
        match unsafe { self.cuFuncGetModule(&mut module, launched) } {
            Ok(()) => Ok((Entry::Function(launched), module)),
            Err(_) => Ok((Entry::Kernel(launched), self.library_of(launched)?)),
        }
    }

    pub fn library_of(&self, kernel: Handle) -> Result<Handle, Failed> {
        let mut library = Handle::default();
        // SAFETY: it writes one handle.
        unsafe { self.cuKernelGetLibrary(&mut library, kernel) }?;
        Ok(library)
    }

    pub fn name(&self, entry: Entry) -> Result<String, Failed> {
        let mut name = ptr::null();
        // SAFETY: each points `name` to text that lives as long as the entry.
        unsafe {
            match entry {
                Entry::Function(function) => self.cuFuncGetName(&mut name, function)?,
                Entry::Kernel(kernel) => self.cuKernelGetName(&mut name, kernel)?,
            }
            Ok(text_at(name).unwrap_or_default())
        }
    }

    /// The offset and the size of each.
    pub fn parameters(&self, entry: Entry) -> Vec<(usize, usize)> {
        let parameter = |index| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: each writes the two numbers, and fails past the last parameter.
            let asked = unsafe {
                match entry {
                    Entry::Function(handle) => self.cuFuncGetParamInfo(handle, index, &mut offset, &mut size),
                    Entry::Kernel(handle) => self.cuKernelGetParamInfo(handle, index, &mut offset, &mut size),
                }
            };
            asked.ok().map(|()| (offset, size))
        };
        (0..).map_while(parameter).collect()
    }

    pub fn is_capturing(&self, stream: Handle) -> bool {
        let mut status = 0;
        // SAFETY: it writes one number.
        unsafe { self.cuStreamIsCapturing(stream, &mut status) }.is_ok() && status != 0
    }

    pub fn owner(&self, address: u64, device: i32) -> Owner {
        let (mut memory_type, mut is_managed, mut ordinal) = (0_u32, 0_u32, 0_i32);
        let (mut start, mut bytes) = (0_u64, 0_u64);
        let asked = [
            (POINTER_MEMORY_TYPE, (&raw mut memory_type).cast()),
            (POINTER_IS_MANAGED, (&raw mut is_managed).cast()),
            (POINTER_DEVICE_ORDINAL, (&raw mut ordinal).cast()),
            (POINTER_RANGE_START, (&raw mut start).cast()),
            (POINTER_RANGE_SIZE, (&raw mut bytes).cast::<c_void>()),
        ];
        let attributes = asked.map(|(attribute, _)| attribute);
        let values = asked.map(|(_, value)| value);
        // SAFETY: each attribute has a place of its type. The address is only looked up.
        let found = unsafe {
            self.cuPointerGetAttributes(asked.len() as u32, attributes.as_ptr(), values.as_ptr(), address)
        };
        if found.is_err() || memory_type == 0 {
            Owner::Nobody
        } else if is_managed != 0 || (memory_type == MEMORY_OF_A_DEVICE && ordinal == device) {
            Owner::ThisGpu(Span { start, end: start.saturating_add(bytes) })
        } else {
            Owner::HostOrOtherGpu
        }
    }

    /// The allocation at an address, or in a reserved range the one piece that is mapped there.
    pub fn piece_at(&self, address: u64) -> Option<Span> {
        let (mut start, mut bytes) = (0, 0);
        // SAFETY: it writes the two numbers. The address is only looked up.
        unsafe { self.cuMemGetAddressRange_v2(&mut start, &mut bytes, address) }.ok()?;
        Some(Span { start, end: start + bytes as u64 }).filter(|piece| piece.end > address)
    }

    pub fn read(&self, span: Span) -> Result<Vec<u8>, Failed> {
        let mut bytes = vec![0; (span.end - span.start) as usize];
        // SAFETY: it writes as many bytes as there is room for, and checks the GPU's side itself.
        unsafe { self.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), span.start, bytes.len()) }?;
        Ok(bytes)
    }

    /// Whether all that is queued in the context, on any stream, ends in time. A synchronisation would wait
    /// for ever on a kernel that waits for a later launch.
    ///
    /// No stream may be capturing, or its graph is spoilt.
    pub fn ends_within(&self, context: Handle, patience: Duration) -> Result<bool, Failed> {
        let mut event = Handle::default();
        // SAFETY: it writes one handle.
        unsafe { self.cuEventCreate(&mut event, EVENT_WITHOUT_TIMING) }?;
        // SAFETY: the event lives until it is destroyed below.
        let recorded = unsafe { self.cuCtxRecordEvent(context, event) };
        let ended = recorded.and_then(|()| self.await_event(event, patience));
        // SAFETY: it is not used again. One that is still pending is freed once it ends.
        unsafe { self.cuEventDestroy_v2(event) }?;
        ended
    }

    fn await_event(&self, event: Handle, patience: Duration) -> Result<bool, Failed> {
        let began = Instant::now();
        while began.elapsed() < patience {
            // SAFETY: it only asks.
            match unsafe { self.cuEventQuery(event) } {
                Err(Failed { status: NOT_READY, .. }) => std::thread::sleep(POLL_EVERY),
                outcome => return outcome.map(|()| true),
            }
        }
        Ok(false)
    }
}
