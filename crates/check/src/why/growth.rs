//! The variables that hold more words in one build than in another.

use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tilespill_core::Kernel;
use tilespill_why::{Content, Peak, SourceLine, Variable};

const MOST_SHOWN: usize = 5;
/// Less is noise.
const LEAST_GROWTH: u32 = 4;

#[derive(Serialize)]
pub struct Growth {
    pub name: Option<String>,
    pub kind: Content,
    /// In the new build.
    #[serde(flatten)]
    pub made_at: SourceLine,
    /// `None` if the old side does not show its variables.
    pub old_words: Option<u32>,
    pub words: u32,
    pub spilled: u32,
}

/// Lines move between builds, so a value with no name goes by its line's text.
fn key(variable: &Variable) -> Option<(Content, &str)> {
    let by_text = variable.name.as_deref().or(variable.made_at.text.as_deref());
    Some((variable.kind, if variable.kind == Content::Address { "" } else { by_text? }))
}

fn words_by_key(peak: &Peak) -> BTreeMap<(Content, &str), Growth> {
    let mut sums = BTreeMap::new();
    for (key, variable) in peak.values.iter().filter_map(|variable| Some((key(variable)?, variable))) {
        let Variable { name, made_at, kind, .. } = variable.clone();
        let sum =
            sums.entry(key).or_insert(Growth { name, kind, made_at, old_words: None, words: 0, spilled: 0 });
        (sum.words, sum.spilled) = (sum.words + variable.words, sum.spilled + variable.spilled);
    }
    sums
}

/// At the tightest peak, those that grew most first. Where the old side does not show its own, they are those that are spilled.
pub fn between(old: Option<&Kernel>, new: &Kernel) -> Vec<Growth> {
    let Some(peak) = new.pressure.known().and_then(|it| it.peaks.first()) else { return Vec::new() };
    let has_text = |peak: &Peak| peak.values.iter().any(|it| it.made_at.text.is_some());
    let old_peaks = old.and_then(|old| old.pressure.known()).map_or(&[][..], |it| &it.peaks);
    // Of several roles, the same one has about the same registers.
    let before = old_peaks.iter().min_by_key(|it| it.registers.abs_diff(peak.registers));
    let before = before.filter(|before| has_text(before) == has_text(peak)).map(words_by_key);

    let mut grown = Vec::new();
    for (key, now) in words_by_key(peak) {
        let old_words = before.as_ref().map(|before| before.get(&key).map_or(0, |it| it.words));
        let gain = old_words.map_or(now.spilled, |old| now.words.saturating_sub(old));
        grown.extend((gain >= LEAST_GROWTH).then_some((gain, Growth { old_words, ..now })));
    }
    grown.sort_by_key(|&(gain, _)| Reverse(gain));
    grown.into_iter().take(MOST_SHOWN).map(|(_, growth)| growth).collect()
}

/// `None` if there is none.
pub fn in_words(grown: &[Growth]) -> Option<String> {
    let each = |it: &Growth| {
        let line = it.made_at.label().unwrap_or_default();
        let what = match (it.kind, &it.name) {
            (Content::Address, _) => "addresses and masks".into(),
            (_, Some(name)) => format!("{name} ({line})"),
            (_, None) => format!("the values of {line}"),
        };
        match it.old_words {
            Some(old) => format!("{what} {old} → {}", it.words),
            None => format!("{} of the {} words of {what}", it.spilled, it.words),
        }
    };
    let all = Vec::from_iter(grown.iter().map(each)).join(", ");
    Some(match grown.first()?.old_words {
        Some(_) => format!("words at the peak grew in {all}"),
        None => format!("it spills {all}; a baseline from `why --json` would show what grew"),
    })
}
