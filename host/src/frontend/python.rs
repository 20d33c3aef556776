//! `triton`, `tileir` (cuTile) and `triton-tileir`: compiled ahead of time by Python workers.

use super::{Code, Context, Emitted, Frontend, Job, tuning};
use crate::assemble::{Assembler, Failure};
use crate::base::files;
use crate::base::process::{Worker, lock};
use crate::base::text::{last_lines, pattern};
use crate::motif::launch::{Arg, Launch};
use crate::motif::params::{self as axis, Axis, Params};
use crate::motif::{Shapes, Workload, inputs::Scalar};
use crate::toolchain::python::{Backend, sources_digest};
use crate::toolchain::{Toolchain, python};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::HashMap, sync::LazyLock, sync::Mutex};
use tilespill_ptx::{Arch, Suffix, scan::Module};

/// Columns of tensor memory in an SM of sm_100 and its kin.
const TENSOR_MEMORY_COLUMNS: u32 = 512;
/// The variables by which these compilers can be told to make other code.
const STEERING: [&str; 8] =
    ["TRITON_", "TILEIR_", "TILE_IR_", "CUDA_TILE_", "PTXAS_OPTIONS", "DISABLE_", "LLVM_", "NVPTX_"];

pub struct Python(pub Backend);

/// A worker's description of what it wrote.
#[derive(Serialize, Deserialize)]
struct Built {
    symbol: String,
    flags: Vec<String>,
    #[serde(default)]
    warps: u32,
    #[serde(default)]
    shared_bytes: u32,
    #[serde(default)]
    tensor_memory_columns: u32,
    #[serde(default)]
    tensor_maps: Vec<TensorMap>,
}

