use super::{EXAMPLES, assert_refused, example, row_with, spills, workload_of};
use crate::common::Sandbox;
use serde_json::json;

#[test]
fn the_example_spills_and_its_arrays_get_their_shapes() {
    let sandbox = Sandbox::new();
    example(&sandbox, "cutile/norm.toml");
    let (short, long) =
        (row_with(&sandbox, json!({"size": 4096})), row_with(&sandbox, json!({"size": 32768})));
    assert!(!spills(&short) && spills(&long) && long["origin"] == "tileir");
    let workload = workload_of(&sandbox, &short);
    let after_x: Vec<_> = (1..5).map(|at| &workload["arguments"][at]["fields"][0]["bytes"]).collect();
    // 16,384 rows of 4,096, and their strides.
    assert_eq!(after_x, ["00400000", "00100000", "00100000", "01000000"]);
}

#[test]
fn a_wrong_rank_is_refused_and_an_edit_is_seen() {
    let sandbox = Sandbox::new();
    let kernel = std::fs::read_to_string(format!("{EXAMPLES}/cutile/norm.py")).unwrap();
    sandbox.write("k.py", &kernel);
    let sweep = "motif = 'mine'\nfrontends = 'tileir'\narchs = 90\naxes.size = 128
        [source]\nfile = 'k.py'\nkernel = 'layer_norm'\nsize = 'BLOCK'
        signature = { x = '*f32[:,:]', y = '*f32[:,:]', columns = 'i32', epsilon = 'f32' }";
    assert_refused(&sandbox, &sweep.replace("[:,:]", ""), &["does not fit", "k.py:8", "signature = {"]);
    assert_refused(&sandbox, &sweep.replace("'tileir'", "'triton'"), &["No module named 'cuda'"]);

    let mut cubins = Vec::new();
    for text in [kernel.clone(), kernel.replace("ct.rsqrt", "ct.exp"), kernel] {
        sandbox.write("k.py", text);
        sandbox.sweep("run", sweep, "--no-gpu").exits(0);
        cubins.push(sandbox.rows("run")[0]["cubin"].clone());
    }
    assert!(cubins[0] != cubins[1] && cubins[0] == cubins[2]);
}
