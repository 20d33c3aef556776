use crate::common::build;
use tilespill_core::{occupancy::SMS, tool_output::ptxas_log};
use tilespill_cubin::{Cubin, Kernel, Origin, Traffic, Unmarked, sass::Space};

fn local_spills(kernel: &Kernel<'_>) -> Option<Traffic> {
    kernel.body.spills.as_ref().ok().map(|spills| Traffic::to(Space::Local, spills))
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
