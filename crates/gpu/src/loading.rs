//! Loads a job's kernel, unless it must not be launched.

use crate::device::{Fault, KernelJob};
use crate::driver::Stream;
use crate::module::{Function, LoadedModule};
use tilespill_core::ptx_text::within_version;
use tilespill_core::{GpuInfo, Stated, figures::launchable::problem_in_code, files};
use tilespill_cubin::Cubin;
use tilespill_ptx::scan::{Module, threads_in};

/// The job's kernel, once it is seen to take the workload's arguments.
pub fn load(stream: &Stream, gpu: &GpuInfo, job: &KernelJob) -> Result<Function, Fault> {
    let bytes = files::read(&job.folder.join(&job.cubin))?;
    let function = if job.cubin.ends_with(".ptx") {
        from_ptx(stream, gpu, job, &files::decode(&bytes))?
    } else {
        from_cubin(stream, gpu, job, &bytes)?
    };
    function.allow(&job.workload.launch)?;
    Ok(function)
}

fn from_cubin(stream: &Stream, gpu: &GpuInfo, job: &KernelJob, bytes: &[u8]) -> Result<Function, Fault> {
    let cubin = &job.cubin;
    let parsed = Cubin::parse(bytes).map_err(|error| Fault::Refused(format!("{cubin}: {error}")))?;
    let Some(kernel) = parsed.kernel(&job.symbol) else {
        return Err(Fault::Refused(format!("{cubin} lacks the kernel {}", job.symbol)));
    };
    if let Some(why) = parsed.assembler_version.as_ref().and_then(|it| gpu.why_not_loading(it)) {
        return Err(Fault::Refused(format!("{cubin}: {why}")));
    }
    job.workload.fits(&kernel.parameter_bytes).map_err(Fault::Refused)?;
    // Above all, a kernel that would wait for registers for ever is never launched.
    let stated = Stated { threads: Some(threads_in(job.workload.launch.block)), ..Stated::default() };
    if let Some(problem) = problem_in_code(kernel, stated) {
        return Err(Fault::Refused(format!("{cubin}: {problem}")));
    }
    // SAFETY: the reader has found the cubin's sections to lie within it.
    let (module, _) = unsafe { LoadedModule::load(stream, parsed.bytes()) };
    Ok(module?.function(&job.symbol)?)
}

fn from_ptx(stream: &Stream, gpu: &GpuInfo, job: &KernelJob, ptx: &str) -> Result<Function, Fault> {
    if Module::new(ptx).code.contains("setmaxnreg") {
        let why = "without the driver's cubin, nothing shows that its `setmaxnreg` split would ever be met";
        return Err(Fault::Refused(why.into()));
    }
    let (ptx, _) = within_version(ptx, gpu.max_ptx);
    let function = LoadedModule::from_ptx(stream, &ptx).0?.function(&job.symbol)?;
    let parameter_bytes: Vec<u32> = function.parameter_bytes().iter().map(|&bytes| bytes as u32).collect();
    job.workload.fits(&parameter_bytes).map_err(Fault::Refused)?;
    Ok(function)
}
