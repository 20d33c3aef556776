//! Loads one image in a process of its own, and then shows whether the context still works.

use crate::driver::{self, Driver, Stream};
use crate::memory::Memory;
use crate::module::{ArgumentBytes, LoadedModule};
use serde::{Deserialize, Serialize};
use tilespill_core::workload::shape::Shape;
use tilespill_ptx::cases::GOOD_RESULT;

/// The hidden command that serves [`run`].
pub const ROLE: &str = "__probe";
/// Enough for the `unroll` kernels among the cases.
const BUFFER_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub device: u32,
    pub image: Vec<u8>,
    pub symbol: String,
    pub launch: Option<u32>,
    /// The cubin or the PTX of the good kernel.
    pub good_image: Vec<u8>,
    pub through_cust: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probed {
    /// The first code other than success, or 0.
    pub code: u32,
    /// The error as a program that uses this library would print it.
    pub error: Option<String>,
    pub log: String,
    pub context_works: bool,
}

/// A failure's code, and its words.
type Refusal = Option<(u32, String)>;

pub fn run(probe: Probe) -> Result<Probed, String> {
    let opened = Driver::start().and_then(|driver| driver.open(probe.device));
    let stream = opened.map_err(|error| error.to_string())?;
    let mut buffer = Memory::zeroed(&stream, BUFFER_BYTES).map_err(|error| error.to_string())?;
    let (refusal, log) = if probe.through_cust {
        (through_cust(&probe, buffer.address())?, String::new())
    } else {
        let (ran, log) = load_and_launch(&stream, &probe.image, &probe.symbol, probe.launch, &buffer);
        (ran.err().map(|error| (error.code(), error.to_string())), log)
    };
    let context_works = runs_the_good_kernel(&stream, &probe.good_image, &mut buffer).unwrap_or(false);
    let (code, error) = refusal.unzip();
    Ok(Probed { code: code.unwrap_or(0), error, log, context_works })
}

fn runs_the_good_kernel(stream: &Stream, image: &[u8], buffer: &mut Memory) -> driver::Result<bool> {
    buffer.set(0, 4)?;
    load_and_launch(stream, image, "k", Some(1), buffer).0?;
    Ok(buffer.read(0..4)? == GOOD_RESULT.to_le_bytes())
}

/// With `threads`, one block is launched too. The log comes back either way.
fn load_and_launch(
    stream: &Stream,
    image: &[u8],
    symbol: &str,
    threads: Option<u32>,
    buffer: &Memory,
) -> (driver::Result<()>, String) {
    // SAFETY: each case is text, or a whole cubin that ptxas or the driver has just made.
    let (module, log) = unsafe { LoadedModule::load(stream, image) };
    let ran = module.and_then(|module| {
        let function = module.function(symbol)?;
        if let Some(threads) = threads {
            // Every kernel among the cases takes pointers, and numbers that may be 0.
            let argument = |&bytes: &usize| match bytes {
                8 => buffer.address().into(),
                _ => ArgumentBytes::new(&vec![0; bytes]),
            };
            let arguments: Vec<ArgumentBytes> = function.parameter_bytes().iter().map(argument).collect();
            // SAFETY: the cases' kernels write only through those pointers, to device memory.
            unsafe { function.launch(&Shape::linear(1, threads), &arguments) }?;
        }
        driver::synchronize(stream)
    });
    (ran, log)
}

pub const HAS_CUST: bool = cfg!(feature = "cust");

#[cfg(feature = "cust")]
fn through_cust(probe: &Probe, buffer: u64) -> Result<Refusal, String> {
    use cust::{context::Context, device::Device, module::Module, stream::Stream, stream::StreamFlags};
    // cust's context is the primary one, which this thread already holds.
    let context =
        cust::init(cust::CudaFlags::empty()).and_then(|()| Context::new(Device::get_device(probe.device)?));
    let _context = context.map_err(|error| error.to_string())?;
    let load_and_launch = || {
        let module = match std::str::from_utf8(&probe.image) {
            Ok(ptx) if !tilespill_cubin::is_cubin(&probe.image) => Module::from_ptx(ptx, &[])?,
            _ => Module::from_cubin(&probe.image, &[])?,
        };
        let function = module.get_function(&probe.symbol)?;
        let stream = Stream::new(StreamFlags::DEFAULT, None)?;
        if let Some(threads) = probe.launch {
            // SAFETY: every kernel among the cases takes the start of these arguments, and writes only `buffer`.
            unsafe {
                cust::launch!(function<<<1, threads, 0, stream>>>(buffer, buffer, 0_u32, 0_u32, 0_u32))
            }?;
        }
        stream.synchronize()
    };
    let Err(error) = load_and_launch() else { return Ok(None) };
    Ok(Some((error as u32, format!("called `Result::unwrap()` on an `Err` value: {error:?}"))))
}

#[cfg(not(feature = "cust"))]
fn through_cust(_: &Probe, _: u64) -> Result<Refusal, String> {
    Err("this build lacks the `cust` feature".into())
}
