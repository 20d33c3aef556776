//! Reads other people's kernels, from whatever they have. Only device code is read; nothing is run.

mod baseline;
mod candidate;
pub mod cubin;
mod entries;
mod export;
mod fatbin;
pub mod file;
pub mod folder;
pub mod input;
pub mod log;
pub mod names;
mod neighbours;
mod opened;
pub mod ptx;
pub mod reading;
pub mod rebuild;
pub mod rebuilt;
pub mod record;
mod run;
pub mod triton;
pub mod view;
pub mod wheel;

use input::Options;
use opened::Opened;
use reading::Reading;
use rebuild::wanted::Wanted;
use std::path::Path;
use tilespill_core::{Result, toolchain::Toolchain, triton_cache::rebuilder::Rebuilder};

pub use baseline::{Listing, Totals};

/// The kernels of a file or folder as they are, or of standard input for `-`.
pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let reading = Opened::at(path, options)?.read(options, tools)?;
    finish(reading, path, options)
}

/// The kernels for each GPU that is wanted. Entries of a Triton cache are built again where no cubin serves.
pub fn read_for(
    path: &Path,
    options: &Options,
    wanted: &Wanted,
    rebuilder: &Rebuilder<'_>,
) -> Result<Reading> {
    let mut opened = Opened::at(path, options)?;
    let mut reading = rebuild::read(&opened.take_entries(), options, wanted, rebuilder)?;
    let mut others = Reading::default();
    for gpu in wanted.each_gpu() {
        let options = Options { arch: gpu, ..options.clone() };
        others.add_for_gpu(gpu, opened.read(&options, rebuilder.tools)?, &options);
    }
    reading.add(if wanted.changes_a_compiler() { rebuild::skip_all(others) } else { others });
    finish(reading, path, options)
}

fn finish(mut reading: Reading, path: &Path, options: &Options) -> Result<Reading> {
    reading.require_something_read()?;
    if path.is_dir() || file::is_wheel_at(path)? {
        reading.kernels.iter_mut().for_each(|kernel| kernel.input = Some(path.display().to_string()));
    }
    entries::shorten_configs(&mut reading.kernels);
    reading.kernels.retain(|kernel| options.wants(kernel));
    Ok(reading)
}
