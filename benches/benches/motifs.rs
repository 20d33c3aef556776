//! Criterion benches of each motif and front end across the onset, in GPU event time.
//!
//! `TILESPILL_RUN` names a built run folder to use in place of the `bench` sweep.

#![allow(clippy::print_stdout, clippy::print_stderr)]

use criterion::{Criterion, SamplingMode, Throughput};
use std::{path::Path, process::ExitCode, time::Duration};
use tilespill::bench::{Bench, is_missing_gpu};

fn main() -> ExitCode {
    // Criterion reads the arguments first, so that `--help` and mistakes need no GPU.
    let criterion = Criterion::default().sample_size(30).warm_up_time(Duration::from_millis(200));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    let opened = match std::env::var_os("TILESPILL_RUN") {
        Some(run) => Bench::open(Path::new(&run)),
        None => {
            eprintln!(
                "With a GPU, the kernels are built first; the first time, that fetches their compilers."
            );
            Bench::build(Path::new(env!("CARGO_TARGET_TMPDIR")))
        }
    };
    let mut bench = match opened {
        Ok(bench) => bench,
        Err(error) if is_missing_gpu(&error) => {
            println!("GPU benches skipped: {error}");
            return ExitCode::SUCCESS;
        }
        Err(error) => fail(&error),
    };
    let cases = bench.cases();
    if cases.is_empty() {
        fail(&"the run folder has no point for this GPU; build it with --arch");
    }
    for cases in cases.chunk_by(|a, b| a.motif == b.motif) {
        let mut group = criterion.benchmark_group(&cases[0].motif);
        group.sampling_mode(SamplingMode::Flat);
        for case in cases {
            // An element is one floating-point operation, or one launch where those are not counted.
            let elements = Throughput::Elements(case.flops.max(1));
            group.throughput(case.bytes.map_or(elements, Throughput::BytesDecimal));
            group.bench_function(&case.name, |bencher| {
                bencher
                    .iter_custom(|launches| bench.time(case, launches).unwrap_or_else(|error| fail(&error)));
            });
        }
    }
    criterion.final_summary();
    ExitCode::SUCCESS
}

fn fail(error: &dyn std::fmt::Display) -> ! {
    eprintln!("error: {error}");
    std::process::exit(2)
}
