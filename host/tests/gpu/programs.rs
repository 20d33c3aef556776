//! `tune` and `run` on real programs. `TILESPILL_NVCC` and `TILESPILL_PTXAS` name the tools, if not the PATH.

use crate::common::{Ran, Sandbox};
use crate::{arch, fixture};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use serde_json::Value;

/// For the test that serves as a program.
const PTX_VARIABLE: &str = "TILESPILL_TEST_PTX";

fn nvcc(sandbox: &Sandbox, flags: &str, source: &str) {
    let program = std::env::var("TILESPILL_NVCC").unwrap_or("nvcc".into());
    let mut nvcc = sandbox.program(program, &format!("-std=c++17 -arch={} {flags}", arch(sandbox)));
    Ran::of(nvcc.arg(fixture(source))).exits(0);
}

fn after<'a>(word: &str, text: &'a str) -> &'a str {
    text.split_whitespace().skip_while(|found| *found != word).nth(1).expect(text)
}

/// Tunes a program, and runs it with the winner. Gives what was found of its kernel.
fn is_sped_up(sandbox: &Sandbox, flags: &str, program: &str, kernel: &str) -> Value {
    let alone = Ran::of(&mut sandbox.program("env", program)).exits(0);
    let tuning =
        sandbox.run(&format!("tune --json --out tuned --try-ptxas none {flags} -- {program}")).exits(0);
    assert_eq!(after("checksum", &tuning.stderr), after("checksum", &alone.stdout));
    let tuned = tuning.json();
    let found =
        tuned["kernels"].as_array().unwrap().iter().find(|found| found["name"] == kernel).expect(kernel);
    assert!(found["status"] == "tuned" && found["identical"] == true, "{found}");

    let swapped =
        sandbox.run(&format!("run --with tuned -- {program}")).exits(0).says(&format!("swapped {kernel}"));
    assert_eq!(after("checksum", &swapped.stdout), after("checksum", &alone.stdout));
    // Only the program's own clock shows that the driver has really launched the variant.
    let milliseconds = |ran: &Ran| after("milliseconds", &ran.stderr).parse::<f64>().unwrap();
    assert!(milliseconds(&swapped) < milliseconds(&alone), "{} against {}", swapped.stderr, alone.stderr);
    found.clone()
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_program_on_the_runtime_is_sped_up_despite_a_wrong_and_a_faulting_variant() {
    let sandbox = Sandbox::new();
    nvcc(&sandbox, "-o program", "programs/runtime.cu");
    // Under two of the flags that are tried, this assembler damages the PTX first.
    let ptxas = std::env::var("TILESPILL_PTXAS").unwrap_or("ptxas".into());
    let script = format!(
        r#"#!/bin/sh
for word; do case "$word" in *.ptx) input=$word;; esac; done
case "$*" in
    *-O1*) sed -i 's/xor\.b32/or.b32/' "$input";;
    *--register-usage-level=0*) sed -i 's/^\s*ret;/{{ .reg .b64 bad; mov.b64 bad, 8; st.global.u32 [bad], 1; }} ret;/' "$input";;
esac
exec {ptxas} "$@"
"#
    );
    sandbox.write("script.txt", script);
    Ran::of(&mut sandbox.program("install", "-m 755 script.txt damaging-ptxas")).exits(0);

    let mix = is_sped_up(&sandbox, "--ptxas ./damaging-ptxas", "./program", "mix");
    assert_eq!(mix["calls"], 50);
    let rejected = mix["rejected"].to_string();
    assert!(rejected.contains("not the recorded one") && rejected.contains("ILLEGAL_ADDRESS"), "{rejected}");
}

#[test]
#[ignore = "needs a GPU, and a python3 with PyTorch and Triton"]
fn a_triton_program_is_sped_up_with_either_of_pytorchs_allocators() {
    for expands in ["False", "True"] {
        let script = fixture("programs/norm.py");
        let program =
            format!("env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:{expands} python3 {}", script.display());
        assert_eq!(is_sped_up(&Sandbox::new(), "--python python3", &program, "norm")["calls"], 40);
    }
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_cudarc_program_is_sped_up() {
    let sandbox = Sandbox::new();
    nvcc(&sandbox, "-ptx -o kernels.ptx", "stand_in/program/kernels.cu");
    let this = std::env::current_exe().unwrap();
    let test = "programs::cudarc_gives_the_same_words_twice --exact --ignored --nocapture";
    is_sped_up(&sandbox, "", &format!("env {PTX_VARIABLE}=kernels.ptx {} {test}", this.display()), "mix");
}

/// It is also the program of the test above.
#[test]
#[ignore = "needs a GPU and nvcc"]
#[allow(unsafe_code)]
fn cudarc_gives_the_same_words_twice() {
    const COUNT: u32 = 1 << 20;
    let ptx =
        std::env::var(PTX_VARIABLE).map(|path| std::fs::read_to_string(path).unwrap()).unwrap_or_else(|_| {
            let sandbox = Sandbox::new();
            nvcc(&sandbox, "-ptx -o kernels.ptx", "stand_in/program/kernels.cu");
            sandbox.read("kernels.ptx")
        });
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let mix = context.load_module(Ptx::from_src(ptx)).unwrap().load_function("mix").unwrap();
    let input = stream.clone_htod(&Vec::from_iter(0..COUNT)).unwrap();
    let mut output = stream.alloc_zeros::<u32>(COUNT as usize).unwrap();
    let config = LaunchConfig { grid_dim: (COUNT / 256, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    let timed = Some(cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT);
    let mut run = || {
        let start = stream.record_event(timed).unwrap();
        for _ in 0..10 {
            // SAFETY: `mix` reads and writes COUNT words, which both buffers have.
            unsafe { stream.launch_builder(&mix).arg(&input).arg(&mut output).arg(&COUNT).launch(config) }
                .unwrap();
        }
        let milliseconds = start.elapsed_ms(&stream.record_event(timed).unwrap()).unwrap();
        (stream.clone_dtoh(&output).unwrap(), milliseconds)
    };
    let ((first, _), (second, milliseconds)) = (run(), run());
    assert!(first == second && first.iter().any(|&word| word != 0));
    println!("\nchecksum {:x}", first.into_iter().fold(0, u32::wrapping_add));
    eprintln!("milliseconds {milliseconds}");
}
