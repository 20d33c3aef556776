//! `cuda`: CUDA C++, through nvcc as far as PTX.

use super::interface::{Context, Emitted, Frontend, Order, SourceBuilder, run_compiler};
use super::language::{self, SourceLanguage, per_thread};
use super::{source::order::SourceOrder, tuning};
use tilespill_core::{Failure, Scratch, Toolchain, files, ptx_text::within_version, toolchain::variables};
use tilespill_kernels::CUDA_FILES;
use tilespill_motifs::problem::Shapes;
use tilespill_ptx::PtxVersion;

/// The newest PTX that every CUDA 13 driver reads. nvcc states its own release's, and the motifs need nothing of that.
const PORTABLE_PTX: PtxVersion = PtxVersion { major: 9, minor: 0 };

const NAME: &str = "cuda";

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: tuning::PER_THREAD_AXES,
    shapes: Shapes::PerThread,
    ends_in_tileiras: false,
    set_up: |tools| tools.nvcc().map(drop),
    emit,
    for_sources: Some(SourceBuilder {
        language: SourceLanguage::Cuda,
        axes: language::cuda::AXES,
        emit: emit_source,
    }),
};

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let file = CUDA_FILES.iter().find(|(name, _)| name.strip_suffix(".cu") == Some(order.motif));
    let (Some((_, source)), Some(problem)) = (file, order.problem) else {
        return Err(order.not_written_for(NAME));
    };
    let mut arguments = vec!["-ptx".into(), format!("-arch={}", order.arch)];
    arguments.extend(problem.constants.iter().map(|(name, value)| format!("-D{name}={value}")));
    let (ptx, _) = within_version(&compile(context.tools, source, &arguments)?, Some(PORTABLE_PTX));
    let compiler = format!("nvcc {}", context.tools.nvcc()?.version);
    tuning::finish(&ptx, order, problem, compiler, Vec::new())
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    let (ptx, symbol) = language::cuda::compile(context, order)?;
    let compiler = format!("nvcc {}", context.tools.nvcc()?.version);
    per_thread::finish(&ptx, &symbol, order, compiler, order.table.flags.clone())
}

fn compile(tools: &Toolchain, source: &str, arguments: &[String]) -> Result<String, Failure> {
    let nvcc = tools.nvcc()?;
    let settings = format!("nvcc {} {arguments:?} {:?}", nvcc.version, variables::of_compilers());
    let ((), ptx) =
        tools.store().get_or(&[settings.as_bytes(), source.as_bytes()], || -> Result<_, Failure> {
            let scratch = Scratch::new()?;
            scratch.write("kernel.cu", source)?;
            let mut command = nvcc.command();
            command.current_dir(scratch.path()).args(arguments).arg("kernel.cu");
            run_compiler("nvcc", &mut command, tools)?;
            Ok(((), files::read(&scratch.join("kernel.ptx"))?))
        })?;
    Ok(files::decode(&ptx))
}
