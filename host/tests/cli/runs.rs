//! Sweeps and run folders never pass off what is unknown, unfinished or broken as whole and well.

use crate::common::{Ran, Sandbox};
use crate::{SMALL, fixture, nvidia, script, tools};
use serde_json::Value;

/// A sweep of one PTX file through the user's own command.
fn of_file(sandbox: &Sandbox, file: &str, arch: &str, more: &str) -> String {
    sandbox.write("kernel.ptx", std::fs::read(fixture(file)).unwrap());
    format!(
        "motif = 'own'\nfrontends = ['command']\narchs = ['{arch}']\naxes = {{ size = 8, threads = 128 }}\n\
         [command]\nrun = ['cat', 'kernel.ptx']\n{more}"
    )
}

fn first_onset(sandbox: &Sandbox, run: &str) -> Value {
    let onsets: Value = serde_json::from_str(&sandbox.read(&format!("{run}/onsets.json"))).unwrap();
    onsets[0].clone()
}

#[test]
fn a_sweep_of_unmarked_cubins_does_not_say_that_nothing_spills() {
    let sandbox = Sandbox::new();
    sandbox.sweep("old", &format!("assemblers = ['ptxas@12.4.131']\n{SMALL}"), "--no-gpu").exits(0);
    let spilling = sandbox.rows("old")[1]["cubin"].as_str().unwrap().to_owned();
    let sweep = format!(
        "motif = 'own'\nfrontends = ['command']\narchs = ['sm_90']\naxes.size = 48\n\
         command = {{ run = ['cp', 'old/{spilling}', '{{output}}'], writes = 'cubin' }}"
    );
    let ran = sandbox.sweep("run", &sweep, "--no-gpu").exits(0);
    assert!(!ran.stdout.contains("no size spills"), "{}", ran.stdout);
    let row = &sandbox.rows("run")[0];
    assert!(row["spill_store_bytes"].is_null() && row["unknown"]["spill_store_bytes"].is_string(), "{row}");
    assert!(first_onset(&sandbox, "run")["why_unknown"].is_string());
}

#[test]
fn an_array_in_a_loop_is_an_onset() {
    let sandbox = Sandbox::new();
    let sweep = of_file(&sandbox, "answers/local_array.ptx", "sm_90", "");
    let ran = sandbox.sweep("run", &sweep, "--no-gpu").exits(0).says("array");
    assert!(!ran.stdout.contains("no size spills"), "{}", ran.stdout);
    assert!(!ran.stderr.contains("changes nothing"), "{}", ran.stderr);
    assert!(sandbox.rows("run")[0]["loop_array_bytes"].as_u64() > Some(0));
}

#[test]
fn a_command_sweep_states_its_dynamic_shared_memory() {
    let sandbox = Sandbox::new();
    let row = |name, arch, stated| {
        let sweep = of_file(&sandbox, "answers/dynamic_shared_taken_as_zero.ptx", arch, stated);
        sandbox.sweep(name, &sweep, "--no-gpu");
        sandbox.rows(name).remove(0)
    };
    let unstated = row("unstated", "sm_120", "");
    assert!(
        unstated["occupancy"].is_null() && unstated["bounds"]["occupancy"]["most"].is_number(),
        "{unstated}"
    );

    let fits = row("fits", "sm_120", "dynamic_shared = '{size}*6144'");
    assert_eq!((&fits["launches"], &fits["blocks_per_sm"]), (&true.into(), &2.into()), "{fits}");

    let too_much = row("too_much", "sm_120", "dynamic_shared = 163840");
    assert!(too_much["launches"] == false && too_much["status"] != "ok", "{too_much}");
    assert!(too_much["message"].as_str().unwrap().contains("cannot launch"), "{too_much}");
}

