//! Reads other people's kernels, from whatever they have. Only device code is read; nothing is run.

mod baseline;
pub mod cubin;
mod export;
mod fatbin;
pub mod file;
pub mod folder;
pub mod input;
pub mod log;
pub mod names;
pub mod ptx;
pub mod reading;
pub mod record;
mod run;
pub mod triton;
pub mod triton_cache;
pub mod view;

use crate::base::{error::Result, files};
use crate::run::{MANIFEST, Run};
use crate::toolchain::Toolchain;
use input::{Content, Options, Request};
use reading::Reading;
use std::path::Path;

pub use baseline::{Listing, Totals};

/// The kernels of a file or folder, or of standard input for `-`.
pub fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let mut reading = if path == Path::new("-") {
        let bytes = files::read_all(std::io::stdin(), path)?;
        file::read_content(&Content::new(&bytes), &Request { source: "standard input", options, tools })?
    } else if path.join(MANIFEST).is_file() {
        run::read(&Run::read(path)?, options)
    } else if path.is_dir() {
        folder::read(path, options, tools)?
    } else {
        file::read(path, options, tools)?
    };
    reading.require_something_read()?;
    reading.kernels.retain(|kernel| options.wants(kernel));
    Ok(reading)
}
