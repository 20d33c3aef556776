//! The motifs' machine code does the work that they state.

mod common;

use common::build;
use tilespill_cubin::Cubin;
use tilespill_motifs::params::Params;
use tilespill_store::predict;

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
            let flow = kernel.body.flow();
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
    let cases: [(_, _, &[(&str, i64)], u64); 7] = [
        ("ptx", "unroll", &[("size", 288), ("smem_spilling", 1)], 2_286_024_576),
        ("ptx", "reduction", &[("size", 32768)], 1_556_480),
        ("rust", "tile", &[("size", 64), ("max_regs", 128)], 16_842_752),
        ("tileir", "tile", &[("size", 64)], 663_257_088),
        ("tileir", "matmul", &[("size", 256), ("access", 1)], 45_473_792),
        // One warpgroup has the main loop, and another the epilogue.
        ("ttir-tileir", "matmul", &[("size", 256), ("access", 1)], 58_982_400),
        ("ttir-tileir", "attention", &[("size", 128), ("access", 1)], 42_897_920),
    ];
    for (frontend, motif, axes, executed) in cases {
        let (bytes, _) = build(frontend, motif, "sm_90", axes, None);
        let cubin = Cubin::parse(&bytes).unwrap();
        let problem =
            tilespill_motifs::problem(motif, &Params::default().with_size(axes[0].1 as u32)).unwrap();
        let warps = predict::worker_warps(&cubin.kernels[0], &problem, cubin.kernels[0].threads().unwrap());
        let predicted = predict::Runs::of(&cubin.kernels[0], &problem, warps).spill_instructions().unwrap();
        assert!(predicted.abs_diff(executed) * 1000 < executed, "{frontend} {motif}: {predicted}");
    }
}
