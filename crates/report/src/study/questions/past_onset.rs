//! One kernel on every architecture, and its time as it grows past the onset. The project's README shows the figure.

use crate::limits::untimed_archs;
use crate::names::{frontend_rank, generation, variant};
use crate::quantities::Throughput;
use crate::study::bracket::range_in_words;
use crate::study::drawing::{SlowdownCurve, slowdown};
use crate::study::{evidence::Evidence, scores::times, section::StudySection};
use std::collections::BTreeMap;
use tilespill_core::text::{list, or_dash};
use tilespill_core::{Table, table::markdown_text};
use tilespill_ptx::Arch;
use tilespill_store::onset::{self, Onset, State};
use tilespill_store::{Point, Row, Run};

/// The sweep, and its motif. Its size is its live values and can be any number, so its onsets are exact.
const UNROLL: &str = "unroll";

/// One series of the sweep.
struct Growth<'a> {
    frontend: &'a str,
    rows: BTreeMap<Arch, Vec<&'a Row>>,
    /// The size whose time counts as 1.
    last_clean: u32,
    curve: SlowdownCurve,
}

impl<'a> Growth<'a> {
    /// That of the first front end which, at its defaults, was timed on both sides of its onset.
    fn find(run: &'a Run) -> Option<Self> {
        let is_plain =
            |point: &Point| point.motif == UNROLL && !point.is_users_code() && variant(point).is_empty();
        let mut by_frontend = BTreeMap::<usize, BTreeMap<Arch, Vec<&Row>>>::new();
        for (series, rows) in onset::by_series(run.rows.iter().filter(|row| is_plain(&row.point))) {
            by_frontend.entry(frontend_rank(&series.frontend)).or_default().insert(series.arch, rows);
        }
        by_frontend.into_values().find_map(Self::of)
    }

    fn of(rows: BTreeMap<Arch, Vec<&'a Row>>) -> Option<Self> {
        let mut found = Vec::from_iter(rows.values().map(|rows| Onset::of(rows[0].point.series(), rows)));
        found.retain(|onset| onset.state == State::Found);
        let timed = found.iter().find(|onset| onset.timed_past_onset)?;
        let (arch, last_clean) = (timed.series.arch, timed.last_clean?);
        let baseline = *rows[&arch].iter().find(|row| row.size() == last_clean)?;
        let onsets: BTreeMap<Arch, u32> =
            found.iter().filter_map(|onset| Some((onset.series.arch, onset.onset?))).collect();

        // Half of the way to the onset is enough to show that the time is level below it.
        let least_size = onsets.values().min()? / 2;
        let point = |row: &&Row| {
            Some([row.size().into(), Throughput::of(baseline)?.rate / Throughput::of(row)?.rate])
        };
        let curve = SlowdownCurve {
            points: rows[&arch].iter().filter(|row| row.size() >= least_size).filter_map(point).collect(),
            untimed: untimed_archs(rows.values().flatten().copied()),
            card: baseline.timing.known()?.device.clone(),
            onsets,
            arch,
        };
        Some(Self { frontend: &baseline.point.frontend, rows, last_clean, curve })
    }

    fn headline(&self) -> Option<[String; 2]> {
        let SlowdownCurve { onsets, points, arch, .. } = &self.curve;
        let name = |arch: Arch| generation(arch).map_or(arch.to_string(), String::from);
        let mut generations = Vec::from_iter(onsets.keys().copied().map(name));
        generations.dedup();
        let onset = range_in_words(onsets.values().copied());
        let [largest, slowdown] = points.last()?;
        Some([
            format!("This kernel starts to spill at {onset} live values on {}.", list(&generations)),
            format!("At {largest} values, each operation takes {slowdown:.1}× as long on {}.", name(*arch)),
        ])
    }

    /// From the last clean size on.
    fn table(&self) -> Table {
        let mut header = vec!["live values".into(), format!("slowdown on {}", self.curve.arch)];
        header.extend(self.rows.keys().map(|arch| format!("spill bytes on {arch}")));
        let mut table = Table::new(header);
        for &[size, slowdown] in self.curve.points.iter().filter(|point| point[0] >= self.last_clean.into()) {
            let mut cells = vec![size.to_string(), times(Some(slowdown))];
            for rows in self.rows.values() {
                let row = rows.iter().find(|row| row.is_ok() && f64::from(row.size()) == size);
                cells.push(or_dash(row.map(|row| row.figures.spill_stores())));
            }
            table.add(cells);
        }
        table
    }
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let growth =
        evidence.sweeps.iter().filter(|run| run.manifest.name == UNROLL).find_map(|run| Growth::find(run))?;
    let headline = growth.headline()?;
    let kernel = format!("independent FMA chains (motif {UNROLL}, front end {})", growth.frontend);
    let answer = format!("Take a kernel that runs {}. {}", markdown_text(&kernel), headline.join(" "));
    let mut section = StudySection::new("What happens to the time past the onset?", answer, growth.table());
    let subtitle = format!("It runs {kernel}. Its time at {} values is 1×.", growth.last_clean);
    section.figure = slowdown("past-onset", &headline, &subtitle, &growth.curve);
    section.notes.push(format!(
        "A slowdown is the time of an operation over that at {} values. Spill bytes are those that a thread stores. This kernel \
         uses every value in its inner loop, so its slowdown need not be that of other kernels.",
        growth.last_clean
    ));
    Some(section)
}
