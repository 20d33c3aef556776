//! The study's questions, a file each. One that the rows hold nothing on is left out.

mod advise;
mod back_ends;
mod configs;
mod counts;
mod findings;
mod holds;
mod lowering;
mod model;
mod onsets;
mod operators;
mod past_onset;
mod prices;
mod rewrites;
mod rewritten_motifs;
mod second_card;
mod settings;
mod speed;
mod tune;
mod variants;

use super::{evidence::Evidence, section::StudySection};

/// In the order in which they are read.
pub const ALL: &[fn(&Evidence<'_>) -> Option<StudySection>] = &[
    onsets::ask,
    past_onset::ask,
    holds::ask,
    prices::ask,
    model::ask,
    variants::ask,
    findings::ask,
    advise::ask,
    tune::ask,
    rewrites::ask,
    rewritten_motifs::ask,
    back_ends::ask,
    configs::ask,
    operators::ask,
    lowering::ask,
    settings::ask,
    second_card::ask,
    counts::ask,
    speed::ask,
];
