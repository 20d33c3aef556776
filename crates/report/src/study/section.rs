//! One question of the study, with its answer.

use tilespill_core::Table;

pub struct StudySection {
    pub question: &'static str,
    /// In Markdown, like the notes. Whatever it claims is computed from the rows.
    pub answer: String,
    pub figure: Option<Drawing>,
    pub table: Table,
    /// How to read the table, and what the comparison cannot show.
    pub notes: Vec<String>,
    /// A page of detail that the notes link to.
    pub appendix: Option<Appendix>,
}

impl StudySection {
    pub fn new(question: &'static str, answer: String, table: Table) -> Self {
        Self { question, answer, figure: None, table, notes: Vec::new(), appendix: None }
    }
}

pub struct Drawing {
    pub file_stem: &'static str,
    /// For those who do not see it.
    pub description: String,
    pub svg: String,
}

pub struct Appendix {
    pub file_name: &'static str,
    pub markdown: String,
}
