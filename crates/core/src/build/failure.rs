//! Why a build gave no code.

use crate::{Error, Result, process::ChildError};

#[derive(Debug)]
pub enum Failure {
    /// The combination cannot exist.
    Unsupported(String),
    /// It builds, and no GPU of its architecture could launch it.
    CannotLaunch(String),
    /// A tool is missing.
    Unavailable(Error),
    /// A compiler found fault with the kernel.
    Refused(String),
    /// A compiler failed, crashed or hung, which need not be the kernel's fault.
    Build(String),
    /// Nothing more can be built, as on a full disk.
    Fatal(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Tool { .. }) { Self::Unavailable(error) } else { Self::Fatal(error) }
    }
}

impl Failure {
    pub fn of(tool: &str, error: &ChildError) -> Self {
        let fix =
            if matches!(error, ChildError::Overran(_)) { "; raise it with --compile-timeout" } else { "" };
        Self::Build(format!("{tool}: {error}{fix}"))
    }

    /// For a row or a note. Fails if nothing more can be built.
    pub fn reason(self) -> Result<String> {
        match self {
            Self::Fatal(error) => Err(error),
            Self::Unavailable(error) => Ok(error.one_line()),
            Self::Unsupported(why) | Self::CannotLaunch(why) | Self::Refused(why) | Self::Build(why) => {
                Ok(why)
            }
        }
    }

    /// For commands that build one file and have no row to put a failure in.
    pub fn into_error(self, place: impl ToString, fix: &str) -> Error {
        match self {
            Self::Unavailable(error) => error,
            other => other.reason().map_or_else(|fatal| fatal, |why| Error::input(place, why, fix)),
        }
    }
}
