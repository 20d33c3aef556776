//! Small pieces of wording.

use std::borrow::Cow;

/// A name is offered for a misspelt one only if they are at least this alike, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.75;

/// The last `count` lines that say something, on one line.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines = lines_with_text(text);
    lines[lines.len().saturating_sub(count)..].join(" | ")
}

/// The first and the last `count` such lines. Some compilers state an error's cause first, and others last.
pub fn both_ends(text: &str, count: usize) -> String {
    let mut lines = lines_with_text(text);
    if lines.len() > 2 * count {
        lines.splice(count..lines.len() - count, ["…"]);
    }
    lines.join(" | ")
}

fn lines_with_text(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// "1 point", "2 points".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// What to write instead of `wrong`: the nearest of `known` if one is near, and all of them.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let choices = format!("Choose from: {}", known.join(", "));
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > LEAST_LIKENESS => format!("did you mean `{nearest}`? {choices}"),
        _ => choices,
    }
}

/// Such as "a, b and c".
pub fn list(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

/// A value, or a dash where there is none.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub fn size_in_words(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

/// At most `bytes` of `text`, with an ellipsis where it was cut.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

/// Control characters, and those that turn the direction of the text round them.
fn steers_the_display(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Lines of text, made harmless to a terminal or a page.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_harmful = |character| steers_the_display(character) && !matches!(character, '\n' | '\t');
    if text.contains(is_harmful) { text.replace(is_harmful, "\u{fffd}").into() } else { text.into() }
}

pub fn is_one_line(text: &str) -> bool {
    !text.contains(steers_the_display)
}

/// A name or a value from a file, which must not start a line of its own either.
pub fn one_line(text: &str) -> String {
    if is_one_line(text) { text.into() } else { printable(&text.replace(['\n', '\r', '\t'], " ")).into() }
}
