//! The headline gains, measured again on another card.

use super::{back_ends, configs, model::Scores};
use crate::findings::tally::{Conclusion, Tally, verdict_rule};
use crate::names::label;
use crate::study::drawing::{Series, scatter};
use crate::{findings, findings::pairs::RowPair, study::evidence::Evidence, study::section::StudySection};
use tilespill_core::text::{count, percent};
use tilespill_core::{Table, statistics::Median, table::markdown_text};
use tilespill_store::Row;

/// The pairs behind one gain, on the first card and on a second.
struct Repeated<'a> {
    name: &'static str,
    first: Vec<RowPair<'a>>,
    second: Vec<RowPair<'a>>,
}

fn headlines<'a>(evidence: &Evidence<'a>) -> Vec<(&'static str, Vec<RowPair<'a>>)> {
    let mut headlines =
        Vec::from_iter(findings::all(&evidence.sweeps).into_iter().map(|it| (it.rule.change, it.pairs)));
    headlines.push(("Tile IR through pointers", back_ends::same_ttir(evidence, "pointers")));
    headlines.push(("Tile IR through descriptors", back_ends::same_ttir(evidence, "descriptors")));
    headlines
}

fn is_the_same(one: &RowPair<'_>, other: &RowPair<'_>) -> bool {
    let is_one_build = |a: &Row, b: &Row| a.id == b.id && a.digest == b.digest;
    is_one_build(one.before, other.before) && is_one_build(one.after, other.after)
}

fn counts(pair: &RowPair<'_>) -> bool {
    pair.fills_the_gpu() && pair.comparison().is_some()
}

/// Each gain on just those kernels that both cards timed. Only the best configs may differ between the two.
fn repeated<'a>(evidence: &Evidence<'a>, repeat: &Evidence<'a>) -> Vec<Repeated<'a>> {
    let of_the_repeat = headlines(repeat);
    let mut all = Vec::new();
    for (name, pairs) in headlines(evidence) {
        let Some((_, others)) = of_the_repeat.iter().find(|(other, _)| *other == name) else { continue };
        let with_its_repeat = |pair: RowPair<'a>| {
            Some((pair, *others.iter().find(|other| counts(other) && is_the_same(&pair, other))?))
        };
        let (first, second) = pairs.into_iter().filter(counts).filter_map(with_its_repeat).unzip();
        all.push(Repeated { name, first, second });
    }
    let [first, second] = [evidence, repeat].map(configs::best_against_best);
    all.push(Repeated { name: "Tile IR at its best config", first, second });
    all.retain(|it| {
        [&it.first, &it.second].iter().all(|pairs| Tally::of(pairs).verdict() != Conclusion::TooFew)
    });
    all
}

impl Repeated<'_> {
    /// Each kernel's gain on the two cards.
    fn points(&self) -> Vec<[f64; 2]> {
        let mut points = Vec::new();
        for timed in Tally::of(&self.first).timed {
            let again = self
                .second
                .iter()
                .find(|other| is_the_same(&timed.pair, other))
                .and_then(RowPair::comparison);
            points.extend(again.map(|again| [timed.comparison.gain, again.gain]));
        }
        points
    }

    fn has_one_verdict(&self) -> bool {
        let [first, second] = [&self.first, &self.second].map(|pairs| Tally::of(pairs));
        first.verdict() == second.verdict()
    }
}

/// The median of how far apart the two gains of a kernel lie.
fn typical_difference(points: &[[f64; 2]]) -> Option<String> {
    let differences: Vec<f64> = points.iter().map(|[first, second]| (second / first - 1.0).abs()).collect();
    Some(format!("{:.1}%", 100.0 * Median::of(&differences)?.value))
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let mut table = Table::new([
        "change",
        "kernels",
        "first card",
        "second card",
        "a kernel's gains differ by",
        "same verdict",
    ]);
    let mut sentences = Vec::new();
    let mut notes = Vec::new();
    let mut series = Vec::new();
    for repeat in &evidence.repeats {
        let card = repeat.cards().join(" and ");
        let which_card = if evidence.repeats.len() > 1 { format!("({card})") } else { String::new() };
        let gains = repeated(evidence, repeat);
        let points: Vec<[f64; 2]> = gains.iter().flat_map(Repeated::points).collect();
        let Some(difference) = typical_difference(&points) else { continue };
        for gain in &gains {
            let [first, second] = [&gain.first, &gain.second].map(|pairs| Tally::of(pairs));
            let apart = typical_difference(&gain.points()).unwrap_or("-".into());
            table.add([
                label(&[gain.name, &which_card]),
                first.kernels().to_string(),
                first.gain_in_words(),
                second.gain_in_words(),
                apart,
                if gain.has_one_verdict() { "yes" } else { "no" }.into(),
            ]);
        }
        sentences.push(format!(
            "On the {}, {} of {} get the same verdict. A kernel's gain differs between the cards by a median of {difference}.",
            markdown_text(&card),
            gains.iter().filter(|gain| gain.has_one_verdict()).count(),
            count(gains.len(), "headline gain"),
        ));
        notes.extend(model_on(repeat, evidence));
        series.push(Series { name: card, points });
    }
    if table.is_empty() {
        return None;
    }
    let mut section = StudySection::new("Does a second card agree?", sentences.join(" "), table);
    section.figure = scatter(
        "second-card",
        "Each kernel's gain on two cards",
        ["on the first card", "on the second card"],
        &series,
    );
    section.notes.push(format!(
        "Both cards ran the same cubins, and each line has only the kernels that both timed. {}",
        verdict_rule()
    ));
    section.notes.extend(notes);
    Some(section)
}

fn model_on(repeat: &Evidence<'_>, first: &Evidence<'_>) -> Option<String> {
    let own_prices = repeat.own_prices.as_ref()?;
    Some(format!(
        "With costs fitted to its own microkernels ({} error in-sample), the model's median error on the {} is {}. With the costs of the {}, it is {}.",
        percent(own_prices.fit.median_error),
        markdown_text(&own_prices.measured_on.gpu),
        Scores::of(repeat, own_prices).span_in_words()?,
        markdown_text(&first.prices.measured_on.gpu),
        Scores::of(repeat, &first.prices).span_in_words()?,
    ))
}
