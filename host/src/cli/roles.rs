//! The hidden commands by which this program serves as its own child process, or as the Python module's.

use super::run::{WINNER_ROLE, write_winner};
use super::terminal::{print, print_error};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use tilespill_core::{files, process};
use tilespill_gpu::{isolated, nvvm, probe};
use tilespill_record::protocol::Gpu;
use tilespill_suite::profile::ncu;
use tilespill_tune::program::witness;

/// Plays the role that the process was started in, if it was started in one.
pub fn play() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (role, arguments) = words.split_first()?;
    let played = match (role.to_str()?, arguments) {
        (isolated::ROLE, []) => isolated::serve().map_err(|error| error.to_string()),
        (probe::ROLE, []) => process::serve(probe::run).map_err(|error| error.to_string()),
        (ncu::ROLE, [list]) => {
            ncu::launch_all(Path::new(list), || drop(print(format!("{}\n", ncu::LAUNCHED))))
        }
        (nvvm::ROLE, [library, input, options @ ..]) => {
            compile_with_nvvm(Path::new(library), Path::new(input), options)
        }
        (WINNER_ROLE, [folder, gpu @ ..]) => {
            write_winner(Path::new(folder), gpu_and_cuda(gpu)).map_err(|error| error.to_string())
        }
        (witness::ROLE, _) => witness::serve().map_err(|error| error.to_string()),
        _ => return None,
    };
    if let Err(problem) = played {
        print_error(problem);
        return Some(ExitCode::FAILURE);
    }
    Some(ExitCode::SUCCESS)
}

/// From its name, the 90 of sm_90 and the 13000 of CUDA 13.0.
fn gpu_and_cuda(words: &[OsString]) -> Option<(Gpu, u32)> {
    let [name, sm, cuda] = words else { return None };
    let number = |word: &OsString| word.to_str()?.parse().ok();
    Some((Gpu { name: name.to_str()?.into(), sm: number(sm)? }, number(cuda)?))
}

fn compile_with_nvvm(library: &Path, input: &Path, options: &[OsString]) -> Result<(), String> {
    let options: Vec<String> = options.iter().map(|option| option.to_string_lossy().into_owned()).collect();
    let ir = files::read(input).map_err(|error| error.one_line())?;
    print(nvvm::compile(library, &ir, &options)?).map_err(|error| error.to_string())
}
