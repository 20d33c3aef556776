//! The HTML page. It needs no network and no other file.

use super::{Named, charts::Chart, findings::Finding, tables};
use crate::base::text::Table;
use minijinja::{Environment, context, value::Serde};
use serde_json::json;
use std::collections::BTreeSet;

pub fn render(
    runs: &[Named<'_>],
    findings: &[Finding],
    onsets: &Table,
    cross_check: &Table,
    charts: &[(String, Chart<'_>)],
) -> String {
    let names: BTreeSet<_> = runs.iter().map(|named| named.run.manifest.name.as_str()).collect();
    let rows = || runs.iter().flat_map(|named| &named.run.rows);
    let figures: Vec<_> = charts.iter().map(|(svg, chart)| json!({"svg": svg, "motif": chart.motif, "arch": chart.arch, "file": chart.file_name})).collect();
    let values = context! {
        title => names.into_iter().collect::<Vec<_>>().join(", "),
        points => rows().count(),
        built => rows().filter(|row| row.is_ok()).count(),
        timed => rows().filter(|row| row.timing.is_some()).count(),
        profiled => rows().filter(|row| row.profile.is_some()).count(),
        motifs => Serde(charts.iter().map(|(_, chart)| &chart.motif).collect::<BTreeSet<_>>()),
        archs => Serde(charts.iter().map(|(_, chart)| chart.arch).collect::<BTreeSet<_>>()),
        findings => Serde(findings),
        onsets => Serde(onsets),
        cross_check => Serde(cross_check),
        cross_check_key => tables::CROSS_CHECK_KEY,
        figures => Serde(figures),
        environment => Serde(tables::environment(runs)),
        controls => Serde(tables::controls(runs)),
        caveats => Serde(tables::caveats(runs)),
        rule => super::pairs::RULE,
    };
    // The name's ending turns on HTML escaping.
    Environment::new()
        .render_named_str("page.html", include_str!("page.html"), values)
        .expect("the template is tested")
}
