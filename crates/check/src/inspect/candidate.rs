//! Which of the many files in a folder or a wheel may hold device code.

use tilespill_cubin::{fatbin::is_fatbin, host_file::is_host_file, is_cubin};

/// Files of these names are meant to hold device code, so one that does not is worth a word.
const DEVICE_EXTENSIONS: [&str; 3] = ["ptx", "cubin", "fatbin"];
/// Any data may begin as a COFF object does, so on its own that counts only under an object's name.
const WINDOWS_EXTENSIONS: [&str; 5] = ["obj", "lib", "dll", "exe", "pyd"];

pub enum Candidate {
    /// An object, a program or a library.
    HostFile,
    DeviceFile,
}

impl Candidate {
    pub fn of(start: &[u8], extension: &str) -> Option<Self> {
        let is_unix_binary = start.starts_with(b"\x7fELF") || start.starts_with(b"!<");
        if is_host_file(start) && (is_unix_binary || WINDOWS_EXTENSIONS.contains(&extension)) {
            return Some(Self::HostFile);
        }
        (is_cubin(start) || is_fatbin(start) || DEVICE_EXTENSIONS.contains(&extension))
            .then_some(Self::DeviceFile)
    }
}
