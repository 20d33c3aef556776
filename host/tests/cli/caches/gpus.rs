//! `inspect` on a cache, for its own GPU and for others.

use super::{OLDER, PINNED, builds, builds_by, cache_writer, files_named, installed, kernels, write_cache};
use crate::common::{Ran, Sandbox};
use serde_json::{Value, json};

#[test]
fn a_rebuild_is_the_build_that_triton_makes_of_the_source() {
    for release in [OLDER, PINNED] {
        let sandbox = Sandbox::new();
        let cases = "capped deep copy_tile";
        write_cache(&sandbox, "hopper", release, &format!("90 {cases}"));
        let cached = builds(&sandbox, "hopper");
        assert_eq!(cached.len(), 3);
        assert_eq!(builds(&sandbox, &format!("hopper --triton {release}")), cached, "{release}");
        // Ampere has no tensor descriptors, which Triton settles before there is TTIR.
        for sm in [80, 100] {
            let direct = format!("direct_{sm}");
            write_cache(&sandbox, &direct, release, &format!("{sm} {cases}"));
            // From one PTX of the product, the ptxas 12.9 of Triton 3.6 makes either of two codes for sm_100.
            let code = if (release, sm) == (OLDER, 100) { "ptx_digest" } else { "digest" };
            let rebuilt = builds_by(code, &sandbox, &format!("hopper --arch sm_{sm}"));
            assert_eq!(rebuilt, builds_by(code, &sandbox, &direct), "{release} sm_{sm}");
        }
    }
}

#[test]
fn a_cache_that_another_ptxas_assembled_is_built_with_that_one() {
    let sandbox = Sandbox::new();
    let ptxas = crate::nvidia(&sandbox, "ptxas");
    for sm in [89, 90, 100] {
        let mut as_inductor_does =
            cache_writer(&sandbox, &format!("on_{sm}"), OLDER, &format!("{sm} capped"));
        Ran::of(as_inductor_does.env("TRITON_PTXAS_PATH", &ptxas)).exits(0);
        let rebuilt = builds(&sandbox, &format!("on_89 --arch sm_{sm} --triton {OLDER}"));
        assert_eq!(rebuilt, builds(&sandbox, &format!("on_{sm}")), "sm_{sm}");
    }
    sandbox.run("inspect on_89 --arch sm_90").exits(0).says("by ptxas 13.5.79, and not by Triton's own");
}

#[test]
fn one_table_says_what_becomes_of_each_config() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 short long deep hopper_only");
    let table = sandbox.run("inspect cache --arch sm_100,sm_120").exits(0);
    let cells = |config: &str| {
        let row = table.stdout.lines().find(|line| line.ends_with(config)).expect(config);
        row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).skip(1).take(3).collect::<Vec<_>>()
    };
    assert_eq!(cells("config"), ["cached sm_90", "rebuilt sm_100", "rebuilt sm_120"]);
    assert_eq!(cells("num_warps=4 num_stages=3")[1..], ["does not compile (worse)"; 2]);
    assert_eq!(cells("num_stages=6 tiles=64x64x128")[2], "cannot launch: shared memory (worse)");
    assert!(cells("num_warps=1 num_stages=3 tiles=16384")[1].contains("collapses"));
    assert!(cells("tiles=1024").iter().all(|cell| cell.ends_with("100%")));
    table
        .says("from the cache's TTIR, by Triton 3.6.0 and ptxas 12.9")
        .says("as Triton specialised it for sm_90")
        .says("'wgmma.fence' not supported");

    let listed = kernels(&sandbox, "cache --arch sm_100,sm_120");
    assert_eq!(listed.len(), 8);
    let verdict = |name: &str, gpu: &str| {
        let kernel = listed.iter().find(|kernel| kernel["name"] == name && kernel["arch"] == gpu).unwrap();
        json!([kernel["rebuilt"]["compiles"], kernel["launches"], kernel["against_cached"]["worse"]])
    };
    assert_eq!(verdict("matmul", "sm_100"), json!([true, true, false]));
    assert_eq!(verdict("matmul", "sm_120"), json!([true, false, true]));
    assert_eq!(verdict("hopper_only", "sm_120"), json!([false, null, true]));
    sandbox.run("inspect cache --arch sm_100,sm_120 --top 1").exits(0).says("1 shown");
}

#[test]
fn too_much_tensor_memory_cannot_launch() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "100 three_products");
    sandbox
        .run("inspect cache --arch sm_103")
        .exits(0)
        .says("#1 sm_103: it will not launch: it needs 768 columns");
}

