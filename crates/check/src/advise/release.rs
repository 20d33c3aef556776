//! Which published ptxas a PTX module points to.

use crate::inspect::triton;
use tilespill_core::{pattern, toolchain::published};
use tilespill_ptx::scan::Module;

/// nvcc names its release in a banner. Triton states the newest `.version` that its own ptxas reads.
pub fn behind(ptx: &str) -> Option<&str> {
    let header = &ptx[..ptx.floor_char_boundary(4096)];
    if let Some(banner) = pattern!(r"Cuda compilation tools, release [0-9.]+, V([0-9.]+)").captures(header) {
        return published::closest_to(banner.get(1)?.as_str());
    }
    let stated = Module::new(header).version().filter(|_| triton::wrote(ptx))?;
    published::reading_up_to(&stated.to_string())
}
