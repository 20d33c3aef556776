//! The results of every front end's kernels, and of those that the first release stored.

use crate::common::Sandbox;
use crate::header;
use serde_json::Value;

const PARTS: &str = r#"part = [
    { motif = "unroll", axes = { size = 8, elements = 65536, trips = 33 } },
    { motif = "tile", axes = { size = 64, m = 512, n = 512, k = 128 } },
    { motif = "reduction", axes = { size = 1024, elements = 1048576 } },
    { motif = "softmax", frontends = ["triton", "ttir-tileir", "tileir"], axes = { size = 1024, elements = 1048576 } },
    { motif = "matmul", frontends = ["triton", "ttir-tileir", "tileir"], axes = { size = 64, m = 512, n = 512, k = 128, access = ["pointer", "descriptor"] } },
    { motif = "attention", frontends = ["triton", "ttir-tileir", "tileir"], axes = { size = 64, heads = 2, sequence = 512, access = ["pointer", "descriptor"] } },
]"#;

/// `TILESPILL_FRONT_ENDS` names a folder with a built run of these parts, for a GPU machine that lacks the compilers.
#[test]
#[ignore = "needs a GPU"]
fn every_front_end_computes_every_motif_that_it_has() {
    let sandbox = Sandbox::new();
    let built = std::env::var("TILESPILL_FRONT_ENDS").unwrap_or_else(|_| {
        let sweep = format!(
            "{}{PARTS}",
            header(&sandbox, "'rust', 'ptx', 'triton', 'ttir-tileir', 'tileir', 'cuda'")
        );
        sandbox.sweep("built", &sweep, "--no-gpu").exits(0);
        "built".into()
    });
    sandbox.run(&format!("measure {built} --out run")).exits(0);
    let rows = sandbox.rows("run");
    for row in &rows {
        assert!(row["status"] == "ok" && row["timing"]["max_error"].is_number(), "{row}");
    }
    for (frontend, points) in
        [("rust", 3), ("ptx", 3), ("triton", 8), ("ttir-tileir", 8), ("tileir", 8), ("cuda", 3)]
    {
        assert_eq!(rows.iter().filter(|row| row["frontend"] == frontend).count(), points, "{frontend}");
    }
}

/// `TILESPILL_ODD_SIZES` names a folder with a built run of the fixture, in the same way.
#[test]
#[ignore = "needs a GPU"]
fn the_kernels_for_one_thread_are_right_at_odd_sizes() {
    let sandbox = Sandbox::new();
    let built = std::env::var("TILESPILL_ODD_SIZES").unwrap_or_else(|_| {
        let sweep = std::fs::read_to_string(crate::fixture("odd_sizes.toml")).unwrap();
        sandbox.sweep("built", &sweep, &format!("--no-gpu --arch {}", crate::arch(&sandbox))).exits(0);
        "built".into()
    });
    sandbox.run(&format!("measure {built} --out run")).exits(0);
    for row in sandbox.rows("run") {
        assert!(row["status"] == "ok" && row["timing"]["max_error"].is_number(), "{row}");
    }
}

#[test]
#[ignore = "needs an sm_90 GPU"]
fn a_folder_of_the_first_release_is_measured_under_its_own_ids() {
    let sandbox = Sandbox::new();
    let released = crate::fixture("released/run").display().to_string();
    sandbox.run(&format!("measure {released} --out run")).exits(0);
    let ids = |rows: Vec<Value>| rows.into_iter().map(|row| row["id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids(sandbox.rows("run")), ids(sandbox.rows(&released)));
    assert!(sandbox.rows("run").iter().all(|row| row["timing"].is_object()));
}
