//! Has ptx-builder compile the crate in `kernel`, as a build script would, and prints its PTX.

use ptx_builder::prelude::{BuildStatus, Builder};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let builder = Builder::new("kernel").map_err(|error| error.to_string())?.disable_colors();
    match builder.build().map_err(|error| error.to_string())? {
        BuildStatus::Success(output) => print!("{}", std::fs::read_to_string(output.get_assembly_path())?),
        BuildStatus::NotNeeded => return Err("ptx-builder was started from one of its own builds".into()),
    }
    Ok(())
}
