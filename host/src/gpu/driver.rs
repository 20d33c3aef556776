//! Checked calls into the driver, and owners of what they return.

use super::GpuInfo;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::{CStr, c_char};
use std::time::{Duration, Instant};
use tilespill_ptx::Arch;

/// The oldest driver that has every call made here.
const OLDEST_CUDA: i32 = 12_080;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{call} failed with {name} ({code})")]
pub struct DriverError {
    pub call: &'static str,
    pub code: u32,
    pub name: String,
}

pub type Result<T> = std::result::Result<T, DriverError>;

pub fn checked(call: &'static str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(DriverError { call, code: result as u32, name: format!("{result:?}") })
    }
}

/// Calls the driver. The caller vouches for the pointers that it passes.
macro_rules! cuda {
    ($call:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::driver::checked(stringify!($call), unsafe { cudarc::driver::sys::$call($($argument),*) })
    };
}
pub(super) use cuda;

/// All work goes to the default stream, in order.
pub const STREAM: sys::CUstream = std::ptr::null_mut();

/// Whether the driver's library is installed. cudarc panics on any call without it.
pub fn installed() -> bool {
    unsafe { sys::is_culib_present() }
}

pub const NO_DRIVER: &str = "there is no NVIDIA driver on this machine (libcuda.so.1 was not found)";

/// Starts the driver, and gives the CUDA release that it belongs to and the number of GPUs.
pub fn start() -> std::result::Result<(String, u32), String> {
    if !installed() {
        return Err(NO_DRIVER.into());
    }
    let (mut version, mut count) = (0, 0);
    let started = cuda!(cuInit(0))
        .and_then(|()| cuda!(cuDriverGetVersion(&mut version)))
        .and_then(|()| cuda!(cuDeviceGetCount(&mut count)));
    started.map_err(|error| format!("the driver does not start: {error}"))?;
    let release = format!("{}.{}", version / 1000, version % 1000 / 10);
    if version < OLDEST_CUDA {
        Err(format!("the driver belongs to CUDA {release}, and 12.8 is needed"))
    } else {
        Ok((release, count as u32))
    }
}

/// Enters a GPU's context, and describes the GPU.
pub fn open(ordinal: u32) -> std::result::Result<GpuInfo, String> {
    let (cuda, count) = start()?;
    if ordinal >= count {
        return Err(format!("there is no GPU number {ordinal}; the driver shows {count}, numbered from 0"));
    }
    describe(ordinal, cuda).map_err(|error| error.to_string())
}

/// Makes a GPU's primary context this thread's own, for the rest of the process.
pub fn enter(ordinal: u32) -> Result<sys::CUdevice> {
    let (mut device, mut context) = (0, std::ptr::null_mut());
    cuda!(cuDeviceGet(&mut device, ordinal as i32))?;
    cuda!(cuDevicePrimaryCtxRetain(&mut context, device))?;
    cuda!(cuCtxSetCurrent(context)).map(|()| device)
}

fn describe(ordinal: u32, cuda: String) -> Result<GpuInfo> {
    let (device, mut memory) = (enter(ordinal)?, 0);
    let (mut name, mut bus) = ([0 as c_char; 256], [0 as c_char; 32]);
    cuda!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
    cuda!(cuDeviceGetPCIBusId(bus.as_mut_ptr(), 31, device))?;
    cuda!(cuDeviceTotalMem_v2(&mut memory, device))?;
    let attribute = |attribute| {
        let mut value = 0;
        cuda!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value as u32)
    };
    let text = |bytes: &[c_char]| unsafe { CStr::from_ptr(bytes.as_ptr()) }.to_string_lossy().into_owned();
    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let (pci_id, driver) = super::health::identify(&text(&bus));
    Ok(GpuInfo {
        name: text(&name),
        arch: Arch::plain(10 * major + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?),
        pci_id,
        pci_bus: text(&bus),
        sms: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        memory_bytes: memory as u64,
        driver,
        cuda,
        max_ptx: super::jit::max_ptx(),
    })
}

pub fn synchronize() -> Result<()> {
    cuda!(cuCtxSynchronize())
}

/// Device memory.
pub struct Memory {
    pub address: u64,
    pub bytes: u64,
}

impl Memory {
    pub fn new(bytes: u64) -> Result<Self> {
        let mut address = 0;
        cuda!(cuMemAlloc_v2(&mut address, bytes as usize)).map(|()| Self { address, bytes })
    }

    pub fn set_words(&self, word: u32, bytes: u64) -> Result<()> {
        cuda!(cuMemsetD32Async(self.address, word, (bytes.min(self.bytes) / 4) as usize, STREAM))
    }

    pub fn read(&self, offset: u64, bytes: usize) -> Result<Vec<u8>> {
        let mut data = vec![0_u8; bytes];
        cuda!(cuMemcpyDtoH_v2(data.as_mut_ptr().cast(), self.address + offset, bytes)).map(|()| data)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = cuda!(cuMemFree_v2(self.address));
    }
}

/// Host memory that the GPU reads and writes while both are running.
pub struct Mapped {
    host: *mut u64,
    words: usize,
    pub address: u64,
}

impl Mapped {
    pub fn new(words: usize) -> Result<Self> {
        let (mut host, mut address) = (std::ptr::null_mut(), 0);
        cuda!(cuMemHostAlloc(&mut host, 8 * words, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
        cuda!(cuMemHostGetDevicePointer_v2(&mut address, host, 0)).map(|()| Self {
            host: host.cast(),
            words,
            address,
        })
    }

    pub fn get(&self, index: usize) -> u64 {
        assert!(index < self.words);
        unsafe { self.host.add(index).read_volatile() }
    }

    pub fn fill(&self, value: u64) {
        (0..self.words).for_each(|index| unsafe { self.host.add(index).write_volatile(value) });
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        let _ = cuda!(cuMemFreeHost(self.host.cast()));
    }
}

pub struct Event(sys::CUevent);

impl Event {
    pub fn new() -> Result<Self> {
        let mut event = std::ptr::null_mut();
        cuda!(cuEventCreate(&mut event, 0)).map(|()| Self(event))
    }

    pub fn record(&self) -> Result<()> {
        cuda!(cuEventRecord(self.0, STREAM))
    }

    /// Whether the GPU reached it within `limit`.
    pub fn reached_within(&self, limit: Duration) -> Result<bool> {
        let start = Instant::now();
        loop {
            match cuda!(cuEventQuery(self.0)) {
                Err(error) if error.code != CUresult::CUDA_ERROR_NOT_READY as u32 => return Err(error),
                Err(_) if start.elapsed() < limit => std::thread::yield_now(),
                reached => return Ok(reached.is_ok()),
            }
        }
    }

    pub fn microseconds_since(&self, start: &Self) -> Result<f64> {
        let mut ms = 0.0;
        cuda!(cuEventElapsedTime_v2(&mut ms, start.0, self.0)).map(|()| 1e3 * f64::from(ms))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = cuda!(cuEventDestroy_v2(self.0));
    }
}
