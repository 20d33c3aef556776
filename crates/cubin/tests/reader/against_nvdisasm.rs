use crate::common::build;
use std::collections::{BTreeSet, HashMap};
use tilespill_core::{build::ptxas::assemble, pattern, process, toolchain::Toolchain};
use tilespill_cubin::Cubin;
use tilespill_cubin::sass::{Space, Transfer};
use tilespill_ptx::setmaxnreg::Trade;

fn assembled(ptx: &str) -> (Vec<u8>, String) {
    let tools = Toolchain::for_tests();
    let (ptxas, target) = (tools.ptxas(None).unwrap(), "sm_90".parse().unwrap());
    assemble(tools, &ptxas, ptx.as_bytes(), target, &[]).unwrap().accepted().unwrap()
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
        assembled(include_str!("../../../../host/tests/fixtures/workloads/update.ptx")),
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
