//! Starting the driver, and its errors. All work goes to one context's default stream, in order.

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, CudaStream};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The oldest driver that has every call made here.
const OLDEST_CUDA: i32 = 12_080;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{call} failed with {result:?} ({})", self.code())]
pub struct DriverError {
    pub call: &'static str,
    pub result: CUresult,
}

impl DriverError {
    pub fn code(&self) -> u32 {
        self.result as u32
    }
}

pub type Result<T> = std::result::Result<T, DriverError>;

/// Names the call that a result came from.
pub trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for std::result::Result<T, cudarc::driver::DriverError> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| DriverError { call, result: error.0 })
    }
}

impl During<()> for CUresult {
    fn during(self, call: &'static str) -> Result<()> {
        self.result().during(call)
    }
}

/// Why no GPU could be opened.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum OpenError {
    /// The machine has none, which is no fault.
    #[error("{0}")]
    NoGpu(String),
    #[error("there is no GPU number {asked}; the driver shows {count}, numbered from 0")]
    NoSuchDevice { asked: u32, count: u32 },
    #[error("{0}")]
    Broken(String),
}

impl From<DriverError> for OpenError {
    fn from(error: DriverError) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<OpenError> for tilespill_core::Error {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::NoGpu(why) => Self::no_gpu(why),
            OpenError::NoSuchDevice { .. } => {
                Self::input("--device", error, "`tilespill doctor` lists the GPUs")
            }
            OpenError::Broken(why) => Self::tool(
                "the GPU",
                why,
                "see what `tilespill doctor` says; a sweep takes --no-gpu to only compile",
            ),
        }
    }
}

/// cudarc panics on any call unless the driver's library is installed.
pub fn require_library() -> std::result::Result<(), OpenError> {
    // SAFETY: this only opens NVIDIA's own library, whose initialisers are fit to run in any process.
    if unsafe { sys::is_culib_present() } {
        return Ok(());
    }
    Err(OpenError::NoGpu("there is no NVIDIA driver on this machine (libcuda.so.1 was not found)".into()))
}

/// Whether the loader finds one of NVIDIA's libraries by its name alone.
pub fn can_load(library: &str) -> bool {
    // SAFETY: as above.
    unsafe { libloading::Library::new(library) }.is_ok()
}

/// A driver that has started.
pub struct Driver {
    /// The CUDA release that it belongs to, such as 13.0.
    pub cuda: String,
    pub devices: u32,
}

impl Driver {
    pub fn start() -> std::result::Result<Self, OpenError> {
        require_library()?;
        if let Err(error) = cudarc::driver::result::init().during("cuInit") {
            let why = format!("the driver does not start: {error}");
            // Build machines often have the driver's library, or its stub, and no card.
            let has_no_card =
                matches!(error.result, CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_STUB_LIBRARY);
            return Err(if has_no_card { OpenError::NoGpu(why) } else { OpenError::Broken(why) });
        }
        let devices = CudaContext::device_count().during("cuDeviceGetCount")?;
        if devices == 0 {
            return Err(OpenError::NoGpu("the driver shows no GPU".into()));
        }
        let mut version = 0;
        // SAFETY: the driver writes one integer, to a live one.
        unsafe { sys::cuDriverGetVersion(&mut version) }.during("cuDriverGetVersion")?;
        let cuda = format!("{}.{}", version / 1000, version % 1000 / 10);
        if version < OLDEST_CUDA {
            return Err(OpenError::Broken(format!("the driver belongs to CUDA {cuda}, and 12.8 is needed")));
        }
        Ok(Self { cuda, devices: devices as u32 })
    }

    /// The default stream of a GPU's primary context, which stays open for as long as anything holds it.
    pub fn open(&self, device: u32) -> std::result::Result<Stream, OpenError> {
        if device >= self.devices {
            return Err(OpenError::NoSuchDevice { asked: device, count: self.devices });
        }
        let context = CudaContext::new(device as usize).during("cuDevicePrimaryCtxRetain")?;
        Ok(context.default_stream())
    }
}

pub type Stream = Arc<CudaStream>;

/// Makes the stream's context this thread's own, which every raw call needs.
pub fn enter(stream: &Stream) -> Result<()> {
    stream.context().bind_to_thread().during("cuCtxSetCurrent")
}

pub fn synchronize(stream: &Stream) -> Result<()> {
    stream.context().synchronize().during("cuCtxSynchronize")
}
