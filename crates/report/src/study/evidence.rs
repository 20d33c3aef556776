//! The runs that a study is made of.

use super::records::Records;
use tilespill_core::Prices;
use tilespill_store::{Row, Run, pricing};

pub struct Evidence<'a> {
    pub sweeps: Vec<&'a Run>,
    /// Captures, with the rows that `tilespill backends` added.
    pub programs: Vec<&'a Run>,
    /// Fitted to the microkernels among the sweeps, if they were timed.
    pub own_prices: Option<Prices>,
    /// Those, or else the shipped ones.
    pub prices: Prices,
    /// Some of the same sweeps, on other cards.
    pub repeats: Vec<Evidence<'a>>,
    pub records: Records,
}

impl<'a> Evidence<'a> {
    pub fn of(runs: &'a [Run], repeats: &'a [Vec<Run>]) -> Self {
        let (programs, sweeps): (Vec<&Run>, Vec<&Run>) =
            runs.iter().partition(|run| run.manifest.is_of_a_program());
        let own_prices = sweeps.iter().find_map(|run| pricing::own_prices(&run.rows, &run.manifest)?.ok());
        Self {
            sweeps,
            programs,
            prices: own_prices.clone().unwrap_or_else(Prices::shipped),
            own_prices,
            records: Records::default(),
            repeats: repeats.iter().map(|runs| Self::of(runs, &[])).collect(),
        }
    }

    /// The runs of the built-in sweeps that were made for a question, and all of the user's own.
    pub fn bearing_on(&self, sweeps: &[&str]) -> Vec<&'a Run> {
        let mut chosen = self.sweeps.clone();
        chosen.retain(|run| sweeps.contains(&run.manifest.name.as_str()) || !is_built_in(run));
        chosen
    }

    /// Those of the sweeps.
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.sweeps.iter().flat_map(|run| &run.rows)
    }

    /// The names of the GPUs that it was timed on.
    pub fn cards(&self) -> Vec<&'a str> {
        let runs = self.sweeps.iter().chain(&self.programs);
        let mut cards: Vec<&str> = runs.filter_map(|run| Some(run.manifest.gpu()?.name.as_str())).collect();
        cards.sort_unstable();
        cards.dedup();
        cards
    }
}

/// A user's file may well have the name of a built-in sweep. Its kernels then give it away.
fn is_built_in(run: &Run) -> bool {
    let has_the_name = tilespill_sweeps::ALL.iter().any(|(name, _)| *name == run.manifest.name);
    has_the_name && !run.rows.iter().any(|row| row.point.is_users_code())
}
