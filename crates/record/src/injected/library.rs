//! NVIDIA's shared libraries, and tables of their functions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::NonNull;

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// It is never closed.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

impl Library {
    /// One that the program has loaded already.
    pub fn loaded(name: &str) -> Option<Self> {
        Self::open_with(name, RTLD_LAZY | RTLD_NOLOAD)
    }

    pub fn open(path: &str) -> Option<Self> {
        Self::open_with(path, RTLD_LAZY)
    }

    fn open_with(name: &str, flags: c_int) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name ends in a NUL. Only NVIDIA's libraries are opened, which may run in any process.
        NonNull::new(unsafe { dlopen(name.as_ptr(), flags) }).map(Self)
    }

    pub fn function(self, name: &str) -> Result<NonNull<c_void>, String> {
        let symbol = CString::new(name).unwrap_or_default();
        // SAFETY: the library is open, and the name ends in a NUL.
        let address = unsafe { dlsym(self.0.as_ptr(), symbol.as_ptr()) };
        NonNull::new(address).ok_or_else(|| format!("it lacks {name}"))
    }
}

/// # Safety
/// `text` is null, or ends in a NUL.
pub unsafe fn text_at(text: *const c_char) -> Option<String> {
    if text.is_null() {
        return None;
    }
    // SAFETY: the caller vouches for the NUL.
    Some(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Defines a table of C functions that each return a status, 0 for success. Each becomes an unsafe method,
/// with the C function's contract, that gives the failure in words.
macro_rules! functions {
    (pub struct $table:ident { $(fn $name:ident($($argument:ident: $kind:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub struct $table { $($name: unsafe extern "C" fn($($kind),*) -> u32,)* }

        #[allow(non_snake_case)]
        impl $table {
            pub fn of(library: super::library::Library) -> Result<Self, String> {
                Ok(Self { $($name: {
                    let address = library.function(stringify!($name))?;
                    // SAFETY: the table states each function as NVIDIA's header declares it.
                    unsafe {
                        std::mem::transmute::<
                            std::ptr::NonNull<std::ffi::c_void>,
                            unsafe extern "C" fn($($kind),*) -> u32,
                        >(address)
                    }
                },)* })
            }

            $(unsafe fn $name(&self, $($argument: $kind),*) -> Result<(), super::library::Failed> {
                // SAFETY: the caller keeps the C function's contract.
                match unsafe { (self.$name)($($argument),*) } {
                    0 => Ok(()),
                    status => Err(super::library::Failed { call: stringify!($name), status }),
                }
            })*
        }
    };
}
pub(super) use functions;

#[derive(Clone, Copy)]
pub struct Failed {
    pub call: &'static str,
    pub status: u32,
}

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} failed with {}", self.call, self.status)
    }
}

impl From<Failed> for crate::protocol::Obstacle {
    fn from(failed: Failed) -> Self {
        Self::Driver(failed.to_string())
    }
}
