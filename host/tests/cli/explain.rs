use crate::common::{Ran, Sandbox};
use crate::{fixture, nvidia, with_ptx};
use serde_json::Value;

fn ids(ran: &Ran) -> Vec<String> {
    ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["id"].as_str().unwrap().into())
        .collect()
}

fn pasted(text: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("pasted", text);
    Ran::of(sandbox.command("explain --json").stdin(std::fs::File::open(sandbox.path("pasted")).unwrap()))
}

#[test]
fn ptxas_does_what_the_cases_expect_on_each_generation() {
    for arch in ["sm_75", "sm_90", "sm_100", "sm_121"] {
        let results = Sandbox::new().run(&format!("jit-check --no-gpu {arch} --json")).exits(0).json();
        let checks = results["checks"].as_array().unwrap();
        assert!(checks.iter().filter(|check| check["verdict"] == "pass").count() >= 32, "{arch}");
        for check in checks.iter().filter(|check| check["got"] == "refuses") {
            assert!(
                check["explanation"][0]["id"].is_string() && check["explanation"][0]["id"] != "unrecognised",
                "{check}"
            );
        }
    }
}

#[test]
fn a_surprise_fails_the_check() {
    let sandbox = Sandbox::new();
    let real = nvidia(&sandbox, "ptxas");
    crate::script(
        &sandbox,
        "ptxas",
        &format!("[ -e input.ptx ] && sed -i s/addd/add/ input.ptx\nexec {} \"$@\"", real.display()),
    );
    let junit = sandbox.run("jit-check --no-gpu --junit --ptxas ./ptxas").exits(1).stdout;
    assert!(junit.contains(r#"failures="1""#) && junit.contains("got accepts"), "{junit}");
}

#[test]
fn each_file_gets_what_its_user_needs_to_hear() {
    let sandbox = Sandbox::new();
    let (fixtures, cases) = (fixture("ptx"), fixture("../../../ptx/cases"));
    let files = [
        (&fixtures, "frame_is_not_spill", "", 0),
        (&fixtures, "collapse_to_32_registers", "", 1),
        (&fixtures, "cap_precedence_maxntid", "--maxrregcount 32", 1),
        (&fixtures, "recursion_stack", "", 1),
        (&fixtures, "needs_a_suffix", "", 1),
        (&fixtures, "target_above_gpu", "--arch sm_80", 1),
        (&fixtures, "unresolved_extern", "", 1),
        (&cases, "c7508_setmaxnreg_ignored", "", 1),
        (&cases, "c7510_wgmma_call", "", 1),
        (&cases, "c7602_insufficient_registers", "", 1),
    ];
    let explain = |(folder, name, flags, status): (&std::path::PathBuf, _, _, _)| {
        sandbox.run(&format!("explain {}/{name}.ptx {flags}", folder.display())).exits(status).stdout
    };
    insta::assert_snapshot!(files.map(explain).concat());
}

#[test]
fn mechanical_fixes_are_proved() {
    let sandbox = with_ptx(&["target_above_gpu.ptx"]);
    let good = sandbox.read("target_above_gpu.ptx");
    sandbox.run("explain target_above_gpu.ptx").exits(0).says("No fault");
    let faults = [
        (good.replace(".version 8.0", ".version 12.0"), "version-too-new"),
        (good.replace(".version 8.0", ".version 7.0"), "version-too-old"),
        (good.replace("ret;", "fence.proxy.async; ret;"), "needs-later-target"),
        (format!("\u{feff}{good}"), "non-ascii"),
        (good.replace("ret;", "ret; // é"), "non-ascii"),
    ];
    for (text, id) in faults {
        sandbox.write("bad.ptx", text);
        let ran = sandbox.run("explain bad.ptx --json").exits(1);
        assert_eq!(ids(&ran), [id]);
        assert!(
            ran.json()["findings"][0]["proof"].as_str().unwrap().contains("assembles it"),
            "{}",
            ran.stdout
        );
    }
    Ran::of(&mut sandbox.program(nvidia(&sandbox, "ptxas"), "-arch=sm_100 target_above_gpu.ptx -o k.cubin"))
        .exits(0);
    sandbox.run("explain k.cubin --arch sm_120").exits(1).says("209");
    sandbox.run("explain k.cubin --arch sm_103").exits(0);
}

#[test]
fn pasted_output_is_recognised_and_codes_are_not_guessed() {
    let outputs = [
        ("218\n", "218"),
        ("RuntimeError: CUDA error: invalid device function", "98"),
        ("cudaLaunchKernel returned error code 98", "98"),
        ("RuntimeError: CUDA error: no kernel image is available for execution on the device", "209"),
        ("DriverError(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, \"…\")", "222"),
        (
            "  File \"x.py\", line 218, in f\nPTXASError: Internal Triton PTX codegen error\nptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'",
            "architecture-too-new",
        ),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_52'", "architecture-too-old"),
        (
            "OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376.",
            "out-of-resources",
        ),
        ("PTX assembly failed", "assembly-failed"),
    ];
    for (text, id) in outputs {
        assert_eq!(ids(&pasted(text).exits(1)), [id], "{text}");
    }
    let causes = &pasted("218").json()["findings"][0]["possible_causes"];
    assert!(causes.as_array().unwrap().len() > 3 && causes[0]["check"].is_string());
    pasted("all is well at line 218").exits(2).says("no error or code");
    Sandbox::new().run("explain 701").exits(1).says("registers × threads");
}

/// The logs are those of a real driver, through cudarc and cust.
#[test]
fn the_drivers_own_logs_are_explained() {
    let captured: Value =
        serde_json::from_str(&std::fs::read_to_string(fixture("driver_logs.json")).unwrap()).unwrap();
    let explain = |check: &Value| {
        format!(
            "{} through {}: {}\n",
            check["case"],
            check["through"],
            ids(&pasted(check["log"].as_str().unwrap()).exits(1)).join(", ")
        )
    };
    insta::assert_snapshot!(captured.as_array().unwrap().iter().map(explain).collect::<String>());
}

#[test]
fn doctor_asks_the_tools() {
    let sandbox = Sandbox::new();
    let diagnosis = sandbox
        .run(&format!("doctor --json --ptxas {}", nvidia(&sandbox, "ptxas").display()))
        .exits(0)
        .json();
    let ptxas = diagnosis["tools"].as_array().unwrap().iter().find(|tool| tool["from"] == "--ptxas").unwrap();
    assert!(ptxas["max_ptx"] == "9.5" && ptxas["archs"].as_array().unwrap().contains(&"sm_121a".into()));
    sandbox.run("doctor --ptxas ./none").says("does not run");
    sandbox.run("completions bash").exits(0).says("jit-check");
}
