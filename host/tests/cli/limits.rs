//! Inputs that would exhaust the stack, the memory or the time.

use crate::common::Sandbox;
use crate::fixture;

#[test]
fn a_sweep_file_that_multiplies_its_values_is_refused_as_it_is_read() {
    let sandbox = Sandbox::new();
    let top = "motif = 'unroll'\nfrontends = ['ptx']\narchs = 90\n[axes]\n";
    let range = "{ from = 1, to = 99000 }";
    for axes in [
        format!("size = {range}\n{}", "[[part]]\n".repeat(2000)),
        format!("size = [{}]", [range; 2000].join(",")),
    ] {
        sandbox.sweep("run", &format!("{top}{axes}"), "--no-gpu").exits(2).says("more values than the limit");
    }
    let parts = "[[part]]\n".repeat(90_000);
    sandbox.sweep("run", &format!("{top}size = 8\n{parts}"), "--no-gpu").exits(2).says("limit of 5000 parts");
}

#[test]
fn an_endless_expression_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", r#"extern "C" __global__ void k(float* x) { x[0] = N; }"#);
    let sum = ["size"; 10_000].join(" + ");
    let sweep = format!(
        "motif = 'm'\nfrontends = 'cuda'\narchs = 90\naxes.size = 8\n\
         source = {{ file = 'k.cu', kernel = 'k', size = 'N', dynamic_shared = '{{{sum}}}' }}"
    );
    let ran = sandbox.sweep("run", &sweep, "--no-gpu").exits(2).says("longer than the limit");
    assert!(ran.stderr.len() < 1000, "{}", ran.stderr);
}

#[test]
fn ttir_that_unfolds_too_far_is_refused_before_it_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ttir", std::fs::read(fixture("gate/calls15.ttir")).unwrap());
    sandbox.run("lower k.ttir --arch sm_100 --bytecode --out k").exits(2).says("limit of 40000 values");
}
