//! The kernels of the manual's figures. `cargo test scored -- --nocapture` prints the shares.

use super::{kernel, list, run_python, run_triton, sum, with_cases};
use crate::common::Sandbox;
use crate::tools;
use serde_json::Value;

const ARCHS: [u32; 4] = [80, 90, 100, 120];

/// Of the words that the answers give.
#[derive(Default)]
struct Score {
    expected: u64,
    on_their_line: u64,
    named: u64,
}

impl Score {
    /// Each word that was found counts for one variable at most.
    fn add(&mut self, kernel: &Value, answer: &Value) {
        let values = list(&kernel["peaks"][0]["values"]);
        let mut left = Vec::from_iter(values.iter().map(|it| it["words"].as_u64().unwrap()));
        let mut take = |mut wanted: u64, is_meant: &dyn Fn(&Value) -> bool| {
            for (left, _) in left.iter_mut().zip(values).filter(|(_, value)| is_meant(value)) {
                let taken = wanted.min(*left);
                (*left, wanted) = (*left - taken, wanted - taken);
            }
            wanted
        };
        let mut unnamed = Vec::new();
        for (name, expected) in answer.as_object().unwrap() {
            let (words, lines) = (expected[0].as_u64().unwrap(), list(&expected[1]));
            let missing = take(words, &|it| it["name"] == **name && lines.contains(&it["line"]));
            (self.expected, self.named) = (self.expected + words, self.named + words - missing);
            unnamed.push((words, missing, lines));
        }
        for (words, missing, lines) in unnamed {
            self.on_their_line += words - take(missing, &|it| lines.contains(&it["line"]));
        }
    }
}

/// `arguments` gives those of `why` for a kernel's file and an architecture.
#[expect(clippy::print_stdout, reason = "the manual's figures are read from this")]
fn assert_scores(sandbox: &Sandbox, is_meant: fn(&str) -> bool, arguments: fn(&str, u32) -> String) {
    let answers: Value = serde_json::from_str(&sandbox.read("answers.json")).unwrap();
    let mut score = Score::default();
    for (file, answer) in answers.as_object().unwrap().iter().filter(|(file, _)| is_meant(file)) {
        for arch in ARCHS {
            let found = kernel(sandbox, &format!("{} --arch sm_{arch}", arguments(file, arch)));
            let mut answer = answer.clone();
            if file == "ct_expert.py" && arch == 100 {
                // It is in tensor memory.
                answer.as_object_mut().unwrap().remove("logits");
            }
            score.add(&found, &answer);
        }
    }
    let Score { expected, on_their_line, named } = score;
    println!("{expected} words, {on_their_line} on their line, {named} with their name");
    assert!(expected > 2000 && 10 * on_their_line >= 9 * expected && 4 * named >= 3 * expected);
}

fn name_in(python_file: &str) -> &str {
    &python_file["ct_".len()..python_file.len() - ".py".len()]
}

#[track_caller]
fn words_of<const N: usize>(sandbox: &Sandbox, arguments: &str, names: [&str; N]) -> [u64; N] {
    let found = kernel(sandbox, arguments);
    names.map(|name| sum(&found["peaks"][0], "words", |it| it["name"] == name))
}

#[test]
fn cuda() {
    let sandbox = with_cases("why_scored");
    assert_scores(&sandbox, |file| file.ends_with(".cu"), |file, _| file.into());
    // Several lambdas go through one helper.
    assert_eq!(words_of(&sandbox, "wave.cu --arch sm_90", ["speed"]), [80]);
}

#[test]
fn rust() {
    let sandbox = with_cases("why_scored");
    assert_scores(&sandbox, |file| file.ends_with(".rs"), |file, _| file.into());
    // One helper updates both.
    assert_eq!(words_of(&sandbox, "sgemm.rs --arch sm_90", ["gate", "value"]), [96, 96]);
}

#[test]
fn triton() {
    let sandbox = with_cases("why_scored");
    for arch in ARCHS {
        run_triton(&sandbox, &format!("cache{arch}"), &format!("compile_triton.py {arch}"));
    }
    assert_scores(
        &sandbox,
        |file| file.starts_with("tr_"),
        |file, arch| format!("cache{arch} --kernel {}", name_in(file)),
    );
    // It changes its layout before it is used.
    assert_eq!(words_of(&sandbox, "cache90 --kernel swiglu", ["residual"]), [64]);
}

#[test]
fn cutile() {
    let sandbox = with_cases("why_scored");
    sandbox.run("setup --frontend tileir --assembler ptxas").exits(0);
    let folders = std::fs::read_dir(tools(&sandbox)).unwrap().map(|entry| entry.unwrap().path());
    let mut folders = folders.filter(|path| path.is_dir());
    let cutile =
        folders.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with("cuda-tile-")).unwrap();
    for arch in ARCHS {
        run_python(&sandbox, &cutile, "cache", &format!("export_cutile.py {arch}"));
    }
    assert_scores(
        &sandbox,
        |file| file.starts_with("ct_"),
        |file, arch| format!("{}{arch}.tileirbc", name_in(file)),
    );
    // Each product is two instructions, of which only the first has a line.
    assert_eq!(words_of(&sandbox, "gated90.tileirbc --arch sm_90", ["gate", "up"]), [128, 128]);
    sandbox.run("why gated100.tileirbc --arch sm_100").exits(0).says("in tensor memory");

    // Each trip reads what these hold across their loops.
    for arguments in ["lorenz90.tileirbc --arch sm_90", "react90.tileirbc --arch sm_90"] {
        let changes = &kernel(&sandbox, arguments)["changes"];
        assert_eq!(Vec::from_iter(list(changes).iter().map(|it| &it["kind"])), ["smaller_tile"]);
    }
}
