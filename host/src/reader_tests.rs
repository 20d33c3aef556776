//! The reader against NVIDIA's own tools, on real cubins.

use crate::assemble::assemble;
use crate::base::{process, text::pattern};
use crate::frontend::interface::{Compiled, Context, Order};
use crate::motif::{self, params::Params, params::Value};
use crate::occupancy::SMS;
use crate::run::predict;
use crate::tool_output::ptxas_log;
use crate::{frontend, toolchain::Toolchain};
use proptest::prelude::*;
use std::collections::{BTreeSet, HashMap};
use tilespill_cubin::sass::{Space, Transfer};
use tilespill_cubin::{Cubin, Kernel, Origin, Traffic, Unmarked, fatbin, flow::Flow};
use tilespill_ptx::setmaxnreg::Trade;

fn local_spills(kernel: &Kernel<'_>) -> Option<Traffic> {
    kernel.body.spills.as_ref().ok().map(|spills| Traffic::to(Space::Local, spills))
}

/// A motif's cubin and ptxas's log, through the given front end.
fn build(
    frontend: &str,
    motif: &str,
    arch: &str,
    axes: &[(&str, i64)],
    release: Option<&str>,
) -> (Vec<u8>, String) {
    let tools = Toolchain::for_tests();
    let value = |axis: &str, number| match axis {
        "smem_spilling" | "ftz" => Value::Flag(true),
        "access" => Value::Word("descriptor".into()),
        _ => Value::Number(number),
    };
    let params = [("min_blocks", 1)]
        .iter()
        .chain(axes)
        .fold(Params::default(), |all, (axis, number)| all.with(axis, value(axis, *number)));
    let problem = motif::problem(motif, &params);
    let (arch, tables) = (arch.parse().unwrap(), Default::default());
    let order = Order { motif, problem: problem.as_ref(), params: &params, arch, tables: &tables };
    match frontend::find(frontend).unwrap().emit(&Context::new(tools), &order).unwrap().compiled {
        Compiled::Cubin(cubin) => (cubin, String::new()),
        Compiled::Ptx { text, target, ptxas_flags } => {
            assemble(tools, &tools.ptxas(release).unwrap(), text.as_bytes(), target, &ptxas_flags)
                .unwrap()
                .accepted()
                .unwrap()
        }
    }
}

fn assembled(ptx: &str) -> (Vec<u8>, String) {
    let tools = Toolchain::for_tests();
    let (ptxas, target) = (tools.ptxas(None).unwrap(), "sm_90".parse().unwrap());
    assemble(tools, &ptxas, ptx.as_bytes(), target, &[]).unwrap().accepted().unwrap()
}

#[test]
fn figures_match_ptxas_on_every_target() {
    let plain = SMS.iter().map(|sm| format!("sm_{}", sm.sm));
    for target in plain.chain(["sm_90a", "sm_100a", "sm_100f", "sm_121f"].map(String::from)) {
        let (bytes, log) = build("ptx", "tile", &target, &[("size", 32), ("max_regs", 48)], None);
        let (cubin, reported) = (Cubin::parse(&bytes).unwrap(), ptxas_log::parse(&log).remove(0));
        let (kernel, frame) = (&cubin.kernels[0], reported.frame.unwrap());
        let usage = reported.usage.unwrap();
        assert!(frame.spills.unwrap().store_bytes > 0, "{target}");
        assert_eq!(cubin.target.to_string(), target);
        assert_eq!(
            (kernel.registers, kernel.frame_bytes, local_spills(kernel)),
            (48, frame.stack_bytes, frame.spills),
            "{target}"
        );
        assert_eq!(
            (kernel.static_shared_bytes, kernel.barriers, kernel.threads()),
            (usage.shared_bytes, 1, Some(128)),
            "{target}"
        );
        assert_eq!((kernel.origin, &kernel.parameter_bytes[..]), (Origin::Ptx, &[8, 8, 8, 4, 4, 4][..]));
    }
}

#[test]
fn old_releases_mark_spills_or_say_unknown() {
    for (release, marks) in [("12.4.131", false), ("12.6.85", true), ("13.0.88", true)] {
        let (bytes, log) =
            build("ptx", "reduction", "sm_90a", &[("size", 8192), ("max_regs", 48)], Some(release));
        let (cubin, frame) = (Cubin::parse(&bytes).unwrap(), ptxas_log::parse(&log)[0].frame.unwrap());
        assert_eq!(local_spills(&cubin.kernels[0]), frame.spills.filter(|_| marks), "{release}");
        assert_eq!(
            (cubin.target.to_string(), cubin.kernels[0].static_shared_bytes),
            ("sm_90a".into(), 256),
            "{release}"
        );
        assert!(release.starts_with(&cubin.assembler_version.unwrap()));
    }
}

#[test]
fn marks_that_ptxas_lost_are_recovered() {
    let (bytes, log) = build("ptx", "tile", "sm_90", &[("size", 256), ("max_regs", 32)], None);
    let (cubin, frame) = (Cubin::parse(&bytes).unwrap(), ptxas_log::parse(&log)[0].frame.unwrap());
    let kernel = &cubin.kernels[0];
    assert!(kernel.body.spills.as_ref().unwrap().len() > 8192);
    assert_eq!(local_spills(kernel), frame.spills);
}

