//! Where the tools do not fit the GPUs or the driver.

use super::tool::{Provenance, Tool, ToolName};
use serde::Serialize;
use tilespill_core::GpuInfo;
use tilespill_core::toolchain::{Cache, pip};

/// The number of the first Blackwell architecture.
const BLACKWELL: u32 = 100;

#[derive(PartialEq, Serialize)]
pub struct Mismatch {
    pub problem: String,
    pub fix: &'static str,
}

/// Each is listed once, though several GPUs or copies of a tool may have it.
pub fn among(gpus: &[GpuInfo], tools: &[Tool]) -> Vec<Mismatch> {
    let mut distinct = Vec::new();
    for tool in tools.iter().filter(|tool| tool.name != ToolName::Driver) {
        for mismatch in of_tool(tool, gpus) {
            if !distinct.contains(&mismatch) {
                distinct.push(mismatch);
            }
        }
    }
    distinct
}

pub fn in_the_environment() -> Option<Mismatch> {
    if std::env::var_os("CUDA_DISABLE_PTX_JIT")? != "1" {
        return None;
    }
    Some(Mismatch {
        problem: "CUDA_DISABLE_PTX_JIT=1 turns the driver's JIT off (error 223)".into(),
        fix: "unset it",
    })
}

pub fn in_fetching(cache: &Cache) -> Option<Mismatch> {
    pip::interpreter_with_pip(cache).is_none().then(|| Mismatch {
        problem: "there is no python3 with pip, so no compiler can be fetched".into(),
        fix: pip::HOW_TO_GET_PIP,
    })
}

fn of_tool(tool: &Tool, gpus: &[GpuInfo]) -> Vec<Mismatch> {
    if tool.version.is_none() {
        return Vec::from_iter(does_not_run(tool));
    }
    // With no GPU at hand, what matters is whether it can compile for the newest ones.
    if gpus.is_empty() {
        return Vec::from_iter(lacks_blackwell(tool));
    }
    let mut found = Vec::new();
    for gpu in gpus {
        found.extend(lacks_the_architecture(tool, gpu));
        // Newer PTX is not worth a word where not even cubins load.
        found.extend(cubins_are_too_new(tool, gpu).or(ptx_is_too_new(tool, gpu)));
    }
    found
}

/// "ptxas 13.4.92 (PATH)".
fn described(tool: &Tool) -> String {
    let version = tool.version.as_deref().unwrap_or_default();
    match tool.from {
        Provenance::Unstated => format!("{} {version}", tool.name),
        from => format!("{} {version} ({from})", tool.name),
    }
}

/// A tool that was not found at all is no mismatch.
fn does_not_run(tool: &Tool) -> Option<Mismatch> {
    let path = tool.path.as_ref()?;
    Some(Mismatch {
        problem: format!("{} ({}) does not run", path.display(), tool.from),
        fix: "correct the path, or remove the setting",
    })
}

fn lacks_blackwell(tool: &Tool) -> Option<Mismatch> {
    let newest = tool.archs.last()?;
    if newest.sm >= BLACKWELL || tool.is_ours() {
        return None;
    }
    Some(Mismatch {
        problem: format!("{} cannot compile for Blackwell", described(tool)),
        fix: "use one from CUDA 12.8 or later",
    })
}

fn lacks_the_architecture(tool: &Tool, gpu: &GpuInfo) -> Option<Mismatch> {
    let oldest = *tool.archs.first()?;
    if tool.archs.contains(&gpu.arch) {
        None
    } else if gpu.arch < oldest {
        Some(Mismatch {
            problem: format!("the GPU ({}) is too old for {}", gpu.arch, described(tool)),
            fix: "use an older release of it for this GPU",
        })
    } else {
        Some(Mismatch {
            problem: format!("the GPU ({}) is too new for {}", gpu.arch, described(tool)),
            fix: "use a newer release; for Triton, set TRITON_PTXAS_PATH to one",
        })
    }
}

fn cubins_are_too_new(tool: &Tool, gpu: &GpuInfo) -> Option<Mismatch> {
    gpu.why_not_loading(tool.version.as_ref()?)?;
    let fix = match tool.name {
        // A sweep fetches another in its place.
        ToolName::Ptxas if tool.is_ours() => return None,
        ToolName::Ptxas => {
            "upgrade the driver, or use an assembler of the driver's major release (ptxas@VERSION)"
        }
        ToolName::Tileiras => "upgrade the driver, since no tileiras is older than CUDA 13",
        _ => return None,
    };
    let problem = format!("cubins from {} do not load under a CUDA {} driver", described(tool), gpu.cuda);
    Some(Mismatch { problem, fix })
}

fn ptx_is_too_new(tool: &Tool, gpu: &GpuInfo) -> Option<Mismatch> {
    let written = tool.max_ptx?;
    let read = gpu.max_ptx?;
    if written <= read || tool.is_ours() {
        return None;
    }
    Some(Mismatch {
        problem: format!(
            "compilers paired with {} write PTX {written}, and the driver's JIT reads up to {read} (error 222)",
            described(tool)
        ),
        fix: "load cubins, which still work, or ask for older PTX, or upgrade the driver",
    })
}

#[cfg(test)]
mod tests {
    use super::super::{installations::Installation, survey::assembler};
    use super::*;
    use tilespill_core::Toolchain;

    fn ptxas_on_the_path(release: Option<&str>) -> Tool {
        let toolchain = Toolchain::for_tests();
        let path = toolchain.ptxas(release).unwrap().path.clone();
        assembler(
            ToolName::Ptxas,
            Installation { from: Provenance::SearchPath, path },
            toolchain.probe_limit(),
        )
    }

    fn problems(tools: &[Tool], arch: &str, cuda: &str, max_ptx: &str) -> String {
        let stored = serde_json::json!({
            "name": "G", "arch": arch, "pci_bus": "", "sms": 1, "l2_bytes": 1, "memory_bytes": 1,
            "cuda": cuda, "max_ptx": max_ptx,
        });
        let gpu = serde_json::from_value(stored).unwrap();
        among(&[gpu], tools).into_iter().map(|mismatch| mismatch.problem + "\n").collect()
    }

    #[test]
    fn real_assemblers_are_held_against_a_gpu() {
        let tools = [None, Some("12.4.131")].map(ptxas_on_the_path);
        assert_eq!(tools.each_ref().map(|tool| tool.max_ptx.unwrap().to_string()), ["9.5", "8.4"]);
        assert_eq!(problems(&tools, "sm_90", "13.5", "9.5"), "");

        let blackwell = problems(&tools, "sm_120", "13.0", "9.0");
        assert!(blackwell.contains("error 222"), "{blackwell}");
        assert!(blackwell.contains("(sm_120) is too new for ptxas 12.4.131"), "{blackwell}");

        let volta = problems(&tools, "sm_70", "12.8", "8.7");
        assert!(volta.contains("too old for ptxas 13.5.79"), "{volta}");
        assert!(volta.contains("do not load under a CUDA 12.8"), "{volta}");
    }
}
