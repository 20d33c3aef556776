use crate::common::{Ran, Sandbox};
use crate::{script, tools};
use serde_json::{Value, json};

#[test]
fn triton_and_tile_ir_build_every_motif() {
    let sandbox = Sandbox::new();
    let sweep = "frontends = ['triton', 'ttir-tileir', 'tileir', 'triton-tileir']\narchs = ['sm_90', 'sm_100']\npart = [
        { motif = 'unroll', axes.size = 24 },
        { motif = 'tile', axes.size = 16 },
        { motif = 'matmul', axes = { size = 128, access = ['pointer', 'descriptor'] } },
        { motif = 'reduction', axes = { size = [4096, 5000], num_ctas = [1, 2] } },
        { motif = 'softmax', axes.size = 4096 },
        { motif = 'attention', axes = { size = 32, head_dim = 64, access = ['pointer', 'descriptor'] } }]";
    sandbox.sweep("run", sweep, "--no-gpu --table").exits(0).says("Triton-to-tile-IR").says("255*");
    let rows = sandbox.rows("run");
    for row in rows.clone() {
        let frontend = row["frontend"].as_str().unwrap();
        if row["params"]["size"] == 5000 || frontend == "triton-tileir" {
            assert_eq!(
                row["status"],
                if row["params"]["size"] == 5000 { "unsupported" } else { "unavailable" }
            );
            continue;
        }
        let (origin, flag) =
            if frontend == "triton" { ("ptx", "--regAllocOptLevel=2") } else { ("tileir", "-O3") };
        assert_eq!(
            (&row["status"], &row["origin"], &row["warnings"]),
            (&json!("ok"), &json!(origin), &json!([])),
            "{row}"
        );
        assert!(
            row["launch"].is_object() && row["flags"].as_array().unwrap().contains(&json!(flag)),
            "{row}"
        );
        assert_eq!(
            (&row["assembler_version"], row["target"].as_str().unwrap().trim_end_matches('a')),
            (&json!("13.5.79"), row["arch"].as_str().unwrap())
        );
        if frontend == "triton" {
            assert_eq!(row["launch"]["cluster"], row["params"]["num_ctas"]);
            assert!(!sandbox.artifact("run", &row, "ptx").contains("tf32"));
        }
        if frontend == "ttir-tileir" {
            let shares_its_ttir =
                |other: &Value| other["frontend"] == "triton" && other["ttir_hash"] == row["ttir_hash"];
            assert!(row["ttir_hash"].is_string() && rows.iter().any(shares_its_ttir), "{row}");
        }
    }
}

#[test]
fn each_math_mode_is_confirmed_in_the_code_and_gives_other_code() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'reduction'\nfrontends = ['rust', 'ptx', 'rust-nvvm', 'triton', 'tileir', 'cuda']\narchs = 100\naxes = { size = 4096, approx = [false, true], ftz = [false, true] }";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    let rows = sandbox.rows("run");
    assert!(rows.iter().all(|row| row["status"] == "ok" && row["warnings"] == json!([])), "{rows:?}");
    let distinct: std::collections::BTreeSet<_> =
        rows.iter().map(|row| (row["frontend"].as_str(), row["cubin"].as_str())).collect();
    assert_eq!(distinct.len(), 24);
}

#[test]
fn libnvvm_builds_the_rust_kernels_for_blackwell_alone() {
    let sandbox = Sandbox::new();
    let sweep = "frontends = 'rust-nvvm'\narchs = [90, 120]\npart = [{ motif = 'unroll', axes.size = 64 }, { motif = 'tile', axes.size = 16 }, { motif = 'matmul', axes.size = 64 }]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0).says("3 points unsupported");
    let built: Vec<_> = sandbox.rows("run").into_iter().filter(|row| row["status"] == "ok").collect();
    assert!(
        built.len() == 3
            && built.iter().all(|row| sandbox.artifact("run", row, "ptx").contains("NVIDIA NVVM Compiler"))
    );
}

