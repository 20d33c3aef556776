//! The page of `why`: the words that a thread holds along each kernel, stacked by variable, beside its source.

use crate::canvas::{Axes, Canvas, Layout, PlotAxis, Scale, escape, polyline, text};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tilespill_core::Table;
use tilespill_core::text::printable;
use tilespill_why::curve::{Band, Curve, Sample};

const SIZE: (u32, u32) = (760, 430);
/// Room above the axes for the loops, of which each depth has a row.
const LOOP_ROWS: u32 = 3;
const LOOP_ROW_HEIGHT: i32 = 13;
/// Paul Tol's muted colours for colour-blind readers.
const VARIABLES: [&str; 8] =
    ["#332288", "#88ccee", "#117733", "#ddcc77", "#cc6677", "#44aa99", "#882255", "#999933"];
const ADDRESSES: &str = "#8a8a8a";
const OTHERS: &str = "#d8d8d8";
const LIMIT: &str = "#d00000";
/// The source is shown this far round the lines that the kernel has code for.
const CONTEXT_LINES: u32 = 3;

pub struct KernelSection<'a> {
    pub title: String,
    pub summary: String,
    /// `None` if its code was not followed.
    pub curve: Option<&'a Curve>,
    pub peaks: Vec<(String, Table)>,
    pub closing: Vec<String>,
}

/// The bands of one colour.
#[derive(Serialize)]
struct Layer {
    label: String,
    colour: &'static str,
    #[serde(skip)]
    bands: Vec<Band>,
}

#[derive(Serialize)]
struct ShownLine {
    number: u32,
    text: String,
    /// The most that is held at this line.
    words: Option<u32>,
    is_over_the_limit: bool,
}

