//! The words that a thread holds along the whole kernel, for a figure.

use crate::blame::Blamer;
use crate::code::values::Count;
use crate::peak::{Content, content_and_blame, trades_in_force};
use crate::source::SourceLine;
use std::collections::BTreeMap;
use std::ops::Range;

/// Each stands for the fullest of the instructions since the one before.
const MOST_SAMPLES: usize = 400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    pub samples: Vec<Sample>,
    /// The instructions of each loop, with its depth.
    pub loops: Vec<(Range<usize>, u32)>,
    /// The text of each file that a sample names, if it is on this machine.
    pub sources: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The indices of those that it stands for.
    pub instructions: Range<usize>,
    pub at: SourceLine,
    /// What a thread has there.
    pub registers: u32,
    pub words: BTreeMap<Band, u32>,
}

/// What the words of one colour have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Band {
    Named(String),
    /// `file:line`.
    MadeAt(String),
    Addresses,
    Unknown,
}

impl Curve {
    pub(crate) fn of(blamer: &Blamer<'_>, pressure: &[Count], registers: u32) -> Self {
        let (function, values) = (blamer.usage.function, &blamer.usage.values);
        let trades = trades_in_force(&blamer.usage);
        let length = pressure.iter().rposition(|count| count.words > 0).map_or(1, |last| last + 1);
        let stride = length.div_ceil(MOST_SAMPLES);
        let mut curve = Self::default();
        for instructions in (0..length).step_by(stride).map(|start| start..length.min(start + stride)) {
            let fullest = instructions.clone().max_by_key(|&at| pressure[at].words).unwrap_or_default();
            let held =
                if pressure[fullest].words > 0 { values.words_after(function, fullest) } else { Vec::new() };
            let mut blamed = BTreeMap::new();
            for word in &held {
                *blamed.entry(content_and_blame(blamer, word.value)).or_insert(0) += 1;
            }
            let mut words = BTreeMap::new();
            for ((content, blame), count) in blamed {
                let made_at =
                    || blamer.sources.line(blame.position).label().map_or(Band::Unknown, Band::MadeAt);
                let band = if content == Content::Address {
                    Band::Addresses
                } else {
                    blame.name.map_or_else(made_at, Band::Named)
                };
                *words.entry(band).or_insert(0) += count;
            }
            let position = blamer.position_near(fullest, &held);
            if let Some(file) = position.map(|position| &blamer.sources.0[position.file])
                && let Some(text) = file.text()
            {
                curve.sources.entry(file.path.clone()).or_insert_with(|| text.into());
            }
            let registers = trades[fullest].map_or(registers, |(count, _)| count);
            curve.samples.push(Sample { instructions, at: blamer.sources.line(position), registers, words });
        }
        for (index, found) in blamer.usage.working_loops() {
            // ptxas puts the retry of a wait far behind the kernel, so a loop ends where its blocks first stop.
            let blocks = (found.head..function.flow.blocks.len())
                .take_while(|&block| function.is_in_loop(block, index));
            let (start, end) =
                (function.steps_of(found.head).start, blocks.last().map(|it| function.steps_of(it).end));
            let depth = blamer.usage.loops_round(start).count() as u32;
            curve.loops.extend(end.filter(|_| start < length).map(|end| (start..end.min(length), depth)));
        }
        curve
    }
}
