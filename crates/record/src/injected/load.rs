//! An image in the parameters of the call that is loading it.

use super::calls::{Call, Loads};
use super::driver::Handle;
use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{ptr, slice};

const ELF: [u8; 4] = *b"\x7fELF";
const FATBIN: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The runtime passes each fatbin of a program behind a wrapper.
const WRAPPER: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

// From cuda.h.
const BINARY_IS_PRESERVED: u32 = 1;
/// The JIT's options that leave the code as it is: its time, its logs, the context's own target and line information.
const ONLY_REPORTING: [u32; 8] = [2, 3, 4, 5, 6, 8, 12, 13];

/// How the parameters of all these calls begin.
#[repr(C)]
struct Start {
    given: *const Handle,
    /// The image, or the path of its file.
    source: *const u8,
}

/// `cuModuleLoadDataEx_params`.
#[repr(C)]
struct OfModule {
    start: Start,
    count: u32,
    options: *const u32,
    values: *const u64,
}

/// `cuLibraryLoadData_params`.
#[repr(C)]
struct OfLibrary {
    start: Start,
    jit: Options,
    library: Options,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Options {
    options: *const u32,
    values: *const u64,
    count: u32,
}

impl Options {
    const NONE: Self = Self { options: ptr::null(), values: ptr::null(), count: 0 };

    /// # Safety
    /// Both lists are null, or as long as they are said to be.
    unsafe fn pairs(self) -> Vec<(u32, u64)> {
        let count = if self.options.is_null() || self.values.is_null() { 0 } else { self.count as usize };
        // SAFETY: the caller vouches for it.
        (0..count).map(|index| unsafe { (*self.options.add(index), *self.values.add(index)) }).collect()
    }
}

pub struct Content<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// As in [`crate::protocol::Image`].
    pub jit_options: Vec<u64>,
    /// That of its file.
    pub folder: Option<String>,
}

impl Content<'_> {
    pub fn is_fatbin(&self) -> bool {
        self.bytes.starts_with(&FATBIN)
    }

    /// The part that has the symbols of its kernels: a cubin's names of sections, or all of some PTX.
    pub fn names(&self) -> Option<&[u8]> {
        let bytes = &self.bytes[..];
        if !bytes.starts_with(&ELF) {
            return Some(bytes);
        }
        let number = |at: usize, width: usize| {
            let field = bytes.get(at..)?.get(..width)?;
            Some(field.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte)))
        };
        let header = bytes.len().min(number(40, 8)?) + number(58, 2)? * number(62, 2)?;
        bytes.get(number(header + 24, 8)?..)?.get(..number(header + 32, 8)?)
    }
}

/// It is valid until its call returns.
pub struct Load {
    parameters: *mut Start,
    pub is_file: bool,
    /// A library serves every GPU, and a module that of its context.
    pub is_library: bool,
    /// The program promises that the image stays until it is unloaded.
    is_preserved: bool,
    jit_options: Vec<u64>,
}

impl Load {
    /// `None` for any other call, and for one that the driver is about to refuse.
    ///
    /// # Safety
    /// `parameters` are those of this call, which stays unfinished while the result is used.
    pub unsafe fn read(call: Call, parameters: *mut c_void) -> Option<Self> {
        let (Call::LoadImage(loads) | Call::LoadFile(loads)) = call else { return None };
        // SAFETY: each is read as the struct that CUPTI gives for it, and its lists as the driver is about to read them.
        let (source, jit, library) = unsafe {
            let (jit, library) = match loads {
                Loads::Module => (Options::NONE, Options::NONE),
                Loads::ModuleWithOptions => {
                    let OfModule { count, options, values, .. } = *parameters.cast();
                    (Options { options, values, count }, Options::NONE)
                }
                Loads::Library => {
                    let OfLibrary { jit, library, .. } = *parameters.cast();
                    (jit, library)
                }
            };
            ((*parameters.cast::<Start>()).source, jit.pairs(), library.pairs())
        };
        let steering = jit.into_iter().filter(|(option, _)| !ONLY_REPORTING.contains(option));
        (!source.is_null()).then(|| Self {
            parameters: parameters.cast(),
            is_file: matches!(call, Call::LoadFile(_)),
            is_library: loads == Loads::Library,
            is_preserved: library.iter().any(|&(option, value)| option == BINARY_IS_PRESERVED && value != 0),
            jit_options: steering.flat_map(|(option, value)| [option.into(), value]).collect(),
        })
    }

    /// # Safety
    /// An image in memory is whole, as the driver requires too, and outlives the result.
    pub unsafe fn content<'a>(&self) -> Option<Content<'a>> {
        let jit_options = self.jit_options.clone();
        // SAFETY: the parameters live as long as `self`. A path ends in a NUL, every image has four bytes, and a wrapper
        // holds its fatbin's address after eight.
        unsafe {
            let source = (*self.parameters).source;
            if !self.is_file {
                let image = if field::<[u8; 4]>(source, 0) == WRAPPER { field(source, 8) } else { source };
                let bytes = whole(Some(image).filter(|image| !image.is_null())?).into();
                return Some(Content { bytes, jit_options, folder: None });
            }
            let path = OsStr::from_bytes(CStr::from_ptr(source.cast()).to_bytes());
            // What is read from a pipe would be missing for the driver.
            let path = std::path::absolute(path).ok().filter(|path| path.is_file())?;
            let folder = path.parent().and_then(Path::to_str).map(String::from);
            Some(Content { bytes: std::fs::read(&path).ok()?.into(), jit_options, folder })
        }
    }

    /// The handle that the program got, and what it stands for. An image is copied, unless it is promised to stay:
    /// PyTorch has a gigabyte of those.
    ///
    /// # Safety
    /// The call has succeeded, and the content is dropped before that handle is unloaded.
    pub unsafe fn outcome(&self) -> Option<(Handle, Content<'static>)> {
        // SAFETY: the driver has read the image and written the handle.
        let (handle, mut content) = unsafe { (*(*self.parameters).given, self.content()?) };
        if !self.is_preserved {
            content.bytes.to_mut();
        }
        Some((handle, content))
    }

    /// Has the call load another image, or another file. The parameters are the driver's own copy.
    pub fn redirect(&self, source: &'static [u8]) {
        // SAFETY: the parameters live as long as `self`.
        unsafe { (*self.parameters).source = source.as_ptr() };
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
        slice::from_raw_parts(image, length as usize)
    }
}