#[test]
fn a_mark_of_an_unknown_kind_makes_the_spills_unknown() {
    const SPILL: u32 = 1;
    let (mut bytes, _) = build("ptx", "tile", "sm_90", &[("size", 32), ("max_regs", 48)], None);
    let spills = |bytes: &[u8]| Cubin::parse(bytes).unwrap().kernels.remove(0).body.spills;
    let mark = [SPILL, spills(&bytes).unwrap()[0].offset].map(u32::to_le_bytes).concat();
    let at = bytes.windows(mark.len()).position(|window| window == mark).unwrap();
    bytes[at] = 7;
    assert!(matches!(spills(&bytes), Err(Unmarked::UnknownKind(7))));
}

#[test]
fn decoding_matches_nvdisasm() {
    let cubins = [
        build("ptx", "unroll", "sm_75", &[("size", 280)], None),
        build("ptx", "unroll", "sm_86", &[("size", 280), ("ftz", 1)], None),
        build(
            "ptx",
            "reduction",
            "sm_120",
            &[("size", 16384), ("min_blocks", 4), ("smem_spilling", 1)],
            None,
        ),
        build("triton", "reduction", "sm_100", &[("size", 4096), ("ftz", 1)], None),
        build("triton", "unroll", "sm_100", &[("size", 8)], None),
        build("triton", "matmul", "sm_120", &[("size", 32)], None),
        build("tileir", "matmul", "sm_90", &[("size", 128), ("access", 1)], None),
        assembled(include_str!("../tests/fixtures/workloads/update.ptx")),
    ];
    let mut seen = BTreeSet::new();
    for (bytes, _) in cubins {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        let listing = process::ask(
            std::process::Command::new(Toolchain::for_tests().nvdisasm().unwrap()).arg("-c").arg(file.path()),
            Toolchain::for_tests().compile_limit(),
        )
        .unwrap();
        let hex = |digits: &str| u32::from_str_radix(digits, 16).unwrap();
        let labels: HashMap<_, _> = pattern!(r"(\.L_x_\d+):\s+/\*(\w+)\*/")
            .captures_iter(&listing)
            .map(|found| (found[1].to_owned(), hex(&found[2])))
            .collect();
        let cubin = Cubin::parse(&bytes).unwrap();
        let kernel = &cubin.kernels[0];
        for line in pattern!(r"/\*([0-9a-f]{4,})\*/ +(@\S+ )?([A-Z0-9_]+)(\S*)(.*)").captures_iter(&listing) {
            let (offset, name, text) = (hex(&line[1]), &line[3], &line[0]);
            let ours = kernel.body.code.at(offset).unwrap();
            let spill = kernel.body.spills.iter().flatten().find(|spill| spill.offset == offset);
            assert_eq!(
                spill.is_some(),
                text.contains("SpillRefill") && kernel.body.range.contains(&offset),
                "{text}"
            );
            seen.extend(spill.map(|spill| {
                if spill.space == Space::Shared { "shared spill".to_owned() } else { "local spill".into() }
            }));
            seen.insert(name.to_owned());
            assert_eq!(
                ours.products(),
                ["FMUL", "FFMA", "FMUL2", "FFMA2"]
                    .iter()
                    .position(|known| *known == name)
                    .map_or(0, |at| 1 + at as u32 / 2),
                "{text}"
            );
            assert!(
                ours.flushes_to_zero().is_none_or(|flushes| flushes == line[4].contains(".FTZ")),
                "{text}"
            );
            let kinds = [
                ours.is_matrix_product(),
                ours.uses_mbarrier(),
                ours.loads_through_tma(),
                ours.register_trade().is_some(),
            ];
            assert_eq!(
                kinds,
                [
                    name == "HMMA" || name == "HGMMA",
                    name == "SYNCS" && !line[4].contains(".EXCH") && !line[4].contains(".CCTL"),
                    name == "UTMALDG",
                    name == "USETMAXREG"
                ],
                "{text}"
            );
            if let Some(trade) = ours.register_trade() {
                let count = hex(&pattern!(r"0x([0-9a-f]+)").captures(&line[5]).unwrap()[1]);
                let raises = line[4].contains("TRY_ALLOC");
                assert_eq!(
                    trade,
                    if raises { Trade::RaiseTo(count) } else { Trade::LowerTo(count) },
                    "{text}"
                );
            }
            let space = match name {
                "LDL" | "STL" => Some(Space::Local),
                "LDS" | "STS" => Some(Space::Shared),
                "LD" | "ST" => Some(Space::Generic),
                _ => None,
            };
            assert_eq!(kernel.body.code.access_at(offset).map(|access| access.space), space, "{text}");
            if let Some(target) = pattern!(r"`\((\S+)\)")
                .captures(text)
                .and_then(|label| labels.get(&label[1]))
                .filter(|_| name == "BRA")
            {
                let always = line.get(2).is_none() && !line[5].contains(',');
                assert_eq!(ours.transfer(offset), Some((Transfer::Branch(*target), always)), "{text}");
            }
        }
    }
    for wanted in [
        "local spill",
        "shared spill",
        "BRA",
        "LD",
        "ST",
        "FFMA2",
        "FADD2",
        "HMMA",
        "HGMMA",
        "SYNCS",
        "UTMALDG",
        "USETMAXREG",
    ] {
        assert!(seen.contains(wanted), "nothing exercised {wanted}");
    }
}

