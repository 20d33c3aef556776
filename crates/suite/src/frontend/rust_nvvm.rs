//! `rust-nvvm`: the Rust kernels as LLVM IR, and from there through libnvvm.
//!
//! This shares the code generator of rustc_codegen_nvvm, but here rustc's own LLVM optimises the IR first,
//! and there is no `cuda_std` and no address-space analysis. That project is no dependency because it needs
//! one pinned nightly with `rustc-dev`. Below sm_100, libnvvm reads only LLVM 7's IR.

use super::interface::{Context, Emitted, Frontend, Order, SourceBuilder, compile_once};
use super::language::{self, SourceLanguage, per_thread};
use super::{rust, source::order::SourceOrder, tuning};
use tilespill_core::{Failure, Toolchain, pattern, process, toolchain::PINNED_NVVM};
use tilespill_gpu::nvvm;
use tilespill_motifs::problem::Shapes;
use tilespill_ptx::{Arch, edit::with_target};

const OPTIMISE: &str = "-opt=3";

const NAME: &str = "rust-nvvm";

pub const FRONTEND: Frontend = Frontend {
    name: NAME,
    axes: tuning::PER_THREAD_AXES,
    shapes: Shapes::PerThread,
    ends_in_tileiras: false,
    set_up: |tools| {
        tools.rustc()?;
        tools.libnvvm().map(drop)
    },
    emit,
    for_sources: Some(SourceBuilder {
        language: SourceLanguage::Rust,
        axes: language::rust::AXES,
        emit: emit_source,
    }),
};

fn emit(context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
    let tools = context.tools;
    let (root, problem) = rust::crate_root(order).ok_or_else(|| order.not_written_for(NAME))?;
    check_arch(order.arch)?;
    let ir = rust::compile(tools, &root, problem, order.arch, "llvm-ir")?;
    let ptx = rust::with_aligned_tensor_maps(&through_nvvm(tools, &for_nvvm(&ir), order.arch)?);
    let flags = [rust::codegen_flags(problem), vec![OPTIMISE.into()]].concat();
    tuning::finish(&ptx, order, problem, compiler(tools)?, flags)
}

fn emit_source(context: &Context<'_>, order: &SourceOrder<'_>) -> Result<Emitted, Failure> {
    check_arch(order.arch)?;
    let mut code = language::rust::compile(context, order)?;
    code.ptx = through_nvvm(context.tools, &for_nvvm(&code.ir), order.arch)?;
    let (ptx, symbol) = language::rust::tidy(&code, order.table)?;
    let flags = [code.flags, vec![OPTIMISE.into()]].concat();
    per_thread::finish(&ptx, &symbol, order, compiler(context.tools)?, flags)
}

fn check_arch(arch: Arch) -> Result<(), Failure> {
    if arch.sm < 100 {
        let why = "below sm_100, libnvvm reads only LLVM 7's IR, which rustc no longer writes";
        return Err(Failure::Unsupported(why.into()));
    }
    Ok(())
}

fn compiler(tools: &Toolchain) -> tilespill_core::Result<String> {
    Ok(format!("rustc {}, libnvvm {PINNED_NVVM}", tools.rustc()?.version))
}

/// libnvvm's LLVM is a little older than rustc's, and wants the NVVM IR version stated.
fn for_nvvm(ir: &str) -> String {
    let new_attributes = pattern!(
        r#"nocreateundeforpoison |"target-cpu"="\w+"| captures\((?:address|ret|read_provenance)[^)]*\)"#
    );
    let without_new_attributes = new_attributes.replace_all(ir, "");
    // The marks of a local array's lifetime have lost a parameter. They only let arrays share a place in the frame.
    let without_lifetimes =
        pattern!(r"(?m)^.*@llvm\.lifetime\..*\n").replace_all(&without_new_attributes, "");
    let in_old_words = without_lifetimes
        .replace("captures(none)", "nocapture")
        .replace("@llvm.nvvm.barrier.cta.sync.aligned.all", "@llvm.nvvm.bar.sync");
    in_old_words + "\n!nvvmir.version = !{!999999}\n!999999 = !{i32 2, i32 0}\n"
}

fn through_nvvm(tools: &Toolchain, ir: &str, arch: Arch) -> Result<String, Failure> {
    let mut child = process::myself(nvvm::ROLE).map_err(|error| Failure::of("libnvvm", &error.into()))?;
    let target = format!("-arch={}", arch.for_llvm().to_string().replace("sm_", "compute_"));
    child.arg(tools.libnvvm()?).args(["kernel.ll", &target, OPTIMISE]);
    let ptx = compile_once("libnvvm", child, PINNED_NVVM, &[("kernel.ll", ir.as_bytes())], tools)?;
    Ok(with_target(&ptx, arch))
}
