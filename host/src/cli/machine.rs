//! The commands about this machine and its tools.

use super::args::{CacheAction, Cli, JitCheckArgs, SetupArgs};
use super::{outcome::Outcome, terminal::print};
use anyhow::Result;
use std::path::Path;
use tilespill_core::{Assembler, Table, Toolchain};
use tilespill_machine::{doctor, jit_check};
use tilespill_store::formats::Format;
use tilespill_suite::frontend;

pub fn jit_check(args: &JitCheckArgs, tools: &Toolchain) -> Result<Outcome> {
    let results = jit_check::run(args.device, args.no_gpu, !args.no_ptxas, tools)?;
    print(match (args.json, args.junit) {
        (true, _) => Format::Answer.json(&results),
        (_, true) => results.junit(),
        _ => results.terminal(),
    })?;
    Ok(Outcome::failed_if(results.surprises() > 0))
}

/// A mismatch is something to know, not a failed check: most machines have one that does no harm.
pub fn doctor(json: bool, tools: &Toolchain) -> Result<Outcome> {
    let diagnosis = doctor::run(tools);
    print(if json { Format::Answer.json(&diagnosis) } else { diagnosis.terminal() })?;
    Ok(Outcome::Done)
}

pub fn setup(args: &SetupArgs, tools: &Toolchain) -> Result<Outcome> {
    for assembler in &args.assembler {
        if let Assembler::Ptxas(release) = assembler {
            tools.ptxas(release.as_deref())?;
        }
    }
    for frontend in args.frontend.iter().filter_map(|name| frontend::find(name)) {
        (frontend.set_up)(tools)?;
    }
    let mut ready = tools.versions();
    if ready.contains_key("rustc") {
        ready.insert("nvptx sysroot".into(), tools.rustc()?.sysroot.display().to_string());
    }
    print(ready.iter().map(|(name, version)| format!("{name}: {version}\n")).collect::<String>())?;
    Ok(Outcome::Done)
}

pub fn cache(action: Option<CacheAction>, tools: &Toolchain) -> Result<Outcome> {
    let cache = &tools.cache;
    if let Some(CacheAction::Clear { tools: tools_too }) = action {
        cache.clear_builds()?;
        if tools_too {
            cache.clear_tools()?;
        }
    }
    let mut folders = vec![cache.builds_folder()];
    for entry in walkdir::WalkDir::new(cache.tools_folder()).min_depth(1).max_depth(1).sort_by_file_name() {
        folders.extend(entry.ok().map(walkdir::DirEntry::into_path).filter(|path| path.is_dir()));
    }
    let mut table = Table::new(["what", "files", "MB"]);
    for folder in folders {
        let sizes = file_sizes(&folder);
        let name = folder.strip_prefix(&cache.root).unwrap_or(&folder).display().to_string();
        table.add([name, sizes.len().to_string(), format!("{:.1}", sizes.iter().sum::<u64>() as f64 / 1e6)]);
    }
    print(format!("{}\n{}", cache.root.display(), table.terminal()))?;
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
