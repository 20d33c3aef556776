//! Python processes that compile one kernel after another. Starting one costs a second of imports.

use crate::assemble::Failure;
use crate::base::text::{last_lines, pattern};
use crate::base::{files, process::Worker, scratch::Scratch, sync::lock};
use crate::toolchain::python::{Python, sources_digest};
use crate::toolchain::{Toolchain, variables};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

/// The folders that the compilers write to, which each worker has for itself.
const PRIVATE_FOLDERS: [&str; 5] =
    ["TRITON_CACHE_DIR", "TRITON_HOME", "CUDA_TILE_CACHE_DIR", "CUDA_TILE_TEMP_DIR", "TMPDIR"];

/// Variables that a worker is started with.
pub type Variables = Vec<(&'static str, &'static str)>;

/// One thing to compile.
pub struct Task<'a> {
    /// The front end's name.
    pub name: &'static str,
    pub python: &'a Python,
    pub variables: Variables,
    /// Everything else that the code depends on, in the worker's terms.
    pub request: Value,
}

/// A worker's description of what it wrote.
#[derive(Serialize, Deserialize)]
pub struct Built {
    pub symbol: String,
    pub flags: Vec<String>,
    #[serde(default)]
    pub ttir_hash: Option<String>,
    #[serde(default)]
    pub warps: u32,
    #[serde(default)]
    pub stages: u32,
    #[serde(default)]
    pub shared_bytes: u32,
    #[serde(default)]
    pub tensor_memory_columns: u32,
    #[serde(default)]
    pub tensor_maps: Vec<TensorMapLayout>,
}

#[derive(Serialize, Deserialize)]
pub struct TensorMapLayout {
    pub swizzle: u32,
    pub block_size: Vec<u32>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

struct Started {
    worker: Worker,
    scratch: Scratch,
}

/// Idle workers, by front end and environment.
#[derive(Default)]
pub struct Workers(Mutex<HashMap<(&'static str, Variables), Vec<Started>>>);

impl Workers {
    /// The PTX or the cubin, from the cache if it is there.
    pub fn compile(&self, task: &Task<'_>, tools: &Toolchain) -> Result<(Built, Vec<u8>), Failure> {
        static SAME_FOR_ALL: LazyLock<String> =
            LazyLock::new(|| format!("{}{:?}", sources_digest(), variables::of_compilers()));
        let Task { name, python, variables, request } = task;
        let interpreter = python.interpreter.display();
        let key =
            format!("{name} {interpreter} {} {variables:?} {request} {}", python.version, *SAME_FOR_ALL);
        tools.store().get_or(&[key.as_bytes()], || self.ask_a_worker(task, tools))
    }

    fn ask_a_worker(&self, task: &Task<'_>, tools: &Toolchain) -> Result<(Built, Vec<u8>), Failure> {
        let kind = (task.name, task.variables.clone());
        let idle = lock(&self.0).get_mut(&kind).and_then(Vec::pop);
        let mut started = match idle {
            Some(started) => started,
            None => start(task)?,
        };
        let output = started.scratch.join("output");
        let mut request = task.request.clone();
        request["output"] = json!(output.to_string_lossy());
        // A worker that has crashed or hung is dropped here. One that has refused goes back for more.
        let reply: Result<Built, Refusal> = started
            .worker
            .call(&request, tools.compile_limit())
            .map_err(|error| Failure::of(task.name, &error))?;
        let result = match reply {
            Ok(built) => Ok((built, files::read(&output)?)),
            Err(refusal) => Err(Failure::Build(last_lines(&refusal.message, 4))),
        };
        lock(&self.0).entry(kind).or_default().push(started);
        result
    }
}

fn start(task: &Task<'_>) -> Result<Started, Failure> {
    let scratch = Scratch::new()?;
    let mut command = task.python.worker();
    for variable in PRIVATE_FOLDERS {
        command.env(variable, scratch.path());
    }
    // A hit in Triton's own cache would skip the ptxas call whose flags are recorded.
    command.env("TRITON_ALWAYS_COMPILE", "1");
    command.env("TRITON_DEFAULT_FP_FUSION", "1").env_remove("TRITON_INTERPRET");
    command.envs(task.variables.iter().copied());
    let worker = Worker::start(&mut command).map_err(|error| Failure::of(task.name, &error))?;
    Ok(Started { worker, scratch })
}

/// Line information names the kernels' folder, which is no part of the result.
pub fn without_folders(ptx: &str) -> String {
    pattern!(r#"(\.file\s+[0-9]+\s+")[^"\n]*/"#).replace_all(ptx, "$1").into_owned()
}
