//! What is installed here, what each tool says that it accepts, and where they do not fit together.
//! Nothing is fetched.

use crate::base::text::{Table, or_dash};
use crate::base::{error::Error, process};
use crate::gpu::{GpuInfo, driver, isolated::Isolated, launcher::Settings};
use crate::profile::Ncu;
use crate::toolchain::ptxas::{Ptxas, listed_targets, tool_version};
use crate::toolchain::{Toolchain, python::interpreter_version, rustc::Rustc};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::process::Command;
use tilespill_ptx::{Arch, PtxVersion};

#[derive(Default, Serialize)]
pub struct Tool {
    pub name: &'static str,
    /// Where it comes from: PATH, the cache, Triton's package.
    pub from: String,
    pub path: Option<PathBuf>,
    pub version: Option<String>,
    pub max_ptx: Option<PtxVersion>,
    pub archs: Vec<Arch>,
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct Mismatch {
    pub problem: String,
    pub fix: String,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub schema: u64,
    pub gpus: Vec<GpuInfo>,
    pub tools: Vec<Tool>,
    pub mismatches: Vec<Mismatch>,
}

pub fn run(tools: &Toolchain) -> Diagnosis {
    let (driver, gpus) = the_driver();
    let python = tools.choices.python.as_deref().unwrap_or(Path::new("python3"));
    let mut found = vec![driver];
    for name in ["ptxas", "tileiras"] {
        let copies: Vec<_> =
            places(name, tools, python).into_iter().map(|(from, path)| assembler(name, from, path)).collect();
        found.extend(copies.is_empty().then(|| Tool {
            name,
            note: Some("none yet; `tilespill setup` fetches it".into()),
            ..Tool::default()
        }));
        found.extend(copies);
    }
    let plain = |name, version: Result<String, String>| Tool {
        name,
        note: version.clone().err(),
        version: version.ok(),
        ..Tool::default()
    };
    let ncu = Ncu::find(std::env::var_os("TILESPILL_NCU").as_deref().map(Path::new));
    found.push(plain(
        "ncu",
        ncu.map(|ncu| ncu.version).map_err(|_| "not found; only `profile` needs it".into()),
    ));
    found.push(rustc(tools));
    found.push(plain("python", interpreter_version(python).map(|[major, minor]| format!("{major}.{minor}"))));
    let mut mismatches = mismatches(&gpus, &found);
    if std::env::var_os("CUDA_DISABLE_PTX_JIT").is_some_and(|value| value == "1") {
        mismatches.push(Mismatch {
            problem: "CUDA_DISABLE_PTX_JIT=1 turns the driver's JIT off (error 223)".into(),
            fix: "unset it".into(),
        });
    }
    Diagnosis { schema: 1, gpus, tools: found, mismatches }
}

fn the_driver() -> (Tool, Vec<GpuInfo>) {
    let mut tool = Tool { name: "driver", ..Tool::default() };
    let mut gpus = Vec::new();
    match driver::start() {
        Ok((cuda, count)) => {
            for device in 0..count {
                match Isolated::open(Settings { device, ..Settings::default() }) {
                    Ok((_, gpu)) => gpus.push(gpu),
                    Err(error) => tool.note = Some(error.one_line()),
                }
            }
            tool.version =
                Some(format!("{} (CUDA {cuda})", or_dash(gpus.first().and_then(|gpu| gpu.driver.as_ref()))));
            (tool.max_ptx, tool.archs) =
                (gpus.first().and_then(|gpu| gpu.max_ptx), gpus.iter().map(|gpu| gpu.arch).collect());
        }
        Err(why) => tool.note = Some(why),
    }
    (tool, gpus)
}

/// Each distinct copy of a tool, with where it was found.
fn places(name: &str, tools: &Toolchain, python: &Path) -> Vec<(String, PathBuf)> {
    let variable = |variable| std::env::var_os(variable).map(PathBuf::from);
    let mut places: Vec<(String, PathBuf)> = Vec::new();
    if name == "ptxas" {
        places.extend(tools.choices.ptxas.clone().map(|path| ("--ptxas".into(), path)));
        places.extend(
            ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"]
                .into_iter()
                .filter_map(|name| Some((name.into(), variable(name)?))),
        );
    }
    let on_path = std::env::split_paths(&variable("PATH").unwrap_or_default())
        .map(|folder| ("PATH", folder))
        .collect::<Vec<_>>();
    let toolkits = [variable("CUDA_HOME"), variable("CUDA_PATH"), Some("/usr/local/cuda".into())]
        .into_iter()
        .flatten()
        .map(|home| ("toolkit", home.join("bin")));
    places.extend(
        on_path
            .into_iter()
            .chain(toolkits)
            .map(|(from, folder)| (from.into(), folder.join(name)))
            .filter(|(_, path)| path.is_file()),
    );
    let site = process::ask(Command::new(python).args(["-c", "import sys; print(*sys.path, sep='\\n')"]))
        .unwrap_or_default();
    let cached = std::fs::read_dir(tools.tools_folder())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| ("cache", entry.path()));
    let mut packages: Vec<_> = site
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| ("python", PathBuf::from(line)))
        .chain(cached)
        .collect();
    packages.sort();
    for (from, root) in packages {
        let [triton, triton_tileir] =
            ["triton/backends/nvidia/bin", "triton/backends/nvidia/tileir_cuda/bin"];
        for folder in [triton, triton_tileir, "nvidia/cu13/bin", "nvidia/cuda_nvcc/bin"] {
            let from = if folder.starts_with("triton") { format!("Triton's ({from})") } else { from.into() };
            let files =
                [name.to_owned(), format!("{name}-blackwell")].map(|file| root.join(folder).join(file));
            places.extend(files.into_iter().filter(|path| path.is_file()).map(|path| (from.clone(), path)));
        }
    }
    let mut seen = std::collections::HashSet::new();
    places.retain(|(_, path)| seen.insert(path.canonicalize().unwrap_or(path.clone())));
    places
}

