//! One call of a compiler, in a folder of its own, so that its messages and its code hold no path.

use super::Failure;
use crate::{Scratch, Toolchain, process};
use std::process::Command;

/// The name that its arguments must give to what it writes.
pub const OUTPUT: &str = "output";

/// What it printed, and [`OUTPUT`], which is empty if it wrote none. `inputs` are files by their names.
pub fn run(
    tool: &str,
    command: &mut Command,
    inputs: &[(&str, &[u8])],
    tools: &Toolchain,
) -> Result<(process::Output, Vec<u8>), Failure> {
    let scratch = Scratch::new()?;
    for (name, content) in inputs {
        scratch.write(name, content)?;
    }
    let ran = process::run(command.current_dir(scratch.path()), tools.compile_limit());
    Ok((
        ran.map_err(|error| Failure::of(tool, &error))?,
        std::fs::read(scratch.join(OUTPUT)).unwrap_or_default(),
    ))
}
