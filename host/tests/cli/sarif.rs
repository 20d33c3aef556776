//! SARIF, held against its published schema.

use crate::common::{Ran, Sandbox};
use crate::{fixture, nvidia};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

/// With a cap of 32 registers, its loop on line 7 spills.
const KERNEL: &str = "template <class Tag> __global__ void chains(float* x, int trips) {
  float v[48];
#pragma unroll
  for (int i = 0; i < 48; i++) v[i] = x[i * 1024 + threadIdx.x];
  for (int t = 0; t < trips; t++) {
#pragma unroll
    for (int i = 0; i < 48; i++) v[i] = v[i] * x[0] + 1;
  }
#pragma unroll
  for (int i = 0; i < 48; i++) x[i * 1024 + threadIdx.x] = v[i];
}
template __global__ void chains<int[2]>(float*, int);
";

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let metadata = Ran::of(Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--locked"]));
    let packages = metadata.exits(0).json()["packages"].take();
    let package = packages.as_array().unwrap().iter().find(|it| it["name"] == "serde-sarif").unwrap();
    let schema = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    serde_json::from_slice(&std::fs::read(schema).unwrap()).unwrap()
});

fn validate(log: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler.add_resource("sarif.json", SCHEMA.clone()).unwrap();
    let schema = compiler.compile("sarif.json", &mut schemas).unwrap();
    schemas.validate(log, schema).map_err(|error| format!("{error:#}"))
}

/// The results of a valid log, each of whose rules it describes.
#[track_caller]
fn results(ran: &Ran) -> Vec<Value> {
    let log = ran.json();
    validate(&log).unwrap();
    let run = &log["runs"][0];
    let results = run["results"].as_array().unwrap();
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(results.iter().all(|result| rules.iter().any(|rule| rule["id"] == result["ruleId"])));
    results.clone()
}

fn place(result: &Value) -> (&str, Option<u64>) {
    let location = &result["locations"][0]["physicalLocation"];
    (location["artifactLocation"]["uri"].as_str().unwrap(), location["region"]["startLine"].as_u64())
}

/// Has `clean.cubin`, `capped.cubin`, and `bare.cubin`, which is capped and has no source lines.
fn with_cubins() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/my kernels/k#1.cu", KERNEL);
    let nvcc = crate::nvcc(&sandbox);
    for flags in [
        "-lineinfo -o clean.cubin",
        "-lineinfo -maxrregcount=32 -o capped.cubin",
        "-maxrregcount=32 -o bare.cubin",
    ] {
        let mut compile = sandbox.program(&nvcc, &format!("-cubin -arch=sm_90 {flags}"));
        Ran::of(compile.arg("src/my kernels/k#1.cu")).exits(0);
    }
    sandbox
}

#[test]
fn the_schema_can_refuse_a_log() {
    assert!(validate(&json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "x"}}}]})).is_ok());
    assert!(validate(&json!({"version": "2.1.0", "runs": [{"tool": {"driver": {}}}]})).is_err());
}

#[test]
fn spills_stand_at_their_source_lines_within_the_checkout() {
    let sandbox = with_cubins();
    assert_eq!(results(&sandbox.run("inspect clean.cubin --sarif").exits(0)), [] as [Value; 0]);

    let found = results(&sandbox.run("inspect capped.cubin --sarif").exits(0));
    assert_eq!(place(&found[0]), ("src/my%20kernels/k%231.cu", Some(7)));
    assert!(found.iter().all(|result| result["ruleId"] == "spill"));
    let text = found[0]["message"]["text"].as_str().unwrap();
    assert!(
        text.starts_with(r"void chains<int \[2\]>(float*, int) (sm_90): it spills ")
            && text.contains("of the 48 words of `v`"),
        "{text}"
    );

    let mut from_outside = sandbox.command("inspect --sarif");
    from_outside.arg(sandbox.path("capped.cubin")).current_dir(fixture(""));
    assert!(place(&results(&Ran::of(&mut from_outside).exits(0))[0]).0.starts_with("file:///"));

    let [without_lines] = &results(&sandbox.run("inspect ./bare.cubin --sarif").exits(0))[..] else {
        panic!("one result")
    };
    assert_eq!(place(without_lines), ("bare.cubin", Some(1)));
}

#[test]
fn a_regression_is_an_error_at_the_line_that_spills_most() {
    let sandbox = with_cubins();
    sandbox.write("baseline.json", sandbox.run("inspect clean.cubin --json").stdout);
    let [found] = &results(&sandbox.run("diff baseline.json capped.cubin --sarif").exits(1))[..] else {
        panic!("one result")
    };
    assert_eq!([&found["ruleId"], &found["level"]], ["regression", "error"]);
    assert_eq!(place(found), ("src/my%20kernels/k%231.cu", Some(7)));
    assert!(!found["relatedLocations"].as_array().unwrap().is_empty());
    assert!(results(&sandbox.run("diff capped.cubin bare.cubin --sarif").exits(0)).is_empty());
}

#[test]
fn what_is_unknown_unread_or_cannot_launch_is_never_an_empty_log() {
    let sandbox = Sandbox::new();
    for name in ["local_array.ptx", "spills_inside_loop.ptx"] {
        sandbox.write(&format!("build/{name}"), std::fs::read(fixture("answers").join(name)).unwrap());
    }
    sandbox.write("build/cut.cubin", "\x7fELF");
    let rules = |arguments: &str, status| {
        let found = results(&sandbox.run(&format!("{arguments} --sarif")).exits(status));
        Vec::from_iter(found.iter().map(|result| result["ruleId"].as_str().unwrap().to_owned()))
    };
    let found = rules("inspect build --dynamic-shared 999999", 0);
    assert_eq!(found[0], "cannot-launch");
    assert!(
        ["unread", "spill", "array-in-loop"].iter().all(|rule| found.contains(&rule.to_string())),
        "{found:?}"
    );

    Ran::of(
        &mut sandbox
            .program(nvidia(&sandbox, "ptxas"), "-arch=sm_90 build/spills_inside_loop.ptx -o k.cubin"),
    )
    .exits(0);
    let mut listing = sandbox.run("inspect k.cubin --json").exits(0).json();
    for field in ["spill_store_bytes", "spill_load_bytes", "digest"] {
        listing["kernels"][0][field] = Value::Null;
    }
    sandbox.write("unknown.json", listing.to_string());
    assert_eq!(rules("inspect unknown.json", 0), ["spills-unknown"]);
    assert_eq!(rules("diff k.cubin unknown.json", 1), ["regression-unknown"]);
}
