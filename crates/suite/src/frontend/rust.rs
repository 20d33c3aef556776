//! `rust`: the const-generic kernels, through LLVM's NVPTX back end.
//!
//! From sm_100 on, LLVM's SLP vectoriser packs neighbouring f32 operations into `f32x2` instructions. On
//! sm_100 and sm_103 ptxas keeps them, and their operands need pairs of registers; on sm_120 it splits them
//! again. So `reduction` first spills at 220 live values on sm_100, and at 244 with `-Cno-vectorize-slp`
//! (compiled, not run). The motifs are built without that flag, since that is what a Rust user gets.

use super::interface::{
    Context, Emitted, Frontend, Order, SourceBuilder, compile_once, compile_once_to_bytes,
};
use super::language::{self, SourceLanguage, per_thread};
use super::{source::order::SourceOrder, tuning};
use tilespill_core::build::source::{KEEP_CONVERGENT, NO_LINTS, OPTIMISE, UNROLL_FULLY};
use tilespill_core::{Failure, Toolchain, build::compiler::OUTPUT, pattern, workload::element::Element};
use tilespill_kernels::{RUST_FILES, RUST_KERNELS, RustKernel};
use tilespill_motifs::Problem;
use tilespill_motifs::problem::{Scalar, Shapes};
use tilespill_ptx::{Arch, edit};

const NAME: &str = "rust";
const LIBRARY: &str = "tilespill_kernels";
/// The type of such a parameter.
const TENSOR_MAP: &str = "[u64; 16]";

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
    let ptx = edit::with_target(&compile(context.tools, &root, problem, order.arch, "asm")?, order.arch);
    let ptx = with_aligned_tensor_maps(&ptx);
    let compiler = format!("rustc {}", context.tools.rustc()?.version);
    tuning::finish(&ptx, order, problem, compiler, codegen_flags(problem))
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    let code = language::rust::compile(context, order)?;
    let (ptx, symbol) = language::rust::tidy(&code, order.table)?;
    let compiler = format!("rustc {}", context.tools.rustc()?.version);
    per_thread::finish(&ptx, &symbol, order, compiler, code.flags)
}

/// The source of a crate whose one entry instantiates the motif, if the motif is written in Rust.
pub fn crate_root<'a>(order: &Order<'a>) -> Option<(String, &'a Problem)> {
    let (motif, problem) = (order.motif, order.problem?);
    let RustKernel { module, name, generics } = RUST_KERNELS.iter().find(|it| it.name == order.kernel())?;
    let (mut parameters, mut arguments) = (String::new(), String::new());
    let arrays = problem.arrays.iter().map(|array| match (array.element, array.values) {
        _ if problem.has_tensor_maps => TENSOR_MAP,
        (Element::F16, Some(_)) => "*const f16",
        (Element::F16, None) => "*mut f16",
        (_, Some(_)) => "*const f32",
        (_, None) => "*mut f32",
    });
    let scalars = problem.scalars.iter().map(|it| if matches!(it, Scalar::Count(_)) { "u32" } else { "f32" });
    for (index, kind) in arrays.chain(scalars).enumerate() {
        parameters += &format!("p{index}: {kind}, ");
        arguments +=
            &if kind == TENSOR_MAP { address_of_parameter(motif, index) } else { format!("p{index}") };
        arguments += ", ";
    }
    let value = |name: &regex::Captures<'_>| match &name[0] {
        "SHARED_BYTES" => problem.dynamic_shared_bytes.to_string(),
        name => problem.constants[name].to_string(),
    };
    let generics = pattern!("[A-Z_]+").replace_all(generics, value);
    let mut root = format!(
        "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch, f16)]\n\
         #[unsafe(no_mangle)]\npub unsafe extern \"ptx-kernel\" fn {motif}({parameters}) {{\n    \
         unsafe {{ {LIBRARY}::motifs::{module}::{name}::<{generics}>({arguments}) }}\n}}\n",
    );
    if problem.dynamic_shared_bytes > 0 {
        root += &format!("{LIBRARY}::declare_dynamic_shared!();\n");
    }
    Some((root, problem))
}

/// A reference to the parameter itself. Rust's `&` would give one to a copy in local memory, which TMA cannot read.
fn address_of_parameter(entry: &str, index: usize) -> String {
    format!(
        "{{ let map: *const {LIBRARY}::device::tma::TensorMap; \
         core::arch::asm!(\"cvta.param.u64 {{}}, {entry}_param_{index};\", out(reg64) map, options(nomem, nostack, pure)); &*map }}"
    )
}

/// A tensor map must lie at a multiple of 64 bytes, and rustc crashes on a parameter that says so.
pub fn with_aligned_tensor_maps(ptx: &str) -> String {
    pattern!(r"\.param \.align 8 (\.b8 \w+\[128\])").replace_all(ptx, ".param .align 64 $1").into_owned()
}

/// Only kernels with warp roles have barriers behind divergent branches. In the others, the flags against copying those
/// would leave arrays in local memory. A test counts the barriers of all.
pub fn codegen_flags(problem: &Problem) -> Vec<String> {
    let for_roles = KEEP_CONVERGENT.into_iter().filter(|_| problem.producer_warps > 0);
    OPTIMISE.into_iter().chain(UNROLL_FULLY).chain(for_roles).map(String::from).collect()
}

/// What rustc writes for `--emit`: `asm` is PTX.
pub fn compile(
    tools: &Toolchain,
    root: &str,
    problem: &Problem,
    arch: Arch,
    emit: &str,
) -> Result<String, Failure> {
    let rustc = tools.rustc()?;
    let command_for = |source: &str, emit: &str| {
        let mut command = rustc.command();
        command.args(codegen_flags(problem)).args([NO_LINTS, source]);
        command.args([format!("-Ctarget-cpu={}", arch.for_llvm()), format!("--emit={emit}={OUTPUT}")]);
        command
    };
    // All points share the crate of kernels, whose generic code is generated where it is instantiated.
    let mut library = command_for(RUST_FILES[0].0, "link");
    library.args(["--crate-name", LIBRARY, "-Zremap-cwd-prefix=."]);
    let sources = Vec::from_iter(RUST_FILES.iter().map(|&(name, text)| (name, text.as_bytes())));
    let rlib = compile_once_to_bytes("rustc", library, &rustc.version, &sources, tools)?;

    let mut entry = command_for("kernel.rs", emit);
    entry.arg(format!("--extern={LIBRARY}=libkernels.rlib"));
    compile_once(
        "rustc",
        entry,
        &rustc.version,
        &[("libkernels.rlib", &rlib), ("kernel.rs", root.as_bytes())],
        tools,
    )
}
