//! The commands about this machine and its tools.

use super::args::{CacheAction, Cli, JitCheckArgs, SetupArgs};
use super::{Outcome, print};
use crate::assemble::Assembler;
use crate::base::error::At;
use crate::base::{files::pretty_json, text::Table};
use crate::check::{doctor, jit};
use crate::{frontend, toolchain::Toolchain};
use anyhow::Result;
use std::path::Path;

pub fn jit_check(args: &JitCheckArgs, tools: &Toolchain) -> Result<Outcome> {
    let results = jit::run(args.device, args.no_gpu, !args.no_ptxas, tools)?;
    print(match (args.json, args.junit) {
        (true, _) => pretty_json(&results),
        (_, true) => results.junit(),
        _ => results.terminal(),
    })?;
    Ok(Outcome::failed_if(results.count(jit::Verdict::Surprise) > 0))
}

/// A mismatch is something to know, not a failed check: most machines have one that does no harm.
pub fn doctor(json: bool, tools: &Toolchain) -> Result<Outcome> {
    let diagnosis = doctor::run(tools);
    print(if json { pretty_json(&diagnosis) } else { diagnosis.terminal() })?;
    Ok(Outcome::Done)
}

pub fn setup(args: &SetupArgs, tools: &Toolchain) -> Result<Outcome> {
    for assembler in &args.assembler {
        if let Assembler::Ptxas(release) = assembler {
            tools.ptxas(release.as_deref())?;
        }
    }
    args.frontend
        .iter()
        .filter_map(|name| frontend::find(name))
        .try_for_each(|frontend| frontend.set_up(tools))?;
    let mut ready = tools.versions();
    if ready.contains_key("rustc") {
        ready.insert("nvptx sysroot".into(), tools.rustc()?.sysroot.display().to_string());
    }
    print(ready.iter().map(|(name, version)| format!("{name}: {version}\n")).collect::<String>())?;
    Ok(Outcome::Done)
}

pub fn cache(action: Option<CacheAction>, tools: &Toolchain) -> Result<Outcome> {
    let (builds, fetched) = (tools.builds_folder(), tools.tools_folder());
    if let Some(CacheAction::Clear { tools: tools_too }) = action {
        // Only our own two folders go: the cache may have been pointed at a folder that holds more.
        for folder in [Some(&builds), tools_too.then_some(&fetched)]
            .into_iter()
            .flatten()
            .filter(|folder| folder.exists())
        {
            std::fs::remove_dir_all(folder).at("remove", folder)?;
        }
    }
    let mut folders: Vec<_> = std::fs::read_dir(&fetched)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    folders.sort();
    let mut table = Table::new(["what", "files", "MB"]);
    for folder in [builds].into_iter().chain(folders) {
        let sizes = file_sizes(&folder);
        let name = folder.strip_prefix(&tools.cache).unwrap_or(&folder).display().to_string();
        table.add([name, sizes.len().to_string(), format!("{:.1}", sizes.iter().sum::<u64>() as f64 / 1e6)]);
    }
    print(format!("{}\n{}", tools.cache.display(), table.terminal()))?;
    Ok(Outcome::Done)
}

fn file_sizes(folder: &Path) -> Vec<u64> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(std::fs::Metadata::is_file)
        .map(|data| data.len())
        .collect()
}

pub fn completions(shell: clap_complete::Shell) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "tilespill", &mut script);
    print(String::from_utf8_lossy(&script))?;
    Ok(Outcome::Done)
}
