//! The measured cost of a store and a load, from the microkernels that do nothing else.

use crate::study::drawing::{Series, lines};
use crate::study::{evidence::Evidence, section::StudySection};
use tilespill_core::text::{or_dash, percent};
use tilespill_core::{Prices, Table, cost::model::Residence, statistics::Median};
use tilespill_motifs::spill_cost::{PATTERN, SPACE, STEPS, WIDTH};
use tilespill_store::{Row, pricing};

const WIDTHS: [u32; 3] = [4, 8, 16];
/// From this many warps on, an SM hides the wait for L1.
const MANY_WARPS: f64 = 16.0;
/// A kernel of loads has to fill its frame first. Those in which that weighs more are left out.
const MOST_OTHER_WORDS: f64 = 0.21;

#[derive(Clone, Copy, PartialEq)]
enum MemoryLevel {
    Shared,
    InL1,
    Between,
    PastL2,
}

const PLACES: [(MemoryLevel, &str); 4] = [
    (MemoryLevel::Shared, "shared memory"),
    (MemoryLevel::InL1, "frames that fit L1"),
    (MemoryLevel::Between, "frames past L1"),
    (MemoryLevel::PastL2, "frames past L2"),
];

struct WordCost<'a> {
    /// "stores" or "loads".
    kind: &'a str,
    place: MemoryLevel,
    width: u32,
    residence: Residence,
    /// Cycles of an SM for each word.
    price: f64,
}

impl<'a> WordCost<'a> {
    fn of(row: &'a Row, prices: &Prices) -> Option<Self> {
        let params = &row.point.params;
        let is_plain = pricing::is_a_microkernel(row) && params.number(STEPS) == 1;
        let kind = params.word(PATTERN).filter(|&kind| is_plain && (kind == "loads" || kind == "stores"))?;
        let seen = pricing::observation(row, &prices.measured_on)?;
        let [stored, loaded, shared] =
            [seen.executed.local_stores, seen.executed.local_loads, seen.executed.shared_spills]
                .map(|moves| moves.words as f64);
        let words = stored + loaded + shared;

        let Residence { frames_kib, l1_kib, .. } = seen.residence;
        let place = match frames_kib {
            _ if params.word(SPACE) == Some("shared") => MemoryLevel::Shared,
            kib if kib <= prices.constants.l1_misses_from * l1_kib => MemoryLevel::InL1,
            kib if kib >= prices.constants.l2_misses_all_kib => MemoryLevel::PastL2,
            _ => MemoryLevel::Between,
        };
        let sample = Self {
            kind,
            place,
            width: params.number(WIDTH),
            residence: seen.residence,
            price: seen.cycles / words,
        };
        (stored.min(loaded) <= MOST_OTHER_WORDS * words).then_some(sample)
    }
}

struct WordCosts<'a>(Vec<WordCost<'a>>);

impl WordCosts<'_> {
    fn median(
        &self,
        kind: &str,
        place: MemoryLevel,
        is_wanted: impl Fn(&WordCost<'_>) -> bool,
    ) -> Option<f64> {
        let chosen = self.0.iter().filter(|it| it.kind == kind && it.place == place && is_wanted(it));
        Some(Median::of(&Vec::from_iter(chosen.map(|sample| sample.price)))?.value)
    }

    /// At many warps.
    fn of_width(&self, kind: &str, place: MemoryLevel, width: u32) -> Option<f64> {
        self.median(kind, place, |it| it.width == width && it.residence.warps >= MANY_WARPS)
    }

    fn answer(&self) -> Option<String> {
        let price = |kind, place| self.of_width(kind, place, 4);
        let (store, load) = (price("stores", MemoryLevel::InL1)?, price("loads", MemoryLevel::InL1)?);
        let mut answer = format!(
            "While the frames fit in L1, a warp's spill store of four bytes a thread takes {store:.1} SM cycles, \
             and its load takes {load:.1}."
        );
        if let (Some(store), Some(load)) =
            (price("stores", MemoryLevel::PastL2), price("loads", MemoryLevel::PastL2))
        {
            answer +=
                &format!(" Once the frames outgrow L2, the store takes {store:.1} and the load {load:.1}.");
        }
        if let (Some(store), Some(load)) =
            (price("stores", MemoryLevel::Shared), price("loads", MemoryLevel::Shared))
        {
            answer += &format!(" In shared memory they take {store:.1} and {load:.1}.");
        }
        let mut changes = Vec::new();
        for (kind, (place, _)) in
            ["stores", "loads"].into_iter().flat_map(|kind| PLACES.map(|place| (kind, place)))
        {
            if let (Some(narrow), Some(wide)) = (price(kind, place), self.of_width(kind, place, 16)) {
                changes.push((wide / narrow - 1.0).abs());
            }
        }
        let most = changes.into_iter().reduce(f64::max)?;
        Some(
            answer
                + &format!(" Accesses of 16 bytes change the cost of a byte by at most {}.", percent(most)),
        )
    }

    fn table(&self) -> Table {
        let mut table =
            Table::new(["access", "to", "4 bytes", "8 bytes", "16 bytes", "4 bytes, under 16 warps"]);
        for kind in ["stores", "loads"] {
            for (place, name) in PLACES {
                let mut prices = Vec::from(WIDTHS.map(|width| self.of_width(kind, place, width)));
                prices.push(self.median(kind, place, |it| it.width == 4 && it.residence.warps < MANY_WARPS));
                let cells = prices.into_iter().map(|price| or_dash(price.map(|price| format!("{price:.1}"))));
                table.add([kind.to_owned(), name.to_owned()].into_iter().chain(cells));
            }
        }
        table
    }

    /// Those with all of L1 to themselves.
    fn curves(&self) -> Vec<Series> {
        let most_l1 = self.0.iter().map(|sample| sample.residence.l1_kib).fold(0.0, f64::max);
        let is_shown = |it: &&WordCost<'_>| {
            it.width == 4 && it.place != MemoryLevel::Shared && it.residence.l1_kib > 0.75 * most_l1
        };
        let mut curves = Vec::new();
        for kind in ["stores", "loads"] {
            for (warps, name) in [(8.0..16.0, "8"), (16.0..32.0, "16"), (48.0..65.0, "48 or more")] {
                let samples = self
                    .0
                    .iter()
                    .filter(is_shown)
                    .filter(|it| it.kind == kind && warps.contains(&it.residence.warps));
                let points = samples.map(|sample| [sample.residence.frames_kib, sample.price]).collect();
                curves.push(Series { name: format!("{kind}, {name} warps"), points });
            }
        }
        curves
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let prices = evidence.own_prices.as_ref()?;
    let samples = WordCosts(evidence.rows().filter_map(|row| WordCost::of(row, prices)).collect());
    let mut section = StudySection::new("What does a spill cost?", samples.answer()?, samples.table());
    let axes = ["frames on an SM, KiB", "SM cycles for 4 bytes a thread"];
    section.figure = lines(
        "prices",
        "The cost of a spill, by the total size of the frames on an SM",
        axes,
        &samples.curves(),
    );
    section.notes.push(format!(
        "Each cell is the SM cycles, at {} MHz, for four bytes in each thread of a warp. It is the median over \
         microkernels that only store or only load, with 16 warps or more on an SM unless it says otherwise.",
        prices.measured_on.clock_mhz.round()
    ));
    Some(section)
}
