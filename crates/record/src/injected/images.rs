//! The images that a program has loaded, by the handles that it got for them.

use super::driver::Handle;
use super::link::lock;
use super::load::Content;
use crate::protocol;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub struct Image {
    pub number: u32,
    content: Content<'static>,
    linked_ptx: Option<Vec<u8>>,
    loaded_before: u32,
}

impl Image {
    pub fn for_sending(&self) -> protocol::Image {
        // Inductor sets the variable while the program runs.
        let triton_cache =
            std::env::var_os("TRITON_CACHE_DIR").and_then(|path| std::path::absolute(path).ok());
        let triton_cache = triton_cache.and_then(|path| path.to_str().map(String::from));
        protocol::Image {
            number: self.number,
            bytes: self.content.bytes.to_vec(),
            jit_options: self.content.jit_options.clone(),
            linked_ptx: self.linked_ptx.clone(),
            loaded_before: self.loaded_before,
            folders: self.content.folder.iter().cloned().chain(triton_cache).collect(),
        }
    }
}

#[derive(Default)]
pub struct Images(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_handle: HashMap<Handle, Arc<Image>>,
    count: u32,
    linked_ptx: Option<Vec<u8>>,
}

impl Images {
    /// The driver's linker was given this. What it makes is most likely the next image.
    pub fn note_linked_ptx(&self, ptx: Vec<u8>) {
        lock(&self.0).linked_ptx = Some(ptx);
    }

    pub fn add(&self, handle: Handle, content: Content<'static>, loaded_before: u32) {
        let mut known = lock(&self.0);
        known.count += 1;
        let image =
            Image { number: known.count, content, linked_ptx: known.linked_ptx.take(), loaded_before };
        known.by_handle.insert(handle, Arc::new(image));
    }

    /// A library's module, or a kernel's function, comes from the library's image.
    pub fn add_part(&self, part: Handle, library: Handle) {
        let mut known = lock(&self.0);
        if let Some(image) = known.by_handle.get(&library).cloned() {
            known.by_handle.insert(part, image);
        }
    }

    pub fn get(&self, handle: Handle) -> Option<Arc<Image>> {
        lock(&self.0).by_handle.get(&handle).cloned()
    }

    /// Forgets an image under all its handles, since the driver will use them again. Gives its number.
    pub fn remove(&self, handle: Handle) -> Option<u32> {
        let mut known = lock(&self.0);
        let number = known.by_handle.get(&handle)?.number;
        known.by_handle.retain(|_, image| image.number != number);
        Some(number)
    }
}
