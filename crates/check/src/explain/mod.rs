//! Errors that explain themselves: the cause, the place, the fix, and where possible the proof.

mod catalogue;
mod codes;
mod computed;
mod explanation;
mod messages;
mod output;
mod ptx;
mod repair;
mod resources;
mod targets;
#[cfg(test)]
mod tests;

use crate::inspect::file::{self, Holds};
use crate::inspect::input::{Content, Options, Request};
use crate::inspect::rebuild::wanted::Wanted;
use crate::inspect::{self, triton};
use std::path::Path;
use tilespill_core::triton_cache::rebuilder::Rebuilder;
use tilespill_core::{Error, Result, files, pattern, toolchain::Toolchain};
use tilespill_ptx::Arch;

pub use explanation::{Explanation, Severity, render};
pub use output::of_output;

pub struct Question<'a> {
    /// The GPU that the code should run on.
    pub gpu: Option<Arch>,
    /// A cap that the user's build passes to ptxas.
    pub maxrregcount: Option<u32>,
    pub tools: &'a Toolchain,
}

impl Question<'_> {
    fn options(&self) -> Options {
        Options { arch: self.gpu, ..Options::default() }
    }

    /// Anything that `inspect` reads, or any tool's output. No explanation means that no fault was found.
    pub fn about_path(&self, path: &Path) -> Result<Vec<Explanation>> {
        let mut options = self.options();
        let is_of_an_entry = path.extension().is_some_and(|it| it != "ptx")
            && path.with_extension("json").is_file()
            && path.with_extension("cubin").is_file();
        if path.is_dir() || file::is_host_file_at(path)? || is_of_an_entry {
            let wanted = Wanted { gpus: self.gpu.into_iter().collect(), ..Wanted::default() };
            let reading = inspect::read_for(path, &Options::default(), &wanted, &Rebuilder::new(self.tools))?;
            return Ok(resources::of_reading(&reading, self.gpu));
        }
        options.stated = triton::with_metadata(options.stated, path);
        self.answer(&Content::new(&files::read(path)?), &path.display().to_string(), &options)
    }

    pub fn about_bytes(&self, bytes: &[u8], source: &str) -> Result<Vec<Explanation>> {
        self.answer(&Content::new(bytes), source, &self.options())
    }

    fn answer(&self, content: &Content<'_>, source: &str, options: &Options) -> Result<Vec<Explanation>> {
        let request = Request { source, options, tools: self.tools };
        let mut explanations = match file::format_of(content).map(|format| format.holds) {
            Some(Holds::MachineCode) => match file::read_content(content, &request) {
                Ok(reading) => resources::of_reading(&reading, self.gpu),
                Err(error) => vec![resources::unreadable(&error)],
            },
            Some(Holds::Figures) => resources::of_reading(&file::read_content(content, &request)?, self.gpu),
            Some(Holds::Ptx) => ptx::explain(content, &request, self.maxrregcount)?,
            Some(Holds::Messages) => of_output(content.text(), self.gpu),
            None => self.answer_without_a_format(content, &request)?,
        };
        explanations.sort_by_key(|explanation| explanation.severity);
        Ok(explanations)
    }

    /// Messages with no figures among them, or PTX too broken to be recognised.
    fn answer_without_a_format(
        &self,
        content: &Content<'_>,
        request: &Request<'_>,
    ) -> Result<Vec<Explanation>> {
        let explanations = of_output(content.text(), self.gpu);
        if !explanations.is_empty() {
            return Ok(explanations);
        }
        let has_directives =
            pattern!(r"(?m)^\s*\.(?:target|version|visible|entry)\b").is_match(content.text());
        if has_directives || request.source.ends_with(".ptx") {
            return ptx::explain(content, request, self.maxrregcount);
        }
        let fix = "give a PTX file, a cubin, or the whole output with its `ptxas` or CUDA error lines; \
            docs/errors.md lists what is known";
        Err(Error::input(request.source, "it holds no error or code that is known here", fix))
    }
}
