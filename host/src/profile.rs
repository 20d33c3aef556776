//! The profiling stage: runs points under Nsight Compute, many to a process, and joins its metrics to the rows.

use crate::base::error::{Error, Result};
use crate::base::text::{self, pattern};
use crate::base::{files, process};
use crate::diagnose::ncu::{self, Profiled};
use crate::gpu::launcher::{Launcher, Settings};
use crate::gpu::{Fault, GpuInfo, Job};
use crate::measure::{check_same_gpu, job_for, runs_on};
use crate::run::{Folder, Row, environment::Stage, folder::locate};
use crate::toolchain::{Toolchain, ptxas::tool_version};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::{process::Command, time::Duration};

/// The hidden command that ncu runs: [`launch_all`].
pub const ROLE: &str = "__profiled";
const BATCH_POINTS: usize = 64;
const TIME_FOR_A_POINT: Duration = Duration::from_secs(120);
/// The first defines the `derived__` metrics, which cannot be asked for by name. Without the second,
/// local loads and stores are not reported even when they are.
const SECTIONS: [&str; 2] = ["MemoryWorkloadAnalysis", "MemoryWorkloadAnalysis_Tables"];
/// Without these, parts of the spill count read as zero.
const PREREQUISITES: [&str; 3] = ["inst_executed", "memory_type", "memory_access_type"];

pub struct Ncu {
    pub path: PathBuf,
    pub version: String,
}

impl Ncu {
    pub fn find(named: Option<&Path>) -> Result<Self> {
        let usual = [Path::new("ncu"), Path::new("/usr/local/cuda/bin/ncu")];
        let places = named.as_ref().map_or(&usual[..], std::slice::from_ref);
        let found = places
            .iter()
            .find_map(|path| Some(Self { path: path.into(), version: tool_version(path).ok()? }));
        let problem = named.map_or("there is no ncu on PATH or in /usr/local/cuda/bin".into(), |path| {
            format!("{} does not run", path.display())
        });
        found.ok_or_else(|| {
            Error::tool(
                "Nsight Compute",
                problem,
                "install it with the CUDA toolkit, or give its path with --ncu",
            )
        })
    }

    /// The arguments that ask for as many of the metrics as this release offers.
    fn selection(&self, device: u32) -> Result<Vec<String>> {
        let mut offered = String::new();
        for collection in ["profiling", "launch", "occupancy", "source"] {
            let mut query = Command::new(&self.path);
            query.args([
                "--query-metrics",
                "--query-metrics-collection",
                collection,
                "--devices",
                &device.to_string(),
            ]);
            offered +=
                &process::run(&mut query, TIME_FOR_A_POINT).map(|output| output.all()).unwrap_or_default();
        }
        explain_refusal(&offered)?;
        let names: Vec<_> = offered.lines().filter_map(|line| line.split_whitespace().next()).collect();
        let by_name = |metric: &&str| {
            !metric.starts_with("derived__")
                && (names.contains(&metric.split('.').next().unwrap_or(metric)) || metric.starts_with("sm__"))
        };
        let metrics: Vec<_> = ncu::METRICS.into_iter().chain(PREREQUISITES).filter(by_name).collect();
        Ok(["--section", SECTIONS[0], "--section", SECTIONS[1], "--metrics", &metrics.join(",")]
            .map(String::from)
            .into())
    }
}

/// An error if ncu's output shows that no kernel at all can be profiled here.
fn explain_refusal(output: &str) -> Result<()> {
    let (problem, fix) = if output.contains("ERR_NVGPUCTRPERM") {
        (
            "this user may not read the GPU's performance counters",
            "run as root (in a container, add --cap-add=SYS_ADMIN), or have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0",
        )
    } else if pattern!("driver resource was unavailable|ResourceUnavailable").is_match(output) {
        (
            "another tool holds the performance counters",
            "stop the other profiler, or pause DCGM with `dcgmi profile --pause`",
        )
    } else if pattern!(
        "Failed to initialize the profiler|not compatible with Nsight|not supported on (?:this )?device"
    )
    .is_match(output)
    {
        (
            "its profiler does not start on this driver or GPU",
            "use an Nsight Compute at least as new as the driver and the GPU, outside any sandbox that hides the counters",
        )
    } else {
        return Ok(());
    };
    Err(Error::tool("Nsight Compute", problem, fix))
}

