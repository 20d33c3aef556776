//! The commands about the user's own kernels and errors.

use super::args::{AdviseArgs, DiffArgs, ExplainArgs, InspectArgs, KernelArgs};
use super::{Outcome, print};
use crate::advise::{self, Advisor};
use crate::assemble::Assembler;
use crate::base::files::{self, pretty_json};
use crate::base::{error::Error, text};
use crate::diff::{self, Thresholds};
use crate::explain::{self, Question, Severity};
use crate::inspect::{self, Kernel, Listing, Options, SCHEMA};
use crate::toolchain::Toolchain;
use anyhow::Result;
use std::{io::IsTerminal, path::Path};

fn options(args: &KernelArgs) -> Options {
    Options {
        arch: args.arch,
        threads: args.threads,
        dynamic_shared: args.dynamic_shared,
        name: args.kernel.clone(),
    }
}

/// A filter that leaves nothing is more likely a mistake than an answer.
fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Vec<Kernel>> {
    let kernels = inspect::read(path, options, tools)?;
    if kernels.is_empty() {
        let filtered = options.arch.is_some() || options.name.is_some();
        text::warn(format_args!(
            "{} has no kernels{}",
            path.display(),
            if filtered { " that --arch and --kernel allow" } else { "" }
        ));
    }
    Ok(kernels)
}

pub fn inspect(args: &InspectArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut kernels = Vec::new();
    for path in &args.paths {
        kernels.extend(read(path, &options(&args.kernels), tools)?);
    }
    kernels.retain(|kernel| !args.spilling || kernel.may_spill());
    inspect::worst_first(&mut kernels);
    kernels.truncate(args.top.unwrap_or(usize::MAX));
    print(if args.json {
        pretty_json(&Listing { schema: SCHEMA, kernels })
    } else {
        inspect::view::render(&kernels)
    })?;
    Ok(Outcome::Done)
}

pub fn advise(args: &AdviseArgs, tools: &Toolchain) -> Result<Outcome> {
    let releases: Vec<String> = args.try_ptxas.iter().filter(|release| *release != "none").cloned().collect();
    if let Some(wrong) =
        releases.iter().find(|release| format!("ptxas@{release}").parse::<Assembler>().is_err())
    {
        return Err(Error::input(
            "--try-ptxas",
            format!("`{wrong}` is not a release"),
            "write a full version such as 13.0.88, or none",
        )
        .into());
    }
    let (modules, source, options) = (
        inspect::ptx::modules(&files::read_text(&args.file)?),
        args.file.display().to_string(),
        options(&args.kernels),
    );
    let advisor = Advisor::new(&modules, &source, &options, &releases, tools)?;
    let kernels = advisor.advise()?;
    if kernels.is_empty() {
        text::warn(format_args!("{source} has no kernels to advise on"));
    }
    if let Some(path) = &args.write {
        files::write(path, advisor.changed_ptx(&kernels))?;
    }
    print(if args.json {
        pretty_json(&Listing { schema: SCHEMA, kernels })
    } else {
        advise::render(&kernels)
    })?;
    Ok(Outcome::Done)
}

pub fn diff(args: &DiffArgs, tools: &Toolchain) -> Result<Outcome> {
    let options = options(&args.kernels);
    let (old, new) = (read(&args.old, &options, tools)?, read(&args.new, &options, tools)?);
    if new.is_empty() {
        return Err(Error::input(
            args.new.display(),
            "there is nothing to compare, and a gate must not pass on that",
            "check the path and the filters",
        )
        .into());
    }
    let thresholds = Thresholds {
        spill_bytes: args.max_spill_increase,
        stack_bytes: args.max_stack_increase,
        registers: args.max_register_increase,
        occupancy_points: args.max_occupancy_drop,
        allow_notices: args.allow_notices,
    };
    let diff = diff::compare(old, new, thresholds);
    print(match (args.json, args.markdown) {
        (true, _) => pretty_json(&diff),
        (_, true) => format!(
            "**Registers and spills:** {}\n\n{}",
            diff.summary(),
            diff.table().map(|table| table.markdown()).unwrap_or_default()
        ),
        _ => {
            format!("{}{}\n", diff.table().map(|table| table.terminal()).unwrap_or_default(), diff.summary())
        }
    })?;
    Ok(Outcome::failed_if(diff.regressed > 0))
}

pub fn explain(args: &ExplainArgs, tools: &Toolchain) -> Result<Outcome> {
    let given = args.input.to_string_lossy();
    // What is no file and does not look like a path is the message itself.
    let is_message = !args.input.exists() && (given.contains(' ') || !given.contains(['.', '/']));
    let (bytes, source) = match &*given {
        "-" => {
            if std::io::stdin().is_terminal() {
                text::note("paste the output, then press Ctrl-D");
            }
            (files::read_all(std::io::stdin(), &args.input)?, "standard input")
        }
        message if is_message => (message.into(), "the argument"),
        path => (files::read(&args.input)?, path),
    };
    let findings = explain::explain(
        &Question { bytes: &bytes, source, gpu: args.arch, maxrregcount: args.maxrregcount },
        tools,
    )?;
    let understood = || inspect::read_bytes(&bytes, source, &Options::default(), tools).is_ok();
    if findings.is_empty() && !understood() {
        let fix = "give a PTX file, a cubin, or the whole output with its `ptxas` or CUDA error lines; docs/errors.md lists what is known";
        return Err(Error::input(source, "it holds no error or code that is known here", fix).into());
    }
    let shown = if findings.is_empty() { "No fault found.\n".into() } else { explain::render(&findings) };
    print(if args.json {
        pretty_json(&serde_json::json!({"schema": 1, "findings": findings}))
    } else {
        shown
    })?;
    Ok(Outcome::failed_if(findings.iter().any(|finding| finding.severity != Severity::Note)))
}
