use crate::common::{Ran, Sandbox, binary};
use crate::{SMALL, nvidia, script};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs with a cache of its own and `./ptxas`, which runs `before` and then the real one.
fn private(before: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let real = nvidia(&sandbox, "ptxas");
    script(
        &sandbox,
        "ptxas",
        &format!(
            "here={}\ncase \"$*\" in *input.ptx*) echo >> $here/calls; {before};; esac\nexec {} \"$@\"",
            sandbox.path("").display(),
            real.display()
        ),
    );
    sandbox.write("run.toml", SMALL);
    sandbox
}

fn start(sandbox: &Sandbox, flags: &str) -> std::process::Command {
    let mut command = sandbox.command(&format!("sweep run.toml --no-gpu --ptxas ./ptxas {flags}"));
    command.env("TILESPILL_CACHE", sandbox.path("cache"));
    command
}

fn in_background(sandbox: &Sandbox, flags: &str) -> Child {
    start(sandbox, flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn killed_at_any_moment_it_resumes_with_no_row_lost_or_doubled() {
    let sandbox = private("true");
    sandbox.write("run.toml", SMALL.replace("[16, 48]", "{ from = 8, to = 47 }"));
    for delay in [5, 30, 80, 150, 250] {
        let mut child = in_background(&sandbox, "--out run");
        std::thread::sleep(Duration::from_millis(delay));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    if let Ok(text) = std::fs::read_to_string(sandbox.path("run/points.jsonl")) {
        sandbox.write("run/points.jsonl", text + "{\"id\":\"half a li");
    }
    Ran::of(&mut start(&sandbox, "--out run")).exits(0);
    Ran::of(&mut start(&sandbox, "--out fresh")).exits(0);
    assert_eq!((sandbox.rows("run").len(), sandbox.rows("run")), (40, sandbox.rows("fresh")));
    // Each kill may have cost the calls that were running.
    assert!(sandbox.read("calls").len() <= 40 + 5 * std::thread::available_parallelism().unwrap().get());
}

#[test]
fn ctrl_c_leaves_no_child_or_scratch_and_a_busy_folder_is_refused() {
    let sandbox = private("sleep 600 & echo $! > $here/pid; wait");
    std::fs::create_dir(sandbox.path("temporary")).unwrap();
    let mut sweep = start(&sandbox, "--out run --jobs 1");
    sweep.env("TMPDIR", sandbox.path("temporary")).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = sweep.spawn().unwrap();
    let scratch_folders = || std::fs::read_dir(sandbox.path("temporary")).unwrap().count();
    wait_until(|| std::fs::read_to_string(sandbox.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    assert_ne!(scratch_folders(), 0);
    Ran::of(&mut start(&sandbox, "--out run")).exits(2).says("another tilespill is working");
    Ran::of(sandbox.program("sh", "-c").arg(format!("kill -INT {}", child.id()))).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(scratch_folders(), 0);
    let status = format!("/proc/{}/status", sandbox.read("pid").trim());
    wait_until(|| std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
    assert!(!sandbox.read("run/points.jsonl").contains("build_failed"));
}

#[test]
fn under_nohup_a_hang_up_does_not_stop_the_run() {
    let sandbox = private("kill -HUP $PPID");
    let mut nohup = sandbox.program("nohup", "");
    nohup
        .arg(binary())
        .args(start(&sandbox, "--out run").get_args())
        .env("TILESPILL_CACHE", sandbox.path("cache"));
    Ran::of(&mut nohup).exits(0);
    assert_eq!(sandbox.read("calls").len(), 2);
}

#[test]
fn a_compiler_that_crashes_or_hangs_costs_its_rows_and_is_tried_again() {
    for (fault, message) in [("kill -SEGV $$", "SIGSEGV"), ("sleep 600", "--compile-timeout")] {
        let sandbox = private(&format!("[ -e $here/mended ] || ! grep -q f32_47 input.ptx || {fault}"));
        Ran::of(&mut start(&sandbox, "--out run --compile-timeout 3")).exits(1).says(message);
        assert_eq!(
            sandbox.rows("run").iter().map(|row| row["status"].as_str().unwrap()).collect::<Vec<_>>(),
            ["ok", "build_failed"]
        );
        sandbox.write("mended", "");
        Ran::of(&mut start(&sandbox, "--out run")).exits(0);
    }
}

#[test]
fn a_compiler_that_never_gives_its_version_is_given_up() {
    let sandbox = private("true");
    script(&sandbox, "ptxas", "sleep 600");
    let ran = Ran::of(&mut start(&sandbox, "--out run --compile-timeout 1")).says("ptxas").says("5 s");
    assert_ne!(ran.status, 0);
}

#[test]
fn damaged_cache_entries_and_cubins_are_made_again() {
    let sandbox = private("true");
    Ran::of(&mut start(&sandbox, "--out run")).exits(0);
    let rows = sandbox.rows("run");
    let cubin = sandbox.path("run").join(rows[0]["cubin"].as_str().unwrap());
    let good = std::fs::read(&cubin).unwrap();
    for entry in walkdir::WalkDir::new(sandbox.path("cache"))
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
        .chain([cubin.clone()])
        .filter(|path| path.is_file())
    {
        let mut bytes = std::fs::read(&entry).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(entry, bytes).unwrap();
    }
    Ran::of(&mut start(&sandbox, "--out run")).exits(0);
    assert_eq!(
        (sandbox.rows("run"), std::fs::read(cubin).unwrap(), sandbox.read("calls").len()),
        (rows, good, 4)
    );
    Ran::of(sandbox.command("cache clear").env("TILESPILL_CACHE", sandbox.path("cache"))).exits(0);
    assert!(!sandbox.path("cache/builds").exists());
}

#[test]
fn two_runs_on_an_empty_cache_fetch_once() {
    let sandbox = Sandbox::new();
    sandbox.write("run.toml", SMALL);
    let spawn = |out| {
        sandbox
            .command(&format!("sweep run.toml --no-gpu --out {out}"))
            .env("TILESPILL_CACHE", sandbox.path("cache"))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let logs = ["a", "b"]
        .map(spawn)
        .map(|child| String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap())
        .concat();
    assert_eq!(logs.matches("fetching").count(), 1, "{logs}");
    assert!(sandbox.rows("a") == sandbox.rows("b") && sandbox.rows("a")[1]["status"] == "ok");
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sweep("whole", &SMALL.replace("[16, 48]", "{ from = 8, to = 47 }"), "--no-gpu").exits(0);
    // A limit on file size fails writes half-way as a full disk does, and needs no mount.
    let mut limited = sandbox.program("sh", "-c");
    Ran::of(
        limited
            .arg("trap '' XFSZ; ulimit -f 48; exec \"$0\" sweep whole.toml --no-gpu --out run")
            .arg(binary()),
    )
    .exits(2)
    .says("points.jsonl")
    .says("free some space");
    assert!((1..40).contains(&sandbox.rows("run").len()));
    sandbox.run("sweep whole.toml --no-gpu --out run").exits(0);
    assert_eq!(sandbox.rows("run"), sandbox.rows("whole"));
}

#[test]
fn other_peoples_folders_are_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/notes.txt", "keep");
    sandbox.sweep("mine", SMALL, "--no-gpu").exits(2).says("holds other files");
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    let before = sandbox.read("run/points.jsonl");
    sandbox.sweep("run", &SMALL.replace("48", "40"), "--no-gpu").exits(2).says("another sweep");
    sandbox.run("report run --out mine").exits(2).says("holds other files");
    sandbox.run("merge run --out mine").exits(2).says("holds other files");
    assert_eq!(
        (sandbox.read("run/points.jsonl"), std::fs::read_dir(sandbox.path("mine")).unwrap().count()),
        (before, 1)
    );
}

#[test]
fn paths_outside_the_folder_and_newer_schemas_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    let (rows, cubin) =
        (sandbox.read("run/points.jsonl"), sandbox.rows("run")[0]["cubin"].as_str().unwrap().to_owned());
    for outside in ["../run.toml", "/etc/hostname"] {
        sandbox.write("run/points.jsonl", rows.replace(&cubin, outside));
        for command in ["report run", "measure run", "merge run --out merged"] {
            sandbox.run(command).exits(2).says("points outside");
        }
    }
    sandbox.write("run/points.jsonl", rows);
    std::fs::remove_file(sandbox.path("run").join(&cubin)).unwrap();
    std::os::unix::fs::symlink(sandbox.path("run.toml"), sandbox.path("run").join(&cubin)).unwrap();
    sandbox.run("merge run --out merged").exits(2).says("points outside");
    sandbox.write("run/run.json", r#"{"schema": 2}"#);
    sandbox.run("report run").exits(2).says("upgrade tilespill");
}

#[test]
fn no_network_and_no_python_are_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("run.toml", SMALL);
    let sweep = || {
        let mut command = sandbox.command("sweep run.toml --no-gpu --out run");
        command.env("TILESPILL_CACHE", sandbox.path("cache"));
        command
    };
    Ran::of(sweep().env("PIP_NO_INDEX", "1").env_remove("PIP_FIND_LINKS"))
        .exits(2)
        .says("pip failed")
        .says("--ptxas");
    Ran::of(sweep().env("PATH", "/none")).exits(2).says("no python3 with pip");
    Ran::of(sweep().env("PATH", "/none").env("TILESPILL_PTXAS", nvidia(&sandbox, "ptxas"))).exits(0);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    sandbox.write("run.toml", SMALL);
    let status = sandbox
        .command("sweep run.toml --no-gpu --out run")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status()
        .unwrap();
    assert!(status.success() && sandbox.path("run/report.html").exists());
}

#[test]
fn without_a_gpu_measuring_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("run.toml", SMALL);
    Ran::of(sandbox.command("sweep run.toml --out run").env("CUDA_VISIBLE_DEVICES", ""))
        .exits(0)
        .says("timing skipped")
        .says("driver");
    Ran::of(sandbox.command("measure run").env("CUDA_VISIBLE_DEVICES", ""))
        .exits(2)
        .says("a GPU is not available");
}
