//! Every parser, for the fuzzer and the property tests. None may panic or run a tool.

use tilespill_check::diff::{self, Thresholds};
use tilespill_check::walk::format::{FileContent, InputFormat, ToolReport};
use tilespill_check::why::{self, Explained, analysis::Depth};
use tilespill_check::{explain, inspect, inspect::reader::KernelReader, inspect::reading::Reading};
use tilespill_check::{inspect::short_configs::ShortConfigs, walk::selection::Selection};
use tilespill_core::workload::Workload;
use tilespill_core::{Prices, Toolchain, files, ptx_text, stored::Stored, tile_bytecode::Bytecode};
use tilespill_cubin::fatbin;
use tilespill_ptx::edit::{self, Tuning};
use tilespill_ptx::{scan::Module, setmaxnreg::Split};
use tilespill_rewrite::{Rewriter, Room, Strategy};
use tilespill_store::{Row, formats::listing::Listed, formats::listing::Totals};
use tilespill_suite::sweep::Sweep;
use tilespill_ttir::outline::Outline;

/// Gives bytes to a parser, and says whether it found something in them.
pub type Parser = fn(&[u8]) -> bool;

/// By the names that `fuzz/parsers.rs` selects them with.
pub const PARSERS: [(&str, Parser); 13] = [
    ("cubin", |bytes| tilespill_cubin::is_cubin(bytes) && inspect_and_gate(bytes)),
    ("fatbin", unpack),
    ("ptx", edit_ptx),
    ("log", |bytes| holds(bytes, ToolReport::Log) && inspect_and_gate(bytes)),
    ("export", |bytes| holds(bytes, ToolReport::Export) && inspect_and_gate(bytes)),
    ("baseline", |bytes| holds(bytes, ToolReport::Listing) && inspect_and_gate(bytes)),
    ("messages", |bytes| !explain::render(&explain::of_output(&files::decode(bytes), None)).is_empty()),
    ("sweep", |bytes| {
        Sweep::parse("fuzz.toml".as_ref(), &files::decode(bytes)).is_ok_and(|sweep| sweep.plan(None).is_ok())
    }),
    ("workload", |bytes| Workload::parse(&files::decode(bytes)).is_ok()),
    ("row", read_row),
    ("ttir", |bytes| {
        use tilespill_ttir::{Options, Padding};
        tilespill_ttir::lower(
            &files::decode(bytes),
            &Options { host_padding: Some(Padding::Nan), no_alias: true, ..Options::for_sm(90) },
        )
        .is_ok()
    }),
    ("outline", |bytes| Outline::of(&files::decode(bytes)).is_ok()),
    ("bytecode", |bytes| Bytecode::parse(bytes).is_ok_and(|parsed| !parsed.to_bytes().is_empty())),
];

/// Gives `bytes` to each parser, and returns how many of them found something in it.
pub fn parse_all(bytes: &[u8]) -> usize {
    PARSERS.iter().filter(|(_, parser)| parser(bytes)).count()
}

fn holds(bytes: &[u8], report: ToolReport) -> bool {
    InputFormat::of(&FileContent::new(bytes)) == Some(InputFormat::Report(report))
}

/// For the formats that need no ptxas.
fn inspect_and_gate(bytes: &[u8]) -> bool {
    let mut selection =
        Selection { depth: Depth::Peaks { with_curves: true, of: None }, ..Selection::default() };
    selection.stated.threads = Some(128);
    let reader = KernelReader { selection: &selection, tools: Toolchain::for_tests() };
    let read = reader.read(|walker| walker.content(&FileContent::new(bytes), walker.place("")));
    let Ok(Reading { kernels, .. }) = read else { return false };
    inspect::view::render(
        &Vec::from_iter(&Vec::from_iter(kernels.iter().cloned().map(Listed::from))),
        &ShortConfigs::among(&kernels),
        Totals::of(kernels.iter()),
        &[],
    );
    why::view::render(
        &Vec::from_iter(kernels.iter().cloned().map(Explained::of)),
        &ShortConfigs::among(&kernels),
        0,
        &[],
    );
    let all_but_the_first = kernels.get(1..).unwrap_or_default().to_vec();
    let found_any = !kernels.is_empty();
    let prices = &Prices::shipped();
    let (old, new, allowed) = (all_but_the_first.into(), kernels.into(), Thresholds::strict(prices));
    let diff = diff::compare(old, new, diff::NamedGpus::default(), || Ok(Vec::new()), allowed, prices)
        .expect("it reads nothing");
    diff::view::markdown(&diff, false);
    found_any
}