#[test]
fn the_cuda_twins_spill_where_the_rust_kernels_do() {
    let sandbox = Sandbox::new();
    let sweep = "frontends = ['rust', 'cuda']\narchs = [75, 100]\npart = [
        { motif = 'unroll', axes.size = [64, 288] },
        { motif = 'tile', axes = { size = [16, 64], max_regs = 80 } },
        { motif = 'reduction', axes.size = [4096, 36864] }]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    for row in sandbox.rows("run") {
        assert!(
            row["status"] == "ok" && row["warnings"] == json!([]) && row["workload"].is_string(),
            "{row}"
        );
    }
    let onsets: Vec<serde_json::Value> = serde_json::from_str(&sandbox.read("run/onsets.json")).unwrap();
    assert_eq!(onsets.len(), 12);
    assert!(onsets.iter().all(|onset| onset["state"] == "found"), "{onsets:?}");
}

#[test]
fn rolled_and_steps_change_the_work_of_a_pass_alike_in_each_twin() {
    let sandbox = Sandbox::new();
    let sweep = "frontends = ['rust', 'ptx', 'cuda']\narchs = 90\npart = [
        { motif = 'unroll', axes = { size = 20, steps = [1, 4] } },
        { motif = 'tile', axes = { size = 32, rolled = [false, true] } }]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0);
    for row in sandbox.rows("run") {
        let params = &row["params"];
        let expected = match params["steps"].as_u64() {
            Some(steps) => 20 * steps,
            None if params["rolled"] == true => 32 * 4,
            None => 32 * 16,
        };
        assert_eq!(
            sandbox.artifact("run", &row, "ptx").matches("fma.rn.f32").count() as u64,
            expected,
            "{row}"
        );
    }
}

/// An interpreter with stock Triton, after `setup` has run.
fn stock_triton(sandbox: &Sandbox) -> String {
    sandbox.run("setup --frontend triton --assembler ptxas").exits(0);
    let folders = std::fs::read_dir(tools(sandbox)).unwrap().map(|entry| entry.unwrap().path());
    // The cache may hold other releases too.
    let triton = folders.into_iter().find(|folder| folder.join("triton-3.9.0.dist-info").is_dir()).unwrap();
    format!("PYTHONPATH={} exec python3 \"$@\"", triton.display())
}

const TILE_IR: &str = "motif = 'reduction'\nfrontends = 'triton-tileir'\narchs = 90\naxes = { size = 4096, approx = true, occupancy_hint = 2 }";

#[test]
fn stock_triton_is_not_taken_for_the_tile_ir_build() {
    let sandbox = Sandbox::new();
    script(&sandbox, "python", &stock_triton(&sandbox));
    sandbox.sweep("run", TILE_IR, "--no-gpu --python ./python").exits(0).says("has no Tile IR back end");
    sandbox.run("sweep run.toml --out own --no-gpu --python ./python --frontend triton").exits(0);
    assert_eq!(sandbox.rows("own")[0]["status"], "ok");
}

