//! The Triton kernels of real programs through both back ends.

use crate::study::drawing::{Series, scatter};
use crate::study::section::{Appendix, StudySection};
use crate::tables::section::short_name;
use crate::tables::{operators, side_by_side};
use crate::{findings::pairs::RowPair, findings::tally::Tally, limits::OUR_LOWERING, named_run::folder_name};
use crate::{quantities::compact, study::evidence::Evidence, study::twins::spilling_in_words};
use std::collections::BTreeSet;
use tilespill_core::text::{count, or_dash};
use tilespill_core::{Table, table::markdown_text, tool_output::metrics};
use tilespill_cubin::Origin;
use tilespill_ptx::Arch;
use tilespill_store::{FEW_WAVES, Point, Row, Run};

const PAGE: &str = "operators.md";

struct OperatorRun<'a> {
    run: &'a Run,
    /// For every architecture.
    twins: Vec<RowPair<'a>>,
}

impl<'a> OperatorRun<'a> {
    fn on(&self, arch: Arch) -> Vec<RowPair<'a>> {
        self.twins.iter().copied().filter(|pair| pair.before.point.arch == arch).collect()
    }

    /// Those for the GPU that it was captured on.
    fn at_home(&self) -> Vec<RowPair<'a>> {
        let captured = self.run.rows.iter().find(|row| row.point.frontend == "captured");
        captured.map_or(Vec::new(), |row| self.on(row.point.arch))
    }

    /// The pair with the fastest build through Tile IR, with a hint or without, that was timed in turn with it.
    fn with_best_hint(&self, pair: RowPair<'a>) -> RowPair<'a> {
        let through_tile_ir =
            self.run.rows.iter().filter(|row| row.figures.origin.value() == Some(Origin::TileIr));
        let gain = |pair: &RowPair<'_>| pair.comparison().map_or(0.0, |comparison| comparison.gain);
        let candidates = through_tile_ir.map(|after| RowPair { after, ..pair });
        candidates.fold(pair, |best, other| if gain(&other) > gain(&best) { other } else { best })
    }

    fn with_best_hints(&self) -> Vec<RowPair<'a>> {
        self.at_home().into_iter().map(|pair| self.with_best_hint(pair)).collect()
    }
}

fn lowered(pairs: &[RowPair<'_>]) -> usize {
    pairs.iter().filter(|pair| pair.after.cubin.is_some()).count()
}

pub fn ask(evidence: &Evidence<'_>) -> Option<StudySection> {
    let programs: Vec<OperatorRun<'_>> =
        evidence.programs.iter().map(|&run| OperatorRun { run, twins: operators::twins(run) }).collect();
    let at_home: Vec<RowPair<'_>> = programs.iter().flat_map(OperatorRun::at_home).collect();
    if at_home.is_empty() {
        return None;
    }
    let with_hints: Vec<RowPair<'_>> = programs.iter().flat_map(OperatorRun::with_best_hints).collect();
    let answer = format!(
        "{} of {} could be lowered to Tile IR, and {} gave the recorded output both ways.\n\nAs they are written, Tile IR {}.\n\n\
         With its best hint for each kernel, it {}.",
        lowered(&at_home),
        count(at_home.len(), "captured kernel"),
        at_home.iter().filter(|pair| pair.comparison().is_some()).count(),
        Tally::of(&at_home).outcome_in_words(),
        Tally::of(&with_hints).outcome_in_words(),
    );

    let archs: BTreeSet<Arch> =
        programs.iter().flat_map(|it| &it.twins).map(|pair| pair.before.point.arch).collect();
    let mut section =
        StudySection::new("How do real operators fare through Tile IR?", answer, summary(&programs, &archs));
    let times = |pair: &RowPair<'_>| {
        Some([pair.before.timing.known()?.median_us, pair.after.timing.known()?.median_us])
    };
    let series = programs.iter().map(|it| Series {
        name: folder_name(it.run),
        points: it.at_home().iter().filter_map(times).collect(),
    });
    let axes = ["through PTX, µs", "through Tile IR, µs"];
    section.figure =
        scatter("operators", "The time of each operator, as it is written", axes, &Vec::from_iter(series));
    let profiled_ptx = at_home.iter().filter(|pair| pair.before.profile.known().is_some()).count();
    let profiled_tile_ir = at_home.iter().filter(|pair| pair.after.profile.known().is_some()).count();
    section.notes.push(format!(
        "[Each kernel]({PAGE}) has its registers, spills and time on a page of its own. Nsight Compute's metrics are there for \
         {profiled_ptx} of them through PTX, and for {profiled_tile_ir} through Tile IR. A kernel counts \
         once for each shape of launch, and runs on the data that its program gave it. \"2 / 5 of 7\" says that two of seven spill \
         through PTX, and five through Tile IR. \"On any grid\" includes the grids of under {FEW_WAVES} waves."
    ));
    section.notes.push(format!(
        "The comparison favours PTX, for which the kernels' tiles and warps were chosen. Tile IR has only two hints to make up \
         for that: eight worker warps, and an occupancy of two. {OUR_LOWERING}"
    ));
    section.appendix = Some(Appendix { file_name: PAGE, markdown: page(&programs, &archs) });
    Some(section)
}

