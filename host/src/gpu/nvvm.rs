//! libnvvm, NVIDIA's compiler from LLVM IR to PTX. It runs in a child, so that a crash costs one row.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;

/// The hidden command that runs [`compile`] on a library, a file and options, and prints the PTX.
pub const ROLE: &str = "__nvvm";

type Program = *mut c_void;

/// The PTX, or the compiler's log.
pub fn compile(library: &Path, ir: &[u8], options: &[String]) -> Result<String, String> {
    let options: Vec<_> = options.iter().filter_map(|option| CString::new(option.as_str()).ok()).collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // The signatures are those of nvvm.h. The process ends soon after, so the program is not freed.
    let run = || unsafe {
        let nvvm = Library::new(library)?;
        let create = nvvm.get::<unsafe extern "C" fn(*mut Program) -> c_int>("nvvmCreateProgram")?;
        let add = nvvm.get::<unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> c_int>(
            "nvvmAddModuleToProgram",
        )?;
        let compile = nvvm.get::<unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int>(
            "nvvmCompileProgram",
        )?;
        let mut program = std::ptr::null_mut();
        let compiled = create(&mut program) == 0
            && add(program, ir.as_ptr(), ir.len(), c"kernel".as_ptr()) == 0
            && compile(program, options.len() as c_int, options.as_ptr()) == 0;
        let getter = if compiled { "nvvmGetCompiledResult" } else { "nvvmGetProgramLog" };
        let mut length = 0;
        nvvm.get::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(format!("{getter}Size"))?(
            program,
            &mut length,
        );
        let mut text = vec![0_u8; length];
        nvvm.get::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(getter)?(program, text.as_mut_ptr());
        let text = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
        Ok(if compiled { Ok(text) } else { Err(text) })
    };
    run().map_err(|error: libloading::Error| error.to_string())?
}
