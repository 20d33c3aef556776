//! From a row to what the launcher is given.

use tilespill_core::{Assembler, GpuInfo};
use tilespill_cubin::Cubin;
use tilespill_gpu::device::KernelJob;
use tilespill_store::{Folder, Row, Status, confirm};

/// Whether the row has a kernel that this GPU can launch.
pub fn runs_on(row: &Row, gpu: &GpuInfo) -> bool {
    is_built_for(row, gpu) && why_the_driver_refuses(row, gpu).is_none()
}

fn is_built_for(row: &Row, gpu: &GpuInfo) -> bool {
    row.workload.is_some() && row.target.is_some_and(|target| target.cubin_loads_on(gpu.arch))
}

/// For a row that this GPU would run under a newer driver.
pub fn why_the_driver_refuses(row: &Row, gpu: &GpuInfo) -> Option<String> {
    let version = row.assembler_version.as_ref().filter(|_| is_built_for(row, gpu))?;
    gpu.why_not_loading(version)
}

/// The job for a row, if its files are still the ones that were built. Otherwise, how the row must end.
pub fn job_for(folder: &Folder, row: &Row) -> Result<KernelJob, (Status, String)> {
    let artifacts = folder.artifacts();
    let fix = if folder.manifest.is_of_a_program() {
        "capture the program again"
    } else {
        "run the sweep again to restore it"
    };
    let damaged = |problem: &str| (Status::LaunchFailed, format!("{problem}; {fix}"));
    let ptx_for_the_jit = row.ptx.as_ref().filter(|_| row.point.assembler == Assembler::Jit);
    let code = row.cubin.as_ref().or(ptx_for_the_jit);
    let (Some(cubin), Some(symbol), Some(workload)) = (code, &row.symbol, &row.workload) else {
        return Err(damaged("its cubin or its workload is not named"));
    };
    if artifacts.intact(cubin).is_none() {
        let bytes = artifacts.read(cubin).map_err(|_| damaged("its cubin is not in the folder"))?;
        if let Ok(parsed) = Cubin::parse(&bytes)
            && let Some(why) = parsed.kernels.first().and_then(|kernel| confirm::mislabel(&row.point, kernel))
        {
            return Err((Status::Mislabelled, why));
        }
        return Err(damaged("its cubin has changed"));
    }
    let workload =
        artifacts.workload(workload).ok_or_else(|| damaged("its workload is missing or has changed"))?;
    if let Some(file) = workload.files().iter().find(|file| !folder.is_intact(file)) {
        return Err(damaged(&format!("{file}, which its workload names, is missing or has changed")));
    }
    // The profiler starts in another folder.
    let root = std::path::absolute(&folder.root).map_err(|error| damaged(&error.to_string()))?;
    Ok(KernelJob { folder: root, cubin: cubin.clone(), symbol: symbol.clone(), workload })
}
