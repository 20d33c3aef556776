//! `rust-nvvm`: the Rust kernels as LLVM IR, and from there through libnvvm.

use super::interface::{Context, Emitted, Frontend, Order, run_compiler};
use super::{rust, tuning};
use crate::assemble::Failure;
use crate::base::{files, process, scratch::Scratch, text::pattern};
use crate::gpu::nvvm;
use crate::motif::params::Axis;
use crate::toolchain::{PINNED_NVVM, Toolchain};
use tilespill_ptx::Arch;

const OPTIMISE: &str = "-opt=3";

pub struct RustNvvm;

impl Frontend for RustNvvm {
    fn name(&self) -> &'static str {
        "rust-nvvm"
    }

    fn axes(&self) -> &'static [Axis] {
        tuning::PER_THREAD_AXES
    }

    fn set_up(&self, tools: &Toolchain) -> crate::Result<()> {
        tools.rustc()?;
        tools.libnvvm().map(drop)
    }

    fn emit(&self, context: &Context<'_>, order: &Order<'_>) -> Result<Emitted, Failure> {
        let tools = context.tools;
        let (root, problem) = rust::crate_root(order).ok_or_else(|| order.not_written_for(self))?;
        if order.arch.sm < 100 {
            let why = "below sm_100, libnvvm reads only LLVM 7's IR, which rustc no longer writes";
            return Err(Failure::Unsupported(why.into()));
        }
        let ir = rust::compile(tools, &root, order.arch, "llvm-ir")?;
        let ptx = through_nvvm(tools, &for_nvvm(&ir), order.arch)?;
        let compiler = format!("rustc {}, libnvvm {PINNED_NVVM}", tools.rustc()?.version);
        let flags = rust::CODEGEN_FLAGS.into_iter().chain([OPTIMISE]).map(String::from).collect();
        tuning::finish(&ptx, order, problem, compiler, flags)
    }
}

/// libnvvm's LLVM is a little older than rustc's, and wants the NVVM IR version stated.
fn for_nvvm(ir: &str) -> String {
    let without_new_attributes = pattern!(r#"nocreateundeforpoison |"target-cpu"="\w+""#).replace_all(ir, "");
    let in_old_words = without_new_attributes.replace("captures(none)", "nocapture");
    in_old_words + "\n!nvvmir.version = !{!999999}\n!999999 = !{i32 2, i32 0}\n"
}

fn through_nvvm(tools: &Toolchain, ir: &str, arch: Arch) -> Result<String, Failure> {
    let library = tools.libnvvm()?;
    let options = [format!("-arch={}", arch.to_string().replace("sm_", "compute_")), OPTIMISE.into()];
    let joined = options.join("\0");
    let key = [b"nvvm", PINNED_NVVM.as_bytes(), joined.as_bytes(), ir.as_bytes()];
    let ((), ptx) = tools.store().get_or(&key, || -> Result<_, Failure> {
        let scratch = Scratch::new()?;
        let input = scratch.write("kernel.ll", ir)?;
        let mut child = process::myself(nvvm::ROLE).map_err(|error| Failure::of("libnvvm", &error.into()))?;
        child.arg(library).arg(input).args(&options);
        Ok(((), run_compiler("libnvvm", &mut child, tools)?.into_bytes()))
    })?;
    Ok(files::decode(&ptx))
}