/// Some builds of Triton's Tile IR back end fall back to PTX without a word. This stands in for one.
#[test]
fn a_ptx_cubin_in_a_tile_ir_points_place_is_mislabelled() {
    let sandbox = Sandbox::new();
    sandbox.sweep("real", &TILE_IR.replace("triton-tileir", "triton"), "--no-gpu").exits(0);
    let cubin = sandbox.path("real").join(sandbox.rows("real")[0]["cubin"].as_str().unwrap());
    let worker = format!(
        r#"[ "$3" = --version ] && echo fallback 1 && exit
        while read -r request; do
            echo "$ENABLE_TILE $TILEIR_ENABLE_APPROX $TILEIR_ENABLE_FTZ $request" > {0}
            cp {1} "$TMPDIR/output"; echo '{{"Ok": {{"symbol": "reduction", "flags": []}}}}'
        done"#,
        sandbox.path("asked").display(),
        cubin.display(),
    );
    script(&sandbox, "python", &worker);
    sandbox
        .sweep("run", TILE_IR, "--no-gpu --triton-tileir-python ./python")
        .exits(1)
        .says("1 point mislabelled");
    let row = &sandbox.rows("run")[0];
    assert_eq!(
        (&row["origin"], &row["registers"], &row["compiler"]),
        (&json!("ptx"), &json!(null), &json!("fallback 1"))
    );
    assert!(!sandbox.path("run/plots").exists() && sandbox.read("run/onsets.json").contains("unknown"));
    assert!(
        sandbox.read("asked").starts_with("1 1 0 ") && sandbox.read("asked").contains(r#""occupancy":2"#)
    );
}

#[test]
fn our_ptxas_with_tritons_flags_gives_tritons_own_cubin() {
    let sandbox = Sandbox::new();
    script(&sandbox, "python", &stock_triton(&sandbox));
    sandbox
        .sweep("run", "motif = 'reduction'\nfrontends = 'triton'\narchs = 90\naxes.size = 32768", "--no-gpu")
        .exits(0);
    let program = "import triton, triton_compile as c
request = dict(motif='reduction', scalars=[], arrays=[dict(element='f32')] * 2, constants=dict(SIZE=32768, APPROX=False, DESCRIPTOR=False))
triton.compile(c.source(request), target=c.GPUTarget('cuda', 90, 32), options=dict(enable_fp_fusion=True, ptx_version=90))";
    let mut python = sandbox.program(sandbox.path("python"), "-B -c");
    python.arg(program).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels-gpu/python"));
    Ran::of(
        python
            .env("TRITON_CACHE_DIR", sandbox.path("cache"))
            .env("TRITON_PTXAS_BLACKWELL_PATH", crate::nvidia(&sandbox, "ptxas")),
    )
    .exits(0);
    // That is also a real Triton cache, for `inspect` to read.
    let (kernels, row) =
        (sandbox.run("inspect cache --json").exits(0).json()["kernels"].clone(), &sandbox.rows("run")[0]);
    assert_eq!(kernels.as_array().unwrap().len(), 1);
    for field in ["registers", "spill_store_bytes", "spill_load_bytes", "shared_bytes", "occupancy"] {
        assert_eq!(kernels[0][field], row[field], "{field}");
    }
    sandbox.run("inspect cache").says("triton_kernels.py:");
}

#[test]
fn the_rust_motifs_build_at_odd_sizes_with_no_barrier_or_shuffle_copied() {
    let sandbox = Sandbox::new();
    let odd_sizes = std::fs::read_to_string(crate::fixture("odd_sizes.toml")).unwrap();
    let sweep = format!(
        "{odd_sizes}\n[[part]]\nmotif = 'reduction'\naxes.size = [1024, 32768]\n[[part]]\nmotif = 'softmax'\naxes.size = [1536, 32768]\n"
    );
    sandbox.sweep("run", &sweep, "--no-gpu --frontend rust").exits(0);
    for row in sandbox.rows("run") {
        let ptx = sandbox.artifact("run", &row, "ptx");
        let wanted = match row["motif"].as_str().unwrap() {
            "matmul" => [3, 0],
            "reduction" | "softmax" => [2, 14],
            "tile" => [1, 0],
            _ => [0, 0],
        };
        assert_eq!(["bar.sync", "shfl.sync"].map(|name| ptx.matches(name).count()), wanted, "{row}");
    }
}

/// The motif is compiled without Triton's coalescing pass, and a user's source with it.
#[test]
fn tritons_unroll_has_the_code_that_all_its_passes_give() {
    let sandbox = Sandbox::new();
    let chains = std::fs::read_to_string(crate::fixture("../../../kernels-gpu/python/chains.py")).unwrap();
    sandbox.write("chains.py", chains);
    sandbox.write("theirs.py", "import chains\nunroll = chains.unroll(chains.TRITON, 40)\n");
    let common = "frontends = ['triton']\narchs = ['sm_90', 'sm_100', 'sm_120']\n";
    sandbox.sweep("motif", &format!("{common}motif = 'unroll'\naxes.size = 40"), "--no-gpu").exits(0);
    let source =
        "motif = 'theirs'\naxes.size = 128\n[source]\nfile = 'theirs.py'\nkernel = 'unroll'\nsize = 'THREADS'
        constants = { DESCRIPTOR = false }
        signature = { x = '*fp32', y = '*fp32', a = 'fp32', b = 'fp32', trips = 'i32:16' }";
    sandbox.sweep("source", &format!("{common}{source}"), "--no-gpu").exits(0);
    let digests =
        |run| Vec::from_iter(sandbox.rows(run).iter().map(|row| row["digest"].as_str().unwrap().to_owned()));
    assert_eq!(digests("motif"), digests("source"));
}