/// The main loop must hold each of the motif's products once, and no local array may hold its values.
#[test]
fn no_compiler_removed_or_multiplied_the_work() {
    for (frontend, arch) in ["rust", "ptx"]
        .into_iter()
        .flat_map(|frontend| ["sm_75", "sm_90", "sm_100"].map(|arch| (frontend, arch)))
    {
        for (motif, size, in_loop) in
            [("unroll", 7, 7), ("unroll", 300, 300), ("tile", 24, 24 * 16), ("reduction", 36864, 0)]
        {
            let (bytes, _) = build(frontend, motif, arch, &[("size", size)], None);
            let cubin = Cubin::parse(&bytes).unwrap();
            let (kernel, case) = (&cubin.kernels[0], format!("{frontend} {motif} {size} {arch}"));
            let flow = Flow::of(&kernel.body);
            let products = |depth| {
                kernel
                    .body
                    .instructions()
                    .filter(|(at, _)| flow.depth_at(*at) == depth)
                    .map(|(_, found)| found.products())
                    .sum::<u32>()
            };
            assert_eq!(products(1), in_loop, "{case}");
            assert!(kernel.body.other_local_accesses().is_empty(), "{case}");
            // A square and a scaling for each of a thread's 288 elements.
            assert!(motif != "reduction" || (576..600).contains(&products(0)), "{case}: {}", products(0));
        }
    }
}

/// The counts are Nsight Compute's, from an H100.
#[test]
fn predictions_match_executed_counts() {
    let cases: [(_, _, &[(&str, i64)], u64); 5] = [
        ("ptx", "unroll", &[("size", 288), ("smem_spilling", 1)], 2_286_024_576),
        ("ptx", "reduction", &[("size", 32768)], 1_556_480),
        ("rust", "tile", &[("size", 64), ("max_regs", 128)], 16_842_752),
        ("tileir", "tile", &[("size", 64)], 680_230_912),
        ("tileir", "matmul", &[("size", 256), ("access", 1)], 45_473_792),
    ];
    for (frontend, motif, axes, executed) in cases {
        let (bytes, _) = build(frontend, motif, "sm_90", axes, None);
        let cubin = Cubin::parse(&bytes).unwrap();
        let problem = motif::problem(motif, &Params::default().with_size(axes[0].1 as u32)).unwrap();
        let warps = predict::worker_warps(&cubin.kernels[0], &problem, cubin.kernels[0].threads().unwrap());
        let predicted = predict::Runs::of(&cubin.kernels[0], &problem, warps).spill_instructions().unwrap();
        assert!(predicted.abs_diff(executed) * 1000 < executed, "{frontend} {motif}: {predicted}");
    }
}

/// A good input for each parser.
fn seeds() -> Vec<Vec<u8>> {
    let (cubin, log) = build("triton", "reduction", "sm_90", &[("size", 4096), ("max_regs", 24)], None);
    let packed = zstd::encode_all(&cubin[..], 1).unwrap();
    let words = |values: &[u64]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let length = packed.len() as u64;
    let fatbin = [
        words(&[
            0x0010_0001_BA55_ED50,
            64 + length,
            64 << 32 | 2,
            length,
            length,
            90 << 32,
            0,
            0x8000,
            0,
            cubin.len() as u64,
        ]),
        packed,
    ]
    .concat();
    let texts = [
        &log,
        include_str!("../tests/fixtures/ptx/recursion_stack.ptx"),
        include_str!("../tests/fixtures/ncu/ncu_details_metric_alone.csv"),
        tilespill_sweeps::ALL[0].1,
        include_str!("../tests/fixtures/released/baseline.json"),
    ];
    [cubin, fatbin].into_iter().chain(texts.map(Vec::from)).collect()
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
        assert!(crate::fuzz::parse_all(&seed) > 0);
        let edits = prop::collection::vec((0..seed.len(), any::<u8>()), 0..12);
        proptest!(config.clone(), |(edits in edits, kept in prop::option::weighted(0.2, 0..seed.len()))| {
            let mut bytes = seed.clone();
            edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(kept.unwrap_or(usize::MAX));
            crate::fuzz::parse_all(&bytes);
        });
    }
}

#[test]
fn every_cut_of_a_binary_is_refused() {
    let seeds = seeds();
    for kept in (4..seeds[1].len()).step_by(7) {
        assert!(
            fatbin::containers(&seeds[1][..kept]).is_err() && Cubin::parse(&seeds[0][..kept]).is_err(),
            "{kept}"
        );
    }
}
