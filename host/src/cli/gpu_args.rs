//! The flags of the commands that launch kernels.

use clap::Args;
use std::time::Duration;
use tilespill_gpu::device::Settings;

#[derive(Args)]
pub struct GpuArgs {
    /// Which GPU, as CUDA numbers them
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub device: u32,
    /// The seed of the random inputs [default: a fresh one, which run.json records]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// How long one launch may run
    #[arg(long, default_value = "20", value_name = "SECONDS", value_parser = seconds)]
    launch_timeout: Duration,
}

impl GpuArgs {
    pub fn settings(&self) -> Settings {
        Settings {
            device: self.device,
            seed: self.seed.unwrap_or(Settings::default().seed),
            launch_limit: self.launch_timeout,
        }
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write a number of seconds from 0.001 to 1000000".into())
}
