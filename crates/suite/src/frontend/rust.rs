//! `rust`: the const-generic kernels, through LLVM's NVPTX back end.

use super::interface::{Context, Emitted, Frontend, Order, SourceBuilder, compile_once};
use super::language::{self, SourceLanguage, per_thread};
use super::{source::order::SourceOrder, tuning};
use tilespill_core::build::source::{OPTIMISE, UNROLL_FULLY};
use tilespill_core::{Failure, Toolchain, build::compiler::OUTPUT, workload::element::Element};
use tilespill_kernels::{RUST_FILES, RUST_KERNELS};
use tilespill_motifs::Problem;
use tilespill_motifs::problem::{Scalar, Shapes};
use tilespill_ptx::{Arch, edit};

pub const CODEGEN_FLAGS: [&str; 4] = [OPTIMISE[0], OPTIMISE[1], UNROLL_FULLY[0], UNROLL_FULLY[1]];

const NAME: &str = "rust";

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: tuning::PER_THREAD_AXES,
    shapes: Shapes::PerThread,
    ends_in_tileiras: false,
    set_up: |tools| tools.rustc().map(drop),
    emit,
    for_sources: Some(SourceBuilder {
        language: SourceLanguage::Rust,
        axes: language::rust::AXES,
        emit: emit_source,
    }),
};

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let (root, problem) = crate_root(order).ok_or_else(|| order.not_written_for(NAME))?;
    let ptx = edit::with_target(&compile(context.tools, &root, order.arch, "asm")?, order.arch);
    let compiler = format!("rustc {}", context.tools.rustc()?.version);
    tuning::finish(&ptx, order, problem, compiler, CODEGEN_FLAGS.map(String::from).into())
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    let code = language::rust::compile(context, order)?;
    let (ptx, symbol) = language::rust::tidy(&code, order.table)?;
    let compiler = format!("rustc {}", context.tools.rustc()?.version);
    per_thread::finish(&ptx, &symbol, order, compiler, code.flags)
}

/// The source of a crate whose one entry instantiates the motif, if the motif is written in Rust.
pub fn crate_root<'a>(order: &Order<'a>) -> Option<(String, &'a Problem)> {
    let motif = order.motif;
    let problem = order.problem?;
    let (_, generics) = RUST_KERNELS.iter().find(|(name, _)| *name == motif)?;
    let mut types = Vec::new();
    for array in &problem.arrays {
        let access = if array.values.is_some() { "const" } else { "mut" };
        let element = if array.element == Element::F16 { "f16" } else { "f32" };
        types.push(format!("*{access} {element}"));
    }
    for scalar in &problem.scalars {
        types.push(if matches!(scalar, Scalar::Count(_)) { "u32" } else { "f32" }.into());
    }
    let arguments: Vec<String> = (0..types.len()).map(|index| format!("p{index}")).collect();
    let parameters: Vec<String> =
        arguments.iter().zip(types).map(|(name, kind)| format!("{name}: {kind}")).collect();
    let constants: Vec<String> = generics.iter().map(|name| problem.constants[name].to_string()).collect();
    let mut root = format!(
        "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch, core_float_math, f16, stdarch_nvptx)]\n\
         #![feature(core_intrinsics, repr_simd)]\nmod device;\n\
         #[unsafe(no_mangle)]\npub unsafe extern \"ptx-kernel\" fn {motif}({}) {{\n    \
         unsafe {{ device::{motif}::{motif}::<{}>({}) }}\n}}\n",
        parameters.join(", "),
        constants.join(", "),
        arguments.join(", "),
    );
    if problem.dynamic_shared_bytes > 0 {
        root += "core::arch::global_asm!(\".extern .shared .align 128 .b8 dynamic[];\");\n";
    }
    Some((root, problem))
}

/// What rustc writes for `--emit`: `asm` is PTX.
pub fn compile(tools: &Toolchain, root: &str, arch: Arch, emit: &str) -> Result<String, Failure> {
    let rustc = tools.rustc()?;
    let mut command = rustc.command();
    command
        .args(CODEGEN_FLAGS)
        .arg(format!("-Ctarget-cpu={}", arch.for_llvm()))
        .arg(format!("--emit={emit}={OUTPUT}"));
    command.args((arch.sm < 80).then_some("--cfg=no_async_copy")).args(["--cap-lints=allow", "kernel.rs"]);
    let modules = Vec::from_iter(RUST_FILES.iter().map(|(name, text)| (format!("device/{name}"), text)));
    let modules = modules.iter().map(|(path, text)| (path.as_str(), text.as_bytes()));
    compile_once(
        "rustc",
        command,
        &rustc.version,
        &Vec::from_iter(modules.chain([("kernel.rs", root.as_bytes())])),
        tools,
    )
}
