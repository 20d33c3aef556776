//! Holds a part against what its source declares, so that a mistake stops the sweep before it builds anything.

use super::axes;
use super::part::{Source, SweepPart};
use crate::frontend::interface::{Context, Frontend};
use crate::frontend::source::outline::{Outline, nearest};
use crate::frontend::source::signature::{HOW_TO_WRITE_TYPES, Type};
use crate::frontend::source::{expression, workload};
use crate::{frontend, frontend::source::table::SourceTable};
use tilespill_core::{Error, Failure, Result};
use tilespill_motifs::{Params, params::SIZE};
use tilespill_ptx::Arch;

/// A message lists a source's constants only if they are this few.
const CONSTANTS_LISTED: usize = 40;

/// Fills in the part's outlines.
pub fn examine(part: &mut SweepPart, context: &Context<'_>, warnings: &mut Vec<String>) -> Result<()> {
    let Some(table) = part.tables.source.clone() else { return Ok(()) };
    if let Some(fault) = table.templates().into_iter().find_map(expression::fault_in) {
        return Err(Examiner { part, table: &table }.error(
            "source",
            fault,
            "write it as a short expression of Python",
        ));
    }
    let _waiting = context.tools.listener.begin(&format!("reading {}", table.location), None);
    part.in_expressions.extend(table.templates().into_iter().flat_map(expression::names_in));
    part.in_expressions.extend(workload::names_in(&table));
    let mut frontends: Vec<&Frontend> = part.each_frontend().collect();
    frontends.retain(|frontend| !frontend.builds_users_code());
    for &frontend in &frontends {
        let outline = Examiner { part, table: &table }.outline(frontend, context)?;
        part.outlines.insert(frontend.name.into(), outline);
    }

    let examiner = Examiner { part, table: &table };
    for frontend in frontends {
        let source = part.source_in(frontend).expect("it has an outline");
        examiner.check_names(source.outline)?;
        examiner.check_points(frontend, &source, context)?;
    }
    warnings.extend(examiner.idle_settings());
    Ok(())
}

struct Examiner<'a> {
    part: &'a SweepPart,
    table: &'a SourceTable,
}

