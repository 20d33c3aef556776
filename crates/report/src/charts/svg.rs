//! Lays out a chart: its title, its legend, and its panels in a grid.

use super::panel::{self, Drawn};
use super::style::{MarkFill, Style, escape};
use super::{chart::Chart, metric::Metric};
use crate::names::label;
use plotters::prelude::*;
use std::collections::BTreeSet;

/// The room for the title and the key, above the legend.
const TITLE_HEIGHT: u32 = 54;
const LEGEND_ROW_HEIGHT: u32 = 18;
const KEY: &str = "Hollow marks are compiled or predicted, filled ones measured. \
    An upright line is the onset; bars are 95% intervals.";

pub fn draw(chart: &Chart<'_>) -> String {
    let mut metrics = Metric::ALL.to_vec();
    metrics.retain(|metric| chart.rows().any(|row| metric.is_called_for_by(row)));
    let columns = columns_for(metrics.len());

    let mut picture = String::new();
    let mut overlay = draw_panels(&mut picture, chart, &metrics, columns)
        .expect("drawing into a string has no way to fail");
    overlay += &title(chart);
    overlay += &legend(chart, columns);
    picture
        .replace("</svg>", &format!(r#"<g font-family="sans-serif" stroke-width="1.5">{overlay}</g></svg>"#))
}

/// Those that leave the fewest places empty. The title needs the width of two.
fn columns_for(panels: usize) -> u32 {
    match panels {
        0..=2 | 4 => 2,
        7 | 8 | 10.. => 4,
        _ => 3,
    }
}

/// Writes a whole SVG of empty axes into `picture`, and returns the elements that go on top of them.
fn draw_panels(picture: &mut String, chart: &Chart<'_>, metrics: &[Metric], columns: u32) -> Drawn<String> {
    let panel_rows = (metrics.len() as u32).div_ceil(columns);
    let legend_rows = (chart.curves.len() as u32).div_ceil(columns);
    let header_height = TITLE_HEIGHT + legend_rows * LEGEND_ROW_HEIGHT;
    let size = (columns * panel::WIDTH, header_height + panel_rows * panel::HEIGHT);

    let whole = SVGBackend::with_string(picture, size).into_drawing_area();
    whole.fill(&WHITE)?;
    let (_, below_header) = whole.split_vertically(header_height);
    let areas = below_header.split_evenly((panel_rows as usize, columns as usize));
    let mut elements = String::new();
    for (area, &metric) in areas.iter().zip(metrics) {
        elements += &panel::draw(area, chart, metric)?;
    }
    whole.present()?;
    Ok(elements)
}

fn title(chart: &Chart<'_>) -> String {
    let timings = chart.rows().filter_map(|row| row.timing.known());
    let devices: BTreeSet<&str> = timings.map(|timing| timing.device.as_str()).collect();
    let state = if devices.is_empty() {
        "compiled, not run".into()
    } else {
        format!("measured on {}", Vec::from_iter(devices).join(" and "))
    };
    let is_clean = chart.rows().all(|row| row.figures.spills().is_false());
    let title =
        escape(&format!("{}: {state}{}", chart.title, if is_clean { "; no point spills" } else { "" }));
    let mut elements = format!(r#"<text x="14" y="22" font-size="16" font-weight="bold">{title}</text>"#);
    elements += &format!(r##"<text x="14" y="39" font-size="11" fill="#555">{KEY}</text>"##);
    elements
}

/// A sample of each curve with its name, in as many columns as the panels have.
fn legend(chart: &Chart<'_>, columns: u32) -> String {
    let mut elements = String::new();
    for (index, curve) in chart.curves.iter().enumerate() {
        let column = index as u32 % columns;
        let row = index as u32 / columns;
        let x = (14 + column * panel::WIDTH) as i32;
        let y = (TITLE_HEIGHT + 2 + row * LEGEND_ROW_HEIGHT) as i32;
        let style = Style::of(&chart.curves, index);
        let name = label(&[curve.frontend(), &curve.variant]);
        elements += &style.stroke(&[(x, y), (x + 36, y)]);
        elements += &style.mark((x + 18, y), MarkFill::Hollow, &name);
        elements += &format!(r#"<text x="{}" y="{}" font-size="12">{}</text>"#, x + 44, y + 4, escape(&name));
    }
    elements
}
