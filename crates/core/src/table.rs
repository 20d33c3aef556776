//! Rows of text under a header, written in any of three formats. Users' text stays text in each.

use crate::{pattern, text::is_one_line, text::one_line};
use comfy_table::{ColumnConstraint, ContentArrangement, Width};
use std::sync::OnceLock;
use unicode_width::UnicodeWidthStr;

/// The columns of the terminal that this process prints to, if it does.
pub static TERMINAL_WIDTH: OnceLock<u16> = OnceLock::new();
/// A column with no longer cell than this holds figures, and is never folded.
const WIDEST_FIGURE: usize = 18;
/// The spaces between two columns.
const GAP: usize = 2;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Cells that are ready for a table, so that those of a long one can be made on several threads.
pub struct Row(Vec<String>);

impl Row {
    pub fn new(texts: impl IntoIterator<Item = String>) -> Self {
        let harmless = |text: String| if is_one_line(&text) { text } else { one_line(&text) };
        Self(texts.into_iter().map(harmless).collect())
    }
}

impl Table {
    pub fn new<T: AsRef<str>>(header: impl IntoIterator<Item = T>) -> Self {
        Self { header: cells(header), rows: Vec::new() }
    }

    /// `row` has a cell for each column.
    pub fn add<T: AsRef<str>>(&mut self, row: impl IntoIterator<Item = T>) {
        self.rows.push(cells(row));
    }

    pub fn push(&mut self, row: Row) {
        self.rows.push(row.0);
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The same table with only its first `rows`.
    pub fn head(&self, rows: usize) -> Self {
        Self { header: self.header.clone(), rows: self.rows.iter().take(rows).cloned().collect() }
    }

    /// The same table without the columns that hold nothing but dashes and blanks.
    pub fn without_empty_columns(mut self) -> Self {
        let says_something = |column: usize| self.rows.iter().any(|row| !matches!(&*row[column], "" | "-"));
        let is_kept = Vec::from_iter((0..self.header.len()).map(says_something));
        for row in std::iter::once(&mut self.header).chain(&mut self.rows) {
            let mut is_kept = is_kept.iter();
            row.retain(|_| is_kept.next() == Some(&true));
        }
        self
    }

    /// Columns of text are folded to fit the terminal.
    pub fn terminal(&self) -> String {
        let lines = || std::iter::once(&self.header).chain(&self.rows);
        let mut widths = vec![1; self.header.len()];
        for row in lines() {
            widths.iter_mut().zip(row).for_each(|(widest, cell)| *widest = width_of(cell).max(*widest));
        }
        let whole_width = widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP);
        if let Some(&width) = TERMINAL_WIDTH.get().filter(|&&width| usize::from(width) < whole_width) {
            return self.folded(&widths, width);
        }
        let mut text = String::new();
        for row in lines() {
            let start = text.len();
            for (cell, width) in row.iter().zip(&widths) {
                text += cell;
                text.extend(std::iter::repeat_n(' ', width + GAP - width_of(cell)));
            }
            text.truncate(start + text[start..].trim_end().len());
            text.push('\n');
        }
        text
    }

    /// It takes many times as long as padding does.
    fn folded(&self, widths: &[usize], terminal_width: u16) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (column, &widest) in table.column_iter_mut().zip(widths) {
            let at_least = Width::Fixed((widest.min(WIDEST_FIGURE) + GAP) as u16);
            column.set_padding((0, GAP as u16)).set_constraint(ColumnConstraint::LowerBoundary(at_least));
        }
        // The last column's padding is not printed.
        let width = terminal_width.saturating_add(GAP as u16);
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width).trim_fmt() + "\n"
    }

    pub fn markdown(&self) -> String {
        self.markdown_within(usize::MAX).0
    }

    /// As many rows as fit in `bytes`, and how many were left out.
    pub fn markdown_within(&self, bytes: usize) -> (String, usize) {
        let mut text = markdown_row(&self.header);
        text += &format!("|{}\n", "---|".repeat(self.header.len()));
        for (shown, row) in self.rows.iter().enumerate() {
            let line = markdown_row(row);
            if text.len() + line.len() > bytes {
                return (text, self.rows.len() - shown);
            }
            text += &line;
        }
        (text, 0)
    }

    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(&self.header).chain(&self.rows) {
            writer.write_record(row.iter().map(|cell| csv_text(cell))).expect("rows match the header");
        }
        writer.into_inner().expect("memory takes every write")
    }
}

fn width_of(cell: &str) -> usize {
    if cell.is_ascii() { cell.len() } else { cell.width() }
}

fn cells<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Vec<String> {
    texts.into_iter().map(|text| one_line(text.as_ref())).collect()
}

fn markdown_row(cells: &[String]) -> String {
    let escaped: Vec<String> = cells.iter().map(|cell| markdown_text(cell)).collect();
    format!("| {} |\n", escaped.join(" | "))
}

/// Escapes what Markdown would read as markup. An underscore inside a word is not markup.
pub fn markdown_text(text: &str) -> String {
    pattern!(r"[\\`*\[<>|&~$@]|\b_|_\b").replace_all(&one_line(text), r"\$0").into_owned()
}

/// Keeps a spreadsheet from running text as a formula.
fn csv_text(cell: &str) -> String {
    let starts_as_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    let is_harmless = cell == "-" || cell.parse::<f64>().is_ok();
    if starts_as_formula && !is_harmless { format!("'{cell}") } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let mut table = Table::new(["name", "n"]);
        table.add(["=cmd|<b>_x_", "-3"]);
        assert_eq!(String::from_utf8(table.csv()).unwrap(), "name,n\n'=cmd|<b>_x_,-3\n");
        assert!(table.markdown().ends_with("| =cmd\\|\\<b\\>\\_x\\_ | -3 |\n"), "{}", table.markdown());
    }

    #[test]
    fn control_characters_reach_no_format() {
        let mut table = Table::new(["name"]);
        table.add(["\t=a\nb\x1b[2J\u{9b}\u{202e}"]);
        assert_eq!(String::from_utf8(table.csv()).unwrap(), "name\n' =a b\u{fffd}[2J\u{fffd}\u{fffd}\n");
        assert_eq!(table.terminal().lines().count(), 2);
    }
}
