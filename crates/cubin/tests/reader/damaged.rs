use crate::common::build;
use tilespill_cubin::{Cubin, fatbin};

/// One compressed cubin for sm_90, as nvcc packs it.
fn fatbin_of(cubin: &[u8]) -> Vec<u8> {
    let packed = zstd::encode_all(cubin, 1).unwrap();
    let (length, unpacked) = (packed.len() as u64, cubin.len() as u64);
    let header =
        [0x0010_0001_BA55_ED50, 64 + length, 64 << 32 | 2, length, length, 90 << 32, 0, 0x8000, 0, unpacked];
    [header.map(u64::to_le_bytes).concat(), packed].concat()
}

#[test]
fn every_cut_of_a_binary_is_refused() {
    let (cubin, _) = build("triton", "reduction", "sm_90", &[("size", 4096), ("max_regs", 24)], None);
    let packed = fatbin_of(&cubin);
    assert_eq!(*fatbin::containers(&packed[..]).unwrap()[0].members[0].unpack().unwrap(), *cubin);
    for kept in (4..packed.len()).step_by(7) {
        assert!(
            fatbin::containers(&packed[..kept]).is_err() && Cubin::parse(&cubin[..kept]).is_err(),
            "{kept}"
        );
    }
}

/// The cut shows that they are found without unpacking the code.
#[test]
fn the_functions_are_named_by_the_first_half_of_any_releases_cubin() {
    for release in [None, Some("13.0.88"), Some("12.6.85")] {
        let (cubin, _) = build("ptx", "tile", "sm_90", &[("size", 32)], release);
        let name = Cubin::parse(&cubin).unwrap().kernels[0].name.to_string();
        let packed = fatbin_of(&cubin[..cubin.len() / 2]);
        let mut functions = fatbin::containers(&packed[..]).unwrap()[0].members[0].functions().unwrap();
        functions.dedup();
        assert_eq!(functions, [name], "{release:?}");
    }
}
