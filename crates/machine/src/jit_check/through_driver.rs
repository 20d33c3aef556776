//! One case through the driver, in a process and with a JIT cache of its own.

use super::results::Observation;
use std::path::PathBuf;
use std::time::Duration;
use tilespill_core::process::{self, Worker};
use tilespill_core::{Error, GpuInfo, Result, Scratch, text::or_dash};
use tilespill_cubin::{Cubin, is_cubin};
use tilespill_gpu::device::{Jit, Settings};
use tilespill_gpu::probe::{self, Probe, Probed};
use tilespill_gpu::{isolated::Isolated, jit};
use tilespill_ptx::cases::{Cache, Case, Input};

const PROBE_LIMIT: Duration = Duration::from_secs(120);
/// cust 0.3 has no name for these codes, and reports each as its `UnknownError`.
const UNKNOWN_TO_CUST: [u32; 3] = [221, 222, 223];
const CUST_UNKNOWN: u32 = 999;

/// A crate through which programs call the driver.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Cudarc,
    Cust,
}

impl Binding {
    pub const BUILT_IN: &[Self] = if probe::HAS_CUST { &[Self::Cudarc, Self::Cust] } else { &[Self::Cudarc] };

    /// The driver's code for the case, as this library reports it.
    pub fn expected_code(self, case: &Case) -> u32 {
        if self == Self::Cust && UNKNOWN_TO_CUST.contains(&case.driver) { CUST_UNKNOWN } else { case.driver }
    }

    /// Whether the driver compiled, rather than took the code from its cache. cust gives no log to show it.
    fn saw_compiling(self, probed: &Probed) -> Option<bool> {
        match self {
            Self::Cudarc => Some(probed.log.contains("Compiling entry")),
            Self::Cust => None,
        }
    }
}

/// The GPU that the cases are loaded on.
pub struct TestedGpu {
    pub info: GpuInfo,
    device: u32,
    /// Run after each case, to show whether the context still works.
    good_image: Vec<u8>,
}

impl TestedGpu {
    pub fn open(device: u32) -> Result<Self> {
        let (mut compiler, info) = Isolated::open(Settings { device, ..Settings::default() })?;
        let good = Case::default().input(info.arch).expect("the good kernel suits every GPU");
        let compiled = compiler
            .compile(&good.ptx)
            .map_err(|fault| Error::tool("the driver's JIT", fault, "run `tilespill doctor`"))?;
        let good_image = compiled.cubin.unwrap_or(good.ptx.into_bytes());
        Ok(Self { info, device, good_image })
    }

    /// `cubin` is what ptxas made of the input, if anything.
    pub fn load(&self, case: &Case, input: &Input, cubin: Option<&[u8]>, library: Binding) -> Observation {
        if !input.suits_gpu {
            return Observation::skipped(format!("it is written for {}", input.assemble_for));
        }
        let image = if case.as_cubin { cubin } else { Some(input.ptx.as_bytes()) };
        let Some(image) = image else { return Observation::skipped("it needs a cubin from ptxas") };
        if let Some(why) = self.why_it_cannot_show(case, image) {
            return Observation::skipped(why);
        }
        let probe = Probe {
            device: self.device,
            image: image.to_vec(),
            symbol: input.symbol.clone(),
            launch: case.launch,
            good_image: self.good_image.clone(),
            through_cust: library == Binding::Cust,
        };
        observe(case, &probe, library).unwrap_or_else(Observation::broken)
    }

    fn why_it_cannot_show(&self, case: &Case, image: &[u8]) -> Option<String> {
        let is_about_the_jit_itself = case.cache.is_some() || !case.environment.is_empty();
        if is_about_the_jit_itself && !is_cubin(&self.good_image) {
            return Some("the good kernel would go through the JIT too, which gave no cubin of it".into());
        }
        self.info.why_not_loading(&Cubin::parse(image).ok()?.assembler_version?)
    }
}

fn observe(case: &Case, probe: &Probe, library: Binding) -> Result<Observation, String> {
    let cache = PrivateCache::new(case).map_err(|error| error.one_line())?;
    if case.cache == Some(Cache::Warm) {
        run_probe(case, probe, &cache)?;
    }
    let entries_before = cache.entries();
    let probed = run_probe(case, probe, &cache)?;
    let usage = CacheUsage {
        entries_before,
        entries_after: cache.entries(),
        compiled: library.saw_compiling(&probed),
    };

    let mut got = probed.code.to_string();
    if case.cache.is_some() {
        got += &format!(", {} cached, compiled: {}", usage.entries_after, or_dash(usage.compiled));
    }
    if !probed.context_works {
        got += ", and then a good kernel failed";
    }
    let code_is_right = probed.code == library.expected_code(case);
    let cache_is_right = case.cache.is_none_or(|state| usage.suits(state));
    let log = format!("{}\n{}", probed.error.unwrap_or_default(), probed.log);
    Ok(Observation::new(code_is_right && cache_is_right && probed.context_works, got, log.trim().into()))
}

fn run_probe(case: &Case, probe: &Probe, cache: &PrivateCache) -> Result<Probed, String> {
    let cache_is_off = matches!(case.cache, None | Some(Cache::Off));
    let mut command = process::myself(probe::ROLE).map_err(|error| error.to_string())?;
    command.env(jit::CACHE_VARIABLE, cache.path());
    command.env("CUDA_CACHE_DISABLE", if cache_is_off { "1" } else { "0" });
    command.envs(&case.environment);
    let mut worker = Worker::start(&mut command).map_err(|error| error.to_string())?;
    worker.call(probe, PROBE_LIMIT).map_err(|error| error.to_string())?
}

/// A JIT cache that starts empty and is removed afterwards.
struct PrivateCache(Scratch);

impl PrivateCache {
    const PARENT: &str = "parent";

    fn new(case: &Case) -> Result<Self> {
        let scratch = Scratch::new()?;
        if case.cache == Some(Cache::Unwritable) {
            // Permissions do not stop root; a file where a folder must be does.
            scratch.write(Self::PARENT, "")?;
        }
        Ok(Self(scratch))
    }

    fn path(&self) -> PathBuf {
        self.0.join(Self::PARENT).join("cache")
    }

    fn entries(&self) -> usize {
        jit::cache_entries(&self.path()).len()
    }
}

/// What one load did with the cache.
struct CacheUsage {
    entries_before: usize,
    entries_after: usize,
    /// `None` where the library cannot show it.
    compiled: Option<bool>,
}

impl CacheUsage {
    fn suits(&self, state: Cache) -> bool {
        let holds_code = self.entries_after > 0;
        let may_have_compiled = self.compiled != Some(false);
        let may_have_reused = self.compiled != Some(true);
        match state {
            Cache::Off | Cache::Unwritable => !holds_code && may_have_compiled,
            Cache::Cold => holds_code && may_have_compiled,
            Cache::Warm => holds_code && self.entries_after == self.entries_before && may_have_reused,
        }
    }
}
