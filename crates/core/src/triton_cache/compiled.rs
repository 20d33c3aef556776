//! PTX as Triton hands it to ptxas, and why there may be none.

use crate::assemble::{Failure, assemble};
use crate::toolchain::ptxas::Ptxas;
use crate::{Error, figures::launchable::Stated, pattern, text::last_lines, toolchain::Toolchain};
use std::sync::Arc;
use tilespill_ptx::scan::Module;

/// PTX, with how Triton would assemble and launch it.
#[derive(Clone)]
pub struct Compiled {
    pub ptx: String,
    /// The Triton that wrote the PTX.
    pub release: String,
    pub ptxas: Arc<Ptxas>,
    /// All that Triton gives ptxas but the files, the target and `-v`.
    pub flags: Vec<String>,
    /// Threads, dynamic shared memory and tensor memory.
    pub stated: Stated,
    /// Why `ptxas` is what it is, if the cache was not assembled by Triton's own.
    pub ptxas_note: Option<String>,
}

/// Why an entry was not built.
#[derive(Debug)]
pub enum NotBuilt {
    /// A compiler found fault with the kernel.
    Refused(String),
    /// It could not be tried to the end, which says nothing of the kernel.
    Unknown(String),
    /// Nothing more can be built, as on a full disk.
    Fatal(Error),
}

/// A [`Failure::Build`] may be a crash or a timeout, so it is no verdict on the kernel.
impl From<Failure> for NotBuilt {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Fatal(error) => Self::Fatal(error),
            Failure::Unavailable(error) => Self::Unknown(error.one_line()),
            Failure::Unsupported(why) | Failure::CannotLaunch(why) | Failure::Build(why) => {
                Self::Unknown(why)
            }
        }
    }
}

impl From<Error> for NotBuilt {
    fn from(error: Error) -> Self {
        Failure::from(error).into()
    }
}

impl Compiled {
    /// The cubin, and ptxas's log.
    pub fn assemble(&self, tools: &Toolchain) -> Result<(Vec<u8>, String), NotBuilt> {
        let Some(target) = Module::new(&self.ptx).target() else {
            return Err(NotBuilt::Unknown("its PTX has no .target".into()));
        };
        let assembled = assemble(tools, &self.ptxas, self.ptx.as_bytes(), target, &self.flags)?;
        let Some(cubin) = assembled.cubin else {
            let complaint = pattern!(r"(?:error|fatal) *: (.*)").captures(&assembled.log);
            let why = complaint.map_or_else(|| last_lines(&assembled.log, 1), |found| found[1].into());
            return Err(NotBuilt::Refused(format!("ptxas {}: {why}", self.ptxas.version)));
        };
        Ok((cubin, assembled.log))
    }
}