fn summary(programs: &[OperatorRun<'_>], archs: &BTreeSet<Arch>) -> Table {
    let first = ["program", "lowered", "kernels", "gain", "range", "with the best hint", "on any grid"];
    let mut header = Vec::from(first.map(String::from));
    header.extend(archs.iter().map(|arch| format!("spill on {arch}")));
    let mut table = Table::new(header);
    for program in programs {
        let pairs = program.at_home();
        let tally = Tally::of(&pairs);
        let mut cells = vec![
            folder_name(program.run),
            format!("{} of {}", lowered(&pairs), pairs.len()),
            tally.kernels().to_string(),
            tally.gain_in_words(),
            tally.range_in_words(),
            Tally::of(&program.with_best_hints()).gain_in_words(),
            Tally::of_any_grid(pairs).gain_in_words(),
        ];
        cells.extend(archs.iter().map(|&arch| spilling_in_words(program.on(arch))));
        table.add(cells);
    }
    table
}

fn page(programs: &[OperatorRun<'_>], archs: &BTreeSet<Arch>) -> String {
    let mut page = format!(
        "# Real operators through both back ends\n\nThese are the kernels behind [the study's answer](README.md#how-do-real-operators-fare-through-tile-ir). \
         {OUR_LOWERING}\n\nEach has a line for Triton's PTX, and below it one for the same TTIR through Tile IR. A cell under an \
         architecture gives the registers and the bytes of spill stores of a thread, and the time if it ran; those with no time are \
         **compiled, not run**. \\* marks a warp-specialised build, whose register count misleads, and \"columns\" are those of tensor memory. \
         The executed spill instructions and the achieved occupancy are Nsight Compute's, and \"-\" if it did not profile that build.\n"
    );
    for program in programs {
        page += &format!(
            "\n## {}\n\n{}",
            markdown_text(&folder_name(program.run)),
            details(program, archs).markdown()
        );
    }
    page
}

fn details(program: &OperatorRun<'_>, archs: &BTreeSet<Arch>) -> Table {
    let mut header = Vec::from(["kernel", "blocks", "through", "threads"].map(String::from));
    header.extend(archs.iter().map(Arch::to_string));
    header.extend(
        ["executed spills", "achieved occupancy", "gain", "with the best hint", "note"].map(String::from),
    );
    let mut table = Table::new(header);

    let mut pairs = program.at_home();
    pairs.sort_by_key(|pair| (&pair.before.point.motif, pair.before.size()));
    for pair in pairs {
        let gain = |pair| Tally::of_any_grid([pair]).gain_in_words();
        let kernel = [short_name(&pair.before.point.motif), pair.before.size().to_string(), "PTX".into()];
        table.add([&kernel[..], &cells_of(pair.before, program, archs), &[""; 3].map(String::from)].concat());
        let outcome = [gain(pair), gain(program.with_best_hint(pair)), operators::note(&pair).into()];
        table.add(
            [&["", "", "Tile IR"].map(String::from)[..], &cells_of(pair.after, program, archs), &outcome]
                .concat(),
        );
    }
    table
}

fn cells_of(row: &Row, program: &OperatorRun<'_>, archs: &BTreeSet<Arch>) -> Vec<String> {
    let mut cells = vec![or_dash(row.figures.threads.value())];
    for &arch in archs {
        let point = Point { arch, ..row.point.clone() };
        let there = program.run.rows.iter().find(|other| other.point == point);
        cells.push(or_dash(there.and_then(side_by_side::cell)));
    }
    cells.push(or_dash(row.metric(metrics::SPILLS).map(compact)));
    cells.push(or_dash(row.metric(metrics::ACHIEVED_OCCUPANCY).map(|share| format!("{share:.0}%"))));
    cells
}
