//! The most registers that are live at once, from nvdisasm. It needs no GPU.

use rayon::prelude::*;
use std::path::Path;
use std::process::Command;
use tilespill_core::{Result, Toolchain, pattern, process};
use tilespill_store::Folder;

pub fn add(folder: &Folder, tools: &Toolchain) -> Result<()> {
    let nvdisasm = tools.nvdisasm()?;
    let mut due = folder.rows();
    due.retain(|row| row.is_ok() && !row.peak_live_registers.is_known());
    let progress = tools.listener.begin("disassembling", Some(due.len()));
    due.into_par_iter().try_for_each(|mut row| {
        let (Some(cubin), Some(symbol)) = (&row.cubin, &row.symbol) else { return Ok(()) };
        let peak = peak_in(&nvdisasm, &folder.artifacts().locate(cubin)?, symbol, tools);
        row.peak_live_registers = peak.map_err(|why| tools.scrub(&why)).into();
        progress.advance(1);
        folder.record(&row)
    })
}

fn peak_in(nvdisasm: &Path, cubin: &Path, symbol: &str, tools: &Toolchain) -> Result<u32, String> {
    let mut command = Command::new(nvdisasm);
    command.args(["--print-code", "--print-life-ranges", "--life-range-mode=count"]).arg(cubin);
    let listing = process::ask(&mut command, tools.compile_limit())?;
    let heading = format!("{symbol},");
    let mut sections = pattern!(r"\.section\s+\.text\.").split(&listing);
    let section = sections.find(|section| section.starts_with(&heading)).unwrap_or_default();
    // The first column after each instruction counts its live general registers.
    let counts =
        pattern!(r"; *// \| *([0-9]+)").captures_iter(section).filter_map(|found| found[1].parse().ok());
    counts.max().ok_or("nvdisasm gave no life ranges".into())
}
