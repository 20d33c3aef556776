//! `rust` and `rust-nvvm`: the const-generic kernels, through LLVM's NVPTX back end or libnvvm.

use super::{Context, Emitted, Frontend, Job, run_compiler, tuning};
use crate::assemble::Failure;
use crate::base::text::pattern;
use crate::base::{files, process};
use crate::gpu::nvvm;
use crate::motif::{Workload, inputs::Scalar, params::Axis};
use crate::toolchain::{PINNED_NVVM, Toolchain};
use tilespill_kernels::{RUST_FILES, RUST_KERNELS};
use tilespill_ptx::Arch;

const CODEGEN_FLAGS: [&str; 4] = [
    "-Copt-level=3",
    "-Ccodegen-units=1",
    // An array stays in registers only if every loop over it is unrolled. LLVM's default gives up at 32.
    "-Cllvm-args=-unroll-threshold=1000000",
    // That threshold must not reach the timed loop, whose trip count is an argument.
    "-Cllvm-args=-unroll-runtime=false",
];

#[derive(PartialEq)]
pub enum Rust {
    Llvm,
    Nvvm,
}

impl Frontend for Rust {
    fn name(&self) -> &'static str {
        if *self == Self::Llvm { "rust" } else { "rust-nvvm" }
    }

    fn axes(&self) -> &'static [Axis] {
        tuning::PER_THREAD_AXES
    }

    fn set_up(&self, tools: &Toolchain) -> crate::Result<()> {
        tools.rustc()?;
        if *self == Self::Nvvm { tools.libnvvm().map(drop) } else { Ok(()) }
    }

    fn emit(&self, context: &Context<'_>, job: &Job<'_>) -> Result<Emitted, Failure> {
        let kernel = RUST_KERNELS.iter().find(|(name, _)| *name == job.motif);
        let ((_, generics), workload) = kernel.zip(job.workload).ok_or_else(|| job.lacking(self))?;
        if *self == Self::Nvvm && job.arch.sm < 100 {
            return Err(Failure::Unsupported(
                "below sm_100, libnvvm reads only LLVM 7's IR, which rustc no longer writes".into(),
            ));
        }
        let (tools, root) = (context.tools, crate_root(job.motif, generics, workload));
        let mut compiler = format!("rustc {}", tools.rustc()?.version);
        let mut flags = CODEGEN_FLAGS.map(String::from).to_vec();
        let ptx = if *self == Self::Llvm {
            compile(tools, &root, job.arch, "asm")?
        } else {
            let options =
                [format!("-arch={}", job.arch.to_string().replace("sm_", "compute_")), "-opt=3".into()];
            compiler += &format!(", libnvvm {PINNED_NVVM}");
            flags.push(options[1].clone());
            through_nvvm(tools, &compile(tools, &root, job.arch, "llvm-ir")?, &options)?
        };
        tuning::finish(&ptx, job, workload, compiler, flags)
    }
}

/// A crate whose one entry instantiates the motif.
fn crate_root(motif: &str, generics: &[&str], workload: &Workload) -> String {
    let pointers =
        workload.arrays.iter().map(|array| if array.values.is_some() { "*const f32" } else { "*mut f32" });
    let scalars =
        workload.scalars.iter().map(|scalar| if matches!(scalar, Scalar::Count(_)) { "u32" } else { "f32" });
    let (parameters, arguments): (Vec<_>, Vec<_>) = pointers
        .chain(scalars)
        .enumerate()
        .map(|(index, kind)| (format!("p{index}: {kind}"), format!("p{index}")))
        .unzip();
    let constants: Vec<_> = generics.iter().map(|name| workload.constants[name].to_string()).collect();
    format!(
        "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch, core_float_math, stdarch_nvptx)]\nmod device;\n\
         #[unsafe(no_mangle)]\npub unsafe extern \"ptx-kernel\" fn {motif}({}) {{\n    \
         unsafe {{ device::{motif}::{motif}::<{}>({}) }}\n}}\n",
        parameters.join(", "),
        constants.join(", "),
        arguments.join(", "),
    )
}

fn compile(tools: &Toolchain, root: &str, arch: Arch, emit: &str) -> Result<String, Failure> {
    let rustc = tools.rustc()?;
    let mut arguments = CODEGEN_FLAGS.map(String::from).to_vec();
    arguments.extend([
        format!("-Ctarget-cpu={arch}"),
        format!("--emit={emit}=output"),
        "--cap-lints=allow".into(),
    ]);
    arguments.extend((arch.sm < 80).then(|| "--cfg=no_async_copy".into()));
    let options = arguments.join("\0");
    let key = [&rustc.version, &options, root].into_iter().chain(RUST_FILES.iter().map(|(_, text)| *text));
    let ((), output) = tools.store().get_or(&key.map(str::as_bytes).collect::<Vec<_>>(), || {
        let scratch = files::scratch()?;
        files::write(&scratch.path().join("kernel.rs"), root)?;
        for (name, text) in RUST_FILES {
            files::write(&scratch.path().join("device").join(name), text)?;
        }
        run_compiler(
            "rustc",
            rustc.command().current_dir(scratch.path()).args(&arguments).arg("kernel.rs"),
            tools,
        )?;
        Ok::<_, Failure>(((), files::read(&scratch.path().join("output"))?))
    })?;
    Ok(files::decode(&output))
}

fn through_nvvm(tools: &Toolchain, ir: &str, options: &[String]) -> Result<String, Failure> {
    let library = tools.libnvvm()?;
    // libnvvm's LLVM is a little older than rustc's, and wants the NVVM IR version stated.
    let ir = pattern!(r#"nocreateundeforpoison |"target-cpu"="\w+""#)
        .replace_all(ir, "")
        .replace("captures(none)", "nocapture")
        + "\n!nvvmir.version = !{!999999}\n!999999 = !{i32 2, i32 0}\n";
    let ((), ptx) = tools.store().get_or(
        &[b"nvvm", PINNED_NVVM.as_bytes(), options.join("\0").as_bytes(), ir.as_bytes()],
        || {
            let scratch = files::scratch()?;
            let input = scratch.path().join("kernel.ll");
            files::write(&input, &ir)?;
            let mut child =
                process::myself(nvvm::ROLE).map_err(|error| Failure::of("libnvvm", &error.into()))?;
            Ok::<_, Failure>((
                (),
                run_compiler("libnvvm", child.arg(library).arg(input).args(options), tools)?.into_bytes(),
            ))
        },
    )?;
    Ok(files::decode(&ptx))
}
