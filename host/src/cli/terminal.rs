//! All that is printed goes through here: results to standard output, and the rest to standard error.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::{ErrorKind, Write};
use std::time::Duration;
use tilespill_core::events::{Listener, Progress};
use tilespill_core::table::TERMINAL_WIDTH;
use tilespill_core::text::{one_line, printable};

/// Writes a result. A reader that has gone away, as `head` does, is no error.
pub fn print(result: impl AsRef<str>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    let written = stdout.write_all(printable(result.as_ref()).as_bytes()).and_then(|()| stdout.flush());
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(()),
    }
}

/// Tables fit `COLUMNS`, or else the terminal. In a pipe or a file, each row stays on one line.
pub fn fit_tables() {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    if let Some(width) =
        stated.or_else(|| Some(console::Term::stdout().size_checked()?.1)).filter(|&width| width > 0)
    {
        TERMINAL_WIDTH.get_or_init(|| width);
    }
}

/// A closed stream is no reason to stop.
fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// A table that must stay out of a program's output.
pub fn print_aside(text: &str) {
    tell(printable(text).trim_end());
}

/// An error may run over several lines.
pub fn print_error(error: impl std::fmt::Display) {
    tell(&format!("error: {}", printable(&format!("{error:#}"))));
}

pub struct Terminal;

impl Listener for Terminal {
    fn note(&self, message: &str) {
        tell(&one_line(message));
    }

    fn warn(&self, message: &str) {
        self.note(&format!("warning: {message}"));
    }

    /// Bars and spinners are drawn only on a terminal.
    fn begin(&self, activity: &str, steps: Option<usize>) -> Box<dyn Progress> {
        let style = |template| ProgressStyle::with_template(template).expect("a valid template");
        let bar = match steps {
            Some(steps) => {
                let style = style("{prefix} [{bar:30}] {pos}/{len} {elapsed}").progress_chars("=> ");
                ProgressBar::new(steps as u64).with_prefix(activity.to_owned()).with_style(style)
            }
            None => ProgressBar::new_spinner().with_style(style("{spinner} {elapsed}")),
        };
        // One step may be a build of minutes.
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(150));
        }
        Box::new(Bar(bar))
    }
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }

    fn extend(&self, steps: usize) {
        self.0.inc_length(steps as u64);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
