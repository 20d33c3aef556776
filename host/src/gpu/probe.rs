//! Loads one image in a process of its own, and then shows whether the context still works.

use super::driver::{self, DriverError, Memory};
use super::kernel::{Module, Shape, Slot};
use serde::{Deserialize, Serialize};
use tilespill_ptx::cases::GOOD_RESULT;

/// The hidden command that serves [`run`].
pub const ROLE: &str = "__probe";
/// Enough for the `unroll` kernels among the cases.
const BUFFER_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub device: u32,
    pub image: Vec<u8>,
    pub symbol: String,
    pub launch: Option<u32>,
    /// A cubin of the good kernel. PTX would not do where the JIT is disabled.
    pub good_cubin: Vec<u8>,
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

pub fn run(probe: Probe) -> Result<Probed, String> {
    let (_, count) = driver::start()?;
    if probe.device >= count {
        return Err(format!("there is no GPU number {}", probe.device));
    }
    let fail = |error: DriverError| error.to_string();
    driver::enter(probe.device).map_err(fail)?;
    let buffer = Memory::new(BUFFER_BYTES).map_err(fail)?;
    // Every kernel among the cases takes the start of these arguments.
    let args = [buffer.address, buffer.address, 0, 0, 0].map(Slot::from);
    let load = |image: &[u8], symbol: &str, threads: Option<u32>| {
        let (module, log) = Module::load(image);
        let ran = module.and_then(|module| {
            let function = module.function(symbol)?;
            threads
                .map_or(Ok(()), |threads| function.launch(Shape::linear(1, threads), &args))
                .and_then(|()| driver::synchronize())
        });
        (ran.err().map(|error| (error.code, error.to_string())), log)
    };
    let (error, log) = match probe.through_cust {
        true => (through_cust(&probe, buffer.address)?, String::new()),
        false => load(&probe.image, &probe.symbol, probe.launch),
    };
    let context_works = buffer.set_words(0, 4).is_ok()
        && load(&probe.good_cubin, "k", Some(1)).0.is_none()
        && buffer.read(0, 4).is_ok_and(|word| word == GOOD_RESULT.to_le_bytes());
    Ok(Probed {
        code: error.as_ref().map_or(0, |(code, _)| *code),
        error: error.map(|(_, text)| text),
        log,
        context_works,
    })
}

#[cfg(feature = "cust")]
fn through_cust(probe: &Probe, buffer: u64) -> Result<Option<(u32, String)>, String> {
    use cust::{context::Context, device::Device, module::Module, stream::Stream, stream::StreamFlags};
    // cust's context is the primary one, which this thread already holds.
    let context =
        cust::init(cust::CudaFlags::empty()).and_then(|()| Context::new(Device::get_device(probe.device)?));
    let _context = context.map_err(|error| error.to_string())?;
    let load = || {
        let module = match std::str::from_utf8(&probe.image) {
            Ok(ptx) if !crate::cubin::is_cubin(&probe.image) => Module::from_ptx(ptx, &[])?,
            _ => Module::from_cubin(&probe.image, &[])?,
        };
        let (function, stream) =
            (module.get_function(&probe.symbol)?, Stream::new(StreamFlags::DEFAULT, None)?);
        if let Some(threads) = probe.launch {
            unsafe {
                cust::launch!(function<<<1, threads, 0, stream>>>(buffer, buffer, 0_u32, 0_u32, 0_u32))?
            };
        }
        stream.synchronize()
    };
    Ok(load()
        .err()
        .map(|error| (error as u32, format!("called `Result::unwrap()` on an `Err` value: {error:?}"))))
}

#[cfg(not(feature = "cust"))]
fn through_cust(_: &Probe, _: u64) -> Result<Option<(u32, String)>, String> {
    Err("this build lacks the `cust` feature".into())
}
