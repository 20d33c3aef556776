//! `tilespill prune`.

use super::{outcome::Outcome, terminal::print};
use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use std::path::{Path, PathBuf};
use tilespill_check::prune::{self, JudgedConfig};
use tilespill_check::{inspect, inspect::input::Options};
use tilespill_core::text::{count, or_dash};
use tilespill_core::{Error, files::pretty_json, stored::Stored, table::Table, toolchain::Toolchain};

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
    print(if args.json { listing(configs, &tools.prices.measured_on.gpu) } else { table(&configs, tools) })?;
    Ok(Outcome::Done)
}

fn listing(configs: Vec<JudgedConfig>, priced_as: &str) -> String {
    let configs: Vec<_> = configs.into_iter().map(Stored::new).collect();
    pretty_json(&json!({ "schema": 1, "priced_as": priced_as, "configs": configs }))
}

/// An entry of a Triton cache by its warps, stages and tiles, and any other cubin by its path.
fn name_of(config: &JudgedConfig, tools: &Toolchain) -> String {
    let reading = inspect::read(Path::new(&config.source), &Options::default(), tools).unwrap_or_default();
    let of_triton = reading.kernels.first().and_then(|kernel| kernel.config.as_ref());
    of_triton.map_or(config.source.clone(), |of_triton| of_triton.chosen().to_string())
}

fn worded(range: [f64; 2]) -> String {
    let [least, most] = range.map(|slowdown| format!("{slowdown:.2}×"));
    if least == most { least } else { format!("{least} to {most}") }
}

fn table(configs: &[JudgedConfig], tools: &Toolchain) -> String {
    let mut table =
        Table::new(["config", "threads", "registers", "spill stores", "slowdown", "dropped because"]);
    for config in configs {
        let figures = &config.figures;
        table.add([
            name_of(config, tools),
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
