//! Fills the study's template, `study.md`.

use super::effect::Effect;
use super::{changes, onsets::OnsetVerdicts, prediction::Prediction, speed, twins::BackEnds};
use crate::base::{statistics::significance_rule, table::Table, text::or_dash};
use crate::motif::params as axis;
use crate::report::findings::{self, pairs::RowPair, tally::Tally};
use crate::report::{named_run::folder_name, quantities::RowCounts};
use crate::run::Run;
use minijinja::{AutoEscape, Environment, context, value::Serde};
use serde::Serialize;

/// How many examples show that fewer spills can be slower.
const SLOWER_EXAMPLES: usize = 3;

pub fn render(runs: &[&Run]) -> String {
    let occupancy = bearing_on(runs, &["occupancy"]);
    let math_mode = bearing_on(runs, &["math-mode"]);
    let effect = |pairs: Vec<RowPair<'_>>| Serde(Effect::of(&pairs));
    let values = context! {
        runs => inventory(runs).markdown(),
        findings => Serde(findings::all(runs)),
        rule => significance_rule(),
        fewer_but_slower => Serde(FewerButSlower::of(runs)),
        backend => Serde(BackEnds::of(&bearing_on(runs, &["backend", "access"]))),
        hint => effect(changes::to_an_occupancy_hint(&occupancy)),
        cap => effect(changes::to_a_register_cap(&occupancy)),
        warps => effect(changes::to_more_warps(&occupancy)),
        onset => Serde(OnsetVerdicts::of(&bearing_on(runs, &["onset"]))),
        access => effect(changes::to_descriptors(&bearing_on(runs, &["access"]))),
        num_ctas => effect(changes::to_a_cluster(&bearing_on(runs, &["num-ctas"]))),
        approx => effect(changes::switching_on(&math_mode, axis::APPROX)),
        ftz => effect(changes::switching_on(&math_mode, axis::FTZ)),
        releases => effect(changes::to_the_pinned_ptxas(runs)),
        jit => effect(changes::to_the_jit(runs)),
        prediction => Serde(Prediction::of(runs)),
        speed => speed::table(&bearing_on(runs, &["speed"])).markdown(),
    };
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.render_str(include_str!("study.md"), values).expect("the template is tested")
}

/// The runs of the built-in sweeps that were made for a question, and all of the user's own.
fn bearing_on<'a>(runs: &[&'a Run], sweeps: &[&str]) -> Vec<&'a Run> {
    let mut chosen = runs.to_vec();
    chosen.retain(|run| sweeps.contains(&run.manifest.name.as_str()) || !is_built_in(run));
    chosen
}

/// A user's file may well have the name of a built-in sweep. Its kernels then give it away.
fn is_built_in(run: &Run) -> bool {
    let has_the_name = tilespill_sweeps::ALL.iter().any(|(name, _)| *name == run.manifest.name);
    has_the_name && !run.rows.iter().any(|row| row.point.is_users_code())
}

fn inventory(runs: &[&Run]) -> Table {
    let mut table = Table::new(["run", "points", "compiled", "timed", "profiled", "failed", "GPU"]);
    for run in runs {
        let counts = RowCounts::of(&run.rows);
        table.add([
            folder_name(run),
            counts.points.to_string(),
            counts.built.to_string(),
            counts.timed.to_string(),
            counts.profiled.to_string(),
            counts.failed.to_string(),
            or_dash(run.manifest.gpu().map(|gpu| gpu.model())),
        ]);
    }
    table
}

/// How the pairs in which one knob reduces the spills came out, and the worst of them.
#[derive(Serialize)]
struct FewerButSlower {
    tally: String,
    examples: Vec<String>,
}

impl FewerButSlower {
    fn of(runs: &[&Run]) -> Self {
        let tally = Tally::of(&changes::to_fewer_spills(runs));
        let examples = tally.slower().take(SLOWER_EXAMPLES).map(|pair| pair.describe()).collect();
        Self { tally: tally.to_string(), examples }
    }
}