pub struct Options {
    pub settings: Settings,
    /// Lets ncu hold the clocks at their base rate.
    pub lock_clocks: bool,
}

pub fn run(
    folder: &mut Folder,
    ncu: &Ncu,
    gpu: &GpuInfo,
    options: &Options,
    tools: &Toolchain,
) -> Result<()> {
    check_same_gpu(folder, gpu)?;
    let mut due = Vec::new();
    for mut row in
        folder.rows().into_iter().filter(|row| row.is_ok() && row.profile.is_none() && runs_on(row, gpu))
    {
        match job_for(folder, &row) {
            Ok(job) => due.push((row, job)),
            Err((status, why)) => {
                row.stop(status, why);
                folder.record(&row)?;
            }
        }
    }
    if due.is_empty() {
        text::note(format_args!("nothing is left to profile on this {}", gpu.arch));
        return Ok(());
    }
    let mut arguments = ncu.selection(options.settings.device)?;
    let clocks = if options.lock_clocks { "base" } else { "none" };
    arguments.extend(
        [
            "--clock-control",
            clocks,
            "--profile-from-start",
            "off",
            "--csv",
            "--page",
            "raw",
            "--print-units",
            "base",
        ]
        .map(String::from),
    );
    let mut stage =
        Stage { gpu: Some(gpu.clone()), seed: Some(options.settings.seed), ..Stage::begin("profile", tools) };
    stage.tools.extend([("ncu".into(), ncu.version.clone()), ("ncu arguments".into(), arguments.join(" "))]);
    folder.begin(stage)?;
    let bar = text::progress("profiling", due.len());
    while !due.is_empty() {
        let batch = &due[..due.len().min(BATCH_POINTS)];
        let results =
            profile_batch(ncu, &arguments, batch.iter().map(|(_, job)| job).collect(), options.settings)?;
        bar.inc(results.len() as u64);
        for ((mut row, _), result) in due.drain(..results.len()).zip(results) {
            if let Err(why) = result.and_then(|profiled| join(&mut row, &profiled)) {
                text::warn(format_args!("{} was not profiled: {why}", row.point));
                row.unknown.insert("profile".into(), tools.scrub(&why));
            }
            folder.record(&row)?;
        }
    }
    bar.finish_and_clear();
    folder.end(Default::default())
}

/// A result for each job up to and including the first that fails.
fn profile_batch(
    ncu: &Ncu,
    arguments: &[String],
    jobs: Vec<&Job>,
    settings: Settings,
) -> Result<Vec<Result<Profiled, String>>> {
    let scratch = files::scratch()?;
    let list = scratch.path().join("jobs.json");
    files::write_json(&list, &(settings, &jobs))?;
    let myself = std::env::current_exe()
        .map_err(|error| Error::tool("tilespill", error, "run it by its full path"))?;
    let mut command = Command::new(&ncu.path);
    command.env("LC_ALL", "C").args(arguments).arg(myself).arg(ROLE).arg(&list);
    let output = process::run(&mut command, TIME_FOR_A_POINT * jobs.len() as u32)
        .map_err(|fault| Error::tool("Nsight Compute", fault, "try it on another program"))?;
    explain_refusal(&output.all())?;
    let launched = output.stdout.lines().filter(|line| *line == "launched").count();
    let mut results: Vec<_> =
        ncu::parse(&output.stdout).unwrap_or_default().into_iter().take(launched).map(Ok).collect();
    let complaints = || {
        pattern!(r"==ERROR==.*|error: .*")
            .find_iter(&output.all())
            .take(3)
            .map(|found| found.as_str())
            .collect::<Vec<_>>()
            .join(" | ")
    };
    if results.len() < launched {
        // With a launch missing, the order no longer says which result is whose.
        return Err(Error::tool(
            "Nsight Compute",
            format!("it reported {} of {launched} launches: {}", results.len(), complaints()),
            "try a newer release",
        ));
    }
    results.extend((launched < jobs.len()).then(|| Err(format!("it failed under ncu: {}", complaints()))));
    Ok(results)
}

