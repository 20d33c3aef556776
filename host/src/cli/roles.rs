//! The hidden commands by which this program serves as its own child process.

use super::terminal::print_error;
use crate::base::{files, process};
use crate::gpu::{isolated, nvvm, probe};
use crate::profile::ncu;
use std::ffi::OsString;
use std::{path::Path, process::ExitCode};

/// Plays the role that the process was started in, if it was started in one.
pub fn play() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (role, arguments) = words.split_first()?;
    let played = match (role.to_str()?, arguments) {
        (isolated::ROLE, []) => isolated::serve().map_err(|error| error.to_string()),
        (probe::ROLE, []) => process::serve(probe::run).map_err(|error| error.to_string()),
        (ncu::ROLE, [list]) => ncu::launch_all(Path::new(list), || println!("{}", ncu::LAUNCHED)),
        (nvvm::ROLE, [library, input, options @ ..]) => {
            compile_with_nvvm(Path::new(library), Path::new(input), options)
        }
        _ => return None,
    };
    if let Err(problem) = played {
        print_error(problem);
        return Some(ExitCode::FAILURE);
    }
    Some(ExitCode::SUCCESS)
}

fn compile_with_nvvm(library: &Path, input: &Path, options: &[OsString]) -> Result<(), String> {
    let options: Vec<String> = options.iter().map(|option| option.to_string_lossy().into_owned()).collect();
    let ir = files::read(input).map_err(|error| error.one_line())?;
    print!("{}", nvvm::compile(library, &ir, &options)?);
    Ok(())
}
