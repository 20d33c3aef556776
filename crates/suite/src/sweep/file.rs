//! A sweep: its parts, from a file or a built-in.

use super::{examine, parse, part::SweepPart, plan::Plan};
use crate::frontend::interface::Context;
use std::path::Path;
use tilespill_core::{Assembler, Error, Result, Toolchain, files, text};
use tilespill_ptx::Arch;
use tilespill_store::{Manifest, Shard, environment};

#[derive(Clone, Debug)]
pub struct Sweep {
    pub name: String,
    /// The file or built-in, for messages.
    pub source: String,
    pub parts: Vec<SweepPart>,
    /// What is allowed in the file, but unlikely to be meant.
    pub warnings: Vec<String>,
}

impl Sweep {
    /// A file, or else a built-in of that name.
    pub fn load(name: &Path) -> Result<Self> {
        let shown = name.display().to_string();
        let built_in = tilespill_sweeps::ALL.iter().find(|(built_in, _)| *built_in == shown);
        let is_a_bare_word = name.components().count() == 1 && name.extension().is_none();
        match built_in {
            Some((_, text)) if !name.is_file() => Self::parse(name, text),
            None if is_a_bare_word && !name.exists() => {
                let fix = text::suggest(&shown, tilespill_sweeps::ALL.iter().map(|(name, _)| *name));
                Err(Error::input(shown, "there is no such file or built-in sweep", fix))
            }
            _ => Self::parse(name, &files::read_text(name)?),
        }
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut warnings = Vec::new();
        let parts = parse::parts(path, text, &mut warnings)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, source: path.display().to_string(), parts, warnings })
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
            for frontend in part.each_frontend() {
                if let Some(table) = frontend.missing_table(&part.tables) {
                    let fix = format!("add one, or leave `{}` out of --frontend", frontend.name);
                    return Err(Error::input(&self.source, format!("it has no [{table}] table"), fix));
                }
            }
        }
        self.parts.retain(|part| !part.frontends.is_empty());
        Ok(())
    }

    /// Applies `--assembler`. A front end that brings its own keeps that.
    pub fn assemble_with(&mut self, assemblers: &[Assembler]) {
        for part in self.parts.iter_mut().filter(|_| !assemblers.is_empty()) {
            part.assemblers = assemblers.into();
        }
    }

    /// Reads each `[source]`, which may run the user's code, and holds the sweep against it. Gives warnings.
    pub fn examine_sources(&mut self, context: &Context<'_>) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for part in &mut self.parts {
            examine::examine(part, context, &mut warnings)?;
        }
        Ok(warnings)
    }

    pub fn plan(&self, shard: Option<Shard>) -> Result<Plan<'_>> {
        Plan::of(&self.parts, &self.source, shard)
    }

    pub fn manifest(&self, shard: Option<Shard>, tools: &Toolchain) -> Manifest {
        // A user's command may name folders of this machine.
        let portable = tools.scrub(&files::json_line(&serde_json::json!({"parts": self.parts})));
        Manifest {
            name: self.name.clone(),
            sweep: serde_json::from_str(&portable).unwrap_or_default(),
            shard,
            built: false,
            in_progress: false,
            rows: None,
            command_line: environment::command_line(tools),
            stages: Vec::new(),
        }
    }
}
