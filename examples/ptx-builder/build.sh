#!/bin/sh
# build.sh ARCH CHAINS prints the kernel's PTX. It needs `rustup target add nvptx64-nvidia-cuda`, or in NVPTX_SYSROOT
# the folder that `tilespill setup --frontend rust` prints.
set -eu
# ptx-builder keeps one build of a crate in the temporary folder, and a sweep builds several at once.
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
flags="-Ctarget-cpu=$1 --emit=asm -Ccodegen-units=1 -Clinker=rust-ptx-linker ${NVPTX_SYSROOT:+--sysroot=$NVPTX_SYSROOT}"
# An array stays in registers only if the loops over it are unrolled.
flags="$flags -Cllvm-args=-unroll-threshold=1000000 -Cllvm-args=-unroll-runtime=false"
export TMPDIR CHAINS="$2" PATH="$PWD/bin:$PATH" RUSTC_BOOTSTRAP=1 CARGO_TARGET_NVPTX64_NVIDIA_CUDA_RUSTFLAGS="$flags"
cargo run --quiet --locked