fn assembler(name: &'static str, from: String, path: PathBuf) -> Tool {
    let version = tool_version(&path);
    let max_ptx =
        Ptxas::at(&path).ok().filter(|_| name == "ptxas").and_then(|ptxas| ptxas.abilities().max_ptx);
    Tool {
        name,
        from,
        archs: listed_targets(&path),
        path: Some(path),
        note: version.clone().err(),
        version: version.ok(),
        max_ptx,
    }
}

fn rustc(tools: &Toolchain) -> Tool {
    let describe = |rustc: Rustc| {
        let cpus = process::ask(rustc.command().arg("--print=target-cpus")).unwrap_or_default();
        let mut archs: Vec<Arch> =
            cpus.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
        archs.sort_unstable();
        let note = (!rustc.has_target() && !tools.built_sysroot(&rustc).is_dir())
            .then(|| "its NVPTX target is fetched on first need".into());
        Tool { name: "rustc", version: Some(rustc.version), archs, note, ..Tool::default() }
    };
    Rustc::find().map_or_else(
        |error: Error| Tool { name: "rustc", note: Some(error.one_line()), ..Tool::default() },
        describe,
    )
}

fn mismatches(gpus: &[GpuInfo], tools: &[Tool]) -> Vec<Mismatch> {
    let mut found = Vec::new();
    let mut add = |problem: String, fix: &str| {
        if !found.iter().any(|earlier: &Mismatch| earlier.problem == problem) {
            found.push(Mismatch { problem, fix: fix.into() });
        }
    };
    let major = |version: &str| version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    for tool in tools.iter().filter(|tool| tool.name != "driver") {
        let Some(version) = &tool.version else {
            tool.path.iter().for_each(|path| {
                add(
                    format!("{} ({}) does not run", path.display(), tool.from),
                    "correct the path, or remove the setting",
                )
            });
            continue;
        };
        let named = format!(
            "{} {version}{}",
            tool.name,
            if tool.from.is_empty() { String::new() } else { format!(" ({})", tool.from) }
        );
        for gpu in gpus {
            match (tool.archs.first(), tool.archs.contains(&gpu.arch)) {
                (Some(oldest), false) if gpu.arch < *oldest => add(
                    format!("the GPU ({}) is too old for {named}", gpu.arch),
                    "use an older release of it for this GPU",
                ),
                (Some(_), false) => add(
                    format!("the GPU ({}) is too new for {named}", gpu.arch),
                    "use a newer release; for Triton, set TRITON_PTXAS_PATH to one",
                ),
                _ => {}
            }
            if tool.path.is_some() && major(version) > major(&gpu.cuda) {
                add(
                    format!("cubins from {named} do not load under a CUDA {} driver", gpu.cuda),
                    "upgrade the driver, or use an assembler of the driver's major release (ptxas@VERSION)",
                );
            } else if let Some((ours, drivers)) =
                tool.max_ptx.zip(gpu.max_ptx).filter(|(ours, drivers)| ours > drivers && tool.from != "cache")
            {
                add(
                    format!(
                        "compilers paired with {named} write PTX {ours}, and the driver's JIT reads up to {drivers} (error 222)"
                    ),
                    "load cubins, which still work, or ask for older PTX, or upgrade the driver",
                );
            }
        }
        // With no GPU at hand, what matters is what this project is for.
        if gpus.is_empty()
            && !tool.archs.is_empty()
            && tool.from != "cache"
            && !tool.archs.iter().any(|arch| arch.sm >= 100)
        {
            add(format!("{named} cannot compile for Blackwell"), "use one from CUDA 12.8 or later");
        }
    }
    found
}

