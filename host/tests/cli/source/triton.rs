use super::{
    assert_refused, example, rebuilt_ptx, row_with, spill_lines, spills, study::section, workload_of,
};
use crate::common::Sandbox;
use serde_json::json;

#[test]
fn the_example_goes_through_both_back_ends_and_into_the_study() {
    let sandbox = Sandbox::new();
    example(&sandbox, "triton/norm.toml").says("(8192, 32768]");
    let at = |warps| json!({"frontend": "triton", "arch": "sm_90", "size": 32768, "num_warps": warps});
    let (few_warps, more_warps) = (row_with(&sandbox, at(4)), row_with(&sandbox, at(8)));
    let lowered = row_with(&sandbox, json!({"frontend": "ttir-tileir", "arch": "sm_90", "size": 32768}));
    assert!(spills(&few_warps) && !spills(&more_warps));
    assert!(spill_lines(&sandbox, &few_warps).iter().any(|line| line.starts_with("norm.py:")));
    assert_eq!((&lowered["origin"], &lowered["ttir_hash"]), (&json!("tileir"), &few_warps["ttir_hash"]));
    assert!(sandbox.artifact("run", &few_warps, "ptx").contains("ld.global.v4"));

    // One file serves both, though they are launched differently.
    for (row, block, arguments) in [(&more_warps, 256, 6), (&lowered, 1, 4)] {
        let workload = workload_of(&sandbox, row);
        assert_eq!(workload["launch"]["block"][0], block);
        assert_eq!(workload["launch"]["grid"][0], 2048);
        assert_eq!(workload["arguments"].as_array().unwrap().len(), arguments);
        assert_eq!(workload["arguments"][2]["fields"][0]["bytes"], "00800000");
    }

    let side_by_side = sandbox.read("run/tables/cross-check.csv");
    assert!(side_by_side.lines().all(|line| !line.contains(",,") && !line.ends_with(',')), "{side_by_side}");
    assert!(sandbox.read("run/plots/my_norm-sm_90.svg").contains("ttir-tileir"));
    sandbox.run("study .").exits(0);
    let study = sandbox.read("README.md");
    let back_ends = section(&study, "## Is one Triton source faster");
    assert!(
        back_ends.contains("On your own kernels, Tile IR was not timed") && back_ends.contains(" of 4 | "),
        "{back_ends}"
    );
    assert!(section(&study, "## What do the other").contains("| more warps | 4 |"));
    assert!(section(&study, "## Where do spills start?").contains("num_warps=4 (8192, 32768]"));
}

#[test]
fn the_autotuners_configs_are_the_points() {
    let sandbox = Sandbox::new();
    example(&sandbox, "triton/matmul.toml");
    assert_eq!(sandbox.rows("run").len(), 6);
    let deep = |arch| row_with(&sandbox, json!({"arch": arch, "size": 128}));
    assert_eq!(
        deep("sm_90")["params"],
        json!({"size": 128, "BLOCK_N": 128, "num_warps": 8, "num_stages": 5})
    );
    assert_eq!((&deep("sm_90")["launches"], &deep("sm_120")["launches"]), (&json!(true), &json!(false)));
    // Five stages of two bf16 tiles.
    assert!(deep("sm_90")["shared_bytes"].as_u64() >= Some(5 * 2 * 128 * 64 * 2));
    assert!(spills(&row_with(&sandbox, json!({"arch": "sm_90", "size": 256}))));
    assert!(deep("sm_90")["unknown"]["timing"].as_str().unwrap().contains("names no `workload`"));
}

const KERNEL: &str = "import triton
import triton.language as tl

@triton.jit
def fill(x, n, BLOCK: tl.constexpr, VALUE: tl.constexpr = 7):
    tl.store(x + tl.arange(0, BLOCK), VALUE, mask=n > 0)
";
const SWEEP: &str = "motif = 'mine'\nfrontends = 'triton'\narchs = 90\naxes = { size = 512 }
[source]\nfile = 'k.py'\nkernel = 'fill'\nsize = 'BLOCK'\nsignature = { x = '*i32', n = 'i32' }\n";

