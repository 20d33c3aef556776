//! libnvvm, NVIDIA's compiler from LLVM IR to PTX. It runs in a child, so that a crash costs one row.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;

/// The hidden command that runs [`compile`] on a library, a file and options, and prints the PTX.
pub const ROLE: &str = "__nvvm";
const SUCCESS: c_int = 0;

// The signatures of nvvm.h.
type NvvmProgram = *mut c_void;
type Create = unsafe extern "C" fn(*mut NvvmProgram) -> c_int;
type AddModule = unsafe extern "C" fn(NvvmProgram, *const u8, usize, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(NvvmProgram, c_int, *const *const c_char) -> c_int;
type GetSize = unsafe extern "C" fn(NvvmProgram, *mut usize) -> c_int;
type GetText = unsafe extern "C" fn(NvvmProgram, *mut u8) -> c_int;

/// The PTX, or the compiler's log.
pub fn compile(library: &Path, ir: &[u8], options: &[String]) -> Result<String, String> {
    let options: Vec<CString> =
        options.iter().filter_map(|option| CString::new(option.as_str()).ok()).collect();
    match run(library, ir, &options) {
        Ok((true, ptx)) => Ok(ptx),
        Ok((false, log)) => Err(log),
        Err(error) => Err(error.to_string()),
    }
}

/// Whether it compiled, and the PTX or the log. The process ends soon after, so the program is not freed.
fn run(library: &Path, ir: &[u8], options: &[CString]) -> Result<(bool, String), libloading::Error> {
    let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the file is NVIDIA's libnvvm, whose initialisers are fit to run in any process.
    let nvvm = unsafe { Library::new(library) }?;
    let mut program = std::ptr::null_mut();
    // SAFETY: each function has the signature of nvvm.h, and each pointer comes with its length or a NUL.
    let compiled = unsafe {
        let create = nvvm.get::<Create>("nvvmCreateProgram")?;
        let add_module = nvvm.get::<AddModule>("nvvmAddModuleToProgram")?;
        let compile = nvvm.get::<Compile>("nvvmCompileProgram")?;
        create(&mut program) == SUCCESS
            && add_module(program, ir.as_ptr(), ir.len(), c"kernel".as_ptr()) == SUCCESS
            && compile(program, options.len() as c_int, options.as_ptr()) == SUCCESS
    };
    let getter = if compiled { "nvvmGetCompiledResult" } else { "nvvmGetProgramLog" };
    let mut text = Vec::new();
    // SAFETY: the signatures are again those of nvvm.h, and the buffer has the size that the library asks for.
    unsafe {
        let mut length = 0;
        if nvvm.get::<GetSize>(format!("{getter}Size"))?(program, &mut length) == SUCCESS {
            text.resize(length, 0);
            nvvm.get::<GetText>(getter)?(program, text.as_mut_ptr());
        }
    }
    Ok((compiled, String::from_utf8_lossy(&text).trim_end_matches('\0').into()))
}
