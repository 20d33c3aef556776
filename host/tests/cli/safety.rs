//! Nothing runs that the user did not name, and nothing of theirs is lost.

use crate::common::{Ran, Sandbox, binary};
use crate::{SMALL, fixture, nvidia, script, with_ptx};
use serde_json::{Value, json};
use std::os::unix::fs::symlink;

#[test]
fn no_helper_takes_code_from_the_current_folder() {
    let sandbox = with_ptx(&["collapse_to_32_registers.ptx"]);
    let trap = format!("open({:?}, 'a').write(__name__)\n", sandbox.path("ran"));
    for module in ["pip.py", "pip/__init__.py", "sitecustomize.py", "runpy.py", "json.py"] {
        sandbox.write(module, &trap);
    }
    // As rustup does, this compiler looks in its working folder for a toolchain to run.
    sandbox.write("rust-toolchain.toml", "");
    std::fs::create_dir(sandbox.path("bin")).unwrap();
    script(&sandbox, "bin/rustc", "[ -e rust-toolchain.toml ] && echo rustc >> ran; exit 1");
    let in_a_new_cache = |arguments: &str| {
        let mut command = sandbox.command(arguments);
        // An empty entry, as a careless `export` leaves one, stands for the current folder.
        command.env("PYTHONPATH", ":").env("RUSTC", "bin/rustc");
        Ran::of(command.env("TILESPILL_CACHE", sandbox.path("cache")).env("PIP_NO_INDEX", "1"))
    };
    in_a_new_cache("inspect .").exits(2).says("pip failed");
    in_a_new_cache("doctor");
    assert!(!sandbox.path("ran").exists(), "{}", sandbox.read("ran"));
}

#[test]
fn clearing_the_cache_leaves_what_is_not_tilespills() {
    let sandbox = with_ptx(&["collapse_to_32_registers.ptx"]);
    let ptxas = nvidia(&sandbox, "ptxas");
    let in_mine = |arguments: &str| {
        Ran::of(sandbox.command(arguments).env("TILESPILL_CACHE", sandbox.path("mine"))).exits(0)
    };
    let hashed = format!("builds/ab/{}", "c".repeat(62));
    let own = [
        "builds/release/app",
        "builds/ab/notes",
        &hashed,
        "tools/triton-3.9.0/setup.py",
        "tools/poetry/run",
        "tools/poetry.lock",
    ];
    own.iter().for_each(|file| sandbox.write(&format!("mine/{file}"), ""));
    sandbox.write("mine/tools/tileiras-13.4.92/bin/tileiras", "");
    sandbox.write("mine/tools/tileiras-13.4.92.lock", "");
    in_mine(&format!("inspect collapse_to_32_registers.ptx --ptxas {}", ptxas.display()));
    let files = || {
        let entries = walkdir::WalkDir::new(sandbox.path("mine")).into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).count()
    };
    assert!(files() > own.len() + 2);
    in_mine("cache clear");
    assert_eq!(files(), own.len() + 2);
    in_mine("cache clear --tools");
    assert!(files() == own.len() && own.iter().all(|file| sandbox.path("mine").join(file).exists()));
}

#[test]
fn a_report_replaces_only_an_earlier_report() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    sandbox.write("mine/report.html", "<!doctype html>\n<title>Mine</title>\n<title>TileSpill: run</title>");
    sandbox.write("mine/tables/onsets.csv", "mine");
    sandbox.run("report run --out mine").exits(2).says("not one of TileSpill's");
    sandbox.run("report run --out missing/../mine").exits(2);
    assert_eq!(sandbox.read("mine/tables/onsets.csv"), "mine");
    for _ in 0..2 {
        sandbox.run("report run --out ours").exits(0);
    }
    sandbox.write("run/report.html", "mine");
    sandbox.run("report run").exits(2);
    assert_eq!(sandbox.read("run/report.html"), "mine");
}

#[test]
fn a_study_replaces_only_its_own_figures_and_follows_no_link() {
    let sandbox = Sandbox::new();
    let onset = concat!(env!("CARGO_MANIFEST_DIR"), "/../results/onset");
    sandbox.write("study/figures/onsets.svg", "mine");
    Ran::of(sandbox.program("cp", "-r").args([onset, "study"])).exits(0);
    sandbox.run("study study").exits(2).says("onsets.svg");
    assert!(sandbox.read("study/figures/onsets.svg") == "mine" && !sandbox.path("study/README.md").exists());

    std::fs::rename(sandbox.path("study/figures"), sandbox.path("paper")).unwrap();
    sandbox.run("study study").exits(0);
    sandbox.write("study/figures/onsets.svg", "an earlier drawing");
    sandbox.run("study study").exits(0);
    assert!(sandbox.read("study/figures/onsets.svg").contains("<svg"));

    std::fs::remove_dir_all(sandbox.path("study/figures")).unwrap();
    symlink("../paper", sandbox.path("study/figures")).unwrap();
    sandbox.run("study study").exits(2).says("link");
    assert_eq!(sandbox.read("paper/onsets.svg"), "mine");
}