#[test]
fn a_workload_is_stored_with_its_files_and_a_bad_one_is_refused() {
    const WORKLOAD: &str = r#"{
        "buffers": [{"name": "x", "element": "u8", "shape": [4], "role": "write",
                     "expect": {"reference": {"recorded": "right.bin"}, "tolerance": 0}}],
        "arguments": [{"size": 8, "fields": [{"pointer": {"buffer": "x"}}]},
                      {"size": 32, "fields": [{"at": 24, "bytes": "0000003f"}]}],
        "launch": {"grid": [4, 3, 2], "block": [8, 4, 2]}}"#;
    let sandbox = Sandbox::new();
    let sweep = of_file(&sandbox, "workloads/update.ptx", "sm_90", "workload = 'workload.json'");
    sandbox.write("right.bin", "four");
    sandbox.write("workload.json", WORKLOAD);
    sandbox.sweep("run", &sweep, "--no-gpu").exits(0);
    let stored: Value =
        serde_json::from_str(&sandbox.artifact("run", &sandbox.rows("run")[0], "workload")).unwrap();
    let recorded = stored["buffers"][0]["expect"]["reference"]["recorded"].as_str().unwrap();
    assert_eq!(sandbox.read(&format!("run/{recorded}")), "four");

    for (run, from, to, complaint) in [
        ("misspelt", r#""at""#, r#""offset""#, "besides `at`"),
        ("outside", r#""at": 24"#, r#""at": 30"#, "workload.json"),
        ("no_buffer", r#""buffer": "x""#, r#""buffer": "y""#, "no buffer `y`"),
        ("other_size", r#""size": 32"#, r#""size": 40"#, "takes parameters of"),
    ] {
        sandbox.write("workload.json", WORKLOAD.replace(from, to));
        sandbox.sweep(run, &sweep, "--no-gpu").exits(1).says(complaint);
    }
}

#[test]
fn a_failure_of_the_machine_is_not_cached_and_one_of_the_input_is() {
    for (complaint, calls) in [
        ("ptxas fatal   : Could not write to file /tmp/tmpxft_0001", 2),
        ("ptxas input.ptx, line 9; error   : Unknown symbol", 1),
    ] {
        let sandbox = Sandbox::new();
        let (real, counter) = (nvidia(&sandbox, "ptxas"), sandbox.path("calls"));
        let refusal = format!("echo >> {}; echo '{complaint}' >&2; exit 255", counter.display());
        script(
            &sandbox,
            "ptxas",
            &format!("case \"$*\" in *input.ptx*) {refusal};; esac\nexec {} \"$@\"", real.display()),
        );
        sandbox.write("run.toml", SMALL.replace("[16, 48]", "16"));
        for out in ["first", "second"] {
            let mut sweep = sandbox.command(&format!("sweep run.toml --no-gpu --ptxas ./ptxas --out {out}"));
            Ran::of(sweep.env("TILESPILL_CACHE", sandbox.path("cache"))).exits(1);
            // The PTX is our own, so this is a failure and not a combination that cannot exist.
            assert_eq!(sandbox.rows(out)[0]["status"], "build_failed");
        }
        assert_eq!(sandbox.read("calls").len(), calls, "{complaint}");
    }
}

#[test]
fn diff_and_merge_do_not_take_a_cut_run_as_whole() {
    let sandbox = Sandbox::new();
    for run in ["whole", "cut"] {
        sandbox.sweep(run, SMALL, "--no-gpu").exits(0);
    }
    sandbox.run("diff whole cut").exits(0);
    let first_row = sandbox.read("cut/points.jsonl").lines().next().unwrap().to_owned();
    sandbox.write("cut/points.jsonl", first_row + "\n");
    sandbox.run("diff whole cut").exits(1);
    sandbox.run("merge cut --out merged").exits(2).says("cut");
}

#[test]
fn shards_of_different_assemblers_are_not_merged() {
    let sandbox = Sandbox::new();
    sandbox.sweep("one", SMALL, "--no-gpu --shard 1/2").exits(0);
    sandbox.run("setup --frontend ptx --assembler ptxas@13.0.88").exits(0);
    let older = tools(&sandbox).join("nvidia-cuda-nvcc-13.0.88/nvidia/cu13/bin/ptxas");
    sandbox.sweep("two", SMALL, &format!("--no-gpu --shard 2/2 --ptxas {}", older.display())).exits(0);
    sandbox.run("merge one two --out merged").exits(2).says("13.0.88");
}

#[test]
fn a_lowered_version_gets_a_note() {
    let sandbox = Sandbox::new();
    let sweep = of_file(&sandbox, "workloads/update.ptx", "sm_90", "");
    sandbox.write("kernel.ptx", sandbox.read("kernel.ptx").replace(".version 8.0", ".version 9.0"));
    sandbox.sweep("run", &format!("assemblers = ['ptxas@12.6.85']\n{sweep}"), "--no-gpu").exits(0);
    let row = sandbox.rows("run").remove(0);
    assert!(row.to_string().contains("`.version 9.0` was lowered to 8.5"), "{row}");
}

/// No real driver can be made to fail, so a library stands in whose `cuInit` gives the code.
#[test]
fn only_a_missing_gpu_is_a_skip() {
    const NO_DEVICE: u32 = 100;
    const DRIVER_MISMATCH: u32 = 803;
    for (code, status) in [(NO_DEVICE, 0), (DRIVER_MISMATCH, 2)] {
        let sandbox = Sandbox::new();
        sandbox.write("cuda.c", format!("int cuInit(unsigned flags) {{ return {code}; }}"));
        Ran::of(&mut sandbox.program("cc", "-shared -fPIC cuda.c -o libcuda.so")).exits(0);
        sandbox.write("run.toml", SMALL);
        let mut sweep = sandbox.command("sweep run.toml --out run");
        Ran::of(sweep.env("LD_LIBRARY_PATH", sandbox.path(""))).exits(status).says(&format!("({code})"));
    }
}

#[test]
fn a_folder_of_the_first_release_opens_and_resumes_with_the_same_ids() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.program("cp", "-r").arg(fixture("released/.")).arg(".")).exits(0);
    let before = sandbox.rows("run");
    sandbox.run("report run").exits(0);
    sandbox.run("setup --frontend ptx --assembler ptxas@13.4.92").exits(0);
    let as_then = crate::tools(&sandbox).join("nvidia-cuda-nvcc-13.4.92/nvidia/cu13/bin/ptxas");
    sandbox.run(&format!("sweep small.toml --no-gpu --out run --ptxas {}", as_then.display())).exits(0);
    let after = sandbox.rows("run");
    assert_eq!(after.len(), before.len());
    for (old, new) in before.iter().zip(&after) {
        for field in ["id", "status", "launch", "registers", "spill_store_bytes", "occupancy"] {
            assert_eq!(old[field], new[field], "{field} of {old}");
        }
        // Triton's line information holds the cache's path, which differs between machines.
        assert!(old["cubin"] == new["cubin"] || old["frontend"] == "triton", "{new}");
        assert!(sandbox.artifact("run", new, "workload").contains("buffers"));
    }
}

#[test]
fn control_characters_in_axis_values_reach_no_output() {
    let sandbox = Sandbox::new();
    let sweep = of_file(&sandbox, "workloads/update.ptx", "sm_90", "")
        .replace("size = 8", r#"size = 8, tag = "a\u001b[2Jb""#)
        .replace("'cat', 'kernel.ptx'", "'sh', '-c', 'cat kernel.ptx', '{tag}'");
    let ran = sandbox.sweep("run", &sweep, "--no-gpu").exits(0).says("[2Jb");
    for output in [ran.stdout, ran.stderr, sandbox.read("run/points.csv"), sandbox.read("run/report.html")] {
        assert!(!output.contains('\u{1b}'), "{output}");
    }
}
