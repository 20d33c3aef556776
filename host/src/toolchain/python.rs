//! The Python that runs a Triton or cuTile compile worker.

use super::{PINNED_CUDA, Toolchain};
use crate::base::error::{Error, Result};
use crate::base::{files, process};
use std::path::{Path, PathBuf};
use std::{process::Command, sync::Arc};
use tilespill_kernels::PYTHON_FILES;

const TRITON: &str = "triton==3.9.0";
const CUTILE: [&str; 2] = ["cuda-tile==1.7.0", "typing-extensions==4.16.0"];
/// tileiras needs its sibling ptxas and libnvvm.
const TILEIRAS: [&str; 3] = ["nvidia-cuda-tileiras", "nvidia-cuda-nvcc", "nvidia-nvvm"];
const OLDEST_PYTHON: [u32; 2] = [3, 10];
const GET_TRITON_TILEIR: &str = "build github.com/triton-lang/Triton-to-tile-IR, which is not on PyPI, \
    and name its interpreter with --triton-tileir-python";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Triton,
    TritonTileIr,
    CuTile,
}

impl Backend {
    /// The front end's name, by which the worker knows it too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Triton => "triton",
            Self::TritonTileIr => "triton-tileir",
            Self::CuTile => "tileir",
        }
    }
}

pub struct Python {
    backend: Backend,
    pub interpreter: PathBuf,
    /// The pinned packages, unless the interpreter brings its own.
    packages: Option<PathBuf>,
    /// The worker and the kernels.
    pub sources: PathBuf,
    /// The compiler's version, such as "triton 3.9.0".
    pub version: String,
}

impl Python {
    pub fn worker(&self) -> Command {
        let mut command = Command::new(&self.interpreter);
        if let Some(packages) = &self.packages {
            // -S hides whatever else is installed.
            command.arg("-S").env("PYTHONPATH", packages);
        }
        // Set before Triton is imported, this turns even an explicit CUDA target into Tile IR.
        command.env("ENABLE_TILE", if self.backend == Backend::TritonTileIr { "1" } else { "0" });
        command.arg(self.sources.join("worker.py")).arg(self.backend.name());
        command
    }
}

/// A digest of the worker and the kernels.
pub fn sources_digest() -> String {
    files::digest(&PYTHON_FILES.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>())
}

/// The major and minor version of an interpreter.
pub fn interpreter_version(python: &Path) -> Result<[u32; 2], String> {
    let text = process::ask(Command::new(python).arg("--version"))?;
    let mut numbers =
        text.trim_start_matches("Python ").split('.').map_while(|part| part.trim().parse().ok());
    numbers
        .next()
        .zip(numbers.next())
        .map(<[u32; 2]>::from)
        .ok_or(format!("`--version` says {}", text.trim()))
}

impl Toolchain {
    pub fn python(&self, backend: Backend) -> Result<Arc<Python>> {
        self.python.get(backend.name(), || {
            let (own, fix) = match backend {
                Backend::TritonTileIr => (
                    self.choices.triton_tileir_python.as_ref().or(self.choices.python.as_ref()),
                    GET_TRITON_TILEIR,
                ),
                _ => (
                    self.choices.python.as_ref(),
                    "install it for the interpreter that --python names, or leave --python out",
                ),
            };
            let (interpreter, packages) = match own {
                Some(interpreter) => (interpreter.clone(), None),
                None => ("python3".into(), Some(self.pinned_packages(backend)?)),
            };
            let sources = self.install(&format!("kernels-{}", &sources_digest()[..12]), |folder| {
                PYTHON_FILES.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text))
            })?;
            let mut python = Python { backend, interpreter, packages, sources, version: String::new() };
            let version = process::ask(python.worker().arg("--version"));
            let failed = |problem| {
                Error::tool(backend.name(), format!("{}: {problem}", python.interpreter.display()), fix)
            };
            python.version = version.map_err(failed)?.trim().into();
            Ok(python)
        })
    }

    fn pinned_packages(&self, backend: Backend) -> Result<PathBuf> {
        let requirements: Vec<String> = match backend {
            Backend::Triton => vec![TRITON.into()],
            Backend::CuTile => CUTILE
                .map(String::from)
                .into_iter()
                .chain(TILEIRAS.map(|name| format!("{name}=={PINNED_CUDA}")))
                .collect(),
            Backend::TritonTileIr => {
                return Err(Error::tool(
                    backend.name(),
                    "stock Triton has no Tile IR back end",
                    GET_TRITON_TILEIR,
                ));
            }
        };
        let missing = |problem| {
            Error::tool("python3", problem, "install Python 3.10 or later with pip, or use --python")
        };
        let [major, minor] = interpreter_version(Path::new("python3")).map_err(missing)?;
        if [major, minor] < OLDEST_PYTHON {
            return Err(missing(format!("{major}.{minor} is too old for {}", backend.name())));
        }
        let pins = files::digest(&[requirements.join(" ").as_bytes()]);
        let name = format!("{}-py{major}.{minor}-{}", requirements[0].replace("==", "-"), &pins[..8]);
        self.install(&name, |folder| self.pip(&requirements, folder))
    }
}
