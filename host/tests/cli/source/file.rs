//! Mistakes in the table that show with no compiler.

use super::assert_refused;
use crate::common::Sandbox;

const SWEEP: &str =
    "motif = 'mine'\nfrontends = 'triton'\narchs = 90\n[source]\nfile = 'k.py'\nkernel = 'k'\n";

#[test]
fn each_mistake_names_its_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("k.py", "raise SystemExit('it was run')");
    let cases: [(&str, &str, &[&str]); 11] = [
        ("'mine'", "'softmax'", &["is a built-in motif", "my_softmax"]),
        ("'k.py'", "'other.py'", &["there is no other.py"]),
        ("file = 'k.py'\n", "", &["one of `file` and `module`"]),
        ("kernel = 'k'", "kernel = 'k'\nmodule = 'k'", &["one of `file` and `module`"]),
        ("kernel = 'k'", "", &["has no `kernel`"]),
        ("kernel =", "kernal =", &["did you mean `kernel`?"]),
        ("kernel = 'k'", "kernel = 'k'\nsize = [64]", &["list the sizes under [axes]"]),
        ("kernel = 'k'", "kernel = 'k'\nCAUSAL = true", &["move it under [axes]"]),
        ("kernel = 'k'", "kernel = 'k'\nconstants = { N = [1, 2] }", &["takes one value"]),
        (
            "'triton'",
            "'rust'",
            &["takes a .rs file", "choose the front ends from triton, tileir, ttir-tileir"],
        ),
        ("'triton'", "'ptx'", &["`ptx` builds no [source]"]),
    ];
    for (right, wrong, words) in cases {
        assert_refused(&sandbox, &SWEEP.replace(right, wrong), words);
    }
}
