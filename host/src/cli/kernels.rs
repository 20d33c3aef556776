//! What the commands about the user's own kernels have in common.

use crate::figures::launchable::Stated;
use crate::inspect::{self, input::Options, reading::Reading};
use crate::toolchain::Toolchain;
use anyhow::Result;
use clap::{Args, value_parser};
use std::path::Path;
use tilespill_ptx::Arch;

/// What a file may leave unsaid about its kernels.
#[derive(Args)]
pub struct KernelArgs {
    /// Assemble PTX for this architecture, and of binaries read only this one [default: the file's own]
    #[arg(long, value_name = "A")]
    pub arch: Option<Arch>,
    /// The block size of kernels that do not state one
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub threads: Option<u32>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES")]
    pub dynamic_shared: Option<u32>,
    /// Only kernels whose name, mangled or not, contains this
    #[arg(long, value_name = "TEXT")]
    pub kernel: Option<String>,
}

impl KernelArgs {
    pub fn options(&self) -> Options {
        let stated = Stated {
            threads: self.threads,
            dynamic_shared_bytes: self.dynamic_shared,
            tensor_memory_columns: None,
        };
        Options { arch: self.arch, stated, name: self.kernel.clone() }
    }
}

/// Reads one input, and warns where a filter may have hidden more than was meant.
pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let reading = inspect::read(path, options, tools)?;
    if reading.kernels.is_empty() {
        let is_filtered = options.arch.is_some() || options.name.is_some();
        let filters = if is_filtered { " that --arch and --kernel allow" } else { "" };
        tools.listener.warn(&format!("{} has no kernels{filters}", path.display()));
    }
    if let Some(gpu) = options.arch.filter(|_| !reading.not_loadable.is_empty()) {
        let targets: Vec<String> = reading.not_loadable.iter().map(ToString::to_string).collect();
        let targets = targets.join(", ");
        tools.listener.warn(&format!(
            "{} has code for {targets} alone, which is left out: {gpu} cannot load it",
            path.display()
        ));
    }
    Ok(reading)
}
