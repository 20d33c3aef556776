//! Asks the questions, and fills the study's template, `study.md`.

use super::section::{Drawing, StudySection};
use super::{evidence::Evidence, questions};
use crate::{findings::tally::counting_rule, limits, named_run::folder_name, quantities::RowCounts};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, context};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::{Table, pattern, table::markdown_text};
use tilespill_store::Row;

pub struct Study {
    pub markdown: String,
    pub sections: Vec<StudySection>,
}

impl Study {
    pub fn of(evidence: &Evidence<'_>) -> Self {
        let sections: Vec<StudySection> = questions::ALL.iter().filter_map(|ask| ask(evidence)).collect();
        let runs = evidence.sweeps.iter().chain(&evidence.programs);
        let built: Vec<&Row> = runs.flat_map(|run| &run.rows).filter(|row| row.is_ok()).collect();
        let values = context! {
            cards => markdown_text(&evidence.cards().join(" and the ")),
            compiled_only => limits::compiled_only(&built),
            counting_rule => counting_rule(),
            significance_rule => tilespill_core::statistics::significance_rule(),
            sections => Serde(Vec::from_iter(sections.iter().map(values_of))),
            is_repeated => !evidence.repeats.is_empty(),
            runs => Serde(inventory(evidence)),
        };
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        let markdown =
            environment.render_str(include_str!("study.md"), values).expect("the template is tested");
        Self { markdown, sections }
    }
}

pub const FIGURES: &str = "figures";

pub fn figure_path(figure: &Drawing) -> String {
    format!("{FIGURES}/{}.svg", figure.file_stem)
}

fn values_of(section: &StudySection) -> Value {
    let figure = section.figure.as_ref();
    context! {
        question => section.question,
        anchor => pattern!("[^a-z0-9 -]").replace_all(&section.question.to_lowercase(), "").replace(' ', "-"),
        answer => section.answer.as_str(),
        figure => figure.map(|figure| format!("![{}]({})", markdown_text(&figure.description), figure_path(figure))),
        table => (!section.table.is_empty()).then(|| section.table.markdown()),
        notes => Serde(&section.notes),
    }
}

/// A table of runs for each GPU, under a line that names it.
fn inventory(evidence: &Evidence<'_>) -> Vec<[String; 2]> {
    let mut tables = BTreeMap::<Option<String>, Table>::new();
    let header =
        ["run", "points", "compiled", "timed", "profiled", "failed", "releases of CUDA that assembled it"];
    let repeated = evidence.repeats.iter().flat_map(|repeat| &repeat.sweeps);
    for run in evidence.sweeps.iter().chain(&evidence.programs).chain(repeated) {
        let RowCounts { points, built, timed, profiled, failed } = RowCounts::of(&run.rows);
        let counts = [points, built, timed, profiled, failed].map(|count| count.to_string());
        let releases =
            BTreeSet::from_iter(run.rows.iter().filter_map(|row| row.assembler_version.as_deref()));
        tables
            .entry(run.manifest.gpu().map(|gpu| gpu.model()))
            .or_insert_with(|| Table::new(header))
            .add([folder_name(run)].into_iter().chain(counts).chain([Vec::from_iter(releases).join(", ")]));
    }
    let caption = |gpu: Option<String>| {
        gpu.map_or("With no GPU:".into(), |gpu| format!("On the {}:", markdown_text(&gpu)))
    };
    tables.into_iter().map(|(gpu, table)| [caption(gpu), table.markdown()]).collect()
}
