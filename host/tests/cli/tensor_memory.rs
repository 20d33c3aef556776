//! What limits the blocks of a kernel that uses Blackwell's tensor memory, with the real ptxas and compilers.

use crate::common::{Ran, Sandbox};
use crate::tools;
use serde_json::{Value, json};

const GIVE_BACK: &str = "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
const MULTIPLY: &str = "tcgen05.mma.cta_group::1.kind::f16 [address], operand, operand, count, 1;";

fn allocate(columns: &str) -> String {
    format!(
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], {columns};\nld.shared.b32 address, [slot];"
    )
}

/// Assembles these instructions with a ptxas release into k.cubin, and inspects that.
fn inspected(sandbox: &Sandbox, release: &str, instructions: &[&str]) -> Value {
    let ptx = format!(
        ".version 8.7\n.target sm_100a\n.address_size 64\n\
         .entry k(.param .u32 n, .param .u64 d) .reqntid 128 {{\n\
         .shared .b32 slot;\n.reg .b32 address, count;\n.reg .b64 operand;\n\
         ld.param.u32 count, [n];\nld.param.u64 operand, [d];\n{}\n\
         tcgen05.dealloc.cta_group::1.sync.aligned.b32 address, count;\nret;\n}}\n",
        instructions.join("\n")
    );
    sandbox.write("k.ptx", ptx);
    sandbox.run(&format!("setup --frontend ptx --assembler ptxas@{release}")).exits(0);
    let ptxas = tools(sandbox).join(format!("nvidia-cuda-nvcc-{release}/nvidia/cu13/bin/ptxas"));
    Ran::of(&mut sandbox.program(ptxas, "-arch sm_100a k.ptx -o k.cubin")).exits(0);
    sandbox.run("inspect k.cubin --dynamic-shared 0 --json").exits(0).json()["kernels"][0].clone()
}

fn limits(kernel: &Value) -> Value {
    json!([kernel["tensor_memory_columns"], kernel["blocks_per_sm"], kernel["occupancy_limit"]])
}

#[test]
fn columns_limit_the_blocks_unless_a_block_keeps_the_others_out() {
    let sandbox = Sandbox::new();
    for release in ["13.0.88", "13.5.79"] {
        let of = |instructions: &[&str]| limits(&inspected(&sandbox, release, instructions));
        assert_eq!(of(&[&allocate("128"), GIVE_BACK, MULTIPLY]), json!([128, 4, "tensor_memory"]));
        assert_eq!(of(&[&allocate("32"), GIVE_BACK, MULTIPLY]), json!([32, 16, "warps"]));
        assert_eq!(of(&[&allocate("128"), MULTIPLY, GIVE_BACK]), json!([128, 1, "virtual_resources"]));
        assert_eq!(of(&[&allocate("128"), MULTIPLY]), json!([128, 1, "virtual_resources"]));
    }
    sandbox
        .run("inspect k.cubin")
        .exits(0)
        .says("128 of an SM's 512 columns")
        .says("relinquish_alloc_permit");
}

#[test]
fn columns_that_the_code_leaves_open_are_bounds_and_so_is_the_occupancy() {
    let sandbox = Sandbox::new();
    let from_an_argument = inspected(&sandbox, "13.5.79", &[&allocate("count"), GIVE_BACK, MULTIPLY]);
    assert_eq!(limits(&from_an_argument), json!([null, null, null]));
    assert_eq!(from_an_argument["bounds"]["tensor_memory_columns"], json!({"least": 32, "most": 512}));

    let twice = inspected(&sandbox, "13.5.79", &[&allocate("64"), &allocate("128"), GIVE_BACK, MULTIPLY]);
    assert_eq!(twice["bounds"]["tensor_memory_columns"], json!({"least": 128, "most": 192}));
    assert_eq!(twice["bounds"]["blocks_per_sm"]["most"], 4);
}

#[test]
fn a_logs_occupancy_is_a_bound_where_the_kernel_may_use_tensor_memory() {
    let sandbox = Sandbox::new();
    assert_eq!(inspected(&sandbox, "13.5.79", &[&allocate("128"), GIVE_BACK, MULTIPLY])["blocks_per_sm"], 4);
    let ptxas = crate::nvidia(&sandbox, "ptxas");
    let log = Ran::of(&mut sandbox.program(ptxas, "-v -arch sm_100a k.ptx -o k.cubin")).exits(0).stderr;
    let from_log = |target: &str| {
        sandbox.write("k.log", log.replace("sm_100a", target));
        sandbox.run("inspect k.log --threads 128 --dynamic-shared 0 --json").exits(0).json()["kernels"][0]
            .clone()
    };
    let unsure = from_log("sm_100a");
    assert!(unsure["blocks_per_sm"].is_null() && unsure["bounds"]["blocks_per_sm"]["most"] == 16, "{unsure}");
    assert!(unsure["unknown"]["occupancy"].as_str().unwrap().contains("tensor memory"), "{unsure}");
    sandbox
        .write("baseline.json", sandbox.run("inspect k.log --threads 128 --dynamic-shared 0 --json").stdout);
    sandbox.run("diff baseline.json k.log --threads 128 --dynamic-shared 0").exits(0);
    for target in ["sm_100", "sm_120a"] {
        assert!(from_log(target)["unknown"]["occupancy"].is_null(), "{target}");
    }
}

#[test]
fn more_columns_are_a_regression_and_a_baseline_that_did_not_count_them_is_none() {
    let sandbox = Sandbox::new();
    let inspect = "inspect k.cubin --dynamic-shared 0 --json";
    inspected(&sandbox, "13.5.79", &[&allocate("128"), GIVE_BACK, MULTIPLY]);
    let mut listing = sandbox.run(inspect).json();
    sandbox.write("counted.json", listing.to_string());
    let kernel = listing["kernels"][0].as_object_mut().unwrap();
    kernel.retain(|field, _| {
        !["tensor_memory_columns", "virtual_resources", "digest"].contains(&field.as_str())
    });
    (kernel["occupancy"], kernel["blocks_per_sm"]) = (json!(1.0), json!(16));
    sandbox.write("uncounted.json", listing.to_string());
    sandbox.run("diff uncounted.json k.cubin --dynamic-shared 0").exits(0);

    inspected(&sandbox, "13.5.79", &[&allocate("256"), GIVE_BACK, MULTIPLY]);
    sandbox.run("diff counted.json k.cubin --dynamic-shared 0").exits(1).says("occupancy fell");
}

#[test]
fn the_compilers_products_show_their_columns_and_have_a_prediction() {
    let sandbox = Sandbox::new();
    let sweep = "archs = 100\npart = [
        { motif = 'matmul', frontends = ['triton', 'ttir-tileir', 'tileir'], axes.size = 128 },
        { motif = 'matmul', frontends = 'triton', axes.size = 512 },
        { motif = 'attention', frontends = 'triton', axes.size = 128 }]";
    sandbox.sweep("run", sweep, "--no-gpu").exits(0).says("+ 128 columns");
    for row in sandbox.rows("run") {
        // A tile of 128 rows fills the lanes, so each accumulator of a thread is a column.
        if row["motif"] == "matmul" {
            assert_eq!(row["tensor_memory_columns"], row["params"]["size"], "{row}");
        }
        let spills = row["spill_store_bytes"] != 0;
        assert_eq!(spills, row["motif"] == "attention" || row["params"]["size"] == 512, "{row}");
        assert_eq!(
            row["predicted_spill_instructions"].as_u64().map(|count| count > 0),
            Some(spills),
            "{row}"
        );
    }
}
