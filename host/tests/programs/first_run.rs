//! What the owner of a Blackwell card meets first, rehearsed on the stand-in driver. Its times mean nothing.

mod jit;
mod profiling;
mod reproduce;

use crate::rig::Rig;
use crate::stand_in::fixture;
use serde_json::Value;

pub struct Card {
    name: &'static str,
    sm: &'static str,
    l2_bytes: &'static str,
    memory_gib: &'static str,
}

const B200: Card = Card { name: "Stand-in B200", sm: "100", l2_bytes: "135528448", memory_gib: "178" };
const RTX_5090: Card = Card { name: "Stand-in RTX 5090", sm: "120", l2_bytes: "100663296", memory_gib: "31" };
const GB10: Card = Card { name: "Stand-in GB10", sm: "121", l2_bytes: "25165824", memory_gib: "119" };

/// A machine with this card, on which the motifs run.
fn machine_with(card: &Card) -> Rig {
    let rig = Rig::new();
    // The twins must find the run folders that are only scratch too.
    let root = rig.sandbox.path("").display().to_string();
    rig.with("STAND_IN_GPU", card.name)
        .with("STAND_IN_SM", card.sm)
        .with("STAND_IN_L2", card.l2_bytes)
        .with("STAND_IN_MEMORY_GIB", card.memory_gib)
        .with("STAND_IN_RUNS", &root)
        .with("TMPDIR", &root)
        .with("STAND_IN_FORMULA", fixture("stand_in/formula.py").to_str().unwrap())
        .with("CUDA_HOME", "nowhere")
}

fn with_ncu(rig: Rig) -> Rig {
    rig.with("TILESPILL_NCU", fixture("stand_in/ncu.py").to_str().unwrap())
}

fn warnings_of(row: &Value) -> String {
    row["warnings"].to_string()
}

#[test]
fn a_desktop_is_another_user_and_no_answer_is_unknown() {
    let warnings = |state| {
        let rig = machine_with(&RTX_5090).with("STAND_IN_NVML", state);
        rig.sandbox.write("s.toml", "motif = 'reduction'\nfrontends = 'ptx'\narchs = 120\naxes.size = 2048");
        rig.run("sweep s.toml --out s").exits(0);
        warnings_of(&rig.sandbox.rows("s")[0])
    };
    assert!(!warnings("idle").contains("GPU"), "{}", warnings("idle"));
    assert!(warnings("desktop").contains("timed, a desktop or another graphics program was using the GPU"));
    let unanswered = warnings("mute");
    for question in ["the GPU was throttled", "another process", "a desktop"] {
        assert!(unanswered.contains(&format!("it is unknown whether {question}")), "{unanswered}");
    }
}
