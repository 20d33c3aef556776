//! One release of Triton, as a compiler of TTIR.

use super::{options::CompileOptions, spelling};
use crate::toolchain::python::{Packages, Python, Requirement};
use crate::toolchain::python_worker::{Task, Workers};
use crate::{Error, Failure, Result, Toolchain, build::Assembly, build::flags::Flags, pattern, sync::lock};
use crate::{toolchain::interpreter::Versions, toolchain::ptxas::Ptxas, triton};
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tilespill_ptx::{Arch, scan::Module};

/// The release that is used unless an input or the user names another.
pub const PINNED_TRITON: &str = "3.9.0";
const WORKER: &str = "from-ttir";
const FIX: &str = "name an interpreter that has this release with --python, or another release with --triton";
/// The least that every release compiles.
const EMPTY_KERNEL: &str = "module {\n  tt.func public @empty() {\n    tt.return\n  }\n}\n";

pub struct TritonRelease {
    /// Such as 3.6.0.
    pub release: String,
    numbers: [u32; 3],
    python: Python,
    workers: Workers,
    /// A release may bring one ptxas for some GPUs and another for the rest.
    assemblers: Mutex<HashMap<PathBuf, Arc<Ptxas>>>,
}

/// PTX, with how Triton would assemble and launch it.
#[derive(Clone)]
pub struct TritonOutput {
    pub assembly: Assembly,
    /// The Triton that wrote the PTX.
    pub release: String,
}

/// What to compile.
#[derive(Clone, Copy)]
pub enum TtirStage<'a> {
    Ttir(&'a str),
    /// TTIR that has yet to go through Triton's first passes, as an entry's `.source` file has.
    BeforePasses(&'a str),
    /// It has its layouts, which fix its warps and its GPU.
    Ttgir(&'a str),
}

/// What the worker writes.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum WorkerReply {
    Compiled {
        ptx: String,
        ptxas: PathBuf,
        flags: Vec<String>,
        warps: u32,
        shared_bytes: u32,
        tensor_memory_columns: u32,
    },
    Unreadable(String),
    Refused(String),
}

/// The 3, 6 and 0 of 3.6.0. A build's label, as in 3.6.0+git1a2b, is left out.
pub fn numbers_of(release: &str) -> Option<[u32; 3]> {
    let found = pattern!(r"^([0-9]+)\.([0-9]+)\.([0-9]+)(?:[+.a-z][\w.+]*)?$").captures(release)?;
    Some([found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?])
}

impl TritonRelease {
    /// The user's `--python` if it has this release, and else the published one, which is fetched on first need.
    pub fn find(release: &str, tools: &Toolchain) -> Result<Self> {
        let Some(wanted @ [major, minor, patch]) = numbers_of(release) else {
            return Err(Error::tool(format!("Triton {release}"), "that is not a release's number", FIX));
        };
        let find = |packages| {
            // Set before Triton is imported, ENABLE_TILE=1 turns even an explicit CUDA target into Tile IR.
            let environment = &[("ENABLE_TILE", "0")];
            let requirement = Requirement { worker: WORKER, packages, environment, fix: FIX };
            Python::find(&requirement, tools)
        };
        let release = format!("{major}.{minor}.{patch}");
        let has_it = |python: &Python| python.version.split(' ').nth(1).and_then(numbers_of) == Some(wanted);
        let python = match tools.choices.python.as_deref().map(|own| find(Packages::Of(own))) {
            Some(Ok(own)) if has_it(&own) => own,
            own => {
                if let Some(own) = own {
                    let has = own.map_or("no Triton that starts".into(), |python| python.version);
                    tools
                        .listener
                        .note(&format!("--python has {has}, so the published Triton {release} is used"));
                }
                find(Packages::Pinned(
                    vec![format!("triton=={release}")],
                    Versions::of_triton([major, minor]),
                ))?
            }
        };
        Ok(Self {
            release,
            numbers: wanted,
            python,
            workers: Workers::default(),
            assemblers: Mutex::default(),
        })
    }

    /// The outcome is stored, so that asking again starts no compiler.
    pub fn compile(
        &self,
        input: TtirStage<'_>,
        options: &CompileOptions,
        sm: u32,
        tools: &Toolchain,
    ) -> Result<TritonOutput, Failure> {
        let (TtirStage::Ttir(text) | TtirStage::BeforePasses(text) | TtirStage::Ttgir(text)) = input;
        let request = json!({
            "text": spelling::for_release(text, self.numbers),
            "needs_first_stage": matches!(input, TtirStage::BeforePasses(_)),
            "suffix": if matches!(input, TtirStage::Ttgir(_)) { ".ttgir" } else { ".ttir" },
            "options": options.options,
            "variables": options.environment(),
            "sm": sm,
            // The outcome holds the path of a ptxas, which moves with this folder.
            "tools": tools.cache.root.to_string_lossy(),
        });
        let task = Task { name: WORKER, python: &self.python, variables: Vec::new(), request };
        let (_, outcome) = self.workers.compile(&task, tools)?;
        match serde_json::from_slice(&outcome).map_err(|error| Error::tool(WORKER, error, FIX))? {
            WorkerReply::Compiled { ptx, ptxas, flags, warps, shared_bytes, tensor_memory_columns } => {
                let stated = triton::launch(Some(warps), shared_bytes, Some(tensor_memory_columns));
                let (target, ptxas) = (target_of(&ptx)?, self.ptxas_at(&ptxas, tools)?);
                let assembly =
                    Assembly { stated, ..Assembly::new(ptx, target, ptxas, Flags::passed(&flags)) };
                Ok(TritonOutput { assembly, release: self.release.clone() })
            }
            WorkerReply::Unreadable(why) => {
                Err(Failure::Build(format!("Triton {} cannot read its TTIR: {why}", self.release)))
            }
            WorkerReply::Refused(why) => Err(Failure::Refused(format!("Triton {}: {why}", self.release))),
        }
    }

    /// It shows whether the release knows a GPU, which ptxas it runs for it, and with which flags.
    pub fn empty_kernel(
        &self,
        options: &CompileOptions,
        sm: u32,
        tools: &Toolchain,
    ) -> Result<TritonOutput, Failure> {
        // Triton lays a cluster out by the kernel's stores, and aborts where there are none.
        let in_one_block = options.clone().with("num_ctas", 1);
        self.compile(TtirStage::Ttir(EMPTY_KERNEL), &in_one_block, sm, tools)
    }

    fn ptxas_at(&self, path: &Path, tools: &Toolchain) -> Result<Arc<Ptxas>> {
        let mut assemblers = lock(&self.assemblers);
        if let Some(known) = assemblers.get(path) {
            return Ok(Arc::clone(known));
        }
        let found = Ptxas::recalled(path, &tools.cache, tools.probe_limit());
        let ptxas = Arc::new(found.map_err(|problem| Error::tool(path.display(), problem, FIX))?);
        assemblers.insert(path.into(), Arc::clone(&ptxas));
        Ok(ptxas)
    }
}

pub fn target_of(ptx: &str) -> Result<Arch, Failure> {
    Module::new(ptx).target().ok_or(Failure::Build("its PTX has no .target".into()))
}
