//! From a tool's output to one explanation for each cause in it.

use super::explanation::{Explanation, MessageContext};
use super::{catalogue, catalogue::Message, computed, targets};
use crate::diagnostics::Severity;
use std::cell::RefCell;
use std::collections::HashMap;
use tilespill_core::{pattern, tool_output};
use tilespill_language::Language;

pub const UNRECOGNISED: &str = "unrecognised";
/// Past this many distinct causes, the rest are the consequences of the first.
const MOST_CAUSES: usize = 50;

/// The causes found so far. Messages with one cause share an explanation.
#[derive(Default)]
pub struct Causes {
    pub explained: Vec<Explanation>,
    /// Explanations of lines that only sum up earlier errors.
    pub summaries: Vec<Explanation>,
}

fn add(explanations: &mut Vec<Explanation>, mut new: Explanation, message: &str) {
    match explanations.iter().position(|earlier| earlier.id == new.id && earlier.cause == new.cause) {
        Some(index) => explanations[index].messages.push(message.into()),
        None if explanations.len() < MOST_CAUSES || new.severity < worst(explanations) => {
            new.messages.push(message.into());
            explanations.push(new);
        }
        None => {}
    }
}

fn worst(explanations: &[Explanation]) -> Severity {
    explanations.iter().map(|explanation| explanation.severity).min().unwrap_or(Severity::Note)
}

/// Those that say something, trimmed.
pub fn lines(output: &str) -> impl Iterator<Item = &str> {
    tool_output::lines(output).map(str::trim).filter(|line| !line.is_empty())
}

fn line_number(message: &str) -> Option<usize> {
    pattern!(r"\bline ([0-9]+)").captures(message)?[1].parse().ok()
}

/// An output whose lines have each been held against the catalogue, which is done only once.
pub struct Matched<'a> {
    output: &'a str,
    lines: Vec<(&'a str, Option<&'static Message>)>,
    /// Whether each entry counts in this output.
    counts: RefCell<HashMap<*const Message, bool>>,
}

impl<'a> Matched<'a> {
    pub fn new(output: &'a str) -> Self {
        let matched = Self { output, lines: Vec::new(), counts: RefCell::default() };
        // A build's log says the same few things of every kernel.
        let mut seen = HashMap::new();
        let lines =
            lines(output).map(|line| (line, *seen.entry(line).or_insert_with(|| matched.entry_for(line))));
        Self { lines: lines.collect(), ..matched }
    }

    fn entry_for(&self, line: &str) -> Option<&'static Message> {
        let mut counts = self.counts.borrow_mut();
        catalogue::messages_matching(line)
            .find(|&entry| *counts.entry(entry).or_insert_with(|| entry.counts_in(self.output)))
    }

    fn unmatched(&self) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(|(_, entry)| entry.is_none()).map(|&(line, _)| line)
    }
}

pub fn explain(matched: &Matched<'_>, context: &MessageContext<'_>) -> Causes {
    let output = matched.output;
    let refused_instructions = refused_instructions(output);
    let mut causes = Causes::default();
    // Triton prints the whole module after its error, with comments and directives that are no messages.
    for &(message, entry) in
        matched.lines.iter().filter(|(line, _)| !pattern!(r"^(?://|\.[a-z])").is_match(line))
    {
        let line = line_number(message);
        let deciding = line
            .and_then(|line| refused_instructions.get(&line))
            .filter(|_| targets::refused_feature(message).is_some());
        let found = entry
            .and_then(|entry| entry.explain(message, output, context.language))
            .or_else(|| computed::explain(deciding.unwrap_or(&message), line, context))
            .or_else(|| unrecognised_from_a_tool(message));
        let Some(mut explanation) = found else { continue };
        explanation.line = line;
        let follows = entry.is_some_and(|entry| entry.follows);
        add(if follows { &mut causes.summaries } else { &mut causes.explained }, explanation, message);
    }
    fold_echoes_of_unknown_symbols(&mut causes.explained, context);
    causes
}

/// For an output in which no line names an error: a message that was folded onto two lines, or else the first family that a line is of.
pub fn last_resort(matched: &Matched<'_>, language: Language) -> Option<Explanation> {
    let (output, unknown) = (matched.output, unknown_lines(matched));
    let unfolded = Vec::from_iter(unknown.windows(2).map(|pair| pair.join(" ")));
    // The first half of a message may pass for a summary.
    let summaries = matched.lines.windows(2).filter(|pair| pair[0].1.is_some_and(|it| it.follows));
    let continued = Vec::from_iter(summaries.map(|pair| format!("{} {}", pair[0].0, pair[1].0)));
    let of_a_family = |lines: &[&str]| first_family(lines, output, language, |family| !family.follows);
    unfolded
        .iter()
        .chain(&continued)
        .find_map(|line| quoting(matched.entry_for(line).filter(|it| !it.follows)?, line, output, language))
        .or_else(|| of_a_family(&unknown))
        .or_else(|| of_a_family(&Vec::from_iter(unfolded.iter().map(String::as_str))))
}

