//! Lays out a chart: its title, its legend, and its panels in a grid.

use super::style::{MarkFill, Style};
use super::{chart::Chart, metric::Basis, metric::Metric, panel};
use crate::canvas::{self, Canvas};
use crate::limits::{NOT_RUN, untimed_archs};
use std::collections::BTreeSet;

/// The room for the title and the key, above the legend.
const TITLE_HEIGHT: u32 = 54;
const LEGEND_ROW_HEIGHT: u32 = 18;

pub fn draw(chart: &Chart<'_>) -> String {
    let mut metrics = if chart.is_overlay() { Metric::OVERLAID.to_vec() } else { Metric::ALL.to_vec() };
    metrics.retain(|metric| chart.rows().any(|row| metric.is_called_for_by(row)));
    // A page has many overlays, so each takes a single row.
    let columns = if chart.is_overlay() { metrics.len().max(2) as u32 } else { columns_for(metrics.len()) };

    let header_height = TITLE_HEIGHT + (chart.curves.len() as u32).div_ceil(columns) * LEGEND_ROW_HEIGHT;
    let panel_rows = (metrics.len() as u32).div_ceil(columns);

    let mut canvas = Canvas::new((columns * panel::WIDTH, header_height + panel_rows * panel::HEIGHT));
    for (place, &metric) in (0..).zip(&metrics) {
        let corner = (place % columns * panel::WIDTH, header_height + place / columns * panel::HEIGHT);
        panel::draw(&mut canvas, (corner.0 as i32, corner.1 as i32), chart, metric);
    }
    canvas.add(title(chart, &metrics));
    canvas.add(legend(chart, columns));
    canvas.svg()
}

/// Those that leave the fewest places empty. The title needs the width of two.
fn columns_for(panels: usize) -> u32 {
    match panels {
        0..=2 | 4 => 2,
        7 | 8 | 10.. => 4,
        _ => 3,
    }
}

fn title(chart: &Chart<'_>, metrics: &[Metric]) -> String {
    let timings = chart.rows().filter_map(|row| row.timing.known());
    let devices: BTreeSet<&str> = timings.map(|timing| timing.device.as_str()).collect();
    let state = if devices.is_empty() {
        NOT_RUN.into()
    } else {
        let which = if untimed_archs(chart.rows()).is_empty() { "" } else { "partly " };
        format!("{which}measured on {}", Vec::from_iter(devices).join(" and "))
    };
    let is_clean = chart.rows().all(|row| row.figures.spills().is_false());
    let title = format!("{}: {state}{}", chart.title, if is_clean { "; no point spills" } else { "" });
    canvas::text((14, 22), 16, r#"font-weight="bold""#, &title)
        + &canvas::text((14, 39), 11, r##"fill="#555""##, &key(chart, metrics))
}

/// Of the marks that the chart has.
fn key(chart: &Chart<'_>, metrics: &[Metric]) -> String {
    let has = |basis: Basis| metrics.iter().any(|metric| metric.evidence() == basis);
    let has_bars = metrics.iter().any(|metric| {
        chart
            .rows()
            .any(|row| metric.height(row).is_some_and(|height| metric.interval(row, height.value).is_some()))
    });
    let hollow = if has(Basis::Predicted) {
        "Hollow marks are compiled or predicted."
    } else {
        "Hollow marks are compiled."
    };
    let sentences = [
        (true, hollow),
        (has(Basis::Measured), "Filled ones are measured."),
        (chart.curves.iter().any(|curve| curve.onset.is_some()), "An upright line is the onset."),
        (has_bars, "Bars are 95% intervals."),
    ];
    Vec::from_iter(sentences.into_iter().filter_map(|(appears, sentence)| appears.then_some(sentence)))
        .join(" ")
}

/// A sample of each curve with its name, in as many columns as the panels have.
fn legend(chart: &Chart<'_>, columns: u32) -> String {
    let untimed = untimed_archs(chart.rows());
    let mut elements = String::new();
    for (index, curve) in chart.curves.iter().enumerate() {
        let column = index as u32 % columns;
        let row = index as u32 / columns;
        let x = (14 + column * panel::WIDTH) as i32;
        let y = (TITLE_HEIGHT + 2 + row * LEGEND_ROW_HEIGHT) as i32;
        let style = Style::of(chart, index);
        let mut name = chart.name_of(curve);
        if chart.is_overlay() && untimed.contains(&curve.arch()) {
            name += &format!(": {NOT_RUN}");
        }
        elements += &style.stroke(&[(x, y), (x + 36, y)]);
        elements += &style.mark((x + 18, y), MarkFill::Hollow, &name);
        elements += &canvas::text((x + 44, y + 4), 12, "", &name);
    }
    elements
}
