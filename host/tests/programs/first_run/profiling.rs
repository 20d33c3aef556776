use super::{B200, machine_with, with_ncu};
use crate::rig::{Rig, assert_says, number};

const SPILLS: &str = "sass__inst_executed_register_spilling";

fn swept(rig: Rig) -> Rig {
    let sweep = "motif = 'reduction'\nfrontends = 'ptx'\narchs = 100\naxes = { size = 32768, threads = [128, 256, 512] }";
    rig.sandbox.write("s.toml", sweep);
    rig.run("sweep s.toml --out s").exits(0);
    with_ncu(rig)
}

#[test]
fn a_point_that_ncu_overlooks_costs_only_its_own_profile() {
    let rig = swept(machine_with(&B200)).with("STAND_IN_NCU_OVERLOOKS", "reduction threads=256");
    rig.run("profile s").exits(1).says("was not profiled");
    for row in rig.sandbox.rows("s") {
        match row["threads"].as_u64().unwrap() {
            128 => assert!(number(&row["profile"][SPILLS]) > 0.0),
            256 => assert_says(&row["unknown"]["profile"], "reported nothing of its launch"),
            _ => assert_eq!(row["profile"][SPILLS], 0.0),
        }
    }
    rig.run("report s").exits(0);
}

#[test]
fn a_release_that_counts_no_spills_says_so() {
    let rig = swept(machine_with(&B200)).with("STAND_IN_NCU_VERSION", "2025.1.1.0");
    rig.run("profile s").exits(0).says("2025.1 does not count spills");
    assert_says(&rig.sandbox.rows("s")[0]["unknown"][format!("profile.{SPILLS}")], "2025.3 and later do");
}
