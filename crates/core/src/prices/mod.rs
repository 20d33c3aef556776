//! The constants of the cost model for one card, and where they come from. docs/cost.md has the format.

use crate::{Result, text::one_line};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilespill_ptx::Arch;

pub const FILE: &str = "prices.json";
/// What `tilespill sweep cost` wrote in results/cost. A test holds the two together.
const BUILT_IN: &str = include_str!("built_in.json");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub measured_on: Card,
    pub fit: Fit,
    pub constants: Constants,
    /// For each motif, the operations that an SM does in a cycle in its best kernel with no spills.
    pub clean_rates: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub gpu: String,
    pub arch: Arch,
    pub sms: u32,
    /// What turns its times into cycles.
    pub clock_mhz: f64,
    pub driver: Option<String>,
    pub date: String,
}

/// How well the constants describe the microkernels that they were fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    pub points: usize,
    pub median_error: f64,
}

/// Prices are cycles of one SM. A word is four bytes for each thread of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constants {
    /// To issue an instruction.
    pub instruction: f64,
    /// To move a word to or from L1 or shared memory.
    pub l1_word: f64,
    /// L1 passes every local store on to L2.
    pub l2_stored_word: f64,
    pub l2_loaded_word: f64,
    pub dram_word: f64,
    /// What a warp waits for a load from each level, beyond what its own other work hides.
    pub l1_wait: f64,
    pub l2_wait: f64,
    pub dram_wait: f64,
    /// The frames of an SM, as shares of its L1, at which loads begin to miss it, and at which all do.
    pub l1_misses_from: f64,
    pub l1_misses_all: f64,
    /// The same for L2, in KiB of frames on each SM.
    pub l2_misses_from_kib: f64,
    pub l2_misses_all_kib: f64,
}

impl Constants {
    pub const COUNT: usize = 12;

    /// In the order of the fields.
    pub fn from_array(values: [f64; Self::COUNT]) -> Self {
        let [instruction, l1_word, l2_stored_word, l2_loaded_word, dram_word, rest @ ..] = values;
        let [l1_wait, l2_wait, dram_wait, footprints @ ..] = rest;
        let [l1_misses_from, l1_misses_all, l2_misses_from_kib, l2_misses_all_kib] = footprints;
        Self {
            instruction,
            l1_word,
            l2_stored_word,
            l2_loaded_word,
            dram_word,
            l1_wait,
            l2_wait,
            dram_wait,
            l1_misses_from,
            l1_misses_all,
            l2_misses_from_kib,
            l2_misses_all_kib,
        }
    }

    pub fn to_array(self) -> [f64; Self::COUNT] {
        [
            self.instruction,
            self.l1_word,
            self.l2_stored_word,
            self.l2_loaded_word,
            self.dram_word,
            self.l1_wait,
            self.l2_wait,
            self.dram_wait,
            self.l1_misses_from,
            self.l1_misses_all,
            self.l2_misses_from_kib,
            self.l2_misses_all_kib,
        ]
    }
}

impl Prices {
    pub fn shipped() -> Self {
        serde_json::from_str(BUILT_IN).expect("the shipped prices are tested")
    }

    pub fn check(&self) -> Result<(), &'static str> {
        let Self { constants, measured_on: card, clean_rates, .. } = self;
        let mut numbers = constants.to_array().to_vec();
        numbers.extend(clean_rates.values());
        numbers.extend([card.clock_mhz, card.sms.into()]);
        if !numbers.iter().all(|number| (1e-6..=1e6).contains(number)) {
            return Err("every price, rate and count must lie between 0.000001 and 1000000");
        }
        if constants.l1_misses_from >= constants.l1_misses_all
            || constants.l2_misses_from_kib >= constants.l2_misses_all_kib
        {
            return Err("misses must begin at a smaller footprint than that at which all loads miss");
        }
        Ok(())
    }

    /// For a user whose card is another.
    pub fn whose(&self) -> String {
        let Card { gpu, arch, .. } = &self.measured_on;
        let gpu = one_line(gpu);
        format!(
            "spills are priced as on the {gpu} ({arch}); `tilespill sweep cost` measures your card's own --prices"
        )
    }

    /// [`Self::whose`], if that card is of another architecture.
    pub fn note_for(&self, arch: Option<Arch>) -> Option<String> {
        arch.is_none_or(|arch| arch.sm != self.measured_on.arch.sm).then(|| self.whose())
    }
}
