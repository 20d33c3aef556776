//! `predicted_slowdown` against the timer, on the motifs.

use crate::study::drawing::{Series, scatter};
use crate::study::scores::{Prediction, Score};
use crate::study::section::StudySection;
use crate::{findings::pairs::Counted, names::point_name, study::evidence::Evidence};
use std::collections::BTreeMap;
use tilespill_core::text::{count, or_dash, percent};
use tilespill_core::{Prices, Table, statistics::Median, table::markdown_text};
use tilespill_cubin::Origin;
use tilespill_store::{Row, pricing};

/// The built-in sweep whose points played no part in making the model.
const UNSEEN: &str = "unseen";
const BACK_ENDS: [Origin; 2] = [Origin::Ptx, Origin::TileIr];

pub struct Scores<'a> {
    by_motif: BTreeMap<&'a str, Vec<Predicted<'a>>>,
    best_clean_rates: BTreeMap<&'a str, f64>,
    /// Kernels that spill and were timed, and have no prediction.
    unpredicted: usize,
}

/// A kernel's slowdown, as the model gives it and as it was timed.
struct Predicted<'a> {
    row: &'a Row,
    predicted: f64,
    measured: f64,
}

fn score<'a>(kernels: impl IntoIterator<Item = &'a Predicted<'a>>) -> Option<Score> {
    Score::of(kernels.into_iter().map(|&Predicted { row, predicted, measured }| Prediction {
        name: point_name(&row.point),
        predicted,
        measured,
    }))
}

fn rate(row: &Row) -> Option<f64> {
    row.timing.known()?.gflops.value()
}

/// The rows of the sweep [`UNSEEN`], or those of all the others.
fn of_motifs<'a>(evidence: &Evidence<'a>, are_unseen: bool) -> impl Iterator<Item = &'a Row> {
    let runs = evidence.sweeps.iter().filter(move |run| (run.manifest.name == UNSEEN) == are_unseen);
    runs.flat_map(|run| &run.rows).filter(|row| !row.point.is_users_code() && !pricing::is_a_microkernel(row))
}

/// Each with its rate.
fn timed_and_clean<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = (&'a Row, f64)> {
    let clean = of_motifs(evidence, false).filter(|row| pricing::sets_a_clean_rate(row));
    clean.filter_map(|row| Some((row, rate(row)?)))
}

fn best_clean_rates<'a>(evidence: &Evidence<'a>) -> BTreeMap<&'a str, f64> {
    let mut best_rates = BTreeMap::<&str, f64>::new();
    for (row, rate) in timed_and_clean(evidence) {
        let best = best_rates.entry(&row.point.motif).or_insert(rate);
        *best = best.max(rate);
    }
    best_rates
}

/// The median over a back end's distinct kernels that do not spill, which no model of spills can account for.
fn slowdown_without_spills(
    evidence: &Evidence<'_>,
    motif: &str,
    origin: Origin,
    best_rate: f64,
) -> Option<f64> {
    let mut counted = Counted::default();
    let mut slowdowns = Vec::new();
    for (row, rate) in timed_and_clean(evidence) {
        if row.point.motif == motif && row.figures.origin.value() == Some(origin) && counted.add(row) {
            slowdowns.push(best_rate / rate);
        }
    }
    Median::of(&slowdowns).map(|median| median.value)
}

impl<'a> Scores<'a> {
    /// On each distinct kernel of a motif that spills and was timed, but for the unseen ones.
    pub fn of(evidence: &Evidence<'a>, prices: &Prices) -> Self {
        let [seen, _] = Self::seen_and_unseen(evidence, prices);
        seen
    }

    /// A kernel is not unseen if another sweep has timed it too.
    fn seen_and_unseen(evidence: &Evidence<'a>, prices: &Prices) -> [Self; 2] {
        let mut counted = Counted::default();
        [false, true].map(|are_unseen| {
            let mut scores = Self {
                by_motif: BTreeMap::new(),
                best_clean_rates: best_clean_rates(evidence),
                unpredicted: 0,
            };
            for row in of_motifs(evidence, are_unseen).filter(|row| row.figures.spills().is_true()) {
                let best = scores.best_clean_rates.get(row.point.motif.as_str());
                let Some(measured) = best.zip(rate(row)).map(|(best, rate)| best / rate) else { continue };
                if !counted.add(row) {
                    continue;
                }
                match pricing::slowdown(row, prices) {
                    Ok(predicted) => {
                        scores.by_motif.entry(&row.point.motif).or_default().push(Predicted {
                            row,
                            predicted,
                            measured,
                        });
                    }
                    Err(_) => scores.unpredicted += 1,
                }
            }
            scores
        })
    }