impl Diagnosis {
    pub fn terminal(&self) -> String {
        let mut table =
            Table::new(["tool", "version", "PTX up to", "architectures", "from", "where, or why not"]);
        for tool in &self.tools {
            let mut numbers: Vec<_> =
                tool.archs.iter().filter(|arch| arch.sm >= 50).map(|arch| arch.sm.to_string()).collect();
            numbers.dedup();
            let place = tool
                .note
                .clone()
                .or(tool.path.as_ref().map(|path| path.display().to_string()))
                .unwrap_or_default();
            table.add([
                tool.name.into(),
                or_dash(tool.version.as_ref()),
                or_dash(tool.max_ptx),
                numbers.join(" "),
                tool.from.clone(),
                place,
            ]);
        }
        let gpus = (0..)
            .zip(&self.gpus)
            .map(|(number, gpu)| format!("GPU {number}: {}, {}, {} SMs\n", gpu.model(), gpu.arch, gpu.sms));
        let mismatches = self
            .mismatches
            .iter()
            .map(|found| format!("mismatch: {}\n  fix: {}\n", found.problem, found.fix));
        let verdict = if self.mismatches.is_empty() { "No mismatches.\n" } else { "" };
        format!(
            "{}{}\n{}{verdict}",
            gpus.collect::<String>(),
            table.terminal(),
            mismatches.collect::<String>()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_assemblers_are_held_against_a_gpu() {
        let tools = Toolchain::for_tests();
        let found = [None, Some("12.4.131")]
            .map(|release| assembler("ptxas", "PATH".into(), tools.ptxas(release).unwrap().path.clone()));
        assert_eq!(found.each_ref().map(|tool| tool.max_ptx.unwrap().to_string()), ["9.4", "8.4"]);
        let problems = |sm, cuda: &str, ptx: &str| {
            let gpu = serde_json::json!({"name": "G", "arch": format!("sm_{sm}"), "pci_bus": "", "sms": 1, "l2_bytes": 1, "memory_bytes": 1, "cuda": cuda, "max_ptx": ptx});
            mismatches(&[serde_json::from_value(gpu).unwrap()], &found)
                .into_iter()
                .map(|found| found.problem)
                .collect::<Vec<_>>()
                .join("\n")
        };
        assert_eq!(problems(90, "13.4", "9.4"), "");
        let blackwell = problems(120, "13.0", "9.0");
        assert!(
            blackwell.contains("error 222") && blackwell.contains("(sm_120) is too new for ptxas 12.4.131"),
            "{blackwell}"
        );
        let volta = problems(70, "12.8", "8.7");
        assert!(
            volta.contains("too old for ptxas 13.4.92") && volta.contains("do not load under a CUDA 12.8"),
            "{volta}"
        );
    }
}
