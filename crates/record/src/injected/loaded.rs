//! The cubins that the driver loads in this very process, as CUPTI hands them over.

use super::cupti::{self, Cupti, ResourceData};
use super::library::Library;
use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

static CUBINS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// A subscription to CUPTI, which lasts as long as the process.
pub struct LoadedCubins(());

impl LoadedCubins {
    /// `library` is the name or the path of a libcupti.
    ///
    /// # Errors
    /// If it does not load, or has a subscriber already.
    pub fn watch(library: &str) -> Result<Self, String> {
        let cupti = Cupti::of(Library::open(library).ok_or_else(|| format!("{library} does not load"))?)?;
        let subscriber = cupti.subscribe(keep).map_err(|failed| failed.to_string())?;
        cupti
            .hear_of(subscriber, cupti::RESOURCES, cupti::MODULE_LOADED)
            .map_err(|failed| failed.to_string())?;
        Ok(Self(()))
    }

    /// Those that were loaded since the last call.
    pub fn take(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut CUBINS.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// # Safety
/// CUPTI calls it for the one event that `watch` asks for.
unsafe extern "C" fn keep(_: *mut c_void, _: u32, _: u32, data: *const c_void) {
    // SAFETY: that event's data describes a module, and lives as long as the callback runs.
    if let Some(cubin) = unsafe { (*data.cast::<ResourceData>()).cubin() } {
        CUBINS.lock().unwrap_or_else(PoisonError::into_inner).push(cubin.to_vec());
    }
}