    fn all(&self) -> Option<Score> {
        score(self.by_motif.values().flatten())
    }

    /// A line for each motif, whose name follows `prefix`.
    fn add_to(&self, table: &mut Table, prefix: &str, evidence: &Evidence<'_>) {
        for (&motif, kernels) in &self.by_motif {
            let Some(of_all) = score(kernels) else { continue };
            let errors = BACK_ENDS.map(|origin| {
                let own = score(kernels.iter().filter(|it| it.row.figures.origin.value() == Some(origin)));
                or_dash(own.map(|own| percent(own.median_error())))
            });
            let without_spills = BACK_ENDS.map(|origin| {
                let slowdown = slowdown_without_spills(evidence, motif, origin, self.best_clean_rates[motif]);
                or_dash(slowdown.map(|slowdown| format!("{slowdown:.2}×")))
            });
            let by_back_end = [errors.join(", "), without_spills.join(", ")];
            table.add([&[format!("{prefix}{motif}")][..], &of_all.cells(), &by_back_end].concat());
        }
    }

    /// "from 3% (`softmax`) to 16% (`attention`)"
    pub fn span_in_words(&self) -> Option<String> {
        let mut errors: Vec<(f64, &str)> = self
            .by_motif
            .iter()
            .filter_map(|(motif, kernels)| Some((score(kernels)?.median_error(), *motif)))
            .collect();
        errors.sort_by(|one, other| one.0.total_cmp(&other.0));
        let in_words = |&(error, motif): &(f64, &str)| format!("{} (`{motif}`)", percent(error));
        let (least, most) = (in_words(errors.first()?), in_words(errors.last()?));
        Some(if errors.len() == 1 { least } else { format!("from {least} to {most}") })
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let prices = &evidence.prices;
    let [scores, unseen] = Scores::seen_and_unseen(evidence, prices);
    let mut answer = format!(
        "A model that was fitted to microkernels alone predicts the slowdown of {} that spill with a median error {}.",
        count(scores.all()?.kernels(), "kernel"),
        scores.span_in_words()?
    );
    if let Some((all, span)) = unseen.all().zip(unseen.span_in_words()) {
        let (kernels, error) = (count(all.kernels(), "kernel"), percent(all.median_error()));
        answer +=
            &format!(" On {kernels} that played no part in making it, the median error is {error}: {span}.");
    }

    let by_back_end = ["median error: PTX, Tile IR", "with no spills: PTX, Tile IR"];
    let mut table = Table::new([&["motif"][..], &Score::HEADER, &by_back_end].concat());
    scores.add_to(&mut table, "", evidence);
    unseen.add_to(&mut table, "unseen: ", evidence);
    let of_motif = |(&motif, kernels): (&&str, &Vec<Predicted<'_>>)| {
        let with_the_unseen = kernels.iter().chain(unseen.by_motif.get(motif).into_iter().flatten());
        Series {
            name: motif.into(),
            points: score(with_the_unseen).map(|all| all.points()).unwrap_or_default(),
        }
    };
    let series = Vec::from_iter(scores.by_motif.iter().map(of_motif));
    let mut section = StudySection::new("Can that cost be predicted from the cubin?", answer, table);
    let axes = ["measured slowdown", "predicted slowdown"];
    section.figure =
        scatter("model", "Each kernel that spills, against its motif's best clean rate", axes, &series);
    section.notes.push(format!(
        "A slowdown is a kernel's time over that of the same work at its motif's best clean rate. The constants are those of the {}. \
         On the {} that they were fitted to, the median error is {}, which is **in-sample**. The kernels in the table are \
         **held out** of the fit. But the model's form and its counting of loops were worked out with these motifs in view.",
        markdown_text(&prices.measured_on.gpu),
        count(prices.fit.points, "microkernel"),
        percent(prices.fit.median_error),
    ));
    section.notes.push(
        "The last column is the median slowdown of each back end's kernels that do not spill. The model gives them about 1, so \
         where it is well above that, kernels are slow for reasons that the model does not know."
            .into(),
    );
    if !unseen.by_motif.is_empty() {
        section.notes.push(
            "The unseen kernels are the same motifs at other sizes, caps and blocks. They are **held out** of the model's form too."
                .into(),
        );
    }
    let unpredicted = scores.unpredicted + unseen.unpredicted;
    if unpredicted > 0 {
        section
            .notes
            .push(format!("With no prediction, and so not scored: {}.", count(unpredicted, "kernel")));
    }
    Some(section)
}