fn unpack(bytes: &[u8]) -> bool {
    let in_host_file = tilespill_cubin::host_file::device_code(bytes.into()).unwrap_or_default();
    let mut found_any = false;
    for part in in_host_file.iter().map(|code| code.extent).chain([bytes.into()]) {
        for member in
            fatbin::containers(part).unwrap_or_default().iter().flat_map(|container| &container.members)
        {
            found_any |= member
                .unpack()
                .is_ok_and(|bytes| tilespill_cubin::is_cubin(&bytes) && inspect_and_gate(&bytes));
        }
    }
    found_any
}

fn edit_ptx(bytes: &[u8]) -> bool {
    let mut changed_any = false;
    for text in ptx_text::modules(&files::decode(bytes)) {
        let module = Module::new(&text);
        module.dynamic_shared_names();
        tilespill_ptx::locations::Locations::of(&text);
        for entry in module.entries() {
            tilespill_ptx::memory::local_objects(&module, &entry.name);
            Split::of_entry(&module, &entry, 384).fit(168);
            tilespill_ptx::setmaxnreg::with_counts(&text, &entry.name, 24, 240);
            if let Ok(rewriter) = Rewriter::new(&text, &entry.name) {
                rewriter.approximation_that_may_be_folded();
                rewriter.divergent_copies();
                let room = Room { registers: 8, shared_bytes: 1 << 16, ..Room::default() };
                changed_any |=
                    rewriter.rewrite(&Strategy::ALL[bytes.len() % Strategy::ALL.len()], &room).is_ok();
            }
        }
        changed_any |= edit::tune(&text, |_, tuning| Some(Tuning { smem_spilling: true, ..tuning })) != text;
    }
    changed_any
}

fn read_row(bytes: &[u8]) -> bool {
    let Ok(stored) = serde_json::from_slice::<Stored<Row>>(bytes) else { return false };
    let row = stored.into_record();
    if let (Some(launch), Some(problem)) = (&row.launch, row.point.problem()) {
        let _ = launch.workload(&problem).map(|workload| workload.validate());
    }
    !tilespill_store::onset::all(&[row]).is_empty()
}

#[cfg(test)]
mod tests {
    use super::parse_all;
    use proptest::prelude::*;

    /// A good input for each parser.
    fn seeds() -> Vec<Vec<u8>> {
        let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let names = [
            "released/run/artifacts/869e21a8116dbc87519b.cubin",
            "released/second/tuned_waiting/kernels/5ed883e6b02e7192/module.fatbin",
            "released/run/artifacts/2206eb53271cd579913a.log",
            "ptx/recursion_stack.ptx",
            "ncu/ncu_details_metric_alone.csv",
            "released/small.toml",
            "released/baseline.json",
        ];
        names.map(|name| std::fs::read(fixtures.join(name)).unwrap()).into()
    }

    #[test]
    fn damaged_input_never_panics() {
        let config = ProptestConfig {
            cases: 150,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        for seed in seeds() {
            assert!(parse_all(&seed) > 0);
            let edits = prop::collection::vec((0..seed.len(), any::<u8>()), 0..12);
            proptest!(config.clone(), |(edits in edits, kept in prop::option::weighted(0.2, 0..seed.len()))| {
                let mut bytes = seed.clone();
                edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
                bytes.truncate(kept.unwrap_or(usize::MAX));
                parse_all(&bytes);
            });
        }
    }
}
