//! Which published ptxas a cubin or a PTX module points to.

use crate::base::text::pattern;
use crate::inspect::triton;
use tilespill_ptx::scan::Module;

/// The last patch of each release, and the newest PTX that it reads.
const PUBLISHED: [(&str, &str); 10] = [
    ("12.0.140", "8.0"),
    ("12.1.105", "8.1"),
    ("12.2.140", "8.2"),
    ("12.3.107", "8.3"),
    ("12.4.131", "8.4"),
    ("12.5.82", "8.5"),
    ("12.6.85", "8.5"),
    ("12.8.93", "8.7"),
    ("12.9.86", "8.8"),
    ("13.0.88", "9.0"),
];

/// Whether 12.8.93 is what a cubin calls 12.8, or 12.8.93.
pub fn is_of(version: &str, stated: &str) -> bool {
    version.strip_prefix(stated).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A full version for the one that a cubin states. Older cubins leave out the patch.
pub fn in_full(stated: &str) -> Option<String> {
    if pattern!(r"^[0-9]{2}\.[0-9]+\.[0-9]+$").is_match(stated) {
        return Some(stated.into());
    }
    PUBLISHED.iter().find(|(version, _)| is_of(version, stated)).map(|(version, _)| version.to_string())
}

/// nvcc names its release in a banner. Triton states the newest `.version` that its own ptxas reads.
pub fn behind(ptx: &str) -> Option<String> {
    let header = &ptx[..ptx.floor_char_boundary(4096)];
    if let Some(banner) = pattern!(r"Cuda compilation tools, release [0-9.]+, V([0-9.]+)").captures(header) {
        return in_full(&banner[1]);
    }
    let stated = Module::new(header).version().filter(|_| triton::wrote(ptx))?.to_string();
    PUBLISHED.iter().rfind(|(_, newest)| *newest == stated).map(|(version, _)| version.to_string())
}

/// For sorting.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').filter_map(|number| number.parse().ok()).collect()
}