impl Examiner<'_> {
    /// `key` is "source" or an axis.
    fn error(&self, key: &str, problem: impl ToString, fix: impl ToString) -> Error {
        Error::input(&self.part.places[key], problem, fix)
    }

    /// `usual_fix` is for a message that brings none.
    fn failure(&self, failure: Failure, usual_fix: &str) -> Error {
        match failure {
            Failure::Unavailable(error) | Failure::Fatal(error) => error,
            Failure::Refused(message)
            | Failure::Build(message)
            | Failure::Unsupported(message)
            | Failure::CannotLaunch(message) => {
                let (problem, fix) = message.rsplit_once("; fix: ").unwrap_or((&message, usual_fix));
                self.error("source", format!("{}: {problem}", self.table.location), fix)
            }
        }
    }

    /// Every compiler knows the newest of them, if it knows any.
    fn arch(&self) -> Arch {
        *self.part.archs.iter().max().expect("no list is empty")
    }

    /// A config with the first value of each axis.
    fn first_point(&self, config: Params) -> Params {
        let mut params = config;
        params.0.extend(self.part.axes.iter().map(|(name, values)| (name.clone(), values[0].clone())));
        params
    }

    fn outline(&self, frontend: &Frontend, context: &Context<'_>) -> Result<Outline> {
        let table = self.table;
        if table.path().is_some_and(|path| !path.exists()) {
            let fix = "give its path from the sweep file's folder; for an installed module, write `module` in place of `file`";
            return Err(self.error("source", format!("there is no {}", table.location), fix));
        }
        let name = frontend.name;
        let Some(builder) = frontend.for_sources.as_ref() else {
            return Err(self.error(
                "source",
                format!("`{name}` builds no [source]"),
                self.fitting_frontends(),
            ));
        };
        if let Some(wanted) = builder.language.wants_instead(table) {
            let problem = format!("`{name}` takes {wanted}, and {} is none", table.location);
            return Err(self.error("source", problem, self.fitting_frontends()));
        }
        let outline =
            builder.language.outline(context, table, &self.first_point(Params::default()), self.arch());
        outline.map_err(|failure| self.failure(failure, "mend the source, or its `flags`"))
    }

    fn fitting_frontends(&self) -> String {
        let mut names = Vec::new();
        for frontend in frontend::ALL {
            if frontend
                .for_sources
                .as_ref()
                .is_some_and(|builder| builder.language.wants_instead(self.table).is_none())
            {
                names.push(frontend.name);
            }
        }
        if names.is_empty() {
            return "name a .py, .rs or .cu file, or a crate's folder; for anything else, use `command`"
                .into();
        }
        format!("choose the front ends from {}", names.join(", "))
    }

    /// Each name that the sweep file sets must reach the source, and in one way only.
    fn check_names(&self, outline: &Outline) -> Result<()> {
        let Self { part, table } = self;
        let is_used = |name: &str| outline.has_constant(name) || part.in_expressions.contains(name);
        let no_constant = |key: &str, name: &str| {
            let problem = format!("`{name}` is no constant of {}", table.kernel);
            Err(self.error(key, problem, self.other_names(name, outline)))
        };
        match &table.size {
            Some(name) if !is_used(name) => return no_constant("source", name),
            None if part.axes.contains_key(SIZE.name) && !is_used(SIZE.name) => {
                let fix = format!("add size = \"NAME\" to [source]. {}", listed(outline));
                return Err(self.error(SIZE.name, "the `size` axis sets no constant", fix.trim_end()));
            }
            _ => {}
        }
        for name in table.constants.keys() {
            if !is_used(name) && !outline.has_argument(name) {
                return no_constant("source", name);
            }
            if table.size.as_ref() == Some(name) {
                return Err(self.error(
                    "source",
                    format!("`{name}` is set by `size` too"),
                    "keep one of them",
                ));
            }
        }
        for name in part.axes.keys().filter(|name| *name != SIZE.name) {
            if table.constants.contains_key(name) || table.size.as_ref() == Some(name) {
                return Err(self.error(name, format!("`{name}` is set in [source] too"), "keep one of them"));
            }
            if !is_used(name) && !part.has_free_axis(name) && !is_a_knob(name) {
                return no_constant(name, name);
            }
        }
        Ok(())
    }

    fn other_names(&self, wrong: &str, outline: &Outline) -> String {
        if outline.has_argument(wrong) {
            return "it is an argument, whose type goes in `signature`".into();
        }
        if self.part.honoured(wrong).is_some() {
            return "move it under [axes]".into();
        }
        let knobs = axes::built_in().filter(|axis| self.part.honoured(axis.name).is_some());
        let knobs: Vec<String> = knobs.map(|axis| axis.name.into()).collect();
        let suggestion = nearest(wrong, outline.constants.iter().chain(&knobs));
        let fix = format!("{} {}", suggestion.unwrap_or("check its spelling.".into()), listed(outline));
        fix.trim_end().into()
    }

    /// With each config, every constant must have a value and every argument a type.
    fn check_points(
        &self,
        frontend: &'static Frontend,
        source: &Source<'_>,
        context: &Context<'_>,
    ) -> Result<()> {
        for (index, config) in self.part.configs_in(frontend).into_iter().enumerate() {
            let params = self.first_point(config);
            if let Some(name) = self.table.size.as_ref().filter(|_| params.get(SIZE).is_none()) {
                return Err(self.error(
                    "source",
                    format!("there are no sizes for `{name}`"),
                    "add size = [64, 128] under [axes]",
                ));
            }
            let order = source.order(&params, self.arch());
            let order = order
                .map_err(|failure| self.failure(failure, "use the names of axes and plain constants"))?;
            self.check_signature(source.outline, &order.values)?;
            let mut missing = source.outline.required.clone();
            missing.retain(|name| !order.values.contains_key(name));
            if !missing.is_empty() {
                let blanks: Vec<String> = missing.iter().map(|name| format!("{name} = ?")).collect();
                let problem = format!("{} has no value for {}", self.table.kernel, missing.join(", "));
                let fix = format!(
                    "make each an axis, or add it to [source] in\n    constants = {{ {} }}",
                    blanks.join(", ")
                );
                return Err(self.error("source", problem, fix));
            }
            if index == 0 {
                let rehearsal = source.builder.language.rehearse(context, &order);
                rehearsal.map_err(|failure| {
                    self.failure(failure, &self.signature_to_fill_in(source.outline, &order.values))
                })?;
            }
        }
        Ok(())
    }

    fn check_signature(&self, outline: &Outline, values: &expression::Values) -> Result<()> {
        let Some(arguments) = &outline.arguments else { return Ok(()) };
        let kernel = &self.table.kernel;
        let refuse = |problem| Err(self.error("source", problem, self.signature_to_fill_in(outline, values)));
        for (name, text) in &self.table.signature {
            if outline.has_constant(name) {
                return refuse(format!(
                    "`{name}` is a constant of {kernel}, and has no place in the signature"
                ));
            }
            if !outline.has_argument(name) {
                return refuse(format!("{kernel} has no argument `{name}`"));
            }
            match expression::fill_in(text, values) {
                Ok(filled) if Type::parse(&filled).is_some() => {}
                Ok(filled) => {
                    return refuse(format!("`{name}` in the signature is \"{filled}\", which is no type"));
                }
                Err(problem) => return refuse(problem),
            }
        }
        let mut missing = Vec::new();
        for argument in arguments.iter().filter(|argument| argument.needs_a_type) {
            let name = &argument.name;
            if !self.table.signature.contains_key(name) && !self.table.constants.contains_key(name) {
                missing.push(name.as_str());
            }
        }
        if missing.is_empty() {
            Ok(())
        } else {
            refuse(format!("the signature has no type for {}", missing.join(", ")))
        }
    }

    /// It keeps the types that the file has right.
    fn signature_to_fill_in(&self, outline: &Outline, values: &expression::Values) -> String {
        let is_a_type =
            |text: &&String| expression::fill_in(text, values).is_ok_and(|text| Type::parse(&text).is_some());
        let mut entries = Vec::new();
        for argument in outline.arguments.iter().flatten() {
            let name = &argument.name;
            let given = self.table.signature.get(name);
            if let Some(fixed) = self.table.constants.get(name) {
                entries
                    .push(format!("{name} = {}", serde_json::json!(fixed)).replace("= null", "= \"none\""));
            } else if argument.needs_a_type || given.is_some() {
                entries.push(format!("{name} = {:?}", given.filter(is_a_type).map_or("?", String::as_str)));
            }
        }
        format!(
            "fill this in, under [source]; {HOW_TO_WRITE_TYPES}\n    signature = {{ {} }}",
            entries.join(", ")
        )
    }

    /// What the file sets that is allowed, and has no effect.
    fn idle_settings(&self) -> Vec<String> {
        let Self { part, table } = self;
        let mut idle = Vec::new();
        for name in part.axes.keys() {
            let reaches_it = part.each_frontend().any(|frontend| part.reaches_the_source(frontend, name));
            if !reaches_it && !part.has_free_axis(name) && part.honoured(name).is_none() {
                idle.push((name.as_str(), name.as_str()));
            }
        }
        let is_python = part.outlines.values().any(|outline| outline.arguments.is_some());
        let keys = [
            ("signature", !is_python && !table.signature.is_empty()),
            ("flags", is_python && !table.flags.is_empty()),
            ("dynamic_shared", is_python && table.dynamic_shared.is_some()),
        ];
        idle.extend(keys.into_iter().filter(|(_, is_idle)| *is_idle).map(|(key, _)| ("source", key)));
        let frontends = part.frontends.join(", ");
        let warning = |(key, name)| {
            format!("{}: `{name}` changes nothing for {} in {frontends}", part.places[key], part.motif)
        };
        idle.into_iter().map(warning).collect()
    }
}

/// Whether some front end takes it for a source. One that `--frontend` leaves out is then no misspelling.
fn is_a_knob(name: &str) -> bool {
    let builders = frontend::ALL.iter().filter_map(|frontend| frontend.for_sources.as_ref());
    builders.flat_map(|builder| builder.axes).any(|axis| axis.name == name)
}

fn listed(outline: &Outline) -> String {
    match outline.constants.len() {
        0 => "It has no constants.".into(),
        1..=CONSTANTS_LISTED => format!("Its constants are {}.", outline.constants.join(", ")),
        _ => String::new(),
    }
}
