//! The cubins that the driver has loaded in one process. Among them are those that its JIT made of PTX.

use tilespill_cubin::Cubin;

/// A program can load gigabytes. The oldest are dropped beyond this.
const MOST_BYTES: usize = 512 << 20;

/// In the order of their loading. One that was taken or dropped is left empty.
#[derive(Default)]
pub struct JitCubins {
    cubins: Vec<Vec<u8>>,
    bytes: usize,
}

impl JitCubins {
    pub fn add(&mut self, cubin: Vec<u8>) {
        self.bytes += cubin.len();
        self.cubins.push(cubin);
        for oldest in &mut self.cubins {
            if self.bytes <= MOST_BYTES {
                break;
            }
            self.bytes -= std::mem::take(oldest).len();
        }
    }

    /// The driver compiles an image when it is loaded, or later when it is first used. So its cubin is the first
    /// with this kernel that came after the `loaded_before` others, and that no earlier image has taken.
    pub fn take(&mut self, symbol: &str, loaded_before: u32) -> Option<Vec<u8>> {
        let has_it =
            |cubin: &&mut Vec<u8>| Cubin::parse(cubin).is_ok_and(|cubin| cubin.kernel(symbol).is_some());
        let cubin = std::mem::take(self.cubins.iter_mut().skip(loaded_before as usize).find(has_it)?);
        self.bytes -= cubin.len();
        Some(cubin)
    }
}
