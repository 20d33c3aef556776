//! Swapping: a tuned module is loaded in the original's place, so that the program only ever sees one function.

use super::calls::{self, Sequel};
use super::cupti::CallData;
use super::driver::Driver;
use super::library::Failed;
use super::link::{Link, lock};
use super::load::{Content, Load};
use crate::protocol::{Gpu, Loading, Replaced, Replacement, Report, Wanted};
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Mutex;

/// Under either, the driver takes no cubin.
const FORCING_THE_JIT: [&str; 2] = ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"];

unsafe extern "C" {
    fn memmem(all: *const u8, all_bytes: usize, part: *const u8, part_bytes: usize) -> *const c_void;
}

pub struct Swapper {
    driver: Driver,
    link: &'static Link,
    wanted: Wanted,
    /// What the driver was given, by the replacement's number and whether it is a path. The driver may read an image
    /// at any later time, so none is freed.
    sources: Mutex<HashMap<(u32, bool), &'static [u8]>>,
}

impl Swapper {
    pub fn new(driver: Driver, link: &'static Link, wanted: Wanted) -> Self {
        if let Some(variable) =
            FORCING_THE_JIT.iter().find(|name| std::env::var(name).is_ok_and(|value| value != "0"))
        {
            link.tell(Report::Trouble(format!(
                "under {variable} the driver takes no cubin, and so no winner"
            )));
            link.break_off();
        }
        Self { driver, link, wanted, sources: Mutex::default() }
    }

    /// # Safety
    /// `data` is what CUPTI gives on entering the call with this number.
    pub unsafe fn enter(&'static self, id: u32, data: &CallData) -> Option<Sequel> {
        // SAFETY: the caller vouches for the data, and neither result is kept past this callback.
        let load = unsafe { Load::read(calls::find(id)?, data.parameters) }?;
        // SAFETY: as above.
        let content = unsafe { load.content() }.filter(|content| self.may_have_a_winner(content))?;
        let loading = Loading {
            bytes: content.bytes.into_owned(),
            jit_options: content.jit_options,
            gpus: self.gpus_of(&load).ok()?,
            cuda: self.driver.version(),
        };
        let Replacement { number, cubin, path } = self.link.ask::<Option<_>>(Report::Loading(loading))??;
        let source = if load.is_file { [path.as_bytes(), b"\0"].concat() } else { cubin };
        load.redirect(lock(&self.sources).entry((number, load.is_file)).or_insert_with(|| source.leak()));
        Some(Box::new(move |status| self.link.tell(Report::Replaced(Replaced { number, status }))))
    }

    fn may_have_a_winner(&self, content: &Content<'_>) -> bool {
        if content.is_fatbin() {
            return content.bytes.len() as u64 <= self.wanted.most_fatbin_bytes;
        }
        let names = content.names().unwrap_or_default();
        // SAFETY: each pointer comes with its slice's length.
        let has = |symbol: &String| unsafe {
            !memmem(names.as_ptr(), names.len(), symbol.as_ptr(), symbol.len()).is_null()
        };
        self.wanted.symbols.iter().any(has)
    }

    fn gpus_of(&self, load: &Load) -> Result<Vec<Gpu>, Failed> {
        let devices =
            if load.is_library { self.driver.devices()?.collect() } else { vec![self.driver.device()?] };
        devices.into_iter().map(|device| self.driver.describe(device)).collect()
    }
}
