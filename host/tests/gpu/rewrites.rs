//! Rewrites of random kernels leave the same memory on a GPU as their originals.

#[path = "../../../crates/rewrite/src/tests/random_kernels.rs"]
mod random_kernels;

use crate::common::{Ran, Sandbox};
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use random_kernels::{Kernel, Launch};
use std::sync::Arc;
use tilespill_ptx::edit::with_body;
use tilespill_rewrite::{Rewriter, Room, Strategy};

const SEEDS_VARIABLE: &str = "TILESPILL_SEEDS";

#[allow(unsafe_code)]
fn memory_after(
    kernel: &CudaFunction,
    [x, y, z]: [u32; 3],
    launch: &Launch,
    stream: &Arc<CudaStream>,
) -> Vec<u8> {
    let memory = stream.clone_htod(&launch.memory).unwrap();
    let start = memory.device_ptr(stream).0;
    let ([a, b, c], [width, trips, any]) = (launch.buffers.map(|offset| start + offset), launch.scalars);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (x, y, z), shared_mem_bytes: 0 };
    let mut builder = stream.launch_builder(kernel);
    // SAFETY: these are its parameters, it stays within the rows of `memory`, and each of its loops is counted.
    unsafe { builder.arg(&a).arg(&b).arg(&c).arg(&width).arg(&trips).arg(&any).launch(config) }.unwrap();
    stream.clone_dtoh(&memory).unwrap()
}

/// On random bits, with ragged rows and buffers that overlap.
#[test]
#[ignore = "needs a GPU from Hopper on"]
fn every_strategy_gives_the_same_bits() {
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let mut differences = Vec::new();
    for seed in 0..std::env::var(SEEDS_VARIABLE).map_or(40, |count| count.parse().unwrap()) {
        let (kernel, launches) = (Kernel::random(seed), Launch::several(seed));
        let results = |text: &str| {
            let function = context.load_module(Ptx::from_src(text)).unwrap().load_function("k").unwrap();
            launches.each_ref().map(|launch| memory_after(&function, kernel.block, launch, &stream))
        };
        let (wanted, rewriter) = (results(&kernel.text), Rewriter::new(&kernel.text, "k").unwrap());
        assert!(wanted[0] != launches[0].memory);
        for (strategy, registers) in Strategy::ALL.iter().zip([16, 24, 40].into_iter().cycle()) {
            let rewritten = rewriter
                .rewrite(strategy, &Room { registers, shared_bytes: 16 << 10, ..Room::default() })
                .unwrap();
            let got = results(&with_body(&kernel.text, "k", &rewritten.body).unwrap());
            let words = |memory: &[Vec<u8>]| {
                Vec::from_iter(memory.concat().as_chunks().0.iter().copied().map(u32::from_le_bytes))
            };
            if got != wanted {
                let first = words(&wanted).into_iter().zip(words(&got)).find(|(old, new)| old != new);
                differences.push(format!("seed {seed}, {}: {first:x?}", strategy.number));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs a GPU from Hopper on, and compute-sanitizer"]
fn the_sanitizer_finds_nothing_in_them() {
    for tool in ["memcheck", "racecheck", "synccheck"] {
        let sandbox = Sandbox::new();
        let mut sanitizer =
            sandbox.program("compute-sanitizer", &format!("--tool {tool} --error-exitcode 9"));
        sanitizer.arg(std::env::current_exe().unwrap()).env(SEEDS_VARIABLE, "5");
        sanitizer.args(["rewrites::every_strategy_gives_the_same_bits", "--exact", "--ignored"]);
        Ran::of(&mut sanitizer).exits(0).says("1 passed").says("SUMMARY: 0 ");
    }
}