pub fn render(sections: &[KernelSection<'_>]) -> String {
    let kernels = sections.iter().map(|section| {
        let KernelSection { title, summary, curve, peaks, closing } = section;
        let layers = curve.map(layers).unwrap_or_default();
        let figure = curve.map(|curve| figure(curve, &layers));
        let files = curve.map(sources).unwrap_or_default();
        context! { title, summary, figure, closing => Serde(closing), layers => Serde(layers), files => Serde(files), peaks => Serde(peaks) }
    });
    let page = context! { kernels => Vec::from_iter(kernels), limit_colour => LIMIT };
    let rendered = Environment::new().render_named_str("why.html", include_str!("pressure_page.html"), page);
    rendered.expect("a test renders the template")
}

fn all_words(sample: &Sample) -> u32 {
    sample.words.values().sum()
}

/// From the bottom up. What lives longest lies lowest, so that its band is level.
fn layers(curve: &Curve) -> Vec<Layer> {
    let mut most_and_area = BTreeMap::<&Band, (u32, u32)>::new();
    for (band, &words) in curve.samples.iter().flat_map(|sample| &sample.words) {
        let (most, area) = most_and_area.entry(band).or_default();
        (*most, *area) = (words.max(*most), *area + words);
    }
    let label = |band: &Band| match band {
        Band::Named(label) | Band::MadeAt(label) => Some(label.clone()),
        Band::Addresses | Band::Unknown => None,
    };
    let mut labelled = Vec::from_iter(most_and_area.keys().filter_map(|&band| Some((label(band)?, band))));
    labelled.sort_by_key(|(_, band)| Reverse(most_and_area[band].1));
    labelled.truncate(VARIABLES.len());
    labelled.sort_by_key(|(_, band)| Reverse(most_and_area[band].1 / most_and_area[band].0));

    let own =
        |((label, band), colour): ((String, &Band), _)| Layer { label, colour, bands: vec![band.clone()] };
    let mut layers = Vec::from_iter(labelled.into_iter().zip(VARIABLES).map(own));
    layers.push(Layer {
        label: "addresses and masks".into(),
        colour: ADDRESSES,
        bands: vec![Band::Addresses],
    });
    let is_left = |band: &&&Band| !layers.iter().any(|layer| layer.bands.contains(band));
    let bands = most_and_area.keys().filter(is_left).map(|&band| band.clone()).collect();
    layers.push(Layer { label: "others".into(), colour: OTHERS, bands });
    layers.retain(|layer| layer.bands.iter().any(|band| most_and_area.contains_key(band)));
    layers
}

impl Layer {
    fn words_in(&self, sample: &Sample) -> u32 {
        self.bands.iter().filter_map(|band| sample.words.get(band)).sum()
    }
}

/// A level for each sample, across the instructions that it stands for.
fn staircase(axes: &Axes, samples: &[Sample], height: impl Fn(usize) -> u32) -> Vec<(i32, i32)> {
    let corners = |(index, sample): (usize, &Sample)| {
        [sample.instructions.start, sample.instructions.end]
            .map(|x| axes.pixel(x as f64, height(index).into()))
    };
    let mut pixels = Vec::from_iter(samples.iter().enumerate().flat_map(corners));
    pixels.dedup();
    pixels
}

fn figure(curve: &Curve, layers: &[Layer]) -> String {
    let samples = &curve.samples;
    let length = samples.last().map_or(1, |last| last.instructions.end);
    let heights = samples.iter().map(|sample| f64::from(all_words(sample).max(sample.registers)));
    let top = LOOP_ROWS * LOOP_ROW_HEIGHT as u32 + 8;
    let mut canvas = Canvas::new(SIZE);
    let axes = canvas.axes(
        &Layout { corner: (0, 0), size: SIZE, top, left: 48, right: 0, font_size: 14 },
        PlotAxis::spanning("instruction", Scale::WholeNumbers, [0.0, length as f64]),
        PlotAxis::of_amounts(heights).titled("live 32-bit words in a thread"),
    );

    // Each layer is drawn down to the axis, and so the highest comes first.
    for (index, layer) in layers.iter().enumerate().rev() {
        let mut outline =
            staircase(&axes, samples, |at| layers[..=index].iter().map(|it| it.words_in(&samples[at])).sum());
        outline.extend([axes.pixel(length as f64, 0.0), axes.pixel(0.0, 0.0)]);
        let points = Vec::from_iter(outline.iter().map(|(x, y)| format!("{x},{y}"))).join(" ");
        canvas.add(format!(r#"<polygon points="{points}" fill="{}"/>"#, layer.colour));
    }
    canvas.add(polyline(
        &staircase(&axes, samples, |at| samples[at].registers),
        LIMIT,
        r#"stroke-dasharray="6 3""#,
    ));

    for (instructions, depth) in curve.loops.iter().filter(|(_, depth)| *depth <= LOOP_ROWS) {
        let [(left, _), (right, _)] =
            [instructions.start, instructions.end].map(|x| axes.pixel(x as f64, 0.0));
        let y = top as i32 - (LOOP_ROWS - depth + 1) as i32 * LOOP_ROW_HEIGHT + 8;
        canvas.add(polyline(&[(left, y + 4), (left, y), (right, y), (right, y + 4)], "#444", ""));
        if right - left > 40 {
            canvas.add(text(((left + right) / 2, y - 2), 10, r#"text-anchor="middle""#, "loop"));
        }
    }
    canvas.add(String::from_iter(samples.iter().map(|sample| column(sample, &axes, layers))));
    canvas.svg()
}

/// What the pointer finds at a sample.
fn column(sample: &Sample, axes: &Axes, layers: &[Layer]) -> String {
    let (left, top) = axes.pixel(sample.instructions.start as f64, f64::INFINITY);
    let (right, bottom) = axes.pixel(sample.instructions.end as f64, 0.0);
    let parts = layers.iter().filter(|layer| layer.words_in(sample) > 0);
    let parts = Vec::from_iter(parts.map(|layer| format!("{} {}", layer.label, layer.words_in(sample))));
    let place = sample.at.label().map_or(String::new(), |label| format!(" at {label}"));
    let says = format!("{} words{place}: {}", all_words(sample), parts.join(", "));
    let line =
        format!("{}:{}", sample.at.file.as_deref().unwrap_or_default(), sample.at.line.unwrap_or_default());
    format!(
        r#"<rect class="column" x="{left}" y="{top}" width="{}" height="{}" data-line="{}" data-words="{}"><title>{}</title></rect>"#,
        (right - left).max(1),
        bottom - top,
        escape(&line),
        all_words(sample),
        escape(&says),
    )
}

/// Each file, with its lines near those of the kernel.
fn sources(curve: &Curve) -> Vec<(&String, Vec<ShownLine>)> {
    let excerpt = |(path, text): (&String, &String)| {
        let mut fullest = BTreeMap::new();
        for sample in curve.samples.iter().filter(|sample| sample.at.file.as_ref() == Some(path)) {
            let here = (all_words(sample), all_words(sample) > sample.registers);
            fullest
                .entry(sample.at.line.unwrap_or_default())
                .and_modify(|most| *most = here.max(*most))
                .or_insert(here);
        }
        // Within a kernel, lines with no sample of their own lie between those that have one.
        let is_near = |&number: &u32| {
            let is_within =
                |reach: u32| fullest.range(number.saturating_sub(reach)..=number + reach).next().is_some();
            let is_between =
                fullest.range(..number).next().is_some() && fullest.range(number..).next().is_some();
            is_within(if is_between { 10 * CONTEXT_LINES } else { CONTEXT_LINES })
        };
        let shown = |(number, text): (u32, &str)| {
            let (words, is_over_the_limit) = fullest.get(&number).copied().unzip();
            ShownLine {
                number,
                text: printable(text).into(),
                words,
                is_over_the_limit: is_over_the_limit == Some(true),
            }
        };
        (1..).zip(text.lines()).filter(|(number, _)| is_near(number)).map(shown).collect()
    };
    curve.sources.iter().map(|file| (file.0, excerpt(file))).collect()
}
