//! Entries of a Triton cache, read as they lie there.

use super::reading::{Reading, Skipped};
use super::{file, input::Options, neighbours::describe, record::Inspected};
use std::collections::HashMap;
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::{toolchain::Toolchain, triton_cache::config::Config};

/// Its cubin, or its PTX if it has no cubin.
pub fn read(entry: &Entry, options: &Options, tools: &Toolchain) -> Reading {
    let path = entry.code_file().unwrap_or_else(|| entry.file("cubin"));
    match file::read(&path, options, tools) {
        Ok(mut reading) => {
            describe(&mut reading.kernels, entry);
            reading
        }
        Err(error) => Skipped::of_path(&path, &error).into(),
    }
}

/// Gives each kernel that has a config the part of it that tables show.
pub fn shorten_configs(kernels: &mut [Inspected]) {
    let mut by_name = HashMap::<String, Vec<&mut Inspected>>::new();
    for kernel in kernels.iter_mut().filter(|kernel| kernel.config.is_some()) {
        by_name.entry(kernel.name.clone()).or_default().push(kernel);
    }
    for namesakes in by_name.into_values() {
        let common = Config::common_to(namesakes.iter().filter_map(|kernel| kernel.config.as_ref()));
        for kernel in namesakes {
            kernel.short_config = kernel.config.as_ref().map(|config| config.without(&common).to_string());
        }
    }
}