/// For an output that does not even sum up an error in known words.
pub fn who_failed(matched: &Matched<'_>, language: Language) -> Option<Explanation> {
    first_family(&unknown_lines(matched), matched.output, language, |family| family.follows)
}

/// Those that may complain. Code and reports speak of limits too.
fn unknown_lines<'a>(matched: &Matched<'a>) -> Vec<&'a str> {
    let is_no_complaint = pattern!(r"^(?://|#|\.[a-z])|ptxas +info|(?i:\b(?:warning|info|debug)\b)");
    matched.unmatched().filter(|line| !is_no_complaint.is_match(line)).collect()
}

fn first_family(
    lines: &[&str],
    output: &str,
    language: Language,
    is_tried: fn(&Message) -> bool,
) -> Option<Explanation> {
    let families = catalogue::CATALOGUE.families.iter();
    let mut families = families.filter(|family| is_tried(family) && family.counts_in(output));
    families.find_map(|family| lines.iter().rev().find_map(|line| quoting(family, line, output, language)))
}

fn quoting(entry: &'static Message, line: &str, output: &str, language: Language) -> Option<Explanation> {
    Some(Explanation { messages: vec![line.into()], ..entry.explain(line, output, language)? })
}

/// By PTX line, the message that refuses a whole instruction. Those about its modifiers have the same cause.
fn refused_instructions(output: &str) -> HashMap<usize, &str> {
    let mut found = HashMap::new();
    for message in lines(output).filter(|message| message.contains("Instruction '")) {
        if let (Some(line), Some(_)) = (line_number(message), targets::refused_feature(message)) {
            found.entry(line).or_insert(message);
        }
    }
    found
}

/// An unknown name also makes each instruction that uses it a mismatch.
fn fold_echoes_of_unknown_symbols(explanations: &mut Vec<Explanation>, context: &MessageContext<'_>) {
    let (echoes, mut kept): (Vec<_>, Vec<_>) =
        explanations.drain(..).partition(|one| one.id == "operand-mismatch");
    for echo in echoes {
        let source = context.source_line(echo.line).unwrap_or_default();
        let is_its_cause = |one: &&mut Explanation| {
            one.id == "unknown-symbol"
                && (one.line == echo.line || one.value("symbol").is_some_and(|name| source.contains(name)))
        };
        match kept.iter_mut().find(is_its_cause) {
            Some(cause) => cause.messages.extend(echo.messages),
            None => kept.push(echo),
        }
    }
    *explanations = kept;
}

/// An error, a warning or a numbered notice of one of NVIDIA's tools, which the catalogue lacks.
fn unrecognised_from_a_tool(message: &str) -> Option<Explanation> {
    let complaint = pattern!(
        r"\b(?<tool>ptxas|nvlink|nvcc|nvrtc|nvJitLink|tileiras|fatbinary|cicc)\b.*?\b(?:(?<level>error|fatal|warning) *: *|info *: *\(C[0-9]+\) *)(?<text>.*)"
    );
    let found = complaint.captures(message)?;
    let is_an_error = found.name("level").is_some_and(|level| level.as_str() != "warning");
    Some(unrecognised(
        &found["tool"],
        if is_an_error { Severity::Error } else { Severity::Warning },
        &found["text"],
    ))
}

pub fn unrecognised(tool: &str, severity: Severity, text: &str) -> Explanation {
    let verb = if severity == Severity::Error { "refused it" } else { "warned" };
    let cause = format!("{tool} {verb} with a message that is not known here: {text}");
    let fix = match tool {
        "ptxas" => "read the line that it names, and try another release with --ptxas",
        _ => "read the message and the lines round it",
    };
    Explanation::new(UNRECOGNISED, severity, cause, fix)
}

/// Lines in which any other program complains. They are never explained, but they forbid an all-clear.
pub fn other_complaints(matched: &Matched<'_>) -> Vec<Explanation> {
    let error = pattern!(
        r"(?i:\b(?:error|fatal)\b(?: ?[#\[]?[A-Z]*[0-9]+[\w-]*\]?)? *:)|\w(?:Error|Exception)\b *[:(]|\*\*\*.*Error|^FAILED\b|Segmentation fault|panicked at|Traceback \("
    );
    let warning = pattern!(r"(?i:\bwarning\b(?: ?[#\[]?[A-Z]*[0-9]+[\w-]*\]?)? *:)|\wWarning:");
    let mut complaints = Vec::new();
    for line in matched.unmatched() {
        let severity = if error.is_match(line) {
            Severity::Error
        } else if warning.is_match(line) {
            Severity::Warning
        } else {
            continue;
        };
        let noun = if severity == Severity::Error { "an error" } else { "a warning" };
        let cause = format!("the output holds {noun} that is not known here");
        add(
            &mut complaints,
            Explanation::new(UNRECOGNISED, severity, cause, "read the message and the lines round it"),
            line,
        );
    }
    complaints
}
