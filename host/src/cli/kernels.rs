//! The commands about the user's own kernels and errors.

use super::args::{AdviseArgs, DiffArgs, ExplainArgs, InspectArgs, KernelArgs};
use super::{outcome::Outcome, terminal::print};
use crate::advise::{self, Advisor};
use crate::assemble::Assembler;
use crate::base::files::{self, pretty_json};
use crate::base::{error::Error, stored::Stored};
use crate::diff::{self, Thresholds};
use crate::explain::{self, Question, Severity};
use crate::figures::launchable::Stated;
use crate::inspect::input::{Options, Request};
use crate::inspect::reading::Reading;
use crate::inspect::record::{Inspected, worst_first};
use crate::inspect::{self, Listing, Totals, triton};
use crate::toolchain::Toolchain;
use anyhow::{Result, bail};
use std::{io::IsTerminal, path::Path};

fn options(args: &KernelArgs) -> Options {
    let stated = Stated {
        threads: args.threads,
        dynamic_shared_bytes: args.dynamic_shared,
        tensor_memory_columns: None,
    };
    Options { arch: args.arch, stated, name: args.kernel.clone() }
}

/// Reads one input, and warns where a filter may have hidden more than was meant.
fn read(path: &Path, options: &Options, tools: &Toolchain) -> Result<Reading> {
    let reading = inspect::read(path, options, tools)?;
    if reading.kernels.is_empty() {
        let is_filtered = options.arch.is_some() || options.name.is_some();
        let filters = if is_filtered { " that --arch and --kernel allow" } else { "" };
        tools.listener.warn(&format!("{} has no kernels{filters}", path.display()));
    }
    if let Some(gpu) = options.arch.filter(|_| !reading.not_loadable.is_empty()) {
        let targets: Vec<String> = reading.not_loadable.iter().map(ToString::to_string).collect();
        let targets = targets.join(", ");
        tools.listener.warn(&format!(
            "{} has code for {targets} alone, which is left out: {gpu} cannot load it",
            path.display()
        ));
    }
    Ok(reading)
}

pub fn inspect(args: &InspectArgs, tools: &Toolchain) -> Result<Outcome> {
    let mut reading = Reading::default();
    for path in &args.paths {
        reading.add(read(path, &options(&args.kernels), tools)?);
    }
    let Reading { mut kernels, skipped, .. } = reading;
    let totals = Totals::of(&kernels);
    if args.spilling {
        kernels.retain(Inspected::may_spill);
    }
    worst_first(&mut kernels);
    kernels.truncate(args.top.unwrap_or(usize::MAX));
    if args.json {
        let kernels = kernels.into_iter().map(Stored::new).collect();
        print(pretty_json(&Listing { totals: Some(totals), skipped, ..Listing::new(kernels) }))?;
    } else {
        print(inspect::view::render(&kernels, totals, &skipped))?;
    }
    Ok(Outcome::Done)
}

pub fn advise(args: &AdviseArgs, tools: &Toolchain) -> Result<Outcome> {
    let releases: Vec<String> = args.try_ptxas.iter().filter(|release| *release != "none").cloned().collect();
    if let Some(wrong) =
        releases.iter().find(|release| format!("ptxas@{release}").parse::<Assembler>().is_err())
    {
        let fix = "write a full version such as 13.0.88, or none";
        bail!(Error::input("--try-ptxas", format!("`{wrong}` is not a release"), fix));
    }
    let modules = inspect::ptx::modules(&files::read_text(&args.file)?);
    let source = args.file.display().to_string();
    let mut options = options(&args.kernels);
    options.stated = triton::with_metadata(options.stated, &args.file);

    let advisor = Advisor::new(&modules, Request { source: &source, options: &options, tools })?;
    let advised = advisor.advise(&releases)?;
    if advised.is_empty() {
        tools.listener.warn(&format!("{source} has no kernels to advise on"));
    }
    if let Some(path) = &args.write {
        files::write_through(path, advisor.changed_ptx(&advised))?;
    }
    if args.json {
        print(pretty_json(&Listing::new(advised.into_iter().map(Stored::new).collect())))?;
    } else {
        print(advise::view::render(&advised))?;
    }
    Ok(Outcome::Done)
}

pub fn diff(args: &DiffArgs, tools: &Toolchain) -> Result<Outcome> {
    let options = options(&args.kernels);
    let old = read(&args.old, &options, tools)?;
    let new = read(&args.new, &options, tools)?;
    if new.kernels.is_empty() {
        let problem = "there is nothing to compare, and a gate must not pass on that";
        bail!(Error::input(args.new.display(), problem, "check the path and the filters"));
    }
    let thresholds = Thresholds {
        spill_bytes: args.max_spill_increase,
        stack_bytes: args.max_stack_increase,
        registers: args.max_register_increase,
        occupancy_points: args.max_occupancy_drop,
        allow_notices: args.allow_notices,
    };
    let diff = diff::compare(old, new, thresholds);
    print(if args.json {
        pretty_json(&diff)
    } else if args.markdown {
        diff::view::markdown(&diff, args.allow_unknown)
    } else {
        diff::view::terminal(&diff, args.allow_unknown)
    })?;
    Ok(Outcome::failed_if(diff.regressed > 0 || (diff.is_in_doubt() && !args.allow_unknown)))
}

pub fn explain(args: &ExplainArgs, tools: &Toolchain) -> Result<Outcome> {
    let question = Question { gpu: args.arch, maxrregcount: args.maxrregcount, tools };
    let given = args.input.to_string_lossy();
    // What is no file and does not look like a path is the message itself.
    let is_message = !args.input.exists() && (given.contains(' ') || !given.contains(['.', '/']));
    let explanations = if given == "-" {
        if std::io::stdin().is_terminal() {
            tools.listener.note("paste the output, then press Ctrl-D");
        }
        question.about_bytes(&files::read_all(std::io::stdin(), &args.input)?, "standard input")?
    } else if is_message {
        question.about_bytes(given.as_bytes(), "the argument")?
    } else {
        question.about_path(&args.input)?
    };
    print(if args.json {
        pretty_json(&serde_json::json!({"schema": 1, "findings": explanations}))
    } else if explanations.is_empty() {
        "No fault found.\n".into()
    } else {
        explain::render(&explanations)
    })?;
    Ok(Outcome::failed_if(explanations.iter().any(|one| one.severity != Severity::Note)))
}