/// Results come in launch order. What both sides know must agree, or the result is another row's.
fn join(row: &mut Row, profiled: &Profiled) -> Result<(), String> {
    let same_registers = profiled
        .value(ncu::REGISTERS)
        .is_none_or(|registers| Some(registers as u32) == row.figures.registers);
    let named = row
        .symbol
        .as_ref()
        .is_some_and(|symbol| symbol.starts_with("_Z") || profiled.kernel.starts_with(symbol));
    if !named
        || !same_registers
        || profiled.threads.is_some_and(|threads| threads > 1 && Some(threads) != row.figures.threads)
    {
        return Err(format!("ncu's result is for another kernel ({})", profiled.kernel));
    }
    row.unknown.remove("profile");
    row.profile = Some(profiled.contract_metrics(&mut row.unknown));
    Ok(())
}

/// The process under ncu: launches each job once, and stops at the first that fails.
pub fn launch_all(list: &Path) -> Result<(), String> {
    let text = files::read_text(list).map_err(|error| error.one_line())?;
    let (settings, jobs): (Settings, Vec<Job>) =
        serde_json::from_str(&text).map_err(|error| error.to_string())?;
    let mut launcher = Launcher::open(settings)?;
    jobs.iter()
        .try_for_each(|job| launcher.profile(job).map(|()| println!("launched")))
        .map_err(|fault: Fault| fault.to_string())
}

/// Adds the most registers that are live at once, from nvdisasm. It needs no GPU.
pub fn add_live_registers(folder: &Folder, tools: &Toolchain) -> Result<()> {
    let nvdisasm = tools.nvdisasm()?;
    let due: Vec<Row> =
        folder.rows().into_iter().filter(|row| row.is_ok() && row.peak_live_registers.is_none()).collect();
    let bar = text::progress("disassembling", due.len());
    due.into_par_iter().try_for_each(|mut row| {
        let (Some(stored), Some(symbol)) = (&row.cubin, &row.symbol) else { return Ok(()) };
        let mut command = Command::new(&nvdisasm);
        command
            .args(["--print-code", "--print-life-ranges", "--life-range-mode=count"])
            .arg(locate(&folder.root, stored)?);
        let peak = process::ask(&mut command)
            .and_then(|listing| peak_live(&listing, symbol).ok_or("nvdisasm gave no life ranges".into()));
        row.peak_live_registers = peak.clone().ok();
        row.unknown.remove("peak_live_registers");
        row.unknown.extend(peak.err().map(|why| ("peak_live_registers".into(), tools.scrub(&why))));
        bar.inc(1);
        folder.record(&row)
    })?;
    bar.finish_and_clear();
    Ok(())
}

/// The first column after each instruction counts its live general registers.
fn peak_live(listing: &str, symbol: &str) -> Option<u32> {
    let is_ours = |section: &&str| section.strip_prefix(symbol).is_some_and(|rest| rest.starts_with(','));
    let section = pattern!(r"\.section\s+\.text\.").split(listing).find(is_ours)?;
    pattern!(r"; *// \| *([0-9]+)").captures_iter(section).filter_map(|found| found[1].parse().ok()).max()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::Assembler;

    #[test]
    fn a_result_joins_only_the_row_that_it_belongs_to() {
        let launches = ncu::parse(include_str!("../tests/fixtures/ncu/ncu_raw_complete.csv")).unwrap();
        let (arch, params) = (tilespill_ptx::Arch::plain(90), Default::default());
        let mut row = Row::new(crate::run::Point {
            motif: "m".into(),
            frontend: "f".into(),
            arch,
            assembler: Assembler::Jit,
            params,
        });
        row.symbol = Some(launches[1].kernel.clone());
        (row.figures.registers, row.figures.threads) =
            (launches[1].value(ncu::REGISTERS).map(|n| n as u32), launches[1].threads);
        assert!(join(&mut row, &launches[0]).is_err() && row.profile.is_none());
        join(&mut row, &launches[1]).unwrap();
        assert!(row.metric(ncu::SPILLS).unwrap() > 0.0);
        assert_eq!(row.metric(ncu::METRICS[3]), None);
        assert!(row.unknown[&format!("profile.{}", ncu::METRICS[3])].contains("no data"));
    }

    #[test]
    fn missing_permission_comes_with_its_fix() {
        let error =
            explain_refusal("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission").unwrap_err();
        assert!(error.to_string().contains("NVreg_RestrictProfilingToAdminUsers=0"));
    }
}
