//! Where people meet it: sources, libraries, the gate, SARIF and the page.

use super::{kernel, kernels, list, run_nvcc, sum, with_cases};
use crate::common::{Ran, Sandbox};
use crate::report::browser;
use serde_json::json;

#[test]
fn a_source_takes_macros_and_headers_whatever_their_names_hold() {
    let sandbox = with_cases("why");
    sandbox.write("my $(touch ran) `headers`/sizes.h", "#define NB 8\n");
    sandbox.write("a $HOME b.cu", format!("#include <sizes.h>\n{}", sandbox.read("three.cu")));
    let mut why = sandbox.command("why --json -D NA=16 -DNC=(2*10) --arch sm_90");
    let listing = Ran::of(why.args(["a $HOME b.cu", "-I", "my $(touch ran) `headers`"])).exits(0).json();
    let peak = &listing["kernels"][0]["peaks"][0];
    assert_eq!(["a", "b", "c"].map(|name| sum(peak, "words", |it| it["name"] == name)), [16, 8, 20]);
    assert!(!sandbox.path("ran").exists());

    sandbox.write(
        "iters.rs",
        sandbox.read("iters.rs") + "#[cfg(not(size = \"small\"))]\ncompile_error!(\"no size\");\n",
    );
    sandbox.run("inspect iters.rs").exits(2).says("iters.rs").says("no size");
    sandbox.run("inspect iters.rs -D size=small").exits(0).says("sm_100").says("compiled here");
}

#[test]
fn what_cannot_be_followed_says_what_to_give_instead() {
    let sandbox = with_cases("why");
    for command in ["why", "inspect", "advise"] {
        sandbox
            .run(&format!("{command} tensors.py"))
            .exits(2)
            .says("TRITON_CACHE_DIR")
            .says("tilespill.why(compiled)");
    }
    sandbox.write("broken.cu", "__global__ void k() {\n  nothing = 1;\n}\n");
    sandbox.run("why broken.cu").exits(2).says("broken.cu(2)").says("nothing");
    sandbox.write("generic.cu", "template <int N> __global__ void k() {}\n");
    sandbox.run("why generic.cu").exits(2).says("instantiate");

    let log = "ptxas info    : Compiling entry function 'k' for 'sm_90'\nptxas info    : Function properties for k\n    \
               64 bytes stack frame, 64 bytes spill stores, 64 bytes spill loads\nptxas info    : Used 32 registers\n";
    sandbox.write("build.log", log);
    let found = kernel(&sandbox, "build.log");
    assert!(
        found["peaks"].is_null() && found["unknown"]["peaks"].as_str().unwrap().contains("give its cubin")
    );
    assert_eq!([&found["frame"][0]["kind"], &found["frame"][0]["bytes"]], [&json!("spill"), &json!(64)]);
}

#[test]
fn a_line_table_leads_to_no_file_but_a_source() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-ptx -lineinfo -arch=sm_90 three.cu");
    sandbox.write("key", "a secret = 1;\n".repeat(40));
    std::os::unix::fs::symlink("key", sandbox.path("key.cu")).unwrap();
    for name in ["key", "key.cu"] {
        sandbox.write("other.ptx", sandbox.read("three.ptx").replace("three.cu", name));
        let said = sandbox.run("why other.ptx --html page.html").exits(0).stdout;
        assert!(!said.contains("secret") && !sandbox.read("page.html").contains("secret"));
    }
}

#[test]
fn of_a_compressed_library_the_worst_are_shown_and_any_can_be_chosen() {
    let sandbox = with_cases("why");
    run_nvcc(
        &sandbox,
        "-lib -o all.a -lineinfo -arch=sm_90 --compress-mode=size three.cu wide.cu outer.cu array_no_loop.cu param_copy.cu",
    );
    sandbox
        .run("why all.a --top 2")
        .exits(0)
        .says("three (sm_90)")
        .says("120     1        c")
        .says("And 3 more kernels");
    assert_eq!(
        sum(&kernel(&sandbox, "all.a --kernel wide")["peaks"][0], "words", |it| it["name"] == "cold"),
        50
    );
    assert_eq!(kernels(&sandbox, "all.a").len(), 5);
}

#[test]
fn the_gate_says_which_variable_grew() {
    let sandbox = with_cases("why");
    run_nvcc(&sandbox, "-c -lineinfo -arch=sm_90 -DNB=16 three.cu -o old.o");
    run_nvcc(&sandbox, "-c -lineinfo -arch=sm_90 three.cu -o new.o");
    for command in ["why", "inspect"] {
        sandbox.write(
            &format!("{command}.json"),
            sandbox.run(&format!("{command} old.o --json")).exits(0).stdout,
        );
    }
    for old in ["old.o", "why.json"] {
        sandbox.run(&format!("diff {old} new.o")).exits(1).says("grew in b (three.cu:27) 16 → 64");
        let grew = &sandbox.run(&format!("diff {old} new.o --json")).json()["kernels"][0]["grew"];
        assert_eq!(
            Vec::from_iter(list(grew).iter().map(|it| (&it["name"], &it["old_words"]))),
            [(&json!("b"), &json!(16))]
        );
    }
    sandbox
        .run("diff inspect.json new.o")
        .exits(1)
        .says("of the 96 words of a (three.cu:25)")
        .says("`why --json`");
    sandbox.run("diff why.json old.o").exits(0);
}

#[test]
fn sarif_advise_and_explain_blame_the_line_that_makes_the_spilled_values() {
    let sandbox = with_cases("why");
    let sarif = sandbox
        .run("inspect wide.cu --arch sm_90 --sarif")
        .exits(0)
        .says("50 of the 50 words of `cold`")
        .json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        [&place["artifactLocation"]["uri"], &place["region"]["startLine"]],
        [&json!("wide.cu"), &json!(20)]
    );
    for command in ["advise --try-ptxas none", "explain"] {
        sandbox
            .run(&format!("{command} wide.cu --arch sm_90"))
            .exits(0)
            .says("50 are of `cold` (wide.cu:20)");
    }
}

fn with_a_page() -> Sandbox {
    let sandbox = with_cases("why");
    sandbox.write(
        "wide.cu",
        sandbox.read("wide.cu").replace("__syncthreads();", "__syncthreads(); // </td><script>x</script>"),
    );
    sandbox.run("why wide.cu --arch sm_90 --html page.html").exits(0);
    sandbox
}

#[test]
fn the_page_stacks_the_variables_and_keeps_the_source_as_text() {
    let sandbox = with_a_page();
    let page = sandbox.read("page.html");
    assert!(
        ["v", "d", "cold", "h"].iter().all(|name| page.contains(&format!("</i>{name}</span>"))),
        "{page}"
    );
    assert!(page.contains(">loop</text>") && page.contains("&lt;script&gt;x") && !page.contains("<script>x"));
    sandbox.run("why three.cu --html wide.cu").exits(2).says("is no page");
    assert!(sandbox.read("wide.cu").contains("__global__"));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_works_in_a_browser() {
    let shown = browser(&with_a_page(), "page.html").stdout;
    assert!(
        shown.contains("class=\"readout\">30")
            && shown.contains("cold 50")
            && shown.contains("class=\"chosen\""),
        "{shown}"
    );
}
