//! Finds a libcupti that is installed on this machine.

use crate::driver;
use std::path::PathBuf;

/// The variable that names one.
pub const VARIABLE: &str = "TILESPILL_CUPTI";

/// The loader's or a toolkit's, of the driver's major release of CUDA.
pub fn installed(major: u32) -> Option<PathBuf> {
    let file = format!("libcupti.so.{major}");
    if driver::can_load(&file) {
        return Some(file.into());
    }
    let toolkit = std::env::var_os("CUDA_HOME").map_or("/usr/local/cuda".into(), PathBuf::from);
    let places = ["extras/CUPTI/lib64", "lib64"].map(|folder| toolkit.join(folder).join(&file));
    places.into_iter().find(|path| path.is_file())
}