#[test]
fn mistakes_stop_the_sweep_and_say_what_to_write() {
    let sandbox = Sandbox::new();
    sandbox.write("k.py", KERNEL);
    let cases: [(&str, &str, &[&str]); 9] = [
        ("signature = { x = '*i32', n = 'i32' }", "", &[r#"signature = { x = "?", n = "?" }"#]),
        ("n = 'i32'", "m = 'i32'", &["has no argument `m`", r#"signature = { x = "*i32", n = "?" }"#]),
        ("n = 'i32'", "n = 'int'", &["no type", r#"n = "?""#]),
        ("'*i32'", "'i32'", &["does not fit", "tl.store(x", "signature = {"]),
        ("size = 512", "size = 512, VALEU = 1", &["refused.toml:4", "did you mean `VALUE`?"]),
        ("size = 512", "size = 512, num_wraps = 8", &["did you mean `num_warps`?"]),
        ("size = 'BLOCK'", "", &["sets no constant", "BLOCK, VALUE"]),
        ("axes = { size = 512 }", "", &["no sizes for `BLOCK`"]),
        ("'fill'", "'fil'", &["did you mean `fill`?"]),
    ];
    for (right, wrong, words) in cases {
        assert_refused(&sandbox, &SWEEP.replace(right, wrong), words);
    }
    sandbox.write("k.py", format!("import not_installed\n{KERNEL}"));
    assert_refused(&sandbox, SWEEP, &["not_installed", "--python"]);
    sandbox.write(
        "k.py",
        KERNEL.replace("@triton.jit", "@triton.heuristics({'VALUE': lambda a: a['n'] == 4})\n@triton.jit"),
    );
    assert_refused(&sandbox, SWEEP, &["heuristic for `VALUE`", "needs the value of `n`"]);
}

#[test]
fn axes_set_constants_and_types_and_only_valid_sizes_are_bisected() {
    let sandbox = Sandbox::new();
    sandbox.write("k.py", KERNEL);
    let sweep = SWEEP
        .replace("size = 512", "size = 512, VALUE = 1234, ALIGN = [1, 16]")
        .replace("*i32", "*i32:{ALIGN}");
    sandbox.sweep("run", &sweep, "--no-gpu").exits(0);
    for (alignment, is_vectorised) in [(1, false), (16, true)] {
        let ptx = sandbox.artifact("run", &row_with(&sandbox, json!({"ALIGN": alignment})), "ptx");
        assert!(ptx.contains("1234") && ptx.contains("st.global.v4") == is_vectorised, "{ptx}");
    }

    let norm = format!(
        "motif = 'mine'\nfrontends = 'triton'\narchs = 90\nrefine_onset = true\naxes = {{ size = [1024, 8192], max_regs = 48 }}
        [source]\nfile = '{}/triton/norm.py'\nkernel = 'layer_norm'\nsize = 'BLOCK'
        signature = {{ x = '*f32', y = '*f32', columns = 'i32:16', epsilon = 'f32' }}",
        super::EXAMPLES
    );
    sandbox.sweep("refined", &norm, "--no-gpu").exits(0);
    let rows = sandbox.rows("refined");
    assert!(rows.len() > 2 && rows.iter().all(|row| row["status"] == "ok"));
}

#[test]
fn a_kernel_is_told_each_points_own_architecture() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.py",
        KERNEL.replace("VALUE, mask", "1111 if tl.target_info.cuda_capability_geq(10) else 2222, mask"),
    );
    sandbox.sweep("run", SWEEP, "--no-gpu --arch sm_90,sm_100").exits(0);
    for (arch, value) in [("sm_90", "2222"), ("sm_100", "1111")] {
        assert!(sandbox.artifact("run", &row_with(&sandbox, json!({"arch": arch})), "ptx").contains(value));
    }
}

/// It is in a package, asks for the GPU as Triton's tutorials do, and hides its kernel in a wrapper.
const TANGLED: &str = "import functools, pathlib, triton
import triton.language as tl
from .helpers import value, WARPS
from worker import MARK

pathlib.Path(MARK).touch()
DEVICE = triton.runtime.driver.active.get_active_torch_device()

def logged(kernel):
    return functools.wraps(kernel, updated=())(lambda *arguments: kernel(*arguments))

@logged
@triton.autotune([triton.Config({}, num_warps=warps) for warps in WARPS], key=[])
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), value())
";

#[test]
fn an_edit_to_anything_imported_is_seen_and_only_sweep_imports() {
    let sandbox = Sandbox::new();
    let helpers = |value: u32, warps: &str| {
        sandbox.write(
            "mine/helpers.py",
            format!("import triton\nWARPS = {warps}\n@triton.jit\ndef value():\n    return {value}\n"),
        );
    };
    sandbox.write("mine/__init__.py", "");
    sandbox.write("mine/k.py", TANGLED);
    sandbox.write("worker.py", "MARK = 'imported'");
    helpers(1111, "[2]");
    sandbox.write("run.toml", SWEEP.replace("k.py", "mine/k.py"));
    assert!(rebuilt_ptx(&sandbox).contains("1111"));
    helpers(2222, "[2]");
    assert!(rebuilt_ptx(&sandbox).contains("2222"));
    // The row of the config that has gone must go too.
    helpers(2222, "[8]");
    assert!(rebuilt_ptx(&sandbox).contains(".reqntid 256"));
    assert!(!sandbox.path("mine/__pycache__").exists());

    let as_module = SWEEP.replace("file = 'k.py'", "module = 'mine.k'\nautotune = false");
    sandbox.sweep("module", &as_module, "--no-gpu").exits(0);
    assert_eq!(sandbox.rows("module")[0]["params"], json!({"size": 512}));

    std::fs::remove_file(sandbox.path("imported")).unwrap();
    for command in ["report run", "inspect run", "study .", "diff run run", "merge run --out merged"] {
        sandbox.run(command).exits(0);
    }
    assert!(!sandbox.path("imported").exists());
}
