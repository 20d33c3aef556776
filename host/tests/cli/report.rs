use crate::common::{Ran, Sandbox};
use crate::{SMALL, fixture};
use serde_json::{Value, json};
use std::fs;

/// A sandbox with [`SMALL`] built into `run`, and its two rows: the clean one and the one that spills.
pub fn small_run() -> (Sandbox, [Value; 2]) {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", SMALL, "--no-gpu").exits(0);
    let rows = sandbox.rows("run").try_into().unwrap();
    (sandbox, rows)
}

/// Replaces the rows of `run`, and gives each an id of its own.
pub fn set_rows(sandbox: &Sandbox, rows: impl IntoIterator<Item = Value>) {
    let mut lines = String::new();
    for (index, mut row) in rows.into_iter().enumerate() {
        row["id"] = json!(format!("{index:016x}"));
        lines += &format!("{row}\n");
    }
    sandbox.write("run/points.jsonl", lines);
}

pub fn set_in_manifest(sandbox: &Sandbox, field: &str, value: Value) {
    let mut manifest: Value = serde_json::from_str(&sandbox.read("run/run.json")).unwrap();
    manifest[field] = value;
    sandbox.write("run/run.json", manifest.to_string());
}

fn make_unknown(row: &mut Value, field: &str, why: &str) {
    row[field] = Value::Null;
    row["unknown"][field] = json!(why);
}

pub fn timing(us: f64, gflops: Option<f64>) -> Value {
    json!({
        "device": "G", "median_us": us, "low_us": us - 1.0, "high_us": us + 1.0, "samples": 30, "gflops": gflops,
        "gbytes_per_s": null, "max_error": 0, "group": "one", "limit_fraction": null,
    })
}

/// Reports `run` into `out`.
pub fn report(sandbox: &Sandbox) -> Ran {
    sandbox.run("report run --out out").exits(0)
}

/// The names of the files in a folder.
fn files_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{}", &text[..text.floor_char_boundary(4000)]);
    }
}