#[test]
fn a_command_does_not_write_over_its_input_unless_that_is_ptx() {
    let sandbox = Sandbox::new();
    sandbox.write("build/k.ptx", std::fs::read(fixture("ptx/collapse_to_32_registers.ptx")).unwrap());
    let ptxas = nvidia(&sandbox, "ptxas");
    Ran::of(&mut sandbox.program(ptxas, "-arch sm_90 -lineinfo build/k.ptx -o build/k.cubin")).exits(0);
    symlink("build/k.cubin", sandbox.path("link")).unwrap();
    let cubin = std::fs::read(sandbox.path("link")).unwrap();
    for (input, target) in
        [("build/k.cubin", "link"), ("build", "build/k.cubin"), ("build/k.ptx", "build/k.cubin")]
    {
        sandbox.run(&format!("advise {input} --write {target}")).exits(2).says("part of the input");
    }
    assert_eq!(std::fs::read(sandbox.path("link")).unwrap(), cubin);
    sandbox.run("advise build/k.ptx --try-ptxas none --write build/k.ptx").exits(0);

    sandbox.write("k.ttir", "module {}");
    std::fs::hard_link(sandbox.path("k.ttir"), sandbox.path("same")).unwrap();
    sandbox.run("lower k.ttir --arch sm_90 --out same").exits(2).says("the input itself");
}

#[test]
fn a_full_disk_leaves_the_file_behind_a_link_as_it_was() {
    let sandbox = with_ptx(&["collapse_to_32_registers.ptx"]);
    let advise = "advise collapse_to_32_registers.ptx --try-ptxas none --write";
    sandbox.run(&format!("{advise} whole.ptx")).exits(0);
    sandbox.write("old.ptx", "old");
    symlink("old.ptx", sandbox.path("link.ptx")).unwrap();
    let limited = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" {advise} link.ptx");
    Ran::of(sandbox.program("sh", "-c").arg(limited).arg(binary()))
        .exits(2)
        .says("old.ptx")
        .says("free some space");
    assert_eq!(sandbox.read("old.ptx"), "old");
}

/// Gives each row of `run` a timing that was measured on a GPU, and samples.
fn time_the_rows(sandbox: &Sandbox) -> Vec<Value> {
    let measured =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../results/unroll/points.jsonl"));
    let measured = measured.unwrap();
    let mut timed = measured.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let timing = timed.find(|row| row["timing"].is_object()).unwrap()["timing"].clone();
    let (mut points, mut samples) = (String::new(), String::new());
    for mut row in sandbox.rows("run") {
        row["timing"] = timing.clone();
        row["unknown"].as_object_mut().unwrap().remove("timing");
        points += &format!("{row}\n");
        samples += &format!("{}\n", json!({"id": row["id"], "us": [1.5]}));
    }
    sandbox.write("run/points.jsonl", points);
    sandbox.write("run/samples.jsonl", samples);
    timings(sandbox)
}

fn timings(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.rows("run").iter().map(|row| row["timing"]["median_us"].clone()).collect()
}

#[test]
fn timings_come_back_with_their_cubin_after_a_typo_an_edit_or_a_missing_workload() {
    let sandbox = Sandbox::new();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/.");
    Ran::of(sandbox.program("cp", "-r").args([examples, "."])).exits(0);
    let sweep = || sandbox.run("sweep cuda/source.toml --arch sm_90 --no-gpu --out run");
    sweep().exits(0);
    let timed = time_the_rows(&sandbox);
    let assert_lost_and_found = |file: &str, changed: Option<String>| {
        let original = sandbox.read(file);
        match changed {
            Some(text) => sandbox.write(file, text),
            None => std::fs::remove_file(sandbox.path(file)).unwrap(),
        }
        let status = sweep().status;
        // A sweep that is refused as a whole changes nothing.
        assert!(status == 2 || timings(&sandbox).iter().all(Value::is_null), "{file}");
        sandbox.write(file, original);
        sweep().exits(0);
        assert_eq!(timings(&sandbox), timed, "{file}");
        let samples = sandbox.read("run/samples.jsonl");
        assert!(sandbox.rows("run").iter().all(|row| samples.contains(row["id"].as_str().unwrap())));
    };
    let source = sandbox.read("cuda/unroll.cu");
    assert_lost_and_found("cuda/unroll.cu", Some(source.replacen("fmaf", "fmaff", 1)));
    assert_lost_and_found("cuda/unroll.cu", Some(source.replacen("fmaf(", "2 * fmaf(", 1)));
    assert_lost_and_found("workloads/chains.json", None);
}