#[derive(Serialize, Deserialize)]
struct TensorMap {
    swizzle: u32,
    block_size: [u32; 2],
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

type Variables = Vec<(&'static str, &'static str)>;

/// A worker with its private folder.
type Idle = (Worker, tempfile::TempDir);

/// Idle workers, by back end and environment. Starting one costs a second of imports.
#[derive(Default)]
pub struct Workers(Mutex<HashMap<(&'static str, Variables), Vec<Idle>>>);

impl Frontend for Python {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn axes(&self) -> &'static [Axis] {
        match self.0 {
            Backend::Triton => {
                &[axis::NUM_WARPS, axis::MAX_REGS, axis::MIN_BLOCKS_UNSET, axis::NUM_CTAS, axis::OWN_FLAGS]
            }
            Backend::CuTile => &[axis::NUM_WORKER_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS],
            Backend::TritonTileIr => &[axis::NUM_WARPS, axis::OCCUPANCY_HINT, axis::NUM_CTAS],
        }
    }

    fn shapes(&self) -> Shapes {
        Shapes::Tiles
    }

    fn own_assembler(&self) -> Option<Assembler> {
        (self.0 != Backend::Triton).then_some(Assembler::TileIrAs)
    }

    fn set_up(&self, tools: &Toolchain) -> crate::Result<()> {
        tools.python(self.0).map(drop)
    }

    fn emit(&self, context: &Context<'_>, job: &Job<'_>) -> Result<Emitted, Failure> {
        let (workload, params) = (job.workload.ok_or_else(|| job.lacking(self))?, job.params);
        self.check_target(job).map_err(Failure::Unsupported)?;
        let python = context.tools.python(self.0)?;
        let (built, code) =
            self.compile(context, &python, self.request(job, workload), self.variables(params))?;
        if built.tensor_memory_columns > TENSOR_MEMORY_COLUMNS {
            return Err(Failure::Unsupported(format!(
                "it needs {} columns of tensor memory",
                built.tensor_memory_columns
            )));
        }
        let launch = Some(self.launch(&built, workload, params));
        let (code, flags) = if self.0 == Backend::Triton {
            let ptx = files::decode(&code);
            let target =
                Module::new(&ptx).target().ok_or_else(|| Failure::Build("Triton wrote no PTX".into()))?;
            // Triton has no switch for `min_blocks` or `ftz`. Its own `maxnreg` has already been applied.
            let edited = params.get(axis::MIN_BLOCKS).is_some() || params.flag(axis::FTZ);
            let text = if edited { tuning::with_limits(&ptx, params, job.arch)? } else { ptx };
            let ptxas_flags = if params.flag(axis::OWN_FLAGS) { built.flags } else { Vec::new() };
            (Code::Ptx { text, target, ptxas_flags }, Vec::new())
        } else {
            // Remarks go to a scratch file, and do not shape the code.
            (
                Code::Cubin(code),
                built.flags.into_iter().filter(|flag| !flag.starts_with("--remark")).collect(),
            )
        };
        Ok(Emitted { code, symbol: Some(built.symbol), launch, compiler: python.version.clone(), flags })
    }
}

impl Python {
    fn check_target(&self, job: &Job<'_>) -> Result<(), String> {
        let (Arch { sm, suffix }, name) = (job.arch, self.name());
        if sm < 80 {
            Err(format!("{name} needs sm_80 or later"))
        } else if suffix == Suffix::Family || (suffix == Suffix::Specific && self.0 != Backend::Triton) {
            Err(format!("{name} chooses its own suffix; write sm_{sm}"))
        } else if sm < 90 && job.params.number(axis::NUM_CTAS) > 1 {
            Err("clusters need sm_90 or later".into())
        } else if sm < 90 && job.params.uses_descriptors() {
            Err("descriptors need TMA, which came with sm_90".into())
        } else {
            Ok(())
        }
    }

    /// Everything that the code depends on, in the worker's terms.
    fn request(&self, job: &Job<'_>, workload: &Workload) -> Value {
        let params = job.params;
        let mut constants = json!(workload.constants);
        constants["APPROX"] = json!(params.flag(axis::APPROX));
        constants["DESCRIPTOR"] = json!(params.uses_descriptors());
        constants["FTZ"] = json!(params.flag(axis::FTZ) && self.0 == Backend::CuTile);
        let budget = crate::occupancy::register_budget(params.nominal_threads(), 1);
        let options = [
            ("num_warps", params.get(axis::NUM_WARPS)),
            ("maxnreg", params.get(axis::MAX_REGS).map(|cap| cap.min(budget))),
            ("num_worker_warps", params.get(axis::NUM_WORKER_WARPS)),
            ("occupancy", params.get(axis::OCCUPANCY_HINT)),
            ("num_ctas", params.get(axis::NUM_CTAS)),
        ];
        let mut options: Value =
            options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        if self.0 == Backend::Triton && params.0.contains_key(axis::APPROX.name) {
            // Left alone, Triton takes the forms of libdevice's functions that flush denormals.
            options["enable_reflect_ftz"] = json!(params.flag(axis::FTZ));
        }
        let arrays =
            workload.arrays.iter().map(|array| json!({"element": array.element, "tile": array.tile}));
        let scalars = workload.scalars.iter().map(|scalar| match scalar {
            Scalar::Count(count) => json!({"kind": "u32", "multiple_of_16": count.is_multiple_of(16)}),
            Scalar::Random(_) => json!({"kind": "f32", "multiple_of_16": false}),
        });
        let (arrays, scalars): (Value, Value) = (arrays.collect(), scalars.collect());
        json!({"motif": job.motif, "sm": job.arch.sm, "constants": constants, "options": options, "arrays": arrays, "scalars": scalars})
    }

    /// Triton's Tile IR back end takes its math mode from the environment.
    fn variables(&self, params: &Params) -> Variables {
        let switch = |axis| if params.flag(axis) { "1" } else { "0" };
        match self.0 {
            Backend::TritonTileIr => {
                vec![("TILEIR_ENABLE_APPROX", switch(axis::APPROX)), ("TILEIR_ENABLE_FTZ", switch(axis::FTZ))]
            }
            _ => Vec::new(),
        }
    }

    fn compile(
        &self,
        context: &Context<'_>,
        python: &python::Python,
        mut request: Value,
        variables: Variables,
    ) -> Result<(Built, Vec<u8>), Failure> {
        static INHERITED: LazyLock<String> = LazyLock::new(|| {
            let steers = |name: &str| STEERING.iter().any(|prefix| name.starts_with(prefix));
            let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(steers));
            format!("{}{:?}", sources_digest(), inherited.collect::<std::collections::BTreeMap<_, _>>())
        });
        let (tools, name) = (context.tools, self.name());
        let key = format!(
            "{name} {} {} {variables:?} {request} {}",
            python.interpreter.display(),
            python.version,
            *INHERITED
        );
        tools.store().get_or(&[key.as_bytes()], || {
            let pool = (name, variables);
            let idle = lock(&context.workers.0).get_mut(&pool).and_then(Vec::pop);
            let (mut worker, scratch) = idle.map_or_else(|| self.start(python, &pool.1), Ok)?;
            let output = scratch.path().join("output");
            request["output"] = json!(output.to_string_lossy());
            let reply: Result<Built, Refusal> =
                worker.call(&request, tools.compile_limit()).map_err(|fault| Failure::of(name, &fault))?;
            let result = reply
                .map_err(|refusal| Failure::Build(last_lines(&refusal.message, 4)))
                .and_then(|built| Ok((built, files::read(&output)?)));
            lock(&context.workers.0).entry(pool).or_default().push((worker, scratch));
            let (built, code) = result?;
            // Line information names the kernels' folder, which is no part of the result.
            let portable = |ptx: &str| {
                pattern!(r#"(\.file\s+[0-9]+\s+")[^"\n]*/"#).replace_all(ptx, "$1").into_owned().into_bytes()
            };
            Ok((built, if self.0 == Backend::Triton { portable(&files::decode(&code)) } else { code }))
        })
    }

    fn start(&self, python: &python::Python, variables: &Variables) -> Result<Idle, Failure> {
        let (scratch, mut command) = (files::scratch()?, python.worker());
        for private in
            ["TRITON_CACHE_DIR", "TRITON_HOME", "CUDA_TILE_CACHE_DIR", "CUDA_TILE_TEMP_DIR", "TMPDIR"]
        {
            command.env(private, scratch.path());
        }
        // A hit in Triton's own cache would skip the ptxas call whose flags are recorded.
        command
            .env("TRITON_ALWAYS_COMPILE", "1")
            .env("TRITON_DEFAULT_FP_FUSION", "1")
            .env_remove("TRITON_INTERPRET");
        let worker = Worker::start(command.envs(variables.iter().copied()))
            .map_err(|fault| Failure::of(self.name(), &fault))?;
        Ok((worker, scratch))
    }

    fn launch(&self, built: &Built, workload: &Workload, params: &Params) -> Launch {
        let mut launch = Launch::plain(&built.symbol, workload, 1);
        let mut args = Vec::new();
        for (index, array) in workload.arrays.iter().enumerate() {
            let shape = array.shape.iter().copied().map(Arg::U32);
            let strides = [array.columns(), 1].into_iter().skip(2 - array.shape.len());
            let wide_strides = strides.clone().map(|stride| Arg::U64(stride.into()));
            match (self.0, params.uses_descriptors(), built.tensor_maps.get(index)) {
                (Backend::CuTile, ..) => {
                    args.extend([Arg::Array(index)].into_iter().chain(shape).chain(strides.map(Arg::U32)))
                }
                (_, false, _) => args.push(Arg::Array(index)),
                // A placeholder stands where the descriptor was; the compiler makes its own.
                (Backend::TritonTileIr, ..) => {
                    args.extend([Arg::U32(0), Arg::Array(index)].into_iter().chain(shape).chain(wide_strides))
                }
                (_, _, Some(map)) => {
                    args.push(Arg::TensorMap { array: index, tile: map.block_size, swizzle: map.swizzle });
                    args.extend(shape.chain(wide_strides));
                }
                // The arguments will not fit the kernel, and the row will say so.
                (_, _, None) => {}
            }
        }
        launch.args.splice(..workload.arrays.len(), args);
        if self.0 == Backend::Triton {
            // Two hidden scratch pointers, which these kernels do not use.
            launch.args.extend([Arg::U64(0), Arg::U64(0)]);
            (launch.block, launch.dynamic_shared_bytes, launch.cluster) =
                (32 * built.warps, built.shared_bytes, params.number(axis::NUM_CTAS));
            launch.grid[0] *= launch.cluster;
        }
        launch
    }
}