#[test]
fn the_stored_runs_make_one_page_with_its_evidence_and_its_limits() {
    let sandbox = Sandbox::new();
    let runs = ["limits", "onset", "backend"].map(|run| fixture("../../../results").join(run));
    Ran::of(sandbox.command("report --out all").args(runs)).exits(0);
    let page = sandbox.read("all/report.html");
    assert_holds(
        &page,
        &["<th>if you see</th>", "<td>least gain</td>", ">measured<", ">predicted<", ">compiled<"],
    );
    assert_holds(&page, &["Executed spill instructions", "rust limits", "Slowdown, ×"]);
    assert_holds(
        &page,
        &["were not sampled in turn with each other", "sm_100 and sm_120 are compiled, not run"],
    );
    assert_holds(&page, &["cuTile changes the language", "costs measured on the NVIDIA H100"]);
    let headings =
        ["Spill onsets", "Curves across architectures", "Curves on each architecture", "Findings", "Limits"];
    assert!(headings.map(|heading| page.find(&format!("<h2>{heading}</h2>")).unwrap()).is_sorted());
    for absent in [" src=", "href=", "NaN", "Not all is shown", "Incomplete run", "Local arrays", "→"] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[test]
fn a_section_with_nothing_in_it_is_left_out() {
    let (sandbox, mut rows) = small_run();
    let page = sandbox.read("run/report.html");
    assert_holds(&page, &["<h2>Spill onsets</h2>", "<h2>Curves</h2>"]);
    for absent in ["<h2>Findings", "across architectures", "irst slower"] {
        assert!(!page.contains(absent), "{absent}");
    }

    for row in &mut rows {
        row["status"] = json!("unsupported");
        row["message"] = json!("no such kernel");
    }
    set_rows(&sandbox, rows);
    report(&sandbox);
    let page = sandbox.read("out/report.html");
    let headings = Vec::from_iter(page.lines().filter(|line| line.starts_with("<h2>")));
    assert_eq!(headings, ["<h2>Points left out, and warnings</h2>", "<h2>Environment and controls</h2>"]);
}

#[test]
fn an_array_in_a_loop_is_shown_as_a_spill_is() {
    let sandbox = Sandbox::new();
    let sysroot = crate::nvptx_sysroot(&sandbox);
    sandbox.write("k.rs", fs::read(fixture("answers/local_array.rs")).unwrap());
    let sweep = format!(
        "motif = 'nbody'\nfrontends = ['command']\narchs = ['sm_90']\n[axes]\nsize = [1, 8]\nthreads = 128\n\
         [command]\nrun = ['env', 'N={{size}}', 'RUSTC_BOOTSTRAP=1', 'rustc', '--sysroot', '{sysroot}', '-O', \
         '--target=nvptx64-nvidia-cuda', '-Ctarget-cpu={{arch}}', '--crate-type=rlib', '--edition=2021', \
         '--emit=asm', 'k.rs', '-o', '{{output}}']\n"
    );
    let ran = sandbox
        .sweep("run", &sweep, "--no-gpu")
        .exits(0)
        .says("/ 0 + array ")
        .says("\"+ array\" is the bytes");
    assert!(!ran.stdout.contains("no size spills"));
    // A user's kernel has no live values, so their column has no bracket.
    assert_holds(
        &sandbox.read("run/tables/onsets.csv"),
        &[",1,8,-,an array lives in local memory inside a loop"],
    );
    assert_holds(&sandbox.read("run/plots/nbody-sm_90.svg"), &["Local arrays in loops"]);
}

#[test]
fn unknown_spills_show_as_their_bound_or_as_unknown() {
    let (sandbox, mut rows) = small_run();
    for row in &mut rows {
        make_unknown(row, "spill_store_bytes", "the cubin has no marks");
        make_unknown(row, "spill_load_bytes", "the cubin has no marks");
    }
    rows[1]["bounds"] = json!({"spill_store_bytes": {"least": 0, "most": 40}});
    set_rows(&sandbox, rows);

    let ran = report(&sandbox).says(" / unknown").says(" / ≤ 40").says("at size 16, the cubin has no marks");
    assert!(!ran.stdout.contains("no size spills"));
    let plot = sandbox.read("out/plots/unroll-sm_90.svg");
    assert_holds(&plot, &["size 48: ≤ 40", "only a bound at 1 point", "unknown at 1 point"]);
}

#[test]
fn unknown_spills_are_no_evidence_for_a_finding_or_a_verdict() {
    let (sandbox, [mut clean, spilling]) = small_run();
    assert_holds(&sandbox.read("run/report.html"), &["<td>fewer values across a loop</td>"]);

    make_unknown(&mut clean, "spill_store_bytes", "the cubin has no marks");
    let mut of_another_release = spilling.clone();
    of_another_release["assembler"] = json!("ptxas@12.4.131");
    make_unknown(&mut of_another_release, "spill_store_bytes", "the cubin has no marks");
    set_rows(&sandbox, [clean, spilling, of_another_release]);
    sandbox.run("study .").exits(0);
    let study = sandbox.read("README.md");
    assert!(!study.contains("fewer values across a loop"), "{study}");
    // One kernel was compiled both ways, and nothing is known of how its spills moved.
    assert_holds(&study, &["| the pinned ptxas in place of an older one | 1 | 0 | 0 | 1 |"]);
}

#[test]
fn a_point_that_cannot_launch_says_so() {
    let (sandbox, [clean, mut too_large]) = small_run();
    too_large["status"] = json!("unsupported");
    too_large["launches"] = json!(false);
    too_large["message"] = json!("it cannot launch: one block needs more shared memory than sm_90 has");
    set_rows(&sandbox, [clean, too_large]);
    report(&sandbox).says("cannot launch");
    assert_holds(&sandbox.read("out/tables/cross-check.csv"), &[",48,cannot launch"]);
    assert_holds(&sandbox.read("out/report.html"), &["one block needs more shared memory"]);
}

#[test]
fn rows_with_no_flop_count_are_shown_by_their_time() {
    let (sandbox, mut rows) = small_run();
    rows[0]["timing"] = timing(100.0, None);
    rows[1]["timing"] = timing(900.0, None);
    set_rows(&sandbox, rows);
    report(&sandbox).says(" / 900.0 µs");
    let page = sandbox.read("out/report.html");
    // The two sizes do different work, so neither is faster.
    assert_holds(&page, &[">Time, µs<", "0 kernels timed"]);
    assert!(!page.contains("Throughput"));
}

#[test]
fn a_run_that_was_cut_is_not_presented_as_whole() {
    let (sandbox, [clean, _]) = small_run();
    set_rows(&sandbox, [clean]);
    let ran = sandbox.run("report run --out out").exits(1);
    assert_holds(&ran.stderr, &["run is incomplete", "1 of 2 points"]);
    assert_holds(&ran.stdout, &["Incomplete run: run", "> 16 (incomplete run)"]);
    assert_holds(&sandbox.read("out/tables/onsets.csv"), &["incomplete run"]);
    let page = sandbox.read("out/report.html");
    assert!(page.find("Incomplete run: run").unwrap() < page.find("<nav>").unwrap());
    assert!(!page.contains("no size spills") && !ran.stdout.contains("no size spills"));
}

#[test]
fn the_study_refuses_an_unfinished_run() {
    let (sandbox, _) = small_run();
    set_in_manifest(&sandbox, "built", json!(false));
    sandbox
        .run("study .")
        .exits(2)
        .says("./run: the run is incomplete: its sweep did not finish")
        .says("fix: ");
    assert!(!sandbox.path("README.md").exists());
}

#[test]
fn control_characters_reach_no_output() {
    const NASTY: &str = "a\x1b[2J\x07\r\u{9b}\u{202e}b";
    let (sandbox, [clean, spilling]) = small_run();
    set_in_manifest(&sandbox, "name", json!(NASTY));
    let mut rows = Vec::new();
    // A series along size, which gives a finding.
    for (mut row, us) in [(clean.clone(), 100.0), (spilling, 900.0)] {
        row["params"]["mode"] = json!(NASTY);
        row["warnings"] = json!([NASTY]);
        row["timing"] = timing(us, Some(1e6 / us));
        row["timing"]["device"] = json!(NASTY);
        rows.push(row);
    }
    // Lone rows along an axis of such a name, in two motifs whose names a file's name cannot tell apart.
    for motif in [NASTY.to_owned(), NASTY.replace('\x07', "\x08")] {
        for value in [1, 2] {
            let mut row = clean.clone();
            row["motif"] = json!(motif);
            row["frontend"] = json!(NASTY);
            row["params"][NASTY] = json!(value);
            rows.push(row);
        }
    }
    set_rows(&sandbox, rows);

    let ran = report(&sandbox);
    sandbox.run("study .").exits(0);
    assert_eq!(files_in(&sandbox, "out/plots").len(), 3);
    let mut outputs =
        vec![ran.stdout, ran.stderr, sandbox.read("out/report.html"), sandbox.read("README.md")];
    for folder in ["out/plots", "out/tables"] {
        for name in files_in(&sandbox, folder) {
            outputs.push(sandbox.read(&format!("{folder}/{name}")));
            outputs.push(name);
        }
    }
    for output in outputs {
        let found = output.find(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}');
        assert!(found.is_none(), "{:?}", &output[..found.unwrap()]);
    }
}

#[test]
fn the_page_of_a_wide_sweep_stays_small_and_says_what_it_leaves_out() {
    const SERIES: usize = 5000;
    let (sandbox, small) = small_run();
    let mut rows = Vec::new();
    for series in 0..SERIES {
        for mut row in small.clone() {
            row["params"]["config"] = json!(series);
            row["warnings"] = json!([format!("a warning of series {series} alone")]);
            rows.push(row);
        }
    }
    set_rows(&sandbox, rows);
    report(&sandbox).says("a report draws at most 250 charts, which leaves out 4750");

    let page = sandbox.read("out/report.html");
    assert!(page.len() < 4_000_000, "{}", page.len());
    assert_holds(&page, &["of the 250 charts in plots", "the first 2000 of 5000 rows", "onsets.csv"]);
    assert_eq!(files_in(&sandbox, "out/plots").len(), 250);
    assert_eq!(sandbox.read("out/tables/onsets.csv").lines().count(), 1 + SERIES);
    assert_eq!(sandbox.read("out/tables/cross-check.csv").lines().count(), 1 + 3 * SERIES);
}

#[test]
#[ignore = "needs Chromium; .ci/run installs it and runs this"]
fn the_page_works_in_a_browser() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", &SMALL.replace("'sm_90'", "90, 100"), "--no-gpu").exits(0);
    assert_eq!(charts_shown(&sandbox, ""), 3);
    assert_eq!(charts_shown(&sandbox, "arch=sm_100"), 1);
    browser(&sandbox, "run/report.html#arch=sm_100").says("hidden=\"\">\n<h2>Curves across architectures");
}

