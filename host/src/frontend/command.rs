//! `command`: the user's own build, run once for each point and never through a shell.

use super::{Code, Context, Emitted, Frontend, Job, run_compiler};
use crate::assemble::{Assembler, Failure};
use crate::base::{files, text::pattern};
use crate::cubin::is_cubin;
use crate::motif::{launch::Launch, params};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ffi::OsStr, path::Path, path::PathBuf, process::Command};
use tilespill_ptx::scan::Module;

pub const NAME: &str = "command";
/// The placeholders that need no axis.
pub const PLACEHOLDERS: [&str; 3] = ["output", "arch", "sm"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writes {
    #[default]
    Ptx,
    Cubin,
}

/// The `[command]` table of a sweep file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserCommand {
    /// The program and its arguments.
    pub run: Vec<String>,
    #[serde(default)]
    pub writes: Writes,
    /// The kernel's symbol, where the output holds several.
    pub kernel: Option<String>,
    /// Where it runs: beside the sweep file.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// `{name}` stands for a value, and `{{name}}` for the text `{name}`.
fn placeholder() -> &'static regex::Regex {
    pattern!(r"\{(\{\w+\})\}|\{(\w+)\}")
}

impl UserCommand {
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.run
            .iter()
            .flat_map(|word| placeholder().captures_iter(word))
            .filter_map(|found| Some(found.get(2)?.as_str()))
    }

    fn words(&self, job: &Job<'_>, output: &Path) -> Vec<String> {
        let mut values: BTreeMap<&str, String> =
            job.params.0.iter().map(|(axis, value)| (axis.as_str(), value.to_string())).collect();
        values.extend(PLACEHOLDERS.into_iter().zip([
            output.display().to_string(),
            job.arch.to_string(),
            job.arch.to_string().replace("sm_", ""),
        ]));
        let value = |found: &regex::Captures<'_>| match found.get(2) {
            Some(name) => values.get(name.as_str()).cloned().unwrap_or_default(),
            None => found[1].to_owned(),
        };
        self.run.iter().map(|word| placeholder().replace_all(word, value).into_owned()).collect()
    }
}

impl Frontend for UserCommand {
    fn name(&self) -> &'static str {
        NAME
    }

    fn axes(&self) -> &'static [params::Axis] {
        &[params::THREADS]
    }

    fn own_assembler(&self) -> Option<Assembler> {
        (self.writes == Writes::Cubin).then_some(Assembler::Command)
    }

    /// What a user's build reads is unknown, so it is never cached. ptxas's work on its output is.
    fn emit(&self, context: &Context<'_>, job: &Job<'_>) -> Result<Emitted, Failure> {
        let scratch = files::scratch()?;
        let output =
            scratch.path().join(if self.writes == Writes::Ptx { "output.ptx" } else { "output.cubin" });
        let words = self.words(job, &output);
        let program =
            if words[0].contains('/') { self.folder.join(&words[0]) } else { PathBuf::from(&words[0]) };
        let name = program.file_name().map_or(NAME.into(), OsStr::to_string_lossy).into_owned();
        let printed = run_compiler(
            &name,
            Command::new(&program).args(&words[1..]).current_dir(&self.folder),
            context.tools,
        )?;
        let bytes = match self.placeholders().any(|name| name == "output") {
            true => files::read(&output)
                .map_err(|_| Failure::Build(format!("{name} wrote nothing to {{output}}")))?,
            false => printed.into_bytes(),
        };
        let code = match (self.writes, is_cubin(&bytes)) {
            (Writes::Cubin, true) => Code::Cubin(bytes),
            (Writes::Ptx, true) => {
                return Err(Failure::Build(format!(
                    "{name} wrote a cubin; add `writes = \"cubin\"` to [command]"
                )));
            }
            (Writes::Cubin, false) => {
                return Err(Failure::Build(format!(
                    "{name} did not write a cubin; for PTX, remove `writes` from [command]"
                )));
            }
            (Writes::Ptx, false) => {
                let text = files::decode(&bytes).trim_end_matches('\0').to_owned();
                let stated = Module::new(&text)
                    .target()
                    .ok_or_else(|| Failure::Build(format!("what {name} wrote is not PTX")))?;
                let target = if stated.sm == job.arch.sm { stated.max(job.arch) } else { job.arch };
                Code::Ptx { text, target, ptxas_flags: Vec::new() }
            }
        };
        // The symbol is filled in once the cubin has been read.
        let launch = job.workload.map(|workload| Launch::plain("", workload, job.params.nominal_threads()));
        let flags = self.words(job, Path::new("{output}")).split_off(1);
        Ok(Emitted { code, symbol: self.kernel.clone(), launch, compiler: name, flags })
    }
}