#[test]
fn configs_tell_the_builds_of_one_name_apart() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short short_two_stages centred capped");
    write_cache(&sandbox, "cache/a_second_device", PINNED, "90 short");
    let mut configs: Vec<Value> =
        kernels(&sandbox, "cache").iter().map(|kernel| kernel["config"].clone()).collect();
    configs.sort_by_key(Value::to_string);
    let config = |more: Value| {
        let mut all =
            json!({"num_ctas": 1, "num_stages": 3, "num_warps": 4, "tiles": ["1024"], "types": ["f32"]});
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        all
    };
    let mut expected = [
        config(json!({"num_stages": 2})),
        config(json!({"tt.reduce": 1})),
        config(json!({"tt.reduce": 2})),
        config(json!({"tiles": ["8192"], "maxnreg": 40, "ptx_options": "-O1"})),
    ];
    expected.sort_by_key(Value::to_string);
    assert_eq!(configs, expected);
    let table = sandbox.run("inspect cache").exits(0).says("num_warps=4 num_stages=2 tiles=1024");
    assert!(!table.stdout.contains("cache/"), "{}", table.stdout);
}

#[test]
fn a_cubin_for_the_gpu_is_read_and_not_built() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short");
    write_cache(&sandbox, "cache", PINNED, "100 short");
    let mut forms: Vec<String> = Vec::new();
    for kernel in kernels(&sandbox, "cache --arch sm_90,sm_100,sm_120") {
        forms.push(format!("{} {}", kernel["arch"].as_str().unwrap(), kernel["form"].as_str().unwrap()));
    }
    forms.sort();
    assert_eq!(forms, ["sm_100 cubin", "sm_120 rebuilt", "sm_90 cubin"]);

    let one_file = &files_named(&sandbox, "cache", "norm.cubin")[0];
    let from_the_file = builds(&sandbox, &format!("{} --arch sm_120", one_file.display()));
    assert_eq!(from_the_file, builds(&sandbox, "cache --arch sm_120"));
}

#[test]
fn a_gpu_with_no_answer_is_an_error() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short");
    std::fs::copy(&files_named(&sandbox, "cache", "norm.cubin")[0], sandbox.path("alone.cubin")).unwrap();
    sandbox.run("inspect alone.cubin --arch sm_100").exits(0).says("has no kernels that --arch");
    sandbox.run("inspect alone.cubin --arch sm_90,sm_100").exits(2).says("sm_90a").says("found for sm_100");
    sandbox
        .run("inspect cache --arch sm_100,sm_120 --kernel other")
        .exits(2)
        .says("no kernel was found for sm_100");
    let too_old = sandbox.run("inspect cache --arch sm_100 --assembler ptxas@12.6.85 --json").exits(2);
    assert_eq!(too_old.json()["kernels"][0]["rebuilt"]["compiles"], Value::Null);
    too_old.says("these compilers build nothing for sm_100");
    sandbox.run("inspect alone.cubin --triton 3.9.0").exits(2).says("no entry of a Triton cache");
    sandbox.run("inspect cache --triton latest").exits(2).says("such as 3.9.0");
}

#[test]
fn the_users_interpreter_serves_for_the_release_that_it_has() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 short");
    let packages = installed(&sandbox, OLDER);
    let body =
        format!("echo \"$@\" >> {:?}\nPYTHONPATH={packages:?} exec python3 -S \"$@\"", sandbox.path("calls"));
    crate::script(&sandbox, "own-python", &body);
    sandbox.run("inspect cache --arch sm_100 --python ./own-python").exits(0).says("by Triton 3.6.0");
    assert!(sandbox.read("calls").lines().any(|call| call.ends_with("from-ttir")));
    sandbox
        .run("inspect cache --triton 3.9.0 --python ./own-python")
        .exits(0)
        .says("--python has triton 3.6.0, so the published Triton 3.9.0 is used");
}

#[test]
fn opening_a_cache_runs_none_of_its_python() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short");
    let leaves_a_mark = format!("open({:?}, 'w')", sandbox.path("ran"));
    let beside_the_entry = files_named(&sandbox, "cache", "norm.ttir")[0].with_extension("py");
    std::fs::write(beside_the_entry, &leaves_a_mark).unwrap();
    for name in ["write_cache.py", "triton.py", "cache/triton.py"] {
        sandbox.write(name, &leaves_a_mark);
    }
    // The TTIR names this sandbox's source file, so no stored build serves.
    assert_eq!(builds(&sandbox, "cache --arch sm_120").len(), 1);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_rebuild_that_is_cached_starts_no_program() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", OLDER, "90 short");
    let first = sandbox.run("inspect cache --arch sm_100").exits(0);
    // With nowhere to put its temporary files, no ptxas is asked anything either.
    let nothing_to_start = [("PATH", "/nowhere"), ("TMPDIR", "/nowhere")];
    let again = Ran::of(sandbox.command("inspect cache --arch sm_100").envs(nothing_to_start)).exits(0);
    assert_eq!((again.stdout, again.stderr), (first.stdout, String::new()));
}
