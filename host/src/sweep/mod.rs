//! Sweeps: from a TOML file to the rows of a run folder, with no GPU.

mod build;
mod parse;
mod plan;
mod refine;

use crate::assemble::Assembler;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::frontend::{self, Frontend, command::UserCommand};
use crate::motif::params::Value;
use crate::occupancy::{SMS, Sm};
use crate::run::{Folder, Manifest, Shard, environment, folder::SCHEMA};
use crate::toolchain::Toolchain;
use rayon::prelude::*;
use serde::Serialize;
use std::{collections::BTreeMap, path::Path};
use tilespill_ptx::Arch;

pub use plan::Plan;

#[derive(Clone, Debug)]
pub struct Sweep {
    pub name: String,
    /// The file or built-in, for messages.
    pub source: String,
    pub parts: Vec<Part>,
}

/// One motif over one product of axes. Stored in `run.json`, so a new field must be left out at its default.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    pub motif: String,
    pub frontends: Vec<String>,
    pub archs: Vec<Arch>,
    pub assemblers: Vec<Assembler>,
    pub refine_onset: bool,
    pub axes: BTreeMap<String, Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<UserCommand>,
}

impl Part {
    fn frontend(&self, name: &str) -> &dyn Frontend {
        frontend::find(name).unwrap_or_else(|| self.command.as_ref().expect("front ends were checked"))
    }
}

/// An architecture that sweeps support, or what to write instead.
pub fn parse_arch(text: &str) -> Result<Arch, String> {
    let arch: Arch = text.parse().map_err(|error| format!("{error}"))?;
    if Sm::of(arch).is_none() {
        return Err(format!(
            "choose from {}",
            SMS.iter().map(|sm| format!("sm_{}", sm.sm)).collect::<Vec<_>>().join(", ")
        ));
    }
    if arch.suffix_exists() {
        Ok(arch)
    } else {
        Err("the suffix `a` begins with sm_90, and `f` with sm_100".into())
    }
}

pub fn check_frontend(name: &str) -> Result<String, String> {
    let known = || frontend::ALL.iter().map(|frontend| frontend.name()).chain([frontend::command::NAME]);
    if known().any(|known| known == name) { Ok(name.into()) } else { Err(text::suggest(name, known())) }
}

impl Sweep {
    /// A file, or else a built-in of that name.
    pub fn load(name: &Path) -> Result<Self> {
        let shown = name.display().to_string();
        match tilespill_sweeps::ALL.iter().find(|(built_in, _)| *built_in == shown) {
            Some((_, text)) if !name.is_file() => Self::parse(name, text),
            None if !name.exists() && name.components().count() == 1 && name.extension().is_none() => {
                let fix = text::suggest(&shown, tilespill_sweeps::ALL.iter().map(|(name, _)| *name));
                Err(Error::input(shown, "there is no such file or built-in sweep", fix))
            }
            _ => Self::parse(name, &files::read_text(name)?),
        }
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, source: path.display().to_string(), parts: parse::parts(path, text)? })
    }

    /// Applies `--arch` and `--frontend`. A front end that the sweep lists is kept where it is listed;
    /// one that it does not list is given every part.
    pub fn narrow(&mut self, archs: &[Arch], frontends: &[String]) -> Result<()> {
        let listed: Vec<String> = self.parts.iter().flat_map(|part| part.frontends.clone()).collect();
        for part in &mut self.parts {
            if !archs.is_empty() {
                part.archs = archs.into();
            }
            if !frontends.is_empty() {
                let wanted =
                    frontends.iter().filter(|name| part.frontends.contains(name) || !listed.contains(name));
                part.frontends = wanted.cloned().collect();
            }
            if part.command.is_none() && part.frontends.iter().any(|name| name == frontend::command::NAME) {
                return Err(Error::input(
                    &self.source,
                    "it has no [command] table",
                    "add one, or leave `command` out of --frontend",
                ));
            }
        }
        self.parts.retain(|part| !part.frontends.is_empty());
        Ok(())
    }

    pub fn manifest(&self, shard: Option<Shard>, tools: &Toolchain) -> Manifest {
        // A user's command may name folders of this machine.
        let sweep =
            serde_json::from_str(&tools.scrub(&files::json_line(&serde_json::json!({"parts": self.parts}))));
        let (name, command_line) = (self.name.clone(), environment::command_line(tools));
        Manifest {
            schema: SCHEMA,
            name,
            sweep: sweep.unwrap_or_default(),
            shard,
            built: false,
            command_line,
            stages: Vec::new(),
        }
    }
}

/// Builds every point of the plan. What an earlier run did comes from the cache, and its timings stay.
pub fn run(plan: &Plan<'_>, folder: &mut Folder, tools: &Toolchain) -> Result<()> {
    folder.begin(environment::Stage::begin("build", tools))?;
    let bar = text::progress("building", plan.len());
    let builder = build::Builder { context: frontend::Context::new(tools), folder, bar: &bar };
    // In the order of their hashes, slow points spread out and those that share a build seldom meet.
    let mut points: Vec<_> = plan.points().collect();
    points.sort_by_cached_key(|(_, point)| point.id());
    points.into_iter().par_bridge().try_for_each(|(part, point)| builder.build(part, &point).map(drop))?;
    plan.families.iter().par_bridge().try_for_each(|family| refine::refine(&builder, family))?;
    bar.finish_and_clear();
    drop(builder);
    folder.manifest.built = true;
    folder.end(tools.versions())
}
