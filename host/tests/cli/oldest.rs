//! The oldest Triton, cuTile and tileiras that `--python` takes.

use crate::common::{Ran, Sandbox};
use crate::script;
use std::path::Path;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");
const MOTIFS: &str =
    "archs = 100\npart = [{ motif = 'unroll', axes.size = 8 }, { motif = 'softmax', axes.size = 1024 }]";
const TILEIRAS_13_2: &str = "nvidia-cuda-tileiras==13.2.86 nvidia-cuda-nvcc==13.2.86 nvidia-nvvm==13.2.86";

/// Gives the sandbox a `./python` that has only these packages, which are fetched once.
fn with_packages(name: &str, packages: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.exists() {
        let partial = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut pip =
            sandbox.program("python3", &format!("-m pip install --quiet --no-deps {packages} --target"));
        Ran::of(pip.arg(partial.path())).exits(0);
        std::fs::rename(partial.keep(), &folder).unwrap();
    }
    script(&sandbox, "python", &format!("PYTHONPATH='{}' exec python3 -S \"$@\"", folder.display()));
    sandbox
}

fn sweep_example(sandbox: &Sandbox, example: &str) -> Ran {
    let mut sweep = sandbox.command("sweep --python ./python --no-gpu --arch sm_100 --out run");
    Ran::of(sweep.arg(format!("{EXAMPLES}/{example}")))
}

#[test]
fn cutile_1_3_with_tileiras_13_2_builds_sources_and_motifs_that_are_read_as_tile_ir() {
    let sandbox =
        with_packages("cutile-1.3", &format!("cuda-tile==1.3.0 typing-extensions==4.16.0 {TILEIRAS_13_2}"));
    sweep_example(&sandbox, "cutile/norm.toml").exits(0);
    sandbox
        .sweep("motifs", &format!("frontends = 'tileir'\n{MOTIFS}"), "--python ./python --no-gpu")
        .exits(0);
    let rows = [sandbox.rows("run"), sandbox.rows("motifs")].concat();
    assert!(rows.len() == 4 && rows.iter().all(|row| row["origin"] == "tileir"), "{rows:?}");

    let spilling = rows.iter().find(|row| row["spill_store_bytes"] != 0).unwrap()["cubin"].as_str().unwrap();
    let advice = sandbox.run(&format!("advise run/{spilling} --try-ptxas none")).exits(0).stdout;
    assert!(!advice.contains("launch with") && !advice.contains("TRITON"), "{advice}");
}

#[test]
fn triton_3_4_builds_sources_and_motifs() {
    let sandbox = with_packages("triton-3.4", "triton==3.4.0 setuptools");
    sweep_example(&sandbox, "triton/matmul.toml");
    assert!(sandbox.rows("run").iter().any(|row| row["status"] == "ok"));
    sandbox
        .sweep("motifs", &format!("frontends = 'triton'\n{MOTIFS}"), "--python ./python --no-gpu")
        .exits(0);
    assert_eq!(sandbox.rows("motifs")[0]["compiler"], "triton 3.4.0");
}

#[test]
fn an_older_release_is_named_and_the_source_is_not_blamed() {
    let sandbox = with_packages("cutile-1.2", "cuda-tile==1.2.0");
    let ran = sweep_example(&sandbox, "cutile/norm.toml").exits(2).says("the oldest that works is 1.3");
    assert!(!ran.stderr.contains("mend the source"), "{}", ran.stderr);
}
