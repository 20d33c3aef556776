//! Memory on the GPU, and memory on the host that the GPU can reach.

use crate::driver::{self, DriverError, During, Result, Stream};
use cudarc::driver::{CudaSlice, DevicePtr, result, sys};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

/// Device memory. Every method refuses a range that lies outside it.
pub struct Memory(CudaSlice<u8>);

fn out_of_range(call: &'static str) -> DriverError {
    DriverError { call, result: sys::CUresult::CUDA_ERROR_INVALID_VALUE }
}

impl Memory {
    /// Not from the stream-ordered pool that cudarc would use. A pool keeps what is freed, which moves
    /// the driver's local memory, and with it the time of a kernel that spills heavily by up to a tenth.
    pub fn zeroed(stream: &Stream, bytes: usize) -> Result<Self> {
        // Memory that has been dropped goes back to the driver at this point.
        driver::synchronize(stream)?;
        driver::enter(stream)?;
        // SAFETY: the memory comes uninitialised, and is zeroed below before anything reads it.
        let address = unsafe { result::malloc_sync(bytes) }.during("cuMemAlloc")?;
        // SAFETY: it has just been allocated with this size, in this context, and has no other owner.
        let mut memory = Self(unsafe { stream.upgrade_device_ptr(address, bytes) });
        memory.set(0, bytes)?;
        Ok(memory)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn address(&self) -> u64 {
        self.0.device_ptr(self.0.stream()).0
    }

    /// Queues the setting of its first `bytes` to `value`.
    pub fn set(&mut self, value: u8, bytes: usize) -> Result<()> {
        const CALL: &str = "cuMemsetD8Async";
        if bytes > self.len() {
            return Err(out_of_range(CALL));
        }
        let stream = self.0.stream();
        driver::enter(stream)?;
        // SAFETY: the range lies inside this allocation, which is freed in the order of the same stream.
        unsafe { result::memset_d8_async(self.address(), value, bytes, stream.cu_stream()) }.during(CALL)
    }

    /// Queues a copy of the first `bytes` of `source`.
    pub fn copy_from(&mut self, source: &Self, bytes: usize) -> Result<()> {
        const CALL: &str = "cuMemcpyDtoDAsync";
        let from = source.0.try_slice(..bytes).ok_or_else(|| out_of_range(CALL))?;
        let mut to = self.0.try_slice_mut(..bytes).ok_or_else(|| out_of_range(CALL))?;
        source.0.stream().memcpy_dtod(&from, &mut to).during(CALL)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        const CALL: &str = "cuMemcpyHtoD";
        let stream = self.0.stream().clone();
        let mut to = self.0.try_slice_mut(..bytes.len()).ok_or_else(|| out_of_range(CALL))?;
        stream.memcpy_htod(bytes, &mut to).during(CALL)?;
        driver::synchronize(&stream)
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        const CALL: &str = "cuMemcpyDtoH";
        let from = self.0.try_slice(range).ok_or_else(|| out_of_range(CALL))?;
        let bytes = self.0.stream().clone_dtoh(&from).during(CALL)?;
        driver::synchronize(self.0.stream())?;
        Ok(bytes)
    }
}

/// Host memory that the GPU reads and writes while both are running.
pub struct Mapped {
    host: *mut AtomicU64,
    length: usize,
    address: u64,
    stream: Stream,
}

impl Mapped {
    pub fn zeroed(stream: &Stream, length: usize) -> Result<Self> {
        driver::enter(stream)?;
        let bytes = length * size_of::<AtomicU64>();
        // SAFETY: the memory comes uninitialised, and is zeroed below before anything reads it.
        let host =
            unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) }.during("cuMemHostAlloc")?;
        // SAFETY: it has just been allocated with this size.
        unsafe { host.cast::<u8>().write_bytes(0, bytes) };
        let mut mapped = Self { host: host.cast(), length, address: 0, stream: stream.clone() };
        // SAFETY: `host` is a mapped allocation of this context, and the driver writes one address.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut mapped.address, host, 0) }
            .during("cuMemHostGetDevicePointer")?;
        Ok(mapped)
    }

    /// Where the GPU sees it.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the allocation is page-aligned, initialised, and lives as long as `self`.
        // The GPU may write it at any time, which atomics allow.
        unsafe { std::slice::from_raw_parts(self.host, self.length) }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        if driver::enter(&self.stream).is_ok() {
            // SAFETY: it came from `malloc_host` and is freed once. The call waits for kernels that use it.
            let _ = unsafe { result::free_host(self.host.cast()) };
        }
    }
}