/// The document of a page, once a browser has run its scripts.
pub fn browser(sandbox: &Sandbox, page: &str) -> Ran {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";
    let mut browser = sandbox.program("chromium", flags);
    // Its sandbox refuses to start as root.
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    Ran::of(browser.arg(format!("file://{}", sandbox.path(page).display()))).exits(0)
}

/// How many charts a browser shows of `run`'s page, opened with `choice` after the `#`.
fn charts_shown(sandbox: &Sandbox, choice: &str) -> usize {
    let page = browser(sandbox, &format!("run/report.html#{choice}"))
        .says("<title>ptx max_regs=32 size 48: 32</title>")
        .stdout;
    let opening_tags = page.split("<figure ").skip(1).map(|figure| figure.split('>').next().unwrap());
    opening_tags.filter(|tag| !tag.contains("hidden")).count()
}

#[test]
fn a_sweep_that_built_nothing_prints_no_empty_tables() {
    let sandbox = Sandbox::new();
    let sweep = "motif = 'tile'\nfrontends = ['triton']\narchs = ['sm_90']\naxes.size = 24\n";
    let ran = sandbox.sweep("run", sweep, "--no-gpu").exits(0).says("1 point unsupported");
    assert!(ran.stdout.starts_with("Report: "), "{}", ran.stdout);
}
