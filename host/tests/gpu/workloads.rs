//! Kernels that are no motifs, with their workloads.

use crate::common::Sandbox;
use serde_json::{Value, json};

pub const UPDATE_PTX: &str = include_str!("../fixtures/workloads/update.ptx");
pub const TILES_PTX: &str = include_str!("../fixtures/workloads/tiles.ptx");

fn record(sandbox: &Sandbox, name: &str, words: impl Iterator<Item = u32>) -> Value {
    sandbox.write(name, words.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    json!({"recorded": name})
}

fn exactly(reference: Value) -> Value {
    json!({"reference": reference, "tolerance": 0})
}

fn pointer(at: u32, buffer: &str) -> Value {
    json!({"at": at, "pointer": {"buffer": buffer}})
}

/// The workload of `update.ptx`. Its recorded files are written to the sandbox.
pub fn update(sandbox: &Sandbox) -> Value {
    const ELEMENTS: u32 = (4 * 3 * 2) * (8 * 4 * 2);
    let floats = |name, scale: f32, offset: f32| {
        record(sandbox, name, (0..ELEMENTS).map(|index| (index as f32 * scale + offset).to_bits()))
    };
    let shape = [ELEMENTS];
    let half = "0000003f";
    json!({
        "buffers": [
            {"name": "input", "element": "f32", "shape": shape, "role": "read", "fill": floats("input.bin", 1.0, 0.0)},
            {"name": "state", "element": "f32", "shape": shape, "role": "read_write",
             "fill": floats("before.bin", 0.0, 3.0), "expect": exactly(floats("after.bin", 0.5, 3.0))},
            {"name": "doubled", "element": "f32", "shape": shape, "role": "write",
             "expect": exactly(floats("doubled.bin", 2.0, 0.0))},
            {"name": "position", "element": "u32", "shape": shape, "role": "write",
             "expect": exactly(record(sandbox, "position.bin", 0..ELEMENTS))},
        ],
        "arguments": [
            {"size": 8, "fields": [pointer(0, "input")]},
            {"size": 32, "fields": [
                pointer(0, "state"), pointer(8, "doubled"), pointer(16, "position"), {"at": 24, "bytes": half},
            ]},
        ],
        "launch": {"grid": [4, 3, 2], "block": [8, 4, 2]},
    })
}

/// The workload of `tiles.ptx`, in clusters of two blocks.
pub fn tiles(sandbox: &Sandbox) -> Value {
    const ELEMENTS: u32 = 64 * 32;
    let with_ranks = (0..ELEMENTS).map(|index| index + index / 256 % 2);
    let shape = [64, 32];
    json!({
        "buffers": [
            {"name": "input", "element": "u32", "shape": shape, "role": "read",
             "fill": record(sandbox, "words.bin", 0..ELEMENTS)},
            {"name": "output", "element": "u32", "shape": shape, "role": "write",
             "expect": exactly(record(sandbox, "ranked.bin", with_ranks))},
            {"name": "scratch", "element": "u32", "shape": shape, "role": "scratch"},
        ],
        "arguments": [{"size": 192, "fields": [
            {"tensor_map": {"base": {"buffer": "input"}, "dimensions": [32, 64], "strides": [128], "tile": [32, 8]}},
            pointer(128, "output"),
            pointer(136, "scratch"),
        ]}],
        "launch": {
            "grid": [8, 1, 1], "block": [256, 1, 1], "cluster": [2, 1, 1], "dynamic_shared_bytes": 1032,
            "attributes": {"cluster_scheduling": "spread", "shared_carveout_percent": 50},
        },
    })
}

/// Writes each case's PTX and the workload, and gives the text of a sweep over the cases.
pub fn sweep_of(sandbox: &Sandbox, arch: &str, workload: &Value, cases: &[(&str, String)]) -> String {
    for (name, ptx) in cases {
        sandbox.write(&format!("{name}.ptx"), ptx);
    }
    sandbox.write("workload.json", workload.to_string());
    let names: Vec<_> = cases.iter().map(|(name, _)| name).collect();
    format!(
        "motif = 'own'\nfrontends = ['command']\narchs = ['{arch}']\naxes = {{ size = 1, case = {} }}\n\
         command = {{ run = ['cat', '{{case}}.ptx'], workload = 'workload.json' }}\n",
        json!(names)
    )
}
