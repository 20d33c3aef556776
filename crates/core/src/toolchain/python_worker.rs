//! Python processes that compile one kernel after another. Starting one costs a second of imports.

use super::python::{Python, sources_digest};
use super::variables;
use crate::{Failure, Scratch, Toolchain, files, pattern, process::Worker, sync::lock, text::both_ends};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

/// The folders that the compilers write to, which each worker has for itself.
const PRIVATE_FOLDERS: [&str; 5] =
    ["TRITON_CACHE_DIR", "TRITON_HOME", "CUDA_TILE_CACHE_DIR", "CUDA_TILE_TEMP_DIR", "TMPDIR"];

const OUTPUT: &str = "output";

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
pub struct WorkerOutput {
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
    /// For each of Triton's hidden pointers, the memory that a block needs there.
    #[serde(default)]
    pub scratch_bytes: Vec<u64>,
    /// The names of what a cuTile kernel is passed.
    #[serde(default)]
    pub arguments: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TensorMapLayout {
    pub swizzle: u32,
    pub block_size: Vec<u32>,
}

#[derive(Deserialize)]
struct WorkerError {
    message: String,
}

struct Started {
    worker: Worker,
    scratch: Scratch,
    is_sound: bool,
}

/// A digest of all that a user's source contributes to one build.
#[derive(Deserialize)]
struct Fingerprint {
    fingerprint: String,
}

/// The workers that can stand in for each other.
#[derive(PartialEq, Eq, Hash)]
struct WorkerKind {
    name: &'static str,
    variables: Variables,
    /// The user's source that they have imported, if any.
    source: String,
}

/// The idle workers.
#[derive(Default)]
pub struct Workers(Mutex<HashMap<WorkerKind, Vec<Started>>>);

impl Workers {
    /// The PTX or the cubin, from the cache if it is there.
    pub fn compile(&self, task: &Task<'_>, tools: &Toolchain) -> Result<(WorkerOutput, Vec<u8>), Failure> {
        let build = || self.with_a_worker(task, tools, |started| started.build(task, tools));
        tools.store().get_or(&[task.key().as_bytes()], build)
    }

    /// The same for a user's source. No list of files could say what Python code depends on, so the compiler's
    /// quick first stage always runs, and the cache is keyed on what that gives.
    pub fn compile_source(
        &self,
        task: &Task<'_>,
        tools: &Toolchain,
    ) -> Result<(WorkerOutput, Vec<u8>), Failure> {
        // One worker takes both steps, so that both see the source as it was at one import.
        self.with_a_worker(task, tools, |started| {
            let Fingerprint { fingerprint } = started.ask(task, "fingerprint", tools)?;
            tools
                .store()
                .get_or(&[task.key().as_bytes(), fingerprint.as_bytes()], || started.build(task, tools))
        })
    }

    /// A step whose answer is never cached.
    pub fn ask_about_source<T: DeserializeOwned>(
        &self,
        task: &Task<'_>,
        step: &str,
        tools: &Toolchain,
    ) -> Result<T, Failure> {
        self.with_a_worker(task, tools, |started| started.ask(task, step, tools))
    }

    fn with_a_worker<T>(
        &self,
        task: &Task<'_>,
        tools: &Toolchain,
        work: impl FnOnce(&mut Started) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let source = task.request["source"].to_string();
        let kind = WorkerKind { name: task.name, variables: task.variables.clone(), source };
        let idle = lock(&self.0).get_mut(&kind).and_then(Vec::pop);
        let mut started = match idle {
            Some(started) => started,
            None => start(task, tools)?,
        };
        let result = work(&mut started);
        // A worker that has crashed or hung is dropped here. One that has refused goes back for more.
        if started.is_sound {
            lock(&self.0).entry(kind).or_default().push(started);
        }
        result
    }
}

impl Task<'_> {
    fn key(&self) -> String {
        static SAME_FOR_ALL: LazyLock<String> =
            LazyLock::new(|| format!("{}{:?}", sources_digest(), variables::of_compilers()));
        let Self { name, python, variables, request } = self;
        format!("{name} {:?} {} {variables:?} {request} {}", python.own, python.version, *SAME_FOR_ALL)
    }
}

impl Started {
    fn build(&mut self, task: &Task<'_>, tools: &Toolchain) -> Result<(WorkerOutput, Vec<u8>), Failure> {
        let built = self.ask(task, "build", tools)?;
        Ok((built, files::read(&self.scratch.join(OUTPUT))?))
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        task: &Task<'_>,
        step: &str,
        tools: &Toolchain,
    ) -> Result<T, Failure> {
        let mut request = task.request.clone();
        request["step"] = json!(step);
        request["output"] = json!(self.scratch.join(OUTPUT).to_string_lossy());
        let answer = self.worker.call::<Result<T, WorkerError>>(&request, tools.compile_limit());
        self.is_sound = answer.is_ok();
        let reply = answer.map_err(|error| Failure::of(task.name, &error))?;
        reply.map_err(|refusal| Failure::Build(both_ends(&refusal.message, 3)))
    }
}

fn start(task: &Task<'_>, tools: &Toolchain) -> Result<Started, Failure> {
    let scratch = Scratch::new()?;
    let mut command = task.python.worker(tools)?;
    // A source that the user named is imported as their own Python would, with a PYTHONPATH that may be relative.
    if task.request.get("source").is_some() {
        command.current_dir(".");
    }
    for variable in PRIVATE_FOLDERS {
        command.env(variable, scratch.path());
    }
    // A hit in Triton's own cache would skip the ptxas call whose flags are recorded.
    command.env("TRITON_ALWAYS_COMPILE", "1");
    command.env("TRITON_DEFAULT_FP_FUSION", "1").env_remove("TRITON_INTERPRET");
    command.envs(task.variables.iter().copied());
    let worker = Worker::start(&mut command).map_err(|error| Failure::of(task.name, &error))?;
    Ok(Started { worker, scratch, is_sound: true })
}

/// Line information names the kernels' folder, which is no part of the result.
pub fn without_folders(ptx: &str) -> String {
    pattern!(r#"(\.file\s+[0-9]+\s+")[^"\n]*/"#).replace_all(ptx, "$1").into_owned()
}
