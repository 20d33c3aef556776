//! `tilespill prune`.

use super::{outcome::Outcome, terminal::print};
use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use std::path::{Path, PathBuf};
use tilespill_check::prune::{self, JudgedConfig};
use tilespill_core::text::{count, or_dash};
use tilespill_core::{Error, Table, Toolchain, stored::Stored, triton_cache::entry::Entry};
use tilespill_store::formats::Format;

#[derive(Args)]
#[command(after_help = "Example:\n  tilespill prune ~/.triton/cache/*/matmul_kernel.cubin")]
pub struct PruneArgs {
    /// One cubin for each config of a kernel, all for one problem and one architecture
    #[arg(required = true, value_name = "CUBIN")]
    cubins: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &PruneArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut configs: Vec<JudgedConfig> =
        args.cubins.iter().map(|path| JudgedConfig::read(path, &tools.prices)).collect::<Result<_, _>>()?;
    let arch = configs[0].arch;
    if let Some(other) = configs.iter().find(|config| config.arch != arch) {
        let problem = format!("it is for {}, and {} for {arch}", other.arch, configs[0].source);
        bail!(Error::input(&other.source, problem, "name the configs of one architecture"));
    }
    prune::judge(&mut configs);
    if let Some(note) = tools.prices.note_for(Some(arch)) {
        tools.listener.note(&note);
    }
    print(if args.json { listing(configs, &tools.prices.measured_on.gpu) } else { table(&configs) })?;
    Ok(Outcome::Done)
}

fn listing(configs: Vec<JudgedConfig>, priced_as: &str) -> String {
    let configs: Vec<_> = configs.into_iter().map(Stored::new).collect();
    Format::Answer.json(&json!({"priced_as": priced_as, "configs": configs }))
}

/// An entry of a Triton cache by its warps, stages and tiles, and any other cubin by its path.
fn name_of(config: &JudgedConfig) -> String {
    Entry::beside(Path::new(&config.source))
        .map_or(config.source.clone(), |entry| entry.config.chosen().to_string())
}

fn worded(range: [f64; 2]) -> String {
    let [least, most] = range.map(|slowdown| format!("{slowdown:.2}×"));
    if least == most { least } else { format!("{least} to {most}") }
}

fn table(configs: &[JudgedConfig]) -> String {
    let mut table =
        Table::new(["config", "threads", "registers", "spill stores", "slowdown", "dropped because"]);
    for config in configs {
        let figures = &config.figures;
        table.add([
            name_of(config),
            or_dash(figures.threads.value()),
            or_dash(figures.registers.value()),
            or_dash(figures.spill_stores().value()),
            or_dash(config.slowdown.map(|slowdown| worded(slowdown.range))),
            config.dropped.clone().unwrap_or_default(),
        ]);
    }
    let kept = configs.iter().filter(|config| config.dropped.is_none()).count();
    format!("{}\nWorth timing: {kept} of {}.\n", table.terminal(), count(configs.len(), "config"))
}
