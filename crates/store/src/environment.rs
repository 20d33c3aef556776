//! The machine that each stage of a run used.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
use tilespill_core::{GpuInfo, Toolchain, toolchain::variables};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// `build`, `capture`, `measure`, `tune` or `profile`.
    pub name: String,
    pub date: String,
    pub seconds: f64,
    pub command_line: Vec<String>,
    pub tilespill: String,
    pub cpu: Option<String>,
    pub cores: Option<usize>,
    pub memory_bytes: Option<u64>,
    pub os: String,
    pub gpu: Option<GpuInfo>,
    /// The seed of the random inputs.
    pub seed: Option<u32>,
    pub tools: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

/// A word of a command line or a variable's value, with an absolute path cut to its last part.
fn portable(tools: &Toolchain, word: &str) -> String {
    let (flag, value) = word.split_at(word.find("=/").map_or(0, |at| at + 1));
    match Path::new(value).file_name() {
        Some(name) if value.starts_with('/') => format!("{flag}…/{}", name.to_string_lossy()),
        _ => tools.scrub(word),
    }
}

pub fn command_line(tools: &Toolchain) -> Vec<String> {
    let arguments = std::env::args_os().skip(1).map(|word| portable(tools, &word.to_string_lossy()));
    let mut words: Vec<String> = ["tilespill".into()].into_iter().chain(arguments).collect();
    // A program's own arguments may hold secrets.
    if let Some(dashes) = words.iter().position(|word| word == "--").filter(|at| at + 2 < words.len()) {
        words.splice(dashes + 2.., ["…".into()]);
    }
    words
}

impl Stage {
    pub fn begin(name: &str, tools: &Toolchain) -> Self {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted).ok();
        let variables = variables::all().into_iter().map(|(name, value)| (name, portable(tools, &value)));
        Self {
            name: name.into(),
            date: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            seconds: 0.0,
            command_line: command_line(tools),
            tilespill: env!("CARGO_PKG_VERSION").into(),
            cpu: system.as_ref().and_then(|system| system.cpus().first()).map(|cpu| cpu.brand().into()),
            cores: std::thread::available_parallelism().ok().map(usize::from),
            memory_bytes: system.as_ref().map(System::total_memory),
            os: format!(
                "{}, {}",
                System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into()),
                std::env::consts::ARCH
            ),
            gpu: None,
            seed: None,
            tools: BTreeMap::new(),
            variables: variables.collect(),
        }
    }
}
