//! Onsets on several architectures: a line for each series, and on it a bracket for each architecture.

use super::elements::{LEGEND_ROW_HEIGHT, TITLE_HEIGHT, heading, label, line, width_of};
use crate::canvas::{self, Axes, Canvas, Layout, Pixel, PlotAxis, Scale};
use crate::limits::NOT_RUN;
use crate::names::arch_name;
use crate::study::{bracket::Bracket, section::Drawing};
use std::collections::{BTreeMap, BTreeSet};
use tilespill_core::occupancy::MAX_REGISTERS;
use tilespill_ptx::Arch;

const WIDTH: u32 = 860;
/// Between the brackets of one line.
const BRACKET_SPACING: u32 = 8;
/// The axis, its title and the margin.
const FOOT_HEIGHT: u32 = 60;
const KEY: &str = "A mark is the first size that spills. Its tail goes back to the last size that does not.";

pub struct BracketLine {
    /// Neighbours in one group share a band, which bears this name.
    pub group: String,
    pub name: String,
    pub brackets: BTreeMap<Arch, Bracket>,
}

/// `None` if no series spills.
pub fn brackets(
    file_stem: &'static str,
    title: &str,
    x: &str,
    lines: &[BracketLine],
    untimed: &BTreeSet<Arch>,
) -> Option<Drawing> {
    let all = || lines.iter().flat_map(|line| line.brackets.values());
    let latest_onset = all().filter_map(|bracket| bracket.spilling).max()?;
    let most = all().filter_map(|bracket| bracket.clean).fold(latest_onset.max(MAX_REGISTERS), u32::max);
    let archs = BTreeSet::from_iter(lines.iter().flat_map(|line| line.brackets.keys().copied()));
    let styles = Vec::from_iter(archs.iter().enumerate().map(|(place, &arch)| ArchStyle {
        arch,
        place,
        is_timed: !untimed.contains(&arch),
    }));

    let widest = |text: fn(&BracketLine) -> &str| lines.iter().map(|line| width_of(text(line))).max();
    let left = 30 + widest(|line| &line.group)? + widest(|line| &line.name)?;
    let top = TITLE_HEIGHT + (styles.len() as u32 + 1) * LEGEND_ROW_HEIGHT as u32;
    let line_height = BRACKET_SPACING * (styles.len() as u32 + 1) + 2;
    let size = (WIDTH.max(left + 500), top + line_height * lines.len() as u32 + FOOT_HEIGHT);
    let mut canvas = Canvas::new(size);
    let axes = canvas.axes(
        &Layout { corner: (0, 0), size, top, left, right: 10, font_size: 16 },
        PlotAxis::spanning(x, Scale::WholeNumbers, [0.0, most.into()]),
        PlotAxis::of_lines(lines.len()),
    );
    canvas.add(heading(title));
    canvas.add(legend(&styles));
    canvas.add(register_limit(&axes));
    for (place, one) in lines.iter().enumerate() {
        let starts_a_group = place == 0 || lines[place - 1].group != one.group;
        canvas.add(line_labels(&axes, place as f64, one, starts_a_group));
        for style in &styles {
            let Some(bracket) = one.brackets.get(&style.arch) else { continue };
            let offset = BRACKET_SPACING as i32 * (2 * style.place as i32 + 1 - styles.len() as i32) / 2;
            let pixel = |value: u32| {
                let (x, y) = axes.pixel(value.into(), place as f64);
                (x, y + offset)
            };
            canvas.add(style.bracket(bracket, pixel));
        }
    }
    Some(Drawing { file_stem, description: title.into(), svg: canvas.svg() })
}

fn legend(styles: &[ArchStyle]) -> String {
    let row = |place: usize| TITLE_HEIGHT as i32 + 4 + LEGEND_ROW_HEIGHT * place as i32;
    let mut elements = label((14, row(0)), "start", KEY);
    for style in styles {
        let y = row(style.place + 1);
        let state = if style.is_timed { "compiled and run" } else { NOT_RUN };
        elements += &style.tail([(14, y), (40, y)]);
        elements += &style.mark((40, y));
        elements += &label((52, y), "start", &format!("{}: {state}", arch_name(style.arch)));
    }
    elements
}

fn register_limit(axes: &Axes) -> String {
    let [bottom, (x, top)] = axes.y.ends().map(|end| axes.pixel(MAX_REGISTERS.into(), end));
    line(&[bottom, (x, top)], "#777", 1.0)
        + &label((x, top - 10), "end", &format!("{MAX_REGISTERS} registers"))
}

/// With a rule above it, which is dark where a group starts.
fn line_labels(axes: &Axes, place: f64, one: &BracketLine, starts_a_group: bool) -> String {
    let [start, end] = axes.x.ends().map(|end| axes.pixel(end, place - 0.5));
    let (left, y) = axes.pixel(axes.x.ends()[0], place);
    let name = label((left - 8, y), "end", &one.name);
    if starts_a_group {
        let group = canvas::text((14, y + 4), 13, r#"font-weight="bold""#, &one.group);
        line(&[(14, start.1), end], "#555", 1.0) + &group + &name
    } else {
        line(&[start, end], "#e8e8e8", 1.0) + &name
    }
}

/// As in a report's charts, the marks of an architecture that was not run are hollow.
struct ArchStyle {
    arch: Arch,
    place: usize,
    is_timed: bool,
}

impl ArchStyle {
    fn bracket(&self, bracket: &Bracket, pixel: impl Fn(u32) -> Pixel) -> String {
        match (bracket.clean, bracket.spilling) {
            (clean, Some(spilling)) => {
                self.tail([pixel(clean.unwrap_or(0)), pixel(spilling)]) + &self.mark(pixel(spilling))
            }
            (Some(clean), None) => {
                let (x, y) = pixel(clean);
                let attributes = format!(r#"text-anchor="end" fill="{}""#, canvas::arch_colour(self.arch));
                canvas::text((x, y + 3), 9, &attributes, &format!("no spill at {clean}"))
            }
            (None, None) => String::new(),
        }
    }

    fn tail(&self, ends: [Pixel; 2]) -> String {
        line(&ends, canvas::arch_colour(self.arch), 1.5)
    }

    fn mark(&self, (x, y): Pixel) -> String {
        let colour = canvas::arch_colour(self.arch);
        let fill = if self.is_timed { colour } else { "#fff" };
        format!(r#"<path d="M{x} {y}{}" stroke="{colour}" fill="{fill}"/>"#, canvas::shape(self.place))
    }
}
