use super::{B200, machine_with, warnings_of};
use crate::rig::{Rig, assert_says, number};
use serde_json::Value;

const SWEEP: &str =
    "motif = 'reduction'\nfrontends = 'ptx'\narchs = 100\nassemblers = 'jit'\naxes.size = 40960";

fn without_cupti() -> Rig {
    machine_with(&B200).with("TILESPILL_CUPTI", "no-such-library.so")
}

fn swept(rig: &Rig) -> Value {
    rig.sandbox.write("s.toml", SWEEP);
    rig.run("sweep s.toml --out s").exits(0);
    let row = rig.sandbox.rows("s").remove(0);
    assert!(number(&row["timing"]["median_us"]) > 0.0, "{row:#}");
    row
}

#[test]
fn the_cubin_comes_from_cupti_or_else_the_cache_and_without_one_the_log_serves() {
    let through_cupti = swept(&machine_with(&B200));
    assert!(through_cupti["cubin"].is_string() && number(&through_cupti["spill_store_bytes"]) > 0.0);
    let from_the_cache = swept(&without_cupti().with("STAND_IN_JIT_CACHE", "1"));
    assert_eq!(from_the_cache["cubin"], through_cupti["cubin"]);

    let rig = without_cupti();
    let from_the_log = swept(&rig);
    assert!(from_the_log["cubin"].is_null() && warnings_of(&from_the_log).contains("gave no cubin"));
    for field in ["registers", "spill_store_bytes", "spill_load_bytes", "stack_bytes", "occupancy"] {
        assert_eq!(from_the_log[field], through_cupti[field], "{field}");
    }
    assert_says(&from_the_log["unknown"]["predicted_spill_instructions"], "gave no cubin");

    assert_eq!(swept(&rig), from_the_log);
    assert_eq!(rig.launches("reduction"), []);
}

#[test]
fn jit_check_goes_on_without_a_cubin_and_skips_what_an_old_driver_cannot_load() {
    let rig = without_cupti().with("STAND_IN_CUDA", "12090");
    // The stand-in does not refuse as the driver does, so there are surprises.
    let results = rig.run("jit-check --json").exits(1).json();
    let checks = results["checks"].as_array().unwrap();
    let skipped_since = |words: &str| {
        checks
            .iter()
            .any(|check| check["verdict"] == "skipped" && check["got"].as_str().unwrap().contains(words))
    };
    assert!(
        skipped_since("gave no cubin") && skipped_since("does not load cubins of CUDA 13"),
        "{results:#}"
    );
    assert!(
        checks.iter().any(|check| check["through"] == "cudarc" && check["got"].to_string().contains("218")),
        "{results:#}"
    );
}
