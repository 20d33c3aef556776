//! The ways to Tile IR: `lower`, `ttir-tileir`, cuTile and NVIDIA's back end for Triton.

use crate::common::Sandbox;
use serde_json::{Value, json};

/// Multiplies a row of 32,768 floats by its sum, which keeps the whole row alive.
const LONG_ROW: &str = r#"module {
  tt.func public @long_row(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %r = tt.make_range {end = 32768 : i32, start = 0 : i32} : tensor<32768xi32>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<32768x!tt.ptr<f32>>
    %at = tt.addptr %xs, %r : tensor<32768x!tt.ptr<f32>>, tensor<32768xi32>
    %row = tt.load %at : tensor<32768x!tt.ptr<f32>> loc("norm.py":7:4)
    %sum = "tt.reduce"(%row) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tt.reduce.return %c : f32
    }) : (tensor<32768xf32>) -> f32 loc("norm.py":8:4)
    %sums = tt.splat %sum : f32 -> tensor<32768xf32>
    %scaled = arith.mulf %row, %sums : tensor<32768xf32> loc("norm.py":9:4)
    tt.store %at, %scaled : tensor<32768x!tt.ptr<f32>> loc("norm.py":9:4)
    tt.return
  } loc("norm.py":5:0)
}"#;

fn lowered(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("lower k.ttir --arch sm_90 --out k.cubin {flags}")).exits(0);
    sandbox.run("inspect k.cubin --json").exits(0).json()["kernels"][0].clone()
}

#[test]
fn hints_and_source_lines_reach_the_cubin() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ttir", LONG_ROW);
    let narrow = lowered(&sandbox, "--num-worker-warps 4");
    assert_eq!((&narrow["origin"], &narrow["threads"]), (&json!("tileir"), &json!(128)));
    assert!(narrow["spills_by_line"].to_string().contains("norm.py"), "{narrow}");
    let wide = lowered(&sandbox, "--num-worker-warps 8");
    assert_eq!((&wide["threads"], &wide["spill_store_bytes"]), (&json!(256), &json!(0)));
    let crowded = lowered(&sandbox, "--num-worker-warps 8 --occupancy-hint 2");
    assert!(crowded["registers"].as_u64() <= Some(128) && crowded["spill_store_bytes"] != 0, "{crowded}");
}

#[test]
fn what_is_not_lowered_leaves_no_file_and_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ptx", ".version 9.0");
    sandbox.run("lower k.ptx --arch sm_90 --out k.cubin").exits(2).says("k.ptx").says("expected `module`");
    sandbox.write("k.ttir", LONG_ROW.replace("arith.mulf", "math.lgamma"));
    sandbox.run("lower k.ttir --arch sm_90 --out k.cubin").exits(2).says("`math.lgamma` at norm.py:9");
    assert!(!sandbox.path("k.cubin").exists());
}

fn row_of(source: &str, frontend: &str, signature: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("mine.py", source);
    let sweep = format!(
        "motif = 'mine'\nfrontends = '{frontend}'\narchs = 90\naxes.size = 64\n\
        source = {{ file = 'mine.py', kernel = 'k', size = 'N', signature = {{ {signature} }} }}"
    );
    let ran = sandbox.sweep("run", &sweep, "--no-gpu");
    assert!(sandbox.path("run").exists(), "{}", ran.stderr);
    sandbox.rows("run").remove(0)
}

#[test]
fn a_row_holds_the_lowerings_refusal_or_its_warning() {
    let kernel = |step: &str| {
        format!(
            "import triton, triton.language as tl\nfrom triton.language.extra import libdevice\n\
            @triton.jit\ndef k(x, N: tl.constexpr):\n    at = x + tl.arange(0, N)\n    tl.store(at, {step}(tl.load(at)))"
        )
    };
    let refused = row_of(&kernel("libdevice.j0"), "ttir-tileir", "x = '*fp32'");
    let message = refused["message"].as_str().unwrap();
    assert!(refused["status"] == "unsupported" && refused["cubin"].is_null(), "{refused}");
    assert!(message.contains("mine.py:6") && message.contains("__nv_j0f"), "{message}");

    let warned = row_of(&kernel("libdevice.fast_sinf"), "ttir-tileir", "x = '*fp32'");
    assert!(
        warned["status"] == "ok" && warned["warnings"].to_string().contains("__nv_fast_sinf"),
        "{warned}"
    );
}

