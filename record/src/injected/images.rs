//! The images that a program has loaded, by the handles that it got for them.

use super::driver::Handle;
use super::link::lock;
use crate::protocol;
use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::CStr;
use std::path::Path;
use std::sync::{Arc, Mutex};

const ELF: [u8; 4] = *b"\x7fELF";
const FATBIN: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The runtime passes each fatbin of a program behind a wrapper.
const WRAPPER: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

pub struct Image {
    pub number: u32,
    content: Content,
    linked_ptx: Option<Vec<u8>>,
    loaded_before: u32,
}

pub struct Content {
    bytes: Cow<'static, [u8]>,
    /// That of its file.
    folder: Option<String>,
}

impl Content {
    pub fn of_file(path: &str) -> Option<Self> {
        let path = std::path::absolute(path).ok()?;
        let folder = path.parent().and_then(Path::to_str).map(String::from);
        Some(Self { bytes: std::fs::read(&path).ok()?.into(), folder })
    }

    /// # Safety
    /// The driver has just loaded `image`, so it is whole.
    pub unsafe fn at(image: *const u8) -> Self {
        // SAFETY: every image has four bytes, and a wrapper holds its fatbin's address after eight.
        // A wrapped fatbin is part of the program's file. It stays until the runtime unloads it, which drops
        // this. PyTorch has a gigabyte of them, so they are not copied.
        let bytes = unsafe {
            if field::<[u8; 4]>(image, 0) == WRAPPER {
                Cow::Borrowed(whole(field(image, 8)))
            } else {
                Cow::Owned(whole(image).to_vec())
            }
        };
        Self { bytes, folder: None }
    }
}

/// # Safety
/// A `T` lies at that offset.
unsafe fn field<T>(image: *const u8, offset: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { image.add(offset).cast::<T>().read_unaligned() }
}

/// The driver is given no length, so that comes from the image itself.
///
/// # Safety
/// `image` is a whole cubin or fatbin, or text, and outlives the result.
unsafe fn whole<'a>(image: *const u8) -> &'a [u8] {
    // SAFETY: each read lies in the header of the format that the first four bytes name.
    unsafe {
        let short = |offset| u64::from(field::<u16>(image, offset));
        let length = match field(image, 0) {
            FATBIN => short(6) + field::<u64>(image, 8),
            ELF => {
                // A cubin ends with its table of sections or with that of segments.
                let segments_end = field::<u64>(image, 32) + short(54) * short(56);
                let sections_end = field::<u64>(image, 40) + short(58) * short(60);
                segments_end.max(sections_end)
            }
            _ => return CStr::from_ptr(image.cast()).to_bytes(),
        };
        std::slice::from_raw_parts(image, length as usize)
    }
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

    pub fn add(&self, handle: Handle, content: Content, loaded_before: u32) {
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
