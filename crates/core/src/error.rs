//! The library's error. Each says what failed, on which input, and what to do next.

use crate::text::one_line;
use std::io;
use std::path::{Path, PathBuf};

/// Why an operation could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("cannot {action} {}: {cause}\n  fix: {}", path.display(), io_fix(cause))]
    #[non_exhaustive]
    Io {
        /// The verb that failed.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Something that the user gave is not usable.
    #[error("{place}: {problem}\n  fix: {fix}")]
    #[non_exhaustive]
    Input {
        /// The file, with a line where there is one, or the flag.
        place: String,
        /// What is wrong.
        problem: String,
        /// What to do.
        fix: String,
        /// It is whole, and simply has no device code.
        #[doc(hidden)]
        has_no_code: bool,
    },
    /// A tool, the driver or the GPU is missing or does not work.
    #[error("{tool} is not available: {problem}\n  fix: {fix}")]
    #[non_exhaustive]
    Tool {
        /// Which one.
        tool: String,
        /// What is wrong.
        problem: String,
        /// What to do.
        fix: String,
        /// The machine has no GPU at all, which is no fault.
        #[doc(hidden)]
        no_gpu_here: bool,
    },
}

/// A result with the library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[doc(hidden)]
    pub fn input(place: impl ToString, problem: impl ToString, fix: impl ToString) -> Self {
        Self::Input {
            place: one_line(&place.to_string()),
            problem: one_line(&problem.to_string()),
            fix: fix.to_string(),
            has_no_code: false,
        }
    }

    /// For an input that may be passed over if there are others.
    #[doc(hidden)]
    pub fn no_code(place: impl ToString, problem: &str, fix: &str) -> Self {
        Self::Input {
            place: one_line(&place.to_string()),
            problem: problem.into(),
            fix: fix.into(),
            has_no_code: true,
        }
    }

    #[doc(hidden)]
    pub fn is_for_lack_of_code(&self) -> bool {
        matches!(self, Self::Input { has_no_code: true, .. })
    }

    #[doc(hidden)]
    pub fn tool(tool: impl ToString, problem: impl ToString, fix: impl ToString) -> Self {
        Self::Tool {
            tool: tool.to_string(),
            problem: problem.to_string(),
            fix: fix.to_string(),
            no_gpu_here: false,
        }
    }

    #[doc(hidden)]
    pub fn no_gpu(problem: String) -> Self {
        let fix = "run this on a machine with an NVIDIA GPU; `tilespill doctor` shows what is here";
        Self::Tool { tool: "a GPU".into(), problem, fix: fix.into(), no_gpu_here: true }
    }

    /// Why the machine has no GPU, if that is all that this error says.
    #[doc(hidden)]
    pub fn why_no_gpu(&self) -> Option<&str> {
        match self {
            Self::Tool { problem, no_gpu_here: true, .. } => Some(problem),
            _ => None,
        }
    }

    /// A copy, for a failure that is remembered and reported to several callers.
    #[doc(hidden)]
    pub fn again(&self) -> Self {
        match self {
            Self::Io { action, path, cause } => Self::Io {
                action,
                path: path.clone(),
                cause: io::Error::new(cause.kind(), cause.to_string()),
            },
            Self::Input { place, problem, fix, has_no_code: true } => Self::no_code(place, problem, fix),
            Self::Input { place, problem, fix, .. } => Self::input(place, problem, fix),
            Self::Tool { problem, no_gpu_here: true, .. } => Self::no_gpu(problem.clone()),
            Self::Tool { tool, problem, fix, .. } => Self::tool(tool, problem, fix),
        }
    }

    /// For a message that names the place itself.
    #[doc(hidden)]
    pub fn cause_and_fix(&self) -> (String, String) {
        match self {
            Self::Input { problem, fix, .. } => (problem.clone(), fix.clone()),
            Self::Tool { tool, problem, fix, .. } => {
                (format!("{tool} is not available: {problem}"), fix.clone())
            }
            Self::Io { action, cause, .. } => {
                (format!("cannot {action} it: {cause}"), "mend that, and run the same command again".into())
            }
        }
    }

    /// The error on one line, for a row or a table.
    #[doc(hidden)]
    pub fn one_line(&self) -> String {
        self.to_string().replace("\n  fix: ", "; fix: ")
    }
}

fn io_fix(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::NotFound => "check the path",
        io::ErrorKind::IsADirectory => "name a file, and not a folder",
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "check its permissions, or choose another place"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "free some space and run the same command again; finished work is kept"
        }
        _ => "check the path and the disk, then run the same command again",
    }
}

/// Attaches the path to an I/O error.
pub trait At<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.into(), cause })
    }
}