/// cuTile states the cause, and then a few lines for each call that led to it.
#[test]
fn a_cutile_error_keeps_its_cause() {
    let source = "import cuda.tile as ct\n\
        def inner(x, N):\n    return ct.load(x, (0,), (N + 1,))\n\
        def outer(x, N):\n    return inner(x, N)\n\
        @ct.kernel\ndef k(x, N: ct.Constant[int]):\n    ct.store(x, (0,), outer(x, N))";
    let row = row_of(source, "tileir", "x = 'fp32[:]'");
    assert!(
        row["status"] == "build_failed" && row["message"].as_str().unwrap().contains("power of"),
        "{row}"
    );
}

/// Stands in for NVIDIA's wheel, which is on no registry: just what is asked of it before anything is compiled.
fn nvidias_wheel(sandbox: &Sandbox, compiler: &str) {
    std::fs::create_dir_all(sandbox.path("wheel/nvtriton-3.6.0.dist-info")).unwrap();
    std::fs::create_dir_all(sandbox.path("wheel/triton/backends/tileir")).unwrap();
    sandbox.write("wheel/nvtriton-3.6.0.dist-info/METADATA", "Name: nvtriton\nVersion: 3.6.0\n");
    sandbox.write(
        "wheel/nvtriton-3.6.0.dist-info/entry_points.txt",
        "[triton.backends]\ntileir = triton.backends.tileir\n",
    );
    sandbox.write("wheel/triton/backends/tileir/compiler.py", compiler);
    let conf =
        format!("class TileIREnvConf:\n    get_tileiras_path = lambda: {:?}", sandbox.path("tileiras"));
    sandbox.write("wheel/triton/backends/tileir/conf.py", conf);
    crate::script(sandbox, "tileiras", "echo 'Cuda compilation tools, release 13.1, V13.1.80'");
    crate::script(
        sandbox,
        "python",
        &format!("PYTHONPATH={} exec python3 -S \"$@\"", sandbox.path("wheel").display()),
    );
}

#[test]
fn nvidias_back_end_is_unavailable_if_it_does_not_import_and_else_names_its_own_tileiras() {
    let sandbox = Sandbox::new();
    nvidias_wheel(&sandbox, "raise RuntimeError('libcuda.so cannot be found')");
    let sweep = "motif = 'reduction'\nfrontends = 'triton-tileir'\narchs = 90\naxes.size = 4096";
    let flags = "--triton-tileir-python ./python";
    sandbox
        .sweep("run", sweep, &format!("--no-gpu {flags}"))
        .exits(2)
        .says("libcuda.so cannot be found")
        .says("nvtriton");
    assert_eq!(sandbox.rows("run")[0]["status"], "unavailable");

    nvidias_wheel(&sandbox, "");
    sandbox
        .run(&format!("setup --frontend triton-tileir {flags}"))
        .exits(0)
        .says("nvtriton 3.6.0, tileiras 13.1.80");
}

#[test]
fn a_magnitude_is_divided_as_signed_since_that_of_the_least_integer_is_negative() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.ttir",
        "module { tt.func public @k(%x: !tt.ptr<i32>, %n: i32) {
            %seven = arith.constant 7 : i32
            %magnitude = math.absi %n : i32
            %quotient = arith.divsi %magnitude, %seven : i32
            tt.store %x, %quotient : !tt.ptr<i32>
            tt.return
        } }",
    );
    lowered(&sandbox, "");
    // tileiras leaves its PTX in the cubin, where a division by a constant is a multiplication.
    let cubin = String::from_utf8_lossy(&std::fs::read(sandbox.path("k.cubin")).unwrap()).into_owned();
    assert!(cubin.contains("mul.hi.s32") && !cubin.contains("mul.hi.u"));
}
