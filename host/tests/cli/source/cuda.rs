use super::{assert_refused, example, rebuilt_ptx, row_with, spill_lines, spills};
use crate::common::Sandbox;
use serde_json::json;

#[test]
fn the_example_keeps_its_own_bounds_and_takes_a_cap() {
    let sandbox = Sandbox::new();
    example(&sandbox, "cuda/source.toml");
    let at = |size, cap| row_with(&sandbox, json!({"size": size, "max_regs": cap}));
    let (free, capped) = (at(64, json!(null)), at(64, json!(64)));
    assert!(!spills(&free) && spills(&capped) && capped["registers"] == 64 && free["workload"].is_string());
    assert!(sandbox.artifact("run", &capped, "ptx").contains(".minnctapersm 1"));
    assert!(spill_lines(&sandbox, &at(288, json!(null))).iter().any(|line| line.starts_with("unroll.cu:")));
}

/// `N` is a template's parameter and `threads` a variable, so neither may become a macro in it.
const KERNEL: &str = "#include \"value.h\"
namespace {
template <typename T, int N> __global__ void fill(T *x, int threads) { x[N + threads] = VALUE + OFFSET; }
}
__global__ void other() {}
";
const SWEEP: &str = "motif = 'mine'\nfrontends = 'cuda'\narchs = 90\naxes = { size = 4, threads = 96, OFFSET = 1 }
[source]\nfile = 'k.cu'\nkernel = 'fill<int, N>'\nsize = 'N'\nflags = ['-Iheaders']\ndynamic_shared = '{1024 * size}'\n";

#[test]
fn a_template_is_instantiated_and_an_edit_to_a_header_is_seen() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", KERNEL);
    sandbox.write("run.toml", SWEEP);
    for (value, stored) in [(1110, "1111"), (2221, "2222")] {
        sandbox.write("headers/value.h", format!("#define VALUE {value}\n"));
        assert!(rebuilt_ptx(&sandbox).contains(stored));
    }
    let row = row_with(&sandbox, json!({}));
    assert!(row["symbol"].as_str().unwrap().contains("fillIiLi4E"), "{row}");
    assert!(row["threads"] == 96 && row["shared_bytes"] == 4096, "{row}");
    rebuilt_ptx(&sandbox);
    assert_eq!(row["cubin"], sandbox.rows("run")[0]["cubin"]);

    assert_refused(&sandbox, &SWEEP.replace("OFFSET", "OFSET"), &["did you mean `OFFSET`?"]);
    assert_refused(&sandbox, &SWEEP.replace("fill<", "fil<"), &["did you mean `fill`?"]);
    // Else the file's own value would be built under the axis's name.
    let overridden = SWEEP.replace("OFFSET = 1", "OFFSET = 1, VALUE = 5");
    sandbox.sweep("overridden", &overridden, "--no-gpu").exits(1).says("the file defines VALUE itself");
}
