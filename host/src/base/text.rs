//! Small pieces of wording, and the one way that progress and tables reach the user.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;

pub(crate) use tilespill_ptx::pattern;

/// Progress or a warning, on standard error. A closed stream is no reason to stop.
pub fn note(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

pub fn warn(message: impl std::fmt::Display) {
    note(format_args!("warning: {message}"));
}

/// A bar on standard error, drawn only on a terminal.
pub fn progress(verb: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
    ProgressBar::new(length as u64)
        .with_prefix(verb)
        .with_style(style.expect("a valid template").progress_chars("=> "))
}

/// The last `count` lines that say something, on one line.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(count)..].join(" | ")
}

/// "1 point", "2 points".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// What to write instead of `wrong`: the nearest of `known` if one is near, and all of them.
pub fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    let nearest =
        known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.75);
    let guess = nearest.map_or(String::new(), |name| format!("did you mean `{name}`? "));
    format!("{guess}Choose from: {}", known.join(", "))
}

/// A figure, or a dash where there is none.
pub fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

/// Text from a file, made harmless to a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Rows of text under a header, written in any of three formats.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<T: ToString>(header: impl IntoIterator<Item = T>) -> Self {
        Self { header: header.into_iter().map(|name| name.to_string()).collect(), rows: Vec::new() }
    }

    pub fn add(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    pub fn terminal(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.trim_fmt() + "\n"
    }

    pub fn markdown(&self) -> String {
        let line = |cells: &[String]| {
            format!("| {} |\n", cells.iter().map(|cell| markdown_text(cell)).collect::<Vec<_>>().join(" | "))
        };
        let rule = format!("|{}\n", "---|".repeat(self.header.len()));
        line(&self.header) + &rule + &self.rows.iter().map(|row| line(row)).collect::<String>()
    }

    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(&self.header).chain(&self.rows) {
            writer.write_record(row.iter().map(|cell| csv_text(cell))).expect("rows match the header");
        }
        writer.into_inner().expect("memory takes every write")
    }
}

/// Escapes what Markdown would read as markup. An underscore inside a word is not markup.
pub fn markdown_text(text: &str) -> String {
    pattern!(r"[\\`*\[<>|&~$@]|\b_|_\b").replace_all(text, r"\$0").replace(['\n', '\r'], " ")
}

/// Keeps a spreadsheet from running text as a formula.
fn csv_text(cell: &str) -> String {
    let formula =
        cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell != "-" && cell.parse::<f64>().is_err();
    if formula { format!("'{cell}") } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let mut table = Table::new(["name", "n"]);
        table.add(["=cmd|<b>_x_".into(), "-3".into()]);
        assert_eq!(String::from_utf8(table.csv()).unwrap(), "name,n\n'=cmd|<b>_x_,-3\n");
        assert!(table.markdown().ends_with("| =cmd\\|\\<b\\>\\_x\\_ | -3 |\n"), "{}", table.markdown());
    }
}
